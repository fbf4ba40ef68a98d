"""The cells of one table to columns of the kinds asked for, or an error that names the cell."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from shlex import quote

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError, printable, quoted
from leastwise.sources.batch import Column, Kind, Labels, Numbers
from leastwise.sources.files.date_cells import has_year_first, read_dates, read_formatted
from leastwise.sources.files.inputs import InputFile
from leastwise.sources.files.labels import LabelBook
from leastwise.sources.files.layout import JUDGED_COLUMNS, LAYOUT_ROWS
from leastwise.sources.files.number_cells import read_numbers
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.spellings import BLANKS, MISSING, TRUTH, is_value, is_word
from leastwise.sources.files.styles import Style, guess_style
from leastwise.sources.files.table import Chunk, Table, as_floats, may_have_lost_digits
from leastwise.sources.polars_columns import column_of, kind_of

_NOUNS = {"number": "a number", "date": "a date", "bool": "true or false"}
_TWO_MARKS = 'has two readings: a fraction, or thousands. Pass --decimal "." or --decimal ",".'
_TWO_ORDERS = (
    "has two readings, since the order of day, month and year does not show. Pass --date-format, such as "
    "%d/%m/%Y for day first or %m/%d/%Y for month first."
)
_DIGIT_DATE = r"^(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]$"
_ORDER_NOTES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


# Given a file, a column and its kind, the one reading that other rows show.
type Settle = Callable[[InputFile, str, Kind], str | None]


class ColumnReader:
    def __init__(
        self,
        table: Table,
        options: ReadOptions,
        hints: Mapping[str, str | None] | None = None,
        settle: Settle | None = None,
    ) -> None:
        """`hints` are an earlier file's readings, by casefolded name. They decide what is left open."""
        self.table, self.options, self.hints, self.settle = table, options, hints or {}, settle
        self.styles: dict[str, Style] = {}
        self._head_floats: dict[str, pl.Series] = {}  # of plain columns, as cast to judge them
        self.na = [cell.strip() for cell in options.na or ()]
        self.na_values = self.na and pl.Series(self.na).cast(pl.Float64, strict=False).drop_nulls().to_list()

    def style(self, name: str) -> Style:
        if name not in self.styles:
            self.styles[name] = self.judge(self.table.head.frame[name], is_head=True)
        return self.styles[name]

    def judge(self, cells: pl.Series, is_head: bool = False) -> Style:
        if cells.dtype != pl.String:
            return Style(None if cells.dtype == pl.Null else kind_of(cells.dtype))
        cells = self._without_na(cells)
        floats = cells.cast(pl.Float64, strict=False)
        style = guess_style(cells, floats, self.options, self.hints.get(cells.name.casefold()))
        if is_head and style.plain and not self.table.native and not may_have_lost_digits(floats):
            self._head_floats[cells.name] = floats
        return style if style.kind == "date" or not self.table.native else replace(style, kind="text")

    def is_plain(self, name: str) -> bool:
        """Whether a cell that Polars can parse as a float means that float."""
        return self.style(name).plain and self._marks(name, commas=False) == (".",)

    def likely_mark(self, name: str) -> str:
        """The column's decimal mark, where a guess does no harm."""
        style = self.style(name)
        return "." if style.plain and not self.options.decimal else self._marks(name, commas=True)[0]

    def reading(self, name: str) -> str | None:
        """The column's order of day and month, or its decimal mark if that is a comma."""
        style = self.style(name)
        if style.kind != "number" or self.table.head.frame[name].dtype != pl.String:
            return style.reading
        return "," if self._marks(name, commas=not style.plain) == (",",) else None

    def read(self, chunk: Chunk, name: str, kind: Kind, book: LabelBook) -> Column:
        cells = chunk.frame[name]
        if kind == "text":
            return book.tidy(self._labels(cells), name, chunk.place)
        if cells.dtype == pl.String and kind == "number":
            cells = self._plain_floats(cells, chunk)
        if kind_of(cells.dtype) != "text" or cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
            numbers = column_of(cells, kind)
            assert isinstance(numbers, Numbers)
        else:
            numbers = self._parse(self._without_na(cells.cast(pl.String)), kind, chunk)
        if self.na_values and kind == "number":
            return replace(
                numbers, values=np.where(np.isin(numbers.values, self.na_values), np.nan, numbers.values)
            )
        return numbers

    def notes(self, name: str) -> list[str]:
        """What was assumed about a column's style."""
        style, cells = self.style(name), self.table.head.frame[name]
        if cells.dtype != pl.String:
            return []
        notes = [f"{quoted(name)} is in {printable(style.unit)}"] if style.unit else []
        if style.kind == "date" and not self.options.date_format:
            if style.reading:
                notes.append(f"dates in {quoted(name)} are {_ORDER_NOTES[style.reading]}")
            if not cells.str.contains("[0-9]{4}").any():
                notes.append("two-digit years are 1969 to 2068")
        elif style.kind == "number" and self.options.decimal is None:
            commas = not style.plain and _has_comma(cells)
            doubtful = style.readings != (".",) and (commas or (not style.whole and _has_point(cells)))
            if doubtful and self._marks(name, commas) == (",",):
                notes.append("decimal commas" if commas else "points between thousands")
            elif commas:
                notes.append("commas between thousands")
        if style.plain and _are_digit_dates(cells):
            notes.append(f"{quoted(name)} is read as numbers (for dates, pass --date-format %Y%m%d)")
        return notes

    def _plain_floats(self, cells: pl.Series, chunk: Chunk) -> pl.Series:
        """The cells as floats where a cast is all that they need, or else as they are."""
        name, head = cells.name, self.table.head
        style = self.style(name)
        if chunk is head and name in self._head_floats and (style.whole or self.is_plain(name)):
            return self._head_floats[name]
        return as_floats(cells) if not head.last and self.is_plain(name) else cells

    def _without_na(self, cells: pl.Series) -> pl.Series:
        return cells.set(cells.str.strip_chars().is_in(self.na).fill_null(False), None) if self.na else cells

    def _labels(self, cells: pl.Series) -> Labels:
        numeric = cells.dtype == pl.String and self.style(cells.name).kind == "number"
        if numeric and (whole := _whole_numbers(cells)) is not None:
            cells, numeric = whole, False
        elif numeric:  # codes: NA is still missing, and 3.0 is 3
            cells = self._without_na(cells).str.strip_chars(BLANKS).str.replace(r"^(-?[0-9]+)\.00?$", "${1}")
            cells = cells.set(_is_missing(cells).fill_null(False), None)
        labels = column_of(cells, "text")
        assert isinstance(labels, Labels)
        if numeric:
            known = pl.Series(labels.levels, dtype=pl.String).cast(pl.Float64, strict=False)
            if not known.null_count() and known.is_finite().all():
                return replace(labels, order="number")
        return labels

    def _parse(self, cells: pl.Series, kind: Kind, chunk: Chunk) -> Numbers:
        name = cells.name
        style = self.style(name)
        if kind == "bool":
            words = cells.str.strip_chars(BLANKS).str.to_lowercase()
            truth = {**TRUTH, "1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}
            numbers = Numbers(words.replace_strict(truth, default=None, return_dtype=pl.Float64).to_numpy())
        elif kind == "date":
            numbers = self._dates(cells, chunk)
        elif style.kind == "bool":
            return self._parse(cells, "bool", chunk)
        else:
            commas = not (style.plain and self.table.head.last) and _has_comma(cells)
            whole = style.plain and len(style.readings) > 1 and not commas and not _has_point(cells)
            marks = (".",) if whole else self._marks(name, commas)  # whole numbers read alike with either
            numbers = self._only_reading(
                cells, "number", marks, lambda mark: read_numbers(cells, mark, style.unit), chunk
            )
        self._check_gaps(cells, numbers, kind, chunk)
        return numbers

    def _dates(self, cells: pl.Series, chunk: Chunk) -> Numbers:
        if self.options.date_format:
            numbers = read_formatted(cells, self.options.date_format)
            if np.count_nonzero(np.isnan(numbers.values)) == cells.null_count():
                return numbers
        style = self.style(cells.name)
        orders = style.readings if style.kind == "date" else ("dmy", "mdy")
        if len(orders) > 1 and has_year_first(cells):
            orders = orders[:1]
        found = self._only_reading(cells, "date", orders, lambda order: read_dates(cells, order), chunk)
        return _either(numbers, found) if self.options.date_format else found

    def _only_reading(
        self,
        cells: pl.Series,
        kind: Kind,
        readings: Sequence[str],
        read: Callable[[str], Numbers],
        chunk: Chunk,
    ) -> Numbers:
        """Each cell in whichever reading fits it. Where two give different values, other rows must decide."""
        numbers = read(readings[0])
        for reading in readings[1:]:
            other = read(reading)
            differ = np.flatnonzero((numbers.values < other.values) | (numbers.values > other.values))
            if len(differ):
                shown = self.settle(self.table.file, cells.name, kind) if self.settle else None
                if shown is None or shown not in readings:
                    raise _cell_error(
                        cells, int(differ[0]), chunk, _TWO_ORDERS if kind == "date" else _TWO_MARKS
                    )
                self.styles[cells.name] = replace(self.style(cells.name), kind=kind, readings=(shown,))
                return read(shown)
            numbers = _either(numbers, other)
        return numbers

    def _marks(self, name: str, commas: bool) -> tuple[str, ...]:
        """The decimal marks that the column may have. `commas` is whether the cells in hand hold any."""
        style, sep = self.style(name), self.table.sep
        if self.table.has_real_numbers(name) and not commas and style.readings != (",",):
            return (".",)
        if self.options.decimal:
            return (self.options.decimal,)
        if style.kind == "number" and style.reading:
            return style.readings
        hint = self.hints.get(name.casefold())
        shown = self._marks_beside(name) or {mark for mark in ".," if mark == hint}
        if shown == {"."} or (shown == {","} and (commas or sep != ",")):
            return tuple(shown)
        european = sep == ";" or style.unit in ("€", "EUR") or style.grouped or self._marks_beside(name)
        if style.unit in ("$", "£") or (not european and (not commas or sep in (",", None))):
            return (".",)
        return (style.leaning,) if style.leaning else (".", ",")

    def _marks_beside(self, name: str) -> set[str]:
        """The marks that other columns are seen to have, or else lean to."""
        shown, leanings = self._marks_shown
        return shown or {mark for other, mark in leanings.items() if other != name}

    @cached_property
    def _marks_shown(self) -> tuple[set[str], dict[str, str]]:
        styles = {name: self.style(name) for name in self.table.head.frame.columns[:JUDGED_COLUMNS]}
        written = (
            style for name, style in styles.items() if not (style.plain and self.table.has_real_numbers(name))
        )
        numeric = [style for style in written if style.kind == "number"]
        shown = {style.reading for style in numeric if style.reading}
        return shown, {name: style.leaning for name, style in styles.items() if style.leaning}

    def _check_gaps(self, cells: pl.Series, numbers: Numbers, kind: Kind, chunk: Chunk) -> None:
        """Every cell that gave no value must be a spelling of "missing"."""
        gaps = np.isnan(numbers.values)
        if np.count_nonzero(gaps) == cells.null_count():
            return
        rows = np.flatnonzero(gaps)
        bad = (~_is_missing(cells.gather(rows))).arg_true()
        if not len(bad):
            return
        row = int(rows[bad[0]])
        cell, style = str(cells[row]).strip(), self.style(cells.name)
        remedy = f"Fix the cell, or pass --na {_argument(cell)} to read it as missing"
        if kind == "date":
            remedy += ", or --date-format to say how dates are written"
        elif any(not np.isnan(read_numbers(cells[row : row + 1], mark).values[0]) for mark in ".,"):
            remedy = (
                f"It is not written like the rest of the column. {remedy}, or set the mark with --decimal"
            )
        if style.kind != "text":
            remedy += f", or --categorical {_argument(cells.name)} if the column holds labels"
        if self._may_be_header(int(chunk.lines[row])):
            remedy += f". If this line names the columns, pass --skip {chunk.lines[row] - 1}"
        raise _cell_error(cells, row, chunk, f"is not {_NOUNS[kind]}. {remedy}.")

    def _may_be_header(self, line: int) -> bool:
        top = list(self.table.head.lines[:LAYOUT_ROWS])
        cells = self.table.head.frame.row(top.index(line)) if self.table.handmade and line in top else ()
        texts = [cell.strip() for cell in cells if cell]
        return sum(map(is_word, texts)) > 1 and not any(map(is_value, texts))


def _are_digit_dates(cells: pl.Series) -> bool:
    first = next(filter(None, cells.slice(0, 5).to_list()), "")
    return re.match(_DIGIT_DATE, first) is not None and bool(cells.str.contains(_DIGIT_DATE).all())


def _whole_numbers(cells: pl.Series) -> pl.Series | None:
    """None unless every cell is one, in its usual spelling: 007 is not the label 7."""
    numbers = cells.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(cells) else None


def _is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(BLANKS).str.to_lowercase().is_in(list(MISSING))


def _has_point(cells: pl.Series) -> bool:
    return bool(cells.str.contains(".", literal=True).any())


def _has_comma(cells: pl.Series) -> bool:
    return bool(cells.str.contains(",", literal=True).any())


def _either(first: Numbers, second: Numbers) -> Numbers:
    gaps = np.isnan(first.values)
    lows = [0.0 if numbers.low is None else numbers.low for numbers in (second, first)]
    low = None if first.low is None and second.low is None else np.where(gaps, *lows)
    return Numbers(np.where(gaps, second.values, first.values), low)


def _cell_error(cells: pl.Series, row: int, chunk: Chunk, fault: str) -> LeastwiseError:
    return LeastwiseError(
        f"{chunk.place(row)}, column {quoted(cells.name)}: {quoted(cells[row].strip())} {fault}"
    )


def _argument(text: str) -> str:
    return quote(printable(text[:80]))
