"""The design of `fit(X, y)`: the columns of X as they stand, never copied."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.design.block import Block, Reading, Screening, screen
from leastwise.design.plan import Expansion, Factor, Part, Slot, Term
from leastwise.kernels.twofold import Real, Twofold
from leastwise.sources.batch import Batch, Column, Kind, Numbers, Request
from leastwise.sources.matrix import feature_name
from leastwise.sources.numpy_columns import numbers_of


@dataclass(frozen=True)
class MatrixDesign:
    dense: int
    targets: tuple[str, ...]
    intercept: bool

    @cached_property
    def terms(self) -> Sequence[Term]:
        return [Term((Part(feature_name(j)),), (j,)) for j in range(self.dense)]

    @property
    def factors(self) -> Sequence[Factor]:
        return ()

    @property
    def slots(self) -> Sequence[Slot]:
        return ()

    @property
    def expansions(self) -> Sequence[Expansion]:
        return ()

    def factor_named(self, column: str, otherwise: int) -> int:
        return otherwise

    def request(self, reading: Reading) -> Request:
        labels: dict[str, Kind] = dict.fromkeys(reading.labels, "text")
        return {"X": "number", "y": "number", **labels}

    def block(self, batch: Batch, reading: Reading) -> Block:
        X, y = batch.columns["X"], batch.columns["y"] if reading.targets else None
        suspects: dict[str, Column] = {}
        if not reading.trusting:
            suspects |= {feature_name(j): Numbers(column) for j, column in _unfinished(X)}
            suspects |= {self.targets[j]: Numbers(column) for j, column in _unfinished(y)}
        if reading.weights:
            suspects[reading.weights] = Numbers(batch.columns[reading.weights].astype(np.float64, copy=False))
        for name in reading.labels:
            suspects[name] = batch.columns[name]
        screening, kept = Screening(), suspects
        if suspects:
            screening, kept = screen(batch, suspects, reading)
            screening.ranges = {}
        columns: dict[str, Any] = kept
        return Block(
            batch,
            screening,
            [_panel(X, screening)] if self.dense else [],
            [] if y is None else [_panel(y, screening)],
            columns[reading.weights].values if reading.weights else None,
            [columns[name] for name in reading.labels],
        )


def _unfinished(matrix: Any) -> list[tuple[int, Any]]:
    """The columns that hold NaN or infinity."""
    if matrix is None or matrix.dtype.kind != "f":
        return []
    dense = isinstance(matrix, np.ndarray)
    finite = np.isfinite(matrix if dense else matrix.data)
    if finite.all():
        return []
    if dense:
        return [(j, matrix[:, j]) for j in np.flatnonzero(~finite.all(axis=0))]
    return [(j, matrix[:, [j]].toarray()[:, 0]) for j in np.unique(matrix.indices[~finite])]


def _panel(matrix: Any, screening: Screening) -> Real:
    if screening.kept is not None:
        matrix = matrix[screening.kept]
    if not isinstance(matrix, np.ndarray):
        return matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)
    numbers = numbers_of(matrix)
    return numbers.values if numbers.low is None else Twofold(numbers.values, numbers.low)
