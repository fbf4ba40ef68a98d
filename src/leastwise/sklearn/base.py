"""What the estimators share: checking their arguments, setting their coefficients, and predicting."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.options.penalty import Penalty, PerTerm
from leastwise.sklearn.data import Data, features, fitting, refuse_gaps
from leastwise.solvers.solution import Solution

_SIMPLE = frozenset({bool, int, float, str, type(None), np.float64, np.int64})
_MOST_REMEMBERED = 1024
_valid: set[tuple[Any, ...]] = set()


class Linear:
    """Comes before scikit-learn's class among an estimator's bases."""

    fit_intercept: bool
    _parameter_constraints: dict[str, Any]
    coef_: Floats
    intercept_: Any

    def predict(self, X: Any) -> Floats:
        """X·coef_ + intercept_."""
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        X = features(self, X)
        with np.errstate(invalid="ignore", over="ignore"):
            predicted: Floats = X @ self.coef_.T + self.intercept_
            if not np.isfinite(predicted.sum()):  # a gap in X shows here, which saves searching for one
                refuse_gaps(self, X=X)
        return predicted

    def _fitting(
        self, X: Any, y: Any, sample_weight: Any, several: bool = True, reset: bool = True
    ) -> AbstractContextManager[Data]:
        self._check_arguments()
        return fitting(self, X, y, sample_weight, several, reset)

    def _check_arguments(self) -> None:
        """scikit-learn's check takes as long as a small fit, so arguments that passed are remembered."""
        values = tuple(getattr(self, name, None) for name in self._parameter_constraints)
        flat = tuple(x for value in values for x in (value if type(value) is tuple else (value,)))
        kinds = tuple(map(type, flat))
        key = (type(self), values, kinds) if _SIMPLE.issuperset(kinds) else None
        if key not in _valid:
            self._validate_params()  # type: ignore[attr-defined]
            if key is not None and len(_valid) < _MOST_REMEMBERED:
                _valid.add(key)

    def _set(self, data: Data, coef: Floats | Sequence[Floats], flat: bool) -> None:
        """From a row for each target, with any intercept first. If `flat`, one target gives a vector."""
        rows = np.asarray(coef, data.dtype)
        slopes = rows[:, int(data.intercept) :]
        self.coef_ = slopes[0].copy() if flat and len(rows) == 1 else slopes.copy()
        self.intercept_ = (rows[0, 0] if data.y.ndim == 1 else rows[:, 0].copy()) if data.intercept else 0.0


def coefficients(solutions: Sequence[Solution]) -> list[Floats]:
    return [solution.coef for solution in solutions]


def raw_penalty(strength: Any, l1_ratio: float = 0.0, positive: bool = False) -> Penalty:
    """scikit-learn penalises the columns as they are."""
    return Penalty(strength, float(l1_ratio), standardize=False, lower=PerTerm(0.0) if positive else None)


def checked_alphas(given: Any) -> Floats:
    alphas = np.asarray(given, np.float64).ravel()
    if not (len(alphas) and alphas.min() >= 0 and alphas.max() < np.inf):
        raise LeastwiseError("alphas must be one or more finite numbers, none of them negative.")
    return alphas
