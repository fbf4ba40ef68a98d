"""Conjugate gradients on the normal equation, with a Jacobi preconditioner and no Gram matrix."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import warn
from leastwise.kernels.threads import single_blas_thread
from leastwise.kernels.vectors import in_runs
from leastwise.moments.problem import Problem
from leastwise.options.penalty import Penalty
from leastwise.progress import progress
from leastwise.solvers.gauge import CONVERGED, how_far
from leastwise.solvers.history import History, costs_ending
from leastwise.solvers.quadratic import Quadratic
from leastwise.solvers.solution import Solution

MOST_STEPS = 10_000
_TOLERANCE = 1e-7  # on the relative distance from the optimum; the cost is then right to about its square
_CHEAP_TOLERANCE, _CHEAP_ENTRIES = 1e-11, 4_000_000
_EVEN = 30  # diagonal entries up to this many times their mean do little harm


@dataclass
class _Lanczos:
    """The steps' own coefficients make a tridiagonal matrix, whose eigenvalues approach the Hessian's."""

    diagonal: list[float] = field(default_factory=list)
    beside: list[float] = field(default_factory=list)
    carried: float = 0.0

    def add(self, alpha: float, beta: float) -> None:
        self.diagonal.append(1 / alpha + self.carried)
        self.beside.append(math.sqrt(beta) / alpha)
        self.carried = beta / alpha

    def least(self) -> float:
        from scipy.linalg import eigvalsh_tridiagonal

        if len(self.diagonal) < 2:
            return min([1.0, *self.diagonal])
        least = eigvalsh_tridiagonal(self.diagonal, self.beside[:-1], select="i", select_range=(0, 0))
        return min(max(float(least[0]), 1e-17), 1.0)


@dataclass(frozen=True)
class Equations:
    """H·θ = cross, where H is a covariance matrix plus any ridge."""

    product: Callable[[Floats], Floats]
    cross: Floats
    diagonal: (
        Floats  # the preconditioner, in whose norm distances are measured; zero for a column to leave out
    )
    spread: float  # the target's standard deviation
    rows: int

    @cached_property
    def inverse(self) -> Floats:
        return np.divide(1.0, self.diagonal, out=np.zeros(len(self.cross)), where=self.diagonal > 0)

    def size(self, square: float) -> float:
        """What distances are relative to, given the square of θ's length."""
        return max(math.sqrt(square), 1e-3 * self.spread)


def minimise(
    equations: Equations, theta: Floats, residual: Floats, tolerance: float, most: int, least: float = 1.0
) -> tuple[list[float], float]:
    """Improve θ and its residual in place. `least` is the least eigenvalue that is known of so far.

    Returns the fall in the cost at each step, and that eigenvalue as it then stands.
    """
    diagonal, inverse = equations.diagonal, equations.inverse
    direction = inverse * residual
    square, first = float(residual @ direction), float(inverse @ equations.cross**2)
    size, lanczos, falls = equations.size(float(diagonal @ theta**2)), _Lanczos(), list[float]()
    # Below this share the residual is rounding, and chasing it would run off along any collinear columns.
    noise, floor = 2e-16 * (4 + math.sqrt(equations.rows) / 4), math.sqrt(first) + equations.spread
    with progress("Conjugate gradients") as report:
        while len(falls) < most and math.sqrt(square) > noise * (floor + size):
            if math.sqrt(square) <= tolerance * least * size:  # the least eigenvalue only ever falls
                least = min(least, lanczos.least())
                if math.sqrt(square) <= tolerance * least * size:
                    return falls, least
            share = math.log(math.sqrt(square) / floor) / math.log(min(tolerance * least, 0.5))
            report(max(share, len(falls) / most))
            product = equations.product(direction)
            if (curvature := float(direction @ product)) <= 0:
                break
            alpha = square / curvature
            falls.append(alpha * square / 2)
            previous, square, length = square, 0.0, 0.0
            for x, r, p, Hp, d, scale in in_runs(theta, residual, direction, product, diagonal, inverse):
                x += alpha * p
                r -= alpha * Hp
                square, length = square + float((scale * r) @ r), length + float((d * x) @ x)
            for p, r, scale in in_runs(direction, residual, inverse):
                p *= square / previous
                p += scale * r
            size = equations.size(length)
            lanczos.add(alpha, square / previous)
    return falls, min(least, lanczos.least())


def solve_cg(
    problem: Problem, penalty: Penalty | None, reason: str, smallest: bool = False
) -> list[Solution]:
    """The penalty is a plain ridge. With none, `smallest` asks for the smallest slopes that fit best."""
    with single_blas_thread():
        return [_solve(quadratic, reason, smallest) for quadratic in Quadratic.on_rows(problem, penalty)]


def _solve(quadratic: Quadratic, reason: str, smallest: bool) -> Solution:
    whole = getattr(quadratic.covariance, "whole", None)
    tolerance = _CHEAP_TOLERANCE if whole is not None and whole.entries <= _CHEAP_ENTRIES else _TOLERANCE
    equations = _equations(quadratic, smallest)
    theta = np.zeros(quadratic.size)
    falls, least = minimise(equations, theta, quadratic.cross.copy(), tolerance, MOST_STEPS)
    gradient = quadratic.gradient(theta)  # afresh, since the updated residual drifts from the true one
    size = equations.size(float(equations.diagonal @ theta**2))
    distance = math.sqrt(equations.inverse @ gradient**2) / (least * size) if size else 0.0
    rss, layout = quadratic.rss(theta, gradient), quadratic.statistics.layout
    costs = costs_ending(rss / (2 * quadratic.statistics.weight) + quadratic.penalised(theta), falls)
    verb = "are" if distance <= CONVERGED else "may be"  # the measure is a bound, and a loose one then
    remarks = [f"After {len(falls):,} steps the coefficients {verb} {how_far(max(distance, 1e-15))}."]
    if distance > CONVERGED:
        remarks[0] += ' The columns are nearly collinear: add a ridge penalty, or use solver="normal".'
        warn(f"Conjugate gradients did not converge. {remarks[0]}")
    if not smallest and not np.any(quadratic.ridge):
        remarks.append("Collinear columns are not looked for: if there are any, other fits are as good.")
    with np.errstate(over="ignore"):
        history = History(costs * layout.unit(quadratic.target) * layout.unit(quadratic.target))
    details = {"converged": distance <= CONVERGED, "history": history, "remarks": tuple(remarks)}
    return quadratic.solution(theta, 0.0, rss, "cg", reason=reason, **details)


def _equations(quadratic: Quadratic, smallest: bool) -> Equations:
    """From zero, the steps reach the optimum that is smallest in the preconditioner's own norm.

    With more columns than rows, most eigenvalues are the ridge itself, and Jacobi's would scatter them.
    """
    diagonal, rows = quadratic.diagonal, quadratic.statistics.census.rows
    used, largest = diagonal > 0, diagonal.max(initial=0.0)
    even = isinstance(quadratic.ridge, float) and largest * used.sum() <= _EVEN * diagonal.sum()
    if smallest or (even and quadratic.ridge and rows < used.sum()):
        diagonal = used * largest
    return Equations(quadratic.product, quadratic.cross, diagonal, math.sqrt(quadratic.target_square), rows)
