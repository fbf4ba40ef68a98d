"""Plain descent at several learning rates, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from leastwise.errors import LeastwiseError
from leastwise.moments.problem import Problem
from leastwise.options.descent import GradientDescent
from leastwise.solvers.descent import descend, quadratics
from leastwise.solvers.gauge import Gauge
from leastwise.solvers.history import History
from leastwise.solvers.landscape import Landscape

RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
STEPS = 400
_NEAR = 1e-3


@dataclass(frozen=True)
class Trial:
    """What one rate did."""

    rate: float
    verdict: str  # "converges" to three digits within the steps; or else "slow", or "diverges"
    distance: float  # of the coefficients from the optimum, relative to their size
    history: History  # cut short once the cost has blown up


def try_rates(
    problem: Problem, rates: Sequence[float], options: GradientDescent
) -> tuple[list[Trial], float]:
    """A trial for each rate, and the largest stable rate."""
    if len(problem.design.targets) != 1:
        raise LeastwiseError("Rates are compared for one target at a time. Give one column.")
    (quadratic,) = quadratics(problem, None)
    landscape, gauge, trials = Landscape(quadratic, options.scaling), Gauge(quadratic), []
    limit = landscape.stable_rate(options.momentum)
    for rate in rates:
        run = descend(landscape, replace(options, learning_rate=rate), gauge)
        if run.diverged or rate >= limit:
            trials.append(Trial(run.rate, "diverges", float("inf"), run.history()))
        else:
            verdict = "converges" if (distance := run.distance()) <= _NEAR else "slow"
            trials.append(Trial(run.rate, verdict, distance, run.history(run.cost()[1])))
    return trials, limit
