"""Diagnostics of each row, and tests on the residuals as a whole. Both stream."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.model.distributions import chi_square_tail, f_tail
from leastwise.model.result import Result
from leastwise.model.rows import LEVERAGE_ONE, Rows


def influence(result: Result, rows: Rows) -> dict[str, Floats]:
    """One value for each row of the batch. With frequency weights, they describe one copy of the row."""
    columns = {"fitted": rows.fitted, "residual": rows.residuals * result.unit}
    gaps = np.full(rows.block.rows, np.nan)
    columns |= {"studentized": gaps, "leverage": gaps, "cooks_distance": gaps}
    if result.solution.geometry is not None:
        precision, df = _precision(result, rows), result.df_resid
        leverage = rows.unit_leverage() * precision
        with np.errstate(all="ignore"):
            left = np.where(leverage < LEVERAGE_ONE, 1 - leverage, np.nan)
            internal = rows.residuals * np.sqrt(precision / left) / result.working_sigma
            columns |= {
                "studentized": internal * np.sqrt((df - 1) / (df - internal**2)),
                "leverage": leverage,
                "cooks_distance": internal**2 * leverage / left / result.rank,
            }
    return {name: rows.block.spread(values) for name, values in columns.items()}


def _precision(result: Result, rows: Rows) -> Any:
    return 1.0 if result.treatment.frequency else rows.weights


@dataclass(frozen=True)
class ResidualSums:
    """Of one batch. Residuals are in units of sigma, at a precision of 1."""

    powers: Floats  # the sums of their powers 0 to 4
    steps: float  # Σ (e[i] − e[i−1])²
    ends: Floats  # the first and the last
    variance: Floats  # the Gram matrix of [1, whitened columns, e²]
    curvature: Floats  # the weighted products of [whitened columns, fit², fit³, e] with the last three
    by_base: Floats  # the weighted sums of those three

    @staticmethod
    def of(result: Result, rows: Rows) -> ResidualSums:
        solution, rank = result.solution, len(result.geometry("tests on the residuals").kept)
        counts = rows.weights if result.treatment.frequency else np.ones(rows.block.rows)
        with np.errstate(all="ignore"):
            residuals = rows.residuals / result.working_sigma
            e = residuals * np.sqrt(_precision(result, rows))
            fit = rows.centred_fit / np.sqrt(np.float64(solution.explained + solution.rss) / solution.weight)
            added = np.column_stack([fit**2, fit**3, residuals])
            weighted = added * rows.weights[:, None]
            variance, curvature = np.zeros((rank + 2, rank + 2)), np.zeros((rank + 3, 3))
            for at, whitened in rows.whitened():
                lines = np.column_stack([np.ones(len(whitened)), whitened, e[at] ** 2]) * np.sqrt(
                    counts[at, None]
                )
                variance += lines.T @ lines
                curvature += np.column_stack([whitened, added[at]]).T @ weighted[at]
            base, bases = rows.base, solution.layout.bases
            by_base = np.array(
                [[] if base is None else np.bincount(base, line, bases)[:bases] for line in weighted.T]
            ).T
            powers, steps = counts @ np.vander(e, 5, increasing=True), float((np.diff(e) ** 2).sum())
        return ResidualSums(powers, steps, np.append(e[:1], e[-1:]), variance, curvature, by_base)

    def merge(self, other: ResidualSums) -> ResidualSums:
        ends = np.append(self.ends, other.ends)
        steps = self.steps + other.steps + ((ends[2] - ends[1]) ** 2 if len(ends) == 4 else 0.0)
        return ResidualSums(
            self.powers + other.powers,
            steps,
            np.append(ends[:1], ends[-1:]),
            self.variance + other.variance,
            self.curvature + other.curvature,
            self.by_base + other.by_base,
        )


def residual_tests(result: Result, sums: ResidualSums) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        tests: Iterable[tuple[str, float, int | None, float]] = [
            ("Breusch-Pagan", *_breusch_pagan(sums.variance)),
            (
                "Durbin-Watson",
                np.nan if result.treatment.frequency else sums.steps / sums.powers[2],
                None,
                np.nan,
            ),
            ("Jarque-Bera", *_jarque_bera(sums.powers)),
            ("RESET", *_reset(result, sums)),
        ]
    return dict(zip(("test", "statistic", "df", "p"), map(list, zip(*tests, strict=True)), strict=True))


def _explained(gram: Floats, sizes: Floats) -> tuple[float, int]:
    """What the other columns explain of the last, and their rank.

    `sizes` are what rounding is relative to.
    """
    if not np.isfinite(gram).all():
        return np.nan, 0
    scale = np.sqrt(np.where(sizes > 0, sizes, 1.0))
    values, vectors = np.linalg.eigh(gram[:-1, :-1] / scale / scale[:, None])
    kept = values > 1e-11
    return float(((gram[-1, :-1] / scale @ vectors[:, kept]) ** 2 / values[kept]).sum()), int(kept.sum())


def _breusch_pagan(gram: Floats) -> tuple[float, int, float]:
    """Koenker's form: m·R² of the squared residuals on the columns."""
    centred = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
    explained, df = _explained(centred, gram.diagonal()[1:-1])
    statistic = gram[0, 0] * explained / centred[-1, -1] if df else np.nan
    return statistic, df, chi_square_tail(statistic, df)


def _jarque_bera(powers: Floats) -> tuple[float, int, float]:
    mean, second, third, fourth = powers[1:] / powers[0]
    variance = second - mean**2
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    statistic = powers[0] * (skewness**2 + (kurtosis - 3) ** 2 / 4) / 6
    return statistic, 2, chi_square_tail(statistic, 2)


def _reset(result: Result, sums: ResidualSums) -> tuple[float, int, float]:
    """Ramsey's F test for adding the square and the cube of the fitted value."""
    whitened, own = sums.curvature[:-3], sums.curvature[-3:]
    left = (
        own
        - whitened.T @ whitened
        - sums.by_base.T @ (sums.by_base / result.products.geometry.totals[:, None])
    )
    explained, df = _explained(left, own.diagonal()[:-1])
    df_resid = result.df_resid - df
    statistic = explained / df / ((left[-1, -1] - explained) / df_resid) if df and df_resid > 0 else np.nan
    return statistic, df, float(f_tail(statistic, df, df_resid))
