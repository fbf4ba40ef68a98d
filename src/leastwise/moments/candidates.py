"""Several formulas on the same rows. One design holds all their columns, and each takes its sums from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np

from leastwise.design.build import build_design
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.layout import Layout, order_levels
from leastwise.design.origin import Origin
from leastwise.formula.syntax import Call, Node, spell
from leastwise.formula.terms import Formula
from leastwise.moments.folds import Dealer, FoldMoments, filled, splits
from leastwise.moments.moments import Moments, gram_keys
from leastwise.moments.problem import Pass, Problem
from leastwise.moments.tables import Key, Table, flatten
from leastwise.options.fit import Treatment
from leastwise.sources.source import Source


@dataclass(frozen=True)
class SharedDesign(FormulaDesign):
    """It also reads the other formulas' columns, and so leaves out the same rows as they do."""

    read: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())

    @cached_property
    def outputs(self) -> list[str]:
        return list(self.read[0])

    @cached_property
    def inputs(self) -> list[str]:
        return list(self.read[1])


@dataclass(frozen=True)
class Sums:
    """Of all the rows, and for each fold, of those trained on and those tested on."""

    whole: Pass
    folds: list[int]
    trained: list[Moments]
    tested: list[Moments]


class Pool:
    """The design that holds some formulas' columns. Each of its two passes is made when first needed."""

    def __init__(self, problem: Problem, design: SharedDesign) -> None:
        self.problem, self.design = problem, design
        self._sums: dict[bool, Sums] = {}

    def sums(self, dealer: Dealer, precise: bool) -> Sums:
        if precise not in self._sums:
            summary = partial(FoldMoments.of, dealer)
            each, whole = self.problem.summarise(summary, FoldMoments.merge, FoldMoments.total, precise)
            used = filled(dealer.folds, each.rows)
            parts = [each.parts[k] for k in used]
            held, trained = zip(*splits(parts, Moments.merge, dealer.folds.kind == "time"), strict=True)
            self._sums[precise] = Sums(
                whole, [used[k] for k in held], list(trained), [parts[k] for k in held]
            )
        return self._sums[precise]


@dataclass(frozen=True)
class Candidate:
    """A formula, and where its columns, factors and values stand in a pool."""

    problem: Problem
    design: SharedDesign
    pool: Pool
    columns: list[int]  # dense ones, then the target
    factors: list[int]
    values: list[int]

    def moments(self, pooled: Moments) -> Moments:
        at, tables = np.array([-1, *self.columns]) + 1, {}
        for key in gram_keys(tuple(self.design.slots)):
            factors = [self.factors[factor] for factor in key.factors]
            there = Key(tuple(sorted(factors)), tuple(sorted(self.values[v] for v in key.values)), key.wide)
            table = pooled.tables[there]
            if list(there.factors) != factors:
                axes, coordinates = [there.factors.index(factor) for factor in factors], table.coordinates()
                shape = tuple(table.shape[axis] for axis in axes)
                table = Table(shape, flatten([coordinates[axis] for axis in axes], shape), table.sums)
            tables[key] = Table(table.shape, table.cells, table.sums[:, at]) if key.wide else table
        levels = tuple(pooled.levels[factor] for factor in self.factors)
        return Moments(pooled.census, pooled.gram[np.ix_(at, at)], levels, tables)

    def trained_on(self, dealer: Dealer, fold: int | None) -> Problem:
        """As if the table held only a fold's training rows; with None, all the rows."""

        def found(precise: bool) -> Pass:
            sums = self.pool.sums(dealer, precise)
            moments = self.moments(sums.whole.moments if fold is None else sums.trained[fold])
            shift, exponents = sums.whole.request.origin.shift, sums.whole.request.origin.exponents
            if exponents is not None:
                exponents = exponents[[*self.columns, *(len(shift) + value for value in self.values)]]
            origin = Origin(shift[self.columns], sums.whole.request.origin.far, exponents)
            levels = (  # a fold may lack the reference level, and predictions do not depend on it
                order_levels(replace(factor, reference=None), seen.names, seen.order, moments.weights_of(k))
                for k, (factor, seen) in enumerate(zip(self.design.factors, moments.levels, strict=True))
            )
            request = replace(sums.whole.request, origin=origin)
            return Pass(moments, request, Layout(self.design, origin, tuple(levels)))

        return _Summed(self.problem, found)


class _Summed(Problem):
    def __init__(self, problem: Problem, found: Callable[[bool], Pass]) -> None:
        super().__init__(problem.source, problem.design, problem.treatment)
        self.sample, self.found = problem.sample, found

    def moments(self, precise: bool = False) -> Pass:
        return self.found(precise)


def candidates(
    formulas: Sequence[tuple[str, Formula]], source: Source, treatment: Treatment
) -> list[Candidate]:
    """Formulas share a pass if they agree on the intercept, the offsets, and how powers are centred."""
    every = _joined([formula for _, formula in formulas])
    widest = build_design("", every, source, "centred", treatment.missing == "fill")
    read = tuple(widest.outputs), tuple(widest.inputs)

    def pool_of(formula: Formula) -> Pool:
        design = widest if formula == every else build_design("", formula, source, "centred", False)
        parts = {each.name: getattr(design, each.name) for each in fields(design)}
        shared = replace(SharedDesign(**parts), vocabulary=widest.vocabulary, fills=widest.fills, read=read)
        return Pool(Problem(source, shared, treatment), shared)

    pools: dict[tuple[bool, tuple[Node, ...]], Pool] = {}
    found = []
    for text, formula in formulas:
        if (kind := (formula.intercept, formula.offsets)) not in pools:
            pools[kind] = pool_of(_joined([f for _, f in formulas if (f.intercept, f.offsets) == kind]))
        candidate = _within(pools[kind], text, formula) or _within(pool_of(formula), text, formula)
        assert candidate is not None
        found.append(candidate)
    return found


def _joined(formulas: Sequence[Formula]) -> Formula:
    responses = tuple(dict.fromkeys(formula.response for formula in formulas))
    terms = {frozenset(term): term for formula in formulas for term in formula.terms}
    return Formula(
        Call("cbind", responses) if len(responses) > 1 else responses[0],
        tuple(sorted(terms.values(), key=len)),
        formulas[0].intercept,
        tuple(dict.fromkeys(offset for formula in formulas for offset in formula.offsets)),
        tuple(dict.fromkeys(raised for formula in formulas for raised in formula.raised)),
    )


def _within(pool: Pool, text: str, formula: Formula) -> Candidate | None:
    response, variables = spell(formula.response), tuple(tuple(map(spell, term)) for term in formula.terms)
    design = replace(pool.design, formula=text, responses=(response,), variables=variables)
    ours, theirs = design.columns, pool.design.columns
    dense = {monomial: k for k, monomial in enumerate(theirs.dense)}
    if not (dense.keys() >= set(ours.dense) and theirs.values.keys() >= ours.values.keys()):
        return None
    factors = [theirs.factor_nodes.index(node) for node in ours.factor_nodes]
    values = [theirs.values[monomial] for monomial in ours.values]
    slots = {Key.of(slot) for slot in theirs.slots}
    for slot in ours.slots:
        own = () if slot.value is None else (values[slot.value],)
        if Key(tuple(sorted(factors[factor] for factor in slot.factors)), own) not in slots:
            return None
    columns = [
        *(dense[monomial] for monomial in ours.dense),
        len(theirs.dense) + pool.design.responses.index(response),
    ]
    problem = Problem(pool.problem.source, design, pool.problem.treatment)
    problem.sample = design.block(pool.problem.sample.batch, problem.reading)
    return Candidate(problem, design, pool, columns, factors, values)
