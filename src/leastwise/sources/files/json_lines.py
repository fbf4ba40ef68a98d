"""JSON Lines: one object a line. Values are read as text, so that a late change of type is never lost."""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError
from leastwise.sources.files.blocks import Block, read_blocks, text_of
from leastwise.sources.files.inputs import InputFile
from leastwise.sources.files.layout import check_width, column_names, renamed
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.table import Chunk, ChunkTask, Table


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

    def parse(block: Block, wanted: Sequence[str]) -> Chunk:
        texts = block.data.split(b"\n")
        lines = block.line + np.flatnonzero([bool(text.strip()) for text in texts])
        frame = pl.DataFrame(schema=dict.fromkeys(wanted, pl.String))
        if wanted and len(lines):
            with file.reading():
                try:
                    frame = pl.read_ndjson(block.data, schema={key_of[name]: pl.String for name in wanted})
                finally:
                    if len(frame) != len(lines):
                        list(_records(file, block, where))  # to name the line
            frame.columns = list(wanted)
        return Chunk(frame, lines, where, block.done, block.last)

    def chunks(wanted: Sequence[str], floats: Collection[str]) -> Iterator[ChunkTask]:
        for block in read_blocks(file, encoding, skip=options.skip or 0):
            yield partial(parse, block, wanted)

    head = parse(first, names)
    return Table(file, head, round(len(head.lines) / head.done), chunks)


def _records(file: InputFile, block: Block, where: str) -> Iterator[dict[str, Any]]:
    for line, text in enumerate(text_of(block, file).split("\n"), block.line):
        if text.strip():
            record = _load(text, where, line)
            if not isinstance(record, dict):
                raise LeastwiseError(f"{where} {line} is not a JSON object. Write one object for each row.")
            yield record


def _load(text: str, where: str, line: int) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise LeastwiseError(
            f"{where} {line} is not valid JSON ({getattr(error, 'msg', error)}). Write one object a line."
        ) from error


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} should be null")


def _array_to_lines(file: InputFile, block: Block) -> Block:
    if not block.last:
        raise LeastwiseError(
            f"{file.name} is one large JSON array, which cannot be streamed. Save it as JSON Lines."
        )
    items = _load(text_of(block, file), f"{file.name} line", block.line)
    return Block("".join(json.dumps(item) + "\n" for item in items).encode(), 1, 1.0, True)
