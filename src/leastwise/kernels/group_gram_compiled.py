"""The compiled twin of `add_rows`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from leastwise.arrays import Floats, Ints
from leastwise.kernels.jit import fma, intrinsic, kernel

LANES = 4  # as in `group_gram.places`
_TILE = 8  # rows that are shifted together, so that their stores have landed when they are read as vectors
_AHEAD = 16  # rows between asking memory for a record and using it


@intrinsic
def _prefetch(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, pointer = ir.IntType(32), builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, word(1), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(types.int64), emit


@intrinsic
def _add_products(typing: Any, total: Any, a: Any, a_low: Any, b: Any, b_low: Any) -> Any:
    """total[k] += a · b[k] for LANES values of k, in double-double. `total` and the b are addresses."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), LANES)
        add, subtract = builder.fadd, builder.fsub
        total, a, a_low, b, b_low = arguments
        high_at, low_at, b, b_low = (
            builder.inttoptr(address, vector.as_pointer())
            for address in (total, builder.add(total, total.type(8 * LANES)), b, b_low)
        )
        old, old_low, b, b_low = (builder.load(at, align=8, typ=vector) for at in (high_at, low_at, b, b_low))
        blank, first = ir.Constant(vector, None), ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        a, a_low = (
            builder.shuffle_vector(builder.insert_element(blank, x, ir.IntType(32)(0)), blank, first)
            for x in (a, a_low)
        )
        kind = ir.FunctionType(vector, [vector] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.v{LANES}f64")
        product = builder.fmul(a, b)
        error = builder.call(fused, [a, b, builder.fneg(product)])
        error = builder.call(fused, [a_low, b, builder.call(fused, [a, b_low, error])])
        new = add(old, product)
        part = subtract(new, old)
        error = add(add(subtract(old, subtract(new, part)), subtract(product, part)), add(error, old_low))
        high = add(new, error)
        builder.store(high, high_at, align=8)
        builder.store(subtract(error, subtract(high, new)), low_at, align=8)
        return context.get_dummy_value()

    return types.void(types.int64, types.float64, types.float64, types.int64, types.int64), emit


@kernel
def add_rows_compiled(
    codes: Ints,
    lines: Floats,
    lows: Floats,
    weights: Floats,
    shifting: Floats,
    counts: Ints,
    shifts: Floats,
    records: Floats,
    part: int,
    parts: int,
    grain: int,
) -> None:
    """An empty array stands for low parts of zero, or weights of one.

    Only one part of the groups is summed, of a power of two, so threads never write to the same record.
    Groups are dealt to the parts 2**grain at a time.
    """
    rows, total = np.zeros(len(codes) + _AHEAD + 1, np.uint32), 0
    for each in range(len(codes)):
        rows[total] = each
        total += ((codes[each] >> grain) & (parts - 1)) == part
    size, length = len(lines), 8 * records.shape[1]
    padded = size + -size % LANES
    tile = np.zeros((_TILE, 2, padded))
    first_record, first_row = np.int64(records.ctypes.data), np.int64(tile.ctypes.data)
    first_shift, first_count, asked = np.int64(shifts.ctypes.data), np.int64(counts.ctypes.data), -1
    for start in range(0, total, _TILE):
        count = min(_TILE, total - start)
        for r in range(count):
            row = rows[np.uint64(start + r)]
            code = np.uint64(codes[row])
            if not counts[code]:
                for j in range(size):
                    shifts[code, j] = lines[j, row] * shifting[j]
            counts[code] += 1
            for j in range(size):
                x, by = lines[j, row], shifts[code, j]
                z = x - by
                back = z - x
                low = (x - (z - back)) - (by + back)
                if len(lows):
                    low += lows[j, row]
                    z, low = z + low, low - ((z + low) - z)
                tile[r, 0, j], tile[r, 1, j] = z, low
        for r in range(count):
            coming = codes[rows[np.uint64(start + r + _AHEAD)]]
            if coming != asked:
                asked = coming
                _prefetch(first_count + 8 * coming)
                _prefetch(first_shift + 8 * size * coming)
                _prefetch(first_shift + 8 * size * coming + 8 * size - 8)
                for offset in range(0, min(length, 1024), 64):
                    _prefetch(first_record + coming * length + offset)
            row = rows[np.uint64(start + r)]
            at, b = first_record + codes[row] * length, first_row + 16 * padded * r
            for i in range(size):
                a, a_low = tile[r, 0, i], tile[r, 1, i]
                if a != 0:
                    if len(weights):
                        weight = weights[row]
                        a, a_low = a * weight, fma(a, weight, -(a * weight)) + a_low * weight
                    for k in range(i // LANES + 1):
                        column = b + 8 * LANES * k
                        _add_products(at + 16 * LANES * k, a, a_low, column, column + 8 * padded)
                at += 16 * LANES * (i // LANES + 1)
    tile[0, 0, 0] = 0.0  # it is read through its address, so it must be kept alive until here
