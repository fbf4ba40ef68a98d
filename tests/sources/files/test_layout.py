import pytest

from leastwise import limits
from tests.sources.files.reading import load, notes, refusal

TABLE = {"a": [1, 3, 9], "b": [2.5, 4, 5]}
BODY = "1,2.5\n3,4\n9,5\n"


@pytest.mark.parametrize(
    "text",
    [
        "Sales report\n\na,b\n" + BODY,
        "Sales report,\n,\na,b\n" + BODY,
        "Report\nDate: 2024-01-01\na,b\n" + BODY,
        "Station,Oslo\nYear,2024\na,b\n" + BODY,
        "Exported,2024-01-01,by,me\na,b\n" + BODY,
        "2024\na,b\n" + BODY,
        "2024-01-01,\na,b\n" + BODY,
        "# made by a script, version 2\na,b\n" + BODY,
        "# a,b\n" + BODY,
        pytest.param("# a remark, one of many\n" * 300 + "a,b\n" + BODY, id="long comments"),
        "sep=,\na,b\n" + BODY,
        "a,b\nm,kg\n" + BODY,
        "a,b\n(s),\n" + BODY,
        "\n\na,b,,\n1,2.5,,\n\n,,,\n3,4,,\n9,5,,\n\n",
        "a,b\n1,2.5,\n3,4,\n9,5,\n",
        " a , b \n 1 , 2.5\n3, 4\n9 ,5",
        "a,b\n1,2.5\na,b\n3,4\n# a remark\n9,5\n",
        "a,b\n" + BODY + ",\nSource: a survey,\n",
        "a,b\n" + BODY + "Note: rounded, mostly\n",
        "a,b\n" + BODY + "\nPrinted on Monday\n",
        "a,b\n" + BODY + "3 rows selected\n",
        "a,b\r\r\n1,2.5\r\r\n3,4\r\r\n9,5\r\r\n",
        " a | b\n---+-----\n 1 | 2.5\n 3 | 4\n 9 | 5\n(3 rows)\n",
        "| a | b |\n|:--|--:|\n| 1 | 2.5 |\n| 3 | 4 |\n| 9 | 5 |\n",
        "+---+---+\n| a | b |\n+---+---+\n| 1 | 2.5 |\n| 3 | 4 |\n| 9 | 5 |\n+---+---+\n",
        "a    b\n---  ---\n1    2.5\n3    4\n9    5\n",
        "Sales report\na    b\n1    2.5\n3    4\n9    5\n",
        "a b\n1 2,5\n3 4\n9 5\n",
        "```csv\na,b\n" + BODY + "```\n",
    ],
)
def test_the_table_is_found(save, text):
    assert load(save(text)) == TABLE


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (BODY, {"x1": TABLE["a"], "x2": TABLE["b"]}),
        ("1,5;2,5\n3,5;4,5\n", {"x1": [1.5, 3.5], "x2": [2.5, 4.5]}),
        ("1,5 2,5\n3,5 4,5\n", {"x1": [1.5, 3.5], "x2": [2.5, 4.5]}),
        ("p,NA,NA\nq,1,2\nr,3,4\n", {"x1": ["p", "q", "r"], "x2": [None, 1, 3], "x3": [None, 2, 4]}),
        ("p,,\nq,1,2\nr,3,4\n", {"x1": ["p", "q", "r"], "x2": [None, 1, 3], "x3": [None, 2, 4]}),
        ("name,2020,2021\np,1,2\nq,3,5\n", {"name": ["p", "q"], "2020": [1, 3], "2021": [2, 5]}),
        ("id,1,2,3\np,.5,.2,.1\n", {"id": ["p"], "1": [0.5], "2": [0.2], "3": [0.1]}),
        (",0,1\n0,5,7\n1,6,9\n", {"x1": [0, 1], "0": [5, 6], "1": [7, 9]}),
        ('"a" "b"\n"1" 5 7\n"2" 6 9\n', {"x1": [1, 2], "a": [5, 6], "b": [7, 9]}),
        ("   a  b\n0  5  7\n1  6  9\n", {"x1": [0, 1], "a": [5, 6], "b": [7, 9]}),
        ("city       x\nNew York   1\nParis      3\n", {"city": ["New York", "Paris"], "x": [1, 3]}),
        ("a b\n1,200 2.5\n3,400 4.5\n", {"a": [1200, 3400], "b": [2.5, 4.5]}),
        ("  1,200.5   New York\n  3,400.5   Rome\n", {"x1": [1200.5, 3400.5], "x2": ["New York", "Rome"]}),
        ("Room 5,120\nRoom 6,340\n", {"x1": ["Room 5", "Room 6"], "x2": [120, 340]}),
        ("1970-01-02 12:00  1\n1970-01-03 12:00  5\n", {"x1": [1.5, 2.5], "x2": [1, 5]}),
        ("Title,,\n,,\np,1,2\nq,3,4\n", {"x1": ["p", "q"], "x2": [1, 3], "x3": [2, 4]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x^2,y\n1,2\n", {"x^2": [1], "y": [2]}),
        ('"unit\nprice",y\n1,2\n', {"unit price": [1], "y": [2]}),
        ("a,b,c,d\n-,-,-,-\n1,2,3,4\n", {"a": [1], "b": [2], "c": [3], "d": [4]}),
        ("a, d\n1, 19700103T000000\n", {"a": [1], "d": [2]}),
        ("part 1 of 2\tb\n", {"part 1 of 2": [], "b": []}),
        ("a,b\n", {"a": [], "b": []}),
    ],
)
def test_names_and_first_rows(save, text, columns):
    assert load(save(text)) == columns


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", ["t.csv line 3 has 3 fields", '"5"', "--sep"]),
        ("a,b\n1,2\n3\n6,7\n", ["t.csv line 3 has 1 field", 'column "b"']),
        ("a,b,c\np,1,2\n\nq,3,4\n\nr,5", ["t.csv line 6 has 2 fields"]),
        ('a,b\nx,1\n"y,2\nz,3\n', ["t.csv line 3", "stray quote"]),
        ("a,b,a\n1,2,3\n", ["t.csv line 1", "columns 1 and 3", "--names"]),
        ("^a$,b\n1,2\n", ["t.csv line 1", "--names"]),
        ("1O,2\n3,4\n5,6\n", ["t.csv line 1", "--header or --no-header"]),
        ("abc,2\n3,4\n5,6\n", ["t.csv line 1", "--header or --no-header"]),
        ("Sales, by month\nprice,size\n" + BODY, ["t.csv line 2", "--skip 1"]),
        ("a,b\nTBD,TBD\n" + BODY, ['t.csv line 2, column "a"', "--na TBD"]),
        ("", ["t.csv is empty"]),
        (bytes(range(256)), ["t.csv is not text"]),
    ],
)
def test_faults_are_placed(save, text, parts):
    message = refusal(save(text))
    assert [part for part in parts if part not in message] == []


def test_options_override_the_guesses(save):
    assert load(save("Sales, by month\na,b\n" + BODY), skip=1) == TABLE
    assert load(save("p,p\n" + BODY), names="a,b") == TABLE
    assert load(save(BODY), names=["a", "b"]) == TABLE
    assert load(save("7,8\n" + BODY), header=True) == {"7": TABLE["a"], "8": TABLE["b"]}
    assert load(save("p,q\nr,s\n"), header=False) == {"x1": ["p", "r"], "x2": ["q", "s"]}
    assert load(save("a:b\n" + BODY.replace(",", ":")), sep=":") == TABLE
    assert load(save("a,b\n東京,1\n".encode("shift_jis")), encoding="shift_jis")["a"] == ["東京"]


@pytest.mark.parametrize(
    "options",
    [
        {"sep": "ab"},
        {"decimal": ";"},
        {"skip": -1},
        {"header": 0},
        {"encoding": "hex"},
        {"date_format": "dmy"},
    ],
)
def test_bad_options_are_named(save, options):
    assert next(iter(options)) in refusal(save(BODY), **options)


def test_what_was_assumed_is_said(save):
    path = save("Bericht\n\nGröße;b\n1,5;2\n2,5;7\n".encode("cp1252"))
    assert (
        notes(path)
        == "encoding: cp1252; separator: semicolon; 2 lines above the table skipped; decimal commas"
    )
    assert notes(save("a,b\n" + BODY)) == ""


def test_rows_joined_by_two_stray_quotes_are_reported(save):
    assert notes(save('a,b\n"x,2\ny,4\nz",5\nw,1\n')) == "quotes join lines 2 to 4 in one row"


def test_the_end_of_file_mark_of_dos(save):
    assert load(save("a,b\r\n" + BODY * 20 + "\x1a"))["b"] == TABLE["b"] * 20


def test_limits(save, small_blocks, monkeypatch):
    monkeypatch.setattr(limits, "FILE_COLUMNS", 20)
    monkeypatch.setattr(limits, "LINE_BYTES", 4096)
    assert "has 21 columns; the limit" in refusal(save(",".join("1" * 21)))
    assert "line 3 is longer than the limit" in refusal(save("a,b\n1,2\n3," + "4" * 9000 + "\n"))
    assert "line 3 is longer than the limit" in refusal(save('a,b\n1,2\n"3,4\n' + "5,6\n" * 3000))
