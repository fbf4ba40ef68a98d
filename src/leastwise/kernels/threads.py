"""Our own threads: an executor per call, which is safe under fork, Dask and the caller's threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any


def thread_count() -> int:
    """LEASTWISE_THREADS, or else the cores that this process may use."""
    asked = os.environ.get("LEASTWISE_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_in_order[T](tasks: Iterable[Callable[[], T]], threads: int | None = None) -> Iterator[T]:
    """Run tasks on all cores, only a few ahead of the consumer, and yield their results in order."""
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    threads = 1 if len(first) < 2 else threads or thread_count()
    tasks = chain(iter(first), tasks)
    del first
    if threads == 1:
        for task in tasks:
            yield task()
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[T]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(task))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class _BlasGuard:
    """The BLAS thread limit is process-wide, so overlapping users share one, counted."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit: Any = None


_guard = _BlasGuard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_guard, "lock", threading.Lock()))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Keep BLAS from starting threads that would spin against ours."""
    with _guard.lock:
        if not _guard.users:
            _guard.limit = _blas().limit(limits=1)
        _guard.users += 1
    try:
        yield
    finally:
        with _guard.lock:
            _guard.users -= 1
            if not _guard.users:
                _guard.limit.restore_original_limits()
