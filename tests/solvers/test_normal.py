"""The accuracy promise, against rational arithmetic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import leastwise as lw
from leastwise.sources import table
from tests.exact import assert_promise, least_squares, rational

TROUBLES = ("collinear", "offset", "units", "quiet", "wild", "weights", "range", "binary")
troubles = st.sets(st.sampled_from(TROUBLES), max_size=3)
seeds = st.integers(0, 2**32)


def hard_problem(seed, troubles, rows=None):
    random = np.random.default_rng(seed)
    n = random.integers(1, 6)
    m = rows or random.integers(n + 3, 40)
    X, weights = random.normal(size=(m, n)), None
    if "binary" in troubles:
        X[:, 0] = np.arange(m) % 3 == 0
    if "collinear" in troubles and n > 1:
        X[:, -1] = X[:, 0] + X[:, -1] * 10 ** -random.uniform(1, 6 if {"offset", "weights"} & troubles else 9)
    if "wild" in troubles:
        X[0, 0] = 10 ** random.uniform(2, 6)
    y = X @ random.normal(size=n) + random.normal(size=m) * 10 ** -random.uniform(
        0, 9 if troubles == {"quiet"} else 3
    )
    if "offset" in troubles:
        X, y = X + 10 ** random.uniform(0, 7, n), y + 10 ** random.uniform(0, 8)
    if "units" in troubles:
        X, y = X * 10 ** random.uniform(-12, 12, n), y * 10 ** random.uniform(-12, 12)
    if "range" in troubles:
        size = random.choice([1e-200, 1e200])
        X, y = X * random.choice([1, size], n), y * random.choice([1, size])
    if "weights" in troubles:
        weights = 10 ** random.uniform(-3, 3, m)
        weights[random.integers(m)] = 10 ** random.uniform(0, 8)
    return X, y, weights


@settings(max_examples=300)
@given(seeds, troubles, st.booleans())
def test_small_hard_problems(seed, troubles, intercept):
    X, y, weights = hard_problem(seed, troubles)
    intercept |= "offset" in troubles
    assert_promise(
        lw.fit(X, y, weights=weights, intercept=intercept), *least_squares(X, y, weights, intercept)
    )


@settings(max_examples=40)
@given(seeds, troubles, st.sampled_from([700, 40_000]), st.sampled_from("CF"))
def test_up_to_a_million_rows(seed, troubles, copies, order):
    X, y, weights = hard_problem(seed, troubles, rows=29)
    tiled = None if weights is None else np.tile(weights, copies)
    model = lw.fit(np.asarray(np.tile(X, (copies, 1)), order=order), np.tile(y, copies), weights=tiled)
    assert_promise(model, *least_squares(X, y, weights, copies=copies))


@given(seeds, troubles, st.sampled_from(["HC0", "HC2", "HC3"]))
def test_robust_errors(seed, troubles, se):
    X, y, weights = hard_problem(seed, troubles - {"wild", "weights"}, rows=16)
    assert_promise(lw.fit(X, y, weights=weights, se=se), *least_squares(X, y, weights, se=se))


@given(seeds, st.sampled_from([0, 2000, 1.7e9]), st.booleans())
def test_powers_and_interactions_of_distant_columns(seed, origin, weighted):
    random = np.random.default_rng(seed)
    x, z = origin + random.uniform(0, 30, 24), random.normal(50, 1, 24)
    data = {
        "x": x,
        "z": z,
        "g": np.tile(["a", "b"], 12),
        "y": random.normal(size=24),
        "w": random.uniform(1, 9, 24),
    }
    model = lw.fit("y ~ x + I(x^2) + I(x^3) + z + g + x:z + x:g", data, weights="w" if weighted else None)
    x, z, g = rational(x), rational(z), rational(np.arange(24) % 2)
    columns = np.column_stack([x, x**2, x**3, z, g, x * z, x * g])
    assert_promise(model, *least_squares(columns, data["y"], data["w"] if weighted else None))


def test_batch_size_and_threads_do_not_move_the_answer(monkeypatch):
    X, y, _ = hard_problem(5, {"offset"}, rows=30)
    data = {"y": np.tile(y, 3000), "x": np.tile(X[:, 0], 3000), "g": np.tile(["a", "b", "c"], 30_000)}
    dummies = np.arange(30)[:, None] % 3 == [1, 2]
    expected = least_squares(np.column_stack([X[:, 0], dummies]), y, copies=3000)
    for rows in (8192, 50_000):
        monkeypatch.setattr(table, "BATCH_ROWS", rows)
        models = []
        for threads in "1232":
            monkeypatch.setenv("LEASTWISE_THREADS", threads)
            models.append(lw.fit("y ~ x + g", data))
        assert_promise(models[0], *expected)
        assert len({model.coef.tobytes() + model.stderr.tobytes() for model in models}) == 1


def test_digits_is_cautious():
    for seed in range(40):
        X, y, _ = hard_problem(seed, {"collinear", "offset"}, rows=20)
        model, (coef, stderr) = lw.fit(np.tile(X, (400, 1)), np.tile(y, 400)), least_squares(X, y, copies=400)
        assert (abs(model.coef - coef) <= 3 * 10**-model.digits * np.maximum(abs(coef), stderr)).all()


def test_a_fit_that_cannot_keep_the_promise_warns():
    random = np.random.default_rng(0)
    x = random.normal(size=30)
    with pytest.warns(lw.LeastwiseWarning, match="digits"):
        model = lw.fit(np.column_stack([x, x + 1e-13 * random.normal(size=30)]), random.normal(size=30))
    assert model.digits < 10


def test_an_exact_fit_is_exact():
    model = lw.fit([[1, 5], [2, 3], [3, 9], [4, 1]], [2, 4, 6, 8])
    assert (model.coef.tolist(), model.stderr.tolist(), model.r2) == ([0, 2, 0], [0, 0, 0], 1)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_size_of_the_weights_does_not_matter(size):
    X, y, weights = hard_problem(1, {"weights"}, rows=20)
    assert_promise(lw.fit(X, y, weights=weights * size, se="HC0"), *least_squares(X, y, weights, se="HC0"))
    clustered = (lw.fit(X, y, weights=w, cluster=np.arange(20) % 7).stderr for w in (weights * size, weights))
    np.testing.assert_allclose(*clustered, rtol=1e-9)


def test_many_columns_in_double_double():
    random = np.random.default_rng(0)
    X, coef = random.integers(-9, 9, (900, 450)), random.integers(1, 9, 450)
    X[:, 300], coef[300] = X[:, 7] - X[:, 250], 0
    model = lw.fit(X, X @ coef + 2)
    np.testing.assert_array_equal(model.coef, [2, *np.where(coef, coef, np.nan)])


@settings(max_examples=40)
@given(seeds, st.sampled_from([16, 29, 64]), st.floats(0, 3), st.booleans())
def test_repeating_two_valued_columns_whose_roundings_all_agree(seed, period, quiet, as_sparse):
    random = np.random.default_rng(seed)
    X = np.where(np.arange(period)[:, None] % 15 == np.arange(3), random.uniform(0, 3, 3), 0.0)
    y = X @ [0.7, 0, -1.3] + random.normal(size=period) * 10**-quiet
    many = np.tile(X, (4000, 1))
    model = lw.fit(sparse.csr_array(many) if as_sparse else many, np.tile(y, 4000))
    assert_promise(model, *least_squares(X, y, copies=4000))
