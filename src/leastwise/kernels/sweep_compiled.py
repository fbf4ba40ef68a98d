"""Sweeps over the rows, for the iterative solvers. Indices are made unsigned, which spares a test of each."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types

from leastwise.arrays import Floats, Ints
from leastwise.kernels.jit import helper, intrinsic, kernel

# Shuffled rows and scattered columns defeat the processor's own prefetching, so we ask for them early.
_ROWS_AHEAD, _ENTRIES_AHEAD = 4, np.uint64(96)
_CACHED_COLUMNS = 2**17
_SHORT_ROW, _FLAT_ROWS = 7, 64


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


@helper
def _add_flat(
    starts: Ints, columns: Ints, values: Floats, theta: Floats, errors: Floats, weights: Floats, total: Floats
) -> None:
    """`add_gradient` for short rows, whose ends the processor would mispredict: it loops over entries."""
    owners, weighted = np.empty(0, np.uint8), np.empty(_FLAT_ROWS)
    for start in range(0, len(errors), _FLAT_ROWS):
        stop, first = min(start + _FLAT_ROWS, len(errors)), starts[start]
        count, own = starts[stop] - first, errors[start:stop]
        if count >= len(owners):
            owners = np.empty(2 * count + 1, np.uint8)
        owners[: count + 1] = 0
        for row in range(start + 1, stop):
            owners[np.uint64(starts[np.uint64(row)] - first)] += 1
        owner = np.uint64(0)
        for k in range(np.uint64(count)):
            at = np.uint64(first) + k
            owner += np.uint64(owners[k])
            owners[k] = owner
            own[owner] += values[at] * theta[np.uint64(columns[at])]
        for row in range(stop - start):
            weighted[row] = own[row] * weights[start + row] if len(weights) else own[row]
        for k in range(np.uint64(count)):
            at = np.uint64(first) + k
            total[np.uint64(columns[at])] += values[at] * weighted[owners[k]]


@kernel
def add_gradient(
    starts: Ints, columns: Ints, values: Floats, theta: Floats, errors: Floats, weights: Floats, total: Floats
) -> None:
    """errors += X·theta, then total += Xᵀ·(weights·errors), while each row is still in the cache."""
    reads, writes = np.intp(theta.ctypes.data), np.intp(total.ctypes.data)
    end, scattered = np.uint64(len(columns) - 1), len(theta) > _CACHED_COLUMNS
    if not scattered and starts[len(errors)] - starts[0] < _SHORT_ROW * len(errors):
        _add_flat(starts, columns, values, theta, errors, weights, total)
        return
    for row in range(len(errors)):
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        error = errors[row]
        for at in range(first, last):
            if scattered:
                place = 8 * np.intp(columns[min(at + _ENTRIES_AHEAD, end)])
                _prefetch(reads + place)
                _prefetch(writes + place)
            error += values[at] * theta[np.uint64(columns[at])]
        errors[row] = error
        if len(weights):
            error *= weights[row]
        for at in range(first, last):
            total[np.uint64(columns[at])] += values[at] * error


@kernel
def add_sums(starts: Ints, columns: Ints, values: Floats, y: Floats, weights: Floats, sums: Floats) -> None:
    """For each column, the weighted sums of x², x, and x times each target. The last of `sums` is scratch."""
    scratch, address, end = sums.shape[1] - 1, np.intp(sums.ctypes.data), np.uint64(len(columns) - 1)
    for row in range(len(y)):
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        weight = weights[row] if len(weights) else 1.0
        for at in range(first, last):  # a cell may be stored more than once, and must be whole when squared
            if sums.size > _CACHED_COLUMNS:
                place = address + sums.strides[0] * np.intp(columns[min(at + _ENTRIES_AHEAD, end)])
                _prefetch(place)
                _prefetch(place + 8 * scratch)
            sums[np.uint64(columns[at]), scratch] += values[at]
        for at in range(first, last):
            column = np.uint64(columns[at])
            x = sums[column, scratch]
            sums[column, scratch] = 0.0
            sums[column, 0] += weight * x * x
            sums[column, 1] += weight * x
            for target in range(y.shape[1]):
                sums[column, 2 + target] += weight * x * y[row, target]


@kernel
def add_dense_sums(dense: Floats, shift: Floats, lines: Floats, sums: Floats) -> None:
    """With z = dense − shift: sums[0] += lines[0]·z², and sums[1:] += lines·z. It takes two lines or more."""
    squares, plain, crossed = sums[0], sums[1], sums[2]
    for row in range(len(dense)):
        x, weight, target = dense[row], lines[0, row], lines[1, row]
        for j in range(len(shift)):
            z = x[j] - shift[j]
            squares[j] += weight * z * z
            plain[j] += weight * z
            crossed[j] += target * z
        for line in range(2, len(lines)):
            total, target = sums[line + 1], lines[line, row]
            for j in range(len(shift)):
                total[j] += target * (x[j] - shift[j])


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
            row, later = order[at], order[min(at + _ROWS_AHEAD, len(order) - 1)]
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
