"""A look at the residuals, taken while the rows are at hand, for the summary's notes and for smearing."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.block import Block
from leastwise.design.formula_design import FormulaDesign
from leastwise.kernels.twofold import rounded
from leastwise.model.response import Transform, transform_of
from leastwise.model.rows import LEVERAGE_ONE, Products
from leastwise.moments.problem import Problem
from leastwise.solvers.solution import Solution

_ALL_ROWS = 30_000  # past this, a pass made only for the notes would be felt, so they come from a sample
_LEVERAGE_CELLS = 3_000_000


@dataclass(frozen=True)
class Checks:
    smearing: tuple[float, ...] = ()
    variance_share: float = 0.0  # the R² of squared residuals on a quadratic in the fitted value
    variance_rows: int = 0
    driver: int = 0  # the row with the largest Cook's distance, counted from 1
    cooks_distance: float = 0.0


type _Partial = tuple[Floats, Floats, tuple[float, int]]


def check_residuals(problem: Problem, solution: Solution) -> Checks | None:
    """Fits on bare arrays are not checked: they are often made by the thousand, and never read."""
    if not isinstance(problem.design, FormulaDesign):
        return None
    transform, rows, sigma = transform_of(solution), solution.census.rows, solution.sigma
    if not (transform or (solution.geometry and sigma > 0)):
        return None
    few = problem.source.in_memory and problem.source.rows <= _ALL_ROWS
    influence = few and solution.geometry is not None and rows * solution.layout.size <= _LEVERAGE_CELLS
    step = partial(_look, Products(solution), transform, sigma, influence, problem.treatment.frequency)
    terms, gram, (distance, driver) = (
        problem.reduce(step, _merge) if few or transform else step(problem.sample)
    )
    share = 0.0
    if np.isfinite(gram).all() and (total := gram[3, 3] - gram[0, 3] ** 2 / gram[0, 0]) > 1e-9 * gram[3, 3]:
        explained = gram[3, :3] @ np.linalg.solve(gram[:3, :3] + 1e-9 * gram[0, 0] * np.eye(3), gram[:3, 3])
        share = float(1 - (gram[3, 3] - explained) / total)
    smearing = tuple((terms / solution.weight).tolist())
    return Checks(smearing, share, int(gram[0, 0]), driver, distance / max(solution.rank, 1))


def _look(
    products: Products,
    transform: Transform | None,
    sigma: float,
    influence: bool,
    frequency: bool,
    block: Block,
) -> _Partial:
    rows, solution = products.on(block), products.solution
    terms, worst = np.zeros(0), (0.0, 0)
    if transform:
        terms = (
            transform.smearing_terms(rows.residuals * solution.layout.unit(solution.target)) @ rows.weights
        )
    with np.errstate(all="ignore"):
        precision = 1.0 if frequency or block.weights is None else block.weights
        lines = np.ones((4, block.rows))
        lines[1] = rounded(rows.centred_fit) / np.sqrt(
            np.float64(solution.explained + solution.rss) / solution.weight
        )
        lines[2] = lines[1] ** 2
        lines[3] = (rows.residuals / sigma) ** 2 * precision
        if influence and block.rows:
            leverage = rows.unit_leverage() * precision
            distances = np.where(leverage < LEVERAGE_ONE, lines[3] * leverage / (1 - leverage) ** 2, 0.0)
            row = int(distances.argmax())
            worst = float(distances[row]), block.batch.start + int(block.positions[row]) + 1
        return terms, lines @ lines.T, worst


def _merge(a: _Partial, b: _Partial) -> _Partial:
    return a[0] + b[0], a[1] + b[1], max(a[2], b[2])
