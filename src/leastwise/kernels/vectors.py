"""Arithmetic on vectors of millions, a run at a time, so that no temporary leaves the cache."""

from collections.abc import Iterator

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.gram import chunks

_RUN = 2**14
_NARROW = 8  # columns, short of which BLAS spends its time starting each row
_SIDE_BY_SIDE = 4


def in_runs(*vectors: Floats) -> Iterator[tuple[Floats, ...]]:
    """Views of the same run of each vector."""
    if len(vectors[0]) <= _RUN:
        return iter([vectors])
    return (tuple(vector[run] for vector in vectors) for run in chunks(len(vectors[0]), _RUN))


def times_column(X: Floats, column: Floats) -> Floats:
    """X @ column, for a matrix of one column. A NaN may spread to the rows beside its own.

    Narrow rows are taken a few at a time, as one wide row, against a block-diagonal matrix.
    """
    rows, count = X.shape
    if rows < _RUN or not 0 < count < _NARROW or not X.flags.c_contiguous:
        return X @ column
    product, even = np.empty((rows, 1)), rows - rows % _SIDE_BY_SIDE
    blocks = np.kron(np.eye(_SIDE_BY_SIDE), column)
    np.matmul(X[:even].reshape(-1, len(blocks)), blocks, out=product[:even].reshape(-1, _SIDE_BY_SIDE))
    product[even:] = X[even:] @ column
    return product


def add_product(total: Floats, vector: Floats, factor: Floats | float) -> None:
    """total += vector · factor."""
    if isinstance(factor, float):
        for own, part in in_runs(total, vector):
            own += part * factor
    else:
        for own, part, factors in in_runs(total, vector, factor):
            own += part * factors
