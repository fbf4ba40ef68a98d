"""Sums within the cells of crossed factors. Only cells that can have rows are held."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from leastwise import limits
from leastwise.arrays import Ints
from leastwise.design.plan import Slot
from leastwise.errors import LeastwiseError
from leastwise.kernels.gram import chunks
from leastwise.kernels.twofold import Real, rearranged, zeros_like
from leastwise.sources.levels import Order, joined

_RUN_CELLS = 2**14  # so that the temporaries of a double-double sum stay in the cache


class Key(NamedTuple):
    """Names the sums of weight × values, and of that × [1, dense columns] if `wide`, in each cell."""

    factors: tuple[int, ...]
    values: tuple[int, ...] = ()
    wide: bool = False

    @staticmethod
    def of(*slots: Slot, wide: bool = False) -> Key:
        factors = {factor for slot in slots for factor in slot.factors}
        return Key(tuple(sorted(factors)), tuple(sorted(s.value for s in slots if s.value is not None)), wide)


@dataclass(frozen=True, slots=True)
class Seen:
    """A factor's levels, in the order in which they were met."""

    names: Sequence[str]
    order: Order

    def merge(self, other: Seen) -> tuple[Seen, Ints | None]:
        """The levels of both, ours first, and where the other's now stand if they moved."""
        if self.names is other.names or self.names == other.names:
            return self, None
        names, moves = joined(self.names, other.names)
        check_levels(len(names))
        order: Order = self.order if self.order == other.order or not other.names else "text"
        return Seen(names, order if self.names else other.order), moves


@dataclass(frozen=True, slots=True)
class Table:
    shape: tuple[int, ...]  # the levels of each factor
    cells: Ints  # flat indices into that grid
    sums: Real  # a row for each cell

    def coordinates(self) -> tuple[Ints, ...]:
        return (
            (self.cells,)
            if len(self.shape) == 1
            else np.unravel_index(self.cells, [n or 1 for n in self.shape])
        )

    def moved(self, shape: tuple[int, ...], moves: Sequence[Ints | None]) -> Table:
        if shape == self.shape and all(move is None for move in moves):
            return self
        codes = [c if move is None else move[c] for c, move in zip(self.coordinates(), moves, strict=True)]
        return Table(shape, flatten(codes, shape), self.sums)

    def merge(self, other: Table) -> Table:
        if np.array_equal(self.cells, other.cells):
            return Table(self.shape, self.cells, self.sums + other.sums)
        cells, places = _held(np.concatenate([self.cells, other.cells]), self.shape)
        ours, theirs = np.split(places, [len(self.cells)])
        sums = zeros_like(self.sums, len(cells), self.sums.shape[1])
        sums[slice(len(ours)) if (ours == np.arange(len(ours))).all() else ours] = self.sums
        for run in chunks(len(theirs), _RUN_CELLS // sums.shape[1] + 1):
            sums[theirs[run]] = _rows(sums, theirs[run]) + other.sums[run]
        return Table(self.shape, cells, sums)


def _rows(sums: Real, at: Ints) -> Real:
    return rearranged(lambda part: part.take(at, axis=0), sums)


def check_levels(count: int) -> None:
    if count > limits.LEVELS:
        raise LeastwiseError(
            f"A factor has more than {limits.LEVELS:,} levels, which is the limit. Leave out columns that "
            "only name rows."
        )


def flatten(codes: Sequence[Ints], shape: tuple[int, ...]) -> Ints:
    if prod(shape) >= 2**62:
        raise LeastwiseError("The crossed factors have more than 4e18 cells. Cross fewer of them.")
    flat = codes[0].astype(np.intp, copy=False)
    for code, size in zip(codes[1:], shape[1:], strict=True):
        flat = flat * size + code
    return flat


def cells_of(codes: Sequence[Ints], shape: tuple[int, ...]) -> tuple[Ints, Ints]:
    """The cells to hold, and each row's place among them."""
    return _held(flatten(codes, shape), shape)


def _held(flat: Ints, shape: tuple[int, ...]) -> tuple[Ints, Ints]:
    if prod(shape) <= 4 * len(flat) + 256:
        return np.arange(prod(shape)), flat
    return np.unique(flat, return_inverse=True)
