"""The cells of one table to columns of the kinds asked for, or an error that names the cell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from shlex import quote

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError, printable, quoted
from leastwise.sources.batch import Column, Kind, Labels, Numbers
from leastwise.sources.files.date_cells import read_dates, read_formatted
from leastwise.sources.files.labels import LabelBook
from leastwise.sources.files.number_cells import read_numbers
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.spellings import MISSING, TRUTH
from leastwise.sources.files.styles import Style, guess_style
from leastwise.sources.files.table import Chunk, Table
from leastwise.sources.polars_columns import column_of, kind_of

_NOUNS = {"number": "a number", "date": "a date", "bool": "true or false"}
_TWO_MARKS = 'has two readings: a fraction, or thousands. Pass --decimal "." or --decimal ",".'
_TWO_ORDERS = (
    "has two readings, since the order of day, month and year does not show. Pass --date-format, such as "
    "%d/%m/%Y for day first or %m/%d/%Y for month first."
)
_ORDER_NOTES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class ColumnReader:
    def __init__(self, table: Table, options: ReadOptions, hints: Mapping[str, Style]) -> None:
        """`hints` are the styles in an earlier file, which settle what this one leaves open."""
        self.table, self.options, self.hints = table, options, hints
        self.styles: dict[str, Style] = {}
        self.na = [cell.strip() for cell in options.na or ()]
        self.na_values = (
            pl.Series(self.na, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()
        )

    def style(self, name: str) -> Style:
        if name not in self.styles:
            self.styles[name] = self.judge(self.table.head.frame[name])
        return self.styles[name]

    def judge(self, cells: pl.Series) -> Style:
        if cells.dtype != pl.String:
            return Style(None if cells.dtype == pl.Null else kind_of(cells.dtype))
        style = guess_style(self._without_na(cells).drop_nulls(), self.options)
        return style if style.kind == "date" or not self.table.native else replace(style, kind="text")

    def is_plain(self, name: str) -> bool:
        """Whether a cell that Polars can parse as a float means that float."""
        return self.style(name).plain and self._marks(name, plain=True) == (".",)

    def read(self, chunk: Chunk, name: str, kind: Kind, book: LabelBook) -> Column:
        cells = chunk.frame[name]
        if kind == "text":
            return book.tidy(self._labels(cells), name, chunk.place)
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
        style = self.style(name)
        if style.kind == "date" and len(style.readings) == 1 and not self.options.date_format:
            return [f"dates in {quoted(name)} are {_ORDER_NOTES[style.readings[0]]}"]
        notes = [f"{quoted(name)} is in {printable(style.unit)}"] if style.unit else []
        if style.kind == "number" and not style.plain and self.options.decimal is None:
            cells = self.table.head.frame[name]
            if cells.dtype == pl.String and cells.str.contains(",", literal=True).any():
                notes.append("decimal commas" if self._marks(name) == (",",) else "commas between thousands")
        return notes

    def _without_na(self, cells: pl.Series) -> pl.Series:
        return cells.set(cells.str.strip_chars().is_in(self.na).fill_null(False), None) if self.na else cells

    def _labels(self, cells: pl.Series) -> Labels:
        labels = column_of(cells, "text")
        assert isinstance(labels, Labels)
        if cells.dtype == pl.String and self.style(cells.name).kind == "number":
            known = pl.Series(labels.levels, dtype=pl.String).str.strip_chars().cast(pl.Float64, strict=False)
            if not known.null_count() and known.is_finite().all():
                return replace(labels, order="number")
        return labels

    def _parse(self, cells: pl.Series, kind: Kind, chunk: Chunk) -> Numbers:
        name = cells.name
        style = self.style(name)
        if kind == "bool":
            words = cells.str.strip_chars().str.to_lowercase()
            truth = {**TRUTH, "1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}
            numbers = Numbers(words.replace_strict(truth, default=None, return_dtype=pl.Float64).to_numpy())
        elif kind == "date":
            numbers = self._dates(cells, chunk)
        elif style.kind == "bool":
            return self._parse(cells, "bool", chunk)
        else:
            plain = cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()
            settled = (
                style.plain and self.table.head.last and (len(style.readings) == 1 or not _has_point(cells))
            )
            marks = (
                (".",)
                if settled and not self.options.decimal
                else self._marks(name, plain or not _has_comma(cells))
            )
            numbers = _only_reading(
                cells, marks, lambda mark: read_numbers(cells, mark, style.unit), chunk, _TWO_MARKS
            )
        self._check_gaps(cells, numbers, kind, chunk)
        return numbers

    def _dates(self, cells: pl.Series, chunk: Chunk) -> Numbers:
        if self.options.date_format:
            numbers = read_formatted(cells, self.options.date_format)
            if np.count_nonzero(np.isnan(numbers.values)) == cells.null_count():
                return numbers
        style, hint = self.style(cells.name), self.hints.get(cells.name)
        orders = style.readings if style.kind == "date" else ("dmy", "mdy")
        if hint and hint.kind == "date" and set(hint.readings) < set(orders):
            orders = hint.readings
        if len(orders) > 1 and cells.str.contains(r"^\s*[0-9]{4}").all():
            orders = orders[:1]
        found = _only_reading(cells, orders, lambda order: read_dates(cells, order), chunk, _TWO_ORDERS)
        return _either(numbers, found) if self.options.date_format else found

    def _marks(self, name: str, plain: bool = False) -> tuple[str, ...]:
        """The decimal marks that the column may have. `plain` says that the cells in hand hold no comma."""
        style, hint, sep = self.style(name), self.hints.get(name), self.table.sep
        if style.plain and sep is None:
            return (".",)
        if self.options.decimal:
            return (self.options.decimal,)
        if style.kind == "number" and len(style.readings) == 1:
            # Beside columns with decimal points, one cell typed as 1,5 must not turn 1.250 into 1250.
            doubtful = style.readings == (",",) and "." in self._marks_shown and self._mostly_plain(name)
            return (".", ",") if doubtful else style.readings
        shown = self._marks_shown or set(hint.readings if hint and hint.kind == "number" else ())
        if shown == {"."} or (shown == {","} and (sep not in (",", None) or not plain)):
            return tuple(shown)
        european = sep == ";" or style.unit in ("€", "EUR") or self._marks_shown
        usual = style.unit in ("$", "£") or (not european and (plain or sep in (",", None)))
        return (".",) if usual else (".", ",")

    def _mostly_plain(self, name: str) -> bool:
        cells = self.table.head.frame[name]
        return 2 * cells.cast(pl.Float64, strict=False).count() > cells.count()

    @cached_property
    def _marks_shown(self) -> set[str]:
        """The marks that other columns are seen to have."""
        styles = map(self.style, self.table.head.frame.columns)
        return {style.readings[0] for style in styles if style.kind == "number" and len(style.readings) == 1}

    def _check_gaps(self, cells: pl.Series, numbers: Numbers, kind: Kind, chunk: Chunk) -> None:
        """Every cell that gave no value must be a spelling of "missing"."""
        gaps = np.isnan(numbers.values)
        if np.count_nonzero(gaps) == cells.null_count():
            return
        rows = np.flatnonzero(gaps)
        bad = (~cells.gather(rows).str.strip_chars().str.to_lowercase().is_in(list(MISSING))).arg_true()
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
        raise _cell_error(cells, row, chunk, f"is not {_NOUNS[kind]}. {remedy}.")


def _has_point(cells: pl.Series) -> bool:
    return bool(cells.str.contains(".", literal=True).any())


def _has_comma(cells: pl.Series) -> bool:
    return bool(cells.str.contains(",", literal=True).any())


def _only_reading(
    cells: pl.Series, readings: Sequence[str], read: Callable[[str], Numbers], chunk: Chunk, remedy: str
) -> Numbers:
    """Each cell in whichever reading fits it. A cell that two readings give different values is an error."""
    numbers = read(readings[0])
    for reading in readings[1:]:
        other = read(reading)
        differ = np.flatnonzero((numbers.values < other.values) | (numbers.values > other.values))
        if len(differ):
            raise _cell_error(cells, int(differ[0]), chunk, remedy)
        numbers = _either(numbers, other)
    return numbers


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
