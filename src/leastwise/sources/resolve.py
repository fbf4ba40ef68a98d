"""Whatever a caller passes as data, to a source."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from leastwise.errors import LeastwiseError
from leastwise.sources.numpy_columns import library_of
from leastwise.sources.source import Source
from leastwise.sources.table import TableSource


def table_source(data: Any) -> Source | None:
    """The source for data with named columns; None for anything else, such as a bare array."""
    if isinstance(data, Source):
        return data
    if isinstance(data, np.ndarray):
        return TableSource(data.dtype.names, data.__getitem__) if data.dtype.names else None
    if isinstance(data, Mapping):
        return TableSource(data, data.__getitem__)
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str | os.PathLike):
        from leastwise.sources.files.read import read

        return read(data)
    if isinstance(first, Mapping):
        names = dict.fromkeys(name for record in data for name in record)
        return TableSource(names, lambda name: [record.get(name) for record in data])
    library, kind = library_of(data), type(data).__name__
    if library == "polars" and kind == "LazyFrame":
        from leastwise.sources.polars_frames import LazyFrameSource

        return LazyFrameSource(data)
    if library == "dask" and kind == "DataFrame":
        from leastwise.sources.dask_collections import frame_source

        return frame_source(data)
    if library in ("pandas", "polars") and hasattr(type(data), "columns"):
        return TableSource(list(data.columns), data.__getitem__)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return TableSource(data.column_names, data.column)
    if (
        kind != "Series"
        and kind != "ChunkedArray"
        and hasattr(data, "__arrow_c_stream__")
        and hasattr(data, "schema")
    ):
        import polars as pl

        return table_source(pl.DataFrame(data))
    return None


def require_table(data: Any) -> Source:
    one_row = (
        library_of(data) == "pandas"
        and getattr(data, "ndim", 2) == 1
        and data.index.inferred_type == "string"
    )
    source = table_source({name: [cell] for name, cell in data.items()} if one_row else data)
    if source is None:
        raise LeastwiseError(
            f"A formula needs data with named columns, not {type(data).__name__}. Pass a file's path, a "
            "pandas or Polars frame, an Arrow table or a dict; for arrays, call fit(X, y)."
        )
    return source


def columns_source(X: Any, names: list[str]) -> TableSource:
    """A matrix as a table."""
    index = {name: j for j, name in enumerate(names)}
    return TableSource(names, lambda name: X[:, index[name]])
