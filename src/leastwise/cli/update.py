"""`leastwise update`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from leastwise.api.accumulator import Accumulator
from leastwise.api.load import load
from leastwise.api.model import Model
from leastwise.cli.inputs import (
    ReadFlags,
    RowFlags,
    Words,
    files_and_formulas,
    one_formula,
    refuse_overwriting,
)
from leastwise.cli.output import OutputFlags, model_text
from leastwise.errors import LeastwiseError, quoted
from leastwise.sources.files.file_source import FileSource


def update(
    state: str,
    /,
    *words: Annotated[Words, Parameter(name="FILE... [FORMULA]")],
    target: str | None = None,
    forgetting: float | None = None,
    save: str | None = None,
    rows: RowFlags | None = None,
    output: OutputFlags | None = None,
    reading: ReadFlags = None,
) -> None:
    """Add rows to a running fit, and print the fit so far.

    Args:
        state: The JSON file that holds the running sums. It is made if it does not exist.
        words: Files or globs (- is standard input), and the first time, a formula.
        target: Fit this column on all the others, in place of a formula.
        forgetting: Each new row multiplies the weight of those before it by this, such as 0.999.
        save: Also write the model so far to this JSON file.
    """
    files, formulas = files_and_formulas(words, target)
    source, options = FileSource(files, reading), (rows or RowFlags()).keywords()
    refuse_overwriting(source.paths, state, save)
    if "se" in options or "cluster" in options:
        raise LeastwiseError(
            "Robust errors need the rows again, which update does not keep. Use leastwise fit."
        )
    options |= {} if forgetting is None else {"forgetting": forgetting}
    with _alone(Path(state).expanduser()):
        accumulator = _opened(state, formulas, options).add(source)
        model = accumulator.fit()
        if not isinstance(model, Model):
            raise LeastwiseError("The shell fits one target at a time. Keep a state for each.")
        # The state is written last: after a failure, running the command again must not add the rows twice.
        text = model_text(model, output or OutputFlags())
        if save:
            model.save(save)
        accumulator.save(state)
    print(text)


def _opened(state: str, formulas: list[str], options: dict[str, Any]) -> Accumulator:
    name = quoted(state, 300)
    if not Path(state).expanduser().exists():
        if not formulas:
            raise LeastwiseError(
                f'{name} does not exist. To start it, give a formula: leastwise update STATE FILE "y ~ x".'
            )
        return Accumulator(one_formula(formulas), **options)
    accumulator = load(state)
    if not isinstance(accumulator, Accumulator):
        raise LeastwiseError(f"{name} is a finished fit, not running sums. Give update a new file to start.")
    settings = accumulator.settings
    held = {"formula": settings.formula, **settings.options()}
    if formulas and not settings.has_formula(one_formula(formulas)):
        options = {"formula": formulas[0]}
    for option, value in options.items():
        if held[option] != value:
            raise LeastwiseError(
                f"{name} was started with {option} {quoted(held[option])}, not {quoted(value)}. "
                "Leave that out, or start a new file."
            )
    return accumulator


@contextmanager
def _alone(state: Path) -> Iterator[None]:
    """Updates of one state take turns, or one would write over the other's rows.

    The lock is on the folder, since the file itself is replaced.
    """
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows, and some network file systems, have no such locks
            import fcntl

            folder = os.open(state.resolve().parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
