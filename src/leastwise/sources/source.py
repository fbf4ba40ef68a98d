"""A re-readable stream of batches, and the fold over it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from typing import Any

from leastwise.errors import LeastwiseError, quoted, suggestion
from leastwise.kernels.memory import reuse_freed_memory
from leastwise.kernels.threads import run_in_order, single_blas_thread
from leastwise.progress import progress
from leastwise.sources.batch import Batch, Kind, Request
from leastwise.sources.conventions import Conventions

type Part = Callable[[], Batch]

SAMPLE_ROWS = 512


class Source(ABC):
    """A table that can be read any number of times, in the same batches each time."""

    name: str = "the data"  # for messages
    in_memory: bool = False  # whether another pass is cheap
    on_device: bool = False
    threads: int | None = None  # None is all cores

    @property
    @abstractmethod
    def kinds(self) -> Mapping[str, Kind]:
        """Every column, in order, and what it holds."""

    @property
    @abstractmethod
    def rows(self) -> int:
        """The number of rows: exact in memory, an estimate for a stream."""

    @abstractmethod
    def parts(self, request: Request) -> Iterable[Part]:
        """At least one task, each of which reads a batch. Making a task is cheap; any thread may run it."""

    def sample(self, request: Request) -> Batch:
        """A few hundred rows or more, cheaply, to choose a shift from."""
        return next(iter(self.parts(request)))()

    def is_one_batch(self, request: Request) -> bool:
        """Whether `whole` can be read, and kept for every pass."""
        return False

    def whole(self, request: Request) -> Batch:
        """The one batch of a small table in memory."""
        (part,) = self.parts(request)
        return part()

    def assumptions(self) -> Sequence[str]:
        """What was guessed in order to read the table, in a line for the summary."""
        return ()

    def conventions(self, names: Iterable[str]) -> Conventions:
        """How these columns are written, if they are read from text."""
        return Conventions()

    def following(self, conventions: Conventions) -> Source:
        """A source that keeps to them, wherever its own options and cells leave the matter open."""
        return self

    def identifiers(self) -> Mapping[str, str]:
        """The columns that only name rows, which `.` leaves out, each with the reason ("row numbers")."""
        return {}

    def joined(self, arrays: Mapping[str, Any]) -> Source:
        """With more columns, given as a value for each row."""
        from leastwise.sources.joined import JoinedSource

        return JoinedSource(self, arrays)

    def require_positions(self) -> None:
        """Called before a pass that needs `Batch.start`, which a partition does not know by itself."""
        return None

    def require_rereading(self, reason: str) -> None:
        """Called before a pass that only makes sense over all the rows.

        A source that is one batch of many refuses.
        """
        return None

    def find(self, name: str) -> str:
        """The column that `name` means: itself, or the only one that differs in case or Unicode form."""
        if name in self.kinds:
            return name
        from unicodedata import normalize

        wanted = normalize("NFKC", name).casefold()
        alike = [column for column in self.kinds if normalize("NFKC", column).casefold() == wanted]
        if len(alike) != 1:
            raise LeastwiseError(
                f"There is no column {quoted(name)} in {self.name}. {suggestion(name, self.kinds)}"
            )
        return alike[0]

    def map[T](self, request: Request, step: Callable[[Batch], T]) -> Iterator[T]:
        """`step` of each batch, computed on all cores and yielded in order."""
        reuse_freed_memory()
        parts = iter(self.parts(request))
        first = list(islice(parts, 2))
        if len(first) == 1:
            yield step(first[0]())
            return
        tasks = _numbered(chain(iter(first), parts), step)
        del first
        with (
            progress(f"Reading {self.name}") as report,
            nullcontext() if self.threads == 1 else single_blas_thread(),
        ):
            for result, done in run_in_order(tasks, self.threads):
                report(done)
                yield result

    def reduce[T](self, request: Request, step: Callable[[Batch], T], merge: Callable[[T, T], T]) -> T:
        """Merge the steps of all batches. Both functions must be pure: they may run in another process."""
        return merge_in_tree(self.map(request, step), merge)


def merge_in_tree[T](items: Iterable[T], merge: Callable[[T, T], T]) -> T:
    """Merge neighbours pairwise, so that the order is fixed and rounding grows with the logarithm."""
    stack: list[T] = []
    for count, item in enumerate(items, 1):
        while count % 2 == 0:
            item, count = merge(stack.pop(), item), count // 2
        stack.append(item)
    while len(stack) > 1:
        last = stack.pop()
        stack.append(merge(stack.pop(), last))
    return stack[0]


def _numbered[T](
    parts: Iterable[Part], step: Callable[[Batch], T]
) -> Iterator[Callable[[], tuple[T, float | None]]]:
    """Tasks that read in parallel; each learns its first row's number from the one before it."""

    def task(part: Part, start: Future[int], stop: Future[int]) -> tuple[T, float | None]:
        try:
            batch = part()
            batch.start = start.result()
        except BaseException as error:
            stop.set_exception(error)
            raise
        stop.set_result(batch.start + batch.rows)
        return step(batch), batch.done

    start: Future[int] = Future()
    start.set_result(0)
    for part in parts:
        stop: Future[int] = Future()
        yield partial(task, part, start, stop)
        start = stop
