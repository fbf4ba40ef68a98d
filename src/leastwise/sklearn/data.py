"""An estimator's arguments as a problem. Usual input is taken as it stands; scikit-learn checks the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import column_or_1d, validate_data

from leastwise.api.prepare import Given, prepare
from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.moments.problem import Problem
from leastwise.options.fit import Treatment
from leastwise.sources.numpy_columns import library_of

# The engine meets any NaN in the course of its own pass, so X is not searched beforehand.
_CHECKS = {"accept_sparse": ("csr", "csc"), "dtype": "numeric", "ensure_all_finite": False}


@dataclass(frozen=True)
class Data:
    X: Any
    y: Floats  # a vector or a matrix, as it was given
    weights: Floats | None
    intercept: bool

    @cached_property
    def problem(self) -> Problem:
        return self.problem_with("min_norm")

    def problem_with(self, collinear: str) -> Problem:
        treatment = Treatment(missing="error", collinear=collinear)
        problem = prepare(self.X, self.y, Given(self.weights, None, self.intercept), treatment).problem
        problem.compiled = True  # estimators are fitted many times over, which soon repays loading Numba
        return problem

    @property
    def targets(self) -> Floats:
        return self.y.reshape(len(self.y), -1)

    @property
    def weight(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())

    @property
    def dtype(self) -> Any:
        """Of the fitted attributes. The arithmetic is in float64 or better, whatever this is."""
        return np.float32 if self.X.dtype == np.float32 else np.float64

    def rows(self, rows: Any) -> Data:
        weights = None if self.weights is None else self.weights[rows]
        return Data(self.X[rows], self.y[rows], weights, self.intercept)


@contextmanager
def fitting(
    estimator: Any, X: Any, y: Any, sample_weight: Any, several: bool, reset: bool = True
) -> Iterator[Data]:
    """Check the data, and set or check the estimator's record of its features."""
    plain_y = _plain(y)
    usual = plain_y is not None and (plain_y.ndim == 1 or (plain_y.ndim == 2 and several))
    if usual and (plain := _plain_features(estimator, X, reset)) is not None and len(plain) == len(y):
        X, y = plain, plain_y
    else:
        if y is None:
            validate_data(estimator, X, y)  # for its error
        targets = {"ensure_2d": False, "dtype": (np.float64, np.float32), "ensure_all_finite": False}
        X, y = validate_data(estimator, X, y, reset=reset, validate_separately=(_CHECKS, targets))
        if y.ndim == 2 and not several:
            if y.shape[1] > 1:
                name = type(estimator).__name__
                raise LeastwiseError(f"{name} fits one target, but y has {y.shape[1]}. Fit each by itself.")
            y = column_or_1d(y, warn=True)
        if X.shape[0] != len(y):
            raise LeastwiseError(
                f"X and y have inconsistent numbers of samples: {[X.shape[0], len(y)]}. Give one y a row."
            )
    try:
        yield Data(X, y, _weights(sample_weight, len(y)), bool(estimator.fit_intercept))
    except LeastwiseError:
        refuse_gaps(estimator, X=X, y=y)
        raise


def features(estimator: Any, X: Any) -> Any:
    """New rows, checked against the features of the fit."""
    plain = _plain_features(estimator, X, reset=False)
    return validate_data(estimator, X, reset=False, **_CHECKS) if plain is None else plain


def refuse_gaps(estimator: Any, **arrays: Any) -> None:
    """In scikit-learn's words, which other code may be looking for."""
    for name, values in arrays.items():
        try:
            assert_all_finite(values, estimator_name=type(estimator).__name__, input_name=name)
        except ValueError as error:
            first = str(error).partition("\n")[0]
            raise LeastwiseError(f"{first} Remove those rows, or fill them in with an imputer.") from None


def _plain(values: Any) -> Floats | None:
    """An array, frame or series of ordinary numbers, as an array; None for anything else."""
    if type(values) is not np.ndarray:
        if library_of(values) not in ("pandas", "polars") or not hasattr(values, "to_numpy"):
            return None
        if hasattr(values, "sparse"):
            return None
        values = values.to_numpy()
    return values if values.size and values.dtype.kind in "fiu" and values.dtype.itemsize <= 8 else None


def _plain_features(estimator: Any, X: Any, reset: bool) -> Floats | None:
    if (values := _plain(X)) is None or values.ndim != 2:
        return None
    names = None if values is X else list(X.columns)
    if names is not None and not (all(type(name) is str for name in names) and len(set(names)) == len(names)):
        return None
    state = vars(estimator)
    if not reset:
        known = state["feature_names_in_"].tolist() if "feature_names_in_" in state else None
        return values if known == names and state.get("n_features_in_") == values.shape[1] else None
    estimator.n_features_in_ = values.shape[1]
    if names is None:
        state.pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = np.array(names, object)
    return values


def _weights(given: Any, rows: int) -> Floats | None:
    if given is None:
        return None
    weights = np.full(rows, given) if np.isscalar(given) else _plain(given)
    if weights is None:
        weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise LeastwiseError(
            f"sample_weight has shape {weights.shape}, not ({rows},). Give one for each row."
        )
    weights = weights.astype(np.float64, copy=False)
    if not (weights.min() >= 0 and 0 < weights.max() < np.inf):
        raise LeastwiseError(
            "sample_weight must be finite and not negative, with at least one weight that is not zero."
        )
    return weights
