"""Numbers and tables as plain text for an 80-column terminal."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from leastwise.errors import printable

WIDTH = 80


def number(value: Any, digits: int = 4) -> str:
    """A dash for what does not exist."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if not isinstance(value, float):
        return (
            f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else printable(str(value))
        )
    if 10**digits <= abs(value) < 1e8:
        return f"{value:.0f}"
    return f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def share(value: float) -> str:
    """Such as R², with enough digits to tell it from 1."""
    return number(value, min(max(4, 2 - math.floor(math.log10(1 - value))), 12) if 0 < value < 1 else 4)


def p_value(p: float) -> str:
    return "<1e-99" if p < 1e-99 else number(p, 2)


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def text_table(columns: Mapping[str, Sequence[Any]], digits: int = 4) -> str:
    """The first column is names. One that is too long for its place gets a line of its own."""
    cells = [
        [
            printable(name),
            *(p_value(v) if name == "p" and isinstance(v, float) else number(v, digits) for v in values),
        ]
        for name, values in columns.items()
    ]
    longest, *widths = (max(map(len, column)) for column in cells)
    gap = 2 if longest + sum(widths) + 2 * len(widths) <= WIDTH else 1
    widths = [width + gap for width in widths]
    room = min(longest, max(WIDTH - sum(widths), 0))
    lines = []
    for name, *others in zip(*cells, strict=True):
        if len(name) > room:
            lines.append(wrapped(name, "  "))
        shown = "".join(cell.rjust(width) for cell, width in zip(others, widths, strict=True))
        lines.append((name if len(name) <= room else "").ljust(room) + shown)
    return "\n".join(lines)
