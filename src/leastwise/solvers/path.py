"""What was found at each strength that was tried."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints


@dataclass(frozen=True)
class Errors:
    """Mean squared errors on held-out rows, one for each strength or formula."""

    mean: Floats
    stderr: Floats
    by_fold: Floats | None = None  # a column for each fold; None for leave-one-out

    @staticmethod
    def of(squares: Floats, weights: Floats) -> Errors:
        """From each fold's weighted sum of squared errors, and its weight."""
        by_fold, shares = squares / weights, weights / weights.sum()
        mean = by_fold @ shares
        size = np.where(mean > 0, mean, 1.0)
        variance = ((by_fold - mean[:, None]) / size[:, None]) ** 2 @ shares / max(len(shares) - 1, 1)
        return Errors(mean, size * np.sqrt(variance), by_fold)

    def choose(self, rule: str) -> int:
        """Among strengths in falling order."""
        best = int(np.nanargmin(self.mean))
        return best if rule == "min" else int(np.argmax(self.mean <= self.mean[best] + self.stderr[best]))

    def columns(self, unit: float = 1.0) -> dict[str, Floats]:
        rmse = np.sqrt(self.mean)
        return {"rmse": rmse * unit, "rmse_se": self.stderr / np.where(rmse > 0, 2 * rmse, 1.0) * unit}


@dataclass(frozen=True)
class Path:
    """Each array has a row for each strength, from the strongest down."""

    strengths: Floats
    chosen: int
    nonzero: Ints  # not counting the intercept
    gaps: Floats  # duality gaps, in the units of the cost; zero for a direct solution
    iterations: Ints
    size: int  # the number of coefficients
    positions: Ints  # of those that are ever other than zero
    deviations: Floats  # their columns' standard deviations
    values: Floats | None  # and their values
    errors: Errors | None = None  # in units of `unit` squared
    unit: float = 1.0  # other than 1 only for a target so extreme that its square is not a float
    bulk: Floats | None = field(default=None, metadata={"saved": False})  # `values`, if too many to save

    @property
    def moving(self) -> Floats | None:
        """The coefficients at `positions`. None after loading a path that was too large to save."""
        return self.bulk if self.values is None else self.values

    @property
    def coef(self) -> Floats | None:
        """All the coefficients, in the order of `model.names`."""
        if self.moving is None:
            return None
        coef = np.zeros((len(self.strengths), self.size))
        coef[:, self.positions] = self.moving
        return coef

    def columns(self) -> dict[str, Any]:
        """Of `model.path`."""
        columns = {"strength": self.strengths, **(self.errors.columns(self.unit) if self.errors else {})}
        columns |= {"nonzero": self.nonzero, "gap": self.gaps, "iterations": self.iterations}
        columns["chosen"] = np.arange(len(self.strengths)) == self.chosen
        return columns if (coef := self.coef) is None or not self.size else columns | {"coef": coef}
