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
_COMMENTS = re.compile(rb"(?:(?:# |##|#?\r?(?=\n)).*\n){0,5000}+")
_JUDGED_ROWS = 20


def is_spaces(sep: str) -> bool:
    return sep in (SPACES, WIDE_SPACES)


def declared_separator(data: bytes) -> str | None:
    """From a first line such as `sep=;`, which Excel obeys."""
    found = re.match(rb'"?sep=([\t -/:-@\[-`{-~])"?[,;\t]*\r?\n', data, re.IGNORECASE)
    return found[1].decode() if found else None


def first_rows(data: bytes, sep: str, line: int = 1) -> list[Row]:
    comments = _COMMENTS.match(data)
    assert comments
    most = LAYOUT_ROWS + comments[0].count(b"\n")
    if is_spaces(sep):
        text = b"\n".join(data.split(b"\n", most)[:-1]).decode(errors="replace")
        lines = text.split("\n")
        data = spaces_to_tabs(text + "\n", sep)
        rows = [Row(line + n, cells) for n, _, cells in split_records(data, b"\t")]
        return [_uncommented(row, rows[n + 1 : n + 2], lines[row.line - line]) for n, row in enumerate(rows)]
    rows, size = [], 0
    for n, record, cells in split_records(data, sep.encode()):
        rows.append(Row(line + n, cells))
        size += len(record)
        if size and (len(rows) >= most or (size > _SAMPLE_BYTES + comments.end() and len(rows) >= 10)):
            break
    return rows


def guess_separator(data: bytes) -> str:
    lines = [line[0].strip() for line in islice(re.finditer(rb".+", data[:_SAMPLE_BYTES]), LAYOUT_ROWS)]
    cells = [line.decode(errors="replace") for line in lines if line]
    named_alone = len(cells) > 1 and is_word(cells[0]) and not re.search(r"[\t;|,]", cells[0])
    if named_alone and " " not in cells[0] and not any(map(is_word, cells[1:])):
        return ONE_COLUMN  # such as a name above numbers with decimal commas
    best, best_score = ONE_COLUMN, (False, 0.0, 0.0)
    for sep in SEPARATORS.values():
        present = sep.encode() in data or (sep == SPACES and b"\t" in data)
        if is_spaces(sep) and len(cells) == 1 and best != ONE_COLUMN:
            break  # a lone header
        if present and (score := _score(first_rows(data, sep), sep)) > best_score:
            best, best_score = sep, score
        if best_score[:2] == (True, 1.0):
            break
    if best in (",", SPACES) and b"  " in data[:_SAMPLE_BYTES] and _is_aligned_under_names(data):
        return WIDE_SPACES  # however well a title happens to split
    if best == "," and b" " in data and not _is_headed(_usual_rows(first_rows(data, ","))[0]):
        return next((sep for sep in (WIDE_SPACES, SPACES) if _commas_lie_in_cells(data, sep)), best)
    return best


def _score(every_row: list[Row], sep: str) -> tuple[bool, float, float]:
    """Whether the cells include numbers, the share of rows that have the usual width, and a tie-break."""
    usual, widths = _usual_rows(every_row)
    if not usual:
        return False, 0.0, 0.0
    share = len(usual) / len(widths)
    values = any(is_value(cell) for row in usual for cell in row.cells[:JUDGED_COLUMNS])
    if is_spaces(sep):
        # Words with spaces between are one column of text, unless a header of the same width says otherwise.
        if not values or (widths[0] == 1 and not _is_headed(usual) and not _all_values(usual)):
            return False, 0.0, 0.0
        words = sum(map(is_word, _last_cells(usual)))  # more, if dates or names have been cut up
        return share >= 0.5, share - 0.2, -words  # a real separator wins unless it does much worse
    if widths[0] == 1 and 2 * sum(width > 1 for width in widths) < len(widths) and not values:
        return False, 0.0, 0.0
    return values and share >= 0.3, share, 0.0


def _usual_rows(every_row: list[Row]) -> tuple[list[Row], list[int]]:
    """The rows of the commonest width above one, and the widths of all."""
    rows = [row for row in every_row if row.filled and not row.is_comment and not is_rule(row.cells)]
    widths = [len(row.cells) for row in rows]
    usual = commonest([width for width in reversed(widths) if width > 1] or [0])
    return [row for row in rows if len(row.cells) == usual], widths


def _commas_lie_in_cells(data: bytes, sep: str) -> bool:
    """Whether spaces separate the cells, and the commas belong to numbers, dates and phrases."""
    usual, widths = _usual_rows(first_rows(data, sep))
    if len(usual) < max(len(widths) / 2, len(widths) - 6):
        return False
    cells = _last_cells(usual)
    if sep == SPACES and not _is_headed(usual):  # Room 5,120 is two cells at the comma
        return _all_values(usual) and any(map(is_word, _last_cells(_usual_rows(first_rows(data, ","))[0])))
    return all(is_value(cell) or not re.search(r",(?! \w)", cell) for cell in cells)


def _is_aligned_under_names(data: bytes) -> bool:
    usual, widths = _usual_rows(first_rows(data, WIDE_SPACES))
    if len(usual) < 3 or not _is_headed(usual) or any(re.search('[,"]', cell) for cell in usual[0].cells):
        return False
    pieces = (cell.split() for cell in _last_cells(usual[1:]) if not is_value(cell))
    run_together = any(len(words) > 1 and all(map(is_value, words)) for words in pieces)
    return len(usual) >= len(widths) - 6 and not run_together and any(map(is_value, usual[-1].cells))


def _last_cells(rows: list[Row]) -> list[str]:
    return [cell for row in rows[-_JUDGED_ROWS:] for cell in row.cells[:JUDGED_COLUMNS]]


def _all_values(rows: list[Row]) -> bool:
    return not any(map(is_word, _last_cells(rows)))


def _is_headed(rows: list[Row]) -> bool:
    """Whether a row of names comes first. Numbers run together by the wrong separator are not names."""
    return not any(
        is_value(cell) or re.search(r"\d\s\s|\s\s\d|^\W*\d+ \W*\d", cell) for cell in rows[0].cells
    )


def _uncommented(row: Row, below: list[Row], text: str) -> Row:
    """A comment stays in one piece, unless it has a word for each column of the data just below."""
    if not text.lstrip().startswith("#"):
        return row
    names = row.cells[1:] if row.cells[0] == "#" else [row.cells[0][1:], *row.cells[1:]]
    above_data = below and len(names) == len(below[0].cells) and any(map(is_value, below[0].cells))
    if above_data and not any(map(is_value, names)) and ":" not in text:
        return Row(row.line, names)
    return Row(row.line, [text.strip()]) if row.cells[0] == "#" else row
