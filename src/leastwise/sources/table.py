"""A table in memory: a pandas or Polars frame, an Arrow table or a dict of columns."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from leastwise.errors import LeastwiseError, quoted
from leastwise.kernels.gram import chunks
from leastwise.kernels.threads import run_in_order
from leastwise.sources.batch import Batch, Column, Kind, Labels, Numbers, Request
from leastwise.sources.lazy_mapping import LazyMapping
from leastwise.sources.numpy_columns import Stored, store
from leastwise.sources.source import SAMPLE_ROWS, Part, Source

BATCH_ROWS = 2**16
_BATCH_CELLS = 2**22
_ROWS_FOR_A_LEVEL = 4
_UNTHREADED_CELLS = 2**21  # two such short batches take longer on threads than one does without


class TableSource(Source):
    """Looks at a column only when asked, so that unused ones cost nothing and cannot fail."""

    in_memory = True

    def __init__(self, keys: Any, get: Callable[[Any], Any]) -> None:
        self._keys: dict[str, list[Any]] = {}
        for key in keys:
            self._keys.setdefault(str(key), []).append(key)
        self._get = get
        self._stored: dict[str, Stored] = {}

    @property
    def kinds(self) -> Mapping[str, Kind]:
        return LazyMapping(self._keys, lambda name: self._column(name).kind)

    @cached_property
    def rows(self) -> int:
        first = next(iter(self._stored or self._keys), None)
        return 0 if first is None else self._column(first).rows

    def _column(self, name: str) -> Stored:
        if name not in self._stored:
            if len(self._keys[name]) > 1:
                raise LeastwiseError(f"More than one column is named {quoted(name)}. Rename them.")
            self._stored[name] = store(name, self._get(self._keys[name][0]))
        return self._stored[name]

    def parts(self, request: Request) -> Iterator[Part]:
        self._prepare(request)
        most = max(min(BATCH_ROWS, _BATCH_CELLS // max(len(request), 1)), 8192)
        # A batch yields sums for every level. Were it not long beside them, time would grow as their square.
        texts = (self._column(name).labels() for name, kind in request.items() if kind == "text")
        most = max(most, _ROWS_FOR_A_LEVEL * max((len(labels.levels) for labels in texts), default=0))
        count = 1 if self.is_one_batch(request) else -(-self.rows // most)
        return (
            partial(self._batch, request, rows) for rows in chunks(self.rows, -(-self.rows // count) or 1)
        )

    def is_one_batch(self, request: Request) -> bool:
        return self.rows <= 2 * BATCH_ROWS and self.rows * len(request) <= _UNTHREADED_CELLS

    def sample(self, request: Request) -> Batch:
        self._prepare(request)
        stride = max(self.rows // SAMPLE_ROWS, 1) | 1
        batch = self._batch(request, slice(0, self.rows, stride))
        batch.stride = stride
        return batch

    def identifiers(self) -> Mapping[str, str]:
        reasons = {}
        for name in self._keys:
            column = self._column(name)
            if column.kind == "text" and column.rows > 2:
                labels = column.read(slice(None))
                if isinstance(labels, Labels) and len(labels.levels) >= column.rows == len(
                    np.unique(labels.codes)
                ):
                    reasons[name] = "text unique to each row"
            elif name in ("", "Unnamed: 0") and column.rows > 2:
                numbers = column.read(slice(None))
                if isinstance(numbers, Numbers) and (np.diff(numbers.values) > 0).all():
                    reasons[name] = "row numbers"
        return reasons

    def _prepare(self, request: Request) -> None:
        """Check the lengths, and code long text columns side by side."""
        columns = {name: self._column(name) for name in request}
        for name, column in columns.items():
            if column.rows != self.rows:
                raise LeastwiseError(
                    f"Column {quoted(name)} has {column.rows:,} rows, but "
                    f"{quoted(next(iter(self._stored)))} has {self.rows:,}. Every column must have "
                    "the same length."
                )
        if self.rows > BATCH_ROWS:
            list(run_in_order(columns[name].labels for name, kind in request.items() if kind == "text"))

    def _batch(self, request: Request, rows: slice) -> Batch:
        columns = {name: read_as(name, self._column(name), kind, rows) for name, kind in request.items()}
        return Batch(columns, len(range(self.rows)[rows]), done=rows.stop / max(self.rows, 1))


def read_as(name: str, stored: Stored, kind: Kind, rows: slice) -> Column:
    if kind == "text":
        return stored.labels().take(rows)
    column = stored.read(rows)
    if isinstance(column, Labels):
        return _parsed(name, column, kind)
    if (kind == "date") != (stored.kind == "date") and not np.isnan(column.values).all():
        raise LeastwiseError(
            f"Column {quoted(name)} holds a {stored.kind}, where a {kind} is needed. Convert it."
        )
    return column


def _parsed(name: str, labels: Labels, kind: Kind) -> Numbers:
    """Text where the model wants a number: a categorical of numbers, or a date typed as 2024-05-01."""
    values = np.full(len(labels.levels) + 1, np.nan)
    for code in np.unique(labels.codes[labels.codes >= 0]).tolist():
        level = labels.levels[code]
        try:
            if kind == "date":
                values[code] = (np.datetime64(level, "us") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
            else:
                values[code] = ("FALSE", "TRUE").index(level.upper()) if kind == "bool" else float(level)
        except ValueError:
            row = int(np.argmax(labels.codes == code))
            raise LeastwiseError(
                f"Column {quoted(name)} holds the text "
                f"{quoted(level)}{f' (row {row + 1})' * (len(labels.codes) < 8192)}, where a {kind} is "
                "needed. Fix the cell, or convert the column."
            ) from None
    return Numbers(values[labels.codes])
