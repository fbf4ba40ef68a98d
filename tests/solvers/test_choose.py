import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import leastwise as lw
from leastwise.solvers import effort
from tests.exact import assert_promise, least_squares


def scattered(rows, columns, entries=5):
    random = np.random.default_rng(0)
    cells = random.normal(size=rows * entries), random.integers(columns, size=rows * entries)
    X = sparse.csr_array((*cells, np.arange(rows + 1) * entries), (rows, columns))
    return X, 2 + X @ random.normal(size=columns) + random.normal(size=rows)


def test_sparse_data_with_few_columns_gets_full_inference():
    X, y = scattered(60, 4, 2)
    model = lw.fit(X, y)
    assert model.solver == "normal"
    assert_promise(model, *least_squares(X.toarray(), y))


def test_ridge_on_many_sparse_columns_needs_only_a_few_vectors():
    (X, y), strength = scattered(100_000, 300_000), 1e-5
    penalty = lw.ridge(strength, standardize=False)
    model = lw.fit(X, y, penalty=penalty)
    tracemalloc.start()
    lw.fit(X, y, penalty=penalty)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24 * 8 * X.shape[1]
    errors = model.predict(X) - y
    gradient = X.T @ errors / len(y) + strength * model.coef[1:]
    assert gradient @ gradient / (2 * strength) < 1e-10 * model.history.cost[-1]  # bounds the excess cost
    assert abs(errors.mean()) < 1e-12
    said = " ".join(model.summary().split())
    assert "Solver: cg (a direct solve for 300,000 columns would take about" in said
    assert "Standard errors are not available" in said


@pytest.mark.parametrize(
    "options", [{"solver": "normal"}, {"se": "HC1"}, {"solver": "normal", "penalty": lw.ridge(1.0)}]
)
def test_a_direct_solve_that_cannot_fit_is_refused(options, monkeypatch):
    monkeypatch.setattr(effort, "memory", lambda: 16e9)
    with pytest.raises(lw.LeastwiseError, match=r'100,000 columns would take .* GB.*solver="cg"'):
        lw.fit(*scattered(200_000, 100_000, 1), **options)


def test_one_large_factor_is_absorbed_but_two_go_to_cg():
    random, rows = np.random.default_rng(1), 150_000
    a, b, x = random.integers(15_000, size=rows), random.integers(15_000, size=rows), random.normal(size=rows)
    data = {"a": a, "b": b, "x": x, "y": 2 * x + np.sin(a) + np.cos(b)}
    assert lw.fit("y ~ x + factor(a)", data).solver == "normal"
    model = lw.fit("y ~ x + factor(a) + factor(b)", data)
    assert (model.solver, model.converged) == ("cg", True)
    assert model.coef[1] == pytest.approx(2, rel=1e-7)
    np.testing.assert_allclose(model.predict(data), data["y"], atol=1e-4)


def test_collinear_sparse_columns_are_not_made_dense():
    X, y = scattered(2_500_000, 1200, 1)
    X.data[:] = 1.0  # the columns add up to the intercept
    model = lw.fit(X, y)
    assert (model.solver, np.flatnonzero(np.isnan(model.coef)).tolist()) == ("normal", [1200])
    means = np.bincount(X.indices, y) / np.bincount(X.indices)
    np.testing.assert_allclose(model.coef[0] + np.nan_to_num(model.coef[1:]), means, rtol=1e-8)


def test_collinear_columns_go_to_cg_if_the_precise_tier_would_take_too_long(monkeypatch):
    monkeypatch.setattr(effort.Shape, "precise", effort.Effort(seconds=1e4, bytes=1))
    X, y = scattered(20_000, 500, 1)
    X.data[:] = 1.0
    model = lw.fit(X, y)
    assert model.solver == "cg"
    assert "nearly collinear" in model.solution.reason
    means = np.bincount(X.indices, y) / np.bincount(X.indices)
    np.testing.assert_allclose(model.coef[0] + model.coef[1:], means, rtol=1e-8)


@pytest.mark.parametrize("solver", ["cg", "gd", "sgd"])
def test_other_penalties_are_left_to_their_own_solver(solver):
    with pytest.raises(lw.LeastwiseError, match="only ridge"):
        lw.fit([1, 2, 3], [1, 2, 4], solver=solver, penalty=lw.lasso(0.1))


@pytest.mark.parametrize(("solver", "collinear"), [("cg", "drop"), ("cg", "error"), ("sgd", "min_norm")])
def test_a_rule_for_collinear_columns_is_never_ignored(solver, collinear):
    with pytest.raises(lw.LeastwiseError, match="cannot obey"):
        lw.fit([1, 2, 3], [1, 2, 4], solver=solver, collinear=collinear)
