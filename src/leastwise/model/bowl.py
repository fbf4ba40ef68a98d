"""The cost J near a point. It is quadratic, so its value, gradient and Hessian there give it everywhere."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats


@dataclass(frozen=True)
class Bowl:
    theta: Floats
    cost: float
    gradient: Floats
    hessian: Floats

    @property
    def optimum(self) -> Floats:
        """The nearest, if there are many."""
        step: Floats = np.linalg.pinv(self.hessian) @ self.gradient
        return self.theta - step

    def on_grid(self, axes: Sequence[Floats]) -> Floats:
        """J at every combination of the values given for each parameter."""
        away = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) - self.theta
        cost: Floats = self.cost + away @ self.gradient + ((away @ self.hessian) * away).sum(axis=-1) / 2
        return cost
