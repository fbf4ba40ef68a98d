"""What a user can tell the reader. Each option left as None is worked out from the file."""

import codecs
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any

from leastwise.errors import LeastwiseError, check_choice, quoted

SPACES = " "  # as a separator: any run of spaces and tabs
WIDE_SPACES = "  "  # two or more, so that a cell can hold single ones
SEPARATORS = {
    "tab": "\t",
    "semicolon": ";",
    "bar": "|",
    "comma": ",",
    "spaces": SPACES,
    "wide spaces": WIDE_SPACES,
}
_OTHER_NAMES = {"\\t": "\t", "pipe": "|", "space": SPACES, "whitespace": SPACES, "\\s+": SPACES}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file."""

    sep: str | None = None
    """The separator: one character, or tab, comma, semicolon, bar or spaces."""
    header: bool | None = None
    """Whether a row of column names comes first."""
    names: list[str] | None = None
    """Names for all the columns, in order, in place of the header or of x1, x2, ..."""
    skip: int | None = None
    """How many lines to skip before the table starts."""
    decimal: str | None = None
    """The decimal mark: "." or ","."""
    encoding: str | None = None
    """The text encoding, such as utf-8, utf-16 or cp1252."""
    na: list[str] | None = None
    """More cells that mean "missing", in every column."""
    categorical: list[str] | None = None
    """Columns to read as labels, even if they look like numbers or dates."""
    date_format: str | None = None
    """How dates are written, such as %d/%m/%Y."""
    sheet: str | None = None
    """The sheet of a workbook: its name, or its position counted from 1."""
    label_case: str | None = None
    """For labels that differ only in case: keep them apart, or merge them in lower case."""
    totals: str | None = None
    """For a last row that may hold totals: keep it as data, or drop it."""

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {
            name: _texts(name, getattr(self, name)) for name in ("names", "na", "categorical")
        }
        if tidy["names"] and len(tidy["names"]) == 1:
            tidy["names"] = tidy["names"][0].split(",")
        if self.sep is not None:
            tidy["sep"] = _separator(self.sep)
        if self.sheet is not None:
            tidy["sheet"] = str(self.sheet)
        if self.encoding is not None:
            tidy["encoding"] = _encoding(self.encoding)
        if self.decimal in ("comma", "point"):
            tidy["decimal"] = "," if self.decimal == "comma" else "."
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        self._check()

    def _check(self) -> None:
        choices = {"decimal": (".", ","), "label_case": ("keep", "merge"), "totals": ("keep", "drop")}
        for name, allowed in choices.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), allowed)
        if self.header is not None and not isinstance(self.header, bool):
            raise LeastwiseError(
                f"header must be True or False, not {quoted(self.header)}. To pass over lines, use skip."
            )
        if self.skip is not None and not (hasattr(self.skip, "__index__") and self.skip >= 0):
            raise LeastwiseError(f"skip must be a number of lines, 0 or more, not {quoted(self.skip)}.")
        if self.date_format is not None and not (
            isinstance(self.date_format, str) and "%" in self.date_format
        ):
            raise LeastwiseError(f"date_format cannot be {quoted(self.date_format)}. Write it like %d/%m/%Y.")


def split_names(given: Iterable[str], known: Container[str]) -> list[str]:
    """Each text is one column's name, or else several with commas between."""
    return [name for text in given for name in ([text] if text in known else text.split(","))]


def _texts(option: str, given: Any) -> list[str] | None:
    if given is None:
        return None
    if isinstance(given, str | int | float):
        return [str(given)]
    try:
        return [str(item) for item in given]
    except TypeError:
        raise LeastwiseError(f"{option} must be text or a list of texts, not {quoted(given)}.") from None


def _separator(given: object) -> str:
    sep = {**SEPARATORS, **_OTHER_NAMES}.get(str(given).lower(), str(given))
    if sep != WIDE_SPACES and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n' or sep.isalnum()):
        raise LeastwiseError(
            f"sep cannot be {quoted(given)}. Give one mark, or tab, comma, semicolon, bar or spaces."
        )
    return sep


def _encoding(given: str) -> str:
    try:
        "".encode(given)
        return codecs.lookup(given).name
    except LookupError, TypeError, ValueError:
        raise LeastwiseError(f"There is no encoding {quoted(given)}. Try utf-8, utf-16 or cp1252.") from None
