"""The design of `fit(X, y)`: the columns of X as they stand, never copied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.design.block import Block, Reading, Screening, screen
from leastwise.design.plan import Expansion, Factor, Part, Slot, Term
from leastwise.kernels.device import as_float64, beside, has_float64, namespace, on_device, to_host
from leastwise.kernels.twofold import Real, Twofold
from leastwise.sources.batch import EXACT_INTEGERS, Batch, Column, Kind, Numbers, Request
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
        X: Any = batch.columns["X"]
        y: Any = batch.columns["y"] if reading.targets else None
        device = None
        if type(X) is not np.ndarray or type(y) is not np.ndarray:
            if reading.device and has_float64(X) and all(_usable_on_device(a, reading) for a in (X, y)):
                together = type(y) is type(X) and y.device == X.device
                device = X, y if together else beside(to_host(y), X)
                reading = replace(reading, trusting=True)
            else:
                X, y = (to_host(array) if on_device(array) else array for array in (X, y))
        suspects: dict[str, Column] = {}
        if not reading.trusting:
            suspects |= {feature_name(j): Numbers(column) for j, column in _unfinished(X)}
            suspects |= {self.targets[j]: Numbers(column) for j, column in _unfinished(y)}
        if reading.weights:
            suspects[reading.weights] = Numbers(
                to_host(batch.columns[reading.weights]).astype(np.float64, copy=False)
            )
        for name in reading.labels:
            suspects[name] = batch.columns[name]
        screening, kept = Screening(), suspects
        if suspects:
            screening, kept = screen(batch, suspects, reading)
            screening.ranges = {}
        columns: dict[str, Any] = kept
        if device:
            X, y = (
                device
                if screening.kept is None
                else (namespace(X).take(a, beside(screening.kept, X), axis=0) for a in device)
            )
        else:
            X, y = _panel(X, screening), None if y is None else _panel(y, screening)
        return Block(
            batch,
            screening,
            [X] if self.dense else [],
            [] if y is None else [y],
            columns[reading.weights].values if reading.weights else None,
            [columns[name] for name in reading.labels],
        )


def _usable_on_device(array: Any, reading: Reading) -> bool:
    """A batch with gaps, or with integers that float64 cannot hold, is sorted out on the host."""
    xp = namespace(array)
    if xp.isdtype(array.dtype, "real floating"):
        return reading.trusting or bool(xp.all(xp.isfinite(array)))
    return bool(
        xp.isdtype(array.dtype, ("bool", "integral")) and xp.all(abs(as_float64(array)) < EXACT_INTEGERS)
    )


def _unfinished(matrix: Any) -> list[tuple[Any, Any]]:
    """The columns that hold NaN or infinity."""
    if matrix is None or matrix.dtype.kind != "f":
        return []
    dense = isinstance(matrix, np.ndarray)
    finite = np.isfinite(matrix if dense else matrix.data)
    if np.count_nonzero(finite) == finite.size:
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
