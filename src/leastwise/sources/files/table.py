"""What the reader of each format provides: named columns of cells, a chunk at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from leastwise.arrays import Ints, Mask
from leastwise.sources.batch import EXACT_INTEGERS
from leastwise.sources.files.inputs import InputFile


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, with the cells as the file has them."""

    frame: pl.DataFrame
    lines: Ints | range  # where each row starts
    where: str  # such as 'houses.csv line'
    done: float = 1.0
    last: bool = True

    def place(self, row: int) -> str:
        return f"{self.where} {self.lines[row]}"

    def keep(self, rows: Mask) -> Chunk:
        frame = self.frame.filter(pl.Series(rows)) if self.frame.width else self.frame
        return replace(self, frame=frame, lines=np.asarray(self.lines)[rows])


type ChunkTask = Callable[[], Chunk]
# Given the columns wanted, and those of them that the format may parse straight to floats.
type ChunkReader = Callable[[Sequence[str], Collection[str]], Iterator[ChunkTask]]


@dataclass
class Table:
    file: InputFile
    head: Chunk  # the first rows of every column, to judge it by; the whole table if it is `last`
    rows: int  # an estimate
    chunks: ChunkReader | None = None  # None if the head is all there is
    notes: list[str] = field(default_factory=list)  # what was assumed
    unnamed: Collection[str] = ()  # columns whose cell in the header was empty
    sep: str | None = None  # None if the format itself tells numbers from text
    typed_as_text: Collection[str] = ()  # in such a format, columns of text whose decimal mark is open
    native: bool = False  # whether the columns have types of their own
    handmade: bool = False  # whether people edit this format, and so may have added totals

    def has_real_numbers(self, name: str) -> bool:
        return self.sep is None and name not in self.typed_as_text

    def tasks(self, wanted: Sequence[str], floats: Collection[str] = ()) -> Iterator[ChunkTask]:
        self.file.check_unchanged()
        if self.chunks is None or self.head.last:
            yield lambda: self.head
        else:
            yield from self.chunks(wanted, floats)


def as_floats(cells: pl.Series) -> pl.Series:
    """Unless that would lose a cell or a digit."""
    floats = cells.cast(pl.Float64, strict=False)
    return cells if floats.null_count() > cells.null_count() or may_have_lost_digits(floats) else floats


def may_have_lost_digits(floats: pl.Series) -> bool:
    """Whether cells parsed straight to floats may have been whole numbers too long for them."""
    return any(isinstance(end, float) and abs(end) >= EXACT_INTEGERS for end in (floats.min(), floats.max()))
