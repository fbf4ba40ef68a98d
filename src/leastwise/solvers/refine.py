"""The chosen solution again, in double-double, where nearly collinear columns have cost it digits."""

from dataclasses import replace

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.kernels.eliminate import eliminate
from leastwise.kernels.twofold import Twofold
from leastwise.solvers.ridge import HARD
from leastwise.solvers.tracer import Tracer
from leastwise.solvers.training import GramTraining, Trace

_DEPENDENT = 1e13  # past this, a lasso's columns are taken to repeat each other, as the levels of a factor do
_COMPILED_COLUMNS = 100


def is_hard(tracer: Tracer, target: int, trace: Trace, strength: float) -> bool:
    """The trace has one row."""
    if not isinstance(tracer.training, GramTraining):
        return False
    if tracer.linear:
        return tracer.spectra(np.array([strength]))[0].condition > HARD
    costs = tracer.costs.on(tracer.training.scale, target)
    free = _free(tracer.training, costs, trace.theta[0], strength)
    with np.errstate(over="ignore"):
        system = tracer.training.gram[np.ix_(free, free)] + np.diag(
            (strength * costs[1, free]).clip(max=1e300)
        )
    try:
        condition = np.linalg.cholesky(system).diagonal().min(initial=1.0) ** -2
    except np.linalg.LinAlgError:
        condition = np.inf
    return bool(trace.converged[0]) and condition > HARD / 10 and (condition < _DEPENDENT or strength == 0)


def refined(tracer: Tracer, target: int, strength: float) -> tuple[Trace, bool]:
    """From double-double sums; and whether the coefficients are then settled.

    Dependent columns leave the trace as it is: their coefficients are a matter of choice, not of digits.
    """
    training, trace = tracer.training, tracer.trace(target, np.array([strength]))
    if not isinstance(training, GramTraining) or training.exact is None:
        return trace, True
    costs, theta = tracer.costs.on(training.scale, target), trace.theta[0].copy()
    free = _free(training, costs, theta, strength)
    signs, theta[free] = np.sign(theta[free]) * (strength * costs[0, free] > 0), 0.0
    units, diagonal = training.scale.units, np.arange(len(free))
    at, sizes = np.append(free, len(units) + target), np.append(units[free], 1.0)
    system: Twofold = training.exact[np.ix_(at, at)] * sizes * sizes[:, None]
    with np.errstate(over="ignore"):
        system[diagonal, diagonal] = system[diagonal, diagonal] + (strength * costs[1, free]).clip(max=1e290)
    held = (training.exact[free, : len(units)] @ (theta * units)[:, None])[:, 0] * units[free]
    system[:-1, -1] = system[-1, :-1] = system[-1, :-1] - held - strength * costs[0, free] * signs
    work, kept = eliminate(system[None], np.full((1, len(free)), 1e-13), len(free) > _COMPILED_COLUMNS)
    if not kept.all():
        return trace, True
    theta[free] = -work.high[0, -1, :-1]
    allowed = (signs * theta[free] >= 0).all() and ((costs[2] <= theta) & (theta <= costs[3])).all()
    return replace(trace, theta=theta[None]) if allowed else trace, bool(allowed)


def _free(training: GramTraining, costs: Floats, theta: Floats, strength: float) -> Ints:
    moving = (theta != 0) | (costs[0] == 0) | (strength == 0)
    return np.flatnonzero(training.scale.usable & moving & (costs[2] < theta) & (theta < costs[3]))
