"""Columns that only name rows."""

from collections.abc import Sequence

import polars as pl

from leastwise.sources.files.table import Table

_FEWEST_ROWS = 3
EXPORTED_INDEX = "Unnamed: 0"  # what pandas calls an unnamed column that it has read and saved again


def find_identifiers(table: Table, text_columns: Sequence[str]) -> dict[str, str]:
    frame = table.head.frame
    found = {name: "row numbers" for name in frame.columns if _numbers_rows(table, name)}
    found |= {name: "unnamed and mostly empty" for name in table.unnamed if _is_sparse(frame, name)}
    unique = [name for name in text_columns if _is_unique(frame[name])]
    if unique and not table.head.last:  # a short head says little about a column with many levels
        frame = next(table.tasks(unique))().frame
        unique = [name for name in unique if _is_unique(frame[name])]
    return found | dict.fromkeys(unique, "unique to each row")


def _numbers_rows(table: Table, name: str) -> bool:
    if name not in table.unnamed and name != EXPORTED_INDEX:
        return False
    cells = table.head.frame[name].drop_nulls()
    if cells.dtype == pl.String:
        cells = cells.str.strip_chars().cast(pl.Int64, strict=False)
    return cells.dtype.is_integer() and cells.null_count() <= 1 and cells.n_unique() == len(cells) > 1


def _is_sparse(frame: pl.DataFrame, name: str) -> bool:
    """Such as remarks typed beside a table."""
    return name in frame and 2 * frame[name].null_count() > len(frame)


def _is_unique(cells: pl.Series) -> bool:
    known = cells.drop_nulls()
    return (
        cells.dtype == pl.String
        and len(known) >= max(_FEWEST_ROWS, len(cells) / 2)
        and known.n_unique() == len(known)
    )
