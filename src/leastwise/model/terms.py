"""Statistics of whole terms: analysis of variance, variance inflation and standardised coefficients.

All are projections in whitened coordinates, so no model is refitted.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.plan import Term
from leastwise.errors import LeastwiseError, quoted
from leastwise.kernels.twofold import norms
from leastwise.model.distributions import f_tail
from leastwise.model.result import Result


def term_positions(result: Result) -> Iterator[tuple[Term, range]]:
    """Each term, and where its coefficients stand in `coef`."""
    layout = result.solution.layout
    at = int(layout.design.intercept)
    for term in layout.design.terms:
        yield term, range(at, at := at + layout.count(term))


def term_named(terms: Sequence[Term], text: str) -> int | None:
    """By its label, or as a formula may write it: with backticks, or with other spacing."""

    def bare(label: str) -> str:
        return "".join(label.replace("`", "").split())

    labels = [term.label for term in terms]
    if text in labels:
        return labels.index(text)
    wanted = bare(text)
    alike = [index for index, label in enumerate(labels) if bare(label) == wanted]
    return alike[0] if len(alike) == 1 else None


def large_factors(result: Result, most: int) -> list[tuple[Term, range]]:
    """The terms with a factor that have more than `most` coefficients."""
    if not result.solution.layout.levels:  # an array can have millions of terms
        return []
    return [(term, span) for term, span in term_positions(result) if term.has_factor and len(span) > most]


class _Whitened:
    def __init__(self, result: Result, purpose: str) -> None:
        geometry, solution = result.geometry(purpose), result.solution
        if geometry.dependencies is not None and not geometry.dependencies.dropped:
            raise LeastwiseError(f'A minimum-norm fit cannot give {purpose}. Fit with collinear="drop".')
        assert solution.effects is not None
        self.layout, self.effects, self.kept = solution.layout, solution.effects, geometry.kept
        self.terms = self.layout.design.terms
        # Row j gives raw coefficient j from the effects. Being triangular, it inverts with no pivoting.
        self.raw = geometry.raw[geometry.kept]
        self.members = [
            np.arange(*geometry.kept.searchsorted([span.start, span.stop])) for span in self.layout.spans
        ]
        # A row for each absorbed level: its whitened means, then its mean of y; weighted and centred.
        levels = np.column_stack(
            [geometry.means @ geometry.root, solution.base + geometry.means @ solution.theta]
        )
        if self.layout.design.intercept:
            levels = levels - geometry.totals @ levels / solution.weight
        self.levels = levels * np.sqrt(geometry.totals)[:, None]

    def df(self, term: int) -> int:
        return (
            self.layout.count(self.terms[term]) if term == self.layout.absorbed else len(self.members[term])
        )

    def last_lost(self, others: Ints, own: Ints) -> float:
        """How much RSS rises when the raw columns `own` are removed, after `others` have been."""
        return float(
            ((self.effects @ self._span(np.concatenate([others, own]))[:, len(others) :]) ** 2).sum()
        )

    def pooled_effects(self) -> Floats:
        """The effects of the fit without the absorbed factor; the last is what that factor would add."""
        rank = len(self.effects)
        within = np.column_stack([np.eye(rank), self.effects])
        return _triangle(np.vstack([within, self.levels]))[:, rank]

    def _span(self, rows: Ints) -> Floats:
        return np.linalg.qr((self.raw[rows] / norms(self.raw[rows])[:, None]).T).Q

    def pooled_root(self) -> Floats:
        """A matrix with the Gram matrix of the raw columns about their means."""
        inverse = np.linalg.inv(self.raw)
        return (
            inverse if self.layout.absorbed is None else np.vstack([inverse, self.levels[:, :-1] @ inverse])
        )


def anova(result: Result, kind: int) -> dict[str, Any]:
    """Type 1 adds terms in order. Type 2 adds each after all those that do not contain it."""
    if isinstance(kind, Result):
        raise LeastwiseError(
            "anova takes one model. To test two, use compare([smaller.formula, larger.formula], data)."
        )
    if kind not in (1, 2) or isinstance(kind, bool):
        raise LeastwiseError(f"The type of an analysis of variance is 1 or 2, not {quoted(kind)}.")
    space = _Whitened(result, "an analysis of variance")
    squares = _sequential(space) if kind == 1 else _marginal(space)
    shown = [index for index in range(len(space.terms)) if space.df(index)]
    df = np.array([space.df(index) for index in shown], np.int64)
    sums = np.array([squares[index] for index in shown])
    with np.errstate(all="ignore"):
        f = np.append(sums / df / np.float64(result.working_sigma) ** 2, np.nan)
        df, sums = np.append(df, result.df_resid), np.append(sums * result.unit * result.unit, result.rss)
        return {
            "term": [*(space.terms[index].label for index in shown), "Residuals"],
            "df": df,
            "sum_sq": sums,
            "mean_sq": sums / df,
            "f": f,
            "p": f_tail(f, df, result.df_resid),
        }


def _sequential(space: _Whitened) -> list[float]:
    squares = [float((space.effects[own] ** 2).sum()) for own in space.members]
    if (absorbed := space.layout.absorbed) is not None:
        pooled, before = space.pooled_effects(), sum(map(len, space.members[:absorbed]))
        squares[:absorbed] = [float((pooled[own] ** 2).sum()) for own in space.members[:absorbed]]
        squares[absorbed] = float((pooled[before:] ** 2).sum() - (space.effects[before:] ** 2).sum())
    return squares


def _marginal(space: _Whitened) -> list[float]:
    variables = [{part.label for part in term.parts} for term in space.terms]
    crossed = [index for index, own in enumerate(variables) if len(own) > 1]
    squares = []
    for index, own in enumerate(space.members):
        containing = [space.members[other] for other in crossed if variables[index] < variables[other]]
        if index == space.layout.absorbed:
            squares.append(float(space.pooled_effects()[-1] ** 2))
        else:
            squares.append(space.last_lost(np.concatenate([own[:0], *containing]), own))
    return squares


def vif(result: Result) -> dict[str, Any]:
    """Fox and Monette's generalised factor; for a term of one column it is the usual 1 / (1 − R²)."""
    space = _Whitened(result, "variance inflation factors")
    root, shown = space.pooled_root(), [index for index in range(len(space.terms)) if space.df(index)]
    logs = []
    for index in shown:
        if index == space.layout.absorbed:
            logs.append(_log_volume(np.vstack([np.eye(len(space.effects)), space.levels[:, :-1]])))
        else:
            logs.append(
                _log_volume(space.raw[space.members[index]].T) + _log_volume(root[:, space.members[index]])
            )
    df = np.array([space.df(index) for index in shown], np.int64)
    with np.errstate(over="ignore"):
        factors = {"vif": np.exp(2 * np.array(logs)), "df": df, "stderr_inflation": np.exp(logs / df)}
    return {"term": [space.terms[index].label for index in shown], **factors}


def _triangle(columns: Floats) -> Floats:
    return np.asarray(np.linalg.qr(columns, mode="r"))


def _log_volume(columns: Floats) -> float:
    return float(np.log(abs(_triangle(columns).diagonal())).sum())


def standardized(result: Result) -> dict[str, Any]:
    """Each slope in standard deviations of y for a standard deviation of its column."""
    space = _Whitened(result, "standardised coefficients")
    solution, at = result.solution, space.layout.positions[space.kept]
    with np.errstate(all="ignore"):
        ratios = norms(space.pooled_root().T) / np.sqrt(solution.explained + solution.rss) / result.unit
        estimates, errors = result.coef[at] * ratios, result.stderr[at] * ratios
    names = space.layout.names
    return {"term": [names[i] for i in at], "estimate": estimates, "stderr": errors}
