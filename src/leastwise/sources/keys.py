"""The keys of groups: the values of one or more columns, numbered as they are met and then put in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.arrays import Ints, Mask
from leastwise.kernels.numbering import Numbering
from leastwise.sources.batch import Column, Kind, Labels, Numbers
from leastwise.sources.levels import Order, in_order, names_at

_MICROSECONDS = 86_400 * 10**6


@dataclass(frozen=True)
class Keys:
    """A row for each group."""

    kinds: dict[str, Kind]
    columns: dict[str, Numbers | Labels]

    def values(self, name: str, rows: Any = slice(None)) -> Any:
        """As an array of the type that the column had: whole numbers, dates, and so on."""
        column, kind = self.columns[name].take(rows), self.kinds[name]
        if isinstance(column, Labels):
            return np.array(column.levels, object)[column.codes]
        high, low = column.values, np.zeros(len(column.values)) if column.low is None else column.low
        if kind == "bool":
            return high != 0
        every: Any = self.columns[name]
        whole = (every.values == np.floor(every.values)).all() and abs(every.values).max() < 2.0**63
        if kind == "number":
            return high.astype(np.int64) + low.astype(np.int64) if whole else high
        days = np.floor(high)
        ticks = days.astype(np.int64) * _MICROSECONDS + np.rint((high - days + low) * _MICROSECONDS).astype(
            np.int64
        )
        return days.astype(np.int64).view("M8[D]") if whole and every.low is None else ticks.view("M8[us]")


class KeyBook:
    """Gives each row the number of its group. Text takes one word of a key, and a number takes two."""

    def __init__(self, kinds: Mapping[str, Kind], compiled: bool) -> None:
        self.kinds = dict(kinds)
        self._text = {name: _Levels() for name, kind in kinds.items() if kind == "text"}
        self._words = 2 * len(kinds) - len(self._text)
        self._numbering = Numbering(self._words, compiled)

    @staticmethod
    def of(keys: Keys, compiled: bool) -> tuple[KeyBook, Ints]:
        """A book of these keys, and the group that each of its numbers stands for, with -1 last."""
        book = KeyBook(keys.kinds, compiled)
        return book, np.append(np.argsort(book.codes(keys.columns, add=True)), -1)

    def __len__(self) -> int:
        return self._numbering.count

    def codes(self, columns: Mapping[str, Column], add: bool) -> Ints:
        """-1 for a key that is missing, or new and not to be added. Only look-ups may run side by side."""
        gaps = missing_keys(columns, list(self.kinds))
        if gaps is None:
            return self._numbering.codes(self._as_words(columns, add), add)
        codes = np.full(len(gaps), -1, np.intp)
        present = {name: columns[name].take(~gaps) for name in self.kinds}
        codes[~gaps] = self._numbering.codes(self._as_words(present, add), add)
        return codes

    def in_order(self) -> tuple[Keys, Ints]:
        """The keys, sorted as the levels of a factor are, and the number that each had."""
        words, ranks, columns = iter(self._numbering.keys.T), list[Any](), dict[str, Column]()
        for name in self.kinds:
            if name in self._text:
                columns[name] = labels = self._text[name].ordered(next(words))
                ranks.append(labels.codes)
            else:
                high, low = next(words).view(np.float64), next(words).view(np.float64)
                columns[name] = Numbers(high, low if low.any() else None)
                ranks += [high, low] if low.any() else [high]
        order = np.lexsort(ranks[::-1]) if len(ranks) > 1 else np.argsort(ranks[0])
        return Keys(self.kinds, {name: column.take(order) for name, column in columns.items()}), order

    def _as_words(self, columns: Mapping[str, Column], add: bool) -> Ints:
        first = columns[next(iter(self.kinds))]
        words = np.zeros(
            (self._words, len(first.codes if isinstance(first, Labels) else first.values)), np.int64
        )
        lines = iter(words)
        for name in self.kinds:
            column = columns[name]
            if isinstance(column, Labels):
                next(lines)[:] = self._text[name].numbers(column, add).take(column.codes)
                continue
            for part in (column.values, column.low):
                line = next(lines).view(np.float64)
                if part is not None:
                    np.add(part, 0.0, out=line)  # which makes −0 and 0 one key
        return words


def missing_keys(columns: Mapping[str, Column], names: Sequence[str]) -> Mask | None:
    """The rows with a gap in any of the named columns; None if there are none."""
    own = [columns[name] for name in names]
    gaps = np.logical_or.reduce([c.codes < 0 if isinstance(c, Labels) else np.isnan(c.values) for c in own])
    return gaps if gaps.any() else None


class _Levels:
    """Those of one column, across batches."""

    def __init__(self) -> None:
        self.index: dict[str, int] = {}
        self.order: Order | None = None
        self._last: tuple[Sequence[str], Ints] = (), np.zeros(0, np.int64)

    def numbers(self, labels: Labels, add: bool) -> Ints:
        last, index = self._last, self.index
        if last[0] is not labels.levels:  # the batches of a frame share one list of levels
            if add and labels.levels:
                self.order = labels.order if self.order in (None, labels.order) else "text"
            found = [
                index.setdefault(level, len(index)) if add else index.get(level, -1)
                for level in labels.levels
            ]
            last = self._last = labels.levels, np.array(found, np.int64)
        return last[1]

    def ordered(self, numbers: Ints) -> Labels:
        """With only the levels that are used."""
        names = list(self.index)
        used = in_order(np.flatnonzero(np.bincount(numbers)), names, self.order or "text")
        ranks = np.zeros(len(names), np.intp)
        ranks[used] = np.arange(len(used))
        return Labels(ranks[numbers], names_at(used, names), "given")
