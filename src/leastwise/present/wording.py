"""A fit in plain words and in the data's units. Sentences are HTML, with the user's names escaped."""

import math
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from leastwise.design.formula_design import FormulaDesign
from leastwise.model.effects import Change, Effect
from leastwise.model.inputs import idle, inputs_of
from leastwise.model.response import transform_of
from leastwise.model.result import Result
from leastwise.present.amounts import MINUS, amount, counted, percent, shortened, value_text
from leastwise.present.summary import shown_rows

_EQUATION_TERMS = 16
_PERIODS = {1.0: "day", 30.0: "30 days", 365.0: "year"}


def named(text: str) -> Markup:
    return Markup("<var>{}</var>").format(shortened(text, 120))


def names(texts: list[str], most: int = 8) -> Markup:
    every = [
        *map(named, texts[:most]),
        *([Markup(f"{len(texts) - most:,} more")] if len(texts) > most else []),
    ]
    return every[0] if len(every) == 1 else Markup(", ").join(every[:-1]) + " and " + every[-1]


@dataclass(frozen=True)
class Target:
    """What changes are quoted in: percent of the quantity inside a logarithm, or else the left side's own units."""

    name: str
    rate: float | None = None

    @staticmethod
    def of(result: Result) -> "Target":
        transform = transform_of(result.solution)
        if transform is None or transform.rate is None:
            return Target(result.target)
        added = f" {'+' if transform.added > 0 else MINUS} {amount(abs(transform.added), 6)}" * bool(
            transform.added
        )
        return Target(transform.name + added, transform.rate)

    def change(self, value: float, signed: bool = False) -> str:
        with np.errstate(over="ignore"):
            size = value if self.rate is None else float(np.expm1(self.rate * value))
        return (amount if self.rate is None else percent)(size if signed else abs(size), signed=signed)


@dataclass(frozen=True)
class Statement:
    sentence: Markup
    interval: str = ""
    unclear: bool = False


def statements(result: Result, effect: Effect) -> tuple[list[Statement], Markup]:
    """A sentence for each change, and a remark on them all."""
    target, said = Target.of(result), []
    for change in effect.changes:
        outcome = Markup("{} is <strong>{} {}</strong>").format(
            named(target.name), target.change(change.estimate), "higher" if change.estimate > 0 else "lower"
        )
        outcome = outcome if change.estimate else named(target.name) + " is the same"
        ends = (target.change(change.estimate + side * change.margin, signed=True) for side in (-1, 1))
        interval = " to ".join(ends) if math.isfinite(change.margin) else ""
        said.append(Statement(_sentence(result, effect, change, outcome), interval, change.unclear))
    return said, _remark(effect)


def _sentence(result: Result, effect: Effect, change: Change, outcome: Markup) -> Markup:
    name, kind = named(effect.input.name), effect.input.kind
    if effect.form == "levels":
        levels = (named(value_text(level, kind)) for level in (change.level, effect.start))
        return Markup("For {1}, {0} than for {2}.").format(outcome, *levels)
    if effect.form == "ratio":
        return Markup("For each {} more {}, {}.").format(percent(effect.end - 1), name, outcome)
    if effect.form == "step" and kind == "date":
        period = _PERIODS.get(effect.end, f"{amount(effect.end)} of a day")
        return Markup("For each {} later in {}, {}.").format(period, name, outcome)
    if effect.form == "step":
        return Markup("For each extra {} in {}, {}.").format(amount(effect.end), name, outcome)
    start, end = value_text(effect.start, kind, effect.end), value_text(effect.end, kind, effect.start)
    where, design = Markup(), result.solution.layout.design
    for other, value in change.setting.items():
        assert isinstance(design, FormulaDesign)
        shown = value_text(value, design.vocabulary.kinds[other])
        where = Markup(", where {} is {}").format(
            named(other), named(shown) if isinstance(value, str) else shown
        )
    return Markup("At {} {} than at {}{}.").format(end + ",", outcome, start, where)


def _remark(effect: Effect) -> Markup:
    input, said = effect.input, []
    if input.partners:
        said.append(Markup("This effect depends on {}.").format(names(input.partners)))
        held = input.partners[1:] if any(change.setting for change in effect.changes) else input.partners
        if held and effect.changes:
            said.append(Markup("The figures are for typical values of {}.").format(names(held)))
    if effect.form == "unknown":
        said.append(Markup("No one number describes it: see its coefficients below."))
    if effect.form == "span" and not input.partners:
        turn = (
            effect.turn
            and f": the prediction is {effect.turn[0]} near {value_text(effect.turn[1], input.kind, effect.turn[1] + effect.end - effect.start)}"
        )
        said.append(Markup("The effect is not a straight line{}.").format(turn or ""))
    if effect.form == "levels" and effect.levels > len(effect.changes) + 1 == 5:
        said.append(
            Markup("Of {} levels, these are the highest and the lowest.").format(f"{effect.levels:,}")
        )
    return Markup(" ").join(said)


def without_effect(result: Result) -> list[Markup]:
    """The inputs that move no prediction, and why."""
    inputs, aliased, zero = inputs_of(result), list[str](), list[str]()
    for each, unused in zip(inputs, idle(result, inputs), strict=True):
        if unused:
            gaps = any(np.isnan(result.coef[span.start : span.stop]).any() for span in each.positions)
            (aliased if gaps else zero).append(each.name)
    cause = "Set to zero by the penalty" if result.penalty else "With no effect"
    groups = (("Left out, as the other inputs already say the same", aliased), (cause, zero))
    return [Markup("{}: {}.").format(reason, names(own, 20)) for reason, own in groups if own]


def equation(result: Result) -> tuple[list[Markup], str]:
    """The pieces of the right side, and a remark on what they leave out."""
    layout, used = result.solution.layout, np.nan_to_num(result.coef) != 0
    rows = shown_rows(result)[0]
    rows, pieces = rows[used[rows]][:_EQUATION_TERMS], list[Markup]()
    for row in rows.tolist():
        value = float(result.coef[row])
        size = f"{MINUS if value < 0 else '+'} {amount(abs(value), 5)}" if pieces else amount(value, 5)
        constant = row == 0 and layout.design.intercept
        pieces.append(Markup(size) if constant else Markup("{} × {}").format(size, named(layout.names[row])))
    if isinstance(layout.design, FormulaDesign):
        pieces += ["+ " * bool(pieces) + named(text) for text in layout.design.offsets]
    if more := int(used.sum()) - len(rows):
        pieces.append(Markup("+ {}").format(counted(more, "more term")))
    remark = "Coefficients are rounded."
    if layout.levels:
        remark += " A level in brackets counts as 1 in rows that have it, and as 0 in others."
    return pieces or [Markup("0")], remark
