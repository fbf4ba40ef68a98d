"""Gradient descent and conjugate gradients, on synthetic data."""

import time
import tracemalloc
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import Ridge, SGDRegressor

import leastwise as lw
from benchmarks.job import Job
from leastwise.sources.libsvm import read_entries


def dense(rows, columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    return X, 3 + X @ random.normal(size=columns) + random.normal(size=rows)


def zipf(rows, columns, entries=20):
    """The k-th most common column is drawn in proportion to 1/k, as words are. Its position is random."""
    random = np.random.default_rng(0)
    ranks = ((columns + 1.0) ** random.random(rows * entries)).astype(np.int32) - 1
    indices = random.permutation(columns).astype(np.int32)[ranks]
    starts = np.arange(0, len(ranks) + 1, entries, dtype=np.int32)
    X = sparse.csr_array((np.ones(len(ranks)), indices, starts), (rows, columns))
    X.sum_duplicates()
    return X, X @ random.normal(size=columns) + random.normal(size=rows)


def coefficients(estimator, X, y):
    estimator.fit(X, y)
    return np.append(estimator.intercept_, estimator.coef_)


def cost(X, y, alpha, theta):
    errors = theta[0] + X @ theta[1:] - y
    return (errors @ errors + alpha * theta[1:] @ theta[1:]) / (2 * len(y))


def excess(X, y, alpha, ours, theirs):
    """How far the peer's cost is above ours."""
    return cost(X, y, alpha, theirs) / cost(X, y, alpha, ours) - 1


def plain_loop(X, y, rate, steps):
    X, theta = np.column_stack([np.ones(len(X)), X]), np.zeros(X.shape[1] + 1)
    for _ in range(steps):
        theta = theta - rate / len(y) * (X.T @ (X @ theta - y))
    return theta


def ridge(X, y):
    """With scikit-learn's alpha of 1."""
    return lw.fit(X, y, penalty=lw.ridge(1 / len(y), standardize=False)).coef


def ridge_alone(X, y):
    """The penalty's own curvature lets the gradient bound the distance to the optimum."""
    tracemalloc.start()
    start, theta = time.perf_counter(), ridge(X, y)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    errors = theta[0] + X @ theta[1:] - y
    gradient = X.T @ (errors - errors.mean()) + theta[1:]
    gap = (gradient @ gradient / len(y) + errors.mean() ** 2) / 2 / cost(X, y, 1.0, theta)
    return seconds, f"cost within {gap:.0e} of the optimum, {peak / 1e6:.0f} MB beside the matrix"


def ridge_note(X, y):
    """With five million columns the peer takes minutes, so we run alone."""
    seconds, wider = ridge_alone(*zipf(1_000_000, 5_000_000))
    return f"Ours: {ridge_alone(X, y)[1]}. With 5M columns: {seconds:.1f} s, {wider}"


def jobs(folder):
    X, y = dense(200_000, 100)
    above = partial(excess, X, y, 0.0)
    tuned = {"SGDRegressor": partial(coefficients, SGDRegressor(random_state=0), X, y)}
    yield Job('solver="gd", 200k × 100', lambda: lw.fit(X, y, solver="gd").coef, tuned, 10, 0, above)
    yield Job('solver="sgd", 200k × 100', lambda: lw.fit(X, y, solver="sgd").coef, tuned, None, 0, above)
    once = lw.GradientDescent(steps=1, batch_size=32)
    epoch = {"SGDRegressor": partial(coefficients, SGDRegressor(max_iter=1, tol=None, random_state=0), X, y)}
    yield Job("One mini-batch pass, 200k × 100", lambda: lw.fit(X, y, solver=once).coef, epoch, 2, 0, above)

    X, y = dense(1_000_000, 10)
    textbook = lw.GradientDescent(0.01, 1500, scaling=None)
    loop = {"NumPy loop": partial(plain_loop, X, y, 0.01, 1500)}
    yield Job("1,500 textbook steps, 1M × 10", lambda: lw.fit(X, y, solver=textbook).coef, loop, 100, 1e-12)

    X, y = zipf(200_000, 100_000)
    dump_svmlight_file(X, y, path := str(folder / "rows.svm"))
    reader = {"scikit-learn": lambda: load_svmlight_file(path)[1]}

    def our_reader():
        entries = read_entries(path)
        entries.matrix()
        return entries.y

    yield Job("Read LIBSVM, 200k rows of 20", our_reader, reader)

    X, y = zipf(1_000_000, 1_000_000)
    peers = {"scikit-learn Ridge": partial(coefficients, Ridge(1.0), X, y)}
    above, note = partial(excess, X, y, 1.0), partial(ridge_note, X, y)
    yield Job("Sparse ridge, 1M × 1M, 20 a row", partial(ridge, X, y), peers, 10, 1e-9, above, note)
