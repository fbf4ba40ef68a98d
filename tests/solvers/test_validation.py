import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import TimeSeriesSplit

import leastwise as lw
from leastwise.api.prepare import Given, prepare
from leastwise.kernels.threads import single_blas_thread
from leastwise.moments.folds import dealer_for
from leastwise.options.fit import Treatment
from leastwise.options.folds import choose_folds
from leastwise.sources.files.file_source import FileSource

STRENGTHS = [1.0, 0.1, 0.01]


def table(rows=60, seed=0):
    """The level "rare" has one row."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 2)) + 5, columns=["x", "z"])
    frame["w"], frame["shop"] = random.uniform(0.5, 2, rows), random.integers(9, size=rows)
    for name in "abcd":
        frame[name] = random.choice(["p", "q", "r"], rows)
    frame.loc[7, "a"] = "rare"
    return frame.assign(y=frame.x + 2 * (frame.a == "q") + random.normal(size=rows))


def numbers(frame, **options):
    problem = prepare("y ~ x", frame, Given(), Treatment()).problem
    return np.concatenate(list(problem.map(dealer_for(problem, choose_folds(**options)))))


@settings(max_examples=15)
@given(
    st.integers(0, 1000),
    st.sampled_from([0, 0.5, 1]),
    st.sampled_from(["y ~ x + z", "y ~ x + a", "y ~ x + z:a + b + c + d", "y ~ 0 + x + z"]),
    st.sampled_from([{}, {"shuffle": False}, {"group": "shop"}]),
)
def test_errors_from_moments_are_those_of_refitting_each_fold(seed, l1_ratio, formula, options):
    frame = table(seed=seed)
    folds = numbers(frame, folds=3, seed=seed, **options)
    model = lw.fit(
        formula,
        frame,
        weights="w",
        penalty=lw.elastic_net(STRENGTHS, l1_ratio, folds=3, seed=seed, **options),
    )
    for (row, fold), error in np.ndenumerate(model.solution.path.errors.by_fold):
        refit = lw.fit(
            formula, frame[folds != fold], weights="w", penalty=lw.elastic_net(STRENGTHS[row], l1_ratio)
        )
        tested = frame[folds == fold]
        squares = (tested.y - refit.predict(tested, unseen="average")) ** 2
        assert_allclose(error, np.average(squares, weights=tested.w), rtol=1e-7)


@pytest.mark.parametrize("columns", [4, 450])
@pytest.mark.parametrize("make", [lw.ridge, lw.lasso])
def test_time_order_trains_only_on_the_past(make, columns):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(40, columns)), random.normal(size=40)
    errors = lw.fit(X, y, penalty=make([0.1], folds=3, time=True)).solution.path.errors
    for error, (past, future) in zip(errors.by_fold[0], TimeSeriesSplit(3).split(X), strict=True):
        fit = lw.fit(X[past], y[past], penalty=make(0.1)).predict(X[future])
        assert_allclose(error, ((fit - y[future]) ** 2).mean(), rtol=1e-7)


def test_a_wild_row_does_not_harm_the_fit_that_holds_it_out():
    frame, folds = table(), np.arange(60) % 3
    frame.loc[0, "x"] = 1e13
    errors = lw.fit("y ~ x + z", frame, penalty=lw.ridge([0.1], folds=folds)).solution.path.errors
    refit, tested = lw.fit("y ~ x + z", frame[folds != 0], penalty=lw.ridge(0.1)), frame[folds == 0]
    assert_allclose(errors.by_fold[0, 0], ((tested.y - refit.predict(tested)) ** 2).mean(), rtol=1e-10)


def test_the_choice_is_scikit_learns():
    frame = table(90)
    X, y = frame[["x", "z", "w"]].to_numpy(), frame.y.to_numpy()
    peer = LassoCV(cv=5, tol=1e-13).fit(X, y)
    model = lw.fit(X, y, penalty=lw.lasso("cv", folds=5, shuffle=False, standardize=False, span=1e-3))
    assert_allclose(model.path["strength"], peer.alphas_, rtol=1e-10)
    assert_allclose(model.solution.path.errors.by_fold, peer.mse_path_, rtol=1e-6)
    assert_allclose(model.coef[1:], peer.coef_, atol=1e-8)


@pytest.mark.parametrize("columns", [5, 40, 160])
@pytest.mark.parametrize("intercept", [True, False])
@single_blas_thread()
def test_leave_one_out_is_a_refit_without_each_row(columns, intercept):
    random = np.random.default_rng(0)
    X, y, w = random.normal(size=(25, columns)) + 1, random.normal(size=25), random.uniform(0.5, 2, 25)
    factors = np.r_[0, random.uniform(0.5, 2, columns - 1)]
    model = lw.fit(
        X, y, weights=w, intercept=intercept, penalty=lw.ridge("loo", strengths=STRENGTHS, factors=factors)
    )
    A, variances = np.c_[np.ones((25, int(intercept))), X], np.cov(X.T, aweights=w, ddof=0).diagonal()
    for strength, error in zip(STRENGTHS, model.solution.path.errors.mean, strict=True):
        extra, squares = np.diag(np.r_[[0] * intercept, strength * w.sum() * factors * variances]), []
        for row in range(25):
            weighted = A.T * np.where(np.arange(25) == row, 0, w)
            squares.append((y[row] - A[row] @ np.linalg.solve(weighted @ A + extra, weighted @ y)) ** 2)
        assert_allclose(error, np.average(squares, weights=w), rtol=1e-8)


def test_leave_one_out_is_scikit_learns_whatever_the_units():
    frame, strengths = table(), np.geomspace(1e12, 1e-8, 21)
    X, y = frame[["x", "z", "w"]].to_numpy() * [1e-2, 1e5, 1], frame.y.to_numpy()
    peer = RidgeCV(60 * strengths, store_cv_results=True, gcv_mode="svd").fit(X, y)
    model = lw.fit(X, y, penalty=lw.ridge("loo", strengths=strengths, standardize=False))
    assert_allclose(model.solution.path.errors.mean, peer.cv_results_.mean(axis=0), rtol=1e-6)


def test_folds_are_balanced_seeded_and_keep_groups_and_times_together():
    frame = table(1003)
    folds = numbers(frame)
    assert set(np.bincount(folds)) == {100, 101}
    assert 0.05 < (folds == numbers(frame, seed=1)).mean() < 0.15
    assert 0.05 < (folds[10:] == folds[:-10]).mean() < 0.15
    assert (
        frame.assign(fold=numbers(frame, folds=4, group="shop")).groupby("shop").fold.nunique() == 1
    ).all()
    spans = frame.groupby(numbers(frame, folds=3, time="shop")).shop.agg(["min", "max"]).to_numpy()
    assert len(spans) == 4 and (spans[:-1, 1] < spans[1:, 0]).all()


def test_every_source_has_the_same_folds(tmp_path):
    frame, penalty = table(70_000)[["x", "z", "y"]], lw.ridge(STRENGTHS)
    frame.loc[::11, "z"] = np.nan
    for k, part in enumerate((frame[:12_345], frame[12_345:])):
        part.to_parquet(tmp_path / f"{k}.parquet", index=False)
    expected = lw.fit(frame[["x", "z"]].to_numpy(), frame.y.to_numpy(), penalty=penalty)
    for source in (frame, str(tmp_path / "*.parquet"), dd.from_pandas(frame, 7)):
        model = lw.fit("y ~ x + z", source, penalty=penalty)
        assert_allclose(model.solution.path.errors.by_fold, expected.solution.path.errors.by_fold, rtol=1e-10)
        assert (model.n_rows, model.n_dropped) == (63_636, 6364)


@pytest.mark.parametrize("formula", ["y ~ x + a", "y ~ x + a + b + c + d"])
def test_a_file_is_read_no_more_than_for_a_plain_fit(formula, tmp_path, monkeypatch):
    table().to_csv(path := tmp_path / "rows.csv", index=False)
    reads, parts = [], FileSource.parts
    monkeypatch.setattr(FileSource, "parts", lambda *given: reads.append(1) or parts(*given))

    def count(job):
        reads.clear()
        job()
        return len(reads)

    plain = count(lambda: lw.fit(formula, path))
    assert 0 < count(lambda: lw.fit(formula, path, penalty=lw.lasso(STRENGTHS))) <= plain
    assert count(lambda: lw.fit(formula, path, penalty=lw.ridge("cv"))) <= plain
    assert count(lambda: lw.compare([formula, "y ~ x", "y ~ a + z"], path)) <= plain
