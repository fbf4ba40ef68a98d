"""LIBSVM (svmlight) text: on each line a target, then `index:value` for each feature that is not zero."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.errors import LeastwiseError, quoted, warn
from leastwise.kernels.threads import run_in_order
from leastwise.progress import progress
from leastwise.sources.files.blocks import NEWLINE, Block, read_blocks
from leastwise.sources.files.inputs import InputFile, Paths, find_inputs, spelled

LARGEST_INDEX = 100_000_000
_COLON, _SPACE = b": "
_COMMENT, _QUERY = re.compile(rb"#[^\n]*"), re.compile(rb"(?<=[ \t])qid:\d+")
_TARGET, _ENTRY = re.compile(rb"[-+.\deE]+"), re.compile(rb"(?:\d+|qid):[-+.\deE]+")
_SNIFFED_BYTES = 2**16

type _Rows = tuple[
    Floats, Ints, Ints, Floats
]  # targets, the entries in each row, their indices and their values


@dataclass(frozen=True)
class Entries:
    """The files as they stand, before indices are matched to columns."""

    y: Floats
    starts: Ints
    indices: Ints
    values: Floats

    @property
    def first(self) -> int:
        """The index of the first column: 1, as is standard, unless a 0 appears."""
        return int(self.indices.min(initial=1))

    def matrix(self, columns: int | None = None, first: int | None = None) -> Any:
        """For a fitted model, give its `columns` and `first`. It has no use for other features."""
        from scipy.sparse import csr_array

        first = self.first if first is None else first
        if self.first < first:
            raise LeastwiseError(
                "These rows number their features from 0, but the model's began at 1. Add 1 to each."
            )
        found = int(self.indices.max(initial=first - 1)) + 1 - first
        X = csr_array(
            (self.values, self.indices - first, self.starts), (len(self.y), max(found, columns or 0))
        )
        if columns is None or found <= columns:
            return X
        warn(f"Features past index {columns - 1 + first:,} were not in the fit, and are left out.")
        return X[:, :columns]


def is_libsvm(path: str | os.PathLike[str]) -> bool:
    """By its first entries. Standard input and pipes are not looked at, since that would use them up."""
    name = os.path.expanduser(spelled(path)[0])
    if name == "-" or (os.path.exists(name) and not os.path.isfile(name)):
        return False
    with find_inputs(name)[0].open() as (read, _):
        data = read(_SNIFFED_BYTES).removeprefix(b"\xef\xbb\xbf")
    data = data.rsplit(None, 1)[0] if len(data) > _SNIFFED_BYTES - 4 and data.strip() else data
    lines = (line.split() for line in _COMMENT.sub(b"", data).splitlines())
    target, *entries = next((words for words in lines if len(words) > 1), [b""])
    return bool(_TARGET.fullmatch(target)) and all(map(_ENTRY.fullmatch, entries))


def read_entries(paths: Paths) -> Entries:
    files = find_inputs(paths)
    with progress(f"Reading {files[0].name}") as report:
        parts = list(run_in_order(_tasks(files, report)))
    y, counts, indices, values = (np.concatenate(each) for each in zip(*parts, strict=True))
    starts = np.concatenate([[0], np.cumsum(counts)])
    return Entries(y, starts.astype(np.int32 if starts[-1] < 2**31 else np.int64), indices, values)


def _tasks(files: list[InputFile], report: Callable[[float], None]) -> Iterator[Callable[[], _Rows]]:
    for number, file in enumerate(files):
        for block in read_blocks(file, "utf-8"):
            report((number + block.done) / len(files))
            yield partial(_parse, file.name, block)


def _parse(name: str, block: Block) -> _Rows:
    """The separators give the structure. With each made a line end, Polars reads the numbers as a column."""
    data = _COMMENT.sub(b"", block.data) if b"#" in block.data else block.data
    data = _QUERY.sub(b"", data) if b"qid:" in data else data
    text = np.frombuffer(data, np.uint8)
    gaps = np.flatnonzero((text <= _SPACE) | (text == _COLON))
    kinds, lengths = text[gaps], np.diff(gaps, prepend=-1) - 1  # of the word, if any, before each gap
    colon, is_word = kinds == _COLON, lengths > 0
    after_colon = np.roll(colon, 1)

    def refuse(wrong: Mask, problem: str, among: Ints | None = None) -> None:
        if wrong.any():
            end = int((gaps if among is None else gaps[among])[wrong.argmax()])
            word = (
                re.split(rb"\s", data[max(end - 80, 0) : end])[-1] + re.split(rb"\s", data[end : end + 80])[0]
            )
            raise LeastwiseError(
                f"{name} line {block.line + data.count(NEWLINE, 0, end)}: "
                f"{quoted(word.decode(errors='replace'))} {problem}. A line should read like 1.5 3:0.25 17:1."
            )

    refuse((colon | after_colon) & ~is_word | colon & after_colon, "is not index:value")
    words = np.flatnonzero(is_word)
    lines = np.cumsum(kinds == NEWLINE, dtype=np.int32)[words] - (kinds[words] == NEWLINE)
    is_index, is_value, opens = colon[words], after_colon[words], np.diff(lines, prepend=-1) > 0
    refuse(opens & is_index, "has no target before it", words)
    refuse(~(opens | is_index | is_value), "is not index:value", words)
    numbers = _numbers(text, gaps, is_word)
    refuse(~np.isfinite(numbers), "is not a finite number", words)
    indices = numbers[is_index]
    wrong = (indices != np.floor(indices)) | (indices < 0) | (indices > LARGEST_INDEX)
    refuse(wrong, f"needs a whole index from 0 to {LARGEST_INDEX:,}", words[is_index])
    counts = np.diff(np.flatnonzero(opens), append=len(words)) // 2
    return numbers[opens], counts, indices.astype(np.int32), numbers[is_value]


def _numbers(text: Any, gaps: Ints, is_word: Mask) -> Floats:
    """One for each word; NaN where it is not a number."""
    import polars as pl

    if not is_word.any():
        return np.zeros(0)
    column = text.copy()
    column[gaps] = NEWLINE
    column = column if is_word.all() else np.delete(column, gaps[~is_word])
    options: dict[str, Any] = {
        "separator": " ",
        "quote_char": None,
        "ignore_errors": True,
        "encoding": "utf8-lossy",
    }
    # The header keeps Polars from taking the first bytes for a sign of compression.
    return pl.read_csv(b"n\n" + column.tobytes(), schema={"n": pl.Float64}, **options)["n"].to_numpy()
