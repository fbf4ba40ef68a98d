"""A fit in plain words and in the data's units. Sentences are HTML, with the user's names escaped."""

import math
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from leastwise.design.formula_design import FormulaDesign
from leastwise.model.effects import FEW_ROWS, PERIODS, QUOTED_LEVELS, Change, Effect
from leastwise.model.inputs import Ranking
from leastwise.model.response import transform_of
from leastwise.model.result import Result
from leastwise.present.amounts import MINUS, amount, counted, percent, shortened, value_text
from leastwise.sources.batch import Kind

_EQUATION_PIECES = 20
_EQUATION_COLUMNS = 4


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
    """Changes are in percent of what is inside a logarithm, or else in the left side's own units."""

    name: str
    rate: float | None = None

    @staticmethod
    def of(result: Result) -> Target:
        transform = transform_of(result.solution)
        if transform is None or transform.rate is None:
            return Target(result.target)
        added = f" {'+' if transform.added > 0 else MINUS} {amount(abs(transform.added), 6)}"
        return Target(transform.name + (added if transform.added else ""), transform.rate)

    def change(self, value: float, digits: int = 3, signed: bool = False) -> str:
        with np.errstate(over="ignore"):
            size = value if self.rate is None else float(np.expm1(self.rate * value))
        return (amount if self.rate is None else percent)(size if signed else abs(size), digits, signed)


@dataclass(frozen=True)
class Statement:
    sentence: Markup
    interval: str = ""
    unclear: bool = False


def statements(result: Result, effect: Effect) -> tuple[list[Statement], Markup]:
    """A sentence for each change, and a remark on them all."""
    target, said = Target.of(result), []
    for change in effect.changes:
        sharpness = min(abs(change.estimate) / change.margin, 1e5) if change.margin > 0 else 1.0
        digits = math.ceil(math.log10(max(sharpness, 100.0))) + 1  # so that the ends of the interval differ
        size = f"{target.change(change.estimate, digits)} {'higher' if change.estimate > 0 else 'lower'}"
        outcome = Markup("{} is <strong>{}</strong>").format(
            named(target.name), size if change.estimate else "no higher"
        )
        ends = (
            target.change(change.estimate + side * change.margin, digits, signed=True) for side in (-1, 1)
        )
        interval = " to ".join(ends) if math.isfinite(change.margin) else ""
        said.append(Statement(_sentence(result, effect, change, outcome), interval, change.unclear))
    return said, _remark(effect)


def _sentence(result: Result, effect: Effect, change: Change, outcome: Markup) -> Markup:
    name, kind = named(effect.input.name), effect.input.kind
    if effect.form == "levels":
        few = f" (only {counted(change.rows, 'row')})" if change.rows and change.rows < FEW_ROWS else ""
        level, start = _value(change.level, kind) + few, _value(effect.start, kind)
        return Markup("For {}, {} than for {}.").format(level, outcome, start)
    if effect.form == "switch":
        return Markup("Where {} is 1, {} than where it is 0.").format(name, outcome)
    if effect.form == "ratio":
        return Markup("For each {} more {}, {}.").format(percent(effect.end - 1), name, outcome)
    if effect.form == "step" and kind == "date":
        return Markup("For each {} later in {}, {}.").format(PERIODS[effect.end], name, outcome)
    if effect.form == "step":
        return Markup("For each extra {} in {}, {}.").format(amount(effect.end), name, outcome)
    low, high = value_text(effect.start, kind, effect.end), value_text(effect.end, kind, effect.start)
    lead, design = Markup("As"), result.solution.layout.design
    for other, value in change.setting.items():
        assert isinstance(design, FormulaDesign)
        lead = Markup("With {} at {}, as").format(named(other), _value(value, design.vocabulary.kinds[other]))
    return Markup("{} {} goes from {} to {}, {}.").format(lead, name, low, high, outcome)


def _value(value: str | float | None, kind: Kind) -> Markup:
    return Markup("“<bdi>{}</bdi>”" if isinstance(value, str) else "{}").format(value_text(value, kind))


def _remark(effect: Effect) -> Markup:
    input, said = effect.input, []
    if input.partners:
        said.append(Markup("This effect depends on {}.").format(names(input.partners)))
        held = input.partners[1:] if any(change.setting for change in effect.changes) else input.partners
        if held and effect.changes:
            said.append(Markup("The figures are for typical values of {}.").format(names(held)))
    if effect.form == "unknown":
        said.append(Markup("No one number describes it: see its coefficients below."))
    if effect.bends:
        said.append(Markup("The effect is not a straight line."))
    if effect.turn:
        word, place = effect.turn
        near = value_text(place, input.kind, place + effect.end - effect.start)
        said.append(Markup("The prediction is {} near {}.").format(word, near))
    if effect.levels > len(effect.changes) + 1:
        which = "are the highest and the lowest" if len(effect.changes) == QUOTED_LEVELS else "stand apart"
        which += f" with {FEW_ROWS} rows or more" if effect.rare_left_out else ""
        said.append(Markup(f"Of {effect.levels:,} levels, {'these' if effect.changes else 'none'} {which}."))
    return Markup(" ").join(said)


def without_effect(result: Result, inputs: Ranking) -> list[Markup]:
    """The inputs that move no prediction, and why."""
    cause = "Set to zero by the penalty" if result.penalty and result.penalty.strength else "With no effect"
    groups = (("Left out, as the other inputs already say the same", inputs.aliased), (cause, inputs.zero))
    return [Markup("{}: {}.").format(reason, names(own, 20)) for reason, own in groups if own]


def equation(result: Result, inputs: Ranking) -> tuple[list[Markup], str]:
    """The pieces of the right side, and how to read them. A term with many columns is one piece.

    Where there are too many terms, those of the strongest inputs are shown.
    """
    layout, coef = result.solution.layout, np.nan_to_num(result.coef)
    pieces, left = [Markup(amount(float(coef[0]), 5))] if layout.design.intercept else [], inputs.terms
    spans = {
        term: span for each in inputs.strongest for term, span in zip(each.terms, each.positions, strict=True)
    }
    folded = levels = False
    for index in sorted(spans) if len(spans) <= _EQUATION_PIECES else spans:
        start, stop = spans[index].start, spans[index].stop
        if len(pieces) > _EQUATION_PIECES:
            break
        term, used = layout.design.terms[index], start + np.flatnonzero(coef[start:stop])
        left -= bool(len(used))
        if len(used) > _EQUATION_COLUMNS:
            pieces.append(Markup("+ effect of {}").format(named(term.label)))
            folded = True
        else:
            for row, value in zip(used.tolist(), coef[used].tolist(), strict=True):
                size = f"{MINUS if value < 0 else '+'} {amount(abs(value), 5)}"
                pieces.append(Markup("{} × {}").format(size, named(layout.names[row])))
                levels |= term.has_factor
    if isinstance(layout.design, FormulaDesign):
        pieces += ["+ " + named(text) for text in layout.design.offsets]
    pieces += [Markup("+ {}").format(counted(left, "more term"))] if left else []
    remark = "Coefficients are rounded" + ("; the table at the end has more." if folded or left else ".")
    remark += " A level in brackets counts as 1 in rows that have it, and as 0 in others." if levels else ""
    return [Markup(pieces[0].removeprefix("+ ")), *pieces[1:]] if pieces else [Markup("0")], remark
