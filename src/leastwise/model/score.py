"""How well a model predicts rows whose targets are known."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.model.predict import Predictor
from leastwise.model.response import transform_of
from leastwise.model.rows import Rows


@dataclass(frozen=True)
class Score(Mapping[str, Any]):
    """Read as `score.rmse` or `score["rmse"]`. Means are weighted, if the rows are."""

    rmse: float
    mae: float
    r2: float  # about the mean of these rows
    bias: float  # the mean of prediction − target
    coverage: float  # the share of rows inside their prediction interval; NaN for a fit that has none
    level: float
    n_rows: int
    n_dropped: int  # for a missing value, an unseen level or a weight of zero

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return (each.name for each in fields(self))

    def __len__(self) -> int:
        return len(fields(self))


@dataclass(frozen=True)
class Tally:
    """Mergeable sums, in the target's working units."""

    rows: int
    dropped: int
    covered: float
    weight: float
    mean: float  # of the target
    spread: float  # its sum of squares about that
    errors: Floats  # the sums of each error, its size and its square

    @staticmethod
    def of(predictor: Predictor, rows: Rows) -> Tally:
        result, block, weights = predictor.result, rows.block, rows.weights
        counts = weights if result.treatment.frequency else np.ones(block.rows)
        errors, covered = -rows.residuals, math.nan
        y = rows.fitted - errors * result.unit
        if predictor.scale == "response":
            fit, transform = predictor.fit(rows)[block.positions], transform_of(result.solution)
            y = transform.undo(y) if transform else y
            errors = (fit - y) / result.unit
        if predictor.interval and result.df_resid > 0:
            lower, upper = (bound[block.positions] for bound in predictor.bounds(rows))
            covered = float(counts @ ((lower <= y) & (y <= upper)))
        y, weight = y / result.unit, float(weights.sum())
        mean = float(y[0] + weights @ (y - y[0]) / weight) if block.rows else 0.0
        sums = np.array([weights @ errors, weights @ abs(errors), weights @ errors**2])
        spread = float(weights @ (y - mean) ** 2)
        return Tally(int(counts.sum()), block.batch.rows - block.rows, covered, weight, mean, spread, sums)

    def merge(self, other: Tally) -> Tally:
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        return Tally(
            self.rows + other.rows,
            self.dropped + other.dropped,
            self.covered + other.covered,
            weight,
            self.mean + step * share,
            self.spread + other.spread + step * step * self.weight * share,
            self.errors + other.errors,
        )

    def score(self, unit: float, level: float) -> Score:
        bias, mae, mse = (self.errors / self.weight).tolist()
        r2 = 1 - mse * self.weight / self.spread if self.spread else math.nan
        coverage = self.covered / self.rows
        return Score(mse**0.5 * unit, mae * unit, r2, bias * unit, coverage, level, self.rows, self.dropped)
