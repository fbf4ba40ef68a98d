"""The one exception and the one warning that Leastwise raises."""

import os
import sys
import warnings
from collections.abc import Collection, Iterable
from importlib import import_module
from types import ModuleType

_PACKAGE = os.path.dirname(__file__)


class LeastwiseError(ValueError):
    """Bad input. The message says what is wrong, where, and what to do."""


class LeastwiseWarning(UserWarning):
    """A result that stands, with a caveat that the caller should read."""


def warn(message: str) -> None:
    """Warn, pointing at the caller's own line however deep in the package we are."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LeastwiseWarning, stacklevel=level)


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: object, longest: int = 80) -> str:
    """A user's name or cell, fit to stand in a message."""
    shown = str(text)
    return '"' + printable(shown if len(shown) <= longest else shown[:longest] + "...") + '"'


def listed(names: Iterable[object], most: int = 8) -> str:
    every = list(names)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(quoted(name) for name in every[:most]) + more


def suggestion(name: str, known: Collection[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    from difflib import get_close_matches

    folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(name.casefold()[:200], folded, n=1)
    return f"Did you mean {quoted(folded[nearest[0]])}?" if nearest else f"Choose from {listed(known)}."


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise LeastwiseError(f"{option} cannot be {quoted(value)}. Choose from {listed(choices, 20)}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LeastwiseError(
            f"This needs {module}, which comes with the extra leastwise[{extra}]. In a clone of Leastwise, "
            f'run: pip install ".[{extra}]"'
        ) from error
