"""The compiled Gram kernel.

A few hundred rows are copied into a tile, one column to a line, where they stay in cache. Each 4 × 4 block
of dot products is then made in vector registers and added, with compensation, to the running total.
Columns arrive as addresses and strides, so one compiled function reads every layout in place.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features

from leastwise.arrays import Floats, Ints
from leastwise.kernels.jit import fma, helper, intrinsic, kernel
from leastwise.kernels.memory import aligned
from leastwise.kernels.twofold import Real, Twofold, rounded

LANES = (
    8
    if "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
    else 4
)
PANEL = 32  # blocks whose columns stay in the second-level cache together
_ZERO = np.zeros(1)
_ONE = np.ones(1)


def compiled_gram(panels: Sequence[Real], shift: Floats, weights: Floats | None, precise: bool) -> Real:
    size = len(shift) + 1
    blocks = (size + 3) // 4
    length = LANES * (32 if size <= 20 or precise else 64)  # each lane's plain sum is this short
    highs = [_readable(rounded(panel)) for panel in panels]
    table = _addresses([_ONE if weights is None else (weights := _readable(weights)), *highs])
    tile = aligned((2 if precise else 1, 4 * blocks, length + 8))  # the 8 keep lines off one cache set
    totals = aligned((blocks * (blocks + 1) // 2, 2, 16))
    rows, weighted = len(highs[0]), weights is not None
    result = np.empty((2 if precise else 1, size, size))
    if not precise:
        _fast_gram(table, shift, rows, weighted, tile, totals)
        _unpack(totals, result)
        return result[0]
    lows = [
        _readable(panel.low) if isinstance(panel, Twofold) else np.broadcast_to(_ZERO[0], panel.shape)
        for panel in panels
    ]
    has_low = any(isinstance(panel, Twofold) for panel in panels)
    low_table = _addresses([_ZERO, *lows]) if has_low else table[:0]
    _precise_gram(table, low_table, shift, rows, weighted, tile, totals, np.zeros((3, 4 * blocks)))
    _unpack(totals, result)
    return Twofold(result[0], result[1])


def _readable(panel: Floats) -> Floats:
    return (
        panel if panel.dtype in (np.float64, np.float32) and panel.flags.aligned else panel.astype(np.float64)
    )


def _addresses(panels: Sequence[Floats]) -> Ints:
    """For each column: its address, the elements from one row to the next, and the bytes of an element."""
    table: list[int] = []
    for panel in panels:
        start, size = panel.ctypes.data, panel.itemsize
        step = panel.strides[0] // size if len(panel) > 1 else 0
        count = panel.shape[1] if panel.ndim == 2 else 1
        entries, across = [start, step, size] * count, panel.strides[-1]
        if across:
            entries[::3] = range(start, start + count * across, across)
        table += entries
    return np.array(table, np.int64).reshape(-1, 3)


class _Vectors:
    """Emits LLVM instructions on vectors of LANES doubles."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder
        self.type = ir.VectorType(ir.DoubleType(), LANES)
        self.zero = ir.Constant(self.type, None)

    def pointer(self, address: Any, offset: Any = 0, to: Any = None) -> Any:
        offset = address.type(offset) if isinstance(offset, int) else offset
        return self.builder.inttoptr(self.builder.add(address, offset), (to or self.type).as_pointer())

    def load(self, address: Any, offset: Any = 0) -> Any:
        return self.builder.load(self.pointer(address, offset), align=8, typ=self.type)

    def store(self, value: Any, address: Any, offset: Any = 0) -> None:
        self.builder.store(value, self.pointer(address, offset), align=8)

    def times(self, value: Any, count: int) -> Any:
        return self.builder.mul(value, value.type(count))

    def repeat(self, address: Any, offset: int) -> Any:
        """The double at an address, in every lane."""
        value = self.builder.load(self.pointer(address, offset, ir.DoubleType()), typ=ir.DoubleType())
        return self.shuffle(
            self.builder.insert_element(self.zero, value, ir.IntType(32)(0)), self.zero, [0] * LANES
        )

    def shuffle(self, a: Any, b: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(
            a, b, ir.Constant(ir.VectorType(ir.IntType(32), LANES), list(lanes))
        )

    def deal(self, vectors: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The even lanes and the odd lanes of neighbouring vectors."""
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        even, odd = ([self.shuffle(a, b, range(first, 2 * LANES, 2)) for a, b in pairs] for first in (0, 1))
        return even, odd

    def sums(self, vectors: Sequence[Any]) -> Sequence[Any]:
        """The sum of each vector's lanes, packed in order."""
        for _ in range(LANES.bit_length() - 1):
            vectors = [self.builder.fadd(a, b) for a, b in zip(*self.deal(vectors), strict=True)]
        return vectors

    def fma(self, a: Any, b: Any, c: Any, name: str = "fma") -> Any:
        signature = ir.FunctionType(self.type, [self.type] * 3)
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.v{LANES}f64")
        return self.builder.call(function, [a, b, c])

    def prefetch(self, address: Any) -> None:
        word, pointer = ir.IntType(32), self.pointer(address, 0, ir.IntType(8))
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(function, [pointer, word(0), word(2), word(1)])


def _block_products(precise: bool, with_low: bool) -> Any:
    """Makes the function that adds a 4 × 4 block of dot products to its 16 high and 16 low totals.

    Precise sums start at three times a power of two that bounds them, so they never change exponent. Then
    `new = fma(x, y, old)` has the exact difference `old - new`, and a second fma recovers the rounding.
    """
    height = min(4, LANES // (4 if precise else 2))  # rows of the block whose sums fit in registers at once

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, line, steps, total, ahead, ahead_step, last, *more = arguments
        v = _Vectors(builder)
        highs, lows = [], []
        for top in range(0, 4, height):
            cells = [(i, j) for i in range(top, top + height) for j in range(4)]
            starts = [
                builder.fmul(v.repeat(more[0], 8 * i), v.repeat(more[1], 8 * j)) if precise else v.zero
                for i, j in cells
            ]
            high = [cgutils.alloca_once_value(builder, start) for start in starts]
            low = [cgutils.alloca_once_value(builder, v.zero) for _ in cells]
            with cgutils.for_range(builder, steps) as loop:
                if top == 0:
                    for half in (0, 1):
                        index = builder.add(v.times(loop.index, 2), loop.index.type(half))
                        v.prefetch(builder.add(ahead, builder.mul(index, ahead_step)))
                    v.prefetch(builder.add(last, v.times(loop.index, 8 * LANES)))
                along = v.times(loop.index, 8 * LANES)
                for (i, j), high_sum, low_sum in zip(cells, high, low, strict=True):
                    x_at, y_at = (
                        builder.add(side, builder.add(along, v.times(line, k)))
                        for side, k in ((left, i), (right, j))
                    )
                    x, y, old = v.load(x_at), v.load(y_at), builder.load(high_sum)
                    new = v.fma(x, y, old, "fma" if precise else "fmuladd")
                    builder.store(new, high_sum)
                    if precise:
                        error = v.fma(x, y, builder.fsub(old, new))
                        if with_low:
                            error = v.fma(x, v.load(y_at, more[2]), v.fma(v.load(x_at, more[2]), y, error))
                        builder.store(builder.fadd(builder.load(low_sum), error), low_sum)
            highs += [
                builder.fsub(builder.load(cell), start) for cell, start in zip(high, starts, strict=True)
            ]
            lows += [builder.load(cell) for cell in low]
        for k, (part, part_low) in enumerate(zip(v.sums(highs), v.sums(lows), strict=True)):
            at = 8 * LANES * k
            new, error = _emit_two_sum(builder, v.load(total, at), part)
            error = builder.fadd(error, v.load(total, at + 128))
            if precise:
                new, error = _emit_two_sum(builder, new, builder.fadd(error, part_low))
            v.store(new, total, at)
            v.store(error, total, at + 128)
        return context.get_dummy_value()

    def fast(
        typing: Any,
        left: Any,
        right: Any,
        line: Any,
        steps: Any,
        total: Any,
        ahead: Any,
        step: Any,
        last: Any,
    ) -> Any:
        return types.void(*[types.int64] * 8), emit

    def exact(typing: Any, block: Any, bounds: Any) -> Any:
        def unpack(context: Any, builder: Any, signature: Any, tuples: Any) -> Any:
            return emit(
                context, builder, signature, [x for t in tuples for x in cgutils.unpack_tuple(builder, t)]
            )

        return types.void(types.UniTuple(types.int64, 8), types.UniTuple(types.int64, 3)), unpack

    return intrinsic(exact if precise else fast)


def _emit_two_sum(builder: Any, a: Any, b: Any) -> tuple[Any, Any]:
    total = builder.fadd(a, b)
    part = builder.fsub(total, a)
    return total, builder.fadd(builder.fsub(a, builder.fsub(total, part)), builder.fsub(b, part))


_add_block = _block_products(precise=False, with_low=False)
_add_exact_block = _block_products(precise=True, with_low=False)
_add_twofold_block = _block_products(precise=True, with_low=True)


def _transposition(element: Any) -> Any:
    """A function that copies a LANES × LANES square of row-major floats into the tile, less the shift."""
    row_type = ir.VectorType(element, LANES)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, stride, target, line, shift = arguments
        v = _Vectors(builder)
        rows = [
            builder.load(v.pointer(source, v.times(stride, k), row_type), align=4, typ=row_type)
            for k in range(LANES)
        ]
        vectors = [builder.fsub(builder.fpext(row, v.type), v.load(shift)) for row in rows]
        for _ in range(LANES.bit_length() - 1):
            even, odd = v.deal(vectors)
            vectors = even + odd
        for k, vector in enumerate(vectors):
            v.store(vector, target, v.times(line, k))
        return context.get_dummy_value()

    return intrinsic(
        lambda typing, source, stride, target, line, shift: (types.void(*[types.int64] * 5), emit)
    )


_transpose_doubles, _transpose_singles = _transposition(ir.DoubleType()), _transposition(ir.FloatType())


def _pointer_to(element: Any) -> Any:
    def cast(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(element)(types.int64), emit

    return intrinsic(cast)


_doubles, _singles = _pointer_to(types.float64), _pointer_to(types.float32)


@helper
def _fill(table: Ints, shift: int, start: int, count: int, tile: int, line: int) -> None:
    """Copy `count` rows into the tile, less the shift, and pad them with zeros to whole vectors."""
    run, size = 0, table[1, 2]  # how many neighbouring columns, from column 1, are rows of one matrix
    while run + 1 < len(table) and table[run + 1, 2] == size and table[run + 1, 1] == table[1, 1]:
        if table[run + 1, 0] != table[1, 0] + size * run:
            break
        run += 1
    squared = count - count % LANES if run >= LANES else 0
    stride = size * table[1, 1]
    for row in range(0, squared, LANES):
        for corner in range(0, run, LANES):
            j = min(corner, run - LANES)
            source, to = table[1, 0] + (start + row) * stride + size * j, tile + (j + 1) * line + 8 * row
            if size == 8:
                _transpose_doubles(source, stride, to, line, shift + 8 * j)
            else:
                _transpose_singles(source, stride, to, line, shift + 8 * j)
    for j in range(len(table)):
        step, first = table[j, 1], squared if 1 <= j <= run else 0
        source = table[j, 0] + start * step * table[j, 2]
        target, by = _doubles(tile + j * line), _doubles(shift)[j - 1] if j else 0.0
        if step == 0 and table[j, 2] == 8:
            value = _doubles(source)[0] - by
            for i in range(count):
                target[i] = value
        elif table[j, 2] == 4 and step == 1:
            for i in range(count):
                target[i] = _singles(source)[i] - by
        elif table[j, 2] == 4:
            for i in range(first, count):
                target[i] = _singles(source)[i * step] - by
        elif step == 1:
            for i in range(count):
                target[i] = _doubles(source)[i] - by
        else:
            for i in range(first, count):
                target[i] = _doubles(source)[i * step] - by
        for i in range(count, count + -count % LANES):
            target[i] = 0.0


@helper
def _ahead(table: Ints, start: int, length: int, block: int) -> tuple[int, int, int]:
    """Where this block should prefetch from the next tile's rows, so that memory works while we multiply.

    It is an address and a step for the features, and an address in the last column, which is the target.
    """
    lines = 2 * length // LANES  # one block makes this many prefetches
    stride = table[1, 1] * table[1, 2]
    last = table[-1, 0] + start * table[-1, 1] * table[-1, 2]
    if len(table) > 2 and 0 < table[2, 0] - table[1, 0] < stride:  # row-major: the tile is one stretch
        inside = block * lines * 64 < length * stride
        return (table[1, 0] + start * stride + block * lines * 64, 64, last) if inside else (last, 0, last)
    if block + 2 >= len(table):
        return last, 0, last
    stride = table[block + 1, 1] * table[block + 1, 2]
    return table[block + 1, 0] + start * stride, stride * length // lines, last


@kernel
def _fast_gram(table: Ints, shift: Floats, rows: int, weighted: bool, tile: Floats, totals: Floats) -> None:
    base, line, length = np.int64(tile.ctypes.data), 8 * tile.shape[2], tile.shape[2] - 8
    blocks, sums = tile.shape[1] // 4, np.int64(totals.ctypes.data)
    for start in range(0, rows, length):
        count = min(length, rows - start)
        _fill(table, np.int64(shift.ctypes.data), start, count, base, line)
        if weighted:
            root = _doubles(base)
            for r in range(count):
                root[r] = np.sqrt(root[r])
            for j in range(1, len(table)):
                column = _doubles(base + j * line)
                for r in range(count):
                    column[r] *= root[r]
        steps, done = (count + LANES - 1) // LANES, 0
        for panel in range(0, blocks, PANEL):
            for i in range(panel, blocks):
                for j in range(panel, min(panel + PANEL, i + 1)):
                    ahead, step, last = _ahead(table, start + length, length, done)
                    total = sums + 256 * (i * (i + 1) // 2 + j)
                    _add_block(
                        base + 4 * i * line, base + 4 * j * line, line, steps, total, ahead, step, last
                    )
                    done += 1


@helper
def _make_twofold(
    high_at: int, low_at: int, by: float, root_at: int, root_low_at: int, count: int, weighted: bool
) -> None:
    """Subtract the shift from one line of the tile and multiply it by the root of the weights, exactly."""
    high, low, root, root_low = _doubles(high_at), _doubles(low_at), _doubles(root_at), _doubles(root_low_at)
    for r in range(count):
        total = high[r] - by
        part = total - high[r]
        error = low[r] + ((high[r] - (total - part)) - (by + part))
        high[r] = total + error
        low[r] = error - (high[r] - total)
    if weighted:
        for r in range(count):
            product = high[r] * root[r]
            low[r] = fma(high[r], root[r], -product) + (low[r] * root[r] + high[r] * root_low[r])
            high[r] = product


@intrinsic
def _survey(typing: Any, high: Any, low: Any, steps: Any, result: Any) -> Any:
    """Store the sums of squares of a high line and a low line, in the first two of LANES doubles."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(builder)
        sums = [cgutils.alloca_once_value(builder, v.zero) for _ in range(2)]
        with cgutils.for_range(builder, arguments[2]) as loop:
            for address, total in zip(arguments, sums, strict=False):
                x = v.load(address, v.times(loop.index, 8 * LANES))
                builder.store(v.fma(x, x, builder.load(total)), total)
        v.store(v.sums([builder.load(total) for total in sums] + [v.zero] * (LANES - 2))[0], arguments[3])
        return context.get_dummy_value()

    return types.void(*[types.int64] * 4), emit


@intrinsic
def _power_of_two_below(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(64))
        return builder.bitcast(builder.and_(bits, bits.type(0x7FF << 52)), ir.DoubleType())

    return types.float64(types.float64), emit


@kernel
def _precise_gram(
    table: Ints,
    low_table: Ints,
    shift: Floats,
    rows: int,
    weighted: bool,
    tile: Floats,
    totals: Floats,
    notes: Floats,
) -> None:
    base, line, length = np.int64(tile.ctypes.data), 8 * tile.shape[2], tile.shape[2] - 8
    blocks, sums, gap = tile.shape[1] // 4, np.int64(totals.ctypes.data), tile.shape[1] * line
    # The rows of `notes`: each line's bound, three times that, and the size of its low part.
    bounds, triples = np.int64(notes.ctypes.data), np.int64(notes.ctypes.data) + 32 * blocks
    spare = base + 8 * length
    for start in range(0, rows, length):
        count = min(length, rows - start)
        steps, done = (count + LANES - 1) // LANES, 0
        for j in range(4 * blocks):
            notes[0, j] = 0.0
        _fill(table, bounds, start, count, base, line)  # zeros for a shift: it is subtracted exactly below
        if len(low_table):
            _fill(low_table, bounds, start, count, base + gap, line)
        else:
            for r in range(gap // 8):
                _doubles(base + gap)[r] = 0.0
        if weighted:
            root, root_low = _doubles(base), _doubles(base + gap)
            for r in range(count):
                weight = root[r]
                root[r] = np.sqrt(weight)
                root_low[r] = fma(-root[r], root[r], weight) / (2 * root[r] + 1e-300)
        for j in range(len(table)):
            at = base + j * line
            if j:
                _make_twofold(at, at + gap, shift[j - 1], base, base + gap, count, weighted)
            _survey(at, at + gap, steps, spare)
            notes[0, j] = 2 * _power_of_two_below(np.sqrt(_doubles(spare)[0]) * 1.0000001)
            notes[1, j] = 3 * notes[0, j]
            notes[2, j] = _doubles(spare)[1] + (notes[2, j - 1] if j % 4 else 0.0)
            notes[2, j | 3] = notes[2, j]
        for panel in range(0, blocks, PANEL):
            for i in range(panel, blocks):
                for j in range(panel, min(panel + PANEL, i + 1)):
                    ahead, step, last = _ahead(table, start + length, length, done)
                    total = sums + 256 * (i * (i + 1) // 2 + j)
                    block = (base + 4 * i * line, base + 4 * j * line, line, steps, total, ahead, step, last)
                    if notes[2, 4 * i + 3] + notes[2, 4 * j + 3] == 0:
                        _add_exact_block(block, (triples + 32 * i, bounds + 32 * j, gap))
                    else:
                        _add_twofold_block(block, (triples + 32 * i, bounds + 32 * j, gap))
                    done += 1


@kernel
def _unpack(totals: Floats, result: Floats) -> None:
    size = result.shape[1]
    for a in range((size + 3) // 4):
        for b in range(a + 1):
            block = a * (a + 1) // 2 + b
            for i in range(4 * a, min(4 * a + 4, size)):
                for j in range(4 * b, min(4 * b + 4, i + 1)):
                    high, low = totals[block, 0, 4 * (i % 4) + j % 4], totals[block, 1, 4 * (i % 4) + j % 4]
                    result[0, i, j] = result[0, j, i] = high + low
                    if len(result) > 1:
                        result[1, i, j] = result[1, j, i] = low - ((high + low) - high)
