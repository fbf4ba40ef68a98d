"""Sums within the levels of a category: what a Gram matrix of dummies would hold, without the dummies."""

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.kernels.gram import Tier
from leastwise.kernels.twofold import Real, Twofold, cut, power_of_two_above, rounded, twofold

_NONE = np.zeros((0, 0))


def grouped_sums(codes: Ints, size: int, scale: Real | None, lines: Real | None, tier: Tier) -> Real:
    """For each of `size` codes, the sum over its rows of scale · lines[j]. None stands for ones."""
    if lines is None and scale is None:
        counts = np.bincount(codes, minlength=size).astype(np.float64)[:, None]
        return Twofold(counts) if tier.precise else counts
    if lines is None:
        return grouped_sums(
            codes, size, None, twofold(scale)[None] if tier.precise else rounded(scale)[None], tier
        )
    if tier.compiled:
        from leastwise.kernels.grouped_compiled import add_grouped

        totals = np.zeros((size, 2, len(lines)))
        factor = (_NONE, _NONE) if scale is None else _planes(scale[None, :])
        add_grouped(np.require(codes, np.intp, ["C", "W"]), *factor, *_planes(lines), totals)
        sums = Twofold(totals[:, 0]) + totals[:, 1]
    else:
        sums = _sliced_sums(
            codes,
            size,
            lines if scale is None else (twofold(lines) if tier.precise else lines) * scale,
            2 if tier.precise else 1,
        )
    return sums if tier.precise else sums.high


def _planes(value: Real) -> tuple[Floats, Floats]:
    high = np.require(rounded(value), np.float64, ["C", "W"])
    return high, np.require(value.low, np.float64, ["C", "W"]) if isinstance(value, Twofold) else _NONE


def _sliced_sums(codes: Ints, size: int, lines: Real, count: int) -> Twofold:
    top = power_of_two_above(np.abs(rounded(lines)).max(axis=1, keepdims=True, initial=0.0))
    slices, remainders = cut(lines, top, 51 - len(codes).bit_length(), count)
    cells = (codes + size * np.arange(len(lines))[:, None]).ravel()
    sums = [np.bincount(cells, part.ravel(), size * len(lines)) for part in (*slices, remainders[-1])]
    return twofold(sum(sums[1:], Twofold(sums[0]))).reshape(len(lines), size).T
