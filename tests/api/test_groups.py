"""Each group gets the fit that its own rows would, whatever the other groups are like."""

import datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from leastwise.api import groups as api
from leastwise.kernels import group_gram
from tests.exact import assert_promise, least_squares, rational


@pytest.fixture(
    params=[(False, False), (True, False), (False, True), (True, True)],
    ids=["numpy", "compiled", "numpy by group", "compiled by group"],
    scope="module",
    autouse=True,
)
def _every_kernel(request):
    compiled, by_group = request.param
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "_COMPILED_PRODUCTS", dict.fromkeys([True, False], 0 if compiled else 10**18))
        patch.setattr(group_gram, "_long_group", lambda size, compiled: 1 if by_group else 10**18)
        yield


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    store, city = rng.choice(["b", "a", "c"], 150), rng.choice(["Lyon", "Nantes", "Paris"], 150)
    city[(store == "a") & (city == "Lyon")] = "Paris"
    city[(store == "b") & (city == "Nantes")] = "Paris"
    x, z = rng.normal(50, 3, 150), rng.normal(size=150)
    x[::17] = np.nan
    columns = {"store": store, "city": city, "x": x, "z": z, "w": rng.integers(0, 4, 150)}
    return pl.DataFrame(columns | {"y": z + rng.normal(size=150)})


def row_of(groups, at):
    return SimpleNamespace(coef=groups.coef[at], stderr=groups.stderr[at], aliased=groups.reasons.get(at))


_KINDS_OF_GROUP = st.tuples(
    st.sampled_from([0.0, 1e3, 1.75e9, 1e13]),
    st.sampled_from([1e-200, 1e-9, 1.0, 1e9, 1e200]),
    st.sampled_from([1e-9, 1e-3, 1.0]),
    st.sampled_from([1e-6, 1.0]),
    st.sampled_from([1.0, 1e9]),
)


@given(st.integers(0, 2**32), st.lists(_KINDS_OF_GROUP, min_size=1, max_size=3), st.booleans(), st.booleans())
def test_the_promise_holds_in_every_group(seed, kinds, weighted, intercept):
    rng, parts = np.random.default_rng(seed), []
    for key, (offset, scale, noise, apart, wild) in enumerate(kinds):
        a, b, e = rng.normal(size=(3, 10))
        y = 2 * a + noise * e
        a[0] *= wild
        apart = max(apart, offset * 1e-13)  # any closer, and b would be a, but for the rounding of a
        weights = 10.0 ** rng.uniform(-4, 4, 10) if weighted else np.ones(10)
        columns = {"a": (a + offset) * scale, "b": (a if wild == 1 else 0) + apart * b, "y": y, "w": weights}
        parts.append(pl.DataFrame({"g": key, **columns}))
    groups = lw.fit_groups(
        "y ~ a + b", pl.concat(parts), "g", weights="w" if weighted else None, intercept=intercept
    )
    for key, part in enumerate(parts):
        exact = least_squares(part["a", "b"].to_numpy(), part["y"], part["w"], intercept)
        assert_promise(row_of(groups, key), *exact)
        assert_promise(groups[key], *exact)


def test_cubics_in_groups_far_apart():
    steps = np.arange(20.0)
    starts, y = [0, 30, 1990, 1e6, 1.75e9], (steps - 8) ** 3 / 50 + np.cos(steps)
    data = {"g": np.repeat(starts, 20), "x": np.add.outer(starts, steps).ravel(), "y": np.tile(y, 5)}
    groups = lw.fit_groups("y ~ x + I(x^2) + I(x^3)", data, by="g")
    for at, start in enumerate(starts):
        exact = least_squares(np.column_stack([rational(start + steps) ** k for k in (1, 2, 3)]), y)
        assert_promise(row_of(groups, at), *exact)
        assert_promise(groups[start], *exact)
    fitted = np.polynomial.Polynomial.fit(steps, y, 3)(steps)
    np.testing.assert_allclose(groups.predict(data), np.tile(fitted, 5), atol=1e-9)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ .",
        "y ~ x * city + I(x^2)",
        "y ~ 0 + city + z",
        "y ~ city:z + I(z > 0) + offset(x)",
        "y ~ 1",
        "y ~ 0 + x",
    ],
)
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"weights": "w", "weight_kind": "frequency"}])
def test_each_group_is_the_fit_of_its_rows(table, formula, options, tmp_path):
    lw.fit_groups(formula, table, by="store", **options).save(tmp_path / "groups.json")
    groups = lw.load(tmp_path / "groups.json")
    assert groups.keys() == ["a", "b", "c"]
    for at, (key, model) in enumerate(groups.items()):
        rows = table.filter(store=key).drop("store")
        alone = lw.fit(formula, rows, **options)
        assert (model.names, model.missing) == (alone.names, alone.missing)
        assert_promise(model, alone.coef, alone.stderr)
        np.testing.assert_allclose(model.aic, alone.aic, rtol=1e-9)
        listed = groups.table().filter(store=key)
        assert listed["term"].to_list() == alone.names
        for name, values in alone.columns().items():
            np.testing.assert_allclose(listed[name], values, rtol=1e-8)
        for name in ("n_rows", "n_dropped", "df_resid", "sigma", "r2", "adj_r2"):
            np.testing.assert_allclose(groups.statistics()[name][at], getattr(alone, name), rtol=1e-9)
        routed = groups.predict(table)[(table["store"] == key).to_numpy()]
        np.testing.assert_allclose(routed, alone.predict(rows), rtol=1e-9)


def test_small_and_collinear_groups_get_a_reason_and_harm_no_other():
    data = {
        "g": ["one", "two", "two", "flat", "flat", "flat", "fine", "fine", "fine", "empty", None],
        "x": [1, 1, 2, 0.1, 0.1, 0.1, 1, 2, 4, None, 1],
        "y": [5, 3, 5, 1, 2, 6, 1, 3, 4, 1, 1],
    }
    groups = lw.fit_groups("y ~ x", data, by="g")
    assert groups.keys() == ["empty", "fine", "flat", "one", "two"]
    assert_promise(row_of(groups, 1), *least_squares([1, 2, 4], [1, 3, 4]))
    np.testing.assert_array_equal(groups.coef[[0, 2, 3, 4]], [[np.nan] * 2, [3, np.nan], [5, np.nan], [1, 2]])
    assert np.isnan(groups.stderr[[0, 3, 4]]).all()
    reasons = groups.statistics()["reason"].to_list()
    assert [reason and reason[:9] for reason in reasons] == [
        "no usable",
        None,
        "collinear",
        "too few r",
        "too few r",
    ]
    assert (groups.census.rows, groups.census.dropped, groups["flat"].aliased) == (9, 2, ["x"])
    assert "flat: collinear" in str(groups)
    with pytest.raises(lw.LeastwiseError, match="no usable rows"):
        groups["empty"]
    with pytest.warns(lw.LeastwiseWarning, match="1 of these rows"):
        predicted = groups.predict({"g": ["two", "flat", "empty", None], "x": [10, 10, 10, 10]})
    np.testing.assert_array_equal(predicted, [21, 3, np.nan, np.nan])
    with pytest.raises(lw.LeastwiseError, match=r'"flat".*collinear'):
        lw.fit_groups("y ~ x", data, by="g", collinear="error")
    with pytest.raises(lw.LeastwiseError, match=r"row 2.*missing"):
        lw.fit_groups("y ~ x", {"g": [1, None], "x": [1, 2], "y": [1, 2]}, by="g", missing="error")


@pytest.mark.parametrize("formula", ["y ~ z + x + I(x^2) + I(x^3)", "y ~ x * z", "y ~ x * f + I(x^2)"])
def test_aliased_powers_and_products_are_those_of_the_group_alone(formula):
    rng = np.random.default_rng(4)
    g = np.repeat(np.arange(36), np.arange(36) % 9 + 1)
    x = rng.integers(0, 4, len(g)) + np.array([0, 0, 50, 1e9])[g % 4]
    z = np.select([g % 5 == 0, g % 5 == 1], [2 * x + 1, 3], rng.integers(0, 2, len(g)))
    frame = pl.DataFrame(
        {"g": g, "x": x, "z": z, "f": rng.choice(["a", "b"], len(g)), "y": rng.normal(size=len(g))}
    )
    listed = lw.fit_groups(formula, frame, by="g").table()
    for (key,), rows in frame.group_by("g"):
        alone, own = lw.fit(formula, rows), listed.filter(g=key)
        np.testing.assert_allclose(own["estimate"], alone.coef, rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(own["stderr"], alone.stderr, rtol=1e-9)


def test_dependencies_are_found_in_the_groups_that_have_them():
    rng = np.random.default_rng(1)
    a, b, free = rng.uniform(30, 200, (3, 20))
    c = np.concatenate([a - b, [float(f"{value:.9g}") for value in a * 10.763910417], free])
    data = {
        "g": np.repeat([0, 1, 2], 20),
        "a": np.tile(a, 3),
        "b": np.tile(b, 3),
        "c": c,
        "y": rng.normal(size=60),
    }
    groups = lw.fit_groups("y ~ a + b + c", data, by="g")
    assert np.isnan(groups.coef[:, 3]).tolist() == [True, True, False]
    assert np.isfinite(lw.fit_groups("y ~ a + b + c", data, by="g", collinear="min_norm").coef).all()


@pytest.mark.parametrize(
    "keys",
    [
        [-3, 2, 10],
        [-0.5, 0.0, 1e300],
        [2**62, 2**62 + 1, 2**62 + 2],
        ["10", "2", "é"],
        [False, True],
        [datetime.date(1969, 1, 1), datetime.date(2024, 5, 1)],
        [datetime.datetime(2024, 5, 1, 8, 0, 0, 1), datetime.datetime(2024, 5, 1, 8, 0, 0, 2)],
    ],
)
@pytest.mark.parametrize("frame", [dict, pl.DataFrame, pd.DataFrame])
def test_keys_keep_their_type_and_order(keys, frame):
    slopes = np.repeat(np.arange(len(keys))[::-1], 2)
    x = np.tile([1, 2], len(keys))
    data = frame({"g": [key for key in keys[::-1] for _ in range(2)], "x": x, "y": slopes * x})
    groups = lw.fit_groups("y ~ x", data, by="g")
    assert groups.keys() == groups.statistics()["g"].to_list() == keys
    assert [groups[key].coef[1] for key in keys] == list(range(len(keys)))
    assert groups.predict(data).tolist() == (slopes * x).tolist()
    assert "nothing" not in groups


def test_several_keys_and_a_name_that_the_table_uses(table):
    groups = lw.fit_groups("y ~ z", table.rename({"city": "term"}), by=["store", "term"])
    assert groups.table().columns[:4] == ["store", "term", "term_", "estimate"]
    rows = table.filter(store="c", city="Lyon")
    assert_promise(groups["c", "Lyon"], *least_squares(rows["z"], rows["y"]))
    with pytest.raises(KeyError, match="no group"):
        groups["a", "Lyon"]


def test_unseen_groups_and_levels(table):
    groups = lw.fit_groups("y ~ city", table, by="store")
    for row, message in ((("d", "Paris"), 'group "d"'), (("a", "Lyon"), '"a" has not seen the level "Lyon"')):
        new = {"store": ["c", row[0]], "city": ["Lyon", row[1]]}
        with pytest.raises(lw.LeastwiseError, match=f"row 2.*{message}"):
            groups.predict(new)
        assert np.isnan(groups.predict(new, unseen="missing")).tolist() == [False, True]


def test_groups_scattered_over_files_and_batches(tmp_path):
    rng, rows = np.random.default_rng(2), 80_000
    g, x = rng.integers(0, 3000, rows), rng.normal(size=rows)
    frame = pl.DataFrame({"g": g, "x": np.where(g == 7, 1e200, 1) * x, "y": g * x + rng.normal(size=rows)})
    named = frame.with_columns(pl.format("s{}", "g").alias("g"))
    named[:100].write_csv(tmp_path / "1.csv")
    named[100:].write_csv(tmp_path / "2.csv")
    from_frame, from_files = (
        lw.fit_groups("y ~ x", frame, "g"),
        lw.fit_groups("y ~ x", tmp_path / "*.csv", "g"),
    )
    for key in (0, 7, 2999):
        exact = least_squares(frame.filter(g=key)["x"], frame.filter(g=key)["y"])
        assert_promise(row_of(from_frame, key), *exact)
        assert_promise(from_files[f"s{key}"], *exact)
    np.testing.assert_allclose(from_files.predict(named), from_frame.predict(frame), rtol=1e-9, atol=1e-9)


def test_a_wide_design():
    rng = np.random.default_rng(3)
    frame = pl.DataFrame({"g": np.arange(900) % 2, "f": rng.integers(0, 150, 900), "y": rng.normal(size=900)})
    groups, rows = lw.fit_groups("y ~ factor(f)", frame, by="g"), frame.filter(g=1)
    alone, listed = lw.fit("y ~ factor(f)", rows), groups.table().filter(g=1)
    assert listed["term"].to_list() == alone.names
    np.testing.assert_allclose(listed["estimate"], alone.coef, rtol=1e-9)
    np.testing.assert_allclose(groups.predict(rows), alone.predict(rows), rtol=1e-9)


@pytest.mark.parametrize(
    ("formula", "by", "message"),
    [("y ~ x", "stor", 'mean "store"'), ("y ~ x", [], "by must"), ("cbind(y, z) ~ x", "store", "one target")],
)
def test_bad_arguments(table, formula, by, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit_groups(formula, table, by=by)


def test_saved_groups_hold_no_rows_and_keep_their_gaps(table, tmp_path):
    table = table.with_columns(twice=pl.when(store="a").then(2 * pl.col("z") - 1).otherwise(pl.col("z") ** 2))
    groups = lw.fit_groups("y ~ z + twice", table, by="store")
    groups.save(tmp_path / "groups.json")
    groups["b"].save(tmp_path / "one.json")
    text = (tmp_path / "groups.json").read_text() + (tmp_path / "one.json").read_text()
    assert not any(repr(value) in text for value in [*table["y"], *table["z"]])
    assert np.isnan(groups.coef[:, 2]).tolist() == [True, False, False]
    np.testing.assert_allclose(lw.load(tmp_path / "groups.json").coef, groups.coef, rtol=1e-14)


def test_no_rows(table):
    with pytest.raises(lw.LeastwiseError, match="no rows"):
        lw.fit_groups("y ~ x", table[:0], by="store")
