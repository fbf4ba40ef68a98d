"""Labels from a file: cleaned, and checked for ones that differ only in how they were typed."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from operator import not_
from typing import Any

import numpy as np

from leastwise import limits
from leastwise.errors import LeastwiseError, quoted
from leastwise.sources.batch import Labels
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.spellings import clean
from leastwise.sources.levels import Numerals, Pooled


class LabelBook:
    """The labels met so far in each column, across blocks and files. Threads may share it."""

    def __init__(self, options: ReadOptions) -> None:
        self.case = options.label_case
        self.missing = {"", *map(clean, options.na or ())}
        numerals = (Numerals.of([cell]) for cell in self.missing)
        self.missing_numbers = [each.values[0] for each in numerals if each]
        self.spellings: dict[str, dict[str, str]] = {}
        self.pools: dict[str, dict[str, str]] = {}  # one string for each label that is known to be tidy

    def tidy(self, labels: Labels, column: str, place: Callable[[int], str]) -> Labels:
        if (levels := self._if_tidy(labels.levels, column)) is not None:
            return replace(labels, levels=levels)
        labels = self._respelled(labels)
        if self.case is None:
            self._check(labels, column, place)
        return labels

    def _if_tidy(self, levels: Sequence[str], column: str) -> Sequence[str] | None:
        """A quick look, which spares most batches the slow way. It may say no needlessly."""
        if isinstance(levels, Numerals):
            return None if any(number in levels.values for number in self.missing_numbers) else levels
        pool = self.pools.setdefault(column, {})
        if len(pool) > limits.LEVELS:
            return None
        known: list[Any] = list(map(pool.get, levels))
        for code in compress(range(len(known)), map(not_, known)):
            level = levels[code]
            if level != self._spelling(level) or (
                self.case is None and self._first_met(column, level) != level
            ):
                return None
            known[code] = pool.setdefault(level, level)
        return Pooled(known, pool)

    def _spelling(self, level: str) -> str | None:
        level = clean(level)
        return None if level in self.missing else _fold(level) if self.case == "merge" else level

    def _first_met(self, column: str, level: str) -> str:
        """The column's first label that differs from this one only in case or form, or else itself."""
        if level.isdecimal():
            return level
        seen = self.spellings.setdefault(column, {})
        record = seen.setdefault if len(seen) < limits.LEVELS else seen.get
        return record(_fold(level), level)

    def _respelled(self, labels: Labels) -> Labels:
        kept = list(map(self._spelling, labels.levels))
        if kept != labels.levels:
            distinct = dict.fromkeys(level for level in kept if level is not None)
            numbers: dict[str | None, int] = {level: n for n, level in enumerate(distinct)}
            codes = np.array([numbers.get(level, -1) for level in [*kept, None]], np.int32)
            labels = Labels(codes[labels.codes], list(distinct), labels.order)
        return labels

    def _check(self, labels: Labels, column: str, place: Callable[[int], str]) -> None:
        for code, level in enumerate(labels.levels):
            if (other := self._first_met(column, level)) != level:
                rows = np.flatnonzero(labels.codes == code)
                if other in labels.levels:  # point at the rarer spelling, which is likely the slip
                    others = np.flatnonzero(labels.codes == labels.levels.index(other))
                    if len(others) < len(rows):
                        rows, level, other = others, other, level
                if len(rows):
                    raise LeastwiseError(
                        f"{place(int(rows[0]))}, column {quoted(column)}: the labels {quoted(level)} and "
                        f"{quoted(other)} differ only in case or form. Fix the cell, or pass "
                        "--label-case merge to make them one level, or --label-case keep to leave them apart."
                    )


def _fold(label: str) -> str:
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).replace("’", "'").replace("–", "-")
    return " ".join(label.casefold().split())
