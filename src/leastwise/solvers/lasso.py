"""The lasso, the elastic net and bounds: coordinate descent, from each strength to the next.

Given rows, it solves on a working set of columns. One product with X then checks several strengths at once:
if no other column wants to move, the working set's duality gap is that of the whole problem.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.kernels import coordinates
from leastwise.kernels.threads import single_blas_thread
from leastwise.solvers.elastic_dual import newton_on_dual
from leastwise.solvers.training import RowTraining, Trace, Training

_STRIDE = 7  # strengths solved between two checks
_NEAR = 0.86  # a column joins the working set once its pull is this share of what would move it
_DUAL_ROWS = 2000
_CURVED = 1e-7  # the dual divides by the ridge part, so that must not be tiny
_SWEEPS = 6  # between extrapolations


@dataclass(frozen=True)
class Effort:
    tolerance: float
    max_iterations: int
    compiled: bool
    polished: int = 0  # with this many free coefficients or fewer, always finish with a Newton step


def trace_lasso(training: Training, target: int, costs: Floats, strengths: Floats, effort: Effort) -> Trace:
    if isinstance(training, RowTraining):
        with single_blas_thread():  # the products are many and small, and BLAS threads would wait on each
            return _on_rows(training, target, costs, strengths, effort)
    n = costs.shape[1]
    descent = _GramDescent(training.scale.totals[target], effort, training.gram)
    theta = np.clip(0.0, costs[2], costs[3])
    return _trace(np.arange(n), *descent.solve(training.cross[target], costs, strengths, theta))


def strongest(training: Training, target: int, costs: Floats, effort: Effort) -> float:
    """The weakest strength at which every penalised coefficient is as near zero as its bounds allow."""
    rest, penalised = np.clip(0.0, costs[2], costs[3]), costs[0] > 0
    columns, theta = np.flatnonzero(rest), rest[None, rest != 0]
    if (~penalised & training.scale.usable).any():
        pinned = np.array([0 * rest, 0 * rest, *np.where(penalised, rest, costs[2:])])
        start = trace_lasso(training, target, pinned, np.zeros(1), effort)
        columns, theta = start.columns, start.theta
    pull = training.pull(target, columns, theta)[0]
    pull = _wanted(pull, np.array([*costs[:2], costs[2] - rest, costs[3] - rest]))
    return float((pull[penalised] / costs[0, penalised]).max(initial=0.0)) * (1 + 1e-13)


def _wanted(pull: Floats, costs: Floats) -> Floats:
    """The size of the pull on coefficients at zero, where the bounds would let them follow it."""
    if (costs[2] < 0).all() and (costs[3] > 0).all():
        return abs(pull)
    return np.maximum(pull * (costs[3] > 0), -pull * (costs[2] < 0))  # type: ignore[no-any-return]


def _trace(columns: Ints, theta: Floats, notes: Floats) -> Trace:
    return Trace(columns, theta, notes[:, 0], notes[:, 1].astype(int), notes[:, 2] > 0)


class _GramDescent:
    """Keeps the Cholesky factor of the free columns from one call to the next."""

    def __init__(self, total: float, effort: Effort, gram: Floats) -> None:
        self.limits = (float(total), float(effort.tolerance), effort.max_iterations, effort.polished)
        self.kernels: Any = coordinates
        if effort.compiled:
            from leastwise.kernels import coordinates_compiled

            self.kernels = coordinates_compiled
        self.gram, self.factor = np.ascontiguousarray(gram), np.empty(gram.shape)
        self.members = np.zeros(len(gram) + 1, np.int64)

    def solve(self, cross: Floats, costs: Floats, strengths: Floats, theta: Floats) -> tuple[Floats, Floats]:
        found, notes = np.empty((len(strengths), len(theta))), np.empty((len(strengths), 3))
        given = (np.array(each, np.float64, order="C") for each in (cross, costs, strengths))
        state = theta, self.factor, self.members, np.empty((3, len(theta)))
        with np.errstate(over="ignore"):
            self.kernels.descend_gram(self.gram, *given, self.limits, *state, found, notes)
        return found, notes


class _WorkingSet:
    """Columns only ever join. While they are few it keeps their Gram matrix; then it sweeps the rows."""

    def __init__(self, training: RowTraining, target: int, costs: Floats, effort: Effort) -> None:
        self.training, self.costs, self.effort = training, costs, effort
        self.y, self.total = training.targets[target], float(training.scale.totals[target])
        curved = (costs[1, training.scale.usable] > 0).all()
        self.by_dual = curved and not training.sparse and len(self.y) <= _DUAL_ROWS
        size = int(training.X.nnz**0.5) if training.sparse else 4 * len(self.y)
        self.patience = len(self.y) // 6  # sweeps that cost about what Newton's method on the dual does
        self.room = min(max(size, 300 if self.by_dual else 700), 4000, costs.shape[1]) | 1
        self.descent = _GramDescent(self.total, effort, np.empty((self.room, self.room)))
        self.columns, self.theta, self.cross = np.zeros(0, np.intp), np.zeros(0), np.zeros(0)
        self.store = np.empty((0 if training.sparse else self.room, len(self.y)))
        self.lines = training.lines(self.columns)

    def add(self, new: Ints) -> None:
        if not len(new):
            return
        old, lines = len(self.columns), self.training.lines(new)
        self.columns = np.concatenate([self.columns, new])
        self.theta = np.concatenate([self.theta, np.clip(0.0, self.costs[2, new], self.costs[3, new])])
        self.cross, size = np.concatenate([self.cross, lines @ self.y]), len(self.columns)
        if self.training.sparse:
            from scipy import sparse

            self.lines = sparse.vstack([self.lines, lines], "csr")
        else:
            if size > len(self.store):
                self.store = np.empty((min(2 * size, self.costs.shape[1]), len(self.y)))
                self.store[:old] = self.lines
            self.store[old:size] = lines
            self.lines = self.store[:size]
        if size <= self.room:
            products, gram = lines @ self.lines.T, self.descent.gram
            if self.training.sparse:
                products = (
                    products.toarray() - self.training.means[new, None] * self.training.means[self.columns]
                )
            gram[old:size, :size], gram[:old, old:size] = products, products[:, :old].T
            np.fill_diagonal(gram[old:size, old:size], 1.0)

    def solve(self, strengths: Floats) -> tuple[Floats, Floats]:
        costs = self.costs.take(self.columns, axis=1)
        if len(self.columns) <= self.room:
            return self.descent.solve(self.cross, costs, strengths, self.theta)
        found, notes = np.empty((len(strengths), len(self.columns))), np.empty((len(strengths), 3))
        for k, strength in enumerate(strengths.tolist()):
            notes[k] = self._sweep(costs, strength)
            found[k] = self.theta
        return found, notes

    def residuals(self, theta: Floats) -> Floats:
        return self.y - self.training.fitted(self.lines, self.columns, theta)  # type: ignore[no-any-return]

    def _sweep(self, costs: Floats, strength: float) -> tuple[float, int, bool]:
        """Anderson's extrapolation from the last few sweeps is kept if it lowers the cost."""
        from leastwise.kernels.coordinates_compiled import certify, sweep_columns

        lines, means, empty = self.lines, self.training.means[self.columns], np.zeros(0, np.int32)
        parts = (
            (lines.indptr, lines.indices, lines.data[None]) if self.training.sparse else (empty, empty, lines)
        )
        means *= self.training.sparse
        residuals, count, effort = self.residuals(self.theta[None])[0], 0, self.effort
        may_jump = self.by_dual and strength * costs[1].min() > _CURVED
        while True:
            rss = float(residuals @ residuals)
            gap, done = certify(
                self.theta, lines @ residuals, costs, strength, rss, self.total, effort.tolerance
            )
            if done or count >= effort.max_iterations:
                return gap, count, done
            if may_jump and count >= self.patience:
                self.theta = newton_on_dual(lines, self.y, costs, strength, residuals)
                residuals, may_jump, self.patience = self.residuals(self.theta[None])[0], False, 0
                count += 1
                continue
            iterates = np.empty((min(_SWEEPS, effort.max_iterations - count) + 1, len(means)))
            iterates[0], count = self.theta, count + len(iterates) - 1
            residuals -= (means @ self.theta) * self.training.root
            sweep_columns(*parts, means, costs, strength, residuals, iterates)
            residuals += (means @ iterates[-1]) * self.training.root
            pair = np.array([iterates[-1], _extrapolated(iterates).clip(costs[2], costs[3])])
            both = np.array([residuals, self.residuals(pair[1:])[0]])
            values = (both**2).sum(axis=1) / 2 + strength * (abs(pair) @ costs[0] + pair**2 @ costs[1] / 2)
            self.theta, residuals = pair[values.argmin()], both[values.argmin()]


def _extrapolated(iterates: Floats) -> Floats:
    steps = np.diff(iterates, axis=0)
    products = steps @ steps.T
    if not (size := products.trace()) > 0:
        return iterates[-1]  # type: ignore[no-any-return]
    shares = np.linalg.solve(products / size + 1e-13 * np.eye(len(steps)), np.ones(len(steps)))
    return shares / shares.sum() @ iterates[1:] * (iterates[-1] != 0)  # type: ignore[no-any-return]


def _on_rows(training: RowTraining, target: int, costs: Floats, strengths: Floats, effort: Effort) -> Trace:
    working, n = _WorkingSet(training, target, costs, effort), costs.shape[1]
    working.add(np.flatnonzero(np.clip(0.0, costs[2], costs[3])))
    slack = coordinates.ROUNDING * working.total**0.5
    pull = _wanted(training.correlate(working.residuals(working.theta[None]), True)[0], costs)
    solved: list[tuple[Floats, Floats]] = []
    at, spent = strengths[0], 0.0
    while (start := len(solved)) < len(strengths):
        excess = pull - _NEAR * at * costs[0]
        excess[working.columns] = 0.0
        new, most = np.flatnonzero(excess > 0), max(100, int(np.count_nonzero(working.theta)), n // 100)
        if len(new) > most:  # those that would move come first
            new = np.sort(new[np.argpartition(at * costs[0, new] - pull[new], most)[:most]])
        working.add(new)
        stretch = strengths[start : start + (_STRIDE if len(working.columns) <= working.room else 1)]
        found, notes = working.solve(stretch)
        pulls = _wanted(training.correlate(working.residuals(found), True), costs)
        pulls[:, working.columns] = 0.0
        passed = np.logical_and.accumulate((pulls <= stretch[:, None] * costs[0] + slack).all(axis=1))
        count = int(passed.sum())
        notes[0, 1] += spent
        solved += zip(found[:count], notes[:count], strict=True)
        last = min(count, len(stretch) - 1)
        spent = notes[last, 1] if count < len(stretch) else 0.0
        pull, at = pulls[last], stretch[last]
        if count < len(stretch):
            working.theta = found[last].copy()
        elif len(working.columns) > working.room and len(solved) < len(strengths):
            at = strengths[len(solved)]
    theta = np.zeros((len(strengths), len(working.columns)))
    for row, (values, _) in zip(theta, solved, strict=True):
        row[: len(values)] = values
    moving = np.flatnonzero(theta.any(axis=0))
    moving = moving[working.columns[moving].argsort()]
    return _trace(working.columns[moving], theta[:, moving], np.array([notes for _, notes in solved]))
