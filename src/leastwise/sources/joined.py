"""A source with arrays laid beside it: weights, clusters or a target that were given as values."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from leastwise.errors import LeastwiseError
from leastwise.sources.batch import Batch, Kind, Request
from leastwise.sources.conventions import Conventions
from leastwise.sources.lazy_mapping import LazyMapping
from leastwise.sources.numpy_columns import Stored, store
from leastwise.sources.source import Part, Source
from leastwise.sources.table import read_as


class JoinedSource(Source):
    def __init__(self, inner: Source, arrays: Mapping[str, Any]) -> None:
        self.inner, self.name, self.in_memory, self.threads = (
            inner,
            inner.name,
            inner.in_memory,
            inner.threads,
        )
        self.on_device = inner.on_device
        self.extra: dict[str, Stored] = {name: store(name, values) for name, values in arrays.items()}
        if inner.in_memory:
            self._check_length(inner.rows)

    @cached_property
    def kinds(self) -> Mapping[str, Kind]:
        inner, extra = self.inner.kinds, self.extra
        return LazyMapping([*inner, *extra], lambda name: extra[name].kind if name in extra else inner[name])

    @property
    def rows(self) -> int:
        return self.inner.rows

    def parts(self, request: Request) -> Iterable[Part]:
        """The extra columns are attached in `map`, where a batch's position is known."""
        return self.inner.parts(self._own(request))

    def sample(self, request: Request) -> Batch:
        return self._attach(request, self.inner.sample(self._own(request)))

    def is_one_batch(self, request: Request) -> bool:
        return self.inner.is_one_batch(self._own(request))

    def whole(self, request: Request) -> Batch:
        return self._attach(request, self.inner.whole(self._own(request)))

    def assumptions(self) -> Sequence[str]:
        return self.inner.assumptions()

    def conventions(self, names: Iterable[str]) -> Conventions:
        return self.inner.conventions(names)

    def identifiers(self) -> Mapping[str, str]:
        return self.inner.identifiers()

    def map[T](self, request: Request, step: Callable[[Batch], T]) -> Iterator[T]:
        self._prepare(request)
        rows = 0
        for result, count in self.inner.map(self._own(request), partial(self._step, request, step)):
            rows += count
            yield result
        self._check_length(rows)

    def _prepare(self, request: Request) -> None:
        """Code levels before the threads start, so that all batches share them."""
        for name, column in self.extra.items():
            if request.get(name) == "text":
                column.labels()

    def _step[T](self, request: Request, step: Callable[[Batch], T], batch: Batch) -> tuple[T, int]:
        return step(self._attach(request, batch)), batch.rows

    def _own(self, request: Request) -> Request:
        return {name: kind for name, kind in request.items() if name not in self.extra}

    def _attach(self, request: Request, batch: Batch) -> Batch:
        stop = batch.start + max((batch.rows - 1) * batch.stride + 1, 0)
        columns = dict(batch.columns)
        for name, column in self.extra.items():
            if stop > column.rows:
                raise mismatch(name, column.rows, self.name, "more")
            if name in request:
                columns[name] = read_as(name, column, request[name], slice(batch.start, stop, batch.stride))
        return Batch(columns, batch.rows, batch.start, batch.place, batch.done, batch.original, batch.stride)

    def _check_length(self, rows: int) -> None:
        for name, column in self.extra.items():
            if column.rows != rows:
                raise mismatch(name, column.rows, self.name, f"{rows:,}")


def mismatch(name: str, values: int, table: str, rows: str) -> LeastwiseError:
    return LeastwiseError(
        f"{name.strip('()')} has {values:,} values, but {table} has {rows} rows. Give one value for each row."
    )
