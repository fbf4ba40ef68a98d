"""Least squares in rational arithmetic, on the stored floats."""

from decimal import Decimal
from fractions import Fraction

import numpy as np


def rational(values):
    array = np.asarray(values)
    return np.array([Fraction(v) for v in array.ravel().tolist()], object).reshape(array.shape)


def inverse(matrix):
    n = len(matrix)
    work = np.concatenate([matrix, rational(np.eye(n))], axis=1)
    for k in range(n):
        work[k] = work[k] / work[k, k]
        for i in range(n):
            if i != k:
                work[i] = work[i] - work[i, k] * work[k]
    return work[:, n:]


def root(value):
    return float((Decimal(value.numerator) / Decimal(value.denominator)).sqrt())


def least_squares(X, y, weights=None, intercept=True, copies=1, se="classical"):
    """Coefficients and standard errors, as if each row were there `copies` times."""
    X, y = rational(X).reshape(len(y), -1), rational(y)
    X = np.concatenate([rational(np.ones((len(y), int(intercept)))), X], axis=1)
    w = rational(np.ones(len(y)) if weights is None else weights)
    bread = inverse((X.T * w) @ X)
    coef = bread @ ((X.T * w) @ y)
    residuals = y - X @ coef
    if se == "classical":
        variances = bread.diagonal() * (w @ residuals**2) / (copies * len(y) - X.shape[1])
    else:
        leverage = w * ((X @ bread) * X).sum(axis=1) / copies
        squares = (w * residuals) ** 2 / (1 - leverage) ** {"HC0": 0, "HC2": 1, "HC3": 2}[se]
        variances = squares @ (X @ bread) ** 2 / copies
    return coef.astype(float), np.array([root(v) for v in variances])


def assert_promise(model, coef, stderr):
    assert not model.aliased
    assert (abs(model.coef - coef) <= 1e-10 * np.maximum(abs(coef), stderr)).all(), (model.coef, coef)
    np.testing.assert_allclose(model.stderr, stderr, rtol=1e-9)
