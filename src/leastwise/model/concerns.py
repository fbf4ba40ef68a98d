"""When something about a fit is worth a sentence. The thresholds are set so that clean data passes."""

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


def near_duplicates(result: Result) -> dict[str, float]:
    """Single numeric columns that others almost explain. Powers and products of one input are expected to."""
    geometry, layout = result.solution.geometry, result.solution.layout
    shortest = (
        geometry is not None and geometry.dependencies is not None and not geometry.dependencies.dropped
    )
    if (
        geometry is None
        or shortest
        or not 1 < len(geometry.kept) <= _MOST_COLUMNS
        or result.df_resid < layout.size / 2
    ):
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
    if checks is None or result.solution.geometry is None or result.treatment.robust or _is_exact(result):
        return False
    return checks.variance_share > max(_VARIANCE_SHARE, _VARIANCE_STATISTIC / max(checks.variance_rows, 1))


def driving_row(result: Result) -> int | None:
    """With few rows to spare, some row always has a large Cook's distance."""
    checks = result.checks
    if checks is None or result.df_resid < max(8, result.rank) or _is_exact(result):
        return None
    return checks.driver if checks.cooks_distance > 1 + 50 / result.df_resid else None


def _is_exact(result: Result) -> bool:
    return result.solution.rss <= 1e-24 * result.solution.explained
