"""Rows of totals, which are never data."""

import re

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
_LABEL = rf"(?i)^\W*(?:{_TOTAL}(?: ?[:(].*| \w+)?|.{{1,60}} total|average|mean|avg|all)\W*$"
_SURE_LABEL = rf"(?i)\W*{_TOTAL}\W*"
_LAST_ROWS = 4
_MOST_SUBTOTALS = 2000
_BEYOND_CHANCE = 8  # rows, above which a row that is the sum of the rest in every column is no accident


def find_totals(chunk: Chunk, reader: ColumnReader) -> list[int]:
    """The rows of a table's last chunk that hold totals. In its only chunk, the figures are checked."""
    frame, choice = chunk.frame, reader.options.totals
    if choice == "keep" or not chunk.last or not reader.table.handmade or len(frame) < 3:
        return []
    whole = reader.table.head.last
    labels = _labelled_rows(frame, reader, search=whole)
    last = len(frame) - 1
    if not labels and choice is None and not (whole and _may_be_sums(frame)):
        return []
    figures = _figures(frame, reader)
    found: list[int] = []
    for row, (column, label) in sorted(labels.items()):
        closing = row > last - _LAST_ROWS and all(later in labels for later in range(row, last))
        unique = closing and (frame[column] == frame[column][row]).sum() == 1
        sure = unique and re.fullmatch(_SURE_LABEL, label)
        adds_up = (unique or "total" in label.lower()) and _adds_up(figures, row, found, means=unique) > 0
        misplaced = reader.style(column).kind in ("number", "date")
        if adds_up or (unique and (found or misplaced or (sure and not whole))):
            found.append(row)
        elif sure and choice is None:
            raise _unsure(chunk, row, f"is labelled {quoted(label)}, but is not the sum of the rows above")
    if choice == "drop":
        return sorted({*found, last})
    if whole and last not in labels and _adds_up(figures, last, found, means=False) == 1:
        gaps = [cells.null_count() == 1 and cells[last] is None for cells in frame]
        if any(gaps) and last > 2:
            found.append(last)
        elif last >= _BEYOND_CHANCE and figures.shape[1] > 1:
            raise _unsure(chunk, last, "is the sum of the rows above")
    return found


def _labelled_rows(frame: pl.DataFrame, reader: ColumnReader, search: bool) -> dict[int, tuple[str, str]]:
    """Rows with a cell such as "Total": among the last, or anywhere in the first two columns."""
    start = max(len(frame) - _LAST_ROWS, 0)
    labels = {
        row: (column, cell.strip())
        for row, cells in enumerate(frame.tail(_LAST_ROWS).rows(), start)
        for column, cell in zip(frame.columns, cells, strict=True)
        if cell and len(cell) < 100 and re.match(_LABEL, cell.strip())
    }
    for column in frame.columns[:2] if search else ():
        cells = frame[column]
        rows = cells.str.contains_any(["total"], ascii_case_insensitive=True).arg_true()
        if len(rows) <= min(_MOST_SUBTOTALS, len(frame) // 3):
            labels |= {
                row: (column, cells[row].strip()) for row in rows if re.match(_LABEL, cells[row].strip())
            }
    return labels


def _may_be_sums(frame: pl.DataFrame) -> bool:
    """A cheap test that clears nearly every table: the last row has a gap, or starts with a sum."""
    cells = frame.row(-1)
    if None in cells:
        return True
    values = frame.to_series(frame.width - 1).cast(pl.Float64, strict=False).to_numpy()
    with np.errstate(all="ignore"):
        return bool(np.isclose(values[:-1].sum(), values[-1], rtol=1e-3))


def _figures(frame: pl.DataFrame, reader: ColumnReader) -> Floats:
    styles = {name: reader.style(name) for name in frame.columns}
    columns = [
        read_numbers(frame[name], reader.options.decimal or style.readings[0], style.unit).values
        for name, style in styles.items()
        if style.kind == "number"
    ]
    return np.column_stack(columns) if columns else np.empty((len(frame), 0))


def _adds_up(figures: Floats, row: int, totals: list[int], means: bool) -> float:
    """The share of the row's figures that sum the rows above it, or those since the last total."""
    given = np.isfinite(figures[row]) & (figures[row] != 0)
    best = 0.0
    for start in {totals[-1] + 1 if totals else 0, 0}:
        above = np.delete(figures[start:row], [total - start for total in totals if total >= start], axis=0)
        if len(above) < 2 or not given.any():
            continue
        with np.errstate(all="ignore"):
            sums = np.nansum(above, axis=0)
            fits = np.isclose(sums, figures[row], rtol=1e-3, atol=0)
            if means:
                fits |= np.isclose(sums / np.isfinite(above).sum(axis=0), figures[row], rtol=1e-3, atol=0)
        best = max(best, float(fits[given].mean()))
    return best


def _unsure(chunk: Chunk, row: int, sign: str) -> LeastwiseError:
    return LeastwiseError(
        f"{chunk.place(row)} may be a totals row: it {sign}. Pass --totals drop to leave it out, or "
        "--totals keep to read it as data."
    )
