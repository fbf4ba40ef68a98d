"""`lw.fit`."""

from typing import Any

from leastwise.api.model import Model
from leastwise.api.prepare import Given, prepare
from leastwise.api.several import Models
from leastwise.model.conclude import conclude
from leastwise.options.descent import GradientDescent
from leastwise.options.fit import Method, Treatment
from leastwise.options.penalty import Penalty
from leastwise.solvers.choose import solve


def fit(
    formula: Any,
    data: Any = None,
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_kind: str = "precision",
    missing: str = "drop",
    collinear: str = "auto",
    se: str = "classical",
    cluster: Any = None,
    solver: str | GradientDescent = "auto",
    penalty: Penalty | None = None,
    client: Any = None,
) -> Any:
    """Fit by least squares: `fit(formula, data)`, or `fit(X, y)`.

    >>> model = fit("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 7]})
    >>> model.coef.tolist()
    [1.0, 2.0]

    Args:
        formula: A formula such as "log(price) ~ size + city"; or X: an array, a frame or a sparse matrix.
        data: A path, a glob, `read(...)`, a frame, an Arrow table or a dict; or, after X, the target y.
        intercept: Whether to add a column of ones.
        weights: A column's name, or a value for each row.
        weight_kind: "precision" (inverse variances) or "frequency" (counts of identical rows).
        missing: "drop" the row, raise an "error", or "fill" with the median or a "(missing)" level.
        collinear: "drop" later columns as R does, give the "min_norm" slopes, or raise an "error". "auto"
            drops, except on arrays with no more rows than columns.
        se: "classical", or the robust "HC0", "HC1", "HC2" or "HC3".
        cluster: A column's name or a value for each row, or a list of two such.
        solver: "auto", "normal", "cg", "gd", "sgd" or a `GradientDescent`.
        penalty: From `ridge`, `lasso` or `elastic_net`.
        client: A `dask.distributed.Client`, whose workers then read the files or partitions.

    Returns:
        A `Model`; for a y with several columns, `Models`.
    """
    method, treatment = Method(solver, penalty), Treatment(None, weight_kind, missing, collinear, se)
    prepared = prepare(
        formula, data, Given(weights, cluster, intercept, method.coding, client=client), treatment
    )
    solutions = solve(prepared.problem, method)
    models = [conclude(Model, prepared.problem, solution, prepared.provenance()) for solution in solutions]
    return Models(tuple(models)) if prepared.several else models[0]
