"""The grammar of delimited text: where fields and records end, given the quotes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from leastwise.arrays import Ints
from leastwise.errors import LeastwiseError, quoted
from leastwise.sources.files.bitmaps import (
    bitmap,
    count_before,
    from_each,
    positions,
    running_parity,
    shifted,
)
from leastwise.sources.files.blocks import NEWLINE, QUOTE, RETURN, Block, after_last_line
from leastwise.sources.files.options import SPACES

_ONE = np.uint64(1)


@dataclass(frozen=True)
class Records:
    block: Block  # with its quotes in the standard form
    starts: Ints
    ends: Ints  # of each record, at its line feed
    fields: Ints
    lines: Ints

    def text(self, row: int) -> bytes:
        return self.block.data[self.starts[row] : self.ends[row]].removesuffix(b"\r")

    def cells(self, row: int, sep: bytes) -> list[str]:
        return next(split_records(self.text(row) + b"\n", sep))[2]


def find_records(block: Block, sep: bytes, name: str) -> Records:
    """Count the fields of every record, on masks of one bit a byte."""
    data, ends = block.data, positions(block.newlines)
    separators, lines = bitmap(data, sep[0]), np.arange(block.line, block.line + len(ends))
    if b'"' in data:
        quotes = bitmap(data, QUOTE)
        inside = running_parity(quotes)
        edges = separators | block.newlines | bitmap(data, RETURN) | quotes
        after_edge, after_closing = shifted(edges), shifted(quotes & ~inside)
        after_edge[0] |= _ONE
        if (quotes & inside & ~after_edge).any() or (after_closing & ~edges).any() or int(inside[-1]) >> 63:
            return find_records(_requote(block, sep, name), sep, name)
        separators &= ~inside
        outside = from_each(inside, ends) & _ONE == 0
        ends, lines = ends[outside], np.append(block.line, lines[outside] + 1)[:-1]
    before = count_before(separators, ends)
    return Records(block, np.append(0, ends + 1)[:-1], ends, np.diff(before, prepend=0) + 1, lines)


def split_records(data: bytes, sep: bytes) -> Iterator[tuple[int, bytes, list[str]]]:
    """Each record's line (from 0), text and cells. This is for the few records that are looked at singly."""
    line = start = 0
    while (end := data.find(b"\n", start)) >= 0:
        if data.find(b'"', start, end) < 0:
            cells = data[start:end].decode(errors="replace").split(sep.decode())
        else:
            cells, end = [], start - 1
            while not cells or data[end] != NEWLINE:
                field = _field(sep).match(data, end + 1)
                assert field
                cell = field[0] if field[1] is None else field[1].replace(b'""', b'"')
                cells.append(cell.decode(errors="replace"))
                end = field.end()
        yield line, data[start:end].removesuffix(b"\r"), list(map(str.strip, cells))
        line, start = line + data.count(b"\n", start, end) + 1, end + 1


def record_end(data: bytes, sep: bytes) -> int:
    """Just past the last line feed that is outside quotes."""
    end = after_last_line(data)
    while end and (opening := _open_quote(data, end, sep)) >= 0:
        end = data.rfind(b"\n", 0, opening) + 1
    return end


def spaces_to_tabs(text: str, sep: str) -> bytes:
    """Aligned columns as tab-separated ones."""
    lines = pl.Series(text.split("\n")).str.strip_chars(" \t\r")
    if sep != SPACES:
        lines = lines.str.replace_all(r"[ \t]{2,}", "\t")
    elif '"' in text:
        lines = lines.str.replace_all(r'("(?:[^"]|"")*"|[^ \t]+)(?:[ \t]+|$)', "${1}\t").str.strip_suffix(
            "\t"
        )
    else:
        lines = lines.str.replace_all(r"[ \t]+", "\t")
    return str(lines.str.join("\n").item()).encode()


@cache
def _field(sep: bytes) -> re.Pattern[bytes]:
    """A field in quotes, with its contents as group 1, or else a bare one."""
    return re.compile(rb' *"((?:[^"]++|"")*+)"[ \r]*(?=[%b\n])|[^%b\n]*' % ((re.escape(sep),) * 2))


def _requote(block: Block, sep: bytes, name: str) -> Block:
    """Drop spaces around quoted fields, and put fields with inch marks in quotes."""

    def standard(field: re.Match[bytes]) -> bytes:
        if field[1] is not None:
            return b'"' + field[1] + b'"'
        cell = field[0].removesuffix(b"\r")
        if cell.lstrip().startswith(b'"') and cell.count(b'"') % 2:
            raise LeastwiseError(
                f"{name} line {block.line_at(field.start())}: {quoted(cell.decode(errors='replace'))} "
                "has a stray quote, which is not closed where a cell ends. Close it or remove it."
            )
        return b'"' + cell.replace(b'"', b'""') + b'"'

    with_quote = rb'(?<![^%b\n])(?=[^%b\n"]*+")(?:%b)' % (re.escape(sep), re.escape(sep), _field(sep).pattern)
    return replace(block, data=re.sub(with_quote, standard, block.data))


def _open_quote(data: bytes, end: int, sep: bytes) -> int:
    """The quote that is still open at `end`, or -1. Inch marks upset a plain count, so that comes last."""
    while (last := data.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and data[end - 1] == QUOTE:
            end -= 1
        if (last - end) % 2 == 0:  # not just doubled quotes
            may_open = data[max(end - 256, 0) : end].rstrip(b" ")[-1:] in (b"", b"\n", sep)
            may_close = data[last + 1 : last + 256].lstrip(b" ")[:1] in (sep, b"\r", b"\n")
            return end if may_open and not (may_close and data.count(b'"', 0, end) % 2) else -1
    return -1
