import pytest

from leastwise.sources.files.read import read
from tests.sources.files.reading import columns_of, load, one_column, refusal


def test_na_is_a_label_unless_the_option_says_so(save):
    path = save(one_column(["NA", "US", "", "None"]))
    assert load(path)["x"] == ["NA", "US", None, "None"]
    assert load(path, na="NA")["x"] == [None, "US", None, "None"]


def test_differences_that_cannot_be_seen_are_removed(save):
    cells = ["Zürich", " Zürich ", "Zu\u0308rich", "Zürich\xa0", "\u200eZürich"]
    assert load(save(one_column(cells)))["x"] == ["Zürich"] * 5


@pytest.mark.parametrize("slip", ["PARIS", "Ｐａｒｉｓ"])
def test_labels_that_differ_in_case_need_the_option(save, slip):
    path = save(one_column(["Paris", "Paris", slip]))
    assert refusal(path).startswith(f't.csv line 4, column "x": the labels "{slip}" and "Paris"')
    assert load(path, label_case="merge")["x"] == ["paris"] * 3
    assert load(path, label_case="keep")["x"] == ["Paris", "Paris", slip]


def test_case_is_checked_across_files(save):
    assert "--label-case" in refusal([save("a,b\nLyon,1\n", "1.csv"), save("a,b\nlyon,2\n", "2.csv")])


def test_numeric_codes_as_labels(save):
    source = read(save(one_column(["10", "3.0", "3", "NA", "007"])), categorical="x")
    assert columns_of(source)["x"] == ["10", "3", "3", None, "007"]
    assert source.sample({"x": "text"}).columns["x"].order == "number"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["TRUE", "false", "NA"], [1, 0, None]),
        (["Y", "n", "NA"], [1, 0, None]),
        (["true", "0", "1"], [1, 0, 1]),
        (["yes", "no", "yes"], ["yes", "no", "yes"]),
        (["true", "false", "maybe"], ["true", "false", "maybe"]),
        (["2 bed", "3 bed", "2 bed"], ["2 bed", "3 bed", "2 bed"]),
    ],
)
def test_booleans_and_their_lookalikes(save, cells, values):
    assert load(save(one_column(cells)))["x"] == values


def test_identifiers(save):
    path = save(",name,city,y,\n1,Ann,Lyon,5,check\n2,Bob,Lyon,3,\n3,Cy,Nice,9,\n")
    assert read(path).identifiers() == {
        "x1": "row numbers",
        "name": "unique to each row",
        "x5": "unnamed and mostly empty",
    }
    assert "name" not in read(path, categorical="name").identifiers()


@pytest.mark.parametrize("odd", ["7", "007", "+7", "9007199254740993"])
def test_whole_numbers_as_labels_keep_their_spelling(save, odd):
    path = save(one_column(["10", odd, "", "-9", "10"]))
    assert load(path, categorical="x")["x"] == ["10", odd, None, "-9", "10"]
    assert load(path, categorical="x", na=-9)["x"] == ["10", odd, None, None, "10"]


def test_case_is_checked_across_blocks(save, small_blocks):
    assert "line 602" in refusal(save(one_column(["Lyon", "Nice"] * 300 + ["NICE"])))


def test_a_numeral_clashes_with_no_other_label(save):
    cells = ["1", "①", "a", "b", "c"]
    assert load(save(one_column(cells)))["x"] == cells
