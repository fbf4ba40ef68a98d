"""A model by the columns of the data, not by its terms: x and I(x^2) are one input, with one effect."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.product import Product
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import columns_in
from leastwise.kernels.gram import chunks
from leastwise.kernels.twofold import rounded
from leastwise.model.probe import Probe
from leastwise.model.result import Result
from leastwise.model.terms import term_positions
from leastwise.sources.batch import Kind
from leastwise.sources.matrix import feature_name

_CELLS = 2**22
_MOST_INPUTS = 100


@dataclass(slots=True)
class Input:
    name: str
    kind: Kind
    terms: list[int] = field(default_factory=list)
    positions: list[range] = field(default_factory=list)  # of each term's coefficients
    partners: list[str] = field(default_factory=list)  # the other inputs of those terms

    @property
    def categorical(self) -> bool:
        return self.kind in ("text", "bool")


@dataclass(frozen=True)
class Ranking:
    strongest: list[Input]  # the first of those that move the prediction
    count: int  # of all that do
    terms: int  # that do
    aliased: list[str]  # the inputs that do not, for being aliased
    zero: list[str]  # and the rest


def inputs_of(result: Result) -> list[Input]:
    """In the formula's order. A column that is only an offset is not one."""
    design, found = result.solution.layout.design, dict[str, Input]()
    if not isinstance(design, FormulaDesign):
        return [_column(j, int(design.intercept)) for j in range(design.dense)]
    for index, ((_, span), texts) in enumerate(zip(term_positions(result), design.variables, strict=True)):
        names = list(dict.fromkeys(name for text in texts for name in columns_in(parse_expression(text))))
        for name in names:
            own = found.setdefault(name, Input(name, design.vocabulary.kinds[name]))
            own.terms.append(index)
            own.positions.append(span)
            own.partners += [other for other in names if other != name and other not in own.partners]
    return list(found.values())


def ranking(result: Result, probe: Probe | None) -> Ranking:
    """By how far each input moves the predictions; with no probe, in order."""
    design = result.solution.layout.design
    if not isinstance(design, FormulaDesign):
        return _of_columns(result, probe, int(design.intercept))
    active, terms, aliased, zero = list[Input](), set[int](), list[str](), list[str]()
    for each in inputs_of(result):
        coef = [result.coef[span.start : span.stop] for span in each.positions]
        if moving := {term for term, own in zip(each.terms, coef, strict=True) if np.nan_to_num(own).any()}:
            active.append(each)
            terms |= moving
        else:
            (aliased if any(np.isnan(own).any() for own in coef) else zero).append(each.name)
    if probe is not None and len(active) > 1:
        active = [active[i] for i in np.argsort(-_spread_of_terms(probe, active), kind="stable")]
    return Ranking(active[:_MOST_INPUTS], len(active), len(terms), aliased, zero)


def _of_columns(result: Result, probe: Probe | None, first: int) -> Ranking:
    """An array can have millions, so only the strongest become objects."""
    slopes = result.coef[first:]
    active = np.flatnonzero(np.nan_to_num(slopes))
    if probe is not None:
        active = active[np.argsort(-abs(slopes * _spread_of_columns(probe))[active], kind="stable")]
    aliased, zero = (
        [feature_name(j) for j in np.flatnonzero(marks).tolist()] for marks in (np.isnan(slopes), slopes == 0)
    )
    strongest = [_column(j, first) for j in active[:_MOST_INPUTS].tolist()]
    return Ranking(strongest, len(active), len(active), aliased, zero)


def _column(index: int, first: int) -> Input:
    return Input(feature_name(index), "number", [index], [range(first + index, first + index + 1)])


def _spread_of_columns(probe: Probe) -> Floats:
    X = probe.sample.inputs["X"][probe.sample.uniform]
    if isinstance(X, np.ndarray):
        return _spread(X)
    return np.asarray(abs(X).mean(axis=0)).ravel()  # about zero, which is the median of a sparse column


def _spread(columns: Floats) -> Floats:
    """The mean distance from the median, so that one odd row does not make an input important."""
    return abs(columns - np.median(columns, axis=0)).mean(axis=0)  # type: ignore[no-any-return]


def _spread_of_terms(probe: Probe, inputs: Sequence[Input]) -> Floats:
    solution, sample = probe.result.solution, probe.sample
    layout, theta = solution.layout, rounded(solution.theta)
    rows = probe.rows({name: values[sample.uniform] for name, values in sample.inputs.items()})
    spreads = []
    for some in chunks(len(inputs), max(_CELLS // max(layout.size, layout.bases, rows.block.rows), 1)):
        own = inputs[some]
        matrix, base = np.zeros((layout.size, len(own))), np.zeros((layout.bases, len(own)))
        for column, each in enumerate(own):
            for term in each.terms:
                matrix[layout.spans[term], column] = theta[layout.spans[term]]
            if layout.absorbed in each.terms:
                base[:, column] = rounded(solution.base)
        spreads.append(_spread(Product(layout, matrix, base)(rows.block, rows.codes)))
    return np.concatenate(spreads)
