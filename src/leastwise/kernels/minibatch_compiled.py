"""The inner loop of mini-batch descent. Features are scaled as they are read, never stored so."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types

from leastwise.arrays import Floats, Ints
from leastwise.kernels.jit import intrinsic, kernel

_AHEAD = 4  # rows; shuffled ones defeat the processor's own prefetching


@intrinsic
def _prefetch(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        builder.call(function, [builder.inttoptr(values[0], byte), word(0), word(3), word(1)])

    return types.void(types.intp), emit


@njit(fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@kernel
def take_steps(rows: Any, features: Any, order: Ints, edges: Ints, rates: Floats, state: Any) -> None:
    """For each batch, order[edges[k]:edges[k + 1]]: move = momentum·move − rate·(its gradient + drift).

    An empty y is zeros, empty weights are ones, and empty `starts` mean that there is no sparse part.
    """
    dense, shift, dense_at, starts, columns, values, y, weights = rows
    centres, factors, ridge, target_mean, mean_weight = features
    point, move, drift, momentum = state
    n, width = len(factors), len(shift)
    bases = len(point) - n
    slopes, slope_moves, slope_drift = point[bases:], move[bases:], drift[bases:]
    theta, total = np.empty(n), np.zeros(n)
    line, dense_theta, dense_total = np.empty(width), np.empty(width), np.zeros(width)
    address, row_bytes = np.intp(dense.ctypes.data), width * dense.itemsize
    for batch in range(len(rates)):
        for j in range(n):
            theta[j] = slopes[j] * factors[j]
        offset = (point[0] if bases else 0.0) - _dot(centres, theta)
        for j in range(width):
            dense_theta[j], theta[np.uint64(dense_at[j])] = theta[np.uint64(dense_at[j])], 0.0
        errors = 0.0
        for at in range(edges[batch], edges[batch + 1]):
            row, later = order[at], order[min(at + _AHEAD, len(order) - 1)]
            for byte in range(0, min(row_bytes, 1024), 64):
                _prefetch(address + later * row_bytes + byte)
            error = offset
            if len(y):
                _prefetch(np.intp(y.ctypes.data) + 8 * later)
                error -= y[row] - target_mean
            first, last = np.uint64(0), np.uint64(0)
            if len(starts):
                first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
                _prefetch(np.intp(values.ctypes.data) + values.itemsize * starts[later])
                _prefetch(np.intp(columns.ctypes.data) + columns.itemsize * starts[later])
            for j in range(width):
                line[j] = dense[row, j] - shift[j]
            error += _dot(line, dense_theta)
            for entry in range(first, last):
                error += values[entry] * theta[np.uint64(columns[entry])]
            if len(weights):
                error *= weights[row]
            errors += error
            for j in range(width):
                dense_total[j] += line[j] * error
            for entry in range(first, last):
                total[np.uint64(columns[entry])] += values[entry] * error
        for j in range(width):
            total[np.uint64(dense_at[j])], dense_total[j] = dense_total[j], 0.0
        share, rate = 1 / (mean_weight * (edges[batch + 1] - edges[batch])), rates[batch]
        for j in range(n):
            gradient = (total[j] - centres[j] * errors) * factors[j] * share + ridge[j] * slopes[j]
            slope_moves[j] = momentum * slope_moves[j] - rate * (gradient + slope_drift[j])
            slopes[j] += slope_moves[j]
            total[j] = 0.0
        if bases:
            move[0] = momentum * move[0] - rate * (errors * share + drift[0])
            point[0] += move[0]
