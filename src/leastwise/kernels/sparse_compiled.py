"""One sweep over the rows of a CSR matrix. Indices are made unsigned, which spares a test for each entry."""

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.kernels.jit import kernel


@kernel
def add_gradient(
    starts: Ints, columns: Ints, values: Floats, theta: Floats, errors: Floats, weights: Floats, total: Floats
) -> None:
    """errors += X·theta, then total += Xᵀ·(weights·errors), while each row is still in the cache."""
    for row in range(len(errors)):
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        error = errors[row]
        for at in range(first, last):
            error += values[at] * theta[np.uint64(columns[at])]
        errors[row] = error
        if len(weights):
            error *= weights[row]
        for at in range(first, last):
            total[np.uint64(columns[at])] += values[at] * error


@kernel
def add_sums(starts: Ints, columns: Ints, values: Floats, y: Floats, weights: Floats, sums: Floats) -> None:
    """For each column, the weighted sums of x², x, and x times each target. The last of `sums` is scratch."""
    scratch = sums.shape[1] - 1
    for row in range(len(y)):
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        weight = weights[row] if len(weights) else 1.0
        for at in range(first, last):  # a cell may be stored more than once, and must be whole when squared
            sums[np.uint64(columns[at]), scratch] += values[at]
        for at in range(first, last):
            column = np.uint64(columns[at])
            x = sums[column, scratch]
            sums[column, scratch] = 0.0
            sums[column, 0] += weight * x * x
            sums[column, 1] += weight * x
            for target in range(y.shape[1]):
                sums[column, 2 + target] += weight * x * y[row, target]
