"""When something about a fit is worth a sentence. The thresholds are set so that clean data passes."""

import math

import numpy as np

from leastwise.design.formula_design import FormulaDesign
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import columns_in
from leastwise.model.result import Result
from leastwise.model.terms import vif

_INFLATION = 50
_MOST_COLUMNS = 1500
_VARIANCE_STATISTIC = 23.0  # χ² on 2 degrees of freedom passes it once in 100,000
_VARIANCE_SHARE = 0.02
_ROUNDING = 1e-13


def near_duplicates(result: Result) -> dict[str, float]:
    """Single numeric columns that others almost explain. Powers and products of one input are expected to."""
    geometry, layout = result.solution.geometry, result.solution.layout
    if geometry is None or not 1 < len(geometry.kept) <= _MOST_COLUMNS or result.df_resid < layout.size / 2:
        return {}
    if geometry.dependencies is not None and not geometry.dependencies.dropped:  # a minimum-norm fit
        return {}
    terms = layout.design.terms
    inputs = [{term.label} for term in terms]
    if isinstance(layout.design, FormulaDesign):
        inputs = [
            {name for text in term for name in columns_in(parse_expression(text))}
            for term in layout.design.variables
        ]
    names, uses = np.unique([name for own in inputs for name in own], return_counts=True)
    shared = set(names[uses > 1].tolist())
    alone = {
        term.label
        for term, own in zip(terms, inputs, strict=True)
        if not term.has_factor and not own & shared
    }
    table = vif(result)
    rows = zip(table["term"], table["vif"].tolist(), table["df"], strict=True)
    found = [(term, factor) for term, factor, df in rows if df == 1 and factor > _INFLATION and term in alone]
    return dict(sorted(found, key=lambda item: -item[1]))


def variance_is_unequal(result: Result) -> bool:
    checks = result.checks
    if checks is None or result.solution.geometry is None or result.treatment.robust or is_exact(result):
        return False
    return checks.variance_share > max(_VARIANCE_SHARE, _VARIANCE_STATISTIC / max(checks.variance_rows, 1))


def driving_distance(result: Result) -> float:
    """The Cook's distance past which a row drives the result.

    With few rows to spare, some row always has a large one, so then no distance is enough.
    """
    if result.df_resid < max(8, result.rank) or is_exact(result):
        return math.inf
    return 1 + 50 / result.df_resid


def driving_row(result: Result) -> int | None:
    checks = result.checks
    return checks.driver if checks and checks.cooks_distance > driving_distance(result) else None


def typical_error(result: Result) -> float:
    """The root mean square of the training residuals. Unlike sigma, it ignores the weights' scale."""
    return math.sqrt(max(result.solution.rss, 0.0) / result.solution.weight) * result.unit


def is_exact(result: Result) -> bool:
    """Whether the training residuals are only rounding."""
    no_row_to_spare = result.df_resid <= 0 and result.solution.geometry is not None
    return no_row_to_spare or is_rounding(result, typical_error(result))


def is_rounding(result: Result, error: float) -> bool:
    """Rounding goes with the target's distance from zero, not only with its spread."""
    solution, layout = result.solution, result.solution.layout
    spread = math.sqrt(abs(solution.explained) / solution.weight)
    middle = float(layout.shift[layout.size + solution.target])
    return error <= _ROUNDING * math.hypot(middle, spread) * result.unit


def are_training_rows(result: Result, count: float, rss: float) -> bool:
    """They are known by their number, with copies, and by their sum of squares in working units."""
    solution = result.solution
    dust = _ROUNDING * abs(solution.explained + solution.rss)
    differs = not math.isnan(rss) and not math.isclose(rss, solution.rss, rel_tol=1e-5, abs_tol=dust)
    return count == result.n_rows and not differs
