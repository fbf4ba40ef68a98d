"""How far rounding in the moments can have moved a least-squares fit.

Each sum of products is off by at most c·g_i·g_j, with g the column norms about the shift. With H the inverse
of the centred Gram matrix and T = ‖(g_y, θ·g)‖, that moves θ_j by c·T·s_j, H_jj by c·s_j² and RSS by c·T²,
where s_j = ‖H_j·g‖. Separate sums err separately, so they add as squares; c is the worst case for one.
"""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.layout import Layout
from leastwise.kernels.gram import UNIT
from leastwise.kernels.twofold import norms, rounded
from leastwise.moments.system import System
from leastwise.solvers.solution import Geometry

PROMISE = 1e-10  # for coefficients, relative to the larger of their size and their standard error
SMALL_DATA_PROMISE = 1e-12  # where more digits cost next to nothing
_ERROR_SLACK = 10  # standard errors are promised one digit less
EXACT = 64 * UNIT  # residuals this small, beside the terms that make up y, are the rounding of the data


@dataclass(frozen=True, slots=True)
class Accuracy:
    """For each target. An exact fit has its rounding dust set to zero."""

    coef: Floats
    rss: Floats
    coef_error: list[float]
    stderr_error: list[float]
    own_error: list[float]  # of the coefficients, relative to their size alone

    def meets(self, promise: float) -> bool:
        """A stricter promise than the usual also holds coefficients that are tiny beside their errors."""
        return (
            all(error <= promise for error in self.coef_error)
            and all(error <= _ERROR_SLACK * promise for error in self.stderr_error)
            and (promise == PROMISE or all(error <= PROMISE for error in self.own_error))
        )

    def digits(self, target: int) -> float:
        return _digits(self.coef_error[target])

    def shortfall(self) -> str:
        return (
            f"This fit is at the edge of what can be computed: expect {_digits(max(self.coef_error)):.0f} "
            f"correct digits in the coefficients and {_digits(max(self.stderr_error)):.0f} in the standard "
            "errors. Remove near-duplicate columns and extreme weights, if there are any."
        )


def assess(
    layout: Layout,
    system: System,
    geometry: Geometry,
    theta: Floats,
    coef: Floats,
    rss: Floats,
    rows: int,
    c: float,
) -> Accuracy:
    n, precise = layout.size, c < UNIT
    freedom = rows - layout.bases - len(geometry.kept)
    rss, coef_errors, stderr_errors, own_errors = rss.copy(), [], [], []
    with np.errstate(all="ignore"):
        spreads, deviations = _sensitivity(layout, system, geometry)
        variance_error = c * min(_largest(spreads / deviations), 1e100) ** 2
        for j, square in enumerate((system.squares[n:] + system.squares[:n] @ (theta * theta)).tolist()):
            size, residual = math.sqrt(square), max(float(rss[j]), 0.0)
            moved, sizes = spreads * (c * size), abs(coef[:, j])
            if layout.scales is not None:
                sizes /= layout.unit(j)
            dust = freedom <= 0 or residual <= 4 * c * square
            if precise and (dust or math.sqrt(residual) <= EXACT * _stored_size(layout, system, theta, j)):
                rss[j], coef[:, j] = 0.0 if dust else residual, np.where(sizes <= moved, 0.0, coef[:, j])
                sigma, rss_error = EXACT * size / PROMISE, 0.0
            else:
                sigma, rss_error = (
                    math.sqrt(residual / max(freedom, 1)),
                    math.inf if dust else c * square / residual,
                )
            coef_errors.append(_largest(moved / np.maximum(sizes, sigma * deviations)) if size else 0.0)
            stderr_errors.append((variance_error + rss_error) / 2)
            own_errors.append(_largest(moved / sizes))
    return Accuracy(coef, rss, coef_errors, stderr_errors, own_errors)


def _sensitivity(layout: Layout, system: System, geometry: Geometry) -> tuple[Floats, Floats]:
    """For each coefficient, s_j and the root of H_jj."""
    root = rounded(geometry.root)
    rows = np.concatenate([geometry.zero[None], geometry.raw])
    spreads, deviations = norms(rows @ (root.T * np.sqrt(system.squares[: layout.size]))), norms(rows)
    if (
        geometry.raw_root is not None
    ):  # terms that cancel when the centring is undone still bring their rounding
        spreads[1:] += layout.raw(norms(root)[:, None], bound=True)[:, 0] / 16
    if geometry.dependencies is not None:
        unknown = np.flatnonzero(geometry.dependencies.unidentified) + 1
        spreads[unknown], deviations[unknown] = 0.0, 1.0
    if not layout.bases:
        return spreads[1:], deviations[1:]
    own = float(geometry.totals[0]) ** -0.5
    spreads[0], deviations[0] = spreads[0] + own, math.hypot(deviations[0], own)
    if layout.bases == 1:
        return spreads, deviations
    others = geometry.totals[1:] ** -0.5  # these levels are held to the size of their own noise
    spreads, deviations = (
        layout.arrange(np.append(each[0], others), each[1:]) for each in (spreads, deviations)
    )
    return spreads, deviations


def _largest(values: Floats) -> float:
    """NaN if any is, so that no promise is met."""
    return float(values[values.argmax()]) if len(values) else 0.0


def _stored_size(layout: Layout, system: System, theta: Floats, target: int) -> float:
    """The norm of a target and of its terms, about zero: what their rounding is relative to."""
    sizes = np.sqrt(system.squares) + abs(layout.shift) * math.sqrt(system.weight)
    return float(sizes[layout.size + target] + sizes[: layout.size] @ abs(theta[:, target]))


def _digits(error: float) -> float:
    return math.floor(-10 * math.log10(error + UNIT)) / 10 if error < 1 else 0.0
