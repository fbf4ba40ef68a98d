"""Which separator a text file uses: the one that gives rows of one width, with numbers in them."""

import re
from itertools import islice

from leastwise.sources.files.layout import JUDGED_COLUMNS, LAYOUT_ROWS, Row, commonest
from leastwise.sources.files.margins import is_rule
from leastwise.sources.files.options import SEPARATORS, SPACES, WIDE_SPACES
from leastwise.sources.files.records import spaces_to_tabs, split_records
from leastwise.sources.files.spellings import is_value, is_word

ONE_COLUMN = "\x1f"  # a separator that text does not hold
_SAMPLE_BYTES = 2**18
_SPACED_NUMBERS = r"-?\d++(?:,\d++)?(?: +-?\d++(?:,\d++)?)++"


def is_spaces(sep: str) -> bool:
    return sep in (SPACES, WIDE_SPACES)


def declared_separator(data: bytes) -> str | None:
    """From a first line such as `sep=;`, which Excel obeys."""
    found = re.match(rb'"?sep=([\t -/:-@\[-`{-~])"?[,;\t]*\r?\n', data, re.IGNORECASE)
    return found[1].decode() if found else None


def first_rows(data: bytes, sep: str, line: int = 1) -> list[Row]:
    if is_spaces(sep):
        text = b"\n".join(data.split(b"\n", 2 * LAYOUT_ROWS)[:-1]).decode(errors="replace")
        lines = text.split("\n")
        data = spaces_to_tabs(text + "\n", sep)
        rows = [Row(line + n, cells) for n, _, cells in split_records(data, b"\t")]
        return [_uncommented(row, rows[n + 1 :], lines[row.line - line]) for n, row in enumerate(rows)]
    rows, size = [], 0
    for n, record, cells in split_records(data, sep.encode()):
        rows.append(Row(line + n, cells))
        size += len(record)
        if size and (len(rows) >= LAYOUT_ROWS or (size > _SAMPLE_BYTES and len(rows) >= 10)):
            break
    return rows


def guess_separator(data: bytes) -> str:
    lines = [line.strip() for line in islice(re.findall(rb".+", data[:_SAMPLE_BYTES]), LAYOUT_ROWS)]
    cells = [line.decode(errors="replace") for line in lines if line]
    named_alone = len(cells) > 1 and is_word(cells[0]) and not re.search(r"[\t;|,]", cells[0])
    if named_alone and " " not in cells[0] and not any(map(is_word, cells[1:])):
        return ONE_COLUMN  # such as a name above numbers with decimal commas
    if cells and all(re.fullmatch(_SPACED_NUMBERS, cell) for cell in cells):
        pieces = (piece for cell in cells for piece in cell.split(","))
        if "\t" not in cells[0] and not all(map(is_value, pieces)):
            return SPACES  # between numbers with decimal commas
    best, best_score = ONE_COLUMN, (False, 0.0)
    for sep in SEPARATORS.values():
        present = sep.encode() in data or (sep == SPACES and b"\t" in data)
        if (
            present
            and best_score < (True, 1.0)
            and (score := _score(first_rows(data, sep), sep)) > best_score
        ):
            best, best_score = sep, score
    return best


def _score(every_row: list[Row], sep: str) -> tuple[bool, float]:
    """Whether the cells include numbers, and the share of rows that have the usual width."""
    rows = [row for row in every_row if row.filled and not row.is_comment and not is_rule(row.cells)]
    widths = [len(row.cells) for row in rows]
    split = [width for width in widths if width > 1]
    if not split:
        return False, 0.0
    width = commonest(split)
    share = widths.count(width) / len(widths)
    usual = [row for row in rows if len(row.cells) == width]
    values = any(is_value(cell) for row in usual for cell in row.cells[:JUDGED_COLUMNS])
    if is_spaces(sep):
        # Words with spaces between are one column of text, unless a header of the same width says otherwise.
        headed = not any(map(is_value, usual[0].cells))
        if not values or (widths[0] == 1 and not headed):
            return False, 0.0
        return share >= 0.5, share - 0.2  # a real separator wins unless it does much worse
    if widths[0] == 1 and 2 * len(split) < len(widths) and not values:
        return False, 0.0
    return values and share >= 0.3, share


def _uncommented(row: Row, below: list[Row], text: str) -> Row:
    """A comment stays in one piece, unless it has a word for each column of the data just below."""
    if not text.lstrip().startswith("#"):
        return row
    names = row.cells[1:] if row.cells[0] == "#" else [row.cells[0][1:], *row.cells[1:]]
    above_data = below and len(names) == len(below[0].cells) and any(map(is_value, below[0].cells))
    if above_data and not any(map(is_value, names)) and ":" not in text:
        return Row(row.line, names)
    return Row(row.line, [text.strip()]) if row.cells[0] == "#" else row
