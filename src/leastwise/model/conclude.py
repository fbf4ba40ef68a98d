"""From a solution to a result: the passes that need residuals, after which the rows can be let go."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from leastwise.design.formula_design import FormulaDesign
from leastwise.errors import LeastwiseError
from leastwise.kernels.twofold import Twofold, rounded
from leastwise.model.checks import check_residuals
from leastwise.model.result import Provenance, Result
from leastwise.model.robust import robust_meat
from leastwise.moments.problem import Problem
from leastwise.solvers.solution import Solution


def conclude[R: Result](kind: type[R], problem: Problem, solution: Solution, provenance: Provenance) -> R:
    meat = None
    if problem.treatment.robust:
        if solution.geometry is None:
            raise LeastwiseError(
                "This fit has no standard errors, robust or not: they come with the normal equation and no "
                "penalty. Leave out se and cluster."
            )
        meat = robust_meat(problem, solution) if solution.df_resid > 0 else None
    solution = settled(solution)
    return kind(solution, problem.treatment, meat, check_residuals(problem, solution), provenance)


def settled(solution: Solution) -> Solution:
    """As it will be after saving and loading: in float64, and with no cell of the data in it."""
    geometry, design = solution.geometry, solution.layout.design
    if isinstance(solution.theta, Twofold):
        if geometry is not None:
            dependencies = geometry.dependencies and _plain(geometry.dependencies, "working")
            geometry = replace(_plain(geometry, "means", "root", "raw_root"), dependencies=dependencies)
        solution = replace(_plain(solution, "theta", "base"), geometry=geometry)
    if isinstance(design, FormulaDesign):
        ranges, kinds = solution.census.ranges, design.vocabulary.kinds
        wider = {
            name: _outward(*ranges[name])
            for name in design.inputs
            if name in ranges and kinds[name] != "text"
        }
        solution = replace(solution, census=replace(solution.census, ranges=wider))
    return solution


def _plain(holder: Any, *names: str) -> Any:
    """With these arrays rounded and in C order: a matrix's order decides that of BLAS's sums."""
    arrays = {name: array for name in names if (array := getattr(holder, name)) is not None}
    return replace(holder, **{name: np.ascontiguousarray(rounded(array)) for name, array in arrays.items()})


def _outward(least: float, most: float) -> tuple[float, float]:
    """Widened by at most a hundredth of the span."""
    span = most / 2 - least / 2
    if span < 1e-300:
        return least, most
    step = 10.0 ** (math.floor(math.log10(span)) - 2)
    return min(float(np.floor(least / step)) * step, least), max(float(np.ceil(most / step)) * step, most)
