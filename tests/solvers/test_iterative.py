"""What conjugate gradients, descent and mini-batch descent all promise with no tuning."""

import pickle
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import leastwise as lw
from leastwise.moments.problem import Problem
from leastwise.solvers import cg, descent, operator
from tests.exact import inverse, least_squares, rational

SOLVERS = ["cg", "gd", "sgd"]
FORMS = [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, sparse.coo_array]


def exact_ridge(X, y, weights, intercept, strength, standardize):
    X, y, w = rational(X), rational(y), rational(weights)
    w = w / w.sum()
    variances = w @ (X - w @ X) ** 2
    penalties = Fraction(strength) * (variances if standardize else rational(np.ones(X.shape[1])))
    X = np.concatenate([rational(np.ones((len(y), int(intercept)))), X], axis=1)
    hessian = (X.T * w) @ X + np.diag([*[0] * intercept, *penalties])
    return (inverse(hessian) @ ((X.T * w) @ y)).astype(float)


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    a, b, x = random.integers(40, size=rows), random.integers(25, size=rows), random.normal(50, 9, size=rows)
    y = np.sin(a) + np.cos(b) + x * (1 + b % 3) / 10 + random.normal(size=rows)
    weights = random.uniform(0.5, 2, rows)
    columns = {"a": [f"a{k}" for k in a], "b": [f"b{k}" for k in b], "x": x, "y": y, "w": weights}
    return pl.DataFrame(columns).sort("a")


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    solver=st.sampled_from(SOLVERS),
    form=st.sampled_from(FORMS),
    switches=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    strength=st.sampled_from([None, 0.01, 3.0]),
)
def test_agrees_with_exact_arithmetic_at_column_scales_from_1_to_1e5(seed, solver, form, switches, strength):
    (weighted, intercept, standardize), random = switches, np.random.default_rng(seed)
    m, n = random.integers(25, 60), random.integers(1, 6)
    scales = 10.0 ** random.uniform(0, 5, n)
    X = random.normal(1, 1, (m, n)) * (random.random((m, n)) < 0.6) * scales
    y = 5 + X @ (random.normal(size=n) / scales) + random.normal(size=m)
    weights = random.uniform(0.1, 3, m) if weighted else None
    penalty = strength and lw.ridge(strength, standardize=standardize)
    model = lw.fit(form(X), y, weights=weights, intercept=intercept, solver=solver, penalty=penalty)
    coef = exact_ridge(X, y, weights if weighted else np.ones(m), intercept, strength or 0, standardize)
    units = np.append(np.ones(int(intercept)), scales)
    assert model.converged
    assert model.solver == solver
    np.testing.assert_allclose(model.coef * units, coef * units, atol=1e-6 * abs(coef * units).max(), rtol=0)
    errors = model.predict(X) - y
    assert model.cost == pytest.approx(np.average(errors**2, weights=weights) / 2, rel=1e-9)
    assert (np.diff(model.history.cost) <= 1e-12 * model.history.cost[0]).all() or solver == "gd"


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("degree", [1, 3])
def test_six_digits_on_raw_sizes_and_a_cubic_in_them(solver, degree):
    random = np.random.default_rng(1)
    size = random.uniform(500, 3500, 80)
    X, y = size[:, None] ** np.arange(1, degree + 1), 9e4 + 130 * size + random.normal(0, 3e4, 80)
    np.testing.assert_allclose(lw.fit(X, y, solver=solver).coef, least_squares(X, y)[0], rtol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("factor", "origin"), [(1e200, 0), (1e-200, 0), (1, 1.75e9)])
def test_extreme_sizes_and_timestamps(solver, form, factor, origin):
    i = np.arange(30.0)
    X, y = np.column_stack([origin + i * factor, i % 4]), 5 + i / 2 + ((7 * i + 3) % 11 - 5) / 8
    np.testing.assert_allclose(lw.fit(form(X), y, solver=solver).coef, least_squares(X, y)[0], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::leastwise.errors.LeastwiseWarning")
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("degree", [2, 3, 4, 5])
def test_a_claim_to_have_converged_is_true_for_raw_powers_of_years(solver, degree, monkeypatch):
    monkeypatch.setattr(descent, "_MOST_STEPS", 3000)
    years = np.arange(1990.0, 2026)
    X, y = years[:, None] ** np.arange(1, degree + 1), np.sin(years / 5)
    model = lw.fit(X, y, solver=solver)
    right = np.allclose(model.coef, least_squares(X, y)[0], rtol=1e-4)
    assert right or not model.converged


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_collinear_constant_and_empty_columns_still_give_the_best_fit(solver, form):
    random = np.random.default_rng(2)
    dummies, x = np.eye(4)[random.integers(4, size=90)], random.normal(size=90)
    y = x + dummies @ [1, 2, 3, 4] + random.normal(size=90)
    X = np.column_stack([dummies, x, 2 * x, np.zeros(90), np.full(90, 0.1)])
    model, coef = lw.fit(form(X), y, solver=solver), least_squares(X[:, :5], y, intercept=False)[0]
    assert model.converged
    np.testing.assert_allclose(model.predict(X), X[:, :5] @ coef, atol=1e-6)
    assert abs(model.coef).max() < 10
    assert np.isnan(model.stderr).all()


@pytest.mark.parametrize("solver", SOLVERS)
def test_degenerate_targets_and_sizes(solver):
    x = np.arange(10.0)
    np.testing.assert_allclose(lw.fit(x, np.full(10, 7.0), solver=solver).coef, [7, 0], atol=1e-8)
    assert not lw.fit(x, np.zeros(10), solver=solver).coef.any()
    assert lw.fit([2.0], [3.0], solver=solver).predict([2.0]) == pytest.approx(3)
    assert lw.fit("y ~ 1", {"y": x}, solver=solver).coef == pytest.approx(4.5)
    assert lw.fit(x, 1 + 2 * x, solver=solver).cost < 1e-15
    both = lw.fit(x, np.column_stack([1 + 2 * x, 3 - x]), solver=solver)
    np.testing.assert_allclose([model.coef for model in both], [[1, 2], [3, -1]], rtol=1e-7)


@pytest.mark.parametrize("solver", SOLVERS)
def test_missing_rows_are_dropped_and_infinity_is_refused(solver):
    random = np.random.default_rng(3)
    X, y = random.normal(size=(40, 2)), random.normal(size=40)
    X[0, 1] = y[1] = np.nan
    model = lw.fit(X, y, solver=solver)
    assert model.n_dropped == 2
    np.testing.assert_allclose(model.coef, least_squares(X[2:], y[2:])[0], rtol=1e-6)
    X[5, 0] = np.inf
    with pytest.raises(lw.LeastwiseError, match=r"row 6.*infinite"):
        lw.fit(X, y, solver=solver)
    with pytest.raises(lw.LeastwiseError, match="no rows"):
        lw.fit(X[:0], y[:0], solver=solver)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("penalty", [None, lw.ridge(0.05)])
def test_formulas_with_factors_and_interactions(solver, penalty):
    data, formula = table(3000), "y ~ a + b * x + I(x^2)"
    model = lw.fit(formula, data, weights="w", solver=solver, penalty=penalty)
    direct = lw.fit(formula, data, weights="w", solver="normal", penalty=penalty)
    assert model.names == direct.names
    np.testing.assert_allclose(model.coef, direct.coef, atol=2e-6 * abs(direct.coef).max())
    np.testing.assert_allclose(model.predict(data), direct.predict(data), atol=1e-5)
    assert model.r2 == pytest.approx(direct.r2, rel=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_sorted_stream_is_swept_by_steps_that_can_be_pickled(solver, tmp_path, monkeypatch):
    data, reduce, passes = table(3000), Problem.reduce, []
    for k, part in enumerate(data.iter_slices(1000)):
        part.write_parquet(tmp_path / f"{k}.parquet")
    direct = lw.fit("y ~ a + x", data)

    def checked(problem, step, merge, precise=False):
        passes.append(len(pickle.dumps((step, merge))))
        return reduce(problem, step, merge, precise)

    monkeypatch.setattr(operator, "_HELD_BYTES", 0)
    monkeypatch.setattr(descent, "MOMENT_COLUMNS", 0)
    monkeypatch.setattr(Problem, "reduce", checked)
    model = lw.fit("y ~ a + x", str(tmp_path / "*.parquet"), solver=solver)
    assert model.converged
    assert len(passes) >= len(model.history.cost)
    np.testing.assert_allclose(model.coef, direct.coef, atol=1e-5)


@pytest.mark.parametrize("solver", ["cg", "sgd"])
@pytest.mark.parametrize("dense", [False, True])
def test_compiled_sweeps_leave_the_data_alone_and_do_not_depend_on_threads(solver, dense, monkeypatch):
    random, m, n = np.random.default_rng(4), 60_000, 12
    # Unsorted, and with many cells stored twice.
    cells = random.normal(1, 1, m * 10), random.integers(n, size=m * 10), np.arange(m + 1) * 10
    X = sparse.csr_array(cells, (m, n))
    before, full = [part.copy() for part in (X.data, X.indices)], X.copy().toarray()
    y, w = full @ random.normal(size=n) + random.normal(size=m), random.uniform(0.5, 2, m)
    fits = []
    for threads in "13":
        monkeypatch.setenv("LEASTWISE_THREADS", threads)
        fits.append(lw.fit(full if dense else X, y, weights=w, solver=solver, penalty=lw.ridge(0.1)).coef)
    Z = full - np.average(full, 0, w)
    gram = (Z.T * w) @ Z
    np.testing.assert_allclose(
        fits[0][1:], np.linalg.solve(gram + 0.1 * np.diag(gram.diagonal()), (Z.T * w) @ y), atol=1e-6
    )
    assert np.array_equal(*fits)
    assert all(map(np.array_equal, before, (X.data, X.indices), strict=True))


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_history_is_saved(solver, tmp_path):
    model = lw.fit([1, 2, 3, 5], [3, 5, 8, 9], solver=solver)
    model.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert loaded.summary() == model.summary()
    for name, value in vars(model.history).items():
        assert np.array_equal(getattr(loaded.history, name), value)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_cg_gives_the_smallest_slopes_on_wide_data(form):
    random = np.random.default_rng(5)
    X, y = random.normal(size=(30, 200)) * random.uniform(1, 30, 200), random.normal(size=30)
    slopes = np.linalg.pinv(X - X.mean(axis=0), rtol=1e-10) @ y
    np.testing.assert_allclose(lw.fit(form(X), y, solver="cg").coef[1:], slopes, atol=1e-10)


def test_cg_says_when_it_runs_out_of_steps(monkeypatch):
    monkeypatch.setattr(cg, "MOST_STEPS", 2)
    with pytest.warns(lw.LeastwiseWarning, match="did not converge"):
        model = lw.fit("y ~ a + b * x", table(500), solver="cg")
    assert not model.converged
    assert "NOT CONVERGED" in " ".join(model.summary().split())
