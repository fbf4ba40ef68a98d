"""Least squares from moments that were gathered batch by batch."""

from dataclasses import replace

from leastwise.errors import warn
from leastwise.moments.running import Running
from leastwise.solvers.normal import solve_moments
from leastwise.solvers.solution import Solution


def solve_running(running: Running, collinear: str, forgetting: float = 1.0) -> list[Solution]:
    assert running.storage is not None
    solutions, shortfall = solve_moments(
        running.found(forgetting), running.storage, collinear, "the normal equation on running sums"
    )
    if shortfall:
        warn(shortfall)
    if forgetting == 1:
        return solutions
    rows = running.census.rows
    remark = f"Forgetting: {forgetting:.10g} a row, so the {rows:,} rows count as {running.count:,.1f}"
    return [replace(solution, remarks=(remark,)) for solution in solutions]
