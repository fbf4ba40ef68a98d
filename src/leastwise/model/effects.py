"""What a change in one input does to the prediction, in the data's own units, with its interval."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.calls import FACTORS, arguments
from leastwise.design.formula_design import FormulaDesign
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import Call, Name, Node, columns_in, unwrapped
from leastwise.model.curves import Curve, Setting, along, curve_of
from leastwise.model.distributions import t_critical
from leastwise.model.inputs import Input
from leastwise.model.probe import LEVEL, Probe
from leastwise.model.result import Result

RATIO = 1.1  # the change that is quoted for an input inside a logarithm
PERIODS = {
    365.0: "year",
    30.0: "30 days",
    1.0: "day",
    1 / 24: "hour",
    1 / 1440: "minute",
    1 / 86400: "second",
}
_LOGARITHMS = {"log": math.log, "log2": math.log2, "log10": math.log10}
FEW_ROWS = 10
QUOTED_LEVELS = 4  # of more, the highest two and the lowest two are quoted


@dataclass(frozen=True)
class Change:
    """On the scale of the formula's left side. The margin is NaN where there is no standard error."""

    estimate: float
    margin: float
    level: str | None = None
    rows: int | None = None  # that have the level, where that is known
    setting: Setting = field(default_factory=dict)

    @property
    def unclear(self) -> bool:
        """Whether the interval holds zero."""
        return self.margin >= abs(self.estimate)


@dataclass(frozen=True)
class Effect:
    """`form` says what is compared.

    step: the input rises by `end`.
    switch: it goes from 0 to 1, its only values.
    ratio: it is multiplied by `end`.
    span: it goes from `start` to `end`.
    levels: it goes from the level `start` to each change's level.
    unknown: it takes rows to say and there are none, or the input cannot move alone.
    """

    input: Input
    form: Literal["step", "switch", "ratio", "span", "levels", "unknown"]
    changes: tuple[Change, ...] = ()
    start: Any = None
    end: float = 0.0
    levels: int = 0
    rare_left_out: bool = False
    bends: bool = False
    turn: tuple[str, float] | None = None  # "highest" or "lowest", and where


def effect_of(result: Result, input: Input, probe: Probe | None) -> Effect:
    """Straight from the coefficients where one term says it all; otherwise by comparing predictions."""
    node, position, name = _sole_term(result, input), input.positions[0].start, Name(input.name)
    inside = unwrapped(arguments(node)["x"]) if isinstance(node, Call) else None
    if input.categorical and (
        node == name or (isinstance(node, Call) and node.function in FACTORS and inside == name)
    ):
        return _of_levels(result, input)
    if node == name:
        if probe is not None and set(probe.values(input.name).tolist()) == {0, 1}:
            return Effect(input, "switch", (_times(result, position, 1.0),))
        step = _step(result, input, probe)
        return Effect(input, "step", (_times(result, position, step),), end=step)
    if (
        isinstance(node, Call)
        and node.function in _LOGARITHMS
        and inside == name
        and len(arguments(node)) == 1
    ):
        return Effect(
            input, "ratio", (_times(result, position, _LOGARITHMS[node.function](RATIO)),), end=RATIO
        )
    if probe is None or (curve := curve_of(probe, input)) is None or len(curve.grid) < 2:
        return Effect(input, "unknown")
    return _of_probed_levels(probe, curve) if input.categorical else _of_span(probe, curve)


def _sole_term(result: Result, input: Input) -> Node | None:
    design = result.solution.layout.design
    if not isinstance(design, FormulaDesign):
        return Name(input.name)
    in_offset = any(input.name in columns_in(parse_expression(text)) for text in design.offsets)
    if len(input.terms) > 1 or len(texts := design.variables[input.terms[0]]) > 1 or in_offset:
        return None
    return unwrapped(parse_expression(texts[0]))


def _times(result: Result, position: int, amount: float) -> Change:
    margin = t_critical(LEVEL, result.df_tests) * float(result.stderr[position])
    return Change(float(result.coef[position]) * amount, margin * amount)


def _step(result: Result, input: Input, probe: Probe | None) -> float:
    """A round change that is common in the data: a power of ten, or for a date one of PERIODS."""
    least, most = result.solution.census.ranges.get(input.name, (0.0, 4.0))
    spread, whole = (most - least) / 4, float(least).is_integer() and float(most).is_integer()
    if probe is not None:
        values = probe.values(input.name)
        spread = float(np.ptp(probe.quantiles(input.name, [0.25, 0.75])) or np.ptp(values) / 4)
        whole = bool((values == np.floor(values)).all())
    if input.kind == "date":
        return max((days for days in PERIODS if days <= spread), default=1.0 if whole else min(PERIODS))
    step = 10.0 ** math.floor(math.log10(spread)) if 1e-300 < spread < math.inf else 1.0
    return max(step, 1.0) if whole else step


def _quoted(differences: Floats) -> list[int]:
    """The levels to speak of: none that is aliased, or the same as the one that they are compared with."""
    known = np.flatnonzero(np.nan_to_num(differences))
    if len(known) > QUOTED_LEVELS:
        known = known[np.argsort(-differences[known], kind="stable")[[0, 1, -2, -1]]]
    return known.tolist()


def _baseline(result: Result, factor: int) -> int:
    """The first level; but against a rare one every other would look strange, so then the most common."""
    layout = result.solution.layout
    shares, chosen = layout.levels[factor].shares, layout.design.factors[factor].reference is not None
    return 0 if chosen or shares[0] >= shares.max() / 10 else int(shares.argmax())


def _of_levels(result: Result, input: Input) -> Effect:
    layout, span, treatment = result.solution.layout, input.positions[0], result.treatment
    (part,) = layout.design.terms[input.terms[0]].parts
    assert part.factor is not None
    levels, start = layout.levels[part.factor], _baseline(result, part.factor)
    # A level that was lost to the contrast has a coefficient of zero, and no position.
    coef = np.append([0.0] * part.contrasted, result.coef[span.start : span.stop])
    positions = np.append([-1] * part.contrasted, span).astype(np.intp)
    start = start if np.isfinite(coef[start]) else 0
    counted = treatment.frequency or not treatment.weights
    counts, differences = np.rint(levels.shares * result.n_rows), np.nan_to_num(coef - coef[start])
    # The extremes of many levels would all be rare ones, whose effects are mostly noise.
    common = differences * (counts >= FEW_ROWS)
    rare_left_out = counted and QUOTED_LEVELS <= np.count_nonzero(common) < np.count_nonzero(differences)
    changes = []
    for at in _quoted(common if rare_left_out else differences):
        pair = positions[[start, at]]
        sign = np.array([-1.0, 1.0])[pair >= 0]
        if len(sign) == 1:
            stderr = float(result.stderr[pair.max()])
        else:
            variance = float(sign @ result.covariance_of(pair) @ sign)
            stderr = math.sqrt(variance) if variance >= 0 else math.nan
        # Residuals sum to zero within a level, so errors clustered by it know nothing of that level's noise.
        margin = math.nan if input.name in treatment.cluster else t_critical(LEVEL, result.df_tests) * stderr
        rows = int(counts[at]) if counted else None
        changes.append(Change(float(coef[at] - coef[start]), margin, levels.names[at], rows))
    return Effect(
        input,
        "levels",
        tuple(changes),
        levels.names[start],
        levels=len(levels.names),
        rare_left_out=bool(rare_left_out),
    )


def _of_probed_levels(probe: Probe, curve: Curve) -> Effect:
    name, grid, layout = curve.input.name, curve.grid, probe.result.solution.layout
    factor = layout.design.factor_named(name, -1)
    start = grid[0] if factor < 0 else layout.levels[factor].names[_baseline(probe.result, factor)]
    others = grid[grid != start]
    estimates, margins = probe.difference(
        probe.rows({name: np.full(len(others), start, object)}), probe.rows({name: others})
    )
    changes = [Change(float(estimates[at]), float(margins[at]), others[at]) for at in _quoted(estimates)]
    return Effect(curve.input, "levels", tuple(changes), start, levels=curve.levels)


def _of_span(probe: Probe, curve: Curve) -> Effect:
    """Across the middle half of the rows, or all of them if that half has one value."""
    name = curve.input.name
    start, end = probe.quantiles(name, [0.25, 0.75]).tolist()
    if start == end:
        start, end = float(curve.grid[0]), float(curve.grid[-1])
    changes = []
    for line in curve.lines:
        ends = (probe.rows(along(name, np.array([value]), line.setting)) for value in (start, end))
        estimate, margin = probe.difference(*ends)
        changes.append(Change(float(estimate[0]), float(margin[0]), setting=line.setting))
    bends = any(_bends(curve.grid, line.fit) for line in curve.lines)
    return Effect(curve.input, "span", tuple(changes), start, end, bends=bends, turn=_turn(probe, curve))


def _bends(grid: Floats, fit: Floats) -> bool:
    return bool(abs(fit - np.interp(grid, grid[[0, -1]], fit[[0, -1]])).max() > 0.01 * np.ptp(fit))


def _turn(probe: Probe, curve: Curve) -> tuple[str, float] | None:
    """A peak or a trough that has plenty of rows on both sides."""
    if len(curve.lines) > 1:
        return None
    fit, (low, high) = curve.lines[0].fit, probe.quantiles(curve.input.name, [0.05, 0.95])
    for word, signed in (("highest", fit), ("lowest", -fit)):
        at = int(signed.argmax())
        if low < curve.grid[at] < high and signed[at] - max(signed[0], signed[-1]) > 0.05 * np.ptp(fit):
            return word, round(float(curve.grid[at]), 1 - math.floor(math.log10(high - low)))
    return None
