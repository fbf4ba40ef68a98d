from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise.sources.files.date_cells import read_dates
from leastwise.sources.files.read import read
from tests.sources.files.reading import columns_of, day, load, notes, one_column, refusal

DAYS = [datetime(2024, 1, 15), datetime(2024, 2, 3), datetime(1999, 12, 31)]
FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%d%b%Y"),
    *("%B %d, %Y", "%a, %d %b %Y", "%Y%m%dT%H%M%S", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
    *("%a %b %d %H:%M:%S %Y", "%Y年%m月%d日"),
]


@pytest.mark.parametrize("form", FORMATS)
def test_usual_spellings(save, form):
    source = read(save(one_column([f"{moment:{form}}" for moment in DAYS] + ["NA"])))
    assert source.kinds["x"] == "date"
    assert columns_of(source)["x"] == [day(2024, 1, 15), day(2024, 2, 3), day(1999, 12, 31), None]


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%Y", "%b %Y"])
def test_a_month_is_its_first_day(save, form):
    path = save(one_column([f"{moment:{form}}" for moment in DAYS]))
    assert load(path)["x"] == [day(2024, 1, 1), day(2024, 2, 1), day(1999, 12, 1)]


def test_offsets_are_taken_to_utc(save):
    path = save(one_column(["2024-01-15T08:00:00+02:00", "2024-01-15 08:30-0330", "2024-01-16"]))
    assert load(path)["x"] == [day(2024, 1, 15, 6), day(2024, 1, 15, 12), day(2024, 1, 16)]


def test_two_orders_need_the_option(save):
    path = save(one_column(["1/1/24", "1/2/24", "3/4/24"]))
    assert refusal(path).startswith('t.csv line 3, column "x": "1/2/24" has two readings')
    assert "--date-format" in refusal(path)
    assert load(path, date_format="%d/%m/%y")["x"][1] == day(2024, 2, 1)
    assert load(path, date_format="%m/%d/%Y")["x"][1] == day(2024, 1, 2)


def test_a_much_later_row_settles_the_order(save, small_blocks):
    path = save(one_column(["01/02/2024"] * 500 + ["13/02/2024"]))
    assert load(path)["x"] == [day(2024, 2, 1)] * 500 + [day(2024, 2, 13)]
    assert "day first" in notes(path)


def test_other_files_settle_the_order_if_they_agree(save):
    paths = [save(one_column([cell]), f"{n}.csv") for n, cell in enumerate(["01/02/2024", "01/13/2024"])]
    assert load(paths)["x"] == [day(2024, 1, 2), day(2024, 1, 13)]
    assert "two readings" in refusal([*paths, save(one_column(["13/01/2024"]))])


@pytest.mark.parametrize("cell", ["2024-02-30", "2024-13-01", "soon"])
def test_an_impossible_date_is_named(save, cell):
    message = refusal(save(one_column(["2024-01-15", cell, "2024-03-22"])))
    assert message.startswith(f't.csv line 3, column "x": "{cell}" is not a date')


def test_a_named_zone_needs_the_format(save):
    path = save(one_column(["2024-01-15 06:00:00 EST", "2024-01-16 06:00:00 EST"]))
    assert "--date-format" in refusal(path)
    assert load(path, date_format="%Y-%m-%d %H:%M:%S EST")["x"] == [day(2024, 1, 15, 6), day(2024, 1, 16, 6)]


def test_eight_digits_are_numbers_with_a_hint(save):
    path = save(one_column(["20240115", "20240203"]))
    assert load(path)["x"] == [20240115, 20240203]
    assert "--date-format %Y%m%d" in notes(path)
    assert load(path, date_format="%Y%m%d")["x"] == [day(2024, 1, 15), day(2024, 2, 3)]


@pytest.mark.parametrize("cells", [["1.2.10", "1.3.11"], ["1-2", "3-4"], ["12:30", "9:00"], ["May", "June"]])
def test_lookalikes_stay_text(save, cells):
    assert load(save(one_column(cells)))["x"] == cells


@given(
    st.lists(st.dates(datetime(1000, 1, 1).date()), min_size=1, max_size=4),
    st.sampled_from([("%d/%m/%Y", "dmy"), ("%m-%d-%Y", "mdy"), ("%Y-%m-%d", "dmy"), ("%d %B %Y", "mdy")]),
    st.sampled_from([1, 5]),
)
def test_any_day_is_read_back(dates, spelling, repeats):
    form, order = spelling
    found = read_dates(pl.Series([f"{date:{form}}" for date in dates * repeats]), order)
    assert found.values.tolist() == [day(date.year, date.month, date.day) for date in dates * repeats]
