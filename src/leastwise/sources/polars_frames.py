"""Polars and Arrow data in memory, and lazy Polars frames."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError
from leastwise.sources.batch import Batch, Column, Kind, Request
from leastwise.sources.numpy_columns import Stored
from leastwise.sources.polars_columns import check_not_forked, column_of, kind_of
from leastwise.sources.source import Part, Source

_LAZY_ROWS = 2**17
_FEW_ROWS = 2**17  # are converted once, and not for each batch of each pass


def store_series(name: str, values: Any) -> Stored:
    check_not_forked()
    series = values if isinstance(values, pl.Series) else pl.Series(name, values)
    if series is not values and getattr(values.type, "ordered", False):  # Arrow's way to order categories
        order = values.combine_chunks() if hasattr(values, "combine_chunks") else values
        series = series.cast(pl.String).cast(pl.Enum([str(level) for level in order.dictionary.to_pylist()]))
    kind = kind_of(series.dtype)
    in_place = series.dtype.is_float() and series.n_chunks() == 1 and not series.null_count()
    if kind == "text" or in_place or len(series) <= _FEW_ROWS:
        return Stored.whole(kind, len(series), partial(column_of, series, kind))
    return Stored(kind, len(series), partial(_some, series, kind))


def _some(series: pl.Series, kind: Kind, rows: slice) -> Column:
    """Polars would run a query for a slice with a step."""
    start, stop, step = rows.indices(len(series))
    run = series.slice(start, max(stop - start, 0))
    return column_of(run if step == 1 else run.gather(np.arange(0, len(run), step)), kind)


class LazyFrameSource(Source):
    """Runs the query once for each pass, in Polars' streaming engine."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        check_not_forked()
        self.frame = frame

    @cached_property
    def kinds(self) -> Mapping[str, Kind]:
        return {name: kind_of(dtype) for name, dtype in self.frame.collect_schema().items()}

    @cached_property
    def rows(self) -> int:
        return int(self.frame.select(pl.len()).collect(engine="streaming").item())

    def parts(self, request: Request) -> Iterator[Part]:
        query = self.frame.select(pl.nth([list(self.kinds).index(name) for name in request] or [0]))
        try:
            empty = True
            for frame in query.collect_batches(chunk_size=_LAZY_ROWS):
                empty = False
                yield partial(_batch, frame, request)
            if empty:
                yield partial(_batch, query.clear().collect(), request)
        except pl.exceptions.PolarsError as error:
            raise LeastwiseError(f"The lazy frame's query failed: {error}") from error


def _batch(frame: pl.DataFrame, request: Request) -> Batch:
    return Batch({name: column_of(frame[name], kind) for name, kind in request.items()}, frame.height)
