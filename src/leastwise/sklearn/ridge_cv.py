"""`RidgeCV`."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.kernels.gram import chunks, shifted
from leastwise.options.penalty import Penalty
from leastwise.sklearn.base import Linear, coefficients, raw_penalty
from leastwise.sklearn.data import Data
from leastwise.sklearn.folds import Validation, routed, traced_coefficients
from leastwise.sklearn.lasso import checked_alphas
from leastwise.sklearn.linear import Ridge, ridge_for_each
from leastwise.solvers.costs import Costs
from leastwise.solvers.folded import Folded, Split, read_folded
from leastwise.solvers.lasso import Effort
from leastwise.solvers.ridge import HARD
from leastwise.solvers.tracer import Tracer
from leastwise.solvers.training import GramTraining, Training
from leastwise.solvers.validation import leave_one_out

_PENALTY = raw_penalty("cv")
_EFFORT = Effort(Penalty.tolerance, Penalty.max_iterations, compiled=True)
_CHUNK_CELLS = 2**17

Scorer = Callable[[Any, Any, Any], float]


class RidgeCV(Linear, linear_model.RidgeCV):  # type: ignore[misc]
    """A `Ridge` whose alpha is chosen by leaving out each row, or by `cv`. Takes scikit-learn's arguments."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        routes = routed(self, sample_weight, params)
        with self._fitting(X, y, sample_weight) as data:
            given = checked_alphas(self.alphas)
            rising, places = np.unique(given, return_inverse=True)
            alphas, places = rising[::-1], len(rising) - 1 - places
            scoring = (
                routes.scorer.score
                if routes
                else {}
                if data.weights is None
                else {"sample_weight": data.weights}
            )
            if self.cv is None:
                whole = read_folded(data.problem, _PENALTY)
                tracer = _tracer(whole, whole.whole)
                scores = self._left_out(data, tracer, alphas, places, scoring)[:, places]
            else:
                if self.store_cv_results or self.alpha_per_target:
                    raise LeastwiseError(
                        "store_cv_results and alpha_per_target are incompatible with cv!=None."
                    )
                validation = Validation.of(data, _PENALTY, self.cv, routes.splitter.split if routes else {})
                whole = validation.whole()
                tracer = _tracer(whole, whole.whole)
                scores = self._by_folds(validation, alphas, scoring)[None, places]
            best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=1)
            self.alpha_, self.best_score_ = given[best], scores[np.arange(len(best)), best]
            chosen = np.broadcast_to(self.alpha_, data.targets.shape[1]).tolist()
            if len(best) == 1:
                self.alpha_ = self.alpha_.item()
                if not (self.alpha_per_target and data.y.ndim == 2):
                    self.best_score_ = self.best_score_[0]
            self._set(data, _final(data, tracer, chosen), flat=True)
        return self

    def _left_out(
        self, data: Data, tracer: Tracer, alphas: Floats, places: Any, scoring: dict[str, Any]
    ) -> Floats:
        """The score at each alpha: a row for each target if each gets its own alpha, and else one row."""
        if not alphas[-1]:
            raise LeastwiseError("With cv=None, alphas must be above 0. Remove the zero, or give cv.")
        if len(data.y) < 2:
            raise LeastwiseError("Leaving out a row needs two or more, but n_samples=1.")
        layout, strengths, targets = tracer.costs.layout, alphas / data.weight, range(data.targets.shape[1])
        weights = np.ones(1) if data.weights is None else data.weights
        if self.scoring is None and not self.store_cv_results:
            means = [
                leave_one_out(data.problem, tracer, j, strengths).mean * layout.unit(j) ** 2 for j in targets
            ]
            scores = np.array(means) * (-data.weight / len(data.y))
            return scores if self.alpha_per_target else scores.mean(axis=0)[None]
        residuals = np.stack([_left_out_residuals(data, tracer, j, strengths) for j in targets], axis=1)
        if self.scoring is None:
            results = residuals**2 * weights[:, None, None]
            scores = -results.mean(axis=0 if self.alpha_per_target else (0, 1)).reshape(-1, len(alphas))
        else:
            results = data.targets[:, :, None] - residuals
            score = partial(check_scoring(self, self.scoring), _Echo(), **scoring)
            each = [(results[:, j], data.targets[:, j]) for j in targets]
            pairs = each if self.alpha_per_target or data.y.ndim == 1 else [(results, data.targets)]
            scores = np.array([[score(made[..., k], y) for k in range(len(alphas))] for made, y in pairs])
        if self.store_cv_results:
            self.cv_results_ = results[..., places].reshape(*data.y.shape, -1).astype(data.dtype)
        return scores

    def _by_folds(self, validation: Validation, alphas: Floats, scoring: dict[str, Any]) -> Floats:
        """The mean score over the folds. alpha is set against a sum over rows, so its strength differs by fold."""
        data, scores = validation.data, []
        splits = chain.from_iterable(((folded, split) for split in folded.splits()) for folded in validation)
        for (folded, split), (_, test) in zip(splits, validation.splits, strict=True):
            tracer = _tracer(folded, split.training())
            strengths = alphas / tracer.training.scale.weight
            if self.scoring is None:
                scores.append(_r2(data, test, split, tracer, strengths))
                continue
            tested, scorer = data.rows(test), check_scoring(self, self.scoring)
            options = {
                name: None if values is None else np.asarray(values)[test] for name, values in scoring.items()
            }
            fits = [
                traced_coefficients(tracer, j, tracer.trace(j, strengths))
                for j in range(data.targets.shape[1])
            ]
            candidates = map(partial(_fitted, data), alphas, np.stack(fits, axis=1))
            scores.append(np.array([scorer(each, tested.X, tested.y, **options) for each in candidates]))
        return np.mean(scores, axis=0)  # type: ignore[no-any-return]


class _Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge predictions that are already made."""

    def predict(self, X: Floats) -> Floats:
        return X


def _tracer(folded: Folded, training: Training) -> Tracer:
    return Tracer(training, Costs.of(folded.layout, _PENALTY), _EFFORT)


def _fitted(data: Data, alpha: float, coef: Floats) -> Ridge:
    ridge = Ridge(alpha, fit_intercept=data.intercept)
    ridge.n_features_in_ = data.X.shape[1]
    ridge._set(data, coef, flat=True)
    return ridge


def _final(data: Data, tracer: Tracer, alphas: list[float]) -> list[Floats]:
    """From the sums in hand, unless the problem is so hard that they would lose digits."""
    strengths = [np.array([alpha / data.weight]) for alpha in alphas]
    if isinstance(tracer.training, GramTraining) and any(
        tracer.spectra(s)[0].condition > HARD for s in strengths
    ):
        return coefficients(ridge_for_each(data, alphas))
    return [traced_coefficients(tracer, j, tracer.trace(j, own))[0] for j, own in enumerate(strengths)]


def _r2(data: Data, test: Any, split: Split, tracer: Tracer, strengths: Floats) -> Floats:
    """On a fold, averaged over the targets. As in scikit-learn, a constant target scores 0, and one row NaN."""
    y, weights = data.targets[test].astype(np.float64), None if data.weights is None else data.weights[test]
    totals = split.weight * np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)
    scores = np.full((len(totals), len(strengths)), 0.0 if len(y) > 1 else np.nan)
    for j in np.flatnonzero(totals).tolist():
        trace = tracer.trace(j, strengths)
        squares = split.squares(j, trace.columns, *tracer.working(j, trace))
        scores[j] = 1 - squares * tracer.costs.layout.unit(j) ** 2 / totals[j]
    return scores.mean(axis=0)  # type: ignore[no-any-return]


def _left_out_residuals(data: Data, tracer: Tracer, target: int, strengths: Floats) -> Floats:
    """Rows × strengths. A row with no weight was never in the fit, so it has its plain residual."""
    layout, scale = tracer.costs.layout, tracer.training.scale
    coef = traced_coefficients(tracer, target, tracer.trace(target, strengths))
    residuals = data.targets[:, [target]] - data.X @ coef[:, layout.bases :].T - layout.bases * coef[:, 0]
    shares = (np.ones(len(data.y)) if data.weights is None else data.weights) / data.weight
    if tracer.dual:
        used = shares > 0
        residuals[used] = (
            tracer.dual.left_out(target, strengths).T * layout.unit(target) / shares[used, None] ** 0.5
        )
        return residuals  # type: ignore[no-any-return]
    if not isinstance(tracer.training, GramTraining):
        raise LeastwiseError("There are too many rows and columns to leave out each row. Give cv.")
    scales = 1.0 if layout.scales is None else layout.scales
    means = (layout.shift + scale.means)[: layout.size] / scales
    X = data.X if isinstance(data.X, np.ndarray) else data.X.tocsr()
    for rows in chunks(len(shares), max(_CHUNK_CELLS // layout.size, 64)):
        lines = shifted([X], means, rows)[1:].T * (scales * scale.units)
        spread = np.hstack([(lines @ each.basis) ** 2 @ each.gains.T for each in tracer.spectra(strengths)])
        residuals[rows] /= 1 - shares[rows, None] * (layout.bases + spread)
    return residuals  # type: ignore[no-any-return]
