"""A progress bar for long work, shown only on a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 0.7  # shorter work shows nothing, and does not pay for importing Rich


@contextmanager
def progress(label: str) -> Iterator[Callable[[float | None], None]]:
    """Yields `report(fraction)`; a fraction of None means that the end is not known."""
    if (
        sys.stderr is None
        or not sys.stderr.isatty()
        or threading.current_thread() is not threading.main_thread()
    ):
        yield lambda fraction: None
        return
    started = time.monotonic()
    with ExitStack() as stack:
        update: Callable[[float | None], None] | None = None

        def report(fraction: float | None) -> None:
            nonlocal update
            if update is None and time.monotonic() - started > QUIET_SECONDS:
                update = _open_bar(label, stack, known=fraction is not None)
            if update is not None:
                update(fraction)

        yield report


def _open_bar(label: str, stack: ExitStack, known: bool) -> Callable[[float | None], None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
    task = stack.enter_context(bar).add_task(escape(label), total=1.0 if known else None)
    return lambda fraction: bar.update(task, completed=min(fraction or 0.0, 1.0))
