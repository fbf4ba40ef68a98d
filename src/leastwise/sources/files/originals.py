"""Types for the input's own columns in a prediction's output, proved on every row before any is written."""

from collections.abc import Iterable, Mapping

import polars as pl

# A column takes the first type whose spelling all its cells have. 007 and 1,5 stay as they were written.
_SPELLINGS: dict[type[pl.DataType], str] = {
    pl.Int64: r"^-?(?:0|[1-9][0-9]{0,17})$",
    pl.Float64: r"^[-+]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$",
    pl.Boolean: r"^(?i:true|false)$",
    pl.Date: r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?: 00:00:00)?$",
    pl.Datetime: r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6})?$",
}
_GAPS = ["", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "?"]


def proven_types(frames: Iterable[pl.DataFrame]) -> dict[str, type[pl.DataType]]:
    """The text columns that can all be converted without loss, and to what."""
    possible: dict[str, list[type[pl.DataType]]] = {}
    for frame in frames:
        for cells in frame:
            known = _known(cells.cast(pl.String)).drop_nulls() if cells.dtype == pl.String else cells.clear()
            if len(known):
                types = possible.get(cells.name, _SPELLINGS)
                possible[cells.name] = [
                    dtype for dtype in types if _fits(known[:1], dtype) and _fits(known, dtype)
                ]
    return {name: types[0] for name, types in possible.items() if types}


def with_types(frame: pl.DataFrame, types: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
    return frame.with_columns(
        _convert(_known(frame[name]), dtype)
        for name, dtype in types.items()
        if frame[name].dtype == pl.String
    )


def _known(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    return cells.set(cells.is_in(_GAPS).fill_null(False), None)


def _fits(cells: pl.Series, dtype: type[pl.DataType]) -> bool:
    return bool(cells.str.contains(_SPELLINGS[dtype]).all()) and not _convert(cells, dtype).null_count()


def _convert(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series:
    if dtype is pl.Boolean:
        return cells.str.to_lowercase() == "true"
    if dtype is pl.Date:
        return cells.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    if dtype is pl.Datetime:
        return cells.str.replace("T", " ").str.to_datetime(
            "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False
        )
    return cells.cast(dtype, strict=False)
