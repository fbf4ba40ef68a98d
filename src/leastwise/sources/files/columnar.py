"""Parquet and Arrow IPC, read in slices of rows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import polars as pl

from leastwise.sources.files.identifiers import EXPORTED_INDEX
from leastwise.sources.files.inputs import InputFile, spool
from leastwise.sources.files.layout import check_width, column_names, renamed
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.table import Chunk, ChunkTask, Table

SLICE_CELLS = 2_000_000
_HEAD_CELLS = 100_000
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_PANDAS_INDEX = "__index_level_0__"
_INDEXES = _PANDAS_INDEX, EXPORTED_INDEX


def open_columnar(file: InputFile, form: Literal["parquet", "ipc", "stream"], options: ReadOptions) -> Table:
    stored = file
    if file.start(unpack=False) != file.start():  # these formats need to seek
        with file.open() as (read, _):
            stored = spool(read, file.name)
    with file.reading():
        scan = _scan(stored, form)
        schema = scan.collect_schema()
        own = schema.names()
        check_width(len(own), file.name)
        rows: int = scan.select(pl.len()).collect().item()
    names = column_names(renamed(len(own), options.names) if options.names else own, file.name)
    places = {name: place for place, name in enumerate(names)}

    def columns(wanted: Sequence[str]) -> pl.LazyFrame:
        return scan.select(pl.nth(places[name]).alias(name) for name in wanted)

    def chunk(frame: pl.DataFrame, start: int, stop: int) -> Chunk:
        file.check_unchanged()
        return Chunk(frame, range(start + 1, stop + 1), f"{file.name} row", stop / max(rows, 1), stop == rows)

    def read_top(stop: int, wanted: Sequence[str]) -> Chunk:
        with stored.reading():
            return chunk(columns(wanted).head(stop).collect() if wanted else pl.DataFrame(), 0, stop)

    def chunks(wanted: Sequence[str], floats: Collection[str]) -> Iterator[ChunkTask]:
        """The first is read by itself, since it may be all that is asked for."""
        step = max(SLICE_CELLS // max(len(wanted), 6), 1000)
        yield partial(read_top, min(step, rows), wanted)
        if rows > step:
            rest = columns(wanted).slice(step).collect_batches(chunk_size=step, lazy=True)
            for start in range(step, rows, step):
                with stored.reading():
                    frame = next(rest) if wanted else pl.DataFrame()
                yield partial(chunk, frame, start, min(start + step, rows))

    top = min(rows, max(_HEAD_CELLS // max(len(names), 50), 10))
    # The head is for judging text and finding row numbers. Even a few cells cost a whole page to unpack.
    types = dict(zip(names, schema.dtypes(), strict=True))
    judged = [name for name in names if top == rows or name in _INDEXES or types[name] == pl.String]
    head = read_top(top, judged)
    if len(judged) < len(names):
        cells = head.frame.to_dict()
        unread = {kind: pl.Series(dtype=kind).clear(top) for kind in set(types.values())}
        head = replace(
            head, frame=pl.DataFrame({n: cells[n] if n in cells else unread[types[n]] for n in names})
        )
    return Table(file, head, rows, chunks, unnamed=[_PANDAS_INDEX], native=True)


def _scan(file: InputFile, form: str) -> pl.LazyFrame:
    if form == "parquet":
        return pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    if form == "ipc":
        return pl.scan_ipc(file.path, glob=False, hive_partitioning=False)
    data = file.path.read_bytes()  # a stream has no index, so it is read whole
    if not data.endswith(_END_OF_STREAM):  # Polars would return the batches before the cut
        raise EOFError("the stream has no end mark")
    return pl.read_ipc_stream(data).lazy()
