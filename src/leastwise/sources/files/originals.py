"""Types for the input's own columns in a prediction's output, proved on every row before any is written."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import polars as pl

from leastwise.kernels.threads import run_in_order

type Type = type[pl.DataType]

# A column takes the first type whose spelling all its cells have. 007 and 1,5 stay as they were written.
_SPELLINGS: dict[Type, str] = {
    pl.Int64: r"^-?(?:0|[1-9][0-9]{0,17})$",
    pl.Float64: r"^[-+]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$",
    pl.Boolean: r"^(?i:true|false)$",
    pl.Date: r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?: 00:00:00)?$",
    pl.Datetime: r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6})?$",
}
_GAPS = ["", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "?"]


def proven_types(reads: Iterable[Callable[[], pl.DataFrame]], threads: int | None) -> dict[str, Type]:
    """The text columns that can all be converted without loss, and to what."""
    possible: dict[str, list[Type]] = {}

    def fitting(read: Callable[[], pl.DataFrame]) -> dict[str, list[Type]]:
        texts = (cells for cells in read() if cells.dtype == pl.String and possible.get(cells.name) != [])
        return {
            known.name: [dtype for dtype in possible.get(known.name, _SPELLINGS) if _fits(known, dtype)]
            for known in (_known(cells).drop_nulls() for cells in texts)
            if len(known)
        }

    for found in run_in_order((partial(fitting, read) for read in reads), threads):
        for name, types in found.items():
            possible[name] = [dtype for dtype in possible.get(name, types) if dtype in types]
    return {name: types[0] for name, types in possible.items() if types}


def with_types(frame: pl.DataFrame, types: Mapping[str, Type]) -> pl.DataFrame:
    return frame.with_columns(
        _convert(_known(frame[name]), dtype)
        for name, dtype in types.items()
        if frame[name].dtype == pl.String
    )


def _known(cells: pl.Series) -> pl.Series:
    if cells.cast(pl.Float64, strict=False).is_finite().sum() == cells.count():
        return cells  # plain numbers, with nothing to strip
    cells = cells.str.strip_chars()
    return cells.set(cells.is_in(_GAPS).fill_null(False), None)


def _fits(cells: pl.Series, dtype: Type) -> bool:
    spelled = all(some.str.contains(_SPELLINGS[dtype]).all() for some in (cells[:1], cells))
    return spelled and (dtype.is_numeric() or not _convert(cells, dtype).null_count())


def _convert(cells: pl.Series, dtype: Type) -> pl.Series:
    if dtype is pl.Boolean:
        return cells.str.to_lowercase() == "true"
    if dtype is pl.Date:
        return cells.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    if dtype is pl.Datetime:
        return cells.str.replace("T", " ").str.to_datetime(
            "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False
        )
    return cells.cast(dtype, strict=False)
