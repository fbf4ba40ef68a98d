import bz2
import gzip
import io
import lzma
import os
import sys
import weakref
import zipfile
from compression import zstd
from copy import deepcopy
from datetime import date

import polars as pl
import pytest

from leastwise.errors import LeastwiseError
from leastwise.sources.conventions import Conventions
from leastwise.sources.files import blocks, file_source
from leastwise.sources.files.read import read
from tests.sources.files.reading import columns_of, load, one_column, refusal

LINES = ["x,g,y\n", *(f"{n}.5,g{n % 3},{n * n % 17}\n" for n in range(1000))]
TEXT = "".join(LINES).encode()
COLUMNS = {
    "x": [n + 0.5 for n in range(1000)],
    "g": [f"g{n % 3}" for n in range(1000)],
    "y": [n * n % 17 for n in range(1000)],
}


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", data)
    return packed.getvalue()


PACKERS = [gzip.compress, zstd.compress, bz2.compress, lzma.compress, zipped]


def with_line(number, text):
    return "".join([*LINES[: number - 1], text + "\n", *LINES[number:]])


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
def test_a_long_file_streams(save, small_blocks, pack):
    source = read(save(pack(TEXT)))
    assert not source.in_memory
    assert columns_of(source) == columns_of(source) == COLUMNS


@pytest.mark.parametrize("pack", PACKERS)
def test_a_cut_off_archive_is_refused(save, small_blocks, pack):
    assert "t.csv is cut off or damaged" in refusal(save(pack(TEXT)[:-30]))


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("12O0,g1,3", 'line 812, column "x": "12O0" is not a number'),
        ("1,g1,3,4", "line 812 has 4 fields"),
        ("1,g1", "line 812 has 2 fields"),
        ('1,"g1,3', "line 812"),
    ],
)
def test_a_late_fault_names_its_line_even_in_an_unused_column(save, small_blocks, line, fault):
    with pytest.raises(LeastwiseError, match=fault):
        columns_of(read(save(with_line(812, line))), {"x": "number"})


def test_a_typo_in_an_unused_column_does_no_harm(save, small_blocks):
    assert columns_of(read(save(with_line(2, "0.5,g0,oops"))), {"x": "number"})["x"] == COLUMNS["x"]


def test_late_gaps_and_formats(save, small_blocks):
    assert load(save(with_line(812, 'NA,g1,"1,200"')))["y"][810] == 1200
    assert load("t.csv")["x"][809:812] == [809.5, None, 811.5]


def test_a_late_byte_in_another_encoding(save, small_blocks):
    path = save(with_line(812, "1,é,3").encode("cp1252"))
    assert "line 812 is not valid utf-8" in refusal(path)
    assert load(path, encoding="cp1252")["g"][810] == "é"


def test_a_column_that_starts_empty(save, small_blocks):
    assert load(save(one_column([""] * 500 + ["late"])))["x"] == [None] * 500 + ["late"]


def test_a_much_later_row_settles_the_mark(save, small_blocks):
    assert load(save(one_column(["1,250"] * 500 + ["0,5"] * 200, ";")))["x"] == [1.25] * 500 + [0.5] * 200


def test_skip_across_blocks(save, small_blocks):
    assert load(save(b"preamble\n" * 500 + TEXT), skip=500) == COLUMNS


def test_rows_are_placed_by_line(save):
    assert read(save('a,b\n\n"x\ny",1\nz,2\n')).sample({"b": "number"}).locate(1) == "t.csv line 5"


def test_files_are_matched_by_column_name(save):
    save("a,b\n1,2\n", "d1.csv")
    save("B;extra;a\n4,5;x;3\n", "d2.csv")
    assert load("d*.csv") == {"a": [1, 3], "b": [2, 4.5]}
    assert 'no column "b" in d3.csv' in refusal(["d1.csv", save("a,c\n5,6\n", "d3.csv")])


def test_a_literal_path_comes_before_a_glob(save):
    save("a\n1\n", "d1.csv")
    assert load(save("a\n2\n", "d[1].csv")) == {"a": [2]}


@pytest.mark.parametrize(
    ("path", "fault"), [("absent.csv", "There is no file"), (".", "is a folder"), ([], "No file was named")]
)
def test_bad_paths(save, path, fault):
    assert fault in refusal(path)


def test_standard_input_can_be_read_twice(monkeypatch, small_blocks):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT))))
    source = read("-")
    assert columns_of(source) == columns_of(source) == COLUMNS
    assert source.paths == []


def test_a_few_blocks_are_parsed_once(save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1024)
    source = read(save(TEXT))
    assert columns_of(source) == COLUMNS
    monkeypatch.delattr(pl, "read_csv")
    assert columns_of(source) == COLUMNS


def test_an_empty_first_file_does_not_make_the_rest_stay_in_memory(save, small_blocks, monkeypatch):
    monkeypatch.setattr(file_source, "KEPT_CELLS", 1000)
    source = read([save(LINES[0], "empty.csv"), save(TEXT)])
    parts = iter(source.parts({"x": "number", "y": "number"}))
    next(parts)()
    values = weakref.ref(next(parts)().columns["x"].values)
    assert values() is None
    assert columns_of(source, {"x": "number", "y": "number"})["x"] == COLUMNS["x"]


@pytest.mark.parametrize("kept", [0, 10_000])
@pytest.mark.parametrize("rows", [5, 1000])
def test_a_file_that_changes_between_passes(save, small_blocks, monkeypatch, rows, kept):
    monkeypatch.setattr(file_source, "KEPT_CELLS", kept)
    source = read(save("".join(LINES[:rows])))
    columns_of(source)
    save("".join(LINES[:rows]).replace("0.5", "9.5"))
    os.utime("t.csv", (1, 1))
    with pytest.raises(LeastwiseError, match="changed while it was in use"):
        columns_of(source)


def test_split_gives_a_source_for_each_file_that_can_travel(save):
    paths = [save("d,x\n13/02/2024,1\n", "1.csv"), save("d,x\n01/02/2024,2\n", "2.csv")]
    pieces = deepcopy(read(paths).split())
    assert [columns_of(piece) for piece in pieces] == [{"d": [19766], "x": [1]}, {"d": [19754], "x": [2]}]


def originals(source):
    return pl.concat(source.map({"x": "number"}, lambda batch: batch.original))


def test_originals_are_the_cells_as_written(save):
    source = read(save('zip,x,d\n007,"1,200",2024-01-02\n010,NA,2024-01-03\n'))
    assert originals(source.with_originals()).rows() == [
        ("007", "1,200", "2024-01-02"),
        ("010", "NA", "2024-01-03"),
    ]
    assert originals(source.with_originals(typed=True)).row(0) == ("007", "1,200", date(2024, 1, 2))


def test_a_model_adds_its_spellings_of_missing(save):
    source = read(save("x,g\n-999,NA\n1,a\n"), na="NA")
    assert columns_of(source.following(Conventions(na=("-999",)))) == {"x": [None, 1], "g": [None, "a"]}
    assert originals(source.with_originals().following(Conventions(na=("-999",)))).row(0) == ("-999", "NA")
    assert (list(source.conventions([]).na), columns_of(source)["x"]) == (["NA"], [-999, 1])


def test_types_of_originals_are_proved_on_every_row(save, small_blocks):
    frame = originals(read(save(with_line(812, "1,g1,0.25"))).with_originals(typed=True))
    assert frame.dtypes == [pl.Float64, pl.String, pl.Float64]
    assert frame["y"][810] == 0.25


def test_a_sample_of_fewer_columns_needs_no_second_parse(save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1024)
    source = read(save(TEXT))
    columns_of(source)
    monkeypatch.delattr(pl, "read_csv")
    sample = source.sample({"y": "number"})
    assert list(sample.columns) == ["y"]
    assert sample.columns["y"].values.tolist() == COLUMNS["y"][: sample.rows] != []
