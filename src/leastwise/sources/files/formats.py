"""Which reader a file needs, told by its contents and not by its name."""

import re
from contextlib import closing

from leastwise.sources.files.blocks import detect_encoding, read_blocks
from leastwise.sources.files.columnar import open_columnar
from leastwise.sources.files.delimited import open_delimited
from leastwise.sources.files.inputs import ZIP, InputFile
from leastwise.sources.files.json_lines import open_json_lines
from leastwise.sources.files.options import ReadOptions
from leastwise.sources.files.spreadsheet import open_spreadsheet
from leastwise.sources.files.table import Table
from leastwise.sources.polars_columns import check_not_forked

_JSON = re.compile(rb'(?:(?://|```).*\n)?\s*+(?:\[\s*+)?\{\s*["}]')
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def open_table(file: InputFile, options: ReadOptions) -> Table:
    check_not_forked()
    file.check_unchanged()
    start = file.start()
    if re.match(rb"PAR1[^\t\r\n -~]", start):
        return open_columnar(file, "parquet", options)
    if start.startswith(b"ARROW1\0"):
        return open_columnar(file, "ipc", options)
    if start.startswith(b"\xff\xff\xff\xff"):
        return open_columnar(file, "stream", options)
    if start.startswith((ZIP, _OLD_EXCEL)):
        return open_spreadsheet(file, options)
    encoding = options.encoding or detect_encoding(file)
    with closing(read_blocks(file, encoding, skip=options.skip or 0)) as blocks:
        first = next(blocks)
    is_json = options.sep is None and _JSON.match(first.data)
    table = (open_json_lines if is_json else open_delimited)(file, first, encoding, options)
    if options.encoding is None and not encoding.startswith("utf-8"):
        table.notes.insert(0, f"encoding: {encoding}")
    return table
