"""`Lasso` and `ElasticNet`, and the two that choose their own alpha."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.sklearn.base import Linear, checked_alphas, raw_penalty
from leastwise.sklearn.data import Data
from leastwise.sklearn.folds import Validation, routed, traced_coefficients
from leastwise.solvers.costs import Costs
from leastwise.solvers.folded import Folded, read_folded
from leastwise.solvers.lasso import strongest
from leastwise.solvers.tracer import Tracer
from leastwise.solvers.training import POLISHED, Controls
from leastwise.solvers.validation import cross_validate

_LEAST_ALPHA = 1e-15


class _Descending(Linear):
    tol: float
    max_iter: int
    positive: bool
    dual_gap_: Any
    n_iter_: Any

    def _tracer(self, folded: Folded, l1_ratio: float) -> Tracer:
        costs = Costs.of(folded.layout, raw_penalty("cv", l1_ratio, self.positive))
        controls = Controls(float(self.tol), int(self.max_iter or 1000), compiled=True, polished=POLISHED)
        return Tracer(folded.whole, costs, controls)

    def _fit_at(self, data: Data, tracer: Tracer, alpha: float, converged: bool = True) -> None:
        targets, layout = range(data.targets.shape[1]), tracer.costs.layout
        traces = [tracer.trace(target, np.array([alpha], np.float64)) for target in targets]
        self._set(data, [traced_coefficients(tracer, j, traces[j])[0] for j in targets], flat=True)
        gaps = np.array([traces[j].gaps[0] * layout.unit(j) * layout.unit(j) for j in targets], data.dtype)
        sweeps = [max(int(trace.iterations[0]), 1) for trace in traces]
        self.dual_gap_, self.n_iter_ = (gaps[0], sweeps[0]) if len(traces) == 1 else (gaps, sweeps)
        if not (converged and all(trace.converged[0] for trace in traces)):
            warnings.warn(
                f"Objective did not converge in max_iter={self.max_iter} sweeps. Raise max_iter, or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )


class _Given(_Descending):
    alpha: float
    l1_ratio: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        with self._fitting(X, y, sample_weight) as data:
            folded = read_folded(data.problem, raw_penalty(float(self.alpha), self.l1_ratio, self.positive))
            self._fit_at(data, self._tracer(folded, self.l1_ratio), self.alpha)
        return self


class _Searching(_Descending):
    alphas: Any
    eps: float
    cv: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        routes = routed(self, sample_weight, params)
        with self._fitting(X, y, sample_weight, several=False) as data:
            ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0))
            if not (len(ratios) and ((ratios >= 0) & (ratios <= 1)).all()):
                raise LeastwiseError("Each l1_ratio must be from 0 to 1.")
            penalty = raw_penalty("cv", ratios.max(), self.positive)
            validation = Validation.of(data, penalty, self.cv, routes.splitter.split if routes else {})
            whole = validation.whole()
            tracers = [self._tracer(whole, ratio) for ratio in ratios]
            grids = np.array([self._grid(tracer) for tracer in tracers])
            errors, converged = self._errors(validation, ratios, grids)
            ratio, alpha = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
            self.alpha_, self.mse_path_ = grids[ratio, alpha], np.squeeze(errors)
            self.alphas_ = grids if len(grids) > 1 and self._count() else grids[0]
            if hasattr(self, "l1_ratio"):
                self.l1_ratio_ = ratios[ratio]
            self._fit_at(data, tracers[ratio], float(self.alpha_), converged)
        return self

    def _errors(self, validation: Validation, ratios: Floats, grids: Floats) -> tuple[Floats, bool]:
        """The mean squared error for each ratio, alpha and fold."""
        parts, converged = [], True
        for folded in validation:
            found = [
                cross_validate(folded, self._tracer(folded, r), [grid])
                for r, grid in zip(ratios, grids, strict=True)
            ]
            parts.append(np.array([errors[0].by_fold for errors, _ in found]) * folded.layout.unit(0) ** 2)
            converged = converged and all(done for _, done in found)
        return np.concatenate(parts, axis=2), converged

    def _count(self) -> int | None:
        """How many alphas to take from the data; None if they are given. Older versions have `n_alphas`."""
        if self.alphas is None or isinstance(self.alphas, str):
            count = getattr(self, "n_alphas", None)
            return int(count) if isinstance(count, Integral) else 100
        return int(self.alphas) if isinstance(self.alphas, Integral) else None

    def _grid(self, tracer: Tracer) -> Floats:
        if (count := self._count()) is None:
            return np.sort(checked_alphas(self.alphas))[::-1]
        if not tracer.costs.penalty.l1_ratio:
            raise LeastwiseError("With l1_ratio=0, no alpha makes every slope zero. Give a list as alphas.")
        top = strongest(tracer.training, 0, tracer.costs.on(tracer.training.scale, 0), tracer.controls)
        return np.geomspace(top, top * self.eps, count) if top > 0 else np.full(count, _LEAST_ALPHA)


class ElasticNet(_Given, linear_model.ElasticNet):  # type: ignore[misc]
    """Minimises ‖y − Xw‖²/2n + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)/2·‖w‖²), as scikit-learn's does."""


class Lasso(_Given, linear_model.Lasso):  # type: ignore[misc]
    """Minimises ‖y − Xw‖²/2n + alpha·‖w‖₁, with scikit-learn's arguments."""


class ElasticNetCV(_Searching, linear_model.ElasticNetCV):  # type: ignore[misc]
    """An `ElasticNet` whose alpha and l1_ratio are cross-validated, with scikit-learn's arguments."""


class LassoCV(_Searching, linear_model.LassoCV):  # type: ignore[misc]
    """A `Lasso` whose alpha is cross-validated, with scikit-learn's arguments."""
