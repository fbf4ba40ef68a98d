"""J as descent sees it: a function of the intercept and the slopes of the scaled features."""

import math
from functools import cached_property

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.kernels.twofold import rounded
from leastwise.options.descent import GradientDescent
from leastwise.solvers.operator import Operator, extremes
from leastwise.solvers.quadratic import Quadratic


class Landscape:
    """A *point* is the scaled θ, with the target's mean taken from its intercept so that no digits are lost.

    A scaled feature is (x − mean) / scale + offset: the offset is zero where the scaling centres.
    """

    def __init__(self, quadratic: Quadratic, scaling: str | None) -> None:
        self.quadratic, self.layout = quadratic, quadratic.statistics.layout
        self.bases, self.scaling = self.layout.bases, scaling
        self.unit = self.layout.unit(quadratic.target)
        self.level = quadratic.target_mean + float(self.layout.shift[quadratic.size + quadratic.target])
        zero = rounded(self.layout.zero)
        scales = self._scales(zero)
        self.scales = np.where(scales > 0, scales, 1.0)
        with np.errstate(over="ignore"):
            self.offsets = (quadratic.means - zero) / self.scales * (scaling in ("max", None))
            if not math.isfinite((quadratic.diagonal / self.scales / self.scales + self.offsets**2).sum()):
                raise LeastwiseError('The features are too large to square. Choose scaling="standard".')
        # The pull is −∇J at the point 0.
        self.pull = np.concatenate([np.zeros(self.bases), quadratic.cross / self.scales])
        self.hessian: Floats | None = None
        if not isinstance(quadratic.covariance, Operator):
            slopes = quadratic.covariance + quadratic.ridge * np.eye(quadratic.size)
            means = np.concatenate([np.ones(self.bases), self.offsets])
            self.hessian = np.outer(means, means)
            self.hessian[self.bases :, self.bases :] += slopes / self.scales / self.scales[:, None]

    def _scales(self, zero: Floats) -> Floats:
        statistics, n = self.quadratic.statistics, self.quadratic.size
        if self.scaling is None:
            return np.ones(n) if self.layout.scales is None else self.layout.scales
        if self.scaling == "standard":
            rows = statistics.census.rows
            return np.sqrt(statistics.squares[:n] * (rows / max(rows - 1, 1)))
        least, most = extremes(self.quadratic.problem, self.layout)
        return most - least if self.scaling == "range" else np.maximum(most - zero, zero - least)

    def start(self, options: GradientDescent) -> Floats:
        count = self.bases + self.quadratic.size
        given = np.zeros(count) if options.start is None else np.array(options.start) / self.unit
        if len(given) != count:
            raise LeastwiseError(
                f"start has {len(given):,} values, but the model has {count:,} coefficients. Give one "
                + ("for each, with the intercept first." if self.bases else "for each.")
            )
        with np.errstate(all="ignore"):
            theta = given[self.bases :] / (1.0 if self.layout.scales is None else self.layout.scales)
            point = np.concatenate([given[: self.bases], theta * self.scales])
            if self.scaling in ("standard", "range"):
                point[: self.bases] += (self.quadratic.means - rounded(self.layout.zero)) @ theta
            point[: self.bases] -= self.level
            if not abs(point).max(initial=0.0) < 1e120:
                raise LeastwiseError("start is so large that the cost overflows. Begin nearer to zero.")
        return point

    def split(self, point: Floats) -> tuple[Floats, float]:
        """The working slopes, and the mean error."""
        slopes = point[self.bases :]
        return slopes / self.scales, float(point[0] + self.offsets @ slopes) if self.bases else 0.0

    def product(self, vector: Floats) -> Floats:
        """The Hessian times a vector."""
        if self.hessian is not None:
            return self.hessian @ vector
        theta, miss = self.split(vector)
        slopes = self.quadratic.product(theta) / self.scales if theta.any() else 0.0
        return np.concatenate([np.full(self.bases, miss), slopes + self.offsets * miss])

    def gradient(self, point: Floats) -> Floats:
        return self.product(point) - self.pull  # type: ignore[no-any-return]

    def centred_gradient(self, point: Floats, gradient: Floats) -> Floats:
        """That of the quadratic, given ours."""
        if self.hessian is not None:
            return self.quadratic.gradient(self.split(point)[0])
        return (gradient[self.bases :] - self.offsets * gradient[: self.bases].sum()) * self.scales  # type: ignore[no-any-return]

    def cost(self, point: Floats, gradient: Floats) -> float:
        """Good to the rounding of the target's variance."""
        return float(self.quadratic.target_square + (gradient - self.pull) @ point) / 2

    @cached_property
    def curvature(self) -> float:
        """The largest eigenvalue of the Hessian."""
        count = len(self.pull)
        if self.hessian is not None or count < 20:
            return float(np.linalg.eigvalsh(self.matrix()).max(initial=0.0))
        from scipy.sparse.linalg import LinearOperator, eigsh

        start = np.random.default_rng(0).normal(size=count)
        if not self.product(start).any():
            return 0.0
        operator = LinearOperator((count, count), self.product, dtype=np.float64)
        return float(eigsh(operator, 1, which="LA", v0=start, ncv=10, tol=1e-4, return_eigenvectors=False)[0])

    def matrix(self) -> Floats:
        if self.hessian is not None:
            return self.hessian
        return np.array([self.product(row) for row in np.eye(len(self.pull))]).reshape(2 * self.pull.shape)

    def stable_rate(self, momentum: float | None) -> float:
        """At this rate and above, full-batch descent does not converge."""
        return 2 * (1 + (momentum or 0.0)) / self.curvature if self.curvature > 0 else math.inf

    def shown(self, points: Floats) -> tuple[Floats, Floats]:
        """Points, a row for each, as θ in the data's units and as scaled θ."""
        slopes = points[:, self.bases :]
        miss = points[:, 0] + slopes @ self.offsets if self.bases else 0.0
        scaled = points.copy()
        scaled[:, : self.bases] += self.level
        scaled *= self.unit
        if self.scaling is None:
            return scaled, scaled
        return self.quadratic.coefficients((slopes / self.scales).T, miss).T, scaled
