"""The choice of a solver."""

from dataclasses import replace

from leastwise.design.matrix_design import MatrixDesign
from leastwise.errors import LeastwiseError
from leastwise.moments.problem import Problem
from leastwise.options.descent import GradientDescent
from leastwise.options.fit import Method
from leastwise.options.penalty import Penalty
from leastwise.solvers.effort import Effort, Shape, memory
from leastwise.solvers.normal import solve_normal, solve_precisely, solve_quickly
from leastwise.solvers.solution import Solution

_FEW_COLUMNS = 400  # up to here the normal equation is always quick, even in double-double
_FEW_ROWS = 2000  # and up to here ridge is, however many levels there are
_WORTH_INFERENCE = 40.0  # seconds that a direct solve may take for the sake of standard errors
_WORTH_EXACTNESS = 1.0  # and where it has none to give
_DIRECT = "the normal equation"


def solve(problem: Problem, method: Method) -> list[Solution]:
    solver, penalty = method.solver, method.penalty
    if solver not in ("auto", "normal"):
        return _iterate(problem, solver, penalty)
    if penalty is not None:
        return _penalised(problem, penalty, solver == "auto")
    design, treatment, collinear = problem.design, problem.treatment, _collinear(problem)
    if design.dense <= _FEW_COLUMNS and not design.slots:
        return solve_normal(problem, collinear, _DIRECT)
    shape = Shape.of(problem)
    free = solver == "auto" and not treatment.robust and treatment.collinear in ("auto", "min_norm")
    if _is_wide(problem) and collinear == "min_norm" and not design.slots:
        from leastwise.solvers.dual import solve_dual

        if _is_too_much(shape, shape.dual, free, _WORTH_EXACTNESS):
            return _cg_instead(problem, None, shape, shape.dual)
        return solve_dual(problem, "more columns than rows, so the smallest slopes that fit")
    if _is_too_much(shape, shape.normal, free, _WORTH_INFERENCE):
        return _cg_instead(problem, None, shape, shape.normal)
    if shape.columns <= _FEW_COLUMNS:
        return solve_normal(problem, collinear, _DIRECT)
    if solutions := solve_quickly(problem, collinear, _DIRECT):
        return solutions
    if _is_too_much(shape, shape.precise, free, max(2 * _WORTH_INFERENCE, 10 * shape.normal.seconds)):
        return _cg_instead(problem, None, shape, shape.precise, "nearly collinear ")
    return solve_precisely(problem.moments(precise=True), problem, collinear, _DIRECT)


def _is_wide(problem: Problem) -> bool:
    design = problem.design
    return (isinstance(design, MatrixDesign) or design.positional) and problem.source.rows <= design.dense


def _collinear(problem: Problem) -> str:
    collinear = problem.treatment.collinear
    return collinear if collinear != "auto" else "min_norm" if _is_wide(problem) else "drop"


def _is_too_much(shape: Shape, direct: Effort, free: bool, patience: float) -> bool:
    """Whether to leave a direct solve for conjugate gradients, where we are `free` to."""
    if not free and not direct.fits:
        raise LeastwiseError(
            f"A direct solve for {shape.columns:,} columns would take about {direct}, and this machine has "
            f'{memory() / 1e9:.0f} GB. Use fewer columns, or solver="cg", which gives no standard errors and '
            "drops no collinear columns."
        )
    if not direct.fits and not shape.cg.fits:
        raise LeastwiseError(
            f"Even conjugate gradients would need {shape.cg.bytes / 1e9:,.0f} GB for {shape.columns:,} "
            f"columns, and this machine has {memory() / 1e9:.0f} GB. Leave out the empty or rare columns."
        )
    return free and (not direct.fits or direct.seconds > max(patience, shape.cg.seconds))


def _cg_instead(
    problem: Problem, penalty: Penalty | None, shape: Shape, direct: Effort, kind: str = ""
) -> list[Solution]:
    reason = f"a direct solve for {shape.columns:,} {kind}columns would take about {direct}"
    return _cg(problem, penalty, reason)


def _cg(problem: Problem, penalty: Penalty | None, reason: str) -> list[Solution]:
    from leastwise.solvers.cg import solve_cg

    smallest = not (penalty and penalty.strength) and _collinear(problem) == "min_norm"
    return solve_cg(problem, penalty, reason, smallest)


def _penalised(problem: Problem, penalty: Penalty, free: bool) -> list[Solution]:
    design = problem.design
    if penalty.is_plain_ridge and (
        design.dense > _FEW_COLUMNS or (design.slots and problem.source.rows > _FEW_ROWS)
    ):
        shape = Shape.of(problem, absorbing=False)
        direct = shape.dual if shape.columns > shape.rows else shape.normal
        if _is_too_much(shape, direct, free, _WORTH_EXACTNESS):
            return _cg_instead(problem, penalty, shape, direct)
    from leastwise.solvers.penalised import solve_penalised

    return solve_penalised(problem, penalty)


def _iterate(problem: Problem, solver: str | GradientDescent, penalty: Penalty | None) -> list[Solution]:
    if penalty is not None and not penalty.is_plain_ridge:
        raise LeastwiseError(
            "Descent and conjugate gradients take only ridge, at one given strength, with no bounds or "
            "factors. Leave out solver, and this penalty gets its own."
        )
    options = solver if isinstance(solver, GradientDescent) else GradientDescent()
    size, source = options.batch_size, problem.source
    whole = size is None or (isinstance(size, int) and source.in_memory and size >= source.rows)
    batches = solver == "sgd" or not whole
    if not batches and solver != "cg":
        from leastwise.solvers.descent import solve_descent

        return solve_descent(problem, replace(options, batch_size=None), penalty)
    collinear = problem.treatment.collinear
    if penalty is None and collinear != "auto" and (batches or collinear != "min_norm"):
        raise LeastwiseError(
            f'This solver does not look for collinear columns, so it cannot obey collinear="{collinear}". '
            'Leave that out, or use solver="normal".'
        )
    if not batches:
        return _cg(problem, penalty, "as asked")
    from leastwise.solvers.sgd import solve_sgd

    return solve_sgd(problem, options, penalty)
