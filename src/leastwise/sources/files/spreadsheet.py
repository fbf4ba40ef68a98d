"""Excel and OpenDocument workbooks, as a grid of text that is then read like a CSV."""

from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError, listed, quoted
from leastwise.sources.files.inputs import InputFile
from leastwise.sources.files.layout import LAYOUT_ROWS, Row, find_layout
from leastwise.sources.files.margins import FOOTNOTE_ROWS, count_footnotes
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.sheet_extent import check_extent
from leastwise.sources.files.spellings import is_value
from leastwise.sources.files.table import Chunk, Table


def open_spreadsheet(file: InputFile, options: ReadOptions) -> Table:
    import fastexcel

    with file.open() as (read, _), file.reading():
        contents = read(-1)
        check_extent(contents, file.name)
        book = fastexcel.read_excel(contents)
        sheet = _named_sheet(book.sheet_names, options.sheet, file) if options.sheet else _first_table(book)
        grid, typed_as_text = _grid(book, sheet, options.decimal)
    where = f"{file.name} sheet {quoted(sheet)} row"
    chunk = Chunk(grid, range(1, len(grid) + 1), where)
    if grid.width:
        filled = grid.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series().fill_null(False)
        chunk = chunk.keep(filled.to_numpy() & (np.arange(len(grid)) >= (options.skip or 0)))
    top = zip(chunk.lines, _cells(chunk.frame.head(LAYOUT_ROWS)), strict=False)
    layout = find_layout([Row(int(line), cells) for line, cells in top], options, where)
    notes = [f"sheet {quoted(sheet)}"] * (len(book.sheet_names) > 1) + layout.notes
    end = int(chunk.lines[-1])
    if footnotes := count_footnotes(_cells(grid[:end].tail(FOOTNOTE_ROWS)), len(layout.columns)):
        notes.append("footnotes skipped")
    lines = np.asarray(chunk.lines)
    chunk = chunk.keep((lines >= layout.first_line) & (lines <= end - footnotes))
    frame = pl.DataFrame({name: chunk.frame.to_series(place) for name, place in layout.columns.items()})
    head = Chunk(frame, chunk.lines, where)
    repeated = np.logical_and.reduce([cells.eq_missing(cells.name).to_numpy() for cells in frame])
    if frame.width > 1 and repeated.any():
        head = head.keep(~repeated)
        notes.append("repeated header skipped")
    texts = [name for name, place in layout.columns.items() if place in typed_as_text]
    return Table(file, head, len(head.lines), None, notes, layout.unnamed, typed_as_text=texts, handmade=True)


def _cells(grid: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in grid.rows()]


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


def _grid(book: Any, sheet: str, decimal: str | None) -> tuple[pl.DataFrame, set[int]]:
    """Every cell as text, and the columns whose numbers were typed as text, perhaps with decimal commas."""

    def cells_as(dtype: str) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype))

    columns = []
    for text, number in zip(cells_as("string"), cells_as("float"), strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)  # to nine decimals
        columns.append(number.cast(pl.String).zip_with(rounded, text))
    typed_as_text = set()
    if decimal == "," or any(column.str.contains("^[^a-z]*[0-9],[0-9]").any() for column in columns):
        for place, truth in enumerate(cells_as("boolean")):  # null where the cell is text
            column = columns[place]
            if (truth.is_null() & column.str.contains("[0-9][.,][0-9]")).any():
                typed_as_text.add(place)
                real = (truth.is_not_null() & column.str.contains(".", literal=True)).arg_true()
                column.scatter(real, pl.Series(map(_markless, column.gather(real)), dtype=pl.String))
    return pl.DataFrame(columns), typed_as_text


def _markless(number: str) -> str:
    """1.234 as 1234e-3, which means the same whatever the mark of the text around it."""
    digits, _, exponent = number.partition("e")
    whole, _, fraction = digits.partition(".")
    return f"{whole}{fraction}e{int(exponent or 0) - len(fraction)}"
