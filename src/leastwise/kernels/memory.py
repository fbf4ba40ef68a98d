"""Where arrays lie in memory."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

import numpy as np

from leastwise.arrays import Floats


def aligned(
    shape: tuple[int, ...], make: Callable[..., Floats] = np.zeros, dtype: Any = np.float64
) -> Floats:
    """Of 8-byte numbers, starting on a cache line. Loads that straddle two are slow."""
    memory = make((count := prod(shape)) + 8, dtype)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + count].reshape(shape)


def aligned_rows(rows: int, columns: int) -> Floats:
    """An empty matrix, widened so that each row starts a cache line."""
    return aligned((rows, -(-columns // 8) * 8), np.empty)


@cache
def reuse_freed_memory() -> None:
    """Once it has freed an array this large, glibc keeps the pages of smaller ones for the next batch."""
    np.empty(28 * 2**20, np.uint8)
