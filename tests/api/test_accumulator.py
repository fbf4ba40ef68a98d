"""An accumulator equals the exact fit on all its rows, however they arrive."""

import json
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from tests.exact import assert_promise, least_squares, rational


def noise(rows):
    return ((7 * np.arange(rows) + 3) % 11 - 5) / 8


def fed(formula, data, sizes, **options):
    accumulator, frame, at = lw.Accumulator(formula, **options), pl.DataFrame(data), 0
    for size in [*sizes, len(frame)]:
        accumulator.add(frame[at : at + size])
        at += size
    return accumulator


def powers(x, degree):
    return np.column_stack([rational(x) ** k for k in range(1, degree + 1)])


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    city = np.repeat(["Paris", "Nantes", "Lyon"], 20)
    x, z = rng.normal(np.repeat([0, 50, 2000], 20)), rng.normal(size=60)
    return pl.DataFrame(
        {"x": x, "z": z, "city": city, "w": rng.integers(0, 4, 60), "y": x + rng.normal(size=60)}
    )


@given(
    st.integers(0, 2**32),
    st.lists(st.integers(0, 12), max_size=6),
    st.sampled_from([0.0, 1e3, 1.75e9, 1e13]),
    st.sampled_from([1e-200, 1e-9, 1.0, 1e200]),
    st.sampled_from([1.0, 1e4, 1e9]),
    st.booleans(),
)
def test_any_batches_give_the_exact_fit(seed, sizes, offset, scale, wild, weighted):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 2))
    y, weights = X @ [2, -1] + rng.normal(size=30), 10.0 ** rng.uniform(-6, 6, 30)
    X[0] *= wild
    X[:, 0] = (X[:, 0] + offset) * scale
    data = {"a": X[:, 0], "b": X[:, 1], "y": y, "w": weights}
    model = fed("y ~ a + b", data, [1, *sizes], weights="w" if weighted else None).fit()
    assert_promise(model, *least_squares(X, y, weights if weighted else None))


@pytest.mark.parametrize("sizes", [[], [1] * 40, [1, 20], [3, 3]])
@pytest.mark.parametrize("x", [1.75e9 + np.arange(40.0), np.arange(1986.0, 2026), np.arange(40.0) * 1e60])
def test_a_cubic_far_from_zero(x, sizes):
    y = (np.arange(40.0) - 15) ** 3 / 100 + noise(40)
    model = fed("y ~ x + I(x^2) + I(x^3)", {"x": x, "y": y}, sizes).fit()
    assert_promise(model, *least_squares(powers(x, 3), y))


def test_a_first_batch_unlike_the_rest_and_of_no_weight():
    x, weights = np.append([0.0, 1.0], 1.75e9 + np.arange(30.0)), np.append([1e-60, 1e-60], np.ones(30))
    y = noise(32) + np.arange(32) ** 2
    model = fed("y ~ x + I(x^2) + I(x^3)", {"x": x, "y": y, "w": weights}, [2, 1], weights="w").fit()
    assert_promise(model, *least_squares(powers(x, 3), y, weights))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x * city + z",
        "y ~ city * poly(x, 2, raw=TRUE) + x:z + z",
        "y ~ 0 + city + city:x",
        "y ~ 0 + x + I(x^2)",
        "y ~ ns(z, knots=c(-0.5, 0.5), Boundary.knots=c(-3, 3)) * x + offset(z)",
        "y ~ scale(x, center=3, scale=2) + I(z > 0)",
        "y ~ .",
    ],
)
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"weights": "w", "weight_kind": "frequency"}])
def test_late_levels_merges_and_saving_match_the_whole_fit(table, formula, options, tmp_path):
    whole = lw.fit(formula, table, **options)
    fed(formula, table[:25], [1, 2], **options).save(tmp_path / "state.json")
    later = pickle.loads(pickle.dumps(fed(formula, table[40:].reverse(), [5], **options)))  # noqa: S301
    model = lw.load(tmp_path / "state.json").merge(later).add(table[25:40]).fit()
    assert (model.names, model.n_rows, model.df_resid) == (whole.names, whole.n_rows, whole.df_resid)
    assert_promise(model, whole.coef, whole.stderr)
    np.testing.assert_allclose([model.r2, model.aic], [whole.r2, whole.aic], rtol=1e-9)
    np.testing.assert_allclose(model.predict(table), whole.predict(table), rtol=1e-7, atol=1e-7)


def test_long_batches_and_a_large_factor():
    rng = np.random.default_rng(1)
    data = {"x": rng.normal(size=150_000), "g": rng.integers(0, 400, 150_000), "y": rng.normal(size=150_000)}
    whole = lw.fit("y ~ x + factor(g)", data)
    assert_promise(fed("y ~ x + factor(g)", data, [10]).fit(), whole.coef, whole.stderr)


@pytest.mark.parametrize("sizes", [[], [1] * 50, [7, 30]])
def test_forgetting_is_a_weight_for_each_row(sizes):
    x = np.cos(np.arange(50.0))
    y = np.where(np.arange(50) < 25, 3 * x, -x) + noise(50)
    model = fed("y ~ x", {"x": x, "y": y}, sizes, forgetting=0.9).fit()
    weights = [Fraction(0.9) ** age for age in range(49, -1, -1)]
    coef, stderr = least_squares(x, y, weights)
    assert model.n_rows == round(sum(weights)) == 10
    assert_promise(model, coef, stderr * (48 / 8) ** 0.5)


@pytest.mark.parametrize("sizes", [[], [10] * 40])
def test_a_wild_past_is_forgotten_without_trace(sizes):
    x = np.append(1e15 + np.arange(150.0), np.cos(np.arange(250.0)))
    city = ["gone"] * 150 + ["a", "b"] * 125
    data = {"x": x, "city": city, "y": np.append(np.zeros(150), x[150:] ** 2 + noise(250))}
    model = fed("y ~ x + I(x^2) + city", data, sizes, forgetting=0.25).fit()
    X = np.column_stack([powers(x[150:], 2), [0, 1] * 125])
    coef = least_squares(X, data["y"][150:], 0.25 ** np.arange(249.0, -1, -1))[0]
    np.testing.assert_allclose(model.coef, coef, rtol=1e-10)


def test_moving_the_centre_does_not_hide_a_constant_within_a_level():
    rng = np.random.default_rng(5)
    for _ in range(40):
        x, city = 2000 + rng.permutation([0, 0, 1, 1, 1, 1, 2, 2, 2]) / 10, np.full(9, "a")
        city[np.flatnonzero(x == 2000.1)[:3]] = "b"
        data = {"x": x, "city": city, "y": noise(9), "w": rng.uniform(0.1, 3, 9)}
        assert fed("y ~ x * city", data, [1, 2], weights="w").fit().aliased == ["x:city[b]"]


@pytest.mark.parametrize("sizes", [[1], [1, 1, 1], [5]])
def test_a_wild_first_row_beside_slopes_by_level(sizes):
    x, other = np.append(1e8, np.cos(np.arange(29.0))), np.arange(30) % 2
    data = {"x": x, "city": np.array(["a", "b"])[other], "y": noise(30)}
    exact = least_squares(np.column_stack([x, other, x * other]), data["y"])
    assert_promise(fed("y ~ x * city", data, sizes).fit(), *exact)


def test_aliasing_is_found_across_single_rows():
    rng = np.random.default_rng(2)
    revenue, cost, metres = rng.uniform(1e5, 2e5, 40), rng.uniform(1e5, 2e5, 40), rng.uniform(30, 200, 40)
    feet = [float(f"{value:.9g}") for value in metres * 10.763910417]
    data = {
        "revenue": revenue,
        "cost": cost,
        "profit": revenue - cost,
        "metres": metres,
        "feet": feet,
        "y": noise(40),
    }
    assert fed("y ~ .", data, [1] * 40).fit().aliased == ["profit", "feet"]


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"x": [1.0, np.inf], "y": [1, 2]}, "row 2.*infinite"),
        ({"x": [1.0, -1.0], "y": [1, 2]}, "undefined"),
        ({"x": ["1", "two"], "y": [1, 2]}, '"two"'),
        ({"y": [1, 2]}, 'no column "x"'),
        ({"x": np.append(np.ones(70_000), -1), "y": np.ones(70_001)}, "row 70001"),
        (np.ones((2, 2)), "named columns"),
    ],
)
def test_a_bad_batch_leaves_no_trace(batch, message, tmp_path):
    accumulator = lw.Accumulator("y ~ log(x)").add({"x": [1, 2, 4], "y": [1, 2, 4]})
    accumulator.save(tmp_path / "before.json")
    with pytest.raises(lw.LeastwiseError, match=message):
        accumulator.add(batch)
    accumulator.save(tmp_path / "after.json")
    assert (tmp_path / "before.json").read_bytes() == (tmp_path / "after.json").read_bytes()


def test_batches_without_a_usable_row_are_only_counted():
    accumulator = lw.Accumulator("y ~ x + city").add({"x": [1.0], "city": [None], "y": [2.0]})
    with pytest.raises(lw.LeastwiseError, match="no rows"):
        accumulator.fit()
    accumulator.add({"x": [], "city": [], "y": []})
    accumulator.add({"x": [1, 2, 3, 4], "city": ["b", "b", "a", "a"], "y": [2, 3, 3, 4]})
    model = accumulator.add({"x": [None], "city": ["c"], "y": [1]}).fit()
    assert (model.coef.tolist(), model.n_dropped, model.missing) == ([0, 1, 1], 2, {"city": 1, "x": 1})


def test_categories_of_each_batch_do_not_set_the_baseline():
    accumulator = lw.Accumulator("y ~ g")
    for levels in (["b", "c"], ["a", "b"]):
        accumulator.add(pd.DataFrame({"g": pd.Categorical(levels), "y": [1.0, 2.0]}))
    assert accumulator.fit().names == ["(Intercept)", "g[b]", "g[c]"]


@pytest.mark.parametrize("term", ["ns(x, 3)", "poly(x, 2)", "scale(x)", "lump(city)", "bs(x, knots=c(1))"])
def test_terms_that_need_all_the_rows_are_refused(table, term):
    with pytest.raises(lw.LeastwiseError, match="must see all the rows"):
        lw.Accumulator(f"y ~ {term}").add(table)


@pytest.mark.parametrize(
    "options",
    [{"forgetting": 0}, {"forgetting": 1.5}, {"forgetting": "0.9"}, {"missing": "fill"}, {"weights": [1]}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(lw.LeastwiseError):
        lw.Accumulator("y ~ x", **options)


def test_only_alike_accumulators_merge(table):
    one = lw.Accumulator("y ~ x").add(table)
    for other in (
        lw.Accumulator("y ~ z").add(table),
        lw.Accumulator("y ~ z"),
        lw.Accumulator("y ~ x", forgetting=0.5),
    ):
        with pytest.raises(lw.LeastwiseError, match="differ"):
            one.merge(other)
    assert lw.Accumulator("y~x").merge(one).merge(one).n_rows == 120
    assert one.n_rows == 60


def test_the_saved_state_holds_no_rows(table, tmp_path):
    fed("y ~ z + I(z^2)", table, [1, 1]).save(tmp_path / "state.json")
    text = (tmp_path / "state.json").read_text()
    assert json.loads(text)["format"] == "leastwise accumulator"
    assert "Paris" not in text
    assert not any(repr(value) in text for value in [*table["y"], *table["z"].sort()[1:-1]])


def test_several_targets(table):
    models = fed("cbind(y, z) ~ x", table, [3]).fit()
    assert_promise(models["z"], *least_squares(table["x"], table["z"]))
