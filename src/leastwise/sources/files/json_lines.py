"""JSON Lines: one object a line. Values that are not plain floats are read as text, so that none is lost."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError
from leastwise.sources.files.blocks import Block, read_blocks, text_of
from leastwise.sources.files.inputs import InputFile
from leastwise.sources.files.layout import check_width, column_names, renamed
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.table import Chunk, ChunkTask, Table, may_have_lost_digits


def open_json_lines(file: InputFile, first: Block, encoding: str, options: ReadOptions) -> Table:
    where = f"{file.name} line"
    if first.data.lstrip().startswith(b"["):
        first, where = _array_to_lines(file, first), f"{file.name} item"
    keys = list(dict.fromkeys(key for record in _records(file, first, where) for key in record))
    check_width(len(keys), file.name)
    if not keys:
        raise LeastwiseError(f"{file.name} is empty: its objects have no keys.")
    names = column_names(renamed(len(keys), options.names) if options.names else keys, file.name)
    key_of = dict(zip(names, keys, strict=True))

    def parse(block: Block, wanted: Sequence[str], floats: Collection[str]) -> Chunk:
        texts = block.data.split(b"\n")
        lines = block.line + np.flatnonzero([bool(text.strip()) for text in texts])
        frame = pl.DataFrame(schema=dict.fromkeys(wanted, pl.String))
        if wanted and len(lines):
            schema = {key_of[name]: pl.Float64 if name in floats else pl.String for name in wanted}
            with file.reading():
                frame = _frame(file, block, where, schema, len(lines))
            frame.columns = list(wanted)
        return Chunk(frame, lines, where, block.done, block.last)

    def chunks(wanted: Sequence[str], floats: Collection[str]) -> Iterator[ChunkTask]:
        for block in read_blocks(file, encoding, skip=options.skip or 0):
            yield partial(parse, block, wanted, floats)

    head = parse(first, names, ())
    if len(head.lines) == 1 and all(str(cell).startswith(("[", "{")) for cell in head.frame.row(0)):
        raise LeastwiseError(
            f"{file.name} is one JSON object of lists or objects. Write one object for each row, as pandas "
            'does with to_json(orient="records", lines=True).'
        )
    return Table(file, head, round(len(head.lines) / head.done), chunks)


def _frame(
    file: InputFile, block: Block, where: str, schema: Mapping[str, type[pl.DataType]], rows: int
) -> pl.DataFrame:
    as_text: Mapping[str, type[pl.DataType]] = dict.fromkeys(schema, pl.String)
    for types in [schema, as_text] if schema != as_text else [as_text]:
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_ndjson(block.data, schema=types)
            if len(frame) == rows and not any(
                may_have_lost_digits(cells) for cells in frame if cells.dtype.is_float()
            ):
                return frame
    # Python names the line of a fault, and accepts the NaN that it writes itself.
    return pl.read_ndjson(_lines_of(_records(file, block, where)), schema=as_text)


def _lines_of(records: Iterable[Any]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def _records(file: InputFile, block: Block, where: str) -> Iterator[dict[str, Any]]:
    for line, text in enumerate(text_of(block, file).split("\n"), block.line):
        if text.strip():
            record = _load(text, where, line)
            if not isinstance(record, dict):
                raise LeastwiseError(f"{where} {line} is not a JSON object. Write one object for each row.")
            yield record


def _load(text: str, where: str, line: int) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise LeastwiseError(
            f"{where} {line} is not valid JSON ({getattr(error, 'msg', error)}). Write one object a line, "
            "or pass over lines at the top with --skip."
        ) from error


def _array_to_lines(file: InputFile, block: Block) -> Block:
    if not block.last:
        raise LeastwiseError(
            f"{file.name} is one large JSON array, which cannot be streamed. Save it as JSON Lines."
        )
    items = _load(text_of(block, file), f"{file.name} line", block.line)
    return Block(_lines_of(items), 1, 1.0, True)
