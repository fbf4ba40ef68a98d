"""What plots share: figures made without pyplot, colours, readable axes, and names that stay text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, ScalarFormatter

from leastwise.arrays import Floats
from leastwise.model.response import transform_of
from leastwise.model.result import Result
from leastwise.model.sample import Sample
from leastwise.present.amounts import MINUS, amount, shortened

# Each shows on white and on black.
LINE, DOTS, ACCENT, GUIDE = "#2f6fde", "#6b7f99", "#dd6b20", "#8a94a3"
SERIES = (LINE, "#d6457f", "#1a9e77", "#b89a10", "#8d63d2")
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text that holds a user's words
PANEL = (3.7, 2.9)
SINGLE = (6.4, 4.4)
_STEPS = [1, 2, 5, 10]


def new_figure(size: tuple[float, float] = SINGLE) -> Figure:
    return Figure(figsize=size, layout="constrained")


def new_axes(figure: Figure, *place: int) -> Axes:
    axes: Axes = figure.add_subplot(*place)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GUIDE)
    axes.tick_params(length=0, pad=5, labelsize="small")
    axes.grid(True, color=GUIDE, alpha=0.18, linewidth=0.7)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=_STEPS, min_n_ticks=3))
        axis.set_major_formatter(_Compact())
    return axes


def name_axes(axes: Axes, x: str, y: str) -> None:
    width, height = _letters(axes)
    axes.set_xlabel(shortened(x, max(width, 38)), **PLAIN)
    axes.set_ylabel(shortened(y, max(height, 33)), **PLAIN)


def _letters(axes: Axes) -> tuple[int, int]:
    """About how many fit across the plot, and up it."""
    width, height = (int(13 * dots / axes.figure.dpi) for dots in axes.bbox.size)
    return width, height


def legend(axes: Axes, entries: Sequence[tuple[Artist, str]], title: str = "") -> None:
    """Above the plot, where it hides no point."""
    room, widths = _letters(axes)[0], [len(text) + 5 for _, text in entries]
    columns = len(entries) if sum(widths) <= room else max(room // max(widths), 1)
    box = axes.legend(
        [artist for artist, _ in entries],
        ["-"] * len(entries),  # Matplotlib would drop a label that starts with an underscore
        loc="lower right",
        bbox_to_anchor=(1, 1.01),
        ncols=columns,
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        alignment="right",
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.2,
        labelspacing=0.2,
        borderpad=0,
        borderaxespad=0,
    )
    box.set_title(title)
    box.get_title().set(**PLAIN)
    for shown, (_, text) in zip(box.get_texts(), entries, strict=True):
        shown.set(text=text, **PLAIN)


def dots(axes: Axes, sample: Sample, x: Any, y: Floats, among: Any = True, colour: str | None = None) -> None:
    """Fainter as there are more. Rows kept for being extreme are set apart, lest they seem common."""
    count, shown = int(sample.uniform.sum()), np.isfinite(y) & among
    size = float(np.interp(count, [30, 300, 3000], [26, 14, 6]))
    alpha = np.interp(count, [30, 3000], [0.7, 0.3]) * (0.6 if colour else 1)
    own = shown & sample.uniform
    axes.scatter(x[own], y[own], s=size, color=colour or DOTS, alpha=alpha, linewidths=0, zorder=2)
    if (own := shown & ~sample.uniform).any():
        axes.scatter(x[own], y[own], s=size, color=ACCENT, alpha=0.75, linewidths=0, zorder=2)


def sampling(sample: Sample) -> str:
    """What the points are, if they are not all the rows."""
    if sample.complete:
        return ""
    extremes = len(sample.uniform) - sample.size
    return f"{sample.size:,} random rows of {sample.rows:,}, and {extremes:,} extreme ones in orange"


class TargetScale:
    """The target on an axis. A logarithm is drawn as the data's own units on a logarithmic axis."""

    def __init__(self, result: Result, sample: Sample) -> None:
        transform = transform_of(result.solution)
        plain = transform is None or transform.rate is None or transform.added
        drawable = (
            transform and abs(np.append(sample["fitted"], sample.actual)).max() * (transform.rate or 1) < 200
        )
        self.transform = transform if drawable and not plain else None
        self.name = result.target if self.transform is None else self.transform.name
        self.label = self.name + ("" if self.transform is None else " (log scale)")

    def __call__(self, values: Floats) -> Floats:
        return values if self.transform is None else self.transform.undo(values)

    def apply(self, axes: Axes, which: str) -> None:
        if self.transform is not None:
            axis: Axis = getattr(axes, f"{which}axis")
            getattr(axes, f"set_{which}scale")("log")
            axis.set_major_locator(_RoundLogarithms())
            axis.set_major_formatter(_Compact())
            axis.set_minor_locator(NullLocator())


class _RoundLogarithms(LogLocator):
    def tick_values(self, vmin: float, vmax: float) -> Any:
        ratio = vmax / vmin
        if ratio < 6:
            return [tick for tick in MaxNLocator(6, steps=_STEPS).tick_values(vmin, vmax) if tick > 0]
        steps = (1, 2, 5) if ratio < 200 else (1, 3) if ratio < 3000 else (1,)
        return LogLocator(subs=steps, numticks=9).tick_values(vmin, vmax)


class _Compact(ScalarFormatter):
    """250k and 1.5M. Ticks that would be long that way are left to Matplotlib, with its offset."""

    _texts: dict[float, str] | None = None

    def set_locs(self, locs: Any) -> None:
        super().set_locs(locs)
        ticks = [float(tick) for tick in locs]
        large = max(map(abs, ticks), default=0) >= 20_000
        dust = 1e-9 * min(abs(np.diff(ticks)), default=0.0)
        texts = {tick: _compact(tick if abs(tick) > dust else 0.0, large) for tick in ticks}
        fits = len(set(texts.values())) == len(ticks) and max(map(len, texts.values()), default=0) <= 7
        self._texts = texts if fits else None

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self._texts[x] if self._texts and x in self._texts else super().__call__(x, pos)

    def get_offset(self) -> str:
        return "" if self._texts else super().get_offset()


def _compact(value: float, large: bool) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if large and size <= abs(value) < 1e12:
            return f"{value / size:.10g}{letter}".replace("-", MINUS)
    return amount(value, 10).replace(",", "")
