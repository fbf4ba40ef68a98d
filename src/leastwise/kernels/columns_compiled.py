"""Columns of a dense matrix, standardised in one pass."""

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.kernels.jit import kernel

_BAND = 16  # rows that stay in the cache while they are turned


@kernel
def gather_lines(
    X: Floats, by_row: bool, columns: Ints, means: Floats, sizes: Floats, root: Floats, lines: Floats
) -> None:
    """lines[k] = (X[:, columns[k]] − means[k]) · sizes[k] · root. Unless `by_row`, X comes transposed."""
    band = _BAND if by_row else len(root)
    for start in range(0, len(root), band):
        rows = range(np.uint64(start), np.uint64(min(start + band, len(root))))
        for k in range(np.uint64(len(columns))):
            column, mean, size = np.uint64(columns[k]), means[k], sizes[k]
            if by_row:
                for i in rows:
                    lines[k, i] = (X[i, column] - mean) * size * root[i]
            else:
                for i in rows:
                    lines[k, i] = (X[column, i] - mean) * size * root[i]
