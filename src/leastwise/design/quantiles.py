"""Exact quantiles of a stream, in one pass if it is short and in two if it is long."""

from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from leastwise.arrays import Floats

# A question about all the rows: it yields a step and a merge for each pass that it needs, and is sent the
# result.
type Inquiry[T] = Generator[tuple[Callable[[Any], Any], Callable[[Any, Any], Any]], Any, T]

_HELD_VALUES = 2**19


def quantiles(
    values: Callable[[Any], Floats], shares: Sequence[float], rows: int
) -> Inquiry[list[float] | None]:
    """R's default quantiles, or None if there are no values.

    The first pass keeps every `stride`-th value of each sorted batch. That brackets each wanted rank, and the
    second pass counts the values inside the brackets.
    """
    stride = 1 if rows <= _HELD_VALUES else 256

    def sketch(batch: Any) -> tuple[int, list[Floats]]:
        ordered = np.sort(values(batch))
        return len(ordered), [ordered[stride - 1 :: stride].copy()]

    count, pieces = yield sketch, lambda a, b: (a[0] + b[0], a[1] + b[1])
    if not count:
        return None
    marks = np.concatenate([[-np.inf], np.sort(np.concatenate(pieces)), [np.inf]])
    places = np.asarray(shares) * (count - 1)
    ranks = np.concatenate([np.floor(places), np.ceil(places)]).astype(np.intp)
    if stride == 1:
        found = marks[ranks + 1]
    else:
        lows = marks[np.clip((ranks - len(pieces) * (stride - 1)) // stride + 1, 0, len(marks) - 2)]
        highs = marks[np.minimum(ranks // stride + 1, len(marks) - 1)]

        def tally(batch: Any) -> list[tuple[int, Floats, Floats]]:
            x = np.sort(values(batch))
            spans = zip(x.searchsorted(lows), x.searchsorted(highs, "right"), strict=True)
            return [(start, *np.unique(x[start:stop], return_counts=True)) for start, stop in spans]

        tallies = yield tally, lambda a, b: [_add(*pair) for pair in zip(a, b, strict=True)]
        found = np.array(
            [
                x[counts.cumsum().searchsorted(rank - below, "right")]
                for rank, (below, x, counts) in zip(ranks, tallies, strict=True)
            ]
        )
    below, above = np.split(found, 2)
    part = places - np.floor(places)
    return np.where(below == above, below, (1 - part) * below + part * above).tolist()  # type: ignore[no-any-return]


def _add(a: tuple[int, Floats, Floats], b: tuple[int, Floats, Floats]) -> tuple[int, Floats, Floats]:
    values, codes = np.unique(np.concatenate([a[1], b[1]]), return_inverse=True)
    return a[0] + b[0], values, np.bincount(codes, np.concatenate([a[2], b[2]]), len(values))
