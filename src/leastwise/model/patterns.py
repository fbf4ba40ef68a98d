"""Patterns in a sample's residuals, for any fit: what the diagnostic plots draw, and how large each fault is.

A test on a million rows finds faults too small to matter. These must be large, and also unlikely by chance.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.model.concerns import driving_distance, is_exact, is_rounding
from leastwise.model.distributions import chi_square_tail, f_tail
from leastwise.model.result import Result
from leastwise.model.sample import EXTREME_ROWS, Sample

FAR = 3.0  # standard deviations
NORMAL_FAR_SHARE = 0.0027
_LEAST_ROWS = 15
_CHANCE = 0.001
_BEND_SHARE = 0.02
_SPREAD_RATIO = 1.5
_SKEWNESS, _KURTOSIS = 1.0, 2.0


def has_influence(result: Result, sample: Sample) -> bool:
    """Leverage means something only for the rows of a least-squares fit."""
    return sample.training and result.solution.geometry is not None and result.df_resid > 1


def fits_exactly(result: Result, sample: Sample) -> bool:
    """Whether the residuals are only rounding. Of a least-squares fit's own rows, the model knows."""
    if sample.training and result.solution.geometry is not None:
        return is_exact(result)
    return is_rounding(result, float(abs(sample["residual"]).max()))


def standardised(result: Result, sample: Sample) -> Floats:
    """Studentized residuals; for other fits and other rows, residuals over their root mean square."""
    if has_influence(result, sample):
        return sample["studentized"]
    size = np.sqrt(sample.rss / sample.count) * result.unit
    return sample["scaled"] / size if size > 0 else sample["scaled"]


def normal_quantiles(sample: Sample, scores: Floats) -> Floats:
    """Where each score would fall if all were normal; NaN for a row that says nothing about that.

    The rows at each end have their true ranks. The uniform rows between them share out the rest.
    """
    from scipy.special import ndtri

    order = np.argsort(scores)[: np.count_nonzero(~np.isnan(scores))]
    mass = sample["count"][order].copy()
    if not sample.complete and len(order) > 2 * EXTREME_ROWS:
        middle = slice(EXTREME_ROWS, -EXTREME_ROWS)
        rest = sample.count - (mass.sum() - mass[middle].sum())
        mass[middle] *= sample.uniform[order[middle]]
        mass[middle] *= rest / (mass[middle].sum() or 1.0)
    quantiles = np.full(len(scores), np.nan)
    quantiles[order] = np.where(mass > 0, ndtri((mass.cumsum() - mass / 2) / mass.sum()), np.nan)
    return quantiles


def trend(sample: Sample, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A local linear average of y along x, over the nearest half or so of the uniform rows."""
    used = sample.uniform & np.isfinite(x) & np.isfinite(y)
    x, y, counts = x[used], y[used], sample["count"][used]
    if len(x) < _LEAST_ROWS or not np.ptp(x):
        return np.zeros(0), np.zeros(0)
    grid = np.unique(np.quantile(x, np.linspace(0.005, 0.995, 50), method="nearest"))
    gaps = (x - grid[:, None]) / np.ptp(x)
    reach = np.quantile(abs(gaps), 0.7 if len(x) < 500 else 0.35, axis=1, keepdims=True) * 1.001 + 1e-12
    weights = counts * (1 - np.minimum(abs(gaps) / reach, 1) ** 3) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    middle = (weights * gaps).sum(axis=1)
    gaps -= middle[:, None]
    slope = (weights * gaps) @ y / ((weights * gaps**2).sum(axis=1) + 1e-6 * reach[:, 0] ** 2)
    return grid, weights @ y - slope * middle


def largest(values: Floats, count: int) -> Ints:
    return np.argsort(-values, kind="stable")[: min(count, np.count_nonzero(~np.isnan(values)))]


def driving_rows(result: Result, sample: Sample) -> Ints:
    """At most three, the worst first."""
    worst = largest(sample["cooks_distance"], 3)
    return worst[sample["cooks_distance"][worst] > driving_distance(result)]


def cooks_contour(result: Result, distance: float, leverage: Floats) -> Floats:
    """The studentized residual that has this Cook's distance at each leverage; NaN where none does."""
    internal, df = distance * result.rank * (1 - leverage) / leverage, result.df_resid  # squared
    height: Floats = np.sqrt(internal * (df - 1) / np.where(internal < df, df - internal, np.nan))
    return height


def neighbours_agree(result: Result, durbin_watson: float) -> bool:
    """The statistic is 2 − 2r, for a correlation r between one row's residual and the next."""
    if result.treatment.frequency:  # the copies of a row have no order
        return False
    return bool(abs(1 - durbin_watson / 2) > max(0.2, 3.5 / np.sqrt(result.n_rows)))


@dataclass(frozen=True)
class Finding:
    size: float
    matters: bool


@dataclass(frozen=True)
class Patterns:
    bend: Finding  # the share of the residual variance that the square and cube of the prediction explain
    spread: Finding  # the residuals' size in the top third of predictions, over that in the bottom third
    tails: Finding  # the share of rows that are more than FAR from their prediction
    skewness: float


def patterns(result: Result, sample: Sample) -> Patterns | None:
    """None where there is too little to go on."""
    scores = standardised(result, sample)
    used: Mask = sample.uniform & np.isfinite(scores)
    if used.sum() < _LEAST_ROWS or fits_exactly(result, sample):
        return None
    fitted, scores, counts = sample["fitted"][used], scores[used], sample["count"][used]
    root = np.sqrt(counts * sample["precision"][used])
    with np.errstate(all="ignore"):
        bend = _bend(fitted, sample["residual"][used], root / root.max())
        return Patterns(bend, _spread(fitted, scores, counts), *_tails(scores, counts))


def _bend(fitted: Floats, residuals: Floats, root: Floats) -> Finding:
    """Beyond a straight line, which is all that a penalty's shrinking leaves."""
    x = (fitted - np.median(fitted)) / (np.ptp(fitted) or 1.0)
    y = residuals / (abs(residuals).max() or 1.0) * root
    left = []
    for columns in (2, 4):
        powers = np.vander(x, columns) * root[:, None]
        left.append(((y - powers @ np.linalg.lstsq(powers, y, rcond=1e-9)[0]) ** 2).sum())
    share = max(float(np.nan_to_num(1 - left[1] / left[0])), 0.0)
    p = f_tail((left[0] - left[1]) / 2 / (left[1] / (len(x) - 4)), 2, len(x) - 4)
    return Finding(share, bool(share > _BEND_SHARE and p < _CHANCE))


def _spread(fitted: Floats, scores: Floats, counts: Floats) -> Finding:
    """By mean absolute size, which a few wild rows sway less than a variance."""
    low, high = np.quantile(fitted, [1 / 3, 2 / 3])
    sizes, variance = [], 0.0
    for own in (fitted <= low, fitted >= high):
        sizes.append(np.average(abs(scores[own]), weights=counts[own]))
        variance += max(np.var(abs(scores[own])) / sizes[-1] ** 2, 0.5) / own.sum()
    ratio = sizes[1] / sizes[0]
    p = chi_square_tail(np.log(ratio) ** 2 / variance, 1)
    return Finding(float(ratio), bool(max(ratio, 1 / ratio) > _SPREAD_RATIO and p < _CHANCE))


def _tails(scores: Floats, counts: Floats) -> tuple[Finding, float]:
    shares = counts / counts.sum()
    centred = scores - shares @ scores
    centred /= np.sqrt(shares @ centred**2)
    skewness, kurtosis = float(shares @ centred**3), float(shares @ centred**4 - 3)
    # Jarque and Bera's statistic has a much longer tail than χ² in small samples.
    p = chi_square_tail(len(scores) * (skewness**2 + kurtosis**2 / 4) / 6, 2)
    matters = (abs(skewness) > _SKEWNESS or kurtosis > _KURTOSIS) and p < _CHANCE**2
    return Finding(float(shares @ (abs(scores) > FAR)), matters), skewness
