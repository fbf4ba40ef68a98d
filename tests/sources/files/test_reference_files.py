"""Public files, as they are and saved again in other ways, against Python's own parsing."""

import csv
from collections import Counter
from datetime import datetime

import pytest

from leastwise.sources.files.read import read
from tests.sources.files.reading import columns_of, day, delimited, load

pytestmark = pytest.mark.reference


@pytest.mark.parametrize(
    ("name", "rows", "kinds"),
    [
        ("course/ex1data1.txt", 97, {"number": 2}),
        ("course/ex1data2.txt", 47, {"number": 3}),
        ("real/Advertising.csv", 200, {"number": 5}),
        ("real/AmesHousing.txt", 2930, {"number": 39, "text": 43}),
        ("real/Concrete_Data.xls", 1030, {"number": 9}),
        ("real/auto-mpg.data", 398, {"number": 8, "text": 1}),
        ("real/kc_house_data.csv", 21613, {"number": 20, "date": 1}),
        ("real/winequality-red.csv", 1599, {"number": 12}),
    ],
)
def test_no_flags_are_needed(reference, name, rows, kinds):
    source = read(reference / name)
    assert Counter(source.kinds.values()) == kinds
    assert {len(column) for column in columns_of(source).values()} == {rows}


def test_na_in_ames(reference):
    path = reference / "real/AmesHousing.txt"
    for options, incomplete in [({}, 661), ({"na": "NA"}, 2930)]:
        assert sum(None in row for row in zip(*load(path, **options).values(), strict=True)) == incomplete


def test_quirks(reference):
    assert read(reference / "real/Advertising.csv").identifiers() == {"x1": "row numbers"}
    cars = load(reference / "real/auto-mpg.data")
    assert (cars["x4"].count(None), cars["x9"][0]) == (6, "chevrolet chevelle malibu")


def parsed(cell):
    if "T" in cell:
        return day(*datetime.strptime(cell, "%Y%m%dT%H%M%S").timetuple()[:3])
    return float(cell)


def respelled(rows, number, date="%Y-%m-%d"):
    def spell(cell):
        return f"{datetime.strptime(cell, '%Y%m%dT%H%M%S'):{date}}" if "T" in cell else number(float(cell))

    return [rows[0], *([spell(cell) for cell in row] for row in rows[1:])]


def european(value):
    return f"{value:,}".removesuffix(".0").translate(str.maketrans(",.", ".,"))


def accounting(value):
    return f"(${-value:,})" if value < 0 else f"${value:,}"


SAVINGS = {
    "as it is": lambda rows: delimited(rows).encode(),
    "quoted, old Mac": lambda rows: delimited(rows, end="\r", quoting=csv.QUOTE_ALL).encode(),
    "Unicode text": lambda rows: delimited(rows, "\t", "\r\n").encode("utf-16"),
    "European": lambda rows: delimited(respelled(rows, european, "%d.%m.%Y"), ";").encode("cp1252"),
    "accounting": lambda rows: delimited(respelled(rows, accounting, "%m/%d/%Y")).encode("utf-8-sig"),
    "aligned": lambda rows: "\n".join("".join(cell.rjust(24) for cell in row) for row in rows).encode(),
    "report": lambda rows: delimited(
        [["Report"], [], *([*row, "", ""] for row in rows), [], ["Source: public data"]], "|"
    ).encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(("name", "sep"), [("kc_house_data.csv", ","), ("winequality-red.csv", ";")])
def test_other_ways_to_save_give_the_same_values(reference, save, name, sep, saving):
    rows = list(csv.reader((reference / "real" / name).read_text().splitlines()[:400], delimiter=sep))
    expected = {column[0]: [parsed(cell) for cell in column[1:]] for column in zip(*rows, strict=True)}
    assert load(save(SAVINGS[saving](rows))) == expected
