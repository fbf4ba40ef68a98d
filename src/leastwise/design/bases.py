"""Terms with several columns, as R defines them: orthogonal polynomials and splines."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.calls import arguments, flag, numbers, refusal, whole
from leastwise.formula.syntax import Call
from leastwise.kernels.twofold import Real, rounded

Learned: TypeAlias = Mapping[str, Sequence[float]]


def column_count(call: Call) -> int:
    if call.function == "poly":
        return whole(call, "degree", 1)
    return knot_count(call) + _without_knots(call)


def knot_count(call: Call) -> int:
    """Of a spline, not counting the boundary."""
    knots = numbers(call, "knots")
    if knots is not None or "df" not in arguments(call):
        return len(knots or ())
    return whole(call, "df", 0, least=_without_knots(call)) - _without_knots(call)


def basis(call: Call, x: Real, learned: Learned) -> Sequence[Floats]:
    if call.function == "poly":
        return _orthogonal(
            rounded(x - learned["centre"][0]) / learned["unit"][0], learned["alpha"], learned["norm2"]
        )
    natural, (left, right) = call.function == "ns", learned["boundary"]
    degree = 3 if natural else whole(call, "degree", 3)
    spline = _spline(natural, degree, flag(call, "intercept"), left, right, tuple(learned["knots"]))
    x = rounded(x)
    inside = np.clip(x, left, right) if natural else x
    columns = spline(inside)
    beyond = np.flatnonzero(inside != x)
    if len(beyond):  # a natural spline goes on as a straight line
        columns[beyond] += spline(inside[beyond], nu=1) * (x - inside)[beyond, None]
    return list(np.ascontiguousarray(columns.T))


def boundary_of(call: Call) -> list[float] | None:
    boundary = numbers(call, "Boundary.knots")
    if boundary is not None and (len(boundary) != 2 or boundary[0] == boundary[1]):
        raise refusal(call, "Boundary.knots must be two different numbers")
    return boundary


def _without_knots(call: Call) -> int:
    return (1 if call.function == "ns" else whole(call, "degree", 3)) + flag(call, "intercept")


def _orthogonal(x: Floats, alpha: Sequence[float], norm2: Sequence[float]) -> list[Floats]:
    """The three-term recurrence p[k+1] = (x − α[k])·p[k] − (‖p[k]‖² / ‖p[k−1]‖²)·p[k−1], then unit norms."""
    monic: list[Any] = [1.0, x - alpha[0]]
    for k in range(1, len(alpha)):
        monic.append((x - alpha[k]) * monic[k] - norm2[k] / norm2[k - 1] * monic[k - 1])
    return [column / np.sqrt(size) for column, size in zip(monic[1:], norm2[1:], strict=True)]


@lru_cache(maxsize=64)
def _spline(
    natural: bool, degree: int, intercept: bool, left: float, right: float, inner: tuple[float, ...]
) -> Any:
    """A function from x to all the columns."""
    from scipy.interpolate import BSpline

    knots = np.array([*[left] * (degree + 1), *inner, *[right] * (degree + 1)])
    mix = np.eye(len(knots) - degree - 1)[:, 0 if intercept else 1 :]
    if natural:
        # Keep the mixtures with no curvature at either end. Adding zero clears the sign of a zero, which
        # would steer the reflections away from R's.
        curvature = BSpline(knots, mix, degree)([left, right], nu=2) + 0.0
        mix = mix @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return BSpline(knots, np.ascontiguousarray(mix), degree)
