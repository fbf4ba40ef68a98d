"""Cubic and other splines, as R's bs() and ns() define them.

SciPy's take twice as long, and importing them takes longer than all the rest of a small fit from the shell.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.gram import chunks

_CHUNK_ROWS = 2**14


@dataclass(frozen=True)
class Spline:
    degree: int
    knots: Floats  # each end of the boundary is repeated degree + 1 times
    mix: Floats  # a row for each column of the term, and a column for each B-spline

    def __call__(self, x: Floats, derivative: int = 0) -> Floats:
        """A line for each column. Beyond the boundary, the outer polynomials go on."""
        columns = np.empty((len(self.mix), len(x)))
        for rows in chunks(len(x), _CHUNK_ROWS):
            np.matmul(self.mix, self._b_splines(x[rows], derivative), out=columns[:, rows])
        return columns

    def _b_splines(self, x: Floats, derivative: int) -> Floats:
        """By the recurrence of Cox and de Boor, on the degree + 1 of them that are not zero at each x."""
        degree, knots = self.degree, self.knots
        first = knots[degree + 1 : -degree - 1].searchsorted(x, "right")
        near = [knots[offset + 1 :].take(first) for offset in range(2 * degree)]
        below, above = near[:degree], near[degree:]
        values = [np.ones(len(x))]
        for k in range(1, degree + 1):
            raised, carried = [], np.zeros(1)
            for value, left, right in zip(values, below[-k:], above, strict=False):
                share = value / (right - left)
                down, up = (-k, k) if k > degree - derivative else (right - x, x - left)
                raised.append(carried + share * down)
                carried = share * up
            values = [*raised, carried]
        lines, at = np.zeros((self.mix.shape[1], len(x))), first * len(x) + np.arange(len(x))
        for offset, value in enumerate(values):
            lines[offset:].reshape(-1)[at] = value
        return lines


@lru_cache(maxsize=64)
def spline(
    natural: bool, degree: int, intercept: bool, left: float, right: float, inner: tuple[float, ...]
) -> Spline:
    knots = np.array([*[left] * (degree + 1), *inner, *[right] * (degree + 1)])
    plain = Spline(degree, knots, np.eye(len(knots) - degree - 1)[0 if intercept else 1 :])
    if not natural:
        return plain
    # Keep the mixtures with no curvature at either end. Adding zero clears the sign of a zero, which would
    # steer the reflections away from R's.
    curvature = plain(np.array([left, right]), derivative=2) + 0.0
    return Spline(degree, knots, np.linalg.qr(curvature, mode="complete").Q[:, 2:].T @ plain.mix)
