"""A fit with a penalty or bounds: read once, try the strengths, choose one, and say what was done."""

from dataclasses import replace

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.matrix_design import MatrixDesign
from leastwise.errors import LeastwiseError, warn
from leastwise.kernels.twofold import Twofold, rounded
from leastwise.moments.problem import Problem
from leastwise.options.penalty import Penalty
from leastwise.solvers.costs import Costs
from leastwise.solvers.folded import Folded, is_linear, read_folded
from leastwise.solvers.path import Errors, Path
from leastwise.solvers.refine import is_hard, refined
from leastwise.solvers.remarks import bounds_remark, choice_remarks, penalty_remark
from leastwise.solvers.solution import Solution
from leastwise.solvers.tracer import Tracer
from leastwise.solvers.training import POLISHED, Controls, GramTraining, Trace
from leastwise.solvers.validation import cross_validate, leave_one_out

_SAVED_CELLS = 500_000  # of a path's coefficients
_POLISHED_ON_A_PATH = 64


def solve_penalised(problem: Problem, penalty: Penalty) -> list[Solution]:
    if problem.treatment.robust:
        raise LeastwiseError(
            "A fit with a penalty or bounds has no standard errors. Leave out se and cluster."
        )
    folded = read_folded(problem, penalty)
    tracer = _tracer(problem, penalty, folded)
    targets = range(len(problem.design.targets))
    strengths = [tracer.strengths(target) for target in targets]
    errors: list[Errors | None] = [None for _ in targets]
    converged = True
    if penalty.strength == "cv":
        errors[:], converged = cross_validate(folded, tracer, strengths)
    elif penalty.strength == "loo":
        errors = [leave_one_out(problem, tracer, target, strengths[target]) for target in targets]
    solutions, precise = [], None
    for target, tried, own in zip(targets, strengths, errors, strict=True):
        trace = tracer.trace(target, tried)
        rule = penalty.search.rule if penalty.search else "min"
        chosen = own.choose(rule) if own else tried.tolist().index(penalty.strength)
        final, last = tracer, trace.only(chosen)
        if tracer.linear and isinstance(tracer.training, GramTraining):
            last = tracer.trace(target, tried[chosen : chosen + 1])
        if is_hard(tracer, target, last, tried[chosen]):
            final = precise = precise or _precise_tracer(problem, tracer)
            last, settled = refined(final, target, tried[chosen])
            if not settled:
                warn(
                    "The columns are so nearly collinear that these coefficients may have few correct "
                    "digits. Centre the columns before taking powers, or use poly()."
                )
        path = _path(tracer, target, tried, trace, chosen, own) if penalty.search else None
        used = replace(penalty, strength=float(tried[chosen]))
        solution = _solution(folded, final, target, last, used, path)
        if not (converged and trace.converged.all()):
            warn(
                f"The solver stopped at {penalty.max_iterations:,} iterations, short of the tolerance"
                + (" at some strengths" if last.converged[0] else f" (duality gap {last.gaps[0]:.3g})")
                + ". Raise max_iterations, or the tolerance."
            )
        solutions.append(replace(solution, remarks=tuple(_remarks(penalty, solution, tracer.costs))))
    return solutions


def _tracer(problem: Problem, penalty: Penalty, folded: Folded) -> Tracer:
    """Numba takes half a second to load, which a few small solutions do not repay."""
    search, n = penalty.search, folded.layout.size
    solutions = search.count * (1 + (search.folds.count if search.folds else 0)) if search else 1
    if is_linear(penalty):
        compiled = problem.compiled
    elif isinstance(problem.design, MatrixDesign):
        compiled = problem.compiled or solutions > 1 or n > 8
    else:
        compiled = problem.compiled or n * solutions > 20_000 or n > 100
    controls = Controls(
        penalty.tolerance,
        penalty.max_iterations,
        compiled,
        POLISHED if solutions == 1 else _POLISHED_ON_A_PATH,
    )
    return Tracer(folded.whole, Costs.of(folded.layout, penalty), controls)


def _precise_tracer(problem: Problem, tracer: Tracer) -> Tracer:
    if isinstance(tracer.training, GramTraining) and tracer.training.exact is not None:
        return tracer
    penalty = replace(tracer.costs.penalty, search=None)
    return _tracer(problem, penalty, read_folded(problem, penalty, precise=True))


def _coefficients(tracer: Tracer, target: int, trace: Trace) -> tuple[Floats, Floats]:
    """The intercept, if there is one, and the slopes of the trace's columns, in the data's units."""
    layout, costs, (theta, base) = tracer.costs.layout, tracer.costs, tracer.working(target, trace)
    unit, at = layout.unit(target), trace.columns
    intercept = (base - theta @ layout.shift[at] + layout.shift[layout.size + target]) * unit
    with np.errstate(over="ignore"):
        slopes = theta if layout.scales is None else theta * layout.scales[at] * unit
    if costs.penalty.has_bounds:  # one that is at a bound is exactly there
        limits = costs.on(tracer.training.scale, target)[2:, at]
        slopes = np.where(trace.theta <= limits[0], costs.lower[at], slopes)
        slopes = np.where(trace.theta >= limits[1], costs.upper[at], slopes)
        slopes = slopes.clip(costs.lower[at], costs.upper[at])
    return intercept[:, None][:, : layout.bases], slopes


def _path(
    tracer: Tracer, target: int, strengths: Floats, trace: Trace, chosen: int, errors: Errors | None
) -> Path:
    layout, (intercept, slopes) = tracer.costs.layout, _coefficients(tracer, target, trace)
    values, unit = np.concatenate([intercept, slopes], axis=1), layout.unit(target)
    deviations = tracer.training.scale.deviations / (1.0 if layout.scales is None else layout.scales)
    with np.errstate(all="ignore"):
        gaps = trace.gaps * unit * unit
    return Path(
        strengths,
        chosen,
        np.count_nonzero(slopes, axis=1),
        gaps,
        trace.iterations,
        layout.bases + layout.size,
        np.concatenate([np.arange(layout.bases), layout.bases + trace.columns]),
        np.concatenate([np.zeros(layout.bases), deviations[trace.columns]]),
        values if values.size <= _SAVED_CELLS else None,
        errors,
        unit,
        values if values.size > _SAVED_CELLS else None,
    )


def _solution(
    folded: Folded, tracer: Tracer, target: int, trace: Trace, used: Penalty, path: Path | None
) -> Solution:
    """The trace has one row."""
    layout, training, scale = tracer.costs.layout, tracer.training, tracer.training.scale
    (moving, base), (intercept, slopes) = tracer.working(target, trace), _coefficients(tracer, target, trace)
    theta, coef = np.zeros(layout.size), np.zeros(layout.size)
    theta[trace.columns], coef[trace.columns] = moving[0], slopes[0]
    total = float(scale.totals[target])
    if not isinstance(training, GramTraining):
        rss = float((training.residuals(target, trace.columns, trace.theta) ** 2).sum())
    elif training.exact is None:
        pull = training.pull(target, trace.columns, trace.theta)[0]
        rss = total - float(trace.theta[0] @ (pull + training.cross[target])[trace.columns])
    else:
        line = np.append(-theta, np.arange(len(scale.totals)) == target)[:, None]
        rss = float(rounded(Twofold(line.T) @ (training.exact @ line))[0, 0])
    rss, costs = max(rss, 0.0), tracer.costs
    free = scale.usable & (costs.lower < coef) & (coef < costs.upper) & ((coef != 0) | (used.l1_ratio == 0))
    count = int(free.sum()) if trace.freedom is None else round(float(trace.freedom[0]))
    return Solution(
        layout,
        folded.census,
        target,
        np.concatenate([intercept[0], coef]),
        theta,
        base[: layout.bases],
        rss * scale.weight,
        (total - rss) * scale.weight,
        scale.weight,
        *tracer.method,
        converged=bool(trace.converged[0]),
        parameters=layout.bases + max(count, int(coef.any())),
        penalty=used,
        path=path,
    )


def _remarks(asked: Penalty, solution: Solution, costs: Costs) -> list[str]:
    used, path, search, said = solution.penalty, solution.path, asked.search, []
    assert used is not None
    slopes = solution.coef[solution.layout.bases :]
    if used.strength or path:
        said.append(penalty_remark(used, slopes))
    if path and path.errors and search:
        said += choice_remarks(search, path, path.errors)
    if used.has_bounds:
        said.append(bounds_remark(used, slopes, costs.lower, costs.upper))
    return said
