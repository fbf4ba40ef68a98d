"""A few plain sentences on what matters in a fit. Clean data gets none."""

import re
from unicodedata import normalize

import numpy as np

from leastwise.design.formula_design import FormulaDesign
from leastwise.errors import listed, printable, quoted
from leastwise.model.concerns import driving_row, near_duplicates, variance_is_unequal
from leastwise.model.result import Result
from leastwise.solvers.aliasing import equations

_MOST_EQUATIONS = 6
_FEW_DATES = 24  # so many may well be periods that are meant as levels
_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|(?:19|20)\d{6}T\d")
_CODE_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:p?id|uu?id|zip|zip.?code|post(?:al)?.?code|code|fips|sku|key))$|[a-z](?:Id|ID|Code)$"
)


def notes(result: Result) -> list[str]:
    topics = _dependencies, _lost_rows, _kinds, _levels, _near_duplicates, _residuals
    return [note for topic in topics for note in topic(result)]


def _dependencies(result: Result) -> list[str]:
    geometry = result.solution.geometry
    if geometry is None or (dependencies := geometry.dependencies) is None:
        return []
    every = equations(result.solution.layout, dependencies)
    if not dependencies.dropped:
        return [
            f"The columns are collinear ({every[0]}{', and more' if len(every) > 1 else ''}), so many fits "
            "are equally good. This is the one with the smallest slopes."
        ]
    said = [f"{equation}, so it is aliased and was left out." for equation in every[:_MOST_EQUATIONS]]
    if (more := len(every) - _MOST_EQUATIONS) > 0:
        said.append(f"{more:,} more columns are aliased: {listed(result.aliased[_MOST_EQUATIONS:], 4)}.")
    return said


def _lost_rows(result: Result) -> list[str]:
    design, rows = result.solution.layout.design, result.n_rows + result.n_dropped
    others = {
        *(design.outputs if isinstance(design, FormulaDesign) else design.targets),
        result.treatment.weights,
        *result.treatment.cluster,
    }
    costly = {name: count for name, count in result.missing.items() if name not in others}
    if sum(costly.values()) < 0.05 * rows:
        return []
    return [
        f"{result.n_dropped / rows:.0%} of the rows were lost to missing values, mostly in "
        f'{listed(list(costly)[:3])}. To keep them, leave those columns out or use missing="fill" '
        "(--missing fill)."
    ]


def _kinds(result: Result) -> list[str]:
    """Columns that were probably meant to be of another kind."""
    layout, said = result.solution.layout, []
    if not isinstance(design := layout.design, FormulaDesign):
        return []
    kinds = design.vocabulary.kinds
    numbers = [term.label for term in design.terms if kinds.get(term.label) == "number"]
    if codes := [name for name in numbers if _CODE_NAME.search(name)]:
        said.append(
            f"{listed(codes)} {'looks' if len(codes) == 1 else 'look'} like a code or an ID, fitted here "
            "as a number. Use factor() for a code, and leave an ID out."
        )
    for factor, levels in zip(design.factors, layout.levels, strict=True):
        many = kinds.get(factor.label) == "text" and len(levels.names) > _FEW_DATES
        if many and all(map(_DATE.match, levels.names[:_FEW_DATES])):
            said.append(
                f"{quoted(factor.label)} holds dates as text, so its {len(levels.names):,} values are "
                "levels. For one slope, convert it to dates; to keep the levels, write factor()."
            )
    return said


def _levels(result: Result) -> list[str]:
    layout, said = result.solution.layout, []
    factors = {f.label: levels.names for f, levels in zip(layout.design.factors, layout.levels, strict=True)}
    if lone := [label for label, names in factors.items() if len(names) == 1]:
        said.append(
            f"{listed(lone)} {'has' if len(lone) == 1 else 'have'} only one level in the rows used, and so "
            "no effect."
        )
    for label, names in factors.items():
        first: dict[str, str] = {}
        twins = ((first[key], name) for name in names if first.setdefault(key := _folded(name), name) != name)
        if pair := next(twins, None):
            said.append(
                f"{quoted(label)} has levels that look alike, such as {listed(pair)}. If they are one, "
                "merge them."
            )
    return said


def _near_duplicates(result: Result) -> list[str]:
    if not (inflated := near_duplicates(result)):
        return []
    return [
        f"{listed(inflated, 5)} nearly {'duplicates' if len(inflated) == 1 else 'duplicate'} other columns "
        f"(variance inflation up to {max(inflated.values()):,.3g}), so the separate effects are poorly "
        "known. Predictions are not harmed; to read the effects, keep one of each kind."
    ]


def _folded(level: str) -> str:
    return normalize("NFKC", level).casefold().strip()


def _residuals(result: Result) -> list[str]:
    said = []
    if variance_is_unequal(result):
        said.append(
            "The residuals have unequal variance, so these standard errors may mislead. Use robust ones: "
            'se="HC3" (--se HC3).'
        )
    if result.checks and (row := driving_row(result)):
        said.append(
            f"Row {row:,} drives the result (Cook's distance {result.checks.cooks_distance:,.3g}). Check it, "
            "and try the fit without it."
        )
    if result.meat and (rows := result.meat.exact_rows):
        said.append(
            f"{'Row' if len(rows) == 1 else 'Rows'} {', '.join(map(str, rows))} "
            f"{'has' if len(rows) == 1 else 'have'} leverage 1 and no residual to learn from, so "
            f"{printable(result.treatment.se)} uses the common variance there."
        )
    if (
        len(result.treatment.cluster) == 2
        and result.meat
        and (np.isnan(result.stderr) & ~result.unidentified).any()
    ):
        said.append(
            "Clustering two ways gave a negative variance, so some errors are missing. Cluster one way."
        )
    if (clusters := result.n_clusters) and clusters < 10:
        said.append(f"With only {clusters} clusters, these errors are rough.")
    return said
