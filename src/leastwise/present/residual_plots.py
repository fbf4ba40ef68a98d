"""The diagnostic plots. Each draws on axes that it is given."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.model.patterns import (
    FAR,
    cooks_contour,
    has_influence,
    largest,
    normal_quantiles,
    standardised,
    trend,
)
from leastwise.model.result import Result
from leastwise.model.sample import Sample
from leastwise.present.canvas import ACCENT, GUIDE, LINE, TargetScale, dots, name_axes

_NAMED_ROWS = 3
_ZERO: dict[str, Any] = {"color": GUIDE, "linewidth": 1, "linestyle": (0, (4, 3)), "zorder": 3}


def draw_residuals(axes: Axes, result: Result, sample: Sample) -> None:
    weighted = bool((sample["precision"] != 1).any())
    axes.axhline(0, **_ZERO)
    _against_fitted(axes, result, sample, sample["scaled"], "Residual × √weight" if weighted else "Residual")


def draw_scale_location(axes: Axes, result: Result, sample: Sample) -> None:
    _against_fitted(
        axes, result, sample, np.sqrt(abs(standardised(result, sample))), f"√|{_score(result, sample)}|"
    )
    axes.set_ylim(bottom=0)


def draw_qq(axes: Axes, result: Result, sample: Sample) -> None:
    scores = standardised(result, sample)
    quantiles = normal_quantiles(sample, scores)
    scores = np.where(np.isnan(quantiles), np.nan, scores)
    dots(axes, sample, quantiles, scores)
    ends = [np.nanmin(quantiles, initial=-1), np.nanmax(quantiles, initial=1)]
    axes.plot(ends, ends, color=LINE, linewidth=1.5, zorder=3)
    name_axes(axes, "Normal quantile", _score(result, sample))
    _name_rows(axes, sample, quantiles, scores, abs(scores) - FAR)


def draw_leverage(axes: Axes, result: Result, sample: Sample) -> None:
    """With the curves on which Cook's distance is 0.5 and 1, where they come into view."""
    result.geometry("leverage")
    if not has_influence(result, sample):
        raise LeastwiseError(
            "Leverage is of the rows that the model was fitted on, with two to spare. Pass those rows, "
            'or choose kind="residuals".'
        )
    leverage, scores = sample["leverage"], sample["studentized"]
    axes.axhline(0, **_ZERO)
    dots(axes, sample, leverage, scores)
    axes.set_xlim(0, axes.get_xlim()[1])
    axes.set_ylim(axes.get_ylim())
    grid = np.linspace(0, min(axes.get_xlim()[1], 1), 201)[1:]
    for distance in (0.5, 1.0):
        height = cooks_contour(result, distance, grid)
        for curve in (height, -height):
            if axes.get_ylim()[0] < curve[-1] < axes.get_ylim()[1]:
                axes.plot(grid, curve, "--", color=ACCENT, linewidth=1, alpha=0.3 + 0.6 * distance)
    label = "Leverage" + (" (dashed: Cook's 0.5 and 1)" if len(axes.lines) > 1 else "")
    name_axes(axes, label, _score(result, sample))
    _name_rows(axes, sample, leverage, scores, sample["cooks_distance"])


def draw_predicted(axes: Axes, result: Result, sample: Sample) -> None:
    scale = TargetScale(result, sample)
    scale.apply(axes, "x")
    scale.apply(axes, "y")
    fitted, actual = scale(sample["fitted"]), scale(sample.actual)
    dots(axes, sample, fitted, actual)
    ends = [min(fitted.min(), actual.min()), max(fitted.max(), actual.max())]
    axes.plot(ends, ends, color=LINE, linewidth=1.5, zorder=3)
    name_axes(axes, f"Predicted {scale.label}", f"Actual {scale.name}")


def _against_fitted(axes: Axes, result: Result, sample: Sample, y: Floats, label: str) -> None:
    scale = TargetScale(result, sample)
    scale.apply(axes, "x")
    fitted, (grid, smooth) = scale(sample["fitted"]), trend(sample, sample["fitted"], y)
    dots(axes, sample, fitted, y)
    axes.plot(scale(grid), smooth, color=LINE, linewidth=2, zorder=4)
    name_axes(axes, f"Predicted {scale.label}", label)
    _name_rows(axes, sample, fitted, y, abs(y))


def _score(result: Result, sample: Sample) -> str:
    return "Studentized residual" if has_influence(result, sample) else "Standardised residual"


def _name_rows(axes: Axes, sample: Sample, x: Floats, y: Floats, sizes: Floats) -> None:
    """Number the few largest `sizes` above zero, except where a number would cover an earlier one."""
    axes.autoscale_view()
    taken: list[Floats] = []
    for at in largest(np.where(np.isfinite(y) & (sizes > 0), sizes, np.nan), _NAMED_ROWS):
        place = (axes.transData - axes.transAxes).transform((x[at], y[at]))
        side = -1 if place[0] > 0.65 else 1
        middle = place + np.array([0.14 * side, 0])
        if all((abs(middle - other) > (0.28, 0.055)).any() for other in taken):
            taken.append(middle)
            axes.annotate(
                f"row {sample['row'][at]:,}",
                (x[at], y[at]),
                (5 * side, 0),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                va="center",
                size="x-small",
                in_layout=False,
            )
