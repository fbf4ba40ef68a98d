"""Formulas side by side: cross-validated error, information criteria, and F tests where they are nested."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from leastwise.design.calls import arguments
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.monomials import plan_columns
from leastwise.errors import LeastwiseError, listed
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import Call, spell, unwrapped
from leastwise.kernels.twofold import Twofold, rounded
from leastwise.model.distributions import f_tail
from leastwise.model.held_out import response_errors, squared_error
from leastwise.model.response import transform_of
from leastwise.model.result import Result
from leastwise.moments.candidates import Candidate
from leastwise.moments.folds import Dealer
from leastwise.solvers.normal import solve_normal
from leastwise.solvers.path import Errors


def comparison(candidates: Sequence[Candidate], dealer: Dealer) -> dict[str, list[Any]]:
    """The columns of the table, with the least cross-validated error first."""
    results = [
        Result(solve_normal(c.trained_on(dealer, None), "drop", "")[0], c.problem.treatment)
        for c in candidates
    ]
    undo = _need_one_scale(results)
    spans = [_span(candidate.design) for candidate in candidates]
    rows: list[dict[str, Any]] = []
    for candidate, result, span in zip(candidates, results, spans, strict=True):
        errors, jacobian = _cross_validated(candidate, result, dealer, undo)
        within = [r for r, other in zip(results, spans, strict=True) if _is_within(r, other, result, span)]
        rows.append(
            {"formula": candidate.design.formula}
            | errors
            | {"aic": result.aic - 2 * jacobian, "bic": result.bic - 2 * jacobian}
            | {"parameters": result.rank, "n_rows": result.n_rows}
            | _f_test(result, max(within, key=lambda other: (other.rank, -other.rss), default=None))
        )
    rows.sort(
        key=lambda row: (float(f"{row['rmse']:.11g}") if row["rmse"] >= 0 else math.inf, row["parameters"])
    )
    return {name: [row[name] for row in rows] for name in rows[0]}


def _need_one_scale(results: Sequence[Result]) -> bool:
    targets = dict.fromkeys(result.target for result in results)
    if len(targets) == 1:
        return False
    if len({t.name if (t := transform_of(result.solution)) else result.target for result in results}) > 1:
        raise LeastwiseError(
            f"The left sides {listed(targets)} cannot be put on one scale. Compare a column only with its "
            "logarithm or its square root."
        )
    return True


def _cross_validated(
    candidate: Candidate, result: Result, dealer: Dealer, undo: bool
) -> tuple[dict[str, float], float]:
    sums, unit = candidate.pool.sums(dealer, isinstance(result.solution.theta, Twofold)), result.unit
    solutions = [solve_normal(candidate.trained_on(dealer, k), "drop", "")[0] for k in range(len(sums.folds))]
    weights, jacobian = np.array([rounded(tested.gram)[0, 0] for tested in sums.tested]), 0.0
    if undo and (transform := transform_of(result.solution)):
        by_fold = dict(zip(sums.folds, solutions, strict=True))
        (squares, jacobian), unit = response_errors(candidate.problem, dealer, by_fold, transform), 1.0
    else:
        tested = (
            candidate.pool.sums(dealer, isinstance(s.theta, Twofold)).tested[k]
            for k, s in enumerate(solutions)
        )
        squares = np.array(list(map(squared_error, solutions, map(candidate.moments, tested), strict=True)))
    with np.errstate(invalid="ignore"):
        columns = Errors.of(squares[None], weights).columns(unit)
    errors = {name: float(values[0]) for name, values in columns.items()}
    return errors, jacobian if math.isfinite(jacobian) else math.nan


def _f_test(result: Result, smaller: Result | None) -> dict[str, Any]:
    if smaller is None or result.df_resid <= 0:
        return {"against": None, "f": math.nan, "p": math.nan}
    count, scale = result.rank - smaller.rank, (smaller.unit / result.unit) ** 2
    gain = max(smaller.solution.rss * scale - result.solution.rss, 0.0) / count
    f = gain / result.working_sigma**2 if result.solution.rss > 0 else math.inf if gain else math.nan
    return {"against": smaller.formula, "f": f, "p": float(f_tail(f, count, result.df_resid))}


def _is_within(smaller: Result, inner: set[Any], larger: Result, outer: set[Any]) -> bool:
    ours, theirs = smaller.solution.layout.design, larger.solution.layout.design
    assert isinstance(ours, FormulaDesign) and isinstance(theirs, FormulaDesign)
    alike = (ours.responses, set(ours.offsets)) == (theirs.responses, set(theirs.offsets))
    return alike and smaller.rank < larger.rank and inner <= outer


def _span(design: FormulaDesign) -> set[Any]:
    """Each column as its factors and powers. Beside the term without it, poly(x, 2) spans just x and x²."""
    terms = {frozenset(term) for term in (*design.variables, *[()] * design.intercept)}
    variables = tuple(
        tuple(_raw(text) if frozenset(term) - {text} in terms else text for text in term)
        for term in design.variables
    )
    plan = plan_columns(variables, tuple(design.vocabulary.kinds.items()), design.intercept, "raw")
    values = dict(enumerate(plan.values))
    span: set[Any] = {((), monomial.powers) for monomial in plan.dense}
    for slot in plan.slots:
        powers = () if slot.value is None else values[slot.value].powers
        labels = sorted(plan.factors[factor].label for factor in slot.factors)
        # A column for each cell of some factors spans one for each cell of fewer.
        sizes = {*range(min(len(labels), 3)), len(labels)}
        span |= {(fewer, powers) for size in sizes for fewer in combinations(labels, size)}
    return span | ({((), ())} if design.intercept else set())


def _raw(text: str) -> str:
    node = unwrapped(parse_expression(text))
    if not (isinstance(node, Call) and node.function == "poly"):
        return text
    given = arguments(node)
    return f"poly({spell(given['x'])}, {spell(given['degree']) if 'degree' in given else 1}, raw=TRUE)"
