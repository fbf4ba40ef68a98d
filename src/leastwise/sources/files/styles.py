"""What a column of text cells holds, and in which style, judged from its first rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwise.sources.batch import Kind, Numbers
from leastwise.sources.files.date_cells import (
    has_year_first,
    may_be_date,
    order_of,
    read_dates,
    read_formatted,
    starts_as_date,
)
from leastwise.sources.files.number_cells import guess_unit, read_numbers
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.spellings import BLANKS, MISSING, TRUTH

_GLANCED_CELLS = 12
_JUDGED_CELLS = 300
_MANY_NUMBERS = 10
_SLIPS = 2  # cells, or else one in a hundred
_MARKS = (".", ",")
_UNDER_ONE = r"^[^0-9]*0[.,]"
_LETTERED = r"[a-df-zA-DF-Z].*[0-9]"
_MAY_BE_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"


@dataclass(frozen=True)
class Style:
    kind: Kind | None  # None while no cell has shown it
    readings: tuple[str, ...] = ()  # the decimal marks, or the orders of day and month, that fit best
    unit: str = ""
    plain: bool = False  # whether every cell is a number as a program would write it
    leaning: str = ""  # a mark shown by so few cells that they may be slips
    whole: bool = False  # whether no cell has a point, so that either mark reads them alike
    grouped: bool = False  # whether points look like those of thousands, as in 2.110 beside 896

    @property
    def reading(self) -> str | None:
        """The only one that fits."""
        return self.readings[0] if len(self.readings) == 1 else None


def guess_style(cells: pl.Series, plain: pl.Series, options: ReadOptions, hint: str | None = None) -> Style:
    """A column that is mostly numbers is numeric, so that a typo gets named.

    `plain` is the cells cast to floats, or else to null. `hint` is the column's reading in an earlier file.
    """
    if cells.null_count():
        cells, plain = cells.drop_nulls(), plain.filter(cells.is_not_null())
    if options.date_format and _count(read_formatted(cells, options.date_format)) > len(cells) / 2:
        return Style("date", _date_orders(cells, options, hint))
    if len(cells) and not plain.null_count():
        return replace(_point_evidence(cells), plain=True)
    odd = cells.filter(plain.is_null()).unique(maintain_order=True)
    words = odd.head(_JUDGED_CELLS).to_list()
    gaps = [word for word in words if word.strip().lower() in MISSING]
    if gaps:
        cells = cells.filter(~cells.is_in(gaps))
        words = [word for word in words if word not in gaps]
    if not len(cells):
        return Style(None)
    if not words:
        return _point_evidence(cells)
    words = [word.strip(BLANKS) for word in words]
    if _is_boolean(set(words), any(gap.strip() for gap in gaps)):
        digits = plain.drop_nulls()
        if digits.is_in([0.0, 1.0]).all():
            return Style("bool")
    digitless = not any(character.isdigit() for word in words for character in word[:60])
    if digitless and plain.null_count() == len(plain):
        return Style("text")
    unit = guess_unit(words, plain.null_count() / len(plain))
    none_plain = plain.null_count() == len(plain)
    if unit or not none_plain or not _are_lettered(words, odd):
        # Labels repeat, so where no cell is a plain number the distinct ones are tried first.
        few = none_plain and 4 * len(odd) < len(cells)
        numbers = {mark: read_numbers(odd if few else cells, mark, unit) for mark in _MARKS}
        if few and any(map(_count, numbers.values())):
            numbers = {mark: read_numbers(cells, mark, unit) for mark in _MARKS}
        marks, count = _best(list(numbers), numbers.__getitem__)
        if 2 * count >= len(cells) or _distinct(numbers[marks[0]]) >= max(_MANY_NUMBERS, 2 * len(odd)):
            return replace(_mark_evidence(cells, numbers, marks), unit=unit)
    if 2 * sum(map(may_be_date, words)) >= len(words):
        orders = _date_orders(cells, options, hint)
        if 2 * _count(read_dates(cells, orders[0])) >= len(cells):
            return Style("date", orders)
        if all(map(starts_as_date, words)):  # with a time that only --date-format can explain
            return Style("date", orders)
    return Style("text")


def _are_lettered(first: list[str], distinct: pl.Series) -> bool:
    """Whether every cell is a code such as A12, which no number without a unit can be."""
    if not all(re.search(_LETTERED, word[:100]) for word in first):
        return False
    return len(distinct) <= _JUDGED_CELLS or bool(distinct.str.contains(_LETTERED).all())


def _point_evidence(cells: pl.Series) -> Style:
    """Of plain numbers, 1.5 and 0.125 show that the point is decimal; 12 and 1.250 do not."""
    first = [cell for cell in cells.slice(0, _GLANCED_CELLS).to_list() if "." in cell]
    if not _may_be_slips(sum(not re.match(_MAY_BE_THOUSANDS, cell) for cell in first), _JUDGED_CELLS):
        return Style("number", (".",))  # as the first cells of most columns show, without a search
    pointed = cells.filter(cells.str.contains(".", literal=True))
    if not len(pointed):
        return Style("number", _MARKS, whole=True)
    for stretch in (pointed.head(_JUDGED_CELLS), pointed):
        doubtful = int(stretch.str.contains(_MAY_BE_THOUSANDS).sum())
        if not _may_be_slips(len(stretch) - doubtful, doubtful) or stretch.str.contains(_UNDER_ONE).any():
            return Style("number", (".",))
    if doubtful < len(pointed):
        return Style("number", _MARKS, leaning=".")
    # A program keeps the last zero of 2.110 only if it also writes 896.000.
    hundreds = cells.str.contains("^-?[0-9]{3}$").any() and not cells.str.contains("^-?[0-9]{4}").any()
    return Style("number", _MARKS, grouped=hundreds and pointed.str.ends_with("0").any())


def _mark_evidence(cells: pl.Series, numbers: Mapping[str, Numbers], best: tuple[str, ...]) -> Style:
    """One 1,5 or 12,45 must not turn every 1.250 into 1250, or every 1,250 into 1.25."""
    if len(best) > 1:
        return Style("number", best)
    (mark,) = best
    chosen, other = numbers[mark].values, numbers["," if mark == "." else "."].values
    doubtful = (chosen < other) | (chosen > other)
    if not _may_be_slips(int((np.isnan(other) & ~np.isnan(chosen)).sum()), int(doubtful.sum())):
        return Style("number", best)
    agreeing = mark in cells[int(doubtful.argmax())]  # the doubtful cells use it too
    if cells.str.contains("[.,][0-9]{3}[.,]").any() or (agreeing and cells.str.contains(_UNDER_ONE).any()):
        return Style("number", best)
    return Style("number", _MARKS, leaning=mark if agreeing else "")


def _may_be_slips(telling: int, doubtful: int) -> bool:
    """Whether the cells that fit one mark are too few to decide those that fit both."""
    return telling < doubtful and telling <= max(_SLIPS, doubtful / 100)


def _is_boolean(words: set[str], has_gaps: bool) -> bool:
    """A tidy yes/no column stays text, which fits the same and keeps its own words as levels."""
    lower = {word.lower() for word in words}
    if not lower <= TRUTH.keys():
        return False
    if lower & {"true", "false"}:
        return True
    return len({TRUTH[word] for word in lower}) == 2 and (has_gaps or len(words) > 2)


def _date_orders(cells: pl.Series, options: ReadOptions, hint: str | None) -> tuple[str, ...]:
    given = order_of(options.date_format or "")
    if given:
        return (given,)
    first = str(cells[0]).strip()
    if has_year_first(cells):
        return ("dmy", "mdy")  # the year comes first, so nothing has been shown
    distinct = cells.unique()
    orders, _ = _best(("dmy", "mdy", "ymd"), lambda order: read_dates(distinct, order))
    if "dmy" in orders and first[:3].rstrip("0123456789").endswith("."):
        return (hint if hint and hint in orders else "dmy",)  # dates with dots usually put the day first
    if "/" in first and len(orders) > 1:
        return tuple(order for order in orders if order != "ymd")
    return orders


def _best(readings: Sequence[str], read: Callable[[str], Numbers]) -> tuple[tuple[str, ...], int]:
    """The readings that fit the most cells, and how many they fit."""
    counts = {reading: _count(read(reading)) for reading in readings}
    most = max(counts.values())
    return tuple(reading for reading, count in counts.items() if count == most), most


def _count(numbers: Numbers) -> int:
    return int(np.count_nonzero(~np.isnan(numbers.values)))


def _distinct(numbers: Numbers) -> int:
    return pl.Series(numbers.values).drop_nans().n_unique()
