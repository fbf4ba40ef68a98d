"""Conjugate gradients on the normal equation, with a Jacobi preconditioner and no Gram matrix."""

import math
from dataclasses import dataclass, field

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import warn
from leastwise.kernels.threads import single_blas_thread
from leastwise.kernels.vectors import in_runs
from leastwise.moments.problem import Problem
from leastwise.options.penalty import Penalty
from leastwise.progress import progress
from leastwise.solvers.history import History, costs_ending
from leastwise.solvers.quadratic import CONVERGED, Quadratic, how_far
from leastwise.solvers.solution import Solution

MOST_STEPS = 10_000
_TOLERANCE = 1e-7  # on the relative distance from the optimum; the cost is then right to about its square
_CHEAP_TOLERANCE, _CHEAP_ENTRIES = 1e-11, 4_000_000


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


def solve_cg(
    problem: Problem, penalty: Penalty | None, reason: str, smallest: bool = False
) -> list[Solution]:
    """The penalty is a plain ridge. With none, `smallest` asks for the smallest slopes that fit best."""
    with single_blas_thread():
        return [_solve(quadratic, reason, smallest) for quadratic in Quadratic.on_rows(problem, penalty)]


def _solve(quadratic: Quadratic, reason: str, smallest: bool) -> Solution:
    whole = getattr(quadratic.covariance, "whole", None)
    tolerance = _CHEAP_TOLERANCE if whole is not None and whole.entries <= _CHEAP_ENTRIES else _TOLERANCE
    # From zero, the steps reach the optimum that is smallest in the preconditioner's own norm.
    diagonal, inverse = quadratic.diagonal, quadratic.inverse_diagonal
    if smallest and diagonal.any():
        diagonal, inverse = (diagonal > 0) * diagonal.max(), (diagonal > 0) / diagonal.max()
    theta, gradient, falls, distance = _minimise(quadratic, diagonal, inverse, tolerance)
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


def _minimise(
    quadratic: Quadratic, diagonal: Floats, inverse: Floats, tolerance: float
) -> tuple[Floats, Floats, list[float], float]:
    """θ, the gradient there, the fall in the cost at each step, and the relative distance that is left."""
    theta, residual = np.zeros(quadratic.size), quadratic.cross.copy()
    direction = inverse * residual
    square = first = float(residual @ direction)
    spread, lanczos, least, falls = math.sqrt(quadratic.target_square), _Lanczos(), 1.0, list[float]()
    # Below this share the residual is rounding, and chasing it would run off along any collinear columns.
    noise = 2e-16 * (4 + math.sqrt(quadratic.statistics.census.rows) / 4)
    size = 1e-3 * spread
    with progress("Conjugate gradients") as report:
        while len(falls) < MOST_STEPS and math.sqrt(square) > noise * (math.sqrt(first) + size + spread):
            product = quadratic.product(direction)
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
            size = max(math.sqrt(length), 1e-3 * spread)
            lanczos.add(alpha, square / previous)
            if math.sqrt(square) <= tolerance * least * size:  # the least eigenvalue only ever falls
                least = lanczos.least()
                if math.sqrt(square) <= tolerance * least * size:
                    break
            report(max(math.log(square / first) / (2 * math.log(tolerance * least)), len(falls) / MOST_STEPS))
    gradient = quadratic.gradient(theta)  # afresh, since the updated residual drifts from the true one
    left = math.sqrt(inverse @ gradient**2)
    return theta, gradient, falls, left / (lanczos.least() * size) if size else 0.0
