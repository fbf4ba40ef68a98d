"""The pieces of linear regression as a first course writes them.

X holds the features only, a row for each example: the column of ones is added for you, unless
`intercept=False`. θ has the intercept first.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwise.api.fit import fit
from leastwise.api.prepare import Given, prepare
from leastwise.api.sweep import Sweep, sweep_learning_rates
from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.model.bowl import Bowl
from leastwise.options.fit import Treatment
from leastwise.solvers.descent import quadratics
from leastwise.solvers.landscape import Landscape
from leastwise.sources.matrix import as_numbers, check_lengths, is_sparse

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "Surface",
    "Sweep",
    "cost",
    "cost_surface",
    "gradient",
    "hypothesis",
    "normal_equation",
    "sweep_learning_rates",
]

_GRID_POINTS = 101


def hypothesis(theta: Any, X: Any, *, intercept: bool = True) -> Floats:
    """h(x) = θ₀ + θ₁x₁ + … for each row. A θ with a column for each hypothesis gives a column for each.

    >>> hypothesis([-40, 0.25], [2104, 1416]).tolist()
    [486.0, 314.0]
    """
    X = as_numbers("X", np.atleast_1d(X) if np.isscalar(X) else X)
    theta = _parameters(theta, X.shape[1], intercept)
    return theta[0] + X @ theta[1:] if intercept else X @ theta  # type: ignore[no-any-return]


def cost(theta: Any, X: Any, y: Any, *, intercept: bool = True) -> Any:
    """J(θ) = Σ (h(x) − y)² / 2m. A matrix of θ gives a cost for each column.

    >>> cost([0, 0], [1, 2, 3], [1, 2, 3]) == 14 / 6
    True
    """
    errors = _errors(theta, *_examples(X, y), intercept)
    J = (errors * errors).sum(axis=0) / (2 * len(errors))
    return J if errors.ndim == 2 else float(J)


def gradient(theta: Any, X: Any, y: Any, *, intercept: bool = True) -> Floats:
    """∂J/∂θⱼ = Σ (h(x) − y)·xⱼ / m, with x₀ = 1.

    >>> gradient([0, 0], [1, 3], [2, 4]).tolist()
    [-3.0, -7.0]
    """
    X, y = _examples(X, y)
    errors = _errors(theta, X, y, intercept)
    sums = [errors.sum(axis=0)[None], X.T @ errors] if intercept else [X.T @ errors]
    return np.concatenate(sums) / len(errors)  # type: ignore[no-any-return]


def normal_equation(X: Any, y: Any, *, intercept: bool = True) -> Floats:
    """θ = pinv([1 X])·y: of all the θ that fit best the shortest, counting the intercept in its length.

    >>> normal_equation([1, 2, 3], [3, 5, 7]).tolist()
    [1.0, 2.0]
    """
    X, y = _examples(X, y)
    X = X.toarray() if is_sparse(X) else X
    X = np.column_stack([np.ones(len(y), X.dtype), X]) if intercept else X
    return fit(X, y, intercept=False, collinear="min_norm", solver="normal").coef  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Surface:
    """J on a grid: `cost[i]` is at `axes[0][i]`, or `cost[i, j]` at `(axes[0][i], axes[1][j])`."""

    axes: tuple[Floats, ...]
    cost: Floats
    optimum: Floats
    intercept: bool

    def plot(self) -> Figure:
        """The curve for one parameter, or contours for two."""
        from leastwise.present.descent_plots import surface_figure
        from leastwise.present.plots import shown_in_notebooks

        names = [f"θ{'₀₁₂'[k + (not self.intercept)]}" for k in range(len(self.axes))]
        return shown_in_notebooks(surface_figure(self.axes, self.cost, self.optimum, names))


def cost_surface(X: Any, y: Any, *axes: Any, intercept: bool = True) -> Surface:
    """J for a model of one or two parameters, at the values given for each, or around the optimum.

    >>> cost_surface([1, 2, 3], [1, 2, 3], [0, 1, 2], intercept=False).cost.round(4).tolist()
    [2.3333, 0.0, 2.3333]
    """
    X, y = _examples(X, y)
    if not 1 <= (count := X.shape[1] + bool(intercept)) <= 2:
        raise LeastwiseError(
            f"A surface needs one or two parameters, but this model has {count:,}. Give one feature."
        )
    if len(axes) not in (0, count):
        raise LeastwiseError(
            f"The model has {count} parameter{'s' * (count > 1)}: give a list of values for each, or none."
            + " For a line through the origin, pass intercept=False." * bool(intercept)
        )
    (quadratic,) = quadratics(prepare(X, y, Given(intercept=intercept), Treatment()).problem, None)
    landscape, best = Landscape(quadratic, None), fit(X, y, intercept=intercept, collinear="min_norm")
    hessian = landscape.matrix()
    if not axes:
        # Far enough to take in zero, where descent starts, and for J to double.
        spreads = np.sqrt(2 * best.cost * np.linalg.pinv(hessian).diagonal())
        reach = np.maximum(1.5 * abs(best.coef), spreads)
        axes = tuple(
            np.linspace(c - r, c + r, _GRID_POINTS)
            for c, r in zip(best.coef, reach + (reach == 0), strict=True)
        )
    axes = tuple(as_numbers("An axis", axis, 1).astype(np.float64) for axis in axes)
    bowl = Bowl(best.coef, best.cost, np.zeros(count), hessian)
    return Surface(axes, bowl.on_grid(axes), best.coef, bool(intercept))


def _parameters(theta: Any, features: int, intercept: bool) -> Floats:
    count, theta = features + bool(intercept), [theta] if np.isscalar(theta) else theta
    values: Floats = as_numbers("theta", theta).astype(np.float64)
    if np.ndim(theta) == 2 and len(values) != count == values.shape[1]:  # a row for each hypothesis
        values = values.T
    if len(values) != count:
        hint = " If X has its own column of ones, or there is no θ₀, pass intercept=False."
        raise LeastwiseError(
            f"theta has {len(values):,} values, but X has {features:,} column{'s' * (features != 1)}, so "
            f"it needs {count:,}{', intercept first' if intercept else ''}.{hint * (len(values) == features)}"
        )
    return values if np.ndim(theta) == 2 else values[:, 0]


def _examples(X: Any, y: Any) -> tuple[Any, Floats]:
    X, y = as_numbers("X", X), as_numbers("y", y, 1)
    check_lengths({"X": X, "y": y})
    if not len(y):
        raise LeastwiseError("X has no rows. Give at least one example.")
    return X, y


def _errors(theta: Any, X: Any, y: Floats, intercept: bool) -> Floats:
    h = hypothesis(theta, X, intercept=intercept)
    return h - (y if h.ndim == 1 else y[:, None])
