"""The record of an iterative solver's steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Ints

_KEPT_NUMBERS = 2**17


@dataclass(frozen=True, eq=False)
class History:
    """With mini-batches, a step is one pass over the rows. Conjugate gradients record the cost alone."""

    cost: Floats  # cost[k] is J after k steps, with any penalty added
    steps: Ints | None = None  # the step behind each row of `theta`: every one, unless that would be large
    theta: Floats | None = None  # in the data's units, intercept first
    scaled_theta: Floats | None = None  # for the scaled features, which are what descent moves
    scaling: str | None = None
    learning_rate: float | None = None
    largest_stable_rate: float | None = None  # for full batches
    hessian: Floats | None = None  # of J in the scaled parameters, if there are at most two
    gradient: Floats | None = None  # and its gradient at the last step, so that J is known everywhere


class Trail:
    """The points of a descent. When they grow too many, every other one is let go."""

    def __init__(self, start: Floats) -> None:
        self.points, self.stride, self.count, self.last = [start], 1, 0, start
        self._room = max(_KEPT_NUMBERS // max(len(start), 1), 2)

    def add(self, point: Floats) -> None:
        self.count, self.last = self.count + 1, point
        if self.count % self.stride == 0:
            self.points.append(point)
            if len(self.points) > self._room:
                self.points, self.stride = self.points[::2], 2 * self.stride

    def kept(self) -> tuple[Ints, Floats]:
        """The steps and their points, always with the first and the last."""
        steps = np.arange(0, self.count + 1, self.stride)
        if steps[-1] == self.count:
            return steps, np.array(self.points)
        return np.append(steps, self.count), np.array([*self.points, self.last])


def costs_ending(last: float, falls: Sequence[float]) -> Floats:
    """Summed backwards from the last cost, so that the small costs keep their digits."""
    return np.maximum(np.cumsum([last, *reversed(falls)])[::-1], 0.0)  # type: ignore[no-any-return]
