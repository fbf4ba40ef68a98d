"""A bounded, mergeable sample of rows to draw: a uniform one, and the extremes that it would miss."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.design.formula_design import MISSING, FormulaDesign
from leastwise.kernels.scramble import scramble
from leastwise.model.concerns import are_training_rows
from leastwise.model.diagnose import influence
from leastwise.model.result import Result
from leastwise.model.rows import Rows
from leastwise.sources.batch import Labels
from leastwise.sources.source import merge_in_tree

UNIFORM_ROWS = 3000
EXTREME_ROWS = 20  # at each end of each measure
TRUTH = ("FALSE", "TRUE")
_LEAST_ROWS = 200
_CELLS = 3_000_000
_LEVERAGE_CELLS = 60_000_000  # rows × columns, past which leverage is found only for the rows that are kept
_BOTH_ENDS = ("scaled", "studentized", "fitted")
_TOP_END = ("leverage", "cooks_distance")


@dataclass(frozen=True)
class Sample:
    """`measures` has the columns of `influence`, and for each row:

    row: its number, from 1.
    key: a hash of that. The uniform sample is the rows with the smallest keys.
    count: its frequency weight, or 1.
    precision: its precision weight, or 1.
    scaled: its residual at a precision of 1.
    """

    measures: dict[str, Floats]
    inputs: dict[str, Any]  # numbers or strings, by column; for a fit on arrays, just "X"
    size: int  # of the uniform sample
    rows: int  # that had a prediction and a target
    count: float  # the same, with copies
    rss: float  # in working units
    training: bool = False  # whether these are the rows that the model was fitted on

    @staticmethod
    def of(result: Result, rows: Rows) -> Sample:
        """Of one batch."""
        block, frequency, ones = rows.block, result.treatment.frequency, np.ones(rows.block.rows)
        count, precision = (rows.weights, ones) if frequency else (ones, rows.weights)
        numbers = block.batch.start + block.positions + 1
        measures = {
            "row": numbers,
            "key": scramble(numbers),  # so the sample follows no pattern in the table, nor how it was cut
            "count": count,
            "precision": precision,
            "fitted": rows.fitted,
            "scaled": rows.residuals * np.sqrt(precision) * result.unit,
        }
        everywhere = leverage_is_cheap(result)
        if everywhere:
            measures |= _influence(result, rows)
        size = _uniform_rows(result, rows)
        kept = _kept(measures, size)
        few = Rows(rows.products, block.take(kept), [codes[kept] for codes in rows.codes])
        measures = {name: values[kept] for name, values in measures.items()}
        if not everywhere:
            measures |= _influence(result, few)
        with np.errstate(over="ignore"):
            rss = float(rows.weights @ rows.residuals**2)
        return Sample(measures, _inputs(result, few), size, block.rows, float(count.sum()), rss)

    def merge(self, other: Sample) -> Sample:
        measures = {name: np.concatenate([own, other.measures[name]]) for name, own in self.measures.items()}
        kept = _kept(measures, self.size)
        return Sample(
            {name: values[kept] for name, values in measures.items()},
            {name: _stacked(own, other.inputs[name])[kept] for name, own in self.inputs.items()},
            self.size,
            self.rows + other.rows,
            self.count + other.count,
            self.rss + other.rss,
        )

    def __getitem__(self, measure: str) -> Floats:
        return self.measures[measure]

    @property
    def complete(self) -> bool:
        return self.rows <= self.size

    @cached_property
    def uniform(self) -> Mask:
        """The rows that were drawn by chance. Only they say what is typical."""
        marks = np.zeros(len(self["key"]), bool)
        marks[_smallest(self["key"], self.size)] = True
        return marks

    @property
    def actual(self) -> Floats:
        return self["fitted"] + self["residual"]


def gathered(result: Result, parts: Iterable[Sample]) -> Sample:
    """The sample of all the batches."""
    sample = merge_in_tree(parts, Sample.merge)
    return replace(sample, training=are_training_rows(result, sample.count, sample.rss))


def leverage_is_cheap(result: Result) -> bool:
    return result.n_rows * result.solution.layout.size <= _LEVERAGE_CELLS


def _influence(result: Result, rows: Rows) -> dict[str, Floats]:
    return {name: values[rows.block.positions] for name, values in influence(result, rows).items()}


def _uniform_rows(result: Result, rows: Rows) -> int:
    design = result.solution.layout.design
    if not isinstance(design, FormulaDesign) and not isinstance(rows.block.batch.columns["X"], np.ndarray):
        return UNIFORM_ROWS
    return min(max(_CELLS // max(design.dense, 1), _LEAST_ROWS), UNIFORM_ROWS)


def _kept(measures: dict[str, Floats], size: int) -> Ints:
    chosen = [_smallest(measures["key"], size)]
    for name, values in measures.items():
        if name in _BOTH_ENDS + _TOP_END and not np.isnan(values).all():
            chosen.append(_smallest(-values, EXTREME_ROWS))
            chosen += [_smallest(values, EXTREME_ROWS)] if name in _BOTH_ENDS else []
    return np.unique(np.concatenate(chosen))


def _smallest(values: Floats, count: int) -> Ints:
    return np.arange(len(values)) if len(values) <= count else np.argpartition(values, count)[:count]


def _inputs(result: Result, rows: Rows) -> dict[str, Any]:
    design, columns, at = result.solution.layout.design, rows.block.batch.columns, rows.block.positions
    if not isinstance(design, FormulaDesign):
        return {"X": columns["X"][at].astype(np.float64)}
    inputs = {}
    for name in design.inputs:
        column = columns[name].take(at)
        if isinstance(column, Labels):
            texts = [column.levels[code] if code >= 0 else MISSING for code in column.codes.tolist()]
            inputs[name] = np.array(texts, object)
            continue
        values = column.values.astype(np.float64)
        values[np.isnan(values)] = (design.fills or {}).get(name, np.nan)
        is_truth = design.vocabulary.kinds[name] == "bool"
        inputs[name] = np.array(TRUTH, object)[(values != 0).astype(np.intp)] if is_truth else values
    return inputs


def _stacked(one: Any, other: Any) -> Any:
    if isinstance(one, np.ndarray):
        return np.concatenate([one, other])
    from scipy.sparse import vstack

    return vstack([one, other], format="csr")
