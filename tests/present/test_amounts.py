import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise.present.amounts import amount, shortened, value_text


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234567.0, "1,230,000"), (-0.012345, "−0.0123"), (999.7, "1,000"), (0.0, "0"), (2.5e-9, "2.5e-9")],
)
def test_amounts(value, text):
    assert amount(value) == text


@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_an_amount_reads_back_to_three_digits(value):
    assert float(amount(value).replace(",", "").replace("−", "-")) == pytest.approx(value, rel=5.1e-3, abs=0)


def test_values_keep_the_digits_that_tell_them_apart():
    assert value_text(1750000074.0, "number", 1750000224.0) == "1,750,000,074"
    assert value_text(1995.0, "number") == "1995"
    assert value_text(365.5, "date", 365.6) == "1971-01-01 12:00:00"


def test_long_names_keep_both_ends():
    assert shortened("temperature at the inlet 12", 11) == "tempe…et 12"
