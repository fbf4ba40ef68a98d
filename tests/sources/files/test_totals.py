import pytest

from leastwise.sources.files import blocks
from leastwise.sources.files.read import read
from tests.sources.files.reading import columns_of, load, notes, refusal

HEADER = "shop,a,b\n"
BODY = "p,1,10\nq,2,30\nr,4,20\ns,5,70\nt,3,20\n"
A = [1, 2, 4, 5, 3]
LONG = "".join(f"s{n % 7},{n % 10},{n % 4}\n" for n in range(1000))


@pytest.mark.parametrize(
    "rows",
    [
        BODY + "Total,15,150\n",
        BODY + "\nGrand total:,15,150\nAverage,3,30\n",
        BODY + "Total,,150\n",
        BODY + "Total,,\n",
        BODY + ",15,150\n",
        BODY + "Total,15,150\n\nSource: a survey,,\n",
        "Total,15,150\n" + BODY,
        "p,1,10\nq,2,30\nEast total,3,40\nr,4,20\ns,5,70\nt,3,20\nWest total,12,110\nGrand total,15,150\n",
        "Total,3,40\np,1,10\nq,2,30\nTotal,12,110\nr,4,20\ns,5,70\nt,3,20\n",
    ],
)
def test_totals_are_left_out(save, rows):
    assert load(save(HEADER + rows))["a"] == A
    assert "totals on t.csv line" in notes("t.csv")


def test_a_label_in_a_numeric_column(save):
    assert load(save("a,b\n1,2\n3,4\n5,1\nTotal,99\n")) == {"a": [1, 3, 5], "b": [2, 4, 1]}


@pytest.mark.parametrize("last", ["Total,16,170", "World,15,150", ",15,31"])
def test_a_doubtful_last_row_needs_the_option(save, last):
    path = save(HEADER + BODY + last)
    assert refusal(path).startswith("t.csv line 7 may be a totals row")
    assert load(path, totals="drop")["a"] == A
    assert len(load(path, totals="keep")["a"]) == 6


def test_a_doubtful_first_row_needs_the_option(save):
    path = save(HEADER + "Total,16,170\n" + BODY)
    assert refusal(path).startswith("t.csv line 2 may be a totals row")
    assert load(path, totals="drop")["a"] == A


@pytest.mark.parametrize(
    "rows",
    [
        "Shell,1,5\nTotal,2,7\nEsso,4,1\nShell,9,2\nTotal,5,4\n",
        "p,1,1\nq,2,2\nr,3,3\n",
        BODY + "Total Recall,7,9\n",
        BODY + ",7,9\n",
    ],
)
def test_data_that_resembles_totals_is_kept(save, rows):
    assert len(load(save(HEADER + rows))["a"]) == rows.count("\n")


@pytest.mark.parametrize(
    "rows", [LONG + "Total,4500,1500\n", "Total,4500,1500\n" + LONG], ids=["last", "first"]
)
def test_totals_of_a_long_file(save, small_blocks, rows):
    assert columns_of(read(save(HEADER + rows)), {"a": "number"})["a"] == [n % 10 for n in range(1000)]


@pytest.mark.parametrize("rows", range(20, 27))
def test_totals_that_fill_the_last_block_by_themselves(save, small_blocks, rows):
    lines = [
        ["shop", *(f"x{j}" for j in range(90))],
        *[["s", *"1" * 90]] * rows,
        ["Total", *[str(rows)] * 90],
    ]
    source = read(save("".join(",".join(line) + "\n" for line in lines)))
    assert columns_of(source, {"x0": "number"})["x0"] == [1] * rows


@pytest.mark.parametrize("copies", [35, 48, 60])
def test_totals_after_a_last_block_is_cut_short(save, monkeypatch, copies):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**17)
    path = save(HEADER + LONG * copies + f"Total,{4500 * copies},{1500 * copies}\n\nSource: synthetic\n")
    assert columns_of(read(path), {"a": "number"})["a"] == [n % 10 for n in range(1000 * copies)]


def test_unlabelled_totals_of_a_long_file(save, small_blocks):
    assert "line 1002 may be a totals row" in refusal(save(HEADER + LONG + ",4500,1500\n"))


@pytest.mark.parametrize(
    ("last", "doubted"), [("9000,9000,1,1", True), ("9000,1,1,1", False), ("9000,,,1", True)]
)
def test_a_last_row_is_doubted_if_half_its_figures_dwarf_the_rest(save, small_blocks, last, doubted):
    path = save("a,b,c,d\n" + "".join(f"{n % 10},{n % 4},{n % 3},{n % 5}\n" for n in range(1000)) + last)
    if doubted:
        assert "dwarfs the rest" in refusal(path)
    else:
        assert load(path)["a"][-1] == 9000


def test_subtotals_all_through_a_long_file(save, small_blocks):
    source = read(save(HEADER + (BODY + "Subtotal,15,150\n") * 100))
    assert columns_of(source, {"a": "number"})["a"] == A * 100
    assert source.assumptions() == ["subtotals in t.csv left out"]


def test_prediction_keeps_the_row_without_its_figures(save):
    batch = read(save(HEADER + BODY + "Total,15,150\n")).with_originals().sample({"a": "number"})
    assert batch.original.row(-1) == ("Total", "15", "150")
    assert str(batch.columns["a"].values[-1]) == "nan"
