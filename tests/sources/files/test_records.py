"""The grammar of delimited text, against Python's csv module."""

import csv
from contextlib import suppress
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise.errors import LeastwiseError
from leastwise.sources.files import blocks
from leastwise.sources.files.blocks import Block
from leastwise.sources.files.read import read
from leastwise.sources.files.records import find_records, record_end
from tests.sources.files.reading import columns_of, delimited, load

texts = st.text('ab ,;"\n', max_size=6)
quotings = st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])


@given(st.lists(st.lists(texts, min_size=2, max_size=5), min_size=1, max_size=20), quotings)
def test_fields_and_lines_are_counted(rows, quoting):
    written = [delimited([row], quoting=quoting) for row in rows]
    records = find_records(Block("".join(written).encode(), 1, 1.0, True), b",", "t.csv")
    assert records.fields.tolist() == [len(row) for row in rows]
    assert records.lines.tolist() == [1 + "".join(written[:n]).count("\n") for n in range(len(rows))]


@given(st.lists(st.lists(texts, min_size=2, max_size=3), min_size=1, max_size=6), quotings)
def test_a_block_ends_only_where_a_record_does(rows, quoting):
    data = delimited(rows, quoting=quoting).encode()
    ends = [len(delimited(rows[:n], quoting=quoting)) for n in range(len(rows) + 1)]
    for cut in range(len(data) + 1):
        assert record_end(data[:cut], b",") == max(end for end in ends if end <= cut)


@given(
    st.lists(texts, min_size=1, max_size=30),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.integers(100, 400),
)
def test_any_text_is_read_back_whatever_the_block_size(tmp_path, cells, sep, end, encoding, size):
    rows = [(n + 0.5, f"é{cell}z") for n, cell in enumerate(cells)]
    path = tmp_path / "t.csv"
    path.write_bytes(delimited([("x", "label"), *rows], sep, end).encode(encoding))
    with mock.patch.object(blocks, "BLOCK_BYTES", size):
        found = load(path, label_case="keep", totals="keep")
    assert list(zip(found["x"], found["label"], strict=True)) == rows


@given(st.lists(st.sampled_from([*'12a.,;"\t\n\n\r -/%(#', "NA", "Total", "2024-01-02", "é"]), max_size=40))
def test_any_file_is_read_whole_or_refused(tmp_path, pieces):
    path = tmp_path / "t.csv"
    path.write_bytes("".join(pieces).encode())
    with suppress(LeastwiseError):
        source = read(path)
        assert {len(column) for column in columns_of(source).values()} == {source.rows}


@pytest.mark.parametrize("cells", [['5" nail', '6" nail'], ['"Big" shop', "corner"]])
def test_bare_quotes_inside_cells_swallow_nothing(save, small_blocks, cells):
    assert load(save("a,b\n" + f"{cells[0]},2\n{cells[1]},4\n" * 100)) == {
        "a": cells * 100,
        "b": [2, 4] * 100,
    }


def test_spaces_around_quoted_cells(save):
    assert load(save('a, b\n1, "x, y" \n2, "z"\n')) == {"a": [1, 2], "b": ["x, y", "z"]}
