"""Columns and batches: what every source yields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.sources.levels import Numerals, Order

type Kind = Literal["number", "date", "bool", "text"]

# The columns to read, and what to read each as. It can differ from the source's own kind at prediction,
# where a column of digits must be read as the text that the model was fitted on.
type Request = Mapping[str, Kind]

EXACT_INTEGERS = 2**53


@dataclass(frozen=True, slots=True)
class Numbers:
    """Numbers, dates (days since 1970-01-01) or booleans (0 and 1). NaN is missing."""

    values: Floats  # float64 or float32; may be a view of the caller's data, so never written to
    low: Floats | None = None  # what float64 could not hold of a long integer or a timestamp

    def take(self, rows: Any) -> Numbers:
        return Numbers(self.values[rows], None if self.low is None else self.low[rows])


@dataclass(frozen=True, slots=True)
class Labels:
    """Text as codes into `levels`, which are distinct and may include unused ones. Code -1 is missing."""

    codes: Ints
    levels: Sequence[str]
    order: Order = "text"  # how levels sort: by code point, by value, or as they stand

    def take(self, rows: Any) -> Labels:
        return Labels(self.codes[rows], self.levels, self.order)


type Column = Numbers | Labels


@dataclass(slots=True)
class Batch:
    """Some consecutive rows of a table."""

    columns: dict[str, Any]
    rows: int
    start: int = 0  # how many rows of the table come before; `Source.map` fills it in
    place: Callable[[int], str] | None = None  # a row of this batch to 'houses.csv line 812'
    done: float | None = None  # the fraction of the table read once this batch is, where known
    original: Any = None  # every input column as it stood, in a Polars frame, where that was asked for
    stride: int = 1  # a sample takes every so many rows

    def locate(self, row: int) -> str:
        return self.place(row) if self.place else f"row {self.start + row * self.stride + 1}"


def from_integers(values: Ints, missing: Any = None, per_unit: int = 1) -> Numbers:
    """Integers divided by `per_unit` (ticks per day, for timestamps), with no digit lost."""
    if missing is not None:
        values = np.where(missing, 0, values)
    low = None
    if per_unit > 1:
        whole, ticks = np.divmod(values, per_unit)
        fraction = ticks / per_unit
        high = whole + fraction
        if ticks.any():
            low = (whole - high) + fraction
    else:
        high = values.astype(np.float64)
        if values.dtype.itemsize == 8 and len(high) and max(high.max(), -high.min()) >= EXACT_INTEGERS:
            tail = values % 2048  # the rest has at most 53 significant bits
            low = ((values - tail).astype(np.float64) - high) + tail
    if missing is not None:
        high[missing] = np.nan
    return Numbers(high, low)


def labels_of(numbers: Numbers) -> Labels:
    """Numbers as levels, spelled the same whatever their type: 3, 3.0 and the text "3" are one level."""
    values = numbers.values
    present = ~np.isnan(values)
    known = values if present.all() else values[present]
    levels: Sequence[str]
    if numbers.low is not None:
        pairs, found = np.unique(known + 1j * numbers.low[present], return_inverse=True)
        levels = [_spell(pair.real, pair.imag) for pair in pairs.tolist()]
    else:
        distinct, found = distinct_values(known)
        short = distinct.astype(str).astype(np.float64) if values.dtype == np.float32 else distinct
        whole = ((short == np.floor(short)) & (abs(short) < 1e18)).all()
        levels = Numerals(short.astype(np.int64)) if whole else list(map(_spell, short.tolist()))
    if known is values:
        return Labels(found, levels, "number")
    codes = np.full(len(values), -1, np.intp)
    codes[present] = found
    return Labels(codes, levels, "number")


def bool_labels(values: Any) -> Labels:
    return Labels(np.where(np.isnan(values), -1, values).astype(np.intp), ("FALSE", "TRUE"), "given")


def distinct_values(values: Floats) -> tuple[Floats, Ints]:
    """The sorted distinct values and each value's index among them, by counting where that beats sorting."""
    if len(values) > 64:
        least, most = values.min().item(), values.max().item()
        if most - least < 8 * len(values) and max(most, -least) < 2**52:
            offsets = values.astype(np.intp)
            if values.dtype.kind != "f" or (offsets == values).all():
                offsets -= int(least)
                seen = np.zeros(int(most - least) + 1, bool)
                seen[offsets] = True
                distinct = (np.flatnonzero(seen) + int(least)).astype(values.dtype)
                return distinct, offsets if len(distinct) == len(seen) else (seen.cumsum() - 1)[offsets]
    return np.unique(values, return_inverse=True)


def _spell(value: float, low: float = 0.0) -> str:
    return str(int(value) + round(low)) if value.is_integer() and abs(value) < 1e20 else repr(value)
