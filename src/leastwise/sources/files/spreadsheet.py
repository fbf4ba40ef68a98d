"""Excel and OpenDocument workbooks, as a grid of text that is then read like a CSV."""

from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError, listed, quoted
from leastwise.sources.files.inputs import InputFile
from leastwise.sources.files.layout import LAYOUT_ROWS, Row, find_layout
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.spellings import is_value
from leastwise.sources.files.table import Chunk, Table


def open_spreadsheet(file: InputFile, options: ReadOptions) -> Table:
    import fastexcel

    with file.open() as (read, _), file.reading():
        book = fastexcel.read_excel(read(-1))
        sheet = _named_sheet(book.sheet_names, options.sheet, file) if options.sheet else _first_table(book)
        grid = _grid(book, sheet)
    where = f"{file.name} sheet {quoted(sheet)} row"
    chunk = Chunk(grid, range(1, len(grid) + 1), where)
    if grid.width:
        filled = grid.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series().fill_null(False)
        chunk = chunk.keep(filled.to_numpy() & (np.arange(len(grid)) >= (options.skip or 0)))
    top = zip(chunk.lines, chunk.frame.head(LAYOUT_ROWS).fill_null("").rows(), strict=False)
    layout = find_layout(
        [Row(int(line), [cell.strip() for cell in cells]) for line, cells in top], options, where
    )
    chunk = chunk.keep(np.asarray(chunk.lines) >= layout.first_line)
    frame = pl.DataFrame({name: chunk.frame.to_series(place) for name, place in layout.columns.items()})
    notes = [f"sheet {quoted(sheet)}"] if len(book.sheet_names) > 1 else []
    head = Chunk(frame, chunk.lines, where)
    return Table(file, head, len(frame), None, notes + layout.notes, layout.unnamed, handmade=True)


def _named_sheet(names: list[str], wanted: str, file: InputFile) -> str:
    alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if wanted in names or alike:
        return wanted if wanted in names else alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise LeastwiseError(
        f"There is no sheet {quoted(wanted)} in {file.name}. Give --sheet one of {listed(names)}, or a "
        "position counted from 1."
    )


def _first_table(book: Any) -> str:
    """The first visible sheet with numbers in a table, which passes over covers and notes."""
    best, best_score = book.sheet_names[0], 0
    for name in book.sheet_names if len(book.sheet_names) > 1 else ():
        sheet = book.load_sheet(name, header_row=None, n_rows=LAYOUT_ROWS, dtypes="string")
        rows = pl.DataFrame(sheet).rows() if sheet.visible == "visible" and sheet.width else []
        with_values = sum(any(cell and is_value(cell) for cell in row) for row in rows)
        score = bool(rows) + (with_values > 0) + (with_values > 1 and sheet.width > 1)
        if score == 3:
            return str(name)
        if score > best_score:
            best, best_score = name, score
    return str(best)


def _grid(book: Any, sheet: str) -> pl.DataFrame:
    """Every cell as text. The library's own text for a number stops at nine decimals, so it is replaced."""
    texts, numbers = (
        pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype))
        for dtype in ("string", "float")
    )
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text))
    return pl.DataFrame(columns)
