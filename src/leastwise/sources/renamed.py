"""A source under a model's column names, where its own differ in case or Unicode form."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from leastwise.sources.batch import Batch, Kind, Request
from leastwise.sources.lazy_mapping import LazyMapping
from leastwise.sources.source import Part, Source


def with_names(source: Source, names: Sequence[str]) -> Source:
    """Refuses a source that lacks one of the names."""
    own = {name: source.find(name) for name in names if name not in source.kinds}
    return _Renamed(source, own) if own else source


class _Renamed(Source):
    def __init__(self, inner: Source, own: Mapping[str, str]) -> None:
        self.inner, self.own = inner, own
        self.name, self.in_memory, self.threads = inner.name, inner.in_memory, inner.threads

    @cached_property
    def kinds(self) -> Mapping[str, Kind]:
        inner, own = self.inner.kinds, self.own
        return LazyMapping([*inner, *own], lambda name: inner[own.get(name, name)])

    @property
    def rows(self) -> int:
        return self.inner.rows

    def parts(self, request: Request) -> Iterable[Part]:
        rename = partial(_renamed, self.own, request)
        return (lambda part=part: rename(part()) for part in self.inner.parts(self._inner(request)))

    def map[T](self, request: Request, step: Callable[[Batch], T]) -> Iterator[T]:
        return self.inner.map(self._inner(request), self._after_renaming(request, step))

    def tasks[T](self, request: Request, step: Callable[[Batch], T], merge: Callable[[T, T], T]) -> Any:
        """Of a Dask source."""
        return self.inner.tasks(self._inner(request), self._after_renaming(request, step), merge)  # type: ignore[attr-defined]

    def _after_renaming[T](self, request: Request, step: Callable[[Batch], T]) -> Callable[[Batch], T]:
        """It does not refer to the source, since it may be sent to a worker."""
        rename = partial(_renamed, self.own, request)
        return lambda batch: step(rename(batch))

    def _inner(self, request: Request) -> Request:
        return {self.own.get(name, name): kind for name, kind in request.items()}


def _renamed(own: Mapping[str, str], request: Request, batch: Batch) -> Batch:
    return replace(batch, columns={name: batch.columns[own.get(name, name)] for name in request})
