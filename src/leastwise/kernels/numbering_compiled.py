"""The hash table behind `Numbering`: open addressing, never more than half full."""

import numpy as np

from leastwise.arrays import Ints
from leastwise.kernels.jit import kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_HALF = np.uint64(32)


@kernel
def look_up(words: Ints, slots: Ints, keys: Ints, count: int, add: bool, codes: Ints) -> int:
    width, mask = len(words), np.uint64(len(slots) - 1)
    hashes = np.zeros(len(codes), np.uint64)
    for j in range(width):
        for row in range(len(codes)):
            mixed = hashes[row] ^ np.uint64(words[j, row])
            mixed = (mixed ^ (mixed >> _HALF)) * _ODD
            mixed = (mixed ^ (mixed >> _HALF)) * _ODD
            hashes[row] = mixed ^ (mixed >> _HALF)
    # Most keys are in their first slot. These loops have no branch, so their cache misses overlap.
    misses = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        guess = slots[hashes[row] & mask]
        codes[row], misses[row] = max(guess, 0), guess < 0
    for j in range(width):
        for row in range(len(codes)):
            misses[row] |= keys[np.uint64(codes[row]), j] ^ words[j, row]
    left, total = np.empty(len(codes) + 1, np.uint32), 0
    for row in range(len(codes)):
        left[np.uint64(total)] = row
        total += misses[row] != 0
    for k in range(total):
        row = int(left[k])
        at = hashes[row] & mask
        code = slots[at]
        while code >= 0:
            different = 0
            for j in range(width):
                different |= keys[code, j] ^ words[j, row]
            if not different:
                break
            at = (at + np.uint64(1)) & mask
            code = slots[at]
        if code < 0 and add:
            code = slots[at] = count
            for j in range(width):
                keys[code, j] = words[j, row]
            count += 1
        codes[row] = code
    return count
