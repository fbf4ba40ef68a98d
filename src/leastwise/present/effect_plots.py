"""The data with its fit, each input's effect with partial residuals, and the coefficients."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from leastwise.arrays import Floats, Ints
from leastwise.design.formula_design import FormulaDesign
from leastwise.errors import LeastwiseError
from leastwise.model.curves import NAMED_LEVELS, Curve, Line
from leastwise.model.result import Result
from leastwise.model.sample import Sample
from leastwise.model.terms import large_factors
from leastwise.present.amounts import DATE_DAYS, amount, shortened, value_text
from leastwise.present.canvas import (
    GUIDE,
    LINE,
    PLAIN,
    SERIES,
    TargetScale,
    dots,
    legend,
    name_axes,
    new_axes,
    new_figure,
)

_MOST_COEFFICIENTS = 30


def draw_curve(axes: Axes, result: Result, sample: Sample, curve: Curve) -> None:
    scale, several = TargetScale(result, sample), len(curve.lines) > 1
    scale.apply(axes, "y")
    grid, x, label = (_level_axis if curve.input.categorical else _number_axis)(axes, sample, curve)
    entries: list[tuple[Artist, str]] = []
    for index, (line, colour) in enumerate(zip(curve.lines, SERIES, strict=False)):
        named = curve.input.categorical and curve.levels <= NAMED_LEVELS
        shift = (index - (len(curve.lines) - 1) / 2) * 0.8 / len(curve.lines) if named else 0.0
        own = (curve.line == index) & np.isfinite(x)
        dots(axes, sample, x + shift, scale(curve.y), own, colour if several else None)
        drawn = (_draw_levels if named else _draw_line)(axes, grid + shift, line, scale, colour)
        if several:
            entries.append((drawn[0][0], _setting_text(result, curve, line)))
        elif line.prediction is not None:
            entries = drawn
    if entries:
        legend(axes, entries, shortened(curve.input.partners[0], 40) if several else "")
    name_axes(axes, label, scale.label)


def _draw_line(
    axes: Axes, grid: Floats, line: Line, scale: TargetScale, colour: str
) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = [
        (axes.plot(grid, scale(line.fit), color=colour, linewidth=2, zorder=4)[0], "Fit")
    ]
    for band, alpha, order, text in (
        (line.confidence, 0.28, 3, "95% confidence"),
        (line.prediction, 0.1, 1, "95% prediction"),
    ):
        if band is not None:
            area = axes.fill_between(
                grid, scale(band[0]), scale(band[1]), color=colour, alpha=alpha, linewidth=0, zorder=order
            )
            entries.append((area, text))
    return entries


def _draw_levels(
    axes: Axes, grid: Floats, line: Line, scale: TargetScale, colour: str
) -> list[tuple[Artist, str]]:
    (marks,) = axes.plot(
        grid, scale(line.fit), "_", color=colour, markersize=15, markeredgewidth=2.6, zorder=4
    )
    entries: list[tuple[Artist, str]] = [(marks, "Fit")]
    for band, alpha, width, order, text in (
        (line.confidence, 1.0, 2, 3, "95% confidence"),
        (line.prediction, 0.2, 7, 1, "95% prediction"),
    ):
        if band is not None:
            bars = axes.vlines(
                grid, scale(band[0]), scale(band[1]), color=colour, alpha=alpha, linewidth=width, zorder=order
            )
            entries.append((bars, text))
    return entries


def _jitter(sample: Sample) -> Floats:
    """From -1 to 1, and the same in every plot."""
    return (sample["key"] % 1001).astype(np.float64) / 500 - 1


def _number_axis(axes: Axes, sample: Sample, curve: Curve) -> tuple[Floats, Floats, str]:
    grid, x = curve.grid, curve.x
    if curve.input.kind == "date" and DATE_DAYS[0] < grid[0] < grid[-1] < DATE_DAYS[1] - np.ptp(grid):
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        epoch = date2num(np.datetime64(0, "s"))  # type: ignore[no-untyped-call]
        return grid + epoch, x + epoch, curve.input.name
    distinct = np.unique(x)
    if 1 < len(distinct) <= 20 and len(x) > 15 * len(distinct) and (distinct == np.floor(distinct)).all():
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        x = x + _jitter(sample) * np.diff(distinct).min() * min(0.04 * len(distinct), 0.25)
    return grid, x, curve.input.name


def _level_axis(axes: Axes, sample: Sample, curve: Curve) -> tuple[Floats, Floats, str]:
    count, label = len(curve.grid), curve.input.name
    axes.xaxis.grid(False)
    if curve.levels > NAMED_LEVELS:
        axes.set_xticks([0, count - 1], [shortened(curve.grid[at], 16) for at in (0, -1)], **PLAIN)
        for text, side in zip(axes.get_xticklabels(), ("left", "right"), strict=True):
            text.set(horizontalalignment=side)
        some = f"{count:,} of " if count < curve.levels else ""
        label = f"{label}: {some}{curve.levels:,} levels"
    else:
        names = [shortened(level, 16) for level in curve.grid]
        crowded = (max(map(len, names)) + 1) * count > 42
        slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(range(count), names, **PLAIN, **slant)
        axes.set_xlim(-0.6, count - 0.4)
    return np.arange(count, dtype=np.float64), curve.x + _jitter(sample) * 0.25 / len(curve.lines), label


def _setting_text(result: Result, curve: Curve, line: Line) -> str:
    ((name, value),) = line.setting.items()
    if isinstance(value, str):
        return shortened(value, 18)
    design, values = result.solution.layout.design, [each.setting[name] for each in curve.lines]
    assert isinstance(design, FormulaDesign)
    return value_text(value, design.vocabulary.kinds[name], value + min(np.diff(values)))


def _without_large_factors(result: Result, rows: Ints) -> Ints:
    """Their levels would crowd out all the other terms."""
    wanted = np.ones(len(result.coef), bool)
    for _, span in large_factors(result, _MOST_COEFFICIENTS):
        wanted[span.start : span.stop] = False
    return rows[wanted[rows]] if wanted[rows].any() else rows


def coefficient_figure(result: Result) -> Figure:
    """With no intercept, unless it is alone. Of many, those with the largest t, or else the largest."""
    columns, names = result.columns(), result.solution.layout.names
    rows = np.flatnonzero(np.isfinite(result.coef))
    if not (count := len(rows)):
        raise LeastwiseError("This model has no coefficients to draw.")
    if result.solution.layout.design.intercept and count > 1:
        rows, count = rows[1:], count - 1
    rows = _without_large_factors(result, rows)
    errors = bool(np.isfinite(columns["stderr"][rows]).any())
    rows = np.sort(rows[np.argsort(-abs(columns["t" if errors else "estimate"][rows]))[:_MOST_COEFFICIENTS]])
    figure = new_figure((6.4, 1.1 + 0.27 * max(len(rows), 3)))
    axes, places = new_axes(figure), np.arange(len(rows))
    axes.axvline(0, color=GUIDE, linewidth=1)
    axes.hlines(places, columns["lower"][rows], columns["upper"][rows], color=LINE, linewidth=2, alpha=0.6)
    axes.plot(result.coef[rows], places, "o", color=LINE, markersize=5)
    axes.set_yticks(places, [shortened(names[row], 32) for row in rows], **PLAIN)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.spines["left"].set_visible(False)
    for place, estimate in enumerate(result.coef[rows].tolist()):
        axes.text(
            1.02, place, amount(estimate), transform=axes.get_yaxis_transform(), va="center", size="small"
        )
    some = f" ({len(rows)} of {count:,})" if len(rows) < count else ""
    axes.set_xlabel(("Coefficient and 95% interval" if errors else "Coefficient") + some, **PLAIN)
    return figure
