"""One stray cell far from a table makes a grid so large that the workbook library aborts the process."""

import io
import re
from zipfile import ZipFile

from leastwise.errors import LeastwiseError
from leastwise.sources.files.inputs import ZIP

MOST_CELLS = 200_000_000


def check_extent(workbook: bytes, name: str) -> None:
    if not workbook.startswith(ZIP):
        return
    with ZipFile(io.BytesIO(workbook)) as archive:
        for member in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]*\.xml", member):
                continue
            with archive.open(member) as sheet:
                declared = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if _area(declared) <= MOST_CELLS:
                continue
            # Formatting alone widens the declared range, so the cells with contents decide.
            filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^<>]*(?<!/)>', archive.read(member))
            if _area(filled) > MOST_CELLS:
                raise LeastwiseError(
                    f"{name} has a sheet that reaches cell {b''.join(declared[0]).decode()}, past the limit "
                    f"of {MOST_CELLS:,} cells. Delete stray cells far from the table, or save it as CSV."
                )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """Of the range from A1 that holds these cells, each given as its column's letters and its row."""
    columns = {letters for letters, _ in cells}
    numbers = (sum((code - 64) * 26**n for n, code in enumerate(reversed(letters))) for letters in columns)
    return int(max(numbers, default=0)) * max((int(row) for _, row in cells), default=0)
