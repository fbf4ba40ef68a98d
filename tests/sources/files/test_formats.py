import gzip
import json
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from leastwise.sources.files import columnar
from leastwise.sources.files.read import read
from tests.sources.files.reading import day, load, notes, refusal

FRAME = pl.DataFrame(
    {
        "x": [1 / 3, None, 1e-12],
        "city": ["Zürich", "NA", None],
        "sold": [date(2024, 1, 2), date(1950, 3, 4), None],
        "new": [True, False, True],
    }
)
COLUMNS = FRAME.to_dict(as_series=False) | {"sold": [day(2024, 1, 2), day(1950, 3, 4), None]}
WRITERS = {
    "t.parquet": FRAME.write_parquet,
    "t.arrow": FRAME.write_ipc,
    "t.arrows": FRAME.write_ipc_stream,
    "t.jsonl": FRAME.write_ndjson,
    "t.json": FRAME.write_json,
    "t.xlsx": FRAME.write_excel,
    "t.ods": lambda path: FRAME.to_pandas().to_excel(path, index=False),
}


def workbook(**sheets):
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for n, row in enumerate(rows):
                sheet.write_row(n, 0, row)
    return "t.xlsx"


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(save, name):
    WRITERS[name](name)
    data = Path(name).read_bytes()
    assert list(read(name).kinds.values()) == ["number", "text", "date", "bool"]
    assert load(name) == load(save(gzip.compress(data), "misnamed.csv")) == COLUMNS
    assert refusal(save(data[:-20], "cut")).startswith("cut ")


def test_parquet_streams_in_slices(save, monkeypatch):
    monkeypatch.setattr(columnar, "SLICE_CELLS", 1)
    pl.DataFrame({"x": range(5000)}).write_parquet("d[1].parquet", row_group_size=700)
    source = read("d[1].parquet")
    assert source.rows == 5000
    assert len(list(source.parts({"x": "number"}))) == 5
    assert load("d[1].parquet") == {"x": list(range(5000))}


def test_parquet_keeps_its_own_types(save):
    pd.DataFrame({"zip": ["007", "010", "007"], "y": [1, 2, 4]}, index=[3, 5, 9]).to_parquet("t.parquet")
    assert load("t.parquet")["zip"] == ["007", "010", "007"]
    assert read("t.parquet").identifiers() == {"__index_level_0__": "row numbers"}


def test_a_column_that_cannot_be_fitted(save):
    pl.DataFrame({"tags": [[1]]}).write_parquet("t.parquet")
    assert 'Column "tags" holds List' in refusal("t.parquet")


def test_json_lines_with_late_surprises(save, small_blocks):
    values = [*range(300), 2.5, float("nan"), None, "7", *range(300)]
    path = save("".join(json.dumps({"x": value, "g": "a"}) + "\n" for value in values) + '\n{"g": "b"}')
    assert load(path)["x"] == [*range(300), 2.5, None, None, 7, *range(300), None]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ('{"x": "12O0"}', 'line 301, column "x": "12O0"'),
        ('{"x": 1', "line 301 is not valid JSON"),
        ("[1]", "line 301 is not a JSON object"),
    ],
)
def test_json_faults_name_their_line(save, small_blocks, line, fault):
    assert fault in refusal(save('{"x": 1.5}\n' * 300 + line + "\n" + '{"x": 1.5}\n' * 300))


def test_json_below_a_comment(save):
    path = save('// exported today\n{"a": 1, "b": 2}\n')
    assert "line 1 is not valid JSON" in refusal(path)
    assert load(path, skip=1) == {"a": [1], "b": [2]}


def test_json_by_columns_is_refused(save):
    assert "one object for each row" in refusal(save('{"a": [1, 2], "b": [3, 4]}'))


def test_a_sheet_as_people_lay_it_out(save):
    table = [["a", "b"], [1, 2], [], [3, "n/a"], ["a", "b"], [5, 9], ["Total", 11], [], ["Source: a survey"]]
    path = workbook(Cover=[["About"]], Data=[[], [None, "Title"], *([None, *row] for row in table)])
    assert load(path) == {"a": [1, 3, 5], "b": [2, None, 9]}
    assert notes(path).startswith('sheet "Data"')


def test_sheets_by_name_or_position(save):
    path = workbook(One=[["a", "b"], [1, 2], [3, 4]], Two=[["c"], [5]])
    assert load(path, sheet="two") == load(path, sheet=2) == {"c": [5]}
    assert '"One", "Two"' in refusal(path, sheet="Three")


def test_a_late_typo_in_a_sheet(save):
    path = workbook(S=[["a", "b"], *([n, 1] for n in range(1200)), ["12O0", 1], [1, 1]])
    assert refusal(path).startswith('t.xlsx sheet "S" row 1202, column "a": "12O0"')


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_real_numbers_beside_text_with_decimal_commas(save, options):
    path = workbook(S=[["a", "b"], [1.234, 2.345], ["1,5", "NA"], [-0.25, 7.125]])
    assert load(path, **options) == {"a": [1.234, 1.5, -0.25], "b": [2.345, None, 7.125]}


def test_text_with_points_between_thousands_in_a_sheet(save):
    path = workbook(S=[["a", "b", "c"], ["1.420", "0,5", 1.234], ["980", "1,25", 2.5]])
    assert load(path) == {"a": [1420, 980], "b": [0.5, 1.25], "c": [1.234, 2.5]}


@pytest.mark.parametrize("stray", ["x", None])
def test_a_cell_in_the_far_corner_is_refused_unless_it_is_only_formatted(save, stray):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 1, 5])
        sheet.write("XFD1048576", stray, book.add_format({"bold": True}))
    if stray:
        assert "reaches cell XFD1048576" in refusal("t.xlsx")
    else:
        assert load("t.xlsx") == {"a": [1, 5]}


def test_real_dates_beside_typed_ones(save):
    path = workbook(S=[["d", "y"], [datetime(2024, 1, 2, 6), 1], ["13/02/2024", 5]])
    assert load(path)["d"] == [day(2024, 1, 2, 6), day(2024, 2, 13)]
