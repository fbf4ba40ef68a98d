"""Write frames to one file or to standard output, a frame at a time."""

import gzip
import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from leastwise.atomic import atomic_write
from leastwise.errors import LeastwiseError, printable, quoted
from leastwise.kernels.threads import run_in_order, thread_count

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
PARQUET = (".parquet", ".pq")
_ROW_GROUP_ROWS = 2**17
_MOST_THREADS = 3  # each holds a frame and its text

_FORMULA_START = r"(?s)^(?:\s*(?:[=@]|[-+].*[^0-9.])|[\t\r])"
# A signed amount, or dashes alone, is data to a spreadsheet too.
_AMOUNT = (
    r"^\s*(?:[-+]?[\s$€£¥]*(?:[0-9.,' \x{a0}]*(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity|nan))[\s%$€£¥]*|-+)$"
)


def write_table(frames: Iterable[pl.DataFrame], path: str | Path | None) -> None:
    """Write CSV, TSV (either with .gz) or Parquet, by suffix. None and "-" mean CSV on standard output.

    A file is replaced only once every frame is written.
    """
    if path is None or str(path) == "-":
        _write_standard_output(frames)
        return
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _SEPARATORS and not name.endswith(PARQUET):
        raise LeastwiseError(
            f"Cannot write {quoted(path, 300)}. End the name in .csv, .tsv, .csv.gz, .tsv.gz or .parquet."
        )
    with atomic_write(path) as file:
        if suffix in PARQUET:
            _write_parquet(frames, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                _write_text(frames, packed.write, _SEPARATORS[suffix], terminal=False)
        else:
            _write_text(frames, file.write, _SEPARATORS[suffix], file.isatty())


def _write_standard_output(frames: Iterable[pl.DataFrame]) -> None:
    binary = getattr(sys.stdout, "buffer", None)  # a notebook has none
    try:
        sys.stdout.flush()
        write = binary.write if binary else lambda data: sys.stdout.write(data.decode())
        _write_text(frames, write, ",", sys.stdout.isatty())
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LeastwiseError(
            f"Cannot write to standard output: {error.strerror}. Check where it leads."
        ) from error


def _write_text(
    frames: Iterable[pl.DataFrame], write: Callable[[bytes], object], sep: str, terminal: bool
) -> None:
    def text(frame: pl.DataFrame, first: bool) -> bytes:
        rows = _encoded(pl.DataFrame([_cells(column, terminal) for column in frame]), sep)
        if not first:
            return rows
        names = _harmless(pl.Series(frame.columns, dtype=pl.String), terminal)
        return _encoded(pl.DataFrame([[name] for name in names]), sep) + rows

    threads = min(thread_count(), _MOST_THREADS)
    for piece in run_in_order((partial(text, frame, not n) for n, frame in enumerate(frames)), threads):
        write(piece)


def _encoded(cells: pl.DataFrame, sep: str) -> bytes:
    text = io.BytesIO()
    cells.write_csv(text, include_header=False, separator=sep)
    return text.getvalue()


def _cells(column: pl.Series, terminal: bool) -> pl.Series:
    """The column in a type that CSV can hold."""
    dtype = column.dtype
    if dtype.is_float():
        return column.fill_nan(None)
    if dtype == pl.Duration:
        return column.dt.to_string("iso")
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype.is_nested() or dtype == pl.Object:
        column = pl.Series(
            column.name, [None if item is None else str(item) for item in column.to_list()], pl.String
        )
    elif dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    return _harmless(column.cast(pl.String), terminal)


def _harmless(text: pl.Series, terminal: bool) -> pl.Series:
    """Text that a spreadsheet will not run and a terminal will not obey."""
    risky = text.str.contains(_FORMULA_START).arg_true()
    if len(risky):
        risky = risky.filter(~text.gather(risky).str.contains(_AMOUNT))
        text = text.clone().scatter(risky, "'" + text.gather(risky))
    if terminal and len(controls := text.str.contains(r"[\p{Cc}\p{Cf}]").arg_true()):
        text = text.clone().scatter(controls, [printable(cell) for cell in text.gather(controls)])
    return text


def _write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Frames wait on disk, since their common types are known only after the last."""
    frames = iter(frames)
    first, second = next(frames, pl.DataFrame()), next(frames, None)
    if second is None:
        first.with_columns(cs.float().fill_nan(None)).write_parquet(file)
        return
    with tempfile.TemporaryDirectory(prefix="leastwise-") as folder:
        paths, schema = [], first.clear()
        try:
            for count, frame in enumerate(chain((first, second), frames)):
                paths.append(os.path.join(folder, f"{count}.arrow"))
                frame.with_columns(cs.float().fill_nan(None)).write_ipc(paths[-1], compression="lz4")
                schema = pl.concat([schema, frame.clear()], how="vertical_relaxed")
            pieces = [pl.scan_ipc(path, glob=False).cast(schema.schema) for path in paths]
            pl.concat(pieces, parallel=False).sink_parquet(file, row_group_size=_ROW_GROUP_ROWS)
        except pl.exceptions.PolarsError as error:
            reason = printable(str(error).partition("\n")[0])
            raise LeastwiseError(
                f"Cannot write these rows as Parquet ({reason}). Write CSV instead."
            ) from error
