"""Least squares from moments that were gathered batch by batch."""

from dataclasses import replace

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import warn
from leastwise.moments.running import Running
from leastwise.solvers.normal import solve_moments
from leastwise.solvers.solution import Solution


def solve_running(running: Running, collinear: str, forgetting: float = 1.0) -> list[Solution]:
    solutions, shortfall = solve_sums(running, collinear, "the normal equation on running sums", forgetting)
    if shortfall:
        warn(shortfall)
    if forgetting == 1:
        return solutions
    rows = running.census.rows
    remark = f"Forgetting: {forgetting:.10g} a row, so the {rows:,} rows count as {running.count:,.1f}"
    return [replace(solution, remarks=(remark,)) for solution in solutions]


def solve_sums(
    running: Running, collinear: str, reason: str, forgetting: float = 1.0
) -> tuple[list[Solution], str | None]:
    """As `solve_moments`."""
    assert running.based is not None and running.storage is not None
    found = running.found(forgetting)
    system = running.based.system(found.layout.absorbing())
    return solve_moments(found, running.storage, collinear, reason, system)


def running_ridge(running: Running, alpha: float) -> list[Floats]:
    """Each target's coefficients that minimise RSS + alpha·‖slopes‖², for a design of dense columns.

    That is least squares with one more row for each slope, and those rows add alpha to the diagonal.
    """
    assert running.storage is not None
    found = running.found()
    layout, gram, census = found.layout, found.moments.gram.copy(), found.moments.census
    at = np.arange(1, layout.size + 1)
    with np.errstate(over="ignore"):
        added = alpha * (1.0 if layout.scales is None or not alpha else layout.scales**2)
    gram[at, at] = gram[at, at] + np.minimum(added, 1e250)
    moments = replace(found.moments, gram=gram, census=replace(census, rows=census.rows + layout.size))
    solutions, _ = solve_moments(replace(found, moments=moments), running.storage, "min_norm", "")
    return [solution.coef for solution in solutions]
