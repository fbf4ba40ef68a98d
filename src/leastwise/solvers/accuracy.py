"""How far rounding in the moments can have moved a least-squares fit.

Each sum of products is off by at most c·g_i·g_j, with g the column norms about the shift. With H the inverse
of the centred Gram matrix and T = ‖(g_y, θ·g)‖, that moves θ_j by c·T·s_j, H_jj by c·s_j² and RSS by c·T²,
where s_j = ‖H_j·g‖. Separate sums err separately, so they are combined as squares; c is the worst case for one.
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
_EXACT = 64 * UNIT  # residuals this small, beside the terms that make up y, are the rounding of the data


@dataclass(frozen=True, slots=True)
class Accuracy:
    """For each target. An exact fit has its rounding dust set to zero."""

    coef: Floats
    rss: Floats
    coef_error: list[float]
    stderr_error: list[float]

    def meets(self, promise: float) -> bool:
        return all(e <= promise for e in self.coef_error) and all(
            e <= _ERROR_SLACK * promise for e in self.stderr_error
        )

    def digits(self, target: int) -> float:
        return _digits(self.coef_error[target])

    def shortfall(self) -> str:
        return (
            f"This fit is at the edge of what can be computed: expect {_digits(max(self.coef_error)):.0f} correct "
            f"digits in the coefficients and {_digits(max(self.stderr_error)):.0f} in the standard errors. Remove "
            "near-duplicate columns and extreme weights, if there are any."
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
    n, root, precise = layout.size, rounded(geometry.root), c < UNIT
    with np.errstate(all="ignore"):
        inverse = (root @ root.T) * np.sqrt(system.squares[:n])
        spread = norms(inverse)
        reach = np.sqrt(system.squares[n:] + system.squares[:n] @ (theta * theta))
        errors = layout.raw(spread[:, None], bound=True)[:, 0]
        deviations = norms(root if geometry.raw_root is None else geometry.raw_root)
        if layout.bases:
            own = geometry.totals**-0.5
            first = abs(rounded(layout.zero) - rounded(geometry.means)[0]) @ spread
            errors = layout.arrange(own + first, errors)
            deviations = layout.arrange(np.sqrt(own * own + geometry.zero @ geometry.zero), deviations)
        if layout.bases > 1:  # the other levels are held to the size of their own noise
            others = np.setdiff1d(np.arange(len(errors)), layout.positions)[1:]
            errors[others] = deviations[others] = own[1:]
        if geometry.dependencies is not None:
            unknown = layout.positions[geometry.dependencies.unidentified]
            errors[unknown], deviations[unknown] = 0.0, 1.0
        variance_error = float((errors / deviations).max(initial=0.0)) ** 2 * c
        freedom = rows - layout.bases - root.shape[1]
        rss, coef_errors, stderr_errors = rss.copy(), [], []
        for j in range(len(rss)):
            size, unit = float(reach[j]), layout.unit(j)
            exact = precise and (
                freedom <= 0
                or rss[j] <= max(_EXACT * _stored_size(layout, system, theta, j), 2 * c**0.5 * size) ** 2
            )
            moved = errors * (c * size)
            if exact:
                if freedom <= 0 or rss[j] <= 4 * c * size * size:
                    rss[j] = 0.0
                coef[:, j] = np.where(abs(coef[:, j]) / unit <= moved, 0.0, coef[:, j])
            sigma = _EXACT * size / PROMISE if exact else math.sqrt(max(rss[j], 0.0) / max(freedom, 1))
            worst = (moved / np.maximum(abs(coef[:, j]) / unit, sigma * deviations)).max(initial=0.0)
            coef_errors.append(float(worst) if size else 0.0)
            stderr_errors.append(
                (variance_error + (0.0 if exact else c * size * size / max(rss[j], 0.0))) / 2
            )
    return Accuracy(coef, rss, coef_errors, stderr_errors)


def _stored_size(layout: Layout, system: System, theta: Floats, target: int) -> float:
    """The norm of a target and of its terms, about zero: what their rounding is relative to."""
    sizes = np.sqrt(system.squares) + abs(layout.shift) * math.sqrt(system.weight)
    return float(sizes[layout.size + target] + sizes[: layout.size] @ abs(theta[:, target]))


def _digits(error: float) -> float:
    return round(max(-math.log10(error + UNIT), 0.0), 1) if error < 1 else 0.0
