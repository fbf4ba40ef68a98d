"""A text file as blocks of UTF-8 that end where records end."""

import codecs
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise import limits
from leastwise.arrays import Ints
from leastwise.errors import LeastwiseError
from leastwise.kernels.memory import reuse_freed_memory
from leastwise.sources.files.bitmaps import bitmap, count, count_before
from leastwise.sources.files.inputs import InputFile

BLOCK_BYTES = 4 * 2**20
_LAST_LINES = 1000  # enough to judge a row of totals by
NEWLINE, RETURN, QUOTE = b'\n\r"'


@dataclass(frozen=True)
class Block:
    data: bytes  # whole records, each ending in a line feed
    line: int  # the number of its first line in the file
    done: float
    last: bool

    @cached_property
    def newlines(self) -> Ints:
        return bitmap(self.data, NEWLINE)

    def line_at(self, offset: int) -> int:
        return self.line + int(count_before(self.newlines, np.array([offset]))[0])


def detect_encoding(file: InputFile) -> str:
    import chardet

    with file.open() as (read, _):
        # Pasted terminal codes do not make a table binary.
        data = read(BLOCK_BYTES).replace(b"\x1b", b" ").replace(b"\x07", b" ")
    allowed = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
    found = chardet.detect(data, include_encodings=allowed, max_bytes=BLOCK_BYTES)["encoding"]
    if found is None:
        raise LeastwiseError(
            f"{file.name} is not text, Parquet, Arrow or a spreadsheet. Save it as CSV or, if it is text, "
            "name its encoding with --encoding."
        )
    return "utf-8" if found == "ascii" else codecs.lookup(found).name


def after_last_line(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def read_blocks(
    file: InputFile, encoding: str, record_end: Callable[[bytes], int] = after_last_line, skip: int = 0
) -> Generator[Block]:
    """At least one block, from line `skip + 1`. `record_end` finds the end of the last whole record."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line, rest = 1, b""
    reuse_freed_memory()
    with file.open() as (read, fraction):
        for raw, done, last in _pieces(read, fraction):
            try:
                raw = raw if encoding == "utf-8" else decoder.decode(raw, last).encode()
            except UnicodeError as error:
                raise undecodable(file, encoding, line + rest.count(b"\n"), error) from error
            cut = len(raw) if last else after_last_line(raw) or len(raw)  # which usually spares a second copy
            data = rest + memoryview(raw)[:cut]
            data = _plain_line_ends(data.removeprefix(codecs.BOM_UTF8) if line == 1 else data)
            if last:
                data = data.rstrip(b"\x1a")  # the end-of-file mark of DOS
                data += b"" if data.endswith(b"\n") or not data else b"\n"
            if line <= skip:
                *skipped, data = data.split(b"\n", min(skip + 1 - line, len(data)))
                line += len(skipped)
            end = len(data) if last else record_end(data)
            if (data.find(b"\n") if end else len(data)) > limits.LINE_BYTES:
                raise LeastwiseError(
                    f"{file.name} line {line} is longer than the limit of {limits.LINE_BYTES // 2**20} MB, "
                    "or opens a quote that is never closed. Check that the file is a table, and fix the line."
                )
            data, rest = data[:end], data[end:] + raw[cut:]
            if last:
                file.check_unchanged()
                yield Block(data, line, 1.0, True)
                return
            if data:
                yield (block := Block(data, line, done, False))
                line += count(block.newlines)


def _pieces(
    read: Callable[[int], bytes], fraction: Callable[[], float]
) -> Iterator[tuple[bytes, float, bool]]:
    """Each with the fraction read by its end, and whether it is the last.

    That one holds any totals and footnotes, with some data. It is read in full, so it is kept short.
    """
    tail, first = BLOCK_BYTES // 8, True
    raw, done, ahead = read(BLOCK_BYTES), fraction(), read(BLOCK_BYTES)
    while ahead and len(ahead) >= tail:
        yield raw, done, False
        raw, done, ahead, first = ahead, fraction(), read(BLOCK_BYTES), False
    raw += ahead
    if not first and len(raw) > 2 * tail and raw.count(b"\n", len(raw) - tail) >= _LAST_LINES:
        yield raw[:-tail], done, False
        raw = raw[-tail:]
    yield raw, 1.0, True


def text_of(block: Block, file: InputFile) -> str:
    try:
        return block.data.decode()
    except UnicodeError as error:
        raise undecodable(file, "utf-8", block.line, error) from error


def undecodable(file: InputFile, encoding: str, line: int, error: UnicodeError) -> LeastwiseError:
    if isinstance(error, UnicodeDecodeError):
        line += error.object.count(b"\n", 0, error.start)
    return LeastwiseError(
        f"{file.name} line {line} is not valid {encoding}. Name the file's encoding, as in "
        f"--encoding {'cp1252' if encoding == 'utf-8' else 'utf-8'}, or save it again as UTF-8."
    )


def _plain_line_ends(data: bytes) -> bytes:
    """Turn a lone CR into LF. Polars reads CRLF itself, and a final CR may be half of one."""
    if b"\r" not in data:
        return data
    codes = np.frombuffer(data, np.uint8)
    returns = np.flatnonzero(codes[:-1] == RETURN)
    lone = returns[codes[returns + 1] != NEWLINE]
    if not len(lone):
        return data
    codes = codes.copy()
    codes[lone] = NEWLINE
    return codes.tobytes()
