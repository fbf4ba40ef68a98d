"""Polars columns to ours. Frames, Arrow tables and every file format come through here."""

import os
import sys
import threading
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError, quoted
from leastwise.sources.batch import Column, Kind, Labels, Numbers, from_integers, labels_of

_TICKS_PER_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_PROBE_SECONDS = 5
_KINDS: dict[Any, Kind] = {
    pl.Boolean: "bool",
    pl.Date: "date",
    pl.Datetime: "date",
    pl.Duration: "number",
    pl.Null: "number",
}

_imported_in = os.getpid()
_working_in: int | None = None  # the process in which Polars was last seen to work


def check_not_forked() -> None:
    """Refuse to go on where Polars would hang: in a forked child of a process that has used it."""
    global _working_in
    if _working_in == os.getpid():
        return
    workers = sys.modules.get("multiprocessing")
    may_be_forked = os.getpid() != _imported_in or (
        workers is not None and workers.parent_process() is not None
    )
    if _working_in is not None or (may_be_forked and not _responds()):
        raise LeastwiseError(
            "This process was forked from one that had used Polars, which cannot run after a fork. Start "
            'workers with multiprocessing.get_context("spawn"), or pass NumPy arrays.'
        )
    _working_in = os.getpid()


def _responds() -> bool:
    """Polars' threads do not survive a fork, and nothing but a trial shows whether it had started them."""
    answered = threading.Event()

    def trial() -> None:
        with suppress(BaseException):
            pl.read_csv(b"a\n1\n").get_column("a").unique()
            answered.set()

    thread = threading.Thread(target=trial, daemon=True)
    thread.start()
    thread.join(_PROBE_SECONDS)
    return answered.is_set()


def kind_of(dtype: Any) -> Kind:
    return "number" if dtype.is_numeric() else _KINDS.get(dtype.base_type(), "text")


def column_of(series: pl.Series, kind: Kind) -> Column:
    """The series as `kind`."""
    held = kind_of(series.dtype)
    if held != "text":
        numbers = _numbers(series)
        return labels_of(numbers) if kind == "text" else numbers
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise LeastwiseError(
            f"Column {quoted(series.name)} holds {series.dtype}, which cannot be fitted. "
            "Convert it to numbers or text, or leave it out of the formula."
        )
    if kind == "text":
        return _labels(series)
    if series.null_count() == len(series):
        return Numbers(np.full(len(series), np.nan))
    raise LeastwiseError(
        f"Column {quoted(series.name)} holds text such as {quoted(series.drop_nulls()[0])}, where a {kind} "
        "is needed. Convert the column."
    )


def _numbers(series: pl.Series) -> Numbers:
    dtype = series.dtype
    if isinstance(dtype, pl.Float64 | pl.Float32):
        return Numbers(series.to_numpy())
    per_day = 1
    if isinstance(dtype, pl.Datetime | pl.Duration):
        per_day = _TICKS_PER_DAY[dtype.time_unit]
    elif dtype not in (pl.Int64, pl.UInt64):
        return Numbers(series.cast(pl.Float64).to_numpy())
    integers = series.to_physical()
    if not series.null_count():
        return from_integers(integers.to_numpy(), None, per_day)
    return from_integers(integers.fill_null(0).to_numpy(), series.is_null().to_numpy(), per_day)


def _labels(series: pl.Series) -> Labels:
    """Polars' own category codes are shared by the whole process, so we number the levels ourselves."""
    given = series.dtype == pl.Enum
    if not given:
        text = series.cast(pl.String)
        series = text.cast(pl.Enum(text.unique().drop_nulls().sort()))
    assert isinstance(series.dtype, pl.Enum)
    codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Labels(codes, series.dtype.categories.to_list(), "given" if given else "text")
