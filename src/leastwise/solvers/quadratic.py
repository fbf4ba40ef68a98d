"""What the iterative solvers minimise. With the intercept at its best, and C the covariance of the columns,

J(θ) = (var y − 2·cov(X, y)·θ + θᵀCθ) / 2, to which a ridge penalty adds Σ ridge_j·θ_j² / 2.
"""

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
from leastwise.solvers.remarks import penalty_remark
from leastwise.solvers.solution import Solution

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
    def on_rows(problem: Problem, penalty: Penalty | None) -> list[Quadratic]:
        """Each product sweeps the rows."""
        operator = Operator(problem)
        targets = range(len(problem.design.targets))
        return [Quadratic(problem, operator.statistics, operator, j, penalty) for j in targets]

    @staticmethod
    def on_moments(problem: Problem, found: Pass, penalty: Penalty | None) -> list[Quadratic] | None:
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
        coef = self.coefficients(theta[:, None], miss)[:, 0]
        base = np.full(layout.bases, self.base(theta, miss))
        rss += weight * miss * miss
        explained = weight * self.target_square - rss
        details |= {
            "penalty": self.penalty,
            "parameters": layout.bases + int(np.count_nonzero(self.diagonal)),
        }
        if self.penalty is not None:
            details["remarks"] += (penalty_remark(self.penalty, coef[layout.bases :]),)
        return Solution(
            layout, census, self.target, coef, theta, base, rss, explained, weight, solver, **details
        )
