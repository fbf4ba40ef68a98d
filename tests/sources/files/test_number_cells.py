from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise.sources.files.number_cells import read_numbers
from leastwise.sources.files.read import read
from tests.sources.files.reading import columns_of, load, notes, one_column, refusal


@pytest.mark.parametrize(
    ("cells", "sep", "values"),
    [
        (["1,234", "2,345", "999"], ",", [1234, 2345, 999]),
        (["1.234", "2.345", "999"], ",", [1.234, 2.345, 999]),
        (["1.234", "2.345", "999"], "\t", [1.234, 2.345, 999]),
        (["1.234", "2.345", "0.125"], ";", [1.234, 2.345, 0.125]),
        (["1,234", "2,345", "1,5"], ";", [1.234, 2.345, 1.5]),
        (["1,234", "2,345", "0,804"], ",", [1.234, 2.345, 0.804]),
        (["1,234", "2,345", "12.5"], ",", [1234, 2345, 12.5]),
        (["1.234", "2.345", "1.234.567"], ";", [1234, 2345, 1234567]),
        (["1.234,5", "12,25", "2.000"], ";", [1234.5, 12.25, 2000]),
        (["1 234,5", "1\xa0000", "2\u202f000,25"], ";", [1234.5, 1000, 2000.25]),
        (["1'234.5", "1’000", "7"], ",", [1234.5, 1000, 7]),
        (["12,34,567", "1,000", "7.5"], ",", [1234567, 1000, 7.5]),
        (["1,5e3", "2,5E-2", "3"], ";", [1500, 0.025, 3]),
        (["+1", "−2", "3-", "(4)", ".5", "6."], ",", [1, -2, -3, -4, 0.5, 6]),
        (["$ -", "$ 1,200.00", "$ (3.00)", "-$4", "($5)"], ",", [0, 1200, -3, -4, -5]),
        (["12 €", "13,5 €", "1.200 €"], ";", [12, 13.5, 1200]),
        (["R$ 1.200,50", "R$ 3,00", "R$ 4,10"], ",", [1200.5, 3, 4.1]),
        (["kr. 12,50", "kr. 13,25", "kr. 1,50"], ";", [12.5, 13.25, 1.5]),
        (["(5%)", "-6 %", "7.5%", "0"], ",", [-5, -6, 7.5, 0]),
        ([" 1.5", " -2 ", " NA", "3"], ",", [1.5, -2, None, 3]),
        (["1.5 kg", "2.5 kg", "3 kg"], ",", [1.5, 2.5, 3]),
        (["1\u200b", "\u200e2", " ３ "], ",", [1, 2, 3]),
        (["1.5", "NA", "n/a", "?", "#N/A", "#DIV/0!", " ", "-", "NULL"], ",", [1.5] + [None] * 8),
    ],
)
def test_numbers_as_people_write_them(save, cells, sep, values):
    assert load(save(one_column(cells, sep)))["x"] == values


@pytest.mark.parametrize(
    ("cells", "sep", "line", "flag"),
    [
        (["1.234", "2.345", "3"], ";", 2, "--decimal"),
        (["1.656", "896", "2.110"], "\t", 2, "--decimal"),
        (["3", "1,234", "2,345"], "\t", 3, "--decimal"),
        (["1.250", "2.500", "1,5"], ";", 2, "--decimal"),
        (["1.250", "2.500", "1,5"], ",", 4, "--decimal"),
        (["1,234", "2,345", "12,45"], ",", 4, "--decimal"),
        (["1,5", "2,5", "3.5"], ";", 4, "--decimal"),
        (["$1", "€2", "$3"], ",", 3, "--na"),
        (["5%", "6%", "0.07"], ",", 4, "--na"),
        (["1.5k", "2.5k", "900"], ",", 4, "--na"),
        ([f"{n}.5 kg" for n in range(10)] + ["900 g"], ",", 12, "--na"),
        (["1200", "12O0", "1300"], ",", 3, "--na 12O0"),
        (["1", "2", "3", "4+"], ",", 5, "--categorical x"),
    ],
)
def test_a_doubtful_number_is_named(save, cells, sep, line, flag):
    message = refusal(save(one_column(cells, sep)))
    assert message.startswith(f't.csv line {line}, column "x": "{cells[line - 2]}"')
    assert flag in message


@pytest.mark.parametrize(("mark", "values"), [(".", [1.234, 2.345]), (",", [1234, 2345])])
def test_the_option_settles_the_mark(save, mark, values):
    assert load(save(one_column(["1.234", "2.345"], ";")), decimal=mark)["x"] == values


def test_other_columns_settle_the_mark(save):
    assert load(save("a;b\n1.234;0,5\n2.345;1,25\n"))["a"] == [1234, 2345]
    assert "points between thousands" in notes("t.csv")
    assert load(save("a;b\n1.234;0.5\n2.345;1.25\n"))["a"] == [1.234, 2.345]


def test_points_beside_decimal_commas_in_a_comma_separated_file(save):
    assert "two readings" in refusal(save('a,b\n1.234,"0,5"\n2.345,"1,25"\n'))


def test_one_slip_does_not_outvote_other_columns(save):
    assert 'line 4, column "a": "3.45"' in refusal(save("a;b\n1.234;0,5\n2.345;1,25\n3.45;7,5\n"))


def test_missing_codes_match_by_value(save):
    assert load(save(one_column(["-999", "1", "-999.0"])), na=-999)["x"] == [None, 1, None]
    assert load(save(one_column(["-999,0", "1,5", "gone"], ";")), na=[-999, "gone"])["x"] == [None, 1.5, None]


def test_long_whole_numbers_keep_every_digit(save, small_blocks):
    written = [1_700_000_000_000_000_001 + 3 * n for n in range(200)]
    found = []
    for column in read(save(one_column(written))).map({"x": "number"}, lambda batch: batch.columns["x"]):
        found += [int(high) + int(low) for high, low in zip(column.values, column.low, strict=True)]
    assert found == written


def test_a_late_fraction_in_a_whole_column(save, small_blocks):
    assert columns_of(read(save(one_column([*range(500), 2.6, *range(500)]))))["x"][500] == 2.6


amounts = st.lists(st.decimals(-(10**12), 10**12, places=2), min_size=1, max_size=8)


@given(
    amounts,
    st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    st.sampled_from(["", "$", "€", "%"]),
    st.booleans(),
)
def test_formatted_amounts_are_correctly_rounded(values, marks, unit, brackets):
    def spell(value: Decimal):
        text = f"{abs(value):,}".translate(str.maketrans(",.", marks))
        text = unit + text if unit == "$" else text + unit
        return text if value >= 0 else f"({text})" if brackets else f"-{text}"

    found = read_numbers(pl.Series([spell(value) for value in values]), marks[1], unit)
    assert found.values.tolist() == [float(value) for value in values]


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=8), st.sampled_from(".,"))
def test_floats_survive_a_round_trip(values, mark):
    cells = pl.Series([repr(value).replace(".", mark) for value in values])
    assert read_numbers(cells, mark).values.tolist() == values
