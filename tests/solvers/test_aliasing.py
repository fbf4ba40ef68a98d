import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from tests.exact import assert_promise, inverse, least_squares, rational

seeds = st.integers(0, 2**32)


@given(seeds, st.sampled_from([np.float64, np.float32]))
def test_a_small_difference_of_large_columns_is_aliased(seed, dtype):
    random = np.random.default_rng(seed)
    revenue, profit = random.uniform(1e4, 2e4, 50).round(2), random.normal(0, 30, 50).round(2)
    X, y = (
        np.column_stack([revenue, (revenue - profit).round(2), profit]).astype(dtype),
        random.normal(size=50),
    )
    model = lw.fit(X, y)
    assert model.aliased == ["x3"]
    np.testing.assert_allclose(model.coef[:3], least_squares(X[:, :2], y)[0], rtol=1e-10)


@pytest.mark.parametrize("formula", ["y ~ feet + metres", "y ~ metres + feet"])
def test_a_copy_in_other_units_written_to_nine_digits_is_aliased(formula):
    random = np.random.default_rng(0)
    feet = random.integers(500, 3500, 200)
    data = {
        "feet": feet,
        "metres": [float(f"{v:.9g}") for v in feet * 0.09290304],
        "y": random.normal(size=200),
    }
    assert lw.fit(formula, data).aliased == [formula.split()[-1]]


def test_a_copy_that_was_coarsely_rounded_is_fitted_and_named():
    random = np.random.default_rng(0)
    feet, y = random.integers(500, 3500, 200), random.normal(size=200)
    X = np.column_stack([feet, (feet * 0.09290304).round(1)])
    model = lw.fit(X, y)
    assert_promise(model, *least_squares(X, y))
    assert "nearly duplicate" in model.notes[0]


@pytest.mark.parametrize("columns", [6, 450])
@pytest.mark.parametrize("intercept", [True, False])
def test_wide_arrays_get_the_smallest_slopes(columns, intercept):
    random = np.random.default_rng(0)
    X, y = random.integers(0, 100, (5, columns)), random.integers(0, 100, 5)
    A, b = (rational(X[1:] - X[0]), rational(y[1:] - y[0])) if intercept else (rational(X), rational(y))
    model = lw.fit(X, y, intercept=intercept)
    np.testing.assert_allclose(model.coef[intercept:], (A.T @ inverse(A @ A.T) @ b).astype(float), rtol=1e-9)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-11)
    assert np.isnan(model.stderr).all()


def test_min_norm_shares_a_slope_and_keeps_the_other_errors():
    a, b, y = np.random.default_rng(0).normal(size=(3, 20))
    model, (coef, stderr) = (
        lw.fit(np.column_stack([a, b, 2 * a]), y, collinear="min_norm"),
        least_squares(np.c_[a, b], y),
    )
    np.testing.assert_allclose(model.coef, [coef[0], coef[1] / 5, coef[2], 2 * coef[1] / 5], rtol=1e-12)
    np.testing.assert_allclose(model.stderr, [stderr[0], np.nan, stderr[2], np.nan], rtol=1e-12)


def test_an_aliased_column_under_a_centred_power():
    w, y = np.random.default_rng(0).normal(50, 1, (2, 20))
    model = lw.fit("y ~ w + x + I(x^2)", {"w": w, "x": 2 * w, "y": y})
    coef, stderr = least_squares(np.column_stack([rational(w), rational(2 * w) ** 2]), y)
    np.testing.assert_allclose(
        np.c_[model.coef, model.stderr], np.insert(np.c_[coef, stderr], 2, np.nan, 0), rtol=1e-11
    )


def test_rows_that_break_a_dependency_are_flagged():
    a, b, y = np.random.default_rng(0).normal(size=(3, 20))
    model = lw.fit("y ~ a + b + c", {"a": a, "b": b, "c": a + b + 1, "y": y})
    new = {"a": [0.1, 0.1], "b": [0.2, 0.2], "c": [1.3, 1.4]}
    assert model.flags(new).to_list() == [None, "breaks c = 1 + a + b"]
    with pytest.warns(lw.LeastwiseWarning, match="row 2: c = 1"):
        model.predict(new)
