"""`RidgeCV`."""

from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from leastwise.arrays import Floats, Ints
from leastwise.errors import LeastwiseError
from leastwise.sklearn.base import Linear, checked_alphas, coefficients
from leastwise.sklearn.data import Data
from leastwise.sklearn.folds import Validation, routed
from leastwise.sklearn.linear import Ridge, ridge_for_each
from leastwise.sklearn.ridge_path import RIDGE, RidgePath
from leastwise.solvers.folded import Split
from leastwise.solvers.validation import leave_one_out


class RidgeCV(Linear, linear_model.RidgeCV):  # type: ignore[misc]
    """A `Ridge` whose alpha is chosen by leaving out each row, or by `cv`. Takes scikit-learn's arguments."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        routes = routed(self, sample_weight, params)
        with self._fitting(X, y, sample_weight) as data:
            given = checked_alphas(self.alphas)
            alphas = np.array(sorted(set(given.tolist()), reverse=True))
            places = (-alphas).searchsorted(-given)
            weighting = {} if data.weights is None else {"sample_weight": data.weights}
            scoring = routes.scorer.score if routes else weighting
            if self.cv is None:
                path = RidgePath.of(data)
                scores = self._left_out(data, path, alphas, places, scoring)[:, places]
            else:
                if self.store_cv_results or self.alpha_per_target:
                    raise LeastwiseError(
                        "store_cv_results and alpha_per_target are incompatible with cv!=None."
                    )
                validation = Validation.of(data, RIDGE, self.cv, routes.splitter.split if routes else {})
                path = RidgePath.on(validation.whole())
                scores = self._by_folds(validation, alphas, scoring)[None, places]
            best = np.fmax(scores, -np.inf).argmax(axis=1)  # which passes over NaN
            self.alpha_, self.best_score_ = given[best], scores[np.arange(len(best)), best]
            chosen = self.alpha_.tolist() * (data.targets.shape[1] // len(best))
            if len(best) == 1:
                self.alpha_ = self.alpha_.item()
                if not (self.alpha_per_target and data.y.ndim == 2):
                    self.best_score_ = self.best_score_[0]
            self._set(data, path.at(chosen) or coefficients(ridge_for_each(data, chosen)), flat=True)
        return self

    def _left_out(
        self, data: Data, path: RidgePath, alphas: Floats, places: Ints, scoring: dict[str, Any]
    ) -> Floats:
        """The score at each alpha: a row for each target if each gets its own alpha, and else one row."""
        if not alphas[-1]:
            raise LeastwiseError("With cv=None, alphas must be above 0. Remove the zero, or give cv.")
        if len(data.y) < 2:
            raise LeastwiseError("Leaving out a row needs two or more, but n_samples=1.")
        if self.scoring is None and not self.store_cv_results:
            scores = _left_out_squares(data, path, alphas) / -len(data.y)
            return scores if self.alpha_per_target else scores.mean(axis=0)[None]
        residuals = np.concatenate([part for _, part in path.left_out(data, alphas)])
        if self.scoring is None:
            results = residuals**2 * (1.0 if data.weights is None else data.weights[:, None, None])
            scores = -results.mean(axis=0 if self.alpha_per_target else (0, 1)).reshape(-1, len(alphas))
        else:
            results = data.targets[:, :, None] - residuals
            score = partial(check_scoring(self, self.scoring), _Echo(), **scoring)
            each = [(results[:, j], y) for j, y in enumerate(data.targets.T)]
            pairs = each if self.alpha_per_target or data.y.ndim == 1 else [(results, data.targets)]
            scores = np.array([[score(made[..., k], y) for k in range(len(alphas))] for made, y in pairs])
        if self.store_cv_results:
            self.cv_results_ = results[..., places].reshape(*data.y.shape, -1).astype(data.dtype)
        return scores

    def _by_folds(self, validation: Validation, alphas: Floats, scoring: dict[str, Any]) -> Floats:
        """The mean score over the folds."""
        data, scores = validation.data, []
        splits = chain.from_iterable(((folded, split) for split in folded.splits()) for folded in validation)
        for (folded, split), (_, test) in zip(splits, validation.splits, strict=True):
            path = RidgePath.on(folded, split.training())
            if self.scoring is None:
                scores.append(_r2(data, test, split, path, alphas))
                continue
            tested, scorer = data.rows(test), check_scoring(self, self.scoring)
            options = {
                name: np.asarray(values)[test] for name, values in scoring.items() if values is not None
            }
            candidates = map(
                partial(_fitted, data), alphas, path.coefficients(alphas).swapaxes(0, 1), strict=True
            )
            scores.append(np.array([scorer(each, tested.X, tested.y, **options) for each in candidates]))
        return np.mean(scores, axis=0)


class _Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge predictions that are already made."""

    def predict(self, X: Floats) -> Floats:
        return X


def _fitted(data: Data, alpha: float, coef: Floats) -> Ridge:
    ridge = Ridge(alpha, fit_intercept=data.intercept)
    ridge.n_features_in_ = data.X.shape[1]
    ridge._set(data, coef, flat=True)
    return ridge


def _left_out_squares(data: Data, path: RidgePath, alphas: Floats) -> Floats:
    """Their weighted sums: targets × alphas. Several targets share the leverages, in one pass."""
    if data.targets.shape[1] == 1:
        errors = leave_one_out(data.problem, path.tracer, 0, path.strengths(alphas))
        return errors.mean[None] * (data.weight * path.tracer.costs.layout.unit(0) ** 2)
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    return sum(np.tensordot(weights[rows], part**2, 1) for rows, part in path.left_out(data, alphas))  # type: ignore[return-value]


def _r2(data: Data, test: Any, split: Split, path: RidgePath, alphas: Floats) -> Floats:
    """On a fold, averaged over the targets. A constant target scores 0, and a single row NaN."""
    y, weights = data.targets[test].astype(np.float64), None if data.weights is None else data.weights[test]
    totals = split.weight * np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)
    scores, tracer = np.full((len(totals), len(alphas)), 0.0 if len(y) > 1 else np.nan), path.tracer
    for j in np.flatnonzero(totals).tolist():
        trace = tracer.trace(j, path.strengths(alphas))
        squares = split.squares(j, trace.columns, *tracer.working(j, trace))
        scores[j] = 1 - squares * tracer.costs.layout.unit(j) ** 2 / totals[j]
    return scores.mean(axis=0)
