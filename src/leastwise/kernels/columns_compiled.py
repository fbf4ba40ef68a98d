"""Columns of a dense matrix, standardised in one pass."""

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.kernels.jit import kernel

_BAND = 16  # rows that stay in the cache while they are turned


@kernel
def gather_lines(X: Floats, columns: Ints, means: Floats, sizes: Floats, root: Floats, lines: Floats) -> None:
    """lines[k] = (X[:, columns[k]] − means[k]) · sizes[k] · root, for a row-major X."""
    for start in range(0, len(X), _BAND):
        stop = min(start + _BAND, len(X))
        for k in range(len(columns)):
            column, mean, size = np.uint64(columns[k]), means[k], sizes[k]
            for i in range(np.uint64(start), np.uint64(stop)):
                lines[np.uint64(k), i] = (X[i, column] - mean) * size * root[i]
