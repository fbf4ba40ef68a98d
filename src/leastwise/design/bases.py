"""Terms with several columns, as R defines them: orthogonal polynomials and splines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.calls import arguments, flag, numbers, refusal, whole
from leastwise.design.splines import spline
from leastwise.formula.syntax import Call
from leastwise.kernels.twofold import Real, rounded

type Learned = Mapping[str, Sequence[float]]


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
    curves = spline(natural, degree, flag(call, "intercept"), left, right, tuple(learned["knots"]))
    x = rounded(x)
    inside = np.clip(x, left, right) if natural else x
    columns = curves(inside)
    beyond = np.flatnonzero(inside != x)
    if len(beyond):  # a natural spline goes on as a straight line
        columns[:, beyond] += curves(inside[beyond], derivative=1) * (x - inside)[beyond]
    return list(columns)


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
