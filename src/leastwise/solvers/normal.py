"""The normal equation, XᵀX·θ = Xᵀy: by Cholesky in float64 where a bound allows, else in double-double."""

from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.layout import Layout
from leastwise.errors import warn
from leastwise.kernels.eliminate import eliminate
from leastwise.kernels.twofold import Real, Twofold, rearranged, rounded
from leastwise.moments.problem import Pass, Problem
from leastwise.moments.storage import Storage
from leastwise.moments.system import System
from leastwise.solvers.accuracy import PROMISE, SMALL_DATA_PROMISE, Accuracy, assess
from leastwise.solvers.aliasing import decimal_noise, resolve, storage_noise
from leastwise.solvers.solution import Geometry, Solution

_SMALL_CELLS = 5000
_CHEAP_PRECISE_COLUMNS = 60  # up to here, double-double sums cost less than parsing a file does
_OFTEN_PRECISE_ROWS = 2_000_000  # standard errors shrink with the rows, and the promise with them
NEAR = 1e-7  # with less than this left of it, a column may repeat others but for its written decimals


@dataclass(frozen=True, slots=True)
class Factors:
    """C⁻¹ = root·rootᵀ over the kept columns; effects = rootᵀ·Xᵀy; theta = root·effects."""

    root: Real
    effects: Floats
    theta: Real
    rss: Floats
    kept: Ints
    null: Twofold | None = None  # a column for each dependent one: itself less its regression on earlier ones


def solve_normal(problem: Problem, collinear: str, reason: str) -> list[Solution]:
    solutions = None if starts_precise(problem) else solve_quickly(problem, collinear, reason)
    return solutions or solve_precisely(problem.moments(precise=True), problem, collinear, reason)


def starts_precise(problem: Problem) -> bool:
    """Whether the first pass is made in double-double, to save a second."""
    design, source = problem.design, problem.source
    if not isinstance(design, FormulaDesign) or not problem.compiled or design.dense > _CHEAP_PRECISE_COLUMNS:
        return False
    splines = any("knots" in learned for learned in design.vocabulary.learned.values())
    return not source.in_memory or (splines and source.rows > _OFTEN_PRECISE_ROWS)


def solve_quickly(problem: Problem, collinear: str, reason: str) -> list[Solution] | None:
    """In float64; None where that would not keep the promise."""
    found = problem.moments(precise=False)
    layout = found.layout.absorbing()
    system = System.of(found.moments, layout)
    factors = cholesky(system, layout.size)
    # A column is dependent if the noise in its regression on the others reaches its residual.
    if not factors or np.count_nonzero(
        storage_noise(system, layout, problem.sample) @ abs(factors.root) >= 0.5
    ):
        return None
    solutions, accuracy = _finish(found, layout, system, factors, collinear, reason)
    return (
        solutions
        if accuracy.meets(SMALL_DATA_PROMISE if problem.cells <= _SMALL_CELLS else PROMISE)
        else None
    )


def solve_precisely(found: Pass, problem: Problem, collinear: str, reason: str) -> list[Solution]:
    solutions, shortfall = solve_moments(found, problem.sample, collinear, reason)
    if shortfall:
        warn(shortfall)
    return solutions


def solve_moments(
    found: Pass, sample: Block | Storage, collinear: str, reason: str, system: System | None = None
) -> tuple[list[Solution], str | None]:
    """From double-double moments, or a system made of them; and what to say if the promise is not kept."""
    layout = found.layout.absorbing()
    system = system or System.of(found.moments, layout)
    noise = storage_noise(system, layout, sample)
    factors = _eliminate(system, noise, found.request.tier.compiled)
    norms = np.sqrt(abs(rounded(system.gram).diagonal()[: layout.size]))
    if (norms[factors.kept] * factors.root.high[factors.kept].diagonal() > 1 / NEAR).any():
        written = decimal_noise(system, layout, sample)
        noise = np.where(written <= NEAR * norms, np.maximum(noise, written), noise)
        factors = _eliminate(system, noise, found.request.tier.compiled)
    solutions, accuracy = _finish(found, layout, system, factors, collinear, reason, noise)
    return solutions, None if accuracy.meets(PROMISE) else accuracy.shortfall()


def cholesky(system: System, n: int) -> Factors | None:
    """None where the matrix is singular, or nearly so."""
    try:
        with np.errstate(all="raise", under="ignore"):
            root = triangular_inverse(np.linalg.cholesky(system.gram[:n, :n]).T)
            effects = root.T @ system.gram[:n, n:]
            rss = system.gram.diagonal()[n:] - (effects * effects).sum(axis=0)
            return Factors(root, effects, root @ effects, rss, np.arange(n))
    except np.linalg.LinAlgError, FloatingPointError:
        return None


def triangular_inverse(upper: Floats) -> Floats:
    """Of a triangular matrix, by halves. SciPy has this, but its BLAS would fight NumPy's for the cores."""
    if len(upper) <= 48:
        return np.linalg.inv(upper)
    half, inverse = len(upper) // 2, np.zeros(upper.shape)
    inverse[:half, :half], inverse[half:, half:] = (
        triangular_inverse(upper[:half, :half]),
        triangular_inverse(upper[half:, half:]),
    )
    inverse[:half, half:] = -(inverse[:half, :half] @ upper[:half, half:]) @ inverse[half:, half:]
    return inverse


def _eliminate(system: System, noise: Floats, compiled: bool) -> Factors:
    n = len(noise)
    stack, keeps = eliminate(system.gram[None], noise[None], compiled)
    work, kept = stack[0], np.flatnonzero(keeps[0])
    residuals = rearranged(lambda part: np.tril(part[:n, :n], -1), work) + np.eye(n)
    norms = work[kept, kept].sqrt()[:, None]
    effects = (work[kept, n:] / norms).high
    null = None if keeps.all() else residuals[~keeps[0]].T
    return Factors(
        (residuals[kept] / norms).T, effects, -work[n:, :n].T, work.high.diagonal()[n:], kept, null
    )


def _finish(
    found: Pass,
    layout: Layout,
    system: System,
    factors: Factors,
    collinear: str,
    reason: str,
    noise: Floats | None = None,
) -> tuple[list[Solution], Accuracy]:
    n, census = layout.size, found.moments.census
    theta, root, dependencies = factors.theta, factors.root, None
    shown_theta, shown_root = theta, root
    if factors.null is not None and noise is not None:
        dependencies, move = resolve(layout, system, factors.null, factors.kept, noise, collinear)
        shown_theta, shown_root = move(theta), move(root)
        if not dependencies.dropped:
            theta, root = shown_theta, shown_root
    means, targets = system.means[:, :n], system.means[:, n:]
    base = targets - means @ theta
    coef = layout.coefficients(base if shown_theta is theta else targets - means @ shown_theta, shown_theta)
    raw_root = layout.raw(shown_root)
    zero = layout.zero if isinstance(root, Twofold) else rounded(layout.zero)
    geometry = Geometry(
        rounded(system.totals),
        means,
        root,
        None if raw_root is root else rounded(raw_root),
        rounded((zero - means[0]) @ shown_root) if layout.bases else np.zeros(root.shape[1]),
        factors.kept,
        dependencies,
    )
    error = found.request.tier.error(census.rows)
    accuracy = assess(layout, system, geometry, rounded(theta), coef, factors.rss, census.rows, error)
    explained = (factors.effects * factors.effects).sum(axis=0) + system.between(layout)
    solver = "normal"
    reason += ", in double-double" if found.request.tier.precise else ""
    solutions = [
        Solution(
            layout,
            census,
            j,
            accuracy.coef[:, j],
            theta[:, j],
            base[:, j],
            float(accuracy.rss[j]),
            float(explained[j]),
            system.weight,
            solver,
            reason,
            digits=accuracy.digits(j),
            geometry=geometry,
            effects=factors.effects[:, j],
        )
        for j in range(coef.shape[1])
    ]
    return solutions, accuracy
