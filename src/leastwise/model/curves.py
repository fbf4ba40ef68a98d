"""The prediction along one input, with the others held still, and each row's partial residual about it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.formula_design import FormulaDesign
from leastwise.errors import LeastwiseError
from leastwise.formula.syntax import columns_in
from leastwise.model.inputs import Input
from leastwise.model.probe import Probe

type Band = tuple[Floats, Floats] | None
type Setting = dict[str, Any]  # one value of each named input

NAMED_LEVELS = 12  # a category with more is put in order of effect
_MOST_LEVELS = 2000  # of one with more, only those in the sample are shown
_MOST_LINES = 5
_GRID = 61


@dataclass(frozen=True)
class Line:
    setting: Setting  # of the input that this one interacts with; empty if there is none
    fit: Floats
    confidence: Band
    prediction: Band  # only where the points are the data itself


@dataclass(frozen=True)
class Curve:
    input: Input
    grid: Any  # numbers, or the names of levels
    lines: list[Line]
    x: Floats  # for each row of the sample: its value, or its level's place in the grid
    y: Floats  # its partial residual: its residual, plus the prediction on its line; NaN if it has no line
    line: Ints
    levels: int  # how many the category has, shown or not


def curve_of(probe: Probe, input: Input) -> Curve | None:
    """None where the input cannot move alone, as in log(a - b)."""
    try:
        return _curve(probe, input)
    except LeastwiseError:
        return None


def _curve(probe: Probe, input: Input) -> Curve:
    x = values = probe.values(input.name)
    grid, levels = _levels(probe, input.name) if input.categorical else (_grid(probe, input.name), 0)
    ranked = levels > NAMED_LEVELS
    settings, line = ([{}], np.zeros(len(x), np.intp)) if ranked else _lines(probe, input)
    if ranked:
        grid = grid[np.argsort(probe.rows({input.name: grid}).fitted, kind="stable")]
    if input.categorical:
        place = {level: at for at, level in enumerate(grid.tolist())}
        x = np.array([place.get(level, np.nan) for level in values.tolist()], np.float64)
    treatment = probe.result.treatment
    predicts = is_the_data(probe) and (treatment.weights is None or treatment.frequency)
    lines, y = [], np.full(len(x), np.nan)
    for index, setting in enumerate(settings):
        rows = probe.rows(along(input.name, grid, setting))
        confidence = None if input.categorical and input.name in treatment.cluster else probe.band(rows)
        prediction = probe.band(rows, "prediction") if predicts else None
        lines.append(Line(setting, rows.fitted, confidence, prediction))
        if (own := line == index).any():
            y[own] = (
                probe.rows(along(input.name, values[own], setting)).fitted + probe.sample["residual"][own]
            )
    return Curve(input, grid, lines, x, y, line, levels)


def is_the_data(probe: Probe) -> bool:
    """With one input nothing is held still, so a partial residual is the target itself."""
    design = probe.result.solution.layout.design
    return (len(design.inputs) if isinstance(design, FormulaDesign) else design.dense) == 1


def along(name: str, values: Any, setting: Setting) -> dict[str, Any]:
    held = {
        other: np.full(len(values), value, object if isinstance(value, str) else np.float64)
        for other, value in setting.items()
    }
    return {name: values, **held}


def _grid(probe: Probe, name: str) -> Floats:
    """Even steps, and more where the rows are. A number that names a level takes only values that occur."""
    values, design = probe.values(name), probe.result.solution.layout.design
    shares = np.linspace(0, 1, _GRID)
    distinct = np.unique(values)
    if isinstance(design, FormulaDesign) and any(name in columns_in(n) for n in design.columns.factor_nodes):
        return np.unique(np.quantile(distinct, np.linspace(0, 1, 5 * _GRID), method="nearest"))
    return np.unique(np.append(np.linspace(distinct[0], distinct[-1], _GRID), probe.quantiles(name, shares)))


def _levels(probe: Probe, name: str) -> tuple[Any, int]:
    layout, seen = probe.result.solution.layout, set(probe.values(name).tolist())
    every = sorted(seen)
    if (factor := layout.design.factor_named(name, -1)) >= 0:
        every = layout.levels[factor].names
    shown = every if len(every) <= _MOST_LEVELS else [level for level in every if level in seen]
    return np.array(shown, object), len(every)


def _lines(probe: Probe, input: Input) -> tuple[list[Setting], Ints]:
    """A line for each common level of the first partner, or for a low, a middle and a high value of it."""
    if not input.partners:
        return [{}], np.zeros(len(probe.sample.uniform), np.intp)
    partner = input.partners[0]
    values = probe.values(partner)
    if values.dtype != object:
        chosen = np.unique(probe.quantiles(partner, [0.1, 0.5, 0.9]))
        return [{partner: value} for value in chosen.tolist()], abs(values[:, None] - chosen).argmin(axis=1)
    common = {level for level, _ in Counter(values.tolist()).most_common(_MOST_LINES)}
    place = {level: at for at, level in enumerate(x for x in _levels(probe, partner)[0] if x in common)}
    line = np.array([place.get(level, -1) for level in values.tolist()], np.intp)
    return [{partner: level} for level in place], line
