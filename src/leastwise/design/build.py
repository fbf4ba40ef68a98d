"""From a formula and a source to a design that has learned all that its terms need."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.block import Reading
from leastwise.design.calls import FACTORS, arguments, kind_of, refusal
from leastwise.design.evaluate import Vocabulary
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.learn import answer, common_levels, learn_numbers, learns
from leastwise.design.origin import middle
from leastwise.design.quantiles import Inquiry, quantiles
from leastwise.errors import LeastwiseError, quoted
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import Call, Name, Node, columns_in, spell, walk
from leastwise.formula.terms import Formula, read_formula
from leastwise.kernels.twofold import rounded
from leastwise.sources.batch import Batch, Kind
from leastwise.sources.source import Source

_FEATURES = Reading(targets=False)


def formula_on(text: str, source: Source, reserved: Collection[str] = ()) -> tuple[Formula, dict[str, str]]:
    """The formula with its names found in the source, and the columns that `.` left out, each with why.

    `reserved` columns, such as the weights, are not features unless they are named.
    """
    left_out: dict[str, str] = {}

    def others() -> list[str]:
        left_out.update(source.identifiers())
        left_out.update({name: "it has another role" for name in sorted(reserved) if name[:1] != "("})
        return [name for name in source.kinds if name not in reserved and name not in left_out]

    formula = read_formula(text, source.find, others)
    named = {name for node in _expressions(formula) for name in columns_in(node)} if left_out else set()
    return formula, {name: reason for name, reason in left_out.items() if name not in named}


def build_design(text: str, formula: Formula, source: Source, coding: str, fill: bool) -> FormulaDesign:
    # A number that only ever names a level is read as text, so that it can be given as either.
    known, (names, learners) = source.kinds, _survey(formula)
    held = ((name, known[name], as_level) for name, as_level in names.items())
    kinds = tuple((name, "text" if as_level and kind == "number" else kind) for name, kind, as_level in held)
    design = _checked_design(text, formula, kinds, coding)
    centred = design.columns.centred_atoms()
    if fill:
        design = replace(design, fills=_medians(design, source))
    if learners or centred:
        sample = source.sample(design.request(Reading()))
        design = _with_learned(design, learners, source, sample)
        centres = {text: middle(rounded(_values(design, parse_expression(text), sample))) for text in centred}
        design = replace(design, centres=centres)
    return design


@lru_cache(maxsize=64)
def _survey(formula: Formula) -> tuple[dict[str, bool], list[Call]]:
    """Each column, with whether it only ever names a level; and the calls that learn from the data."""
    nodes = [part for node in _expressions(formula) for part in walk(node)]
    uses = Counter(node.name for node in nodes if isinstance(node, Name))
    calls = [node for node in nodes if isinstance(node, Call)]
    inside = (arguments(call)["x"] for call in calls if call.function in FACTORS)
    as_level = Counter(node.name for node in inside if isinstance(node, Name))
    return {name: as_level[name] == uses[name] for name in uses}, list(dict.fromkeys(filter(learns, calls)))


@lru_cache(maxsize=64)
def _checked_design(
    text: str, formula: Formula, columns: tuple[tuple[str, Kind], ...], coding: str
) -> FormulaDesign:
    """Before anything is learned from the rows."""
    kinds = dict(columns)
    for node in _responses(formula):
        if kind_of(node, kinds) in ("text", "basis"):
            raise LeastwiseError(
                f"The target {quoted(spell(node))} is not one column of numbers. Choose a numeric target, or "
                'compare it with a level, as in I(y == "yes").'
            )
    for node in formula.offsets:
        kind_of(node, kinds)
        if not columns_in(node):
            raise refusal(node, "it names no column")
    for node, power in formula.raised:
        if set(columns_in(node)) <= set(kinds) and kind_of(node, kinds) not in ("text", "bool"):
            x = spell(node)
            raise LeastwiseError(
                f"In a formula, ^ crosses terms, so {quoted(f'{x}^{power}')} would be just {x}. Write "
                f"I({x}^{power})."
            )
    return FormulaDesign(
        text,
        tuple(map(spell, _responses(formula))),
        tuple(tuple(map(spell, term)) for term in formula.terms),
        formula.intercept,
        tuple(map(spell, formula.offsets)),
        Vocabulary(kinds),
        coding,
    )


def _responses(formula: Formula) -> Sequence[Node]:
    node = formula.response
    several = isinstance(node, Call) and node.function == "cbind" and all(map(columns_in, node.arguments))
    return node.arguments if isinstance(node, Call) and several and not node.keywords else [node]


def _expressions(formula: Formula) -> Iterator[Node]:
    yield from _responses(formula)
    yield from (node for term in formula.terms for node in term)
    yield from formula.offsets


def _medians(design: FormulaDesign, source: Source) -> dict[str, float]:
    def present(name: str, batch: Batch) -> Floats:
        values = batch.columns[name].values
        return values[np.isfinite(values)].astype(np.float64, copy=False)  # type: ignore[no-any-return]

    request = {name: kind for name, kind in design.request(_FEATURES).items() if kind != "text"}
    inquiries = {
        name: quantiles(partial(present, name), [0.5], source.rows * len(request) // 8) for name in request
    }
    found = answer(inquiries, source, request, 'missing="fill"')
    medians = {name: found[name][0] if found[name] else 0.0 for name in request}
    return {
        name: float(round(value)) if request[name] == "bool" else value for name, value in medians.items()
    }


def _with_learned(design: FormulaDesign, waiting: list[Call], source: Source, sample: Batch) -> FormulaDesign:
    """A term inside another learns first."""
    while waiting:
        ready = [
            call
            for call in waiting
            if sum(node in waiting for node in walk(call) if isinstance(node, Call)) == 1
        ]
        inquiries: dict[Call, Inquiry[Any]] = {}
        for call in ready:
            x = arguments(call)["x"]
            if call.function == "lump":
                inquiries[call] = common_levels(call, partial(_labels, design, x))
            else:
                inquiries[call] = learn_numbers(call, partial(_values, design, x), sample, source.rows)
        known = design.vocabulary
        request = {name: known.kinds[name] for call in ready for name in columns_in(call)}
        found = answer(inquiries, source, request, quoted(spell(ready[0])))
        learned = {spell(call): found[call] for call in ready if call.function != "lump"}
        common = {spell(call): found[call] for call in ready if call.function == "lump"}
        design = replace(
            design, vocabulary=Vocabulary(known.kinds, known.learned | learned, known.common | common)
        )
        waiting = [call for call in waiting if call not in found]
    return design


def _values(design: FormulaDesign, node: Node, batch: Batch) -> Any:
    return design.evaluator(batch, columns_in(node), _FEATURES)[1].number(node)


def _labels(design: FormulaDesign, node: Node, batch: Batch) -> Any:
    return design.evaluator(batch, columns_in(node), _FEATURES)[1].labels(node)
