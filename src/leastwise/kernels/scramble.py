"""A hash of whole numbers, for choices that must look random and yet never change."""

import numpy as np

from leastwise.arrays import Ints


def scramble(values: Ints, seed: int = 0) -> Ints:
    """SplitMix64, so that a seed means the same in every version of NumPy."""
    x = values.astype(np.uint64) + np.uint64(seed * 0xD1342543DE82EF95 % 2**64)
    x = x * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> np.uint64(31)))
