"""How far an iterative solver is from the optimum, and how to say so."""

import math

import numpy as np

from leastwise.arrays import Floats
from leastwise.solvers.operator import Operator
from leastwise.solvers.quadratic import Quadratic

CONVERGED = 1e-6  # the relative distance from the optimum within which a fit counts as converged


class Gauge:
    """How far coefficients are from the optimum, on standardised columns and relative to their own size.

    With the matrix at hand this is exact: the length of the Newton step. Otherwise it is the gradient over
    the least curvature that has been met between one measurement and the next.
    """

    def __init__(self, quadratic: Quadratic) -> None:
        self.quadratic, self.least, self.singular = quadratic, 1.0, False
        self.inverse: Floats | None = None
        self._last = np.zeros(quadratic.size), -quadratic.cross
        if not isinstance(quadratic.covariance, Operator):
            scales = np.sqrt(quadratic.inverse_diagonal)
            hessian = quadratic.covariance + quadratic.ridge * np.eye(quadratic.size)
            values, vectors = np.linalg.eigh(hessian * scales * scales[:, None])
            real = values > 2e-15 * values.max(initial=0.0) * math.sqrt(quadratic.size)
            root = vectors[:, real] * scales[:, None] / np.sqrt(values[real])
            self.inverse, self.singular = root @ root.T, not real.all()
            self.least = float(values[real].min(initial=1.0) / values.max(initial=1.0))
        shift = quadratic.statistics.layout.shift[quadratic.size + quadratic.target]
        self._smallest = 1e-3 * math.sqrt(quadratic.target_square) or abs(shift) or 1.0

    @property
    def tolerance(self) -> float:
        """Where to stop: well inside `CONVERGED`, as far as rounding allows."""
        return 1e-8 if self.inverse is None else min(max(1e-10, 1e-15 / self.least), CONVERGED / 2)

    def distance(self, theta: Floats, miss: float, gradient: Floats) -> float:
        diagonal = self.quadratic.diagonal
        if self.inverse is not None:
            step = self.inverse @ gradient
            away, size = diagonal @ step**2, diagonal @ (theta - step) ** 2
        else:
            move = theta - self._last[0]
            length, bend, size = diagonal @ move**2, move @ (gradient - self._last[1]), diagonal @ theta**2
            if bend > 0 and length > 1e-24 * size:
                self.least = min(self.least, bend / length)
            self._last = theta, gradient
            away = self.quadratic.inverse_diagonal @ gradient**2 / self.least**2
            size = max(size, away)
        return math.sqrt(away + miss * miss) / max(math.sqrt(size), self._smallest)

    def excess(self, miss: float, gradient: Floats) -> float | None:
        """How far the cost is above its minimum, where that is known."""
        return None if self.inverse is None else float(gradient @ self.inverse @ gradient + miss * miss) / 2


def how_far(distance: float) -> str:
    """A relative distance, to end "the coefficients are"."""
    if distance >= 0.995:
        return "far from the optimum"
    shown = f"{100 * distance:.2g}%" if distance >= 1e-3 else f"{distance:.0e}".replace("e-0", "e-")
    return f"about {shown} of their size from the optimum"
