"""`GradientDescentRegressor`."""

from numbers import Integral, Real
from typing import Any, Self

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state

from leastwise.errors import LeastwiseError, quoted
from leastwise.options.descent import GradientDescent
from leastwise.options.fit import Method
from leastwise.sklearn.base import Linear, coefficients, raw_penalty
from leastwise.solvers.choose import solve


class GradientDescentRegressor(Linear, MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares by gradient descent. With the defaults it finds its own rate, and runs to the optimum.

    Args:
        learning_rate, steps, tolerance, momentum, batch_size, scaling: As for `leastwise.GradientDescent`.
        alpha: A ridge penalty, as for `Ridge`.
        fit_intercept: Whether to fit an intercept.
        random_state: For shuffling the rows into batches.

    Attributes:
        coef_, intercept_: In the data's own units, whatever the scaling.
        n_iter_: The steps that were taken.
        history_: The cost and coefficients along the way; for several targets, a list.
    """

    def __init__(
        self,
        learning_rate: float | None = None,
        *,
        steps: int | None = None,
        tolerance: float | None = None,
        momentum: float | None = None,
        batch_size: int | None = None,
        scaling: str | None = "standard",
        alpha: float = 0.0,
        fit_intercept: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.learning_rate, self.steps, self.tolerance = learning_rate, steps, tolerance
        self.momentum, self.batch_size, self.scaling = momentum, batch_size, scaling
        self.alpha, self.fit_intercept, self.random_state = alpha, fit_intercept, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        state = self.random_state
        seed = state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1)
        options = GradientDescent(
            self.learning_rate,
            self.steps,
            self.tolerance,
            None,
            self.momentum,
            self.batch_size,
            int(seed),
            self.scaling,
        )
        with self._fitting(X, y, sample_weight) as data:
            penalty = raw_penalty(self.alpha / data.weight) if self.alpha else None
            solutions = solve(data.problem_with("auto"), Method(options, penalty))
            self._set(data, coefficients(solutions), flat=data.y.ndim == 1)
            histories = [solution.history for solution in solutions if solution.history]
            self.history_ = histories[0] if data.y.ndim == 1 else histories
            self.n_iter_ = max(len(history.cost) - 1 for history in histories)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_arguments(self) -> None:
        """`GradientDescent` checks the others."""
        if not isinstance(self.alpha, Real) or not 0 <= float(self.alpha) < float("inf"):
            raise LeastwiseError(f"alpha must be a number, zero or more, not {quoted(self.alpha)}.")
        if self.fit_intercept not in (True, False):
            raise LeastwiseError(f"fit_intercept must be True or False, not {quoted(self.fit_intercept)}.")
