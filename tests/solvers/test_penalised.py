import subprocess
import sys
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.linear_model import ElasticNet, Ridge

import leastwise as lw
from leastwise.solvers import tracer
from tests.exact import inverse, rational


def data(rows, columns, seed=0, density=None):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1)) + 2
    X = X if density is None else sparse.csr_array(X * (random.random(X.shape) < density))
    return X, X[:, :3] @ np.arange(1.0, 4)[:columns] + random.normal(size=rows), random.uniform(0.5, 2, rows)


def cost(X, y, coef, strength):
    return ((y - coef[0] - X @ coef[1:]) ** 2).mean() / 2 + strength * X.std(axis=0) @ abs(coef[1:])


def assert_optimal(X, y, w, model, intercept=True, factors=1.0, lower=-np.inf, upper=np.inf):
    """No coefficient can move in a direction that lowers the cost."""
    penalty, shares, theta = model.penalty, w / w.sum(), model.coef[intercept:]
    deviations = np.sqrt(shares @ (X - shares @ X) ** 2)
    measure = deviations if penalty.standardize else 1.0
    residuals = y - X @ theta - (model.coef[0] if intercept else 0)
    l1 = penalty.strength * penalty.l1_ratio * factors * measure
    slope = (
        penalty.strength * (1 - penalty.l1_ratio) * factors * measure**2 * theta - (shares * residuals) @ X
    )
    slack = 1e-7 * np.sqrt(shares @ X**2) * np.sqrt(shares @ y**2)
    assert ((lower <= theta) & (theta <= upper)).all()
    assert ((slope + np.where(theta < 0, -l1, l1) >= -slack) | (theta == upper)).all()
    assert ((slope + np.where(theta > 0, l1, -l1) <= slack) | (theta == lower)).all()
    assert not intercept or abs(shares @ residuals) <= 1e-9 * np.sqrt(shares @ y**2)
    assert_allclose(model.rss, w @ residuals**2, rtol=1e-6, atol=1e-9 * w @ y**2)
    assert_allclose(model.predict(X), y - residuals, atol=1e-8 * abs(y).max())


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    "shape", [(50, 4, None), (300, 40, None), (30, 100, None), (40, 500, None), (90, 600, 0.1)]
)
def test_coefficients_are_scikit_learns(shape, l1_ratio):
    X, y, w = data(*shape[:2], density=shape[2])
    model = lw.fit(X, y, weights=w, penalty=lw.elastic_net(0.1, l1_ratio, standardize=False))
    peer = ElasticNet(0.1, l1_ratio=l1_ratio, tol=1e-13, max_iter=10**5) if l1_ratio else Ridge(0.1 * w.sum())
    peer.fit(X if shape[2] is None else X.toarray(), y, w)
    assert_allclose(model.coef, np.r_[peer.intercept_, peer.coef_], rtol=1e-6, atol=1e-9)


@given(
    st.integers(0, 10**6),
    st.sampled_from([(30, 1), (30, 6), (8, 20), (60, 25), (12, 450)]),
    st.sampled_from([0, 1e-4, 0.02, 0.5, 50]),
    st.sampled_from([0, 0.3, 1]),
    st.tuples(*[st.booleans()] * 5),
)
def test_the_optimality_conditions_hold(seed, shape, strength, l1_ratio, switches):
    standardize, intercept, with_factors, with_bounds, as_sparse = switches
    (X, y, w), random, n = data(*shape, seed), np.random.default_rng(seed), shape[1]
    X *= 10.0 ** random.integers(-1, 2, n)
    if n > 4:
        X[:, 3], X[:, 4] = X[:, 0], 7.0
    options = {"factors": np.r_[0, random.uniform(0.5, 2, n - 1)]} if with_factors else {}
    if with_bounds:
        options |= {
            "lower": random.choice([-np.inf, -0.5, 0, 0.01], n),
            "upper": random.choice([0.01, 1, np.inf], n),
        }
    penalty = lw.elastic_net(strength, l1_ratio, standardize=standardize, **options)
    model = lw.fit(
        sparse.csr_array(X) if as_sparse else X, y, weights=w, intercept=intercept, penalty=penalty
    )
    assert_optimal(X, y, w, model, intercept, **options)


@pytest.mark.parametrize(("density", "options"), [(None, {}), (None, {"lower": -0.002}), (0.02, {})])
def test_a_support_too_large_for_a_gram_matrix(density, options):
    X, y, w = data(150, 2000, density=density)
    model = lw.fit(X, y, weights=w, penalty=lw.elastic_net(0.5, 0.002, **options))
    assert np.count_nonzero(model.coef) > 800
    assert_optimal(X if density is None else X.toarray(), y, w, model, **options)


def test_ridge_with_many_rows_and_columns_uses_conjugate_gradients(monkeypatch):
    X, y, w = data(80, 300, density=0.1)
    monkeypatch.setattr(tracer, "DUAL_ROWS", 10)
    model = lw.fit(X, y, weights=w, penalty=lw.ridge([3, 0.3], folds=3))
    assert model.solver == "cg"
    assert_optimal(X.toarray(), y, w, model)


@pytest.mark.parametrize("columns", [30, 500])
def test_the_gap_bounds_the_excess_cost_all_along_the_path(columns):
    X, y, _ = data(40, columns)
    path = lw.fit(X, y, penalty=lw.lasso(0.02, strengths=12, tolerance=1e-3)).solution.path
    assert path.nonzero[0] == 0 < path.nonzero[1] and path.strengths[path.chosen] == 0.02
    for strength, coef, gap in zip(path.strengths, path.coef, path.gaps, strict=True):
        peer = ElasticNet(strength, l1_ratio=1, tol=1e-12, max_iter=10**5).fit(X / X.std(axis=0), y)
        best = cost(X, y, np.r_[peer.intercept_, peer.coef_ / X.std(axis=0)], strength)
        assert cost(X, y, coef, strength) - best <= gap + 1e-12 <= 1e-3 * y.var()


def test_running_out_of_iterations_warns():
    X, y, _ = data(40, 30)
    with pytest.warns(lw.LeastwiseWarning, match="stopped at 1 iterations"):
        assert not lw.fit(X, y, penalty=lw.lasso(0.001, max_iterations=1)).converged


@pytest.mark.parametrize("strength", [1e-14, 1e-9, 1.0])
def test_ridge_on_a_cubic_in_years_is_exact(strength):
    years = np.arange(1990.0, 2026)
    X, y = np.c_[years, years**2, years**3], np.sin(years / 5)
    Z = rational(X) - rational(X).mean(axis=0)
    exact = inverse(Z.T @ Z + np.diag((Z * Z).sum(axis=0)) * Fraction(strength)) @ (Z.T @ rational(y))
    assert_allclose(lw.fit(X, y, penalty=lw.ridge(strength)).coef[1:], exact.astype(float), rtol=1e-9)


@pytest.mark.parametrize("penalty", [lw.bounded(upper={"x4": -1}), lw.lasso(1e-12, upper={"x4": -1})])
def test_descent_on_a_cubic_in_years_is_exact(penalty):
    years = np.arange(1990.0, 2026)
    X, y = np.c_[years, years**2, years**3, years % 2], np.sin(years / 5)
    Z, left = rational(X[:, :3]) - rational(X[:, :3]).mean(axis=0), rational(y) + rational(X[:, 3])
    pull = rational(36 * penalty.strength * X[:, :3].std(axis=0) * [-1, 1, -1])
    exact = inverse(Z.T @ Z) @ (Z.T @ left - pull)
    assert_allclose(lw.fit(X, y, penalty=penalty).coef[1:], [*exact.astype(float), -1], rtol=1e-9)


@pytest.mark.parametrize("shape", [(60, 4), (20, 450)])
@pytest.mark.parametrize("make", [lw.ridge, lw.lasso])
def test_units_and_origins_do_not_change_a_standardised_fit(make, shape):
    X, y, _ = data(*shape)
    X[:, 2] = np.round(X[:, 2] * 64)
    scales, moved = np.r_[1e200, 1e-200, np.ones(shape[1] - 2)], X.copy()
    moved[:, 2] += 1.75e9
    expected = lw.fit(X, y, penalty=make(0.1)).coef[1:]
    for other in (moved * scales, sparse.csr_array(moved * scales)):
        assert_allclose(
            lw.fit(other, y, penalty=make(0.1)).coef[1:] * scales, expected, rtol=1e-7, atol=1e-10
        )
    plain, huge = (lw.fit(X, y * size, penalty=make("cv", folds=3)) for size in (1, 1e200))
    assert_allclose(huge.coef / 1e200, plain.coef, rtol=1e-6, atol=1e-9)
    assert_allclose(huge.path["rmse"] / 1e200, plain.path["rmse"], rtol=1e-6)


def test_bounds_alone_match_scipy():
    X, y, _ = data(50, 12)
    assert_allclose(
        lw.fit(X, y, intercept=False, penalty=lw.bounded(0)).coef, optimize.nnls(X, y)[0], atol=1e-10
    )
    limits = np.r_[-np.inf, [-0.1] * 12], np.r_[np.inf, [1.3] * 12]
    expected = optimize.lsq_linear(np.c_[np.ones(50), X], y, limits, "bvls").x
    model = lw.fit(X, y, penalty=lw.bounded(-0.1, 1.3))
    assert_allclose(model.coef, expected, atol=1e-10)
    assert model.coef[3] == 1.3


def table(rows=90):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {name: random.choice(list("pqrs")[:k], rows) for name, k in zip("abcd", (4, 2, 3, 3), strict=True)}
    )
    frame["x"] = random.normal(size=rows) + 3
    return frame.assign(y=frame.x * (1 + (frame.a == "q")) + 2 * (frame.b == "p") + random.normal(size=rows))


@pytest.mark.parametrize("formula", ["y ~ x * a + b", "y ~ x * a + b + c + d"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_factors_are_all_their_dummies_in_any_order(formula, l1_ratio):
    frame, penalty = table(), lw.elastic_net(0.05, l1_ratio)
    model = lw.fit(formula, frame, penalty=penalty)
    backwards = frame.assign(**{k: pd.Categorical(frame[k], sorted(set(frame[k]))[::-1]) for k in "abcd"})
    assert_allclose(
        lw.fit(formula, backwards, penalty=penalty).predict(frame), model.predict(frame), rtol=1e-7
    )
    dummies = pd.get_dummies(frame[[k for k in "abcd" if k in formula]]).to_numpy(float)
    X = np.c_[frame.x, dummies, dummies[:, :4] * frame[["x"]].to_numpy()]
    assert_optimal(X, frame.y.to_numpy(), np.ones(len(X)), lw.fit(X, frame.y, penalty=penalty))
    assert_allclose(lw.fit(X, frame.y, penalty=penalty).predict(X), model.predict(frame), rtol=1e-7)


@pytest.mark.parametrize("make", [lw.ridge, lw.lasso])
def test_a_factor_with_thousands_of_levels_is_sparse(make):
    random = np.random.default_rng(0)
    codes, x = np.r_[np.arange(3000), random.integers(3000, size=500)], random.normal(size=3500)
    y, penalty = x + random.normal(size=3000)[codes], make(0.03, strengths=[1.0])
    model = lw.fit("y ~ x + factor(g)", {"x": x, "g": codes, "y": y}, penalty=penalty)
    X = sparse.hstack([x[:, None], sparse.csr_array((np.ones(3500), (np.arange(3500), codes)))])
    residuals = y - model.coef[0] - X @ model.coef[1:]
    deviations = np.sqrt(np.ravel(X.power(2).mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2)
    pull, theta = residuals @ X / 3500 / deviations, model.coef[1:] * deviations
    expected = theta if make is lw.ridge else np.where(theta == 0, (pull / 0.03).clip(-1, 1), np.sign(theta))
    assert_allclose(pull, 0.03 * expected, atol=1e-8)


def test_a_factor_of_zero_leaves_a_term_to_least_squares():
    frame = table()
    model = lw.fit("y ~ x + a + c", frame, penalty=lw.lasso(100, factors={"x": 0, "a": 0}))
    assert_allclose(model.predict(frame), lw.fit("y ~ x + a", frame).predict(frame), rtol=1e-9)


def test_counts_are_repeated_rows_and_targets_are_separate():
    X, y, _ = data(30, 5)
    counts, Y, penalty = np.arange(30) % 3, np.c_[y, X[:, 4] - y], lw.elastic_net(0.1)
    models = lw.fit(X, Y, weights=counts, weight_kind="frequency", penalty=penalty)
    for j in range(2):
        repeated = lw.fit(X.repeat(counts, axis=0), Y[:, j].repeat(counts), penalty=penalty)
        assert_allclose([*models[j].coef, models[j].sigma], [*repeated.coef, repeated.sigma], atol=1e-9)


@pytest.mark.parametrize(
    "penalty", [lw.ridge("cv", folds=2), lw.ridge("loo"), lw.lasso("cv", folds=2), lw.bounded(0)]
)
def test_nothing_to_shrink_leaves_the_mean(penalty):
    assert_allclose(lw.fit("y ~ 1", {"y": [1, 2, 3, 6]}, penalty=penalty).coef, [3])
    assert_allclose(lw.fit("y ~ x", {"x": [5] * 4, "y": [1, 2, 3, 6]}, penalty=penalty).coef, [3, 0])
    assert_allclose(lw.fit("y ~ x", {"x": [1, 2, 3, 6], "y": [5] * 4}, penalty=penalty).coef, [5, 0])


@pytest.mark.parametrize("as_sparse", [False, True])
def test_the_callers_arrays_are_unchanged(as_sparse):
    X, y, w = data(20, 450)
    given = sparse.csc_array(X) if as_sparse else np.asfortranarray(X)
    for penalty in (lw.lasso("cv", folds=2), lw.ridge("cv", folds=2)):
        lw.fit(given, y, weights=w, penalty=penalty)
    for now, before in zip((given.toarray() if as_sparse else given, y, w), data(20, 450), strict=True):
        assert_array_equal(now, before)


def test_a_saved_model_keeps_its_penalty_and_path(tmp_path):
    frame = table()
    model = lw.fit(
        "y ~ x + a", frame, penalty=lw.lasso("cv", folds=np.arange(90) % 3, lower={"x": 0}, strengths=8)
    )
    model.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert loaded.penalty == model.penalty and loaded.path.equals(model.path) and str(loaded) == str(model)
    assert_array_equal(loaded.path.filter("chosen")["coef"][0], model.coef)
    assert np.isnan(model.table()["p"].to_numpy()).all() and "3 given folds" in " ".join(str(model).split())


def test_a_small_lasso_does_not_load_numba():
    code = (
        "import sys, leastwise as lw\n"
        "lw.fit('y ~ x', {'x': [1, 2, 3, 5], 'y': [1, 2, 4, 4]}, penalty=lw.lasso('cv', folds=2))\n"
        "lw.fit([1, 2, 3], [1, 2, 4], penalty=lw.ridge(1))\n"
        "sys.exit(any(name in sys.modules for name in ('numba', 'polars', 'scipy.sparse')))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lw.ridge(-1), "zero or more"),
        (lambda: lw.lasso(np.nan), "finite number"),
        (lambda: lw.lasso("auto"), 'a number, "cv"'),
        (lambda: lw.lasso([]), "number of strengths"),
        (lambda: lw.lasso([[1], [1, 2]]), "finite number"),
        (lambda: lw.ridge(1, factors=pd.Series({"z": 0})), "no term or coefficient"),
        (lambda: lw.lasso("loo"), "only for ridge"),
        (lambda: lw.elastic_net(1, 1.5), "from 0 to 1"),
        (lambda: lw.lasso(1, folds=5), "is for cross-validation"),
        (lambda: lw.lasso(folds=1), "from 2"),
        (lambda: lw.lasso(folds=91), "too many for 90"),
        (lambda: lw.lasso(folds=[0, 1]), "2 labels, but there are 90"),
        (lambda: lw.lasso(group="a"), "too many for the 4 groups"),
        (lambda: lw.lasso(time="a"), "no dates or numbers"),
        (lambda: lw.lasso(group="a", time=True), "only one of"),
        (lambda: lw.lasso(standardise=False), 'Did you mean "standardize"'),
        (lambda: lw.bounded(1, 0), "cross"),
        (lambda: lw.bounded({"x": 1}, 0), 'bounds on "x" cross'),
        (lambda: lw.bounded(), "needs lower"),
        (lambda: lw.bounded({"(Intercept)": 0}), "never penalised"),
        (lambda: lw.ridge(1, factors={"z": 0}), "no term or coefficient"),
        (lambda: lw.ridge(1, factors=[1, -1]), "zero or more"),
        (lambda: lw.ridge(1, factors=[1, 2]), "2 values, but there are 5"),
    ],
)
def test_bad_options_are_explained(make, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit("y ~ x + a", table(), penalty=make())


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("shared", [0, 3])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_one_strength_that_keeps_most_of_many_columns(form, shared, l1_ratio):
    """Independent columns are finished by sweeps, and correlated ones on their Gram matrix."""
    random = np.random.default_rng(0)
    X, w = (
        random.normal(1, 1, (1203, 450)) + shared * random.normal(size=(1203, 1)),
        random.uniform(0, 2, 1203),
    )
    X[:, 7] = 2.0
    y = X @ random.normal(size=450) + random.normal(size=1203)
    model = lw.fit(form(X), y, weights=w, penalty=lw.elastic_net(0.02, l1_ratio))
    assert np.count_nonzero(model.coef) > 350
    assert_optimal(X, y, w, model)


@pytest.mark.parametrize("penalty", [lw.ridge(0.1), lw.lasso(0.1)], ids=["ridge", "lasso"])
def test_gaps_and_extreme_sizes_in_a_wide_array(penalty):
    X, y, _ = data(40, 500)
    gapped, lacking = X.copy(), y.copy()
    gapped[0, 5] = lacking[1] = np.nan
    with warnings.catch_warnings(action="ignore", category=lw.LeastwiseWarning):
        models = [
            lw.fit(gapped[np.r_[0, 2:40]], y[np.r_[0, 2:40]], penalty=penalty),
            lw.fit(X[1:], lacking[1:], penalty=penalty),
        ]
    for model in models:
        assert (model.n_rows, model.n_dropped) == (38, 1)
        assert_optimal(X[2:], y[2:], np.ones(38), model)
    for factor in (1e-200, 1e200):
        assert_allclose(
            lw.fit(X[2:] * factor, y[2:], penalty=penalty).coef[1:] * factor, model.coef[1:], atol=1e-9
        )
    gapped[0, 5] = np.inf
    with pytest.raises(lw.LeastwiseError, match="x6"):
        lw.fit(gapped, y, penalty=penalty)


@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"factors": [0.0, 3.0] + [1.0] * 298}])
def test_a_ridge_path_by_gradients_is_the_direct_one(options, monkeypatch):
    X, y, w = data(80, 300, density=0.1)
    X = sparse.csr_array(X.multiply(np.logspace(0, 2, 300)))
    penalty = lw.ridge(0.01, strengths=np.geomspace(100, 0.01, 40), **options)
    direct = lw.fit(X, y, weights=w, penalty=penalty)
    monkeypatch.setattr(tracer, "DUAL_ROWS", 10)
    model = lw.fit(X, y, weights=w, penalty=penalty)
    assert (direct.solver, model.solver) == ("normal", "cg")
    assert_optimal(X.toarray(), y, w, direct, factors=np.array(options.get("factors", 1.0)))
    assert_allclose(model.path["coef"].to_numpy(), direct.path["coef"].to_numpy(), atol=1e-7)


def test_a_slope_that_sweeps_leave_at_a_bound_is_exactly_there():
    random = np.random.default_rng(0)
    X, w = sparse.random_array((300, 1100), density=0.05, rng=random), random.uniform(0.5, 2, 300)
    y = X @ random.normal(size=1100)
    model = lw.fit(X, y, weights=w, penalty=lw.ridge(0.2, lower=-0.03))
    assert_optimal(X.toarray(), y, w, model, lower=-0.03)


@pytest.mark.parametrize("rows", [3, 40])
@pytest.mark.parametrize("l1_ratio", [0.3, 1])
def test_many_columns_that_are_nearly_alike(rows, l1_ratio):
    random = np.random.default_rng(0)
    X = random.normal(50, 1, (rows, 1100))
    y = X @ random.normal(size=1100)
    model = lw.fit(X, y, intercept=False, penalty=lw.elastic_net(0.03, l1_ratio))
    assert model.converged
    assert_optimal(X, y, np.ones(rows), model, intercept=False)


@pytest.mark.parametrize("seed", range(4))
def test_unpenalised_columns_that_leave_ridge_only_a_repeated_row(seed):
    X, y, _ = data(4, 500, seed)
    X[1] = X[0]
    model = lw.fit(X, y, penalty=lw.ridge(1.0, strengths=12, factors=[0, 0] + [1] * 498))
    assert_allclose(model.path["coef"].to_numpy()[:, 3:], 0, atol=1e-12)
    assert_allclose(model.predict(X), [y[:2].mean(), y[:2].mean(), *y[2:]])
