"""A source whose pieces are read where Dask puts them. Only the results of steps travel."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

from leastwise.errors import LeastwiseError, import_extra
from leastwise.sources.batch import Batch, Kind, Request
from leastwise.sources.conventions import Conventions
from leastwise.sources.joined import JoinedSource, mismatch
from leastwise.sources.lazy_mapping import LazyMapping
from leastwise.sources.numpy_columns import library_of
from leastwise.sources.source import Part, Source, merge_in_tree

dask = import_extra("dask", "dask")

_AHEAD = 8  # pieces computed at once when their results are wanted in order


class DaskSource(Source):
    """`pieces(request)` gives a delayed source for each partition."""

    def __init__(
        self,
        pieces: Callable[[Request], Sequence[Any]],
        like: Source,  # gives the name and the columns
        rows: Callable[[], int],
        client: Any = None,
        lengths: Sequence[int] | None = None,
    ) -> None:
        self.pieces, self.like, self.client, self.lengths = pieces, like, client, lengths
        self.name, self._rows = like.name, rows
        self._extra: dict[str, Kind] = {}
        self._samples: dict[tuple[str, ...], Batch] = {}

    @property
    def kinds(self) -> Mapping[str, Kind]:
        own, extra = self.like.kinds, self._extra
        return LazyMapping([*own, *extra], lambda name: extra.get(name) or own[name]) if extra else own

    @property
    def rows(self) -> int:
        return self._estimate if self.lengths is None else sum(self.lengths)

    @cached_property
    def _estimate(self) -> int:
        return self._rows()

    def conventions(self, names: Iterable[str]) -> Conventions:
        return self.like.conventions(names)

    def assumptions(self) -> Sequence[str]:
        return self.like.assumptions()

    def identifiers(self) -> Mapping[str, str]:
        return self._first(dict(self.kinds), lambda piece: piece.identifiers())

    def parts(self, request: Request) -> Iterator[Part]:
        return (partial(copy, batch) for batch in self.map(request, copy))

    def sample(self, request: Request) -> Batch:
        if tuple(request) not in self._samples:
            self._samples[tuple(request)] = self._first(request, lambda piece: piece.sample(request))
        return self._samples[tuple(request)]

    def require_positions(self) -> None:
        if self.lengths is None:
            self.reduce({}, lambda batch: None, lambda a, b: None)

    def joined(self, arrays: Mapping[str, Any]) -> DaskSource:
        self.require_positions()
        assert self.lengths is not None
        cut = {name: _cut(name, values, self.lengths, self.name) for name, values in arrays.items()}

        def pieces(request: Request) -> list[Any]:
            own = self.pieces({name: kind for name, kind in request.items() if name not in arrays})
            return [
                dask.delayed(JoinedSource)(piece, {name: cut[name][k] for name in cut})
                for k, piece in enumerate(own)
            ]

        both = DaskSource(pieces, self.like, self._rows, self.client, self.lengths)
        both._extra = self._extra | both._first(
            {}, lambda piece: {name: piece.kinds[name] for name in arrays}
        )
        return both

    def map[T](self, request: Request, step: Callable[[Batch], T]) -> Iterator[T]:
        self.require_positions()
        tasks = self.tasks(request, lambda batch: [step(batch)], list.__add__)
        for start in range(0, len(tasks), _AHEAD):
            for results, _ in self._compute(*tasks[start : start + _AHEAD]):
                yield from results

    def reduce[T](self, request: Request, step: Callable[[Batch], T], merge: Callable[[T, T], T]) -> T:
        both = dask.delayed(lambda a, b: (merge(a[0], b[0]), a[1] + b[1]))
        ((result, self.lengths),) = self._compute(merge_in_tree(self.tasks(request, step, merge), both))
        return result  # type: ignore[no-any-return]

    def tasks[T](self, request: Request, step: Callable[[Batch], T], merge: Callable[[T, T], T]) -> list[Any]:
        """For each piece, its delayed result, and its number of rows in a list."""
        pieces = self.pieces(request)
        starts = [None] * len(pieces) if self.lengths is None else [0, *accumulate(self.lengths)]
        fold = dask.delayed(_Fold(dict(request), step, merge), traverse=False)
        return [dask.delayed(_Fold.over)(fold, piece, k, starts[k]) for k, piece in enumerate(pieces)]

    def _first[T](self, request: Request, ask: Callable[[Source], T]) -> T:
        """Of the first piece that has rows."""
        for piece in self.pieces(request):
            ((rows, answer),) = self._compute(dask.delayed(lambda piece: (piece.rows, ask(piece)))(piece))
            if rows:
                break
        return answer  # type: ignore[no-any-return]

    def _compute(self, *tasks: Any) -> Sequence[Any]:
        return dask.compute(*tasks, scheduler=self.client)  # type: ignore[no-any-return]


class _Fold:
    """A plain object, so that Dask does not search it for collections."""

    def __init__(
        self, request: Request, step: Callable[[Batch], Any], merge: Callable[[Any, Any], Any]
    ) -> None:
        self.request, self.step, self.merge = request, step, merge

    def over(self, piece: Source, index: int, start: int | None) -> tuple[Any, list[int]]:
        def step(batch: Batch) -> tuple[Any, int]:
            if start is not None:
                return self.step(replace(batch, start=start + batch.start)), batch.rows
            place = batch.place or (lambda row: f"partition {index}, {batch.locate(row)}")
            return self.step(replace(batch, place=place)), batch.rows

        piece = copy(piece)
        piece.threads = 1  # Dask brings its own
        result, rows = piece.reduce(self.request, step, lambda a, b: (self.merge(a[0], b[0]), a[1] + b[1]))
        return result, [rows]


def _cut(name: str, values: Any, lengths: Sequence[int], table: str) -> Sequence[Any]:
    if library_of(values) == "dask":
        values = as_dask_array(values)
    if len(values) != sum(lengths):
        raise mismatch(name, len(values), table, f"{sum(lengths):,}")
    if library_of(values) == "dask":
        return list(values.rechunk((tuple(lengths), *values.shape[1:])).to_delayed().ravel())
    by_position = getattr(values, "iloc", values)
    return [dask.delayed(by_position[a:b], traverse=False) for a, b in pairwise([0, *accumulate(lengths)])]


def as_dask_array(values: Any) -> Any:
    """With the size of each chunk known."""
    if hasattr(values, "to_dask_array"):
        return values.to_dask_array(lengths=True)
    known = all(size == size for size in values.shape)
    return values if known else values.copy().compute_chunk_sizes()


def on_cluster(source: Source, client: Any) -> DaskSource:
    """The same rows, read by the client's workers."""
    if not isinstance(client, import_extra("distributed", "dask").Client):
        raise LeastwiseError(
            'client must be a dask.distributed.Client, such as Client("tcp://scheduler:8786").'
        )
    if isinstance(source, DaskSource):
        source.client = client
        return source
    if not getattr(source, "paths", None):
        raise LeastwiseError(
            "A client reads files, and Dask frames and arrays. For other data, leave out client."
        )
    pieces = [dask.delayed(piece, traverse=False) for piece in source.split()]  # type: ignore[attr-defined]
    return DaskSource(lambda request: pieces, source, lambda: source.rows, client)
