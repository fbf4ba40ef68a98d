"""Where the table starts in the first rows of a file or sheet, and what its columns are called."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from leastwise import limits
from leastwise.errors import LeastwiseError, listed, quoted
from leastwise.sources.files.margins import is_rule
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.spellings import clean, is_unit, is_value, is_word

LAYOUT_ROWS = 100
JUDGED_COLUMNS = 200
_WRITTEN_GAPS = ("NA", "NaN", "nan", "NULL", "null", "None")  # where "Na" or "missing" may be a name


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def extent(self) -> int:
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(("# ", "##", "//", "```")) or self.cells == ["#"]


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]  # each name, and its place in a row
    width: int  # cells from here on must be empty
    first_line: int  # no data comes before it
    header_line: int | None
    unnamed: list[str]
    notes: list[str]


def find_layout(every_row: Sequence[Row], options: ReadOptions, where: str) -> Layout:
    """`every_row` starts after any lines skipped; `where` is such as 'houses.csv line'."""
    rows = [row for row in every_row if row.filled and not is_rule(row.cells)]
    if not rows:
        raise LeastwiseError(f"{where.rpartition(' ')[0]} is empty{' after --skip' if options.skip else ''}.")
    check_width(max(row.extent for row in rows), where.rpartition(" ")[0])
    header, start = _find_header(rows, options, where)
    body = [row for row in rows[start:] if not row.is_comment]
    titles, notes = (header or rows[start]).line - rows[0].line, []
    if titles:
        notes.append(f"{titles} line{'s' * (titles > 1)} above the table skipped")
    if header is None:
        width = min(
            commonest([len(row.cells) for row in body] or [1]), max(row.extent for row in body or rows)
        )
        names = [""] * width
        notes += [] if options.names else ["no header, so the columns are x1, x2, ..."]
    else:
        names = _header_names(header, body)
        if len(names) > len(header.cells):
            notes.append("the first column holds row names")
        if rows[start - 1] is not header:
            notes.append(f"units on line {rows[start - 1].line} skipped")
    used = [n for n, name in enumerate(names) if name or any(row.cell(n) for row in body)]
    if header is None and (not used or len(options.names or ()) != len(used)):
        used = list(range(len(body[0].cells) if options.names and body else width))
    given = [names[n] for n in used] if options.names is None else renamed(len(used), options.names)
    final = column_names(given, f"{where} {(header or rows[start]).line}")
    return Layout(
        columns=dict(zip(final, used, strict=True)),
        width=used[-1] + 1,
        first_line=_line_after(rows[start - 1], every_row) if start else every_row[0].line,
        header_line=header.line if header else None,
        unnamed=[name for name, was in zip(final, given, strict=True) if header and not was],
        notes=notes,
    )


def commonest(values: Sequence[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def check_width(columns: int, name: str) -> None:
    if columns > limits.FILE_COLUMNS:
        raise LeastwiseError(
            f"{name} has {columns:,} columns; the limit for a file is {limits.FILE_COLUMNS:,}. "
            "Fit wider data as an array or a sparse matrix."
        )


def renamed(columns: int, names: list[str]) -> list[str]:
    if len(names) != columns:
        raise LeastwiseError(f"--names gives {len(names)} names ({listed(names)}) for {columns} columns.")
    return names


def column_names(given: Sequence[str], where: str) -> list[str]:
    """Clean, distinct names. A column without one is called x1, x2, ... after its position."""
    names = [clean(name).replace("\n", " ") for name in given]
    counts = Counter(names)
    for name, count in counts.items():
        if name and count > 1:
            places = " and ".join([str(n) for n, other in enumerate(names, 1) if other == name][:2])
            raise LeastwiseError(
                f"{where}: columns {places} have the duplicate name {quoted(name)}. Rename one, or name "
                "every column with --names."
            )
        if name == "*" or (name.startswith("^") and name.endswith("$")):  # patterns, to Polars
            raise LeastwiseError(
                f"{where}: a column cannot be called {quoted(name)}. Rename it, or pass --names."
            )
    for n in (n for n, name in enumerate(names) if not name):
        names[n] = f"x{n + 1}"
        while names[n] in counts:
            names[n] += "_"
    return names


def _line_after(row: Row, every_row: Sequence[Row]) -> int:
    """A quoted name may hold line breaks, and a row of dashes may underline the names."""
    later = [other for other in every_row if other.line > row.line]
    if not later:
        return row.line + 1 + sum(cell.count("\n") for cell in row.cells)
    return later[0].line + is_rule(later[0].cells)


def _find_header(rows: list[Row], options: ReadOptions, where: str) -> tuple[Row | None, int]:
    """The header, if there is one, and the index of the first row of data."""
    if options.skip is not None and options.header is not None:
        return (rows[0], 1) if options.header else (None, 0)
    plain = [row for row in rows if not row.is_comment] or rows
    late = plain[len(plain) // 2 :]
    columns = range(min(commonest([len(row.cells) for row in reversed(late)]), JUDGED_COLUMNS))
    used = [n for n in columns if any(row.cell(n) for row in late)]
    numeric = [n for n in used if _holds_values([row.cell(n) for row in late[:20]])]

    def is_title(at: int) -> bool:
        row = rows[at]
        if row.cells[0].startswith("```") or (row.is_comment and not _is_commented_header(rows, at)):
            return True
        if 2 * (row.filled + (not row.cells[0])) > len(used):
            return False
        # A sparse row is a title if it starts with a word and is not shaped like data, or a header follows.
        first = next(n for n, cell in enumerate(row.cells) if cell)
        return is_word(row.cells[first]) and (
            not any(is_value(row.cell(n)) for n in numeric)
            or any(_names_all(r, numeric) for r in rows[at + 1 :])
        )

    top = 0
    if options.skip is None:
        top = 0 if options.header is False else _after_preamble(rows, numeric, used)
        top = next((at for at in range(top, len(rows)) if not is_title(at)), 0)
    if options.header is False or not (options.header or _is_header(rows[top:], numeric, where)):
        while top and _may_be_data(rows[top - 1], rows[top], numeric):
            top -= 1
        return None, top
    # Of several rows of words, such as group names above column names, the fullest names the columns.
    while options.skip is None and top + 2 < len(rows) and _names_all(rows[top + 1], numeric):
        after_gap = rows[top + 1].line > rows[top].line + 1 and len(numeric) > 1
        if rows[top + 1].filled + after_gap <= rows[top].filled:
            break
        top += 1
    units = top + 2 < len(rows) and _is_units(rows[top + 1], numeric, used)
    return rows[top], top + 1 + units


def _after_preamble(rows: list[Row], numeric: list[int], used: list[int]) -> int:
    """Where the names above the data start, past lines such as `Year,2024`. 0 if there are no names."""
    start, has_names = 0, False
    for at, row in enumerate(rows):
        cells = [row.cell(n) for n in numeric]
        fits = 2 * row.filled > len(used) > 0 and row.extent <= used[-1] + 1 and not row.is_comment
        if fits and sum(map(is_value, cells)) > sum(map(is_word, cells)):
            return start
        if fits and _names_all(row, numeric):
            start, has_names = start if has_names else at, True
        elif any(map(is_word, cells)) and any(map(is_value, row.cells)) and row.filled <= 2:
            has_names = False
    return 0


def _holds_values(cells: list[str]) -> bool:
    values = sum(map(is_value, cells))
    return values > 0 and values >= sum(map(is_word, cells))


def _names_all(row: Row, numeric: list[int]) -> bool:
    """Whether the row has words where numbers belong, and no numbers."""
    cells = [row.cell(n) for n in numeric]
    return 2 * sum(map(is_word, cells)) >= len(cells) > 0 and not any(map(is_value, cells))


def _may_be_data(row: Row, below: Row, numeric: list[int]) -> bool:
    alike = len(row.cells) == len(below.cells) and row.line + 1 == below.line
    return alike and not row.is_comment and not any(is_word(row.cell(n)) for n in numeric)


def _is_commented_header(rows: list[Row], at: int) -> bool:
    """NumPy writes its header as a comment."""
    below = rows[at + 1 : at + 2]
    if not below or below[0].is_comment or ":" in rows[at].cells[0]:
        return False
    return len(rows[at].cells) == len(below[0].cells) and any(map(is_value, below[0].cells))


def _is_units(row: Row, numeric: list[int], used: list[int]) -> bool:
    cells = [row.cell(n) for n in numeric]
    if any(map(is_value, cells)) or 2 * sum(map(is_unit, cells)) < max(sum(map(is_word, cells)), 1):
        return False
    return not any(is_word(row.cell(n)) and not is_unit(row.cell(n)) for n in used if n not in numeric)


def _is_header(rows: list[Row], numeric: list[int], where: str) -> bool:
    first, below = rows[0], rows[1:]
    words = [first.cell(n) for n in numeric if is_word(first.cell(n))]
    values = [n for n in numeric if is_value(first.cell(n))]
    if not values:
        return bool(words) or all(
            first.cell(n).isalpha() and first.cell(n) not in _WRITTEN_GAPS for n in numeric
        )
    named = [first.cell(n) for n in values]
    if below and all(cell.isdecimal() for cell in named):
        numbers = [int(cell) for cell in named]
        years = all(1800 <= number <= 2200 for number in numbers)
        counting = all(0 < b - a <= (10 if years else 1) for a, b in pairwise(numbers))
        cells = [row.cell(n) for row in below for n in values]
        if years and counting and (words or len(numbers) > 1):
            near = [cell.isdecimal() and 1800 <= int(cell) <= 2200 for cell in cells]
            if words or not any(near):
                return True
        elif counting and numbers[0] <= 1 and len(numbers) > 1:
            # Columns numbered by pandas or by hand: beside an unnamed index, or above fractions.
            if numbers[0] == 0 and not first.cells[0] and all(row.cells[0] for row in below):
                return True
            if len(numbers) > 2 and not any(map(str.isdecimal, cells)):
                return True
    if words and len(words) <= len(values):
        raise LeastwiseError(
            f"{where} {first.line} has {quoted(words[0])} beside {quoted(named[0])}, above columns of "
            "numbers, so it could be names or data. Pass --header or --no-header."
        )
    return bool(words)


def _header_names(header: Row, body: list[Row]) -> list[str]:
    names = list(header.cells)
    if names[0].startswith("# ") and not names[0].lower().startswith("# of "):
        names[0] = names[0][2:]
    if body and names[-1] and all(len(row.cells) == len(names) + 1 and row.cells[-1] for row in body):
        # R leaves the column of row names out of the header.
        first = [row.cells[0] for row in body]
        counting = first[0] in ("0", "1") and first == [str(int(first[0]) + n) for n in range(len(first))]
        if len(set(first)) == len(first) > 1 and (counting or all(map(is_word, first))):
            return ["", *names]
    return names
