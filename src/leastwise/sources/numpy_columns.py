"""NumPy arrays, lists and pandas series to our columns, without importing pandas or Polars."""

import datetime
import math
import numbers
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import compress, count, repeat
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError, quoted
from leastwise.kernels.device import on_device, to_host
from leastwise.sources.batch import Column, Kind, Labels, Numbers, bool_labels, from_integers, labels_of

_KINDS: dict[str, Kind] = {
    "b": "bool",
    "M": "date",
    "m": "number",
    "f": "number",
    "i": "number",
    "u": "number",
}


@dataclass(frozen=True)
class Stored:
    """A column in memory. Numbers are converted a batch at a time; levels are coded once, when first read."""

    kind: Kind
    rows: int
    read: Callable[[slice], Column]

    @staticmethod
    def whole(kind: Kind, rows: int, make: Callable[[], Column]) -> Stored:
        """Converted all at once, when first read."""
        made: list[Column] = []

        def read(rows: slice) -> Column:
            if not made:
                made.append(make())
            return made[0].take(rows)

        return Stored(kind, rows, read)

    def labels(self) -> Labels:
        """Coded at the first call."""
        return self._labels

    @cached_property
    def _labels(self) -> Labels:
        column = self.read(slice(None))
        if isinstance(column, Labels):
            return column
        return bool_labels(column.values) if self.kind == "bool" else labels_of(column)


def library_of(value: object) -> str:
    """The top-level package that defines this value's class, or a class that it inherits from."""
    return _library(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _library(kind: type) -> str:
    known = ("pandas", "polars", "pyarrow", "scipy", "dask", "torch", "cupy", "numpy")
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((package for package in packages if package in known), "")


def store(name: str, values: Any) -> Stored:
    library = library_of(values)
    if library in ("polars", "pyarrow"):
        from leastwise.sources.polars_frames import store_series

        return store_series(name, values)
    if library == "pandas":
        return _from_pandas(name, values)
    values = to_host(values) if on_device(values) else values
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    array: np.ndarray
    if isinstance(values, list | tuple) and values and not isinstance(values[0], float | int):
        array = np.fromiter(values, object, len(values))
    else:
        try:
            array = np.atleast_1d(values)
        except ValueError:
            array = np.fromiter(values, object, len(values))
        if array.dtype.kind in "US" and isinstance(values, list | tuple):  # NumPy would turn NaN into "nan"
            array = np.array(values, object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind in "cV":
        raise LeastwiseError(
            f"Column {quoted(name)} holds {array.dtype} in shape {array.shape}. Give one real number or "
            "label a row."
        )
    if array.dtype.kind not in _KINDS:
        return _from_objects(name, (array.astype(str) if array.dtype.kind == "S" else array).tolist())
    return Stored(_KINDS[array.dtype.kind], len(array), lambda rows: numbers_of(array[rows]))


def numbers_of(array: Floats) -> Numbers:
    if array.dtype in (np.float64, np.float32):
        return Numbers(array)
    if array.dtype.kind in "Mm":
        unit = np.datetime_data(array.dtype)[0]
        unit = unit if unit in ("ms", "us", "ns") else "s"
        ticks = array.astype(f"{array.dtype.kind}8[{unit}]", copy=False)
        per_day = int(np.timedelta64(1, "D").astype(f"m8[{unit}]").view(np.int64))
        return from_integers(ticks.view(np.int64), np.isnat(ticks), per_day)
    return from_integers(array) if array.dtype.kind in "iu" else Numbers(array.astype(np.float64))


def _from_pandas(name: str, series: Any) -> Stored:
    pandas, dtype = sys.modules["pandas"], getattr(series, "dtype", None)
    if dtype is None:
        raise LeastwiseError(f"More than one column is named {quoted(name)}. Rename them.")
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return store(name, series.to_numpy())
    if isinstance(dtype, pandas.CategoricalDtype):
        return Stored.whole("text", len(series), lambda: _categories(name, series.array))
    if dtype.kind in "Mm":
        times = (
            pandas.to_datetime(series.array, utc=True).tz_localize(None)
            if dtype.kind == "M"
            else pandas.to_timedelta(series.array)
        )
        return store(name, np.asarray(times))
    if dtype.kind in "iu":
        integers, missing = series.to_numpy(f"{dtype.kind}8", na_value=0), np.asarray(series.isna())
        return Stored("number", len(series), lambda rows: from_integers(integers[rows], missing[rows]))
    if dtype.kind in "fb":
        floats = series.to_numpy("f4" if dtype.kind == "f" and dtype.itemsize == 4 else "f8", na_value=np.nan)
        return Stored(_KINDS[dtype.kind], len(series), lambda rows: Numbers(floats[rows]))
    if isinstance(dtype, pandas.StringDtype) or pandas.api.types.infer_dtype(series, skipna=True) == "string":

        def factorize() -> Labels:
            codes, levels = series.array.factorize()
            return Labels(codes, levels.to_numpy(object).tolist())

        return Stored.whole("text", len(series), factorize)
    return _from_objects(name, series.to_numpy(object, na_value=None).tolist())


def _categories(name: str, array: Any) -> Labels:
    """A categorical keeps its order, and its levels are spelled as any other column's would be."""
    spelled = store(name, array.categories).read(slice(None))
    spelled = spelled if isinstance(spelled, Labels) else labels_of(spelled)
    if array.categories.dtype.kind == "b":
        return Labels(array.codes, [str(level).upper() for level in array.categories], "given")
    return Labels(array.codes, [spelled.levels[code] for code in spelled.codes.tolist()], "given")


def _gaps_as_none(cells: Iterable[Any]) -> Iterator[Any]:
    absent = getattr(sys.modules.get("pandas"), "NA", None)
    return (None if c is absent or (isinstance(c, float) and math.isnan(c)) else c for c in cells)


def _as_text(cells: list[Any]) -> Labels | None:
    """None unless every cell is text or a gap. The cells are read once; only distinct ones are checked."""
    first = next((cell for cell in _gaps_as_none(cells) if cell is not None), None)
    if not isinstance(first, str):
        return None
    index: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
    except TypeError:  # such as a list, which has no hash
        return None
    text = np.fromiter(map(isinstance, index, repeat(str), strict=False), bool, len(index))
    if not text.all():
        if any(cell is not None for cell in _gaps_as_none(compress(index, ~text))):
            return None
        codes = np.where(text, text.cumsum() - 1, -1).take(codes)
    return Labels(codes, list(map(str, compress(index, text))))


def _from_objects(name: str, cells: list[Any]) -> Stored:
    if (labels := _as_text(cells)) is not None:
        return Stored("text", len(cells), labels.take)
    cells = list(_gaps_as_none(cells))
    held = set(map(type, cells)) - {type(None)}

    def all_are(*kinds: type) -> bool:
        return all(issubclass(kind, kinds) for kind in held)

    if all_are(numbers.Real, Decimal, np.bool_):
        kind: Kind = "bool" if held and all_are(bool, np.bool_) else "number"
        missing = np.array([cell is None for cell in cells], bool)
        try:
            if all_are(numbers.Integral) and all(cell is None or abs(cell) < 2**63 for cell in cells):
                column = from_integers(np.array([cell or 0 for cell in cells], np.int64), missing)
            else:
                column = Numbers(np.array([np.nan if cell is None else float(cell) for cell in cells]))
        except OverflowError:
            raise LeastwiseError(f"Column {quoted(name)} holds a number past 1e308. Rescale it.") from None
        return Stored(kind, len(cells), column.take)
    if all_are(datetime.date, np.datetime64):
        utc = [
            c.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(c, "tzinfo", None) else c
            for c in cells
        ]
        return store(name, np.array([None if cell != cell else cell for cell in utc], "M8[us]"))
    examples = {type(cell): (row, cell) for row, cell in reversed(list(enumerate(cells))) if cell is not None}
    shown = " and ".join(
        f"{kind.__name__} {quoted(cell)} (row {row + 1})" for kind, (row, cell) in examples.items()
    )
    raise LeastwiseError(f"Column {quoted(name)} holds {shown}. Make it all numbers, all dates or all text.")
