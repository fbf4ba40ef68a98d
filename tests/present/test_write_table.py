import csv
import gzip
import io
import sys
import weakref
from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from leastwise.errors import LeastwiseError
from leastwise.present.write_table import write_table

FRAMES = [
    pl.DataFrame({"city": ["Zürich", "a,b"], "fit": [1 / 3, float("nan")]}),
    pl.DataFrame({"city": [None], "fit": [-2.5]}, schema={"city": pl.String, "fit": pl.Float64}),
]
CSV = 'city,fit\nZürich,0.3333333333333333\n"a,b",\n,-2.5\n'


def test_text_formats(tmp_path, capsys):
    for name in ("out.csv", "out.CSV.gz", "out.tsv"):
        write_table(FRAMES, tmp_path / name)
    write_table(FRAMES, None)
    assert (tmp_path / "out.csv").read_bytes() == CSV.encode()
    assert gzip.decompress((tmp_path / "out.CSV.gz").read_bytes()) == CSV.encode()
    assert (tmp_path / "out.tsv").read_text("utf-8").splitlines()[::2] == ["city\tfit", "a,b\t"]
    assert capsys.readouterr().out == CSV


@pytest.mark.parametrize("frames", [FRAMES, FRAMES[:1], [FRAMES[0].clear()]])
def test_parquet(tmp_path, frames):
    write_table(frames, tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), pl.concat(frames).fill_nan(None))


def test_parquet_widens_types_that_differ(tmp_path):
    write_table([pl.DataFrame({"x": [1]}), pl.DataFrame({"x": [2.5]})], tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["x"].to_list() == [1, 2.5]


def test_text_does_not_become_a_formula(capsys):
    risky = ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =A1", "\tx"]
    safe = ["-5", "+1.5e3", "-$1,200.50", "-", "a=b"]
    write_table([pl.DataFrame({"=name": risky + safe})], "-")
    cells = [cell for (cell,) in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert cells == ["'" + cell for cell in ["=name", *risky]] + safe


def test_a_terminal_is_not_sent_escapes(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table([pl.DataFrame({"a\x1b": ["\x1b[2J"]})], None)
    assert capsys.readouterr().out == "a\\x1b\n\\x1b[2J\n"


def test_types_that_csv_lacks(capsys):
    frame = pl.DataFrame(
        {"d": [date(2024, 1, 2)], "span": [timedelta(days=1)], "raw": [b"\1"], "tags": [[1]]}
    )
    write_table([frame], None)
    assert capsys.readouterr().out == "d,span,raw,tags\n2024-01-02,P1D,01,[1]\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_frames_are_not_kept(tmp_path, name):
    written, alive = [], []

    def frames():
        for n in range(10):
            frame = pl.DataFrame({"x": [n]})
            written.append(weakref.ref(frame))
            alive.append(sum(earlier() is not None for earlier in written))
            yield frame

    write_table(frames(), tmp_path / name)
    assert max(alive) <= 4


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_old_file(tmp_path, name):
    def frames():
        yield from FRAMES
        raise LeastwiseError("a bad cell")

    (tmp_path / name).write_text("old")
    with pytest.raises(LeastwiseError, match="a bad cell"):
        write_table(frames(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "fault"), [("out.xlsx", "End the name in"), ("no/out.csv", "Cannot write")])
def test_bad_paths(tmp_path, name, fault):
    with pytest.raises(LeastwiseError, match=fault):
        write_table(FRAMES, tmp_path / name)
