"""A penalty's path: the coefficients, and the held-out error, against the strength."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from leastwise.arrays import Mask
from leastwise.errors import LeastwiseError
from leastwise.model.result import Result
from leastwise.present.amounts import amount, shortened
from leastwise.present.canvas import (
    ACCENT,
    GUIDE,
    LINE,
    SERIES,
    SINGLE,
    legend,
    name_axes,
    new_axes,
    new_figure,
)
from leastwise.solvers.path import Path

_MOST_LINES = 200


def path_figure(result: Result) -> Figure:
    """The error has a panel below the coefficients, if the strength was cross-validated."""
    path = result.solution.path
    if path is None or not (shown := path.strengths > 0).any():
        raise LeastwiseError('This fit tried no path of strengths. Fit with one, as in penalty=lasso("cv").')
    panels = [_coefficients] * (path.moving is not None) + [_errors] * (path.errors is not None)
    if not panels:
        raise LeastwiseError("This path was too large to save with the model. Fit again to plot it.")
    figure = new_figure(SINGLE if len(panels) == 1 else (SINGLE[0], 6.2))
    for k, draw in enumerate(panels):
        axes = new_axes(figure, len(panels), 1, k + 1)
        if k:
            axes.sharex(figure.axes[0])
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: amount(value, 3)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.margins(x=0.01)
        draw(axes, result, path, shown)
        if shown[path.chosen]:
            axes.axvline(path.strengths[path.chosen], color=ACCENT, linewidth=1.2, linestyle="--")
        if k < len(panels) - 1:
            axes.set_xlabel("")
    return figure


def _coefficients(axes: Axes, result: Result, path: Path, shown: Mask) -> None:
    """The largest at the chosen strength are coloured and named."""
    assert path.moving is not None
    effects, strengths = path.moving * path.deviations, path.strengths[shown]
    order = np.lexsort((-abs(effects).max(axis=0), -abs(effects[path.chosen])))[:_MOST_LINES]
    order = order[effects[:, order].any(axis=0)]
    others = [np.column_stack([strengths, effects[shown, j]]) for j in order[len(SERIES) :]]
    axes.add_collection(LineCollection(others, colors=GUIDE, linewidths=0.7, alpha=0.6))
    names, marker = result.solution.layout.names, "o" if len(strengths) < 10 else ""
    entries = [
        (
            axes.plot(strengths, effects[shown, j], color=colour, marker=marker)[0],
            shortened(names[path.positions[j]], 24),
        )
        for j, colour in zip(order, SERIES, strict=False)
    ]
    axes.autoscale_view()
    if entries:
        legend(axes, entries)
    name_axes(axes, "strength (log scale)", "coefficient × column's deviation")


def _errors(axes: Axes, result: Result, path: Path, shown: Mask) -> None:
    assert path.errors is not None
    rmse, stderr = (values[shown] for values in path.errors.columns(path.unit).values())
    strengths = path.strengths[shown]
    band = axes.fill_between(strengths, rmse - stderr, rmse + stderr, color=LINE, alpha=0.18, linewidth=0)
    (line,) = axes.plot(strengths, rmse, color=LINE, marker="o" if len(strengths) < 10 else "")
    (chosen,) = axes.plot([], [], color=ACCENT, linewidth=1.2, linestyle="--")
    said = f"chosen: {amount(path.strengths[path.chosen], 3)}"
    legend(axes, [(line, "held-out error"), (band, "± one standard error"), (chosen, said)])
    name_axes(axes, "strength (log scale)", f"RMSE of {result.target}")
