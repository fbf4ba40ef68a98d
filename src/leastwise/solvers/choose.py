"""The automatic choice of a solver."""

from leastwise.design.matrix_design import MatrixDesign
from leastwise.moments.problem import Problem
from leastwise.options.fit import Method
from leastwise.solvers.normal import solve_normal
from leastwise.solvers.solution import Solution

_PRECISE_WIDE_COLUMNS = 400


def solve(problem: Problem, method: Method) -> list[Solution]:
    if method.penalty is not None:
        from leastwise.solvers.penalised import solve_penalised

        return solve_penalised(problem, method.penalty)
    design, collinear = problem.design, problem.treatment.collinear
    arrays = isinstance(design, MatrixDesign) or design.positional
    wide = arrays and problem.source.rows <= design.dense
    if collinear == "auto":
        collinear = "min_norm" if wide else "drop"
    if wide and collinear == "min_norm" and design.dense > _PRECISE_WIDE_COLUMNS and not design.slots:
        from leastwise.solvers.dual import solve_dual

        return solve_dual(problem, "more columns than rows, so the smallest slopes that fit")
    return solve_normal(problem, collinear, "the normal equation")
