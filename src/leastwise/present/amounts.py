"""Numbers and values as a reader who is no programmer expects them."""

import math
from typing import Any

import numpy as np

from leastwise.errors import printable
from leastwise.present.text_table import number
from leastwise.sources.batch import Kind

MINUS = "−"
DATE_DAYS = (-719_162, 2_932_896)  # the years 1 to 9999


def amount(value: float, digits: int = 3, signed: bool = False) -> str:
    """Rounded, with commas between thousands."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else MINUS + "∞"
    short = float(f"{abs(value):.{digits}g}")
    text = f"{short:,.{max(digits, 13)}g}" if 1e-4 <= short < 1e12 else number(short, digits)
    return (MINUS if value < 0 else "+" if signed and value else "") + text


def percent(share: float, digits: int = 3, signed: bool = False) -> str:
    return amount(100 * share, digits, signed) + ("" if math.isnan(share) else "%")


def value_text(value: Any, kind: Kind, beside: float | None = None) -> str:
    """A value of a column, with enough digits to tell it from the one that it stands `beside`."""
    if isinstance(value, str):
        return shortened(value, 60)
    gap = abs(value - beside) if beside is not None and value != beside else abs(value)
    if kind == "date" and DATE_DAYS[0] <= value <= DATE_DAYS[1]:
        moment = np.datetime64(round(value * 86400), "s")
        return str(moment).replace("T", " ") if 0 < gap < 2 else str(moment)[:10]
    if value.is_integer() and abs(value) < 10_000:  # perhaps a year
        return f"{value:.0f}".replace("-", MINUS)
    extra = max(math.floor(math.log10(abs(value) / gap)), 0) if value and gap else 0
    return amount(value, min(3 + extra, 16))


def shortened(text: str, longest: int) -> str:
    """Cut in the middle, since names that share a start differ at the end."""
    text, end = printable(text), (longest - 1) // 2
    return text if len(text) <= longest else f"{text[: longest - 1 - end]}…{text[-end:]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
