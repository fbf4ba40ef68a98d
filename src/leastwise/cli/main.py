"""The `leastwise` command: its subcommands, and how errors end it."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from leastwise.errors import LeastwiseError, LeastwiseWarning, printable
from leastwise.version import VERSION

_COMMANDS = {  # a command's module is imported only when it runs
    "fit": "Fit a model and print its summary.",
    "predict": "Write each row with its prediction.",
    "show": "Print a saved model.",
    "diagnose": "Test the residuals, and measure each row's influence.",
    "score": "Measure a saved model on new rows.",
    "report": "Write the HTML report of a saved model.",
    "compare": "Rank formulas by cross-validation.",
    "select": "Choose terms by BIC.",
    "rates": "Try learning rates for gradient descent.",
    "update": "Add rows to a running fit.",
    "example": "Print a small synthetic table to try things on.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Each command is the function of its name, in the module of its name."""
    if arguments is None:  # the process is ours: imports make millions of objects that are never garbage
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        signal.signal(signal.SIGTERM, _terminate)
    app = App(
        name="leastwise",
        help="Linear regression on any table.",
        help_format="plaintext",
        version=VERSION,
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
    )
    for name, purpose in _COMMANDS.items():
        app.command(f"leastwise.cli.{name}:{name}", name=name, help=purpose)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", LeastwiseWarning)
            warnings.showwarning = _show_warning
            command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
            command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        error.verbose = False
        first = list(sys.argv[1:] if arguments is None else arguments)[:1]
        words = ["leastwise", *(word for word in first if word in _COMMANDS), "--help"]
        return _fail(f"{error} See {' '.join(words)}.", 2)
    except LeastwiseError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("There is not enough memory for this fit. Use fewer columns or levels.")
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as head, has had enough; Python must not flush to it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.strerror or error}.")
    return 0


def _terminate(number: int, frame: object) -> None:
    """Unwind as for Ctrl-C, so that temporary files are removed. A second signal ends it at once."""
    signal.signal(number, signal.SIG_DFL)
    raise SystemExit(128 + number)


def _fail(message: str, status: int = 1) -> int:
    print("error: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return status


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    print(f"warning: {printable(str(message))}", file=sys.stderr)
