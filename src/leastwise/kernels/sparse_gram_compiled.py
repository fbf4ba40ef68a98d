"""The Gram matrix of sparse rows beside a few dense columns, by adding each row's own products."""

from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.kernels.jit import fma, helper, kernel
from leastwise.kernels.twofold import Real, Twofold, twofold


def sparse_products(X: Any, lines: Real, weights: Floats | None, precise: bool) -> Real:
    """XᵀW[X, linesᵀ], for a CSR matrix whose entries may be unsorted or repeated."""
    n, lines = X.shape[1], twofold(lines) if precise else lines
    parts = [lines.high, lines.low] if isinstance(lines, Twofold) else [lines]
    sums = np.zeros((n, n + len(parts[0]), len(parts)))
    rows = X.indptr, X.indices, X.data.astype(np.float64, copy=False)
    dense = np.ascontiguousarray(np.stack([part.T for part in parts], axis=2))
    (_add_precisely if precise else _add)(
        *rows, dense, np.ones(X.shape[0]) if weights is None else weights, sums
    )
    total = Twofold(sums[..., 0], sums[..., 1]) if precise else sums[..., 0]
    total[:, :n] = total[:, :n] + total[:, :n].T  # each pair was added once, and each square by half
    return total


@kernel
def _add(starts: Ints, columns: Ints, values: Floats, dense: Floats, weights: Floats, sums: Floats) -> None:
    n, flat = np.uint64(len(sums)), sums.reshape(len(sums), -1)
    for row in range(len(dense)):
        last = np.uint64(starts[row + 1])
        for at in range(np.uint64(starts[row]), last):
            j, x = np.uint64(columns[at]), values[at] * weights[row]
            flat[j, j] += x / 2 * values[at]
            for other in range(at + np.uint64(1), last):
                flat[j, np.uint64(columns[other])] += x * values[other]
            for k in range(np.uint64(dense.shape[1])):
                flat[j, n + k] += x * dense[row, k, 0]


@helper
def _accumulate(sums: Floats, j: Any, k: Any, x: float, x_low: float, z: float, z_low: float) -> None:
    """sums[j, k] += x·z, all in double-double."""
    product, high = x * z, sums[j, k, 0]
    total = high + product
    part = total - high
    error = (high - (total - part)) + (product - part)
    error += sums[j, k, 1] + (fma(x, z, -product) + (x_low * z + x * z_low))
    sums[j, k, 0] = high = total + error
    sums[j, k, 1] = error - (high - total)


@kernel
def _add_precisely(
    starts: Ints, columns: Ints, values: Floats, dense: Floats, weights: Floats, sums: Floats
) -> None:
    n = np.uint64(len(sums))
    for row in range(len(dense)):
        last = np.uint64(starts[row + 1])
        for at in range(np.uint64(starts[row]), last):
            j, x = np.uint64(columns[at]), values[at] * weights[row]
            low = fma(values[at], weights[row], -x)
            _accumulate(sums, j, j, x / 2, low / 2, values[at], 0.0)
            for other in range(at + np.uint64(1), last):
                _accumulate(sums, j, np.uint64(columns[other]), x, low, values[other], 0.0)
            for k in range(np.uint64(dense.shape[1])):
                _accumulate(sums, j, n + k, x, low, dense[row, k, 0], dense[row, k, 1])
