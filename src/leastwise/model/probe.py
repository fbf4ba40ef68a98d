"""What the model predicts for made-up rows: some inputs are set, and the others are held still.

A number is held at its median (zero, in a sparse matrix). A category is averaged over its levels.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.block import Reading
from leastwise.design.formula_design import FormulaDesign
from leastwise.formula.syntax import columns_in
from leastwise.kernels.twofold import rounded
from leastwise.model.distributions import t_critical
from leastwise.model.predict import Predictor
from leastwise.model.result import Result
from leastwise.model.rows import Rows
from leastwise.model.sample import TRUTH, Sample
from leastwise.sources.batch import Batch, Column, Labels, Numbers

LEVEL = 0.95


@dataclass(frozen=True)
class Probe:
    result: Result
    sample: Sample

    def values(self, name: str) -> Any:
        """An input's numbers or strings in the sample."""
        if self._formula is not None:
            return self.sample.inputs[name]
        column = self.sample.inputs["X"][:, [_column_of(name)]]
        return (column if isinstance(column, np.ndarray) else column.toarray())[:, 0]

    def quantiles(self, name: str, shares: Any) -> Floats:
        """Each is a value that occurs."""
        uniform = self.sample.uniform
        values, counts = self.values(name)[uniform], self.sample["count"][uniform]
        return np.quantile(values, shares, method="inverted_cdf", weights=counts)  # type: ignore[no-any-return]

    def rows(self, settings: Mapping[str, Any]) -> Rows:
        """`settings` are arrays of one length, by input."""
        design, count = self.result.solution.layout.design, len(next(iter(settings.values())))
        if self._formula is None:
            columns: dict[str, Any] = {"X": self._matrix(settings, count)}
        else:
            columns = {
                name: self._column(name, settings[name])
                if name in settings
                else held.take(np.zeros(count, int))
                for name, held in self._held.items()
            }
        rows = self.result.products.on(design.block(Batch(columns, count), Reading(targets=False)))
        if self._formula is None:
            return rows
        each = zip(
            self._formula.columns.factor_nodes, self.result.solution.layout.levels, rows.codes, strict=True
        )
        codes = [
            own if settings.keys() & columns_in(node) else np.full(count, len(levels.names))
            for node, levels, own in each
        ]
        return replace(rows, codes=codes)

    def band(self, rows: Rows, kind: str = "confidence") -> tuple[Floats, Floats] | None:
        if not self._has_errors:
            return None
        lower, upper = Predictor(self.result, "average", interval=kind, level=LEVEL).bounds(rows)
        if np.isnan(lower).all() and kind == "confidence":
            # Robust errors have no variance for an absorbed factor's average, so that is taken as known.
            margin = self._margin(_whitened(rows))
            return rows.fitted - margin, rows.fitted + margin
        return lower, upper

    def difference(self, start: Rows, end: Rows) -> tuple[Floats, Floats]:
        """The change in the prediction from each row of one to that of the other, and its margin of error."""
        change = rounded(end.centred_fit - start.centred_fit) * self.result.unit
        if end.block.offset is not None and start.block.offset is not None:
            change = change + (end.block.offset - start.block.offset)
        if not self._has_errors:
            return change, np.full(len(change), np.nan)
        margin = self._margin(_whitened(end) - _whitened(start))
        return change, margin if end.base is None else np.where(end.base == start.base, margin, np.nan)

    @property
    def _has_errors(self) -> bool:
        return self.result.solution.geometry is not None and self.result.df_resid > 0

    def _margin(self, whitened: Floats) -> Floats:
        result = self.result
        if result.meat is None:
            variance = result.working_sigma**2 * np.einsum("ij,ij->i", whitened, whitened)
        else:
            variance = result.meat.variance(whitened, None)
        with np.errstate(invalid="ignore"):
            return t_critical(LEVEL, result.df_tests) * np.sqrt(variance) * result.unit  # type: ignore[no-any-return]

    @property
    def _formula(self) -> FormulaDesign | None:
        design = self.result.solution.layout.design
        return design if isinstance(design, FormulaDesign) else None

    @cached_property
    def _held(self) -> dict[str, Column]:
        held = {}
        for name, values in self.sample.inputs.items():
            if values.dtype == object:
                middle: Any = np.array([Counter(values.tolist()).most_common(1)[0][0]], object)
            else:
                middle = self.quantiles(name, [0.5])
            held[name] = self._column(name, middle)
        return held

    def _column(self, name: str, values: Any) -> Column:
        assert self._formula is not None
        if self._formula.vocabulary.kinds[name] == "bool":
            return Numbers((values == TRUTH[1]).astype(np.float64))
        if values.dtype != object:
            return Numbers(values)
        index: dict[str, int] = {}
        codes = np.array([index.setdefault(text, len(index)) for text in values.tolist()], np.intp)
        return Labels(codes, list(index))

    @cached_property
    def _medians(self) -> Floats:
        uniform = self.sample.uniform
        X, counts = self.sample.inputs["X"][uniform], self.sample["count"][uniform]
        return np.quantile(
            X, 0.5, axis=0, method="inverted_cdf", weights=None if (counts == 1).all() else counts
        )

    def _matrix(self, settings: Mapping[str, Any], count: int) -> Any:
        ((name, values),) = settings.items()  # columns of an array never interact
        X, column = self.sample.inputs["X"], _column_of(name)
        if not isinstance(X, np.ndarray):
            return type(X)((values, np.full(count, column), np.arange(count + 1)), shape=(count, X.shape[1]))
        X = np.tile(self._medians, (count, 1))
        X[:, column] = values
        return X


def _column_of(name: str) -> int:
    """The inverse of `feature_name`."""
    return int(name[1:]) - 1


def _whitened(rows: Rows) -> Floats:
    return np.concatenate([part for _, part in rows.whitened()])
