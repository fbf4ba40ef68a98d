"""Rows of totals, which are never data."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError, quoted
from leastwise.sources.files.columns import ColumnReader
from leastwise.sources.files.number_cells import read_numbers
from leastwise.sources.files.table import Chunk

_TOTAL = (
    r"(?:grand |sub-? ?|overall )?(?:totals?|totale|totaal|sum|summe|somme|suma|gesamt|insgesamt|合计|合計)"
)
_LABEL = rf"(?i)^\W*(?:{_TOTAL}(?: ?[:(].*| \w+)?|.{{1,60}} (?:sub-?)?total|average|mean|avg|all)\W*$"
_SURE_LABEL = rf"(?i)\W*{_TOTAL}\W*"
_LAST_ROWS = 4
_CHECKED_COLUMNS = 24
_BEYOND_CHANCE = 8  # rows times columns, from which a row that is the sum of the rest is no accident
_DWARFING = 30  # times the largest figure in a chunk, which has thousands of rows


class Totals:
    """The totals of one table. Figures are checked in its head; further down, labels and sizes decide."""

    def __init__(self, reader: ColumnReader) -> None:
        self.reader, self.head, self.choice = reader, reader.table.head, reader.options.totals
        self.wanted = reader.table.handmade and self.choice != "keep"

    @cached_property
    def in_head(self) -> list[int]:
        if not self.wanted or len(self.head.lines) < 2:
            return []
        found = list(self._subtotals)
        found += [0] if 0 not in found and self._opens_with_total() else []
        return sorted({*found, *self._closing(self.head, found)}) if self.head.last else sorted(found)

    @cached_property
    def label_columns(self) -> list[str]:
        """The columns that name subtotals in a long table, which every chunk must then have."""
        return list(dict.fromkeys(self._subtotals.values())) if self.wanted and not self.head.last else []

    def rows(self, chunk: Chunk) -> list[int]:
        if chunk is self.head and chunk.last:
            return self.in_head
        if not self.wanted or not len(chunk.lines):
            return []
        found = list(_named_totals(chunk.frame, self.label_columns))
        if self.in_head:
            lines = np.asarray(self.head.lines)[self.in_head]
            found += np.flatnonzero(np.isin(chunk.lines, lines)).tolist()
        return sorted({*found, *(self._closing(chunk, found) if chunk.last else ())})

    def note(self, chunk: Chunk, rows: list[int]) -> str:
        if self.label_columns:
            return f"subtotals in {self.reader.table.file.name} left out"
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return f"totals on {chunk.place(rows[0])}{more} left out"

    @cached_property
    def _subtotals(self) -> dict[int, str]:
        """Rows of the head that are called totals and sum the group above or below, with their column."""
        frame, styles = self.head.frame, self.reader.styles
        worded = [name for name in frame.columns[:3] if name not in styles or not styles[name].plain]
        labels = _named_totals(frame, worded)
        if not labels or 2 * len(labels) > len(frame):
            return {}
        figures, rows = self._figures(frame), sorted(labels)
        proven = 0
        for before, row, after in zip([-1, *rows], rows, [*rows[1:], len(frame)], strict=False):
            groups = figures[before + 1 : row], figures[row + 1 : after]
            shares = [(len(group), _share_summed(figures[row], group)) for group in groups]
            proven += any(share == 1 or (size > 1 and share > 0) for size, share in shares)
        # Where most add up, the rest are totals too, such as a grand total. Otherwise Total is a name.
        return labels if 2 * proven >= len(labels) else {}

    def _opens_with_total(self) -> bool:
        frame = self.head.frame
        column, label = _label_in(frame, 0)
        if not re.fullmatch(_SURE_LABEL, label) or not _is_unique(frame[column], 0):
            return False
        if self.choice is None and self.head.last and not self._is_misplaced(column):
            figures = self._figures(frame)
            if np.isfinite(figures[0]).any() and not _share_summed(figures[0], figures[1:]):
                raise _unsure(self.head, 0, f"is labelled {quoted(label)}, but is not the sum of the rest")
        return True

    def _closing(self, chunk: Chunk, earlier: list[int]) -> list[int]:
        """The totals among the table's last rows."""
        frame, last, whole = chunk.frame, len(chunk.lines) - 1, self.head.last
        labels: dict[int, tuple[str, str]] = {}
        for row in range(last, max(last - _LAST_ROWS, 0 if whole else -1), -1):
            column, label = _label_in(frame, row)
            if row not in earlier and not (label and _is_unique(frame[column], row)):
                break
            labels[row] = column, label
        found = list(earlier)
        for row, (column, label) in sorted(labels.items()):
            sure = re.fullmatch(_SURE_LABEL, label)
            if row in found or row - 1 in found or self._is_misplaced(column) or (sure and not whole):
                found.append(row)
                continue
            figures = self._figures(frame)
            above = np.delete(figures[:row], [total for total in found if total < row], axis=0)
            blank = sure and not np.isfinite(figures[row]).any()
            if blank or ((sure or row > 1) and _share_summed(figures[row], above, means=True) > 0):
                found.append(row)
            elif sure and self.choice is None:
                raise _unsure(chunk, row, f"is labelled {quoted(label)}, but is not the sum of the rest")
        if last in found or (self.choice == "drop" and not found):
            return [*found, last]
        return [*found, last] if last > 2 and self._is_bare_total(chunk, found) else found

    def _is_bare_total(self, chunk: Chunk, earlier: list[int]) -> bool:
        """Whether the last row sums the rest, under no label or one that we do not know."""
        frame, last = chunk.frame, len(chunk.lines) - 1
        if not self.head.last:
            return self._is_doubtful(chunk, self._last_dwarfs(frame, earlier), "dwarfs the rest")
        has_gap = None in frame.row(last) and any(
            cells[last] is None and cells.null_count() == 1 for cells in frame
        )
        if not has_gap and not _share_summed(*_last_and_rest(self._figures(frame, 1))):
            return False
        row, above = _last_and_rest(np.delete(self._figures(frame), earlier, axis=0))
        varied = np.count_nonzero(np.nan_to_num(above), axis=0) > 1  # one lone 1 equals another by chance
        share = _share_summed(row[varied], above[:, varied])
        if share == 1 and has_gap:
            return True
        likely = share >= (0.5 if has_gap else 1) and last > 3 and above.size >= _BEYOND_CHANCE
        return self._is_doubtful(chunk, likely, "is the sum of the rest")

    def _is_doubtful(self, chunk: Chunk, likely: bool, sign: str) -> bool:
        """A last row that is only likely to hold totals is left out on the caller's word alone."""
        if likely and self.choice is None:
            raise _unsure(chunk, len(chunk.lines) - 1, sign)
        return likely

    def _last_dwarfs(self, frame: pl.DataFrame, earlier: list[int]) -> bool:
        """In half of its figures or more. Judging a column is slow, so the count stops once it is lost."""
        names = sorted(frame.columns, key=self.reader.styles.__contains__)[::-1]  # the judged ones first
        votes: list[bool] = []
        for done, name in enumerate(names):
            to_come = min(len(names) - done, _CHECKED_COLUMNS - len(votes))
            if not to_come or sum(votes) + to_come < votes.count(False):
                break
            figures = np.delete(self._figures(pl.DataFrame(frame[name])), earlier, axis=0).ravel()
            if np.isfinite(figures[-1:]).any():
                votes.append(
                    bool(abs(figures[-1]) / _DWARFING > abs(np.nan_to_num(figures[:-1])).max(initial=0) > 0)
                )
        return 2 * sum(votes) >= max(len(votes), 1)

    def _is_misplaced(self, column: str) -> bool:
        return self.reader.style(column).kind in ("number", "date")

    def _figures(self, frame: pl.DataFrame, most: int = _CHECKED_COLUMNS) -> Floats:
        """The last few columns of numbers."""
        styles = ((name, self.reader.style(name)) for name in reversed(frame.columns))
        numeric = islice(((name, style) for name, style in styles if style.kind == "number"), most)
        columns = [
            read_numbers(frame[name], self.reader.likely_mark(name), style.unit).values
            for name, style in numeric
        ]
        return np.column_stack(columns) if columns else np.empty((len(frame), 0))


def _label_in(frame: pl.DataFrame, row: int) -> tuple[str, str]:
    """The column and text of a cell such as "Total" in this row, or two empty strings."""
    cells = (
        (column, cell.strip()) for column, cell in zip(frame.columns, frame.row(row), strict=True) if cell
    )
    return next((pair for pair in cells if len(pair[1]) < 100 and re.match(_LABEL, pair[1])), ("", ""))


def _named_totals(frame: pl.DataFrame, columns: Sequence[str]) -> dict[int, str]:
    found: dict[int, str] = {}
    for cells in (frame[name] for name in columns if frame[name].dtype == pl.String):
        rows = cells.str.contains("(?i)total").arg_true()
        if len(rows):
            found |= dict.fromkeys(rows.filter(cells.gather(rows).str.contains(_LABEL)), cells.name)
    return found


def _is_unique(cells: pl.Series, row: int) -> bool:
    return bool((cells == cells[row]).sum() == 1)


def _last_and_rest(figures: Floats) -> tuple[Floats, Floats]:
    return figures[-1], figures[:-1]


def _share_summed(row: Floats, group: Floats, means: bool = False) -> float:
    """The share of the row's figures that are the sums, or else the means, of the group's columns."""
    given = np.isfinite(row) & (row != 0)
    if not given.any():
        return 0.0
    with np.errstate(all="ignore"):
        sums = np.nansum(group, axis=0)
        fits = np.abs(sums - row) <= 1e-3 * np.abs(row)
        if means:
            fits |= np.abs(sums / np.isfinite(group).sum(axis=0) - row) <= 1e-3 * np.abs(row)
    return float(fits[given].mean())


def _unsure(chunk: Chunk, row: int, sign: str) -> LeastwiseError:
    return LeastwiseError(
        f"{chunk.place(row)} may be a totals row: it {sign}. Pass --totals drop to leave it out, or "
        "--totals keep to read it as data."
    )
