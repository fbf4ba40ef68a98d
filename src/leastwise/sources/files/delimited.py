"""CSV and its kin. Polars parses each block; the shape of every record is checked here first."""

from codecs import BOM_UTF8
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from leastwise.arrays import Ints, Mask
from leastwise.errors import LeastwiseError, quoted
from leastwise.sources.files.blocks import QUOTE, RETURN, Block, after_last_line, read_blocks, text_of
from leastwise.sources.files.inputs import InputFile
from leastwise.sources.files.layout import Layout, find_layout
from leastwise.sources.files.margins import FOOTNOTE_ROWS, count_footnotes, is_rule
from leastwise.sources.files.options import SEPARATORS, ReadOptions
from leastwise.sources.files.records import Records, find_records, record_end, spaces_to_tabs
from leastwise.sources.files.separator import (
    ONE_COLUMN,
    declared_separator,
    first_rows,
    guess_separator,
    is_spaces,
)
from leastwise.sources.files.table import Chunk, ChunkTask, Table, as_floats, may_have_lost_digits


def _one_of(some: bytes) -> Mask:
    """A table that tells these bytes from the others."""
    table = np.zeros(256, bool)
    table[list(some)] = True
    return table


_RULERS = _one_of(b"-=:")


def open_delimited(file: InputFile, first: Block, encoding: str, options: ReadOptions) -> Table:
    """`first` is the first block after any lines that the options skip."""
    declared = declared_separator(first.data)
    data, line = (first.data.partition(b"\n")[2], first.line + 1) if declared else (first.data, first.line)
    sep = options.sep or declared or guess_separator(data)
    rows = first_rows(data, sep, line)
    layout = find_layout(rows, options, f"{file.name} line")
    notes = list(layout.notes)
    if options.sep is None and sep not in (",", ONE_COLUMN):
        notes.insert(0, "separator: " + next((k for k, v in SEPARATORS.items() if v == sep), quoted(sep)))
    header = next((row.cells for row in rows if row.line == layout.header_line), [])
    reader = _Reader(file, encoding, sep, layout, header, notes)
    if first.last:
        pieces = first.data.split(b"\n", layout.first_line - first.line)
        first = replace(first, data=pieces[-1], line=layout.first_line)
    else:
        with closing(reader.blocks()) as blocks:
            first = next(blocks)
    head = reader.parse(first, list(layout.columns), ())
    estimate = round(len(head.lines) / max(head.done, 1e-9))
    return Table(
        file, head, estimate, partial(reader.chunks, head), notes, layout.unnamed, sep, handmade=True
    )


@dataclass
class _Reader:
    file: InputFile
    encoding: str
    sep: str
    layout: Layout
    header: list[str]
    notes: list[str]
    as_text: set[str] = field(default_factory=set)  # columns that have failed to parse straight to floats

    @property
    def mark(self) -> bytes:
        return b"\t" if is_spaces(self.sep) else self.sep.encode()

    def blocks(self) -> Generator[Block]:
        end = after_last_line if is_spaces(self.sep) else partial(record_end, sep=self.mark)
        return read_blocks(self.file, self.encoding, end, self.layout.first_line - 1)

    def chunks(self, head: Chunk, wanted: Sequence[str], floats: Collection[str]) -> Iterator[ChunkTask]:
        yield lambda: head
        for block in islice(self.blocks(), 1, None):
            # The last block is read in full, since any column may mark its last row as totals.
            yield partial(
                self.parse, block, *((list(self.layout.columns), ()) if block.last else (wanted, floats))
            )

    def parse(self, block: Block, wanted: Sequence[str], floats: Collection[str]) -> Chunk:
        if is_spaces(self.sep):
            block = replace(block, data=spaces_to_tabs(text_of(block, self.file), self.sep))
        records = find_records(block, self.mark, self.file.name)
        keep = self._data_rows(records)
        frame = self._frame(records, wanted, floats) if wanted else pl.DataFrame()
        chunk = Chunk(frame, records.lines, f"{self.file.name} line", block.done, block.last)
        return chunk if keep.all() else chunk.keep(keep)

    def _data_rows(self, records: Records) -> Mask:
        """Leave out blank rows, comments, repeated headers and footnotes; refuse rows of the wrong width."""
        keep = np.ones(len(records.ends), bool)
        width, mark = self.layout.width, self.mark
        if records.block.last:
            tail = [records.cells(row, mark) for row in range(len(keep))[-FOOTNOTE_ROWS:]]
            if footnotes := count_footnotes(tail, width):
                keep[-footnotes:] = False
                self._note("footnotes skipped")
        for row in np.flatnonzero(self._suspects(records) & keep).tolist():
            text, fields = records.text(row), int(records.fields[row])
            if not text.strip(b' \t\r"' + mark):
                keep[row] = width == 1 and text == b'""'  # how a missing value is written in a lone column
                continue
            cells = records.cells(row, mark)
            if is_rule(cells):
                keep[row] = False
            elif [cell.lstrip("\ufeff") for cell in cells] == self.header and len(cells) > 1:
                keep[row] = False
                self._note("repeated header skipped")
            elif fields < width or any(cells[width:]) or cells[0].startswith("```"):
                if not text.lstrip().startswith((b"#", b"```")):
                    raise self._ragged(records.lines[row], cells)
                keep[row] = False
                self._note("comments skipped")
        self._note_swallowed_rows(records)
        return keep

    def _note_swallowed_rows(self, records: Records) -> None:
        """Two stray quotes make one valid cell of the rows between them, which the user must be told."""
        if self.layout.width == 1 or b'"' not in records.block.data:
            return
        spans = np.diff(records.lines, append=records.block.line_at(len(records.block.data)))
        for row in np.flatnonzero(spans > 1)[:100].tolist():
            lines = records.text(row).split(b"\n")
            if all(line.count(self.mark) == records.fields[row] - 1 for line in lines):
                first = records.lines[row]
                if not any(note.startswith("quotes join") for note in self.notes):
                    self._note(f"quotes join lines {first} to {first + len(lines) - 1} in one row")
                return

    def _suspects(self, records: Records) -> Mask:
        """The few records that need a closer look, from their widths and their first and last bytes."""
        codes, filler = np.frombuffer(records.block.data, np.uint8), _one_of(b' \t\r\n"' + self.mark)
        extra = records.fields - self.layout.width
        suspects: Mask = (extra < 0) | (extra > 64)
        if extra.any():
            ends = records.ends - (codes[records.ends - 1] == RETURN)
            for back in range(1, int(min(extra.max(), 64)) + 1):  # extra cells must be bare separators
                suspects |= (extra >= back) & (codes.take(ends - back, mode="clip") != self.mark[0])

        def holds(table: Mask, places: Ints) -> Mask:
            return table.take(codes.take(places, mode="clip"))

        # Each test looks at one byte of every record, and then at more bytes of the few that pass.
        rows = np.flatnonzero(holds(_RULERS, records.starts + 2))
        suspects[rows] |= holds(_RULERS, records.starts[rows] + 1) | holds(_RULERS, records.starts[rows] + 3)
        name = self.header[0].encode() if self.header else b""
        rows = np.flatnonzero(holds(filler | _one_of(name[:1] + BOM_UTF8[:1]), records.starts))
        starts, ends = records.starts[rows], records.ends[rows]
        ends -= codes[ends - 1] == RETURN
        blank = holds(filler, starts) & holds(filler, starts + 1) & holds(filler, ends - 1)
        suspects[rows] |= (ends == starts) | blank
        if name:  # a header that `cat` has repeated starts, and usually goes on, as the first one did
            starts += np.where(codes[starts] == BOM_UTF8[0], 3, 0)
            starts += codes.take(starts, mode="clip") == QUOTE
            same = holds(filler, starts + len(name))
            for offset, byte in enumerate(name[:4]):
                same &= codes.take(starts + offset, mode="clip") == byte
            suspects[rows] |= same
        return suspects

    def _ragged(self, line: int, cells: list[str]) -> LeastwiseError:
        width = self.layout.width
        if len(cells) < width:
            lacking = next(name for name, place in self.layout.columns.items() if place >= len(cells))
            fault = f"it ends at {quoted(cells[-1])}, before column {quoted(lacking)}. Complete the line"
        else:
            extra = next(cell for cell in cells[width:] if cell)
            fault = f"{quoted(extra)} has no column. Put quotes around any cell that holds the separator"
        return LeastwiseError(
            f"{self.file.name} line {line} has {len(cells)} field{'s' * (len(cells) > 1)} where the table "
            f"has {width}: {fault}, or check --sep and --skip."
        )

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _frame(self, records: Records, wanted: Sequence[str], floats: Collection[str]) -> pl.DataFrame:
        """A row for each record. Floats that are not plain, or too long to be exact, come back as text."""
        plain = [name for name in floats if name not in self.as_text]
        if plain:
            with suppress(pl.exceptions.PolarsError):
                frame = self._read(records, wanted, plain)
                long = [name for name in plain if may_have_lost_digits(frame[name])]
                self.as_text.update(long)
                return self._frame(records, wanted, floats) if long else frame
        with self.file.reading():
            try:
                frame = self._read(records, wanted, ())
            except pl.exceptions.PolarsError:
                text_of(records.block, self.file)
                raise
        self.as_text.update(name for name in plain if as_floats(frame[name]).dtype == pl.String)
        return frame

    def _read(self, records: Records, wanted: Sequence[str], floats: Collection[str]) -> pl.DataFrame:
        places = {
            str(self.layout.columns[name]): name
            for name in sorted(wanted, key=self.layout.columns.__getitem__)
        }
        numeric = {self.layout.columns[name] for name in floats}
        schema = {str(n): pl.Float64 if n in numeric else pl.String for n in range(self.layout.width)}
        # With our own header in front, Polars cannot take the first cells for a compressed stream.
        frame = pl.read_csv(
            b"".join([self.mark.join(map(str.encode, schema)), b"\n", records.block.data]),
            separator=self.mark.decode(),
            schema=schema,
            columns=[int(place) for place in places] if len(places) < len(schema) else None,
            truncate_ragged_lines=True,
        )
        if len(frame) != len(records.ends):
            raise LeastwiseError(
                f"{self.file.name} has a stray quote or line end after line {records.block.line}. "
                "Save it again as CSV."
            )
        frame.columns = list(places.values())
        return frame
