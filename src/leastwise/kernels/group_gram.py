"""A double-double Gram matrix for each of many groups, each about its own first row."""

from functools import cache, partial

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.kernels.gram import Tier, chunks, gram
from leastwise.kernels.grouped import grouped_sums
from leastwise.kernels.threads import run_in_order, thread_count
from leastwise.kernels.twofold import Real, Twofold, rearranged, rounded, twofold

LANES = 4
_CHUNK_CELLS = 2**16
_THREAD_CELLS = 2**20
_PROBE = 1024


@cache
def places(size: int) -> Ints:
    """Where the high part of each entry is in a group's record; its low part is LANES further on.

    A record holds the lower triangle, with each row padded to whole vectors.
    """
    row, column = np.maximum.outer(*[np.arange(size)] * 2), np.minimum.outer(*[np.arange(size)] * 2)
    starts = np.append(0, np.cumsum(np.arange(size) // LANES + 1))
    return (starts[row] + column // LANES) * 2 * LANES + column % LANES  # type: ignore[no-any-return]


def record_length(size: int) -> int:
    return 2 * LANES * sum(row // LANES + 1 for row in range(size))


def unpacked(records: Floats, size: int) -> Twofold:
    return Twofold(records.take(places(size), axis=-1), records.take(places(size) + LANES, axis=-1))


def pack(grams: Twofold, records: Floats) -> None:
    i, j = np.tril_indices(size := grams.shape[-1])
    at = places(size)[i, j]
    records[:, at], records[:, at + LANES] = grams.high[:, i, j], grams.low[:, i, j]


def add_rows(
    codes: Ints,
    lines: Real,
    weights: Floats | None,
    shifting: Mask,
    state: tuple[Ints, Floats, Floats],
    compiled: bool,
) -> None:
    """Add each row of `lines`ᵀ to its group's count, and its products to the group's record.

    `state` is the counts, shifts and records. A new group takes its shift from its first row, in the
    columns that are `shifting`.
    """
    if len(lines) > 1 and _are_long(codes, _long_group(len(lines), compiled)):
        with np.errstate(all="ignore"):
            _add_long_groups(codes, lines, weights, shifting, *state, Tier(True, compiled))
        return
    if compiled:
        from leastwise.kernels.group_gram_compiled import add_rows_compiled

        none = np.zeros((0, 0))
        step = partial(
            add_rows_compiled,
            np.require(codes, np.intp, ["C", "W"]),
            np.require(rounded(lines), np.float64, ["C", "W"]),
            np.require(lines.low, np.float64, ["C", "W"]) if isinstance(lines, Twofold) else none,
            np.zeros(0) if weights is None else np.require(weights, np.float64, ["C", "W"]),
            shifting.astype(np.float64),
            *state,
        )
        # Threads with neighbouring groups would fight over cache lines, unless the rows come in runs.
        grain = 0 if np.count_nonzero(np.diff(codes[:256])) < 4 else 5
        many = len(codes) * state[2].shape[1] > _THREAD_CELLS and np.ptp(codes) >> grain > 0
        parts = 1 << (min(thread_count(), 8).bit_length() - 1) if many else 1
        list(run_in_order(partial(step, part, parts, grain) for part in range(parts)))
        return
    with np.errstate(all="ignore"):  # a group that overflows is found, and summed again by itself
        for rows in chunks(len(codes), max(_CHUNK_CELLS // len(lines) ** 2, 256)):
            _add_chunk(
                codes[rows], lines[:, rows], None if weights is None else weights[rows], shifting, *state
            )


def _long_group(size: int, compiled: bool) -> int:
    """The rows in a batch that repay a call for each group."""
    return 1500 if compiled else 5000 // size**2 + 8


def _are_long(codes: Ints, least: int) -> bool:
    """Whether the groups have this many rows, on average. A probe spares most counts that would say no."""
    most = len(codes) // least
    if not most or len(np.unique(codes[:: len(codes) // _PROBE + 1])) > most:
        return False
    return bool(np.count_nonzero(np.bincount(codes - codes.min())) <= most)


def _add_long_groups(
    codes: Ints,
    lines: Real,
    weights: Floats | None,
    shifting: Mask,
    counts: Ints,
    shifts: Floats,
    records: Floats,
    tier: Tier,
) -> None:
    """A group at a time, by the ordinary Gram kernel, which is several times faster than a row at a time."""
    if (codes[1:] < codes[:-1]).any():
        # NumPy sorts short integers by radix.
        order = np.argsort(codes.astype(np.min_scalar_type(len(counts))), kind="stable")
        codes, weights = codes.take(order), None if weights is None else weights.take(order)
        lines = rearranged(lambda part: part.take(order, axis=1), lines)
    starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    groups, sizes = codes[starts], np.diff(starts, append=len(codes))
    new = counts[groups] == 0
    shifts[groups[new]] = rounded(lines)[:, starts[new]].T * shifting
    counts[groups] += sizes
    runs = map(slice, starts.tolist(), (starts + sizes).tolist(), strict=True)
    grams = [
        gram([lines[1:, run].T], shifts[group, 1:], None if weights is None else weights[run], tier)
        for group, run in zip(groups.tolist(), runs, strict=True)
    ]
    own = records[groups]
    pack(unpacked(own, len(lines)) + rearranged(lambda *parts: np.array(parts), *grams), own)
    records[groups] = own


def _add_chunk(
    codes: Ints,
    lines: Real,
    weights: Floats | None,
    shifting: Mask,
    counts: Ints,
    shifts: Floats,
    records: Floats,
) -> None:
    groups, first, local = np.unique(codes, return_index=True, return_inverse=True)
    new = counts[groups] == 0
    shifts[groups[new]] = rounded(lines)[:, first[new]].T * shifting
    counts[groups] += np.bincount(local, minlength=len(groups))
    # Sums are exact relative to their largest term, so each group is first brought to the same size.
    Z, exponents = _below_one(twofold(lines) - shifts[codes].T, local, len(groups))
    i, j = np.tril_indices(len(lines))
    powers, scale = exponents[i] + exponents[j], None
    if weights is not None:
        scale, exponents = _below_one(weights[None], local, len(groups))
        powers, scale = powers + exponents, scale[0]
    sums = grouped_sums(local, len(groups), scale, Z[i] * Z[j], Tier(precise=True))
    rows, at = groups[:, None], places(len(lines))[i, j]
    total = rearranged(lambda part: np.ldexp(part, powers.T), sums) + Twofold(
        records[rows, at], records[rows, at + LANES]
    )
    records[rows, at], records[rows, at + LANES] = total.high, total.low


def _below_one(lines: Real, codes: Ints, size: int) -> tuple[Real, Ints]:
    largest = np.zeros(len(lines) * size)
    np.maximum.at(
        largest, (codes + size * np.arange(len(lines))[:, None]).ravel(), abs(rounded(lines)).ravel()
    )
    exponents = np.frexp(largest.reshape(len(lines), size))[1]
    by = -exponents[:, codes]
    return rearranged(lambda part: np.ldexp(part, by), lines), exponents
