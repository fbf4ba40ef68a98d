"""The Gram matrix on a device, where a call costs as much as a million sums, so calls are few and large."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.device import RUN_CELLS, as_float64, beside, namespace, to_host
from leastwise.kernels.gram import CHUNK_ROWS, chunks
from leastwise.kernels.twofold import Real, Twofold, rearranged, rounded, sliced_square, two_sum, twofold

_PRECISE_SHARE = 2  # slices take many copies of a run, so it is this much shorter


def device_gram(panels: Sequence[Any], shift: Floats, weights: Floats | None, precise: bool) -> Real:
    """Each run of rows is a stack of chunks, so that plain sums are no longer than on the host."""
    xp, rows, size = namespace(panels[0]), panels[0].shape[0], len(shift) + 1
    if not rows:
        return Twofold(np.zeros((size, size))) if precise else np.zeros((size, size))
    moves = beside(np.append(0.0, shift), panels[0]) if shift.any() else None
    stacked = RUN_CELLS // (_PRECISE_SHARE if precise else 1) // (size * max(size, CHUNK_ROWS)) + 1
    even = rows - rows % CHUNK_ROWS
    total = None
    for run in (*chunks(even, stacked * CHUNK_ROWS), slice(even, rows)):
        if run.start == run.stop:
            continue
        Z = _shifted([panel[run, ...] for panel in panels], moves, precise)
        if weights is not None:
            Z = _roots(weights[run, None], panels[0], precise) * Z
        shape = -1, min(run.stop - run.start, CHUNK_ROWS), size
        Z = rearranged(lambda part, shape=shape: xp.reshape(part, shape), Z)
        part = _sum_in_pairs(sliced_square(Z.mT) if precise else Z.mT @ Z)
        total = part if total is None else twofold(total) + part
    return rearranged(to_host, total if precise else rounded(total))


def _shifted(parts: Sequence[Any], moves: Any, exact: bool) -> Real:
    """[1, parts] - moves, without writing into an array, which the array API does not promise."""
    xp, parts = namespace(parts[0]), [as_float64(part) for part in parts]
    columns = xp.concat([xp.ones_like(parts[-1][:, :1]), *parts], axis=1)
    if moves is None:
        return columns
    return Twofold(*two_sum(columns, -moves)) if exact else columns - moves


def _roots(weights: Floats, there: Any, exact: bool) -> Real:
    if exact:
        return rearranged(lambda part: beside(part, there), Twofold(weights).sqrt())
    return namespace(there).sqrt(beside(weights, there))


def _sum_in_pairs(stack: Real) -> Real:
    left_over = []
    while (count := stack.shape[0]) > 1:
        half = count // 2
        left_over += [stack[count - 1, ...]] if count % 2 else []
        stack = stack[:half, ...] + stack[half : 2 * half, ...]
    return sum(reversed(left_over), stack[0, ...])
