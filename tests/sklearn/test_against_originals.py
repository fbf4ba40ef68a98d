"""The same attributes, shapes and numbers as scikit-learn's own estimators, over a grid of arguments."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import leastwise as lw
import leastwise.sklearn as ours
from tests.exact import least_squares

TIGHT = {"tol": 1e-13, "max_iter": 100_000}
OF_THE_SOLVER = {"n_iter_", "dual_gap_", "solver_"}


def sample(rows=40, columns=5, targets=None, weighted=False):
    rng = np.random.default_rng([rows, columns])
    X = rng.normal(1, 1, (rows, columns)) * (rng.random((rows, columns)) < 0.7)
    Y = X[:, :4] @ rng.normal(size=(4, 3)) + 2 + rng.normal(size=(rows, 3)) * [1, 0.1, 5]
    return (
        X,
        Y[:, 0] if targets is None else Y[:, :targets],
        rng.integers(0, 4, rows) / 2 if weighted else None,
    )


def assert_alike(name, options, X, y, weights=None, convert=np.asarray, tolerance=1e-7):
    mine = getattr(ours, name)(**options).fit(convert(X), y, sample_weight=weights)
    other = getattr(theirs, name)(**options).fit(X, y, sample_weight=weights)
    for attribute, expected in vars(other).items():
        if attribute.endswith("_") and not (
            attribute in ("rank_", "singular_") and convert is not np.asarray
        ):
            found = getattr(mine, attribute)
            assert expected is None or np.shape(found) == np.shape(expected), attribute
            if attribute not in OF_THE_SOLVER:
                np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=attribute)
    np.testing.assert_allclose(mine.predict(convert(X)), other.predict(X), tolerance, tolerance, strict=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearRegression", {}),
        ("LinearRegression", {"positive": True}),
        ("Ridge", {"alpha": 3.0}),
        ("Ridge", {"alpha": 0.0}),
        ("RidgeCV", {"alphas": [30, 0.1, 3.0], "store_cv_results": True}),
        ("RidgeCV", {"alphas": [0.01, 1.0, 100.0], "alpha_per_target": True}),
        ("RidgeCV", {"scoring": "neg_mean_absolute_error", "store_cv_results": True}),
        ("RidgeCV", {"cv": 3}),
        ("RidgeCV", {"cv": TimeSeriesSplit(2), "scoring": "neg_mean_absolute_error"}),
        ("Lasso", {"alpha": 0.1, **TIGHT}),
        ("ElasticNet", {"alpha": 0.1, "l1_ratio": 0.3, "positive": True, **TIGHT}),
    ],
)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("targets", "weighted"), [(None, False), (None, True), (1, False), (3, True)])
def test_given_and_ridge_penalties(name, options, intercept, targets, weighted):
    X, y, weights = sample(targets=targets, weighted=weighted)
    if options.get("store_cv_results") and "scoring" in options and weighted:
        weights += 0.5  # scikit-learn divides by the root of each
    assert_alike(name, options | {"fit_intercept": intercept}, X, y, weights)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LassoCV", {}),
        ("LassoCV", {"cv": KFold(3, shuffle=True, random_state=0), "positive": True, "eps": 0.01}),
        (
            "LassoCV",
            {"cv": ShuffleSplit(2, random_state=0), "alphas": [0.01, 1.0, 0.1], "fit_intercept": False},
        ),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9, 1.0], "cv": 3}),
        ("ElasticNetCV", {"cv": TimeSeriesSplit(2)}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_cross_validated_lassos(name, options, weighted):
    assert_alike(name, options | TIGHT, *sample(41, weighted=weighted))


_DEFAULTS = [
    ("LinearRegression", {}),
    ("Ridge", {}),
    ("RidgeCV", {"store_cv_results": True}),
    ("RidgeCV", {"cv": 3}),
    ("Lasso", {"alpha": 0.2, **TIGHT}),
    ("ElasticNetCV", {"eps": 0.2, "cv": 2, **TIGHT}),
]


@pytest.mark.parametrize(("name", "options"), _DEFAULTS)
@pytest.mark.parametrize("shape", [(40, 5), (12, 30), (20, 450)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_wide_and_sparse(name, options, shape, convert):
    assert_alike(name, options, *sample(*shape), convert=convert)


@pytest.mark.parametrize(("name", "options"), _DEFAULTS)
def test_float32_and_feature_names(name, options):
    X, y, _ = sample()
    single = X.astype(np.float32)
    expected = getattr(theirs, name)(**options).fit(single.astype(float), y).coef_
    for frame in (pd.DataFrame(single, columns=list("abcde")), pl.DataFrame(single, list("abcde"))):
        fitted = getattr(ours, name)(**options).fit(frame, y)
        assert fitted.coef_.dtype == fitted.predict(frame).dtype == np.float32
        assert fitted.feature_names_in_.tolist() == list("abcde")
        np.testing.assert_allclose(fitted.coef_, expected, atol=1e-6)
    assert not hasattr(fitted.fit(X, y), "feature_names_in_")


def test_singular_data_gets_the_smallest_slopes():
    X, y, _ = sample()
    X = np.column_stack([X, X[:, 0] - 3 * X[:, 1], np.eye(4)[np.arange(40) % 4], np.ones(40)])
    assert_alike("LinearRegression", {}, X, y)


def test_ridge_with_an_alpha_for_each_target_or_positive():
    assert_alike("Ridge", {"alpha": np.array([0.1, 5.0, 50.0])}, *sample(targets=3))
    assert_alike("Ridge", {"positive": True, "tol": 1e-12}, *sample(), tolerance=1e-4)


def test_groups_are_routed_to_the_splitter():
    X, y, _ = sample()
    with sklearn.config_context(enable_metadata_routing=True):
        mine, other = (
            m.LassoCV(cv=GroupKFold(3), **TIGHT).fit(X, y, groups=np.arange(40) % 7) for m in (ours, theirs)
        )
    np.testing.assert_allclose(mine.mse_path_, other.mse_path_, rtol=1e-7)


def test_a_column_in_small_units_is_kept():
    X, y, _ = sample()
    X *= [1e6, 1e-6, 1, 1, 1]
    np.testing.assert_allclose(
        ours.LinearRegression().fit(X, y).coef_, least_squares(X, y)[0][1:], rtol=1e-10
    )


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
def test_large_sparse_data_in_mixed_units(name):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 410), density=0.01, format="csr", rng=rng)
    for scales in (1.0, np.logspace(0, 5, 410)):
        given, y = X.multiply(scales).tocsr(), rng.normal(size=3000)
        expected = theirs.Ridge(1.0 * (name == "Ridge")).fit(given.toarray(), y).coef_ * scales
        np.testing.assert_allclose(getattr(ours, name)().fit(given, y).coef_ * scales, expected, atol=1e-7)


def test_summary():
    X, y, weights = sample(weighted=True)
    table = (
        ours.LinearRegression()
        .fit(pd.DataFrame(X, columns=["x2", "x1", "c", "d", "e"]), y, weights)
        .summary()
    )
    assert table["term"].to_list() == ["(Intercept)", "x2", "x1", "c", "d", "e"]
    used = weights > 0
    np.testing.assert_allclose(
        table["estimate", "stderr"].to_numpy().T, least_squares(X[used], y[used], weights[used])
    )
    assert ours.LinearRegression().fit(*sample(targets=2)).summary().shape == (12, 8)
    with pytest.raises(lw.LeastwiseError, match="no standard errors"):
        ours.LinearRegression(positive=True).fit(X, y).summary()


@pytest.mark.parametrize(
    ("name", "options"), [("LinearRegression", {}), ("Ridge", {"alpha": np.array([0.5, 9.0])})]
)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("first", [1, 20])
def test_partial_fit_is_the_fit_on_all_the_rows(name, options, start, intercept, first):
    X, y, weights = sample(targets=2, weighted=True)
    X[:, 0] += 1000
    weights += 0.5
    growing = getattr(ours, name)(**options, fit_intercept=intercept)
    getattr(growing, start)(X[:first], y[:first], weights[:first])
    for rows in np.array_split(np.arange(first, 40), 3):
        growing.partial_fit(sparse.csr_array(X[rows]) if rows[-1] == 39 else X[rows], y[rows], weights[rows])
    with pytest.raises(lw.LeastwiseError, match="NaN"):
        growing.partial_fit(X * np.nan, y)
    growing.partial_fit(X[:2], y[:2])
    again = np.append(np.arange(40), [0, 1])
    whole = getattr(theirs, name)(**options, fit_intercept=intercept).fit(
        X[again], y[again], np.append(weights, [1, 1])
    )
    np.testing.assert_allclose(growing.coef_, whole.coef_, rtol=1e-7)
    np.testing.assert_allclose(growing.intercept_, whole.intercept_, rtol=1e-7)


@pytest.mark.parametrize("name", ours.__all__)
@pytest.mark.parametrize("shape", [(20_000, 5), (100, 600)])
def test_one_gap_in_large_data_is_found(name, shape):
    X, y, _ = sample(*shape)
    X[-3, 2] = np.nan
    for given in (X, sparse.csr_array(X)):
        with pytest.raises(lw.LeastwiseError, match="contains NaN"):
            getattr(ours, name)().fit(given, y)


def test_running_out_of_sweeps_is_scikit_learns_warning():
    X, y, _ = sample(30, 60)
    with pytest.warns(ConvergenceWarning):
        ours.Lasso(1e-4, max_iter=1, tol=1e-14).fit(X, y)


@pytest.mark.parametrize("alpha", [0.0, 4.0])
def test_gradient_descent_reaches_the_optimum(alpha):
    X, y, weights = sample(weighted=True)
    fitted = ours.GradientDescentRegressor(alpha=alpha).fit(X, y, weights)
    np.testing.assert_allclose(fitted.coef_, theirs.Ridge(alpha).fit(X, y, weights).coef_, atol=1e-6)
    assert ours.GradientDescentRegressor(0.01, steps=7, batch_size=8).fit(X, y).n_iter_ == 7


def test_a_lasso_with_hundreds_of_slopes_is_exact_at_the_default_tolerance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 480))
    y = X @ rng.normal(size=480) + rng.normal(size=1000)
    expected = theirs.Lasso(0.1, **TIGHT).fit(X, y).coef_
    np.testing.assert_allclose(ours.Lasso(0.1).fit(X, y).coef_, expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(150, 3000), (430, 430), (900, 420)])
@pytest.mark.parametrize(("origin", "alpha"), [(0, 1.0), (20, 1.0), (1e6, 1.0), (0, 1e-5)])
def test_ridge_on_hundreds_of_columns_and_repeated_rows(shape, origin, alpha):
    X, y, weights = sample(*shape, targets=3, weighted=True)
    X[1], weights[:2] = X[0], 1.0
    X += origin
    # Two equal rows are one of twice the weight, which spares the reference a singular value of zero.
    merged = np.vstack([y[:2].mean(axis=0), y[2:]]), np.r_[2.0, weights[2:]]
    expected = theirs.Ridge(alpha, solver="svd").fit(X[1:] - origin, *merged).coef_
    np.testing.assert_allclose(ours.Ridge(alpha).fit(X, y, weights).coef_, expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(60, 400), (60, 60)])
@pytest.mark.parametrize("alphas", [(0.1, 1.0, 10.0), (0.01, 0.1, 1.0, 10.0, 100.0)])
def test_leaving_out_each_of_few_rows(shape, alphas):
    X, y, weights = sample(*shape, targets=2, weighted=True)
    assert_alike("RidgeCV", {"alphas": alphas, "store_cv_results": True}, X, y, weights + 0.5)


@pytest.mark.parametrize("shape", [(30_000, 410), (300, 3000)])
def test_sparse_rows_that_are_short_or_empty(shape):
    rng = np.random.default_rng(0)
    X = sparse.random_array(shape, density=2 / shape[1], format="csr", rng=rng)
    y, weights = rng.normal(size=(shape[0], 6)), rng.uniform(0.5, 2, shape[0])
    fitted = ours.Ridge().fit(X, y[:, :2], weights)
    assert fitted.solver_ == "sparse_cg"
    expected = theirs.Ridge().fit(X.toarray(), y, weights).coef_
    np.testing.assert_allclose(fitted.coef_, expected[:2], atol=1e-9)
    np.testing.assert_allclose(ours.Ridge().fit(X, y, weights).coef_, expected, atol=1e-9)
