"""The design of a formula: batches of named columns to blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import mul
from typing import Any

import numpy as np

from leastwise.design.block import Block, Reading, Screening, screen
from leastwise.design.evaluate import Evaluator, Vocabulary
from leastwise.design.monomials import Atom, Columns, Monomial, plan_columns
from leastwise.design.plan import Expansion, Factor, Slot, Term
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import Call, Chain, Name, columns_in, label
from leastwise.kernels.twofold import Real, rounded, twofold
from leastwise.sources.batch import Batch, Column, Kind, Labels, Numbers, Request, labels_of

MISSING = "(missing)"


@dataclass(frozen=True)
class FormulaDesign:
    """Expressions are held as text, in their canonical spelling."""

    formula: str
    responses: tuple[str, ...]
    variables: tuple[tuple[str, ...], ...]  # of each term
    intercept: bool
    offsets: tuple[str, ...]
    vocabulary: Vocabulary
    coding: str = "centred"  # see `plan_columns`
    centres: dict[str, float] = field(default_factory=dict)
    fills: dict[str, float] | None = None  # for missing numbers; then missing text is a level too
    positional: bool = False  # made from X and y, so it also takes a bare array

    @cached_property
    def columns(self) -> Columns:
        return plan_columns(self.variables, tuple(self.vocabulary.kinds.items()), self.intercept, self.coding)

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        return _columns_of([*(text for term in self.variables for text in term), *self.offsets])

    @cached_property
    def outputs(self) -> list[str]:
        return _columns_of(self.responses)

    @cached_property
    def bare(self) -> frozenset[str]:
        """The inputs that are only used as they stand, so that a NaN in one shows in the fitted value."""
        expressions = {text for term in self.variables for text in term}
        inside = [text for text in expressions if not isinstance(parse_expression(text), Name)]
        crossed = [text for term in self.variables if len(term) > 1 for text in term]
        numbers = {name for name in self.inputs if self.vocabulary.kinds[name] in ("number", "date")}
        return frozenset(numbers.difference(_columns_of([*inside, *crossed, *self.offsets])))

    @cached_property
    def targets(self) -> Sequence[str]:
        return [label(parse_expression(text)) for text in self.responses]

    @property
    def dense(self) -> int:
        return len(self.columns.dense)

    @property
    def terms(self) -> Sequence[Term]:
        return self.columns.terms

    @property
    def factors(self) -> Sequence[Factor]:
        return self.columns.factors

    @property
    def slots(self) -> Sequence[Slot]:
        return self.columns.slots

    @cached_property
    def expansions(self) -> Sequence[Expansion]:
        return list(self.columns.expansions(self.centres))

    def factor_named(self, column: str, otherwise: int) -> int:
        """The factor that has just this column's levels, if there is one."""
        same = (Name(column), Call("factor", (Name(column),)), Call("C", (Name(column),)))
        return next((i for i, node in enumerate(self.columns.factor_nodes) if node in same), otherwise)

    def request(self, reading: Reading) -> Request:
        names = self.outputs + self.inputs if reading.targets else self.inputs
        request: dict[str, Kind] = {name: self.vocabulary.kinds[name] for name in names}
        if reading.weights:
            request[reading.weights] = "number"
        for name in reading.labels:
            request.setdefault(name, "text")
        return request

    def evaluator(self, batch: Batch, names: Sequence[str], reading: Reading) -> tuple[Screening, Evaluator]:
        """For the rows that are complete in the named columns."""
        columns = {name: batch.columns[name] for name in names}
        if self.fills is not None:
            never = {*self.outputs, reading.weights, *reading.labels}
            columns = {
                name: c if name in never else _filled(c, self.fills.get(name)) for name, c in columns.items()
            }
        screening, columns = screen(batch, columns, reading, self.bare if reading.trusting else ())
        return screening, Evaluator(self.vocabulary, columns, Block(batch, screening, [], []).locate)

    def block(self, batch: Batch, reading: Reading) -> Block:
        screening, evaluator = self.evaluator(batch, list(self.request(reading)), reading)
        plan, products = self.columns, _Products(evaluator, self.centres, reading.precise)
        columns: dict[str, Any] = dict(evaluator.columns)
        offsets = [rounded(evaluator.number(parse_expression(text))) for text in self.offsets]
        offset = sum(offsets[1:], offsets[0]) if offsets else None
        targets = [evaluator.stored(parse_expression(text)) for text in self.responses if reading.targets]
        if offset is not None:
            targets = [twofold(y) - offset if reading.precise else y - offset for y in targets]
        extra = [columns[name] for name in reading.labels]
        return Block(
            batch,
            screening,
            [products.column(monomial) for monomial in plan.dense],
            targets,
            columns[reading.weights].values.astype(np.float64, copy=False) if reading.weights else None,
            [
                *map(evaluator.labels, plan.factor_nodes),
                *(c if isinstance(c, Labels) else labels_of(c) for c in extra),
            ],
            [products.column(monomial, as_stored=False) for monomial in plan.values],
            offset,
        )


class _Products:
    """Evaluates each atom, and each power of it, once."""

    def __init__(self, evaluator: Evaluator, centres: dict[str, float], precise: bool) -> None:
        self.evaluator, self.centres, self.precise = evaluator, centres, precise
        self.atoms: dict[Atom, Real] = {}
        self.powers: dict[tuple[Atom, bool], list[Real]] = {}

    def column(self, monomial: Monomial, as_stored: bool = True) -> Real:
        (atom, power), *others = monomial.powers
        if power == 1 and not others and not monomial.centred and as_stored:
            return self.atom(atom)
        with np.errstate(all="ignore"):
            value = reduce(
                mul, (self.power(atom, power, monomial.centred) for atom, power in monomial.powers)
            )
        if np.isfinite(rounded(value)).all():
            return value
        first, *rest = (
            parse_expression(text if n == 1 else f"({text})^{n}") for (text, _), n in monomial.powers
        )
        return self.evaluator.finite(value, Chain(first, tuple(("*", node) for node in rest)))

    def atom(self, atom: Atom) -> Real:
        if atom not in self.atoms:
            text, node = atom[0], parse_expression(atom[0])
            if atom[1] < 0:
                self.atoms[atom] = self.evaluator.stored(node)
            else:
                assert isinstance(node, Call)
                self.atoms.update({(text, j): column for j, column in enumerate(self.evaluator.basis(node))})
        return self.atoms[atom]

    def power(self, atom: Atom, power: int, centred: bool) -> Real:
        powers = self.powers.setdefault((atom, centred), [])
        if not powers:
            x = twofold(self.atom(atom)) if self.precise else self.atom(atom)
            x = x.astype(np.float64, copy=False) if isinstance(x, np.ndarray) else x
            x = x - self.centres[atom[0]] if centred and atom[1] < 0 else x
            powers.append(x if self.precise else rounded(x))
        while len(powers) < power:
            powers.append(powers[-1] * powers[0])
        return powers[power - 1]


def _columns_of(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for text in texts for name in columns_in(parse_expression(text))))


def _filled(column: Column, number: float | None) -> Column:
    if isinstance(column, Labels):
        if not (gaps := column.codes < 0).any():
            return column
        levels = column.levels if MISSING in column.levels else [*column.levels, MISSING]
        return Labels(np.where(gaps, np.intp(levels.index(MISSING)), column.codes), levels, column.order)
    if number is None or not (gaps := np.isnan(column.values)).any():
        return column
    return Numbers(np.where(gaps, np.float64(number), column.values), column.low)
