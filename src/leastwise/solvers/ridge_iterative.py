"""A path of ridge by conjugate gradients, for when both the rows and the columns are many."""

import numpy as np

from leastwise.arrays import Floats
from leastwise.solvers.cg import Equations, minimise
from leastwise.solvers.training import Controls, RowTraining, Trace

_FLATTEST = 1e-4
_MOST_DIRECTIONS = 60
_REMEMBERED_NUMBERS = 2**22


class _Span:
    """The directions that earlier solutions took. A few dozen hold a whole path, to every digit."""

    def __init__(self, training: RowTraining, cross: Floats, l2: Floats, strengths: int) -> None:
        self.training, self.cross, self.l2, self.count = training, cross, l2, 0
        room = min(strengths - 1, _MOST_DIRECTIONS, _REMEMBERED_NUMBERS // len(l2))
        self.directions, self.products = np.empty((2, room, len(l2)))
        self.gram, self.ridge = np.empty((2, room, room))

    def add(self, move: Floats) -> None:
        known, k, size = self.directions[: self.count], self.count, np.linalg.norm(move)
        for _ in range(2):  # once leaves rounding behind
            move = move - (known @ move) @ known
        if k == len(self.directions) or not (left := np.linalg.norm(move)) > 1e-8 * size:
            return
        self.directions[k], self.products[k] = move / left, self.training.product(move / left)
        self.gram[k, : k + 1] = self.gram[: k + 1, k] = self.directions[: k + 1] @ self.products[k]
        self.ridge[k, : k + 1] = self.ridge[: k + 1, k] = self.directions[: k + 1] @ (self.l2 * move / left)
        self.count += 1

    def best(self, strength: float) -> tuple[Floats, Floats]:
        """The best theta among these directions, and its residual."""
        k = self.count
        system = self.gram[:k, :k] + strength * self.ridge[:k, :k]
        shares = np.linalg.lstsq(system, self.directions[:k] @ self.cross, rcond=1e-14)[0]
        theta = shares @ self.directions[:k]
        return theta, self.cross - shares @ self.products[:k] - strength * self.l2 * theta


def trace_by_gradients(
    training: RowTraining, target: int, l2: Floats, strengths: Floats, controls: Controls
) -> Trace:
    """Each strength starts from the last one's solution, or from a better guess that earlier ones give."""
    scale, cross = training.scale, training.correlate(training.targets[target, None])[0]
    span, spread = _Span(training, cross, l2, len(strengths)), float(scale.totals[target]) ** 0.5
    found, notes = np.zeros((len(strengths), len(l2))), np.zeros((len(strengths), 3))
    theta, pull, least = np.zeros(len(l2)), cross, 1.0
    for k, strength in enumerate(strengths.tolist()):
        ridge = strength * l2

        def product(vector: Floats, ridge: Floats = ridge) -> Floats:
            return training.product(vector) + ridge * vector  # type: ignore[no-any-return]

        equations = Equations(product, cross, scale.usable * (1 + ridge), spread, scale.rows)
        starts = [(theta, pull - ridge * theta), *([span.best(strength)] if span.count else [])]
        start, residual = min(starts, key=lambda pair: float(equations.inverse @ pair[1] ** 2))
        theta, tolerance = start.copy(), max(controls.tolerance, 1e-14)
        # So few steps may never meet the flattest direction, along which the ridge is all the curvature.
        least = min(least, max((ridge * equations.inverse)[scale.usable].min(initial=1.0), _FLATTEST))
        falls, least = minimise(equations, theta, residual, tolerance, controls.max_iterations, least)
        if falls:
            span.add(theta - start)
        found[k], pull = theta, residual + ridge * theta
        gap = residual**2 @ (0.5 / np.where(ridge > 0, ridge, 1.0))
        notes[k] = gap, len(falls), len(falls) < controls.max_iterations
    return Trace.noted(np.arange(len(l2)), found, notes)
