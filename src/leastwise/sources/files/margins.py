"""Rows that stand in or below a table and are not data: ruled lines and footnotes."""

import re
from collections.abc import Sequence

from leastwise.sources.files.spellings import is_value, is_word

FOOTNOTE_ROWS = 30

_WORDING = re.compile(r"(?:sources?|notes?|quelle)\b|[*(†©#]|\d+ (?:rows?|records?)\b", re.IGNORECASE)


def is_rule(cells: Sequence[str]) -> bool:
    """Such as the `|---|---|` of Markdown or the `----+----` of a database shell."""
    text = "".join(cells)
    return len(text) > 3 and not text.strip("-=+|: ")


def count_footnotes(rows: Sequence[Sequence[str]], width: int) -> int:
    """How many of a table's last rows are text below it, set off by a blank row or by their wording."""
    end = len(rows)
    while end and (not any(rows[end - 1]) or is_rule(rows[end - 1]) or _may_be_note(rows[end - 1], width)):
        end -= 1
    if not end or width == 1:
        return 0
    double_spaced = end > 1 and not any(rows[end - 2])
    for at in range(end, len(rows)):
        first = next(filter(None, rows[at]), "")
        if first and (_WORDING.match(first) or not (any(rows[at - 1]) or double_spaced)):
            return len(rows) - at
    return 0


def _may_be_note(cells: Sequence[str], width: int) -> bool:
    first, *rest = filter(None, cells)
    if not is_word(first):
        return False
    if len(cells) < width or not rest:
        return True
    return ":" in first and _WORDING.match(first) is not None and not any(map(is_value, rest))
