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
from leastwise.sources.batch import Kind

_CELLS = 2**22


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


def inputs_of(result: Result) -> list[Input]:
    """In the formula's order. A column that is only an offset is not one."""
    layout, found = result.solution.layout, dict[str, Input]()
    design = layout.design
    at = int(design.intercept)
    if not isinstance(design, FormulaDesign):
        names = layout.names[at:]
        return [Input(name, "number", [j], [range(at + j, at + j + 1)]) for j, name in enumerate(names)]
    for index, (term, texts) in enumerate(zip(design.terms, design.variables, strict=True)):
        names = list(dict.fromkeys(name for text in texts for name in columns_in(parse_expression(text))))
        span = range(at, at := at + layout.count(term))
        for name in names:
            own = found.setdefault(name, Input(name, design.vocabulary.kinds[name]))
            own.terms.append(index)
            own.positions.append(span)
            own.partners += [other for other in names if other != name and other not in own.partners]
    return list(found.values())


def idle(result: Result, inputs: Sequence[Input]) -> list[bool]:
    """Which inputs move no prediction: their coefficients are all aliased or zero, or they have none."""
    before = np.append(0, np.cumsum(np.nan_to_num(result.coef) != 0)).tolist()
    return [all(before[span.start] == before[span.stop] for span in each.positions) for each in inputs]


def strongest_first(result: Result, probe: Probe | None) -> list[Input]:
    """The inputs that are not idle, by how far each moves the predictions; with no probe, in order."""
    inputs = inputs_of(result)
    active = [each for each, unused in zip(inputs, idle(result, inputs), strict=True) if not unused]
    if probe is None or len(active) < 2:
        return active
    with np.errstate(all="ignore"):
        if isinstance(result.solution.layout.design, FormulaDesign):
            sizes = _spread_of_terms(probe, active)
        else:
            at = [each.terms[0] for each in active]
            sizes = _spread_of_columns(probe)[at] * abs(
                result.coef[[each.positions[0][0] for each in active]]
            )
    return [active[i] for i in np.argsort(-sizes, kind="stable")]


def _spread_of_columns(probe: Probe) -> Floats:
    X = probe.sample.inputs["X"][probe.sample.uniform]
    if isinstance(X, np.ndarray):
        largest = abs(X).max(axis=0)
        return np.nan_to_num((X / largest).std(axis=0)) * largest  # type: ignore[no-any-return]
    mean, square = (np.asarray(each.mean(axis=0)).ravel() for each in (X, X.multiply(X)))
    return np.sqrt(np.maximum(square - mean**2, 0.0))  # type: ignore[no-any-return]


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
        spreads.append(Product(layout, matrix, base)(rows.block, rows.codes).std(axis=0))
    return np.concatenate(spreads)
