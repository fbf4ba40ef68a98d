"""`lw.read`: a file, with options on how to read it."""

from collections.abc import Sequence
from typing import Any

from leastwise.sources.files.file_source import FileSource
from leastwise.sources.files.inputs import Paths
from leastwise.sources.files.options import ReadOptions

__all__ = ["FileSource", "read"]


def read(
    path: Paths,
    *,
    sep: str | None = None,
    header: bool | None = None,
    names: str | Sequence[str] | None = None,
    skip: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    na: str | float | Sequence[str | float] | None = None,
    categorical: str | Sequence[str] | None = None,
    date_format: str | None = None,
    sheet: str | int | None = None,
    label_case: str | None = None,
    totals: str | None = None,
) -> FileSource:
    """A table in one or more files, to fit or predict on. Nothing is read until it is used.

    Options that are left out are worked out from the file::

        sales = lw.read("sales-*.csv.gz", na=["-999"], categorical=["store"])
        model = lw.fit("revenue ~ price + store", sales)

    Args:
        path: A path, a glob, a list of them, or "-" for standard input. Delimited text, JSON Lines,
            Parquet, Arrow IPC, Excel and ods are told apart by their contents.
        sep: One character, or "tab", "comma", "semicolon", "bar" or "spaces".
        header: Whether a row of column names comes first.
        names: Names for all the columns, in place of the header or of x1, x2, ...
        skip: How many lines come before the table.
        decimal: "." or ",".
        encoding: Such as "utf-8", "utf-16" or "cp1252".
        na: More cells that mean "missing", in every column.
        categorical: Columns to read as labels, even if they look like numbers or dates.
        date_format: Such as "%d/%m/%Y".
        sheet: A sheet's name, or its position counted from 1.
        label_case: "keep" or "merge" labels that differ only in case, which are otherwise an error.
        totals: "keep" or "drop" a last row that may hold totals.
    """
    given: dict[str, Any] = {name: value for name, value in locals().items() if name != "path"}
    return FileSource(path, ReadOptions(**given))
