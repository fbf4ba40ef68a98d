"""The columns that the lasso is solving on, and the two ways to solve: on their Gram matrix, or by sweeps."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.kernels import coordinates
from leastwise.kernels.memory import aligned_rows
from leastwise.solvers.elastic_dual import are_free, newton_on_dual
from leastwise.solvers.training import Controls, RowTraining

_DUAL_ROWS = 2000
_MOST_ROOM = 3999
_STALLED = 300  # sweeps after which even a large Gram matrix is worth making
_OVERHEAD = 200  # what a column costs a sweep beside its entries, counted in rows
_CURVED = 1e-7  # the dual divides by the ridge part, so that must not be tiny
_SWEEPS = 6  # between extrapolations
_EXACT = 1e-12  # sweeps to this tolerance stand in for a final Newton step


class GramDescent:
    """Keeps the Cholesky factor of the free columns from one call to the next."""

    def __init__(self, total: float, gram: Floats) -> None:
        self.total, self.gram, self.factor = float(total), np.ascontiguousarray(gram), np.empty(gram.shape)
        self.members = np.zeros(len(gram) + 1, np.int64)

    def enlarge(self, size: int) -> None:
        """Leave room for more columns."""
        old, (gram, factor) = len(self.gram), np.empty((2, size, size))
        gram[:old, :old], factor[:old, :old] = self.gram, self.factor
        self.gram, self.factor = gram, factor
        self.members = np.concatenate([self.members[:-1], np.zeros(size - old, np.int64), self.members[-1:]])

    def solve(
        self, cross: Floats, costs: Floats, strengths: Floats, theta: Floats, controls: Controls
    ) -> tuple[Floats, Floats]:
        """Theta at each strength, and its gap, iterations and success. `theta` is left at the last one."""
        kernels: Any = coordinates
        if controls.compiled:
            from leastwise.kernels import coordinates_compiled as kernels

        found, notes = np.empty((len(strengths), len(theta))), np.empty((len(strengths), 3))
        given = (np.array(each, np.float64, order="C") for each in (cross, costs, strengths))
        limits = self.total, float(controls.tolerance), controls.max_iterations, controls.polished
        state = theta, self.factor, self.members, np.empty((3, len(theta)))
        with np.errstate(over="ignore"):
            kernels.descend_gram(self.gram, *given, limits, *state, found, notes)
        return found, notes


class WorkingSet:
    """Columns only ever join. Their Gram matrix is made if there is room, and if it would save time.

    On a `path` it always would. At one strength, sweeps go first, for as long as they look to be cheaper.
    More room is made if sweeps stall, as they do on columns that are nearly alike.
    """

    def __init__(self, training: RowTraining, target: int, costs: Floats, path: bool) -> None:
        self.training, self.costs, self.prefers_gram = training, costs, path
        self.y, self.total = training.targets[target], float(training.scale.totals[target])
        curved = (costs[1, training.scale.usable] > 0).all()
        self.by_dual = curved and not training.sparse and len(self.y) <= _DUAL_ROWS
        size = int(training.X.nnz**0.5) if training.sparse else 4 * len(self.y)
        self.patience = len(self.y) // 6  # sweeps that cost about what Newton's method on the dual does
        self.room = min(max(size, 300 if self.by_dual else 700), _MOST_ROOM, costs.shape[1]) | 1
        self.descent, self.multiplied = GramDescent(self.total, np.empty((0, 0))), 0
        self.columns, self.theta, self.cross = np.zeros(0, np.intp), np.zeros(0), np.zeros(0)
        self.store = aligned_rows(0 if training.sparse else self.room, len(self.y))
        self.lines = training.lines(self.columns)

    @property
    def has_room(self) -> bool:
        return len(self.columns) <= self.room

    def add(self, new: Ints) -> None:
        if not len(new):
            return
        old, size = len(self.columns), len(self.columns) + len(new)
        self.columns = np.concatenate([self.columns, new])
        self.theta = np.concatenate([self.theta, np.clip(0.0, self.costs[2, new], self.costs[3, new])])
        if self.training.sparse:
            from scipy import sparse

            lines = self.training.lines(new)
            self.lines = sparse.vstack([self.lines, lines], "csr") if old else lines
            return
        if size > len(self.store):
            self.store = aligned_rows(min(2 * size, self.costs.shape[1]), len(self.y))
            self.store[:old, : len(self.y)] = self.lines
        self.training.lines(new, self.store[old:size])
        self.lines = self.store[:size, : len(self.y)]

    def solve(self, strengths: Floats, controls: Controls) -> tuple[Floats, Floats]:
        """As `GramDescent.solve`. With no room, it takes one strength."""
        costs, sweeps = self.costs.take(self.columns, axis=1), 0
        if not self.has_room or (not self.prefers_gram and self._gram_price() > 3 * _SWEEPS):
            gap, sweeps, done = self._sweep(costs, strengths[0], controls)
            if done or len(self.columns) > _MOST_ROOM:
                # A column that repeats another can be left with a slope that is only rounding.
                dust = abs(self.theta) < coordinates.ROUNDING * abs(self.theta).sum()
                self.theta[dust & (costs[0] > 0) & (costs[1] == 0) & (costs[2] <= 0) & (costs[3] >= 0)] = 0.0
                return self.theta[None].copy(), np.array([[gap, sweeps, done]])
            if not self.has_room:
                self.room = min(_MOST_ROOM, self.costs.shape[1]) | 1
            self.prefers_gram = True
            controls = replace(controls, max_iterations=controls.max_iterations - sweeps)
        self._extend_gram()
        found, notes = self.descent.solve(self.cross, costs, strengths, self.theta, controls)
        notes[0, 1] += sweeps
        return found, notes

    def residuals(self, theta: Floats) -> Floats:
        return self.y - self.training.fitted(self.lines, self.columns, theta)  # type: ignore[no-any-return]

    def _gram_price(self) -> float:
        """The sweeps that take as long as completing the Gram matrix and factorising it."""
        size, known = len(self.columns), self.multiplied
        if self.training.sparse:
            return 20 + size**3 / (30 * int(self.lines.nnz) + 1e6)
        return (size - known * known / max(size, 1)) / 10 + size * size / (4 * (len(self.y) + _OVERHEAD))

    def _extend_gram(self) -> None:
        old, size = self.multiplied, len(self.columns)
        if old == size:
            return
        if size > len(self.descent.gram):  # an odd width keeps the rows off one set of the cache
            self.descent.enlarge(min(3 * size | 1, self.room))
        lines, gram = self.lines[old:], self.descent.gram
        if self.training.sparse:
            means = self.training.means[self.columns]
            gram[old:size, :size] = (lines @ self.lines.T).toarray() - np.outer(means[old:], means)
        else:
            gram[old:size, :old], gram[old:size, old:size] = lines @ self.lines[:old].T, lines @ lines.T
        gram[:old, old:size] = gram[old:size, :old].T
        np.fill_diagonal(gram[old:size, old:size], 1.0)
        self.cross, self.multiplied = np.concatenate([self.cross, lines @ self.y]), size

    def _sweep(self, costs: Floats, strength: float, controls: Controls) -> tuple[float, int, bool]:
        """The gap, the sweeps and success. It gives up where the Gram matrix would be quicker."""
        from leastwise.kernels.coordinates_compiled import certify

        residuals, count, earlier = self.residuals(self.theta[None])[0], 0, math.inf
        may_jump = self.by_dual and not self.has_room and strength * costs[1].min() > _CURVED
        allowed = min(2 * self._gram_price(), controls.max_iterations / 4)
        while True:
            polishing = self.has_room and np.count_nonzero(self.theta) <= controls.polished
            tolerance = min(controls.tolerance, _EXACT) if polishing else controls.tolerance
            rss, pull = float(residuals @ residuals), self.lines @ residuals
            gap, done = certify(self.theta, pull, costs, strength, rss, self.total, tolerance)
            if done or count >= controls.max_iterations:
                return gap, count, done
            if self.has_room:
                stalled = count > _SWEEPS and count + _needs(earlier, gap, tolerance * self.total) > allowed
            else:
                stalled = len(self.columns) <= _MOST_ROOM and count > _STALLED + self.patience + allowed
            if stalled:
                return gap, count, False
            if may_jump and count >= self.patience:
                self.theta = newton_on_dual(self.lines, self.y, costs, strength, residuals)
                residuals, may_jump, self.patience = self.residuals(self.theta[None])[0], False, 0
                count += 1
            else:
                sweeps = min(_SWEEPS, controls.max_iterations - count)
                residuals, count = self._advance(costs, strength, residuals, sweeps), count + sweeps
            earlier = gap

    def _advance(self, costs: Floats, strength: float, residuals: Floats, sweeps: int) -> Floats:
        """The residuals after some sweeps. Anderson's extrapolation of them is kept if it lowers the cost."""
        from leastwise.kernels.coordinates_compiled import sweep_dense, sweep_sparse

        lines, training, iterates = self.lines, self.training, np.empty((sweeps + 1, len(self.theta)))
        iterates[0] = self.theta
        if training.sparse:
            means = training.means[self.columns]
            residuals = residuals - (means @ self.theta) * training.root
            sweep_sparse(
                (lines.indptr, lines.indices, lines.data), means, costs, strength, residuals, iterates
            )
            residuals += (means @ iterates[-1]) * training.root
        else:
            given, residuals = residuals, aligned_rows(1, len(residuals))[0, : len(residuals)]
            residuals[:] = given
            sweep_dense(self.store[: len(lines)], costs, strength, residuals, iterates)
        pair = np.array([iterates[-1], _extrapolated(iterates, costs)])
        # Near the end, the two costs agree to rounding, so their difference is worked out directly.
        move, middle = pair[1] - pair[0], pair.mean(axis=0)
        change = training.fitted(lines, self.columns, move[None])[0]
        penalty = (abs(pair[1]) - abs(pair[0])) @ costs[0] + (move * middle) @ costs[1]
        better = change @ (change / 2 - residuals) + strength * penalty < 0
        self.theta = pair[int(better)]
        return residuals - change if better else residuals


def _needs(earlier: float, gap: float, goal: float) -> float:
    """The sweeps that would bring the gap to its goal, at the rate of the last few."""
    if not (earlier > gap > 0 and goal > 0):
        return math.inf
    return _SWEEPS * math.log(gap / goal) / math.log(earlier / gap)


def _extrapolated(iterates: Floats, costs: Floats) -> Floats:
    """A coefficient that has reached zero or a bound stays exactly there."""
    steps, last = np.diff(iterates, axis=0), iterates[-1]
    products = steps @ steps.T
    if not (size := products.trace()) > 0:
        return last  # type: ignore[no-any-return]
    shares = np.linalg.solve(products / size + 1e-13 * np.eye(len(steps)), np.ones(len(steps)))
    guess: Floats = np.where(are_free(last, costs), shares / shares.sum() @ iterates[1:], last)
    return guess.clip(costs[2], costs[3])
