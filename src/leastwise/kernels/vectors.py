"""Arithmetic on vectors of millions, a run at a time, so that no temporary leaves the cache."""

from collections.abc import Iterator

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.gram import chunks

_RUN = 2**14


def aligned_rows(rows: int, columns: int) -> Floats:
    """An empty matrix, widened so that each row starts a cache line. Loads that straddle two are slow."""
    count = rows * (width := -(-columns // 8) * 8)
    memory = np.empty(count + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + count].reshape(rows, width)


def in_runs(*vectors: Floats) -> Iterator[tuple[Floats, ...]]:
    """Views of the same run of each vector."""
    if len(vectors[0]) <= _RUN:
        return iter([vectors])
    return (tuple(vector[run] for vector in vectors) for run in chunks(len(vectors[0]), _RUN))


def add_product(total: Floats, vector: Floats, factor: Floats | float) -> None:
    """total += vector · factor."""
    if isinstance(factor, float):
        for own, part in in_runs(total, vector):
            own += part * factor
    else:
        for own, part, factors in in_runs(total, vector, factor):
            own += part * factors
