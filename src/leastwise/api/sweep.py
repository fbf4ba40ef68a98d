"""`sweep_learning_rates`, for Python and the shell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwise.api.model import frame
from leastwise.api.prepare import Given, prepare
from leastwise.errors import LeastwiseError, listed, quoted
from leastwise.options.descent import GradientDescent
from leastwise.options.fit import Treatment
from leastwise.present.text_table import text_table, wrapped
from leastwise.solvers.sweep import RATES, STEPS, Trial, try_rates

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Sweep:
    """A trial for each rate. `sweep[0.01]` is the one at that rate."""

    trials: tuple[Trial, ...]
    largest_stable_rate: float  # descent converges at every rate below it

    @property
    def best(self) -> float | None:
        """The rate that came nearest to the optimum, or first; None if all diverge."""
        stable = [trial for trial in self.trials if trial.verdict != "diverges"]
        return min(stable, key=_rank).rate if stable else None

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.trials)

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, rate: float) -> Trial:
        by_rate = {trial.rate: trial for trial in self.trials}
        if rate not in by_rate:
            raise LeastwiseError(f"No trial had the rate {quoted(rate)}. Choose from {listed(by_rate)}.")
        return by_rate[rate]

    def columns(self) -> dict[str, list[Any]]:
        return {
            "rate": [trial.rate for trial in self],
            "verdict": [trial.verdict for trial in self],
            "steps": [len(trial.history.cost) - 1 for trial in self],
            "cost": [float(trial.history.cost[-1]) for trial in self],
            "distance": [trial.distance for trial in self],
        }

    def table(self) -> pl.DataFrame:
        """rate, verdict, steps, cost, distance."""
        return frame(self.columns())

    def plot(self) -> Figure:
        """J against steps, a line for each rate."""
        from leastwise.present.descent_plots import sweep_figure
        from leastwise.present.plots import shown_in_notebooks

        return shown_in_notebooks(sweep_figure(self.trials, self.largest_stable_rate))

    def __repr__(self) -> str:
        columns = self.columns()
        columns["distance"] = [f"{value:.2g}" if np.isfinite(value) else "-" for value in columns["distance"]]
        said = f"The largest stable rate is {self.largest_stable_rate:.5g}. " + (
            "All of these diverge." if self.best is None else f"The best of these is {self.best:g}."
        )
        return f"{text_table(columns, 6)}\n\n{wrapped(said)}"


def _rank(trial: Trial) -> tuple[float, int]:
    cost = trial.history.cost
    return max(trial.distance, 1e-6), int(np.count_nonzero(cost - cost[-1] > 1e-12 * (cost[0] - cost[-1])))


def sweep_learning_rates(
    X: Any,
    y: Any,
    rates: Sequence[float] = RATES,
    steps: int = STEPS,
    *,
    scaling: str | None = "standard",
    start: Sequence[float] | None = None,
    momentum: float | None = None,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "drop",
) -> Sweep:
    """Run batch descent at each rate, and say which are slow, which converge and which diverge.

    `X` and `y` may also be a formula and its data, as for `fit`. The options are those of `GradientDescent`.

    >>> sweep = sweep_learning_rates([1, 2, 3], [3, 5, 7], [0.001, 0.1, 3])
    >>> [trial.verdict for trial in sweep]
    ['slow', 'converges', 'diverges']
    """
    given = np.atleast_1d(np.asarray(rates, object)).tolist()
    if not given or any(rate is None for rate in given):
        raise LeastwiseError(f"rates must be a list of numbers, such as [0.01, 0.1], not {quoted(rates)}.")
    for rate in given:
        GradientDescent(rate)
    options = GradientDescent(None, steps, None, start, momentum, scaling=scaling)
    problem = prepare(X, y, Given(weights, None, intercept, "raw"), Treatment(missing=missing)).problem
    trials, limit = try_rates(problem, given, options)
    return Sweep(tuple(trials), limit)
