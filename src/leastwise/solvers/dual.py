"""More columns than rows: the smallest slopes that fit, from the rows × rows matrix X·Xᵀ."""

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.block import Block
from leastwise.kernels.gram import shifted
from leastwise.moments.problem import Problem
from leastwise.solvers.solution import Solution

_CONDITION = 1e8  # of X·Xᵀ; past it, one round of refinement is not enough


def solve_dual(problem: Problem, reason: str) -> list[Solution]:
    """For dense columns only. It holds one centred copy of X."""
    survey = problem.survey()
    layout, n = survey.layout, survey.layout.size

    def columns(block: Block) -> tuple[Floats, Floats]:
        Z = shifted([*block.features, *block.targets], layout.shift, slice(0, block.rows))[1:]
        return Z, np.ones(block.rows) if block.weights is None else block.weights

    parts = list(problem.map(columns))
    Z, weights = (
        np.concatenate(part, axis=-1) if len(part) > 1 else part[0] for part in zip(*parts, strict=True)
    )
    means = Z @ weights / weights.sum() * layout.bases
    Z -= means[:, None]
    Z *= np.sqrt(weights)
    X, y = Z[:n].T, Z[n:].T
    theta, singular = _smallest(X, y, layout.bases)
    base = (means[n:] - means[:n] @ theta)[None][: layout.bases]
    coef, totals = layout.coefficients(base, theta), (y * y).sum(axis=0)
    rss = ((y - X @ theta) ** 2).sum(axis=0)
    return [
        Solution(
            layout,
            survey.moments.census,
            j,
            coef[:, j],
            theta[:, j],
            base[:, j],
            float(rss[j]),
            float(totals[j] - rss[j]),
            float(weights.sum()),
            "normal",
            reason,
            singular=singular,
        )
        for j in range(y.shape[1])
    ]


def _smallest(X: Floats, y: Floats, centred: int) -> tuple[Floats, Floats]:
    """The solution, and the singular values of X that are not zero."""
    with np.errstate(all="ignore"):
        products = X @ X.T
    if np.isfinite(products).all():
        values, vectors = np.linalg.eigh(products)
        values, vectors = values[centred:], vectors[:, centred:]  # centring makes one eigenvalue zero
        if len(values) and values[0] > values[-1] / _CONDITION:
            theta = np.zeros((X.shape[1], y.shape[1]))
            for _ in range(2):
                theta += X.T @ (vectors @ (vectors.T @ (y - X @ theta) / values[:, None]))
            return theta, np.sqrt(values[::-1])
    solution, _, rank, singular = np.linalg.lstsq(X, y)
    return solution, singular[:rank]
