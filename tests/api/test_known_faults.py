"""Kinds of fault that users have reported in other tools."""

import datetime

import numpy as np
import pytest
from scipy import sparse

import leastwise as lw
from tests.exact import assert_promise, least_squares, rational


def e(i):
    return ((7 * i + 3) % 11 - 5) / 8


i = np.arange(30)
TABLE = {"x": i * 1.0, "z": e(3 * i) * 8, "g": np.array(list("abc"))[i % 3], "y": 5 + i / 2 + e(i)}
YEARS = np.arange(1990, 2026)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (1.75e9 + i, 5 + i / 2 + e(i)),
        (1_750_000_000_000_000_000 + 3 * i, 5 + i / 2 + e(i)),
        ((i[:20] + 1) * 1e-9, 5 + 2 * i[:20] + e(i[:20])),
        (np.column_stack([1e6 * i, e(2 * i) / 100]), i + e(i)),
    ],
    ids=["epoch seconds", "epoch nanoseconds", "tiny units", "millions beside hundredths"],
)
def test_awkward_units(X, y):
    assert_promise(lw.fit(X, y), *least_squares(X, y))


def test_float32_whole_numbers_with_large_offsets():
    k = np.arange(20_000)
    X = np.column_stack([100_000 + k % 7, 200_000 + 3 * k % 11]).astype(np.float32)
    assert lw.fit(X, 3 * X[:, 0] - X[:, 1] + 4).coef.tolist() == [4, 3, -1]


def test_a_cubic_in_years():
    y, t = e(YEARS) + (YEARS - 2000) ** 3 / 100, rational(YEARS)
    coef, stderr = least_squares(np.column_stack([t, t**2, t**3]), y)
    model = lw.fit("y ~ t + I(t^2) + I(t^3)", {"t": YEARS, "y": y})
    assert_promise(model, coef, stderr)
    at_2030 = least_squares(np.column_stack([(t - 2030) ** k for k in (1, 2, 3)]), y)[0][0]
    assert model.predict({"t": 2030}) == pytest.approx([at_2030], rel=1e-13)


def test_integer_cubes_do_not_wrap():
    x = np.linspace(1, 5e6, 30).astype(np.int64)
    assert_promise(
        lw.fit("y ~ I(x^3)", {"x": x, "y": TABLE["y"]}), *least_squares(rational(x) ** 3, TABLE["y"])
    )


@pytest.mark.parametrize("formula", ["y ~ x + x^2", "y ~ x + x**2"])
def test_a_bare_square_is_refused(formula):
    with pytest.raises(lw.LeastwiseError, match=r"I\(x\^2\)"):
        lw.fit(formula, TABLE)


def test_a_complement_is_aliased_and_named():
    model = lw.fit("y ~ a + b", {"a": e(i) / 3, "b": 1 - e(i) / 3, "y": TABLE["y"]})
    assert model.aliased == ["b"]
    assert "b = 1 − a" in str(model)


def test_an_empty_first_level_is_dropped():
    import pandas as pd

    model = lw.fit("y ~ g", pd.DataFrame({**TABLE, "g": pd.Categorical(TABLE["g"], ["none", "c", "a", "b"])}))
    assert model.names == ["(Intercept)", "g[a]", "g[b]"]
    assert_promise(model, *least_squares(i[:, None] % 3 == [0, 1], TABLE["y"]))


def test_sparse_and_dense_agree():
    X = np.column_stack([e(k * i) * (i % k == 0) * 10.0**k for k in range(1, 6)])
    assert_promise(lw.fit(sparse.csc_array(X), TABLE["y"]), *least_squares(X, TABLE["y"]))


@pytest.mark.parametrize("se", ["classical", "HC3"])
def test_rows_of_zero_weight_are_absent(se):
    weights = np.where(i < 6, i + 1.0, 0)[:20]
    model = lw.fit(i[:20], TABLE["y"][:20], weights=weights, se=se)
    assert_promise(model, *least_squares(i[:6], TABLE["y"][:6], weights[:6], se=se))
    assert (model.n_rows, model.n_dropped) == (6, 0)


@pytest.mark.parametrize("options", [{}, {"se": "HC1"}, {"se": "HC3"}, {"cluster": "g"}], ids=str)
def test_counts_are_repeated_rows(options):
    counts = i % 4
    weighted = lw.fit("y ~ x + z", {**TABLE, "n": counts}, weights="n", weight_kind="frequency", **options)
    repeated = lw.fit(
        "y ~ x + z", {name: np.repeat(column, counts) for name, column in TABLE.items()}, **options
    )
    for name in ("coef", "stderr", "n_rows", "sigma", "adj_r2", "aic", "bic", "cost"):
        np.testing.assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-11)


def test_an_unseen_level_is_an_error():
    with pytest.raises(lw.LeastwiseError, match=r'row 2, "g".*"d"'):
        lw.fit("y ~ g", TABLE).predict({"g": ["a", "d"]})


def test_columns_are_matched_by_name_even_for_one_row():
    model = lw.fit("y ~ x + z + g", TABLE)
    assert model.predict({"g": "b", "z": 2, "x": 7}) == pytest.approx([model.coef @ [1, 7, 2, 1, 0]])


def test_a_missing_cell_costs_one_row():
    x, g = (
        np.where(i == 3, np.nan, i),
        [None if k == 5 else level for k, level in enumerate(TABLE["g"].tolist())],
    )
    model = lw.fit("y ~ scale(x)", {**TABLE, "x": x, "g": g}, cluster="g")
    assert (model.n_rows, model.missing) == (28, {"x": 1, "g": 1})
    assert np.isfinite(model.stderr).all()


def test_r2_without_an_intercept_is_uncentred_and_says_so():
    model, y = lw.fit("y ~ x - 1", TABLE), TABLE["y"]
    assert model.r2 == pytest.approx((i @ y) ** 2 / (i @ i) / (y @ y), rel=1e-13)
    assert "uncentred" in str(model)


def test_a_saved_model_holds_no_rows_and_no_unused_columns(tmp_path):
    x = np.random.default_rng(0).normal(size=30)
    lw.fit("y ~ .", {"y": TABLE["y"], "x": x, "patient": [f"secret {k}" for k in i]}).save(
        tmp_path / "m.json"
    )
    text = (tmp_path / "m.json").read_text()
    assert not any(word in text for word in ["secret", "patient", *map(repr, x.tolist())])


def test_a_date_is_one_slope_in_days():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(int(k)) for k in i]
    assert_promise(lw.fit("y ~ day", {"day": days, "y": TABLE["y"]}), *least_squares(19723 + i, TABLE["y"]))


def test_two_points_give_the_line():
    model = lw.fit([1, 3], [2, 8])
    assert model.coef.tolist() == [-1, 3]
    assert np.isnan(model.stderr).all()
    assert "Rows: 2 used" in str(model)


def test_a_row_of_leverage_one_is_named_and_harms_no_other_error():
    model = lw.fit("y ~ x + lone", {**TABLE, "lone": i == 7}, se="HC3")
    _, stderr = least_squares(np.delete(i, 7), np.delete(TABLE["y"], 7), se="HC3")
    np.testing.assert_allclose(model.stderr[:2], stderr, rtol=1e-9)
    assert "Row 8 has leverage 1" in str(model)
