"""What the iterative solvers minimise. With the intercept at its best, and C the covariance of the columns,

J(θ) = (var y − 2·cov(X, y)·θ + θᵀCθ) / 2, to which a ridge penalty adds Σ ridge_j·θ_j² / 2.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.twofold import rounded
from leastwise.kernels.vectors import add_product
from leastwise.moments.moments import Moments
from leastwise.moments.problem import Pass, Problem
from leastwise.moments.system import Assembly
from leastwise.options.penalty import Penalty
from leastwise.solvers.operator import Operator, Statistics, residual_squares
from leastwise.solvers.solution import Solution

CONVERGED = 1e-6  # the relative distance from the optimum within which a fit counts as converged
_CANCELLED = 1e-5  # a sum of squares below this share of its terms is taken from the rows


@dataclass(frozen=True)
class Quadratic:
    """For one target, in the working basis."""

    problem: Problem
    statistics: Statistics
    covariance: Floats | Operator
    target: int
    penalty: Penalty | None

    @staticmethod
    def on_rows(problem: Problem, penalty: Penalty | None) -> list["Quadratic"]:
        """Each product sweeps the rows."""
        operator = Operator(problem)
        targets = range(len(problem.design.targets))
        return [Quadratic(problem, operator.statistics, operator, j, penalty) for j in targets]

    @staticmethod
    def on_moments(problem: Problem, found: Pass, penalty: Penalty | None) -> list["Quadratic"] | None:
        """A product takes n² operations, whatever the rows. None, if centring would lose digits."""
        moments: Moments = found.moments
        full, n = rounded(Assembly(moments, found.layout).full()), found.layout.size
        sums = np.column_stack([full.diagonal()[1:], full[1:, 0], full[1:, 1 + n :]])
        statistics = Statistics.of(found.layout, moments.census, float(full[0, 0]), sums)
        if (statistics.squares[:n] * statistics.weight < _CANCELLED * sums[:n, 0]).any():
            return None
        means, varies = statistics.means[:n], statistics.squares[:n] > 0
        covariance = full[1 : n + 1, 1 : n + 1] / statistics.weight - np.outer(means, means)
        covariance *= np.outer(varies, varies)
        statistics.cross[~varies] = 0.0
        return [Quadratic(problem, statistics, covariance, j, penalty) for j in range(len(full) - 1 - n)]

    @property
    def size(self) -> int:
        return len(self.statistics.cross)

    @property
    def means(self) -> Floats:
        return self.statistics.means[: self.size]

    @property
    def target_mean(self) -> float:
        return float(self.statistics.means[self.size + self.target])

    @property
    def target_square(self) -> float:
        return float(self.statistics.squares[self.size + self.target])

    @property
    def cross(self) -> Floats:
        return self.statistics.cross[:, self.target]

    @cached_property
    def ridge(self) -> Floats | float:
        if self.penalty is None:
            return 0.0
        strength, scales = float(self.penalty.strength), self.statistics.layout.scales
        if self.penalty.standardize:
            return strength * self.statistics.variances[: self.size]
        return strength if scales is None else strength * np.minimum(scales, 1e140) ** 2

    @cached_property
    def diagonal(self) -> Floats:
        """Of the Hessian; zero for a column that can have no effect."""
        squares = self.statistics.squares[: self.size]
        return np.where(squares > 0, squares + self.ridge, 0.0)

    @cached_property
    def inverse_diagonal(self) -> Floats:
        return np.divide(1.0, self.diagonal, out=np.zeros(self.size), where=self.diagonal > 0)

    def product(self, vector: Floats) -> Floats:
        """The Hessian times a vector."""
        C = self.covariance
        product = C.product(vector) if isinstance(C, Operator) else C @ vector
        if self.penalty is not None:
            add_product(product, vector, self.ridge)
        return product

    def gradient(self, theta: Floats) -> Floats:
        return self.product(theta) - self.cross if theta.any() else -self.cross

    def penalised(self, theta: Floats) -> float:
        """What the penalty adds to J."""
        return 0.0 if self.penalty is None else float((self.ridge * theta) @ theta) / 2

    def rss(self, theta: Floats, gradient: Floats) -> float:
        """From the gradient there, unless the fit is so close that this would lose its digits."""
        mean_square = self.target_square + (gradient - self.cross) @ theta - 2 * self.penalised(theta)
        if mean_square >= _CANCELLED * (self.target_square + self.diagonal @ theta**2):
            return float(mean_square) * self.statistics.weight
        if isinstance(self.covariance, Operator):
            return self.covariance.gradient(theta, self.target)[1]
        layout = self.statistics.layout
        return residual_squares(self.problem, layout, theta, float(self.base(theta)), self.target)

    def base(self, theta: Floats, miss: Any = 0.0) -> Any:
        """The working intercept at which the mean error is `miss`. `theta` may have a column for each set."""
        return self.target_mean - self.means @ theta + miss

    def coefficients(self, theta: Floats, miss: Any = 0.0) -> Floats:
        """In the data's units, for a `theta` with a column for each set."""
        layout = self.statistics.layout
        return layout.coefficients(self.base(theta, miss)[None][: layout.bases], theta, [self.target])

    def solution(self, theta: Floats, miss: float, rss: float, solver: str, **details: Any) -> Solution:
        """`rss` is that at the best intercept."""
        layout, census, weight = self.statistics.layout, self.statistics.census, self.statistics.weight
        coef, base = (
            self.coefficients(theta[:, None], miss)[:, 0],
            np.full(layout.bases, self.base(theta, miss)),
        )
        rss += weight * miss * miss
        explained = weight * self.target_square - rss
        details |= {
            "penalty": self.penalty,
            "parameters": layout.bases + int(np.count_nonzero(self.diagonal)),
        }
        if self.penalty is not None:
            columns = "standardised columns" if self.penalty.standardize else "the columns as they are"
            details["remarks"] += (f"Penalty: ridge of strength {self.penalty.strength:.4g}, on {columns}.",)
        return Solution(
            layout, census, self.target, coef, theta, base, rss, explained, weight, solver, **details
        )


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
