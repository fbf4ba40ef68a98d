"""`LinearRegression` and `Ridge`, which can also learn a batch at a time."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from leastwise.api.model import Model
from leastwise.api.several import Models
from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError, LeastwiseWarning
from leastwise.model.conclude import settled
from leastwise.moments.census import Census
from leastwise.moments.problem import Pass
from leastwise.moments.running import Running, Summariser
from leastwise.moments.storage import Storage
from leastwise.options.fit import Method
from leastwise.sklearn.base import Linear, coefficients, raw_penalty
from leastwise.sklearn.data import Data
from leastwise.sklearn.ridge_path import RidgePath
from leastwise.solvers.choose import solve
from leastwise.solvers.dual import solve_dual
from leastwise.solvers.effort import Shape
from leastwise.solvers.running import running_ridge, solve_running
from leastwise.solvers.solution import Solution

if TYPE_CHECKING:
    import polars as pl

_KEPT_COLUMNS = 500  # `fit` keeps the sums for `partial_fit` up to here, where they take 2 MB
_DUAL_COLUMNS = 400  # past this, wide data goes to the dual of its own accord
_SPARSE_COLUMNS = 400  # past this, conjugate gradients are tried first
_FEW_TARGETS = 4
_DIRECT_SECONDS = 1.0  # a dense ridge that would take longer is left to the automatic choice
_USUAL_SHARE = 0.1  # of the steps that an estimate for conjugate gradients allows
_SOLVERS = {"normal": "cholesky", "cg": "sparse_cg"}


def _unconstrained(estimator: Any) -> bool:
    return not estimator.positive


class _Growing(Linear):
    """Keeps the sums of the rows so far."""

    _sums: Running | tuple[Pass, Storage] | None

    @available_if(_unconstrained)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is the fit on all the rows so far, not a step towards it."""
        first = not hasattr(self, "coef_")
        with self._fitting(X, y, sample_weight, reset=first) as data:
            running = self._extended(data, first)
            self._solve_sums(data, running)
            self._sums = running
        return self

    def _solve_sums(self, data: Data, running: Running) -> None:
        raise NotImplementedError

    def _keep(self, data: Data) -> None:
        found = data.problem.made() if data.X.shape[1] <= _KEPT_COLUMNS else None
        self._sums = None if found is None else (found, Storage.of(data.problem.sample, spelled=False))

    def _extended(self, data: Data, first: bool) -> Running:
        sums, problem = Running(Census()) if first else self._sums, data.problem
        if sums is None:
            raise LeastwiseError(
                "fit kept no sums for data this wide, so partial_fit cannot go on from it. Use "
                "partial_fit for the first batch too."
            )
        running = sums if isinstance(sums, Running) else Running.after(*sums)
        design = problem.design if running.based is None else running.based.design
        if (len(design.targets), design.intercept) != (len(problem.design.targets), data.intercept):
            raise LeastwiseError(
                "The number of targets, or fit_intercept, has changed since the first batch. Start again."
            )
        return Summariser(design, problem.treatment).extend(running, problem.source)


class LinearRegression(_Growing, linear_model.LinearRegression):  # type: ignore[misc]
    """Ordinary least squares, with the smallest slopes where the columns are collinear.

    Takes the arguments of scikit-learn's, and adds `summary`, `model_` and `partial_fit`.

    >>> LinearRegression().fit([[1], [2], [3]], [3, 5, 7]).coef_.tolist()
    [2.0]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(X, y, sample_weight) as data:
            self._conclude(data, ridge_solutions(data, 0.0, self.positive))
            self._keep(data)
        return self

    @property
    def model_(self) -> Any:
        """The fit as a `Model`, for intervals, tests and diagnostics; for several targets, `Models`."""
        check_is_fitted(self)
        models = tuple(Model(settled(solution), self._treatment) for solution in self._solutions)
        return models[0] if len(models) == 1 else Models(models)

    def summary(self, level: float = 0.95) -> pl.DataFrame:
        """term, estimate, stderr, t, p, lower, upper; and first, for several targets, target."""
        import polars as pl

        model = self.model_
        (model if isinstance(model, Model) else model[0]).geometry("a summary")
        names = dict(zip(model.names[::-1], getattr(self, "feature_names_in_", [])[::-1], strict=False))
        table: pl.DataFrame = model.table(level)
        return table.with_columns(pl.col("term").replace(names)) if names else table

    @property
    def rank_(self) -> int:
        """Of X, once centred."""
        check_is_fitted(self)
        geometry = self._solutions[0].geometry
        return len(self._nonzero_singular() if geometry is None else geometry.kept)

    @property
    def singular_(self) -> Floats:
        """The singular values of X, once centred and weighted. They are worked out when asked for."""
        check_is_fitted(self)
        values, solution = self._nonzero_singular(), self._solutions[0]
        count = min(solution.census.rows + solution.census.weightless, self.n_features_in_)
        return np.pad(values, (0, count - len(values))).astype(self.coef_.dtype)

    def _nonzero_singular(self) -> Floats:
        solution = settled(self._solutions[0])
        if (geometry := solution.geometry) is not None:
            return 1 / np.linalg.svdvals(geometry.raw)[::-1]
        if solution.singular is None:
            raise AttributeError(
                "rank_ and singular_ are not known with positive=True, or after an iterative fit."
            )
        return solution.singular

    def _solve_sums(self, data: Data, running: Running) -> None:
        self._conclude(data, solve_running(running, "min_norm"))

    def _conclude(self, data: Data, solutions: list[Solution]) -> None:
        self._set(data, coefficients(solutions), flat=data.y.ndim == 1)
        self._solutions, self._treatment = solutions, data.problem.treatment


class Ridge(_Growing, linear_model.Ridge):  # type: ignore[misc]
    """Minimises ‖y − Xw‖² + alpha·‖w‖². Takes the arguments of scikit-learn's, and adds `partial_fit`.

    >>> Ridge(alpha=2.0).fit([[1], [2], [3]], [3, 5, 7]).coef_.round(9).tolist()
    [1.0]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(X, y, sample_weight) as data:
            alphas = self._alphas(data)
            quick = _is_direct(data) and min(alphas) > 0 and not self.positive
            coef = RidgePath.of(data).at(alphas) if quick else None
            solver, steps = "normal", [1] * len(alphas)
            if coef is None:
                solutions = ridge_for_each(data, alphas, self.positive)
                coef, solver = coefficients(solutions), solutions[0].solver
                steps = [len(each.history.cost) - 1 if each.history else 1 for each in solutions]
            self._set(data, coef, flat=True)
            self.solver_, self.n_iter_ = _SOLVERS.get(solver, solver), np.array(steps)
            self._keep(data)
        return self

    def _solve_sums(self, data: Data, running: Running) -> None:
        alphas = self._alphas(data)
        found = {alpha: running_ridge(running, alpha) for alpha in set(alphas)}
        self._set(data, [found[alpha][target] for target, alpha in enumerate(alphas)], flat=True)
        self.solver_, self.n_iter_ = "cholesky", np.ones(len(alphas), int)

    def _alphas(self, data: Data) -> list[float]:
        alphas, count = np.asarray(self.alpha, np.float64).ravel().tolist(), data.targets.shape[1]
        if len(alphas) not in (1, count) or not all(0 <= alpha < np.inf for alpha in alphas):
            raise LeastwiseError(
                f"alpha must be a number, zero or more, or one for each of the {count} targets."
            )
        return alphas * (count // len(alphas))  # type: ignore[no-any-return]


def _is_direct(data: Data) -> bool:
    """Whether ridge is sure to be solved directly, so that the general route can be skipped."""
    if data.X.shape[1] <= _SPARSE_COLUMNS:
        return True
    if not isinstance(data.X, np.ndarray):
        return False
    shape = Shape.of(data.problem)
    return (shape.dual if shape.columns > shape.rows else shape.normal).seconds <= _DIRECT_SECONDS


def _suits_gradients(data: Data) -> bool:
    """Each target takes its own steps, whereas they would share a direct solve."""
    shape, targets = Shape.of(data.problem), len(data.targets.T)
    return targets <= _FEW_TARGETS or targets * _USUAL_SHARE * shape.cg.seconds < shape.normal.seconds


def ridge_solutions(data: Data, alpha: float, positive: bool = False) -> list[Solution]:
    """On wide or large sparse data, a solver with no standard errors is tried first: it is far quicker."""
    penalty = raw_penalty(alpha / data.weight, 0.0, positive) if alpha or positive else None
    (rows, columns), dense = data.X.shape, isinstance(data.X, np.ndarray)
    if dense and penalty is None and 2 < rows <= columns <= _DUAL_COLUMNS:
        solutions = solve_dual(data.problem, "more columns than rows, so the smallest slopes that fit")
        values = solutions[0].singular
        if values is not None and len(values) == rows - data.intercept and values[0] < 1e4 * values[-1]:
            return solutions
    if columns > _SPARSE_COLUMNS and not (dense or positive) and _suits_gradients(data):
        with warnings.catch_warnings(action="ignore", category=LeastwiseWarning):
            solutions = solve(data.problem, Method("cg", penalty))
        if all(solution.converged for solution in solutions):
            return solutions
    return solve(data.problem, Method(penalty=penalty))


def ridge_for_each(data: Data, alphas: list[float], positive: bool = False) -> list[Solution]:
    """With an alpha for each target."""
    found = {alpha: ridge_solutions(data, alpha, positive) for alpha in set(alphas)}
    return [found[alpha][target] for target, alpha in enumerate(alphas)]
