"""The names of a factor's levels: how they are ordered, found and joined."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np

from leastwise.arrays import Ints

type Order = Literal["text", "number", "given"]


class Numerals(Sequence[str]):
    """Levels that are whole numbers, such as IDs. There may be millions, so they are spelled on demand."""

    def __init__(self, values: Ints) -> None:
        self.values = values

    @staticmethod
    def of(names: Sequence[str]) -> Numerals | None:
        """None unless each name is a whole number in its usual spelling."""
        try:
            numerals = Numerals(np.fromiter(map(int, names), np.int64, len(names)))
        except ValueError, OverflowError:
            return None
        return numerals if list(numerals) == names else None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, at: Any) -> Any:
        return Numerals(self.values[at]) if isinstance(at, slice | np.ndarray) else str(self.values[at])

    def __iter__(self) -> Iterator[str]:
        return map(str, self.values.tolist())

    @cached_property
    def order(self) -> Ints:
        return self.values.argsort(kind="stable")  # which is quick on a few sorted runs

    def find(self, others: Numerals) -> Ints:
        """Where each of the others stands among these; the position after the last if it is absent."""
        ordered, count = np.append(self.values[self.order], 0), len(self)
        ranks = np.empty(len(others), np.intp)  # a search in order stays in the cache
        ranks[others.order] = ordered[:count].searchsorted(others.values[others.order])
        return np.where(ordered[ranks] == others.values, np.append(self.order, count)[ranks], count)


class Pooled(list[str]):
    """Levels whose strings all come from one pool, so that addresses tell them apart without hashing."""

    def __init__(self, names: Sequence[str], pool: object, addresses: Ints | None = None) -> None:
        super().__init__(names)
        self.pool = pool
        self.addresses = Numerals(
            np.fromiter(map(id, names), np.int64, len(names)) if addresses is None else addresses
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # addresses mean nothing in another process


def joined(ours: Sequence[str], theirs: Sequence[str]) -> tuple[Sequence[str], Ints]:
    """The levels of both, ours first, and where theirs then stand."""
    if isinstance(ours, Numerals) and isinstance(theirs, Numerals):
        return _joined_numerals(ours, theirs)
    if isinstance(ours, Pooled) and isinstance(theirs, Pooled) and ours.pool is theirs.pool:
        both, moves = _joined_numerals(ours.addresses, theirs.addresses)
        new = compress(theirs, (moves >= len(ours)).tolist())
        return ours if len(both) == len(ours) else Pooled([*ours, *new], ours.pool, both.values), moves
    index = dict(zip(ours, range(len(ours)), strict=True))
    moves = np.array([index.setdefault(name, len(index)) for name in theirs], np.intp)
    return list(index), moves


def _joined_numerals(ours: Numerals, theirs: Numerals) -> tuple[Numerals, Ints]:
    moves = ours.find(theirs)
    new = np.flatnonzero(moves == len(ours))
    moves[new] += np.arange(len(new))
    return Numerals(np.concatenate([ours.values, theirs.values[new]])) if len(new) else ours, moves


def in_order(codes: Ints, names: Sequence[str], order: Order) -> Ints:
    """Some codes, sorted as their levels are."""
    if order == "given":
        return codes
    if order == "number" and isinstance(names, Numerals):
        return codes[names.values[codes].argsort(kind="stable")]
    key = names.__getitem__ if order == "text" else lambda code: (float(names[code]), names[code])
    return np.array(sorted(codes.tolist(), key=key), np.intp)


def names_at(codes: Ints, names: Sequence[str]) -> list[str]:
    return list(names[codes]) if isinstance(names, Numerals) else [names[code] for code in codes.tolist()]
