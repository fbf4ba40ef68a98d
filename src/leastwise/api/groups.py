"""`lw.fit_groups`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leastwise.api.grouped import Groups
from leastwise.api.prepare import Given, prepare
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.layout import Layout
from leastwise.design.origin import Origin
from leastwise.errors import LeastwiseError, listed, warn
from leastwise.model.conclude import settled
from leastwise.model.groups import Separate
from leastwise.moments.groups import GroupPasses
from leastwise.moments.problem import no_rows
from leastwise.moments.running import Running, Summariser
from leastwise.moments.storage import Storage
from leastwise.options.fit import Treatment
from leastwise.solvers.groups import REASON, solve_stack
from leastwise.solvers.running import solve_sums
from leastwise.sources.keys import KeyBook
from leastwise.sources.resolve import require_table

_COMPILED_PRODUCTS = {
    True: 300_000,
    False: 5_000_000,
}  # in memory, where fits are often repeated, and from files


def fit_groups(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_kind: str = "precision",
    missing: str = "drop",
    collinear: str = "auto",
) -> Groups:
    """One least-squares fit for each value of `by`, a column's name or a list of them.

    >>> rows = {"store": ["a", "a", "b", "b"], "x": [1, 2, 1, 2], "y": [3, 5, 4, 3]}
    >>> fit_groups("y ~ x", rows, by="store")["b"].coef.tolist()
    [5.0, -1.0]

    The other arguments are those of `fit`. Terms such as poly() learn from the rows of all the groups.
    """
    if not isinstance(formula, str):
        raise LeastwiseError('The formula comes first, as in fit_groups("y ~ x", data, by="store").')
    source, names = require_table(data), [by] if isinstance(by, str) else by
    if not (isinstance(names, list | tuple) and names and all(isinstance(name, str) for name in names)):
        raise LeastwiseError('by must be the name of a column, or a list of names, as in by="store".')
    names = list(dict.fromkeys(map(source.find, names)))
    given = Given(weights, None, intercept, reserved=names)
    prepared = prepare(formula, source, given, Treatment(None, weight_kind, missing, collinear))
    problem, design, treatment = prepared.problem, prepared.problem.design, prepared.problem.treatment
    assert isinstance(design, FormulaDesign)
    if prepared.several:
        raise LeastwiseError("fit_groups fits one target at a time. Call it once for each.")
    levels = problem.survey().layout.levels if design.factors else ()
    layout = Layout(design, Origin(np.zeros(design.dense + 1)), levels)
    compiled = source.rows * (layout.size + 2) ** 2 // 2 > _COMPILED_PRODUCTS[source.in_memory]
    book = KeyBook(
        {name: design.vocabulary.kinds.get(name) or source.kinds[name] for name in names}, compiled
    )
    passes = GroupPasses(problem.source, Summariser(design, treatment), layout, book, compiled)
    keys, stack, census = passes.stack()
    if not census.rows:
        raise no_rows(census, source.name)
    storage, provenance = Storage.of(problem.sample, spelled=False), prepared.provenance()
    estimates = solve_stack(stack, storage, compiled)
    again = estimates.doubtful
    if collinear in ("min_norm", "error"):
        again = again | (estimates.aliased.any(axis=0) & (stack.counts > 0))
    summed = passes.each(keys, np.flatnonzero(again)) if again.any() else {}
    separate = tuple(_separate(group, running, collinear) for group, running in summed.items())
    groups = Groups(keys, stack, storage, separate, census, treatment, provenance, estimates)
    failed = [each for each in separate if each.solution is None]
    if failed and collinear == "error":
        raise LeastwiseError(f"In the group {listed([groups.label(failed[0].group)])}: {failed[0].reason}")
    if doubts := [each for each in separate if each.solution and each.reason]:
        warn(f"In {listed(groups.label(each.group) for each in doubts)}: {doubts[0].reason}")
    return groups


def _separate(group: int, running: Running, collinear: str) -> Separate:
    try:
        solutions, shortfall = solve_sums(running, collinear, REASON)
    except LeastwiseError as error:
        return Separate(group, None, str(error))
    return Separate(group, settled(solutions[0]), shortfall)
