"""scikit-learn's estimators, with only the import changed."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import linear_model

import leastwise as lw
import leastwise.sklearn
from benchmarks.data import arrays
from benchmarks.job import Job

ARGUMENTS = {
    "LinearRegression": {},
    "Ridge": {},
    "RidgeCV": {},
    "Lasso": {"alpha": 0.1},
    "ElasticNet": {"alpha": 0.1},
    "LassoCV": {},
    "ElasticNetCV": {},
}


def coefficients(module, name, X, y):
    return getattr(module, name)(**ARGUMENTS[name]).fit(X, y).coef_


def job(name, what, X, y):
    peers = {"scikit-learn": partial(coefficients, linear_model, name, X, y)}
    # scikit-learn's iterative solvers stop at a tolerance of 1e-4, well short of the optimum.
    return Job(
        f"{name}, {what}", partial(coefficients, leastwise.sklearn, name, X, y), peers, 1, tolerance=0.05
    )


def jobs(folder):
    for rows, columns in [(100, 5), (10_000, 50), (300_000, 30)]:
        for name in ARGUMENTS:
            yield job(name, f"{rows:,} × {columns}", *arrays(rows, columns))
    for name in ("LinearRegression", "Ridge", "RidgeCV", "Lasso"):
        yield job(name, "200 × 2,000", *arrays(200, 2000))
    yield job("Lasso", "1,000 × 500", *arrays(1000, 500))
    for name in ("Ridge", "RidgeCV", "Lasso"):
        yield job(name, "2,000 × 1,000", *arrays(2000, 1000))
    X, y = arrays(1000, 10)
    yield job("LinearRegression", "a frame of 1,000 × 10", pd.DataFrame(X, columns=list("abcdefghij")), y)
    yield job("LinearRegression", "1,000 × 20, singular", np.hstack([X, np.eye(10)[np.arange(1000) % 10]]), y)
    X = sparse.random_array((50_000, 500), density=0.01, format="csr", rng=0)
    for name in ("LinearRegression", "Ridge", "Lasso"):
        yield job(name, "sparse 50,000 × 500", X, X @ np.arange(500.0) + arrays(50_000, 1)[1])
    X, y = arrays(1_000_000, 30)
    ours = partial(coefficients, leastwise.sklearn, "LinearRegression", X, y)
    yield Job(
        "LinearRegression beside lw.fit, 1,000,000 × 30",
        ours,
        {"lw.fit": lambda: lw.fit(X, y).coef[1:]},
        1 / 1.1,
    )
