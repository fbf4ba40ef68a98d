"""The lasso, the elastic net and bounds: coordinate descent, from each strength to the next.

Given rows, it solves on a working set of columns. One product with X then checks several strengths at once:
if no other column wants to move, the working set's duality gap is that of the whole problem.
"""

from dataclasses import replace

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.kernels.coordinates import ROUNDING
from leastwise.kernels.threads import single_blas_thread
from leastwise.solvers.training import Controls, RowTraining, Trace, Training
from leastwise.solvers.working_set import GramDescent, WorkingSet

_STRIDE = 7  # strengths solved between two checks
_NEAR = 0.86  # a column joins the working set once its pull is this share of what would move it
_FIRST = 100  # columns that may join at once, while few are in use
_ROUGH = 1e-2  # the tolerance while many columns are still joining


def trace_lasso(
    training: Training, target: int, costs: Floats, strengths: Floats, controls: Controls
) -> Trace:
    if isinstance(training, RowTraining):
        with single_blas_thread():  # the products are many and small, and BLAS threads would wait on each
            return _on_rows(training, target, costs, strengths, controls)
    n = costs.shape[1]
    descent = GramDescent(training.scale.totals[target], training.gram)
    theta = np.clip(0.0, costs[2], costs[3])
    return Trace.noted(
        np.arange(n), *descent.solve(training.cross[target], costs, strengths, theta, controls)
    )


def strongest(training: Training, target: int, costs: Floats, controls: Controls) -> float:
    """The weakest strength at which every penalised coefficient is as near zero as its bounds allow."""
    rest, penalised = np.clip(0.0, costs[2], costs[3]), costs[0] > 0
    columns, theta = np.flatnonzero(rest), rest[None, rest != 0]
    if (~penalised & training.scale.usable).any():
        pinned = np.array([0 * rest, 0 * rest, *np.where(penalised, rest, costs[2:])])
        start = trace_lasso(training, target, pinned, np.zeros(1), controls)
        columns, theta = start.columns, start.theta
    pull = training.pull(target, columns, theta)[0]
    pull = _wanted(pull, np.array([*costs[:2], costs[2] - rest, costs[3] - rest]))
    return float((pull[penalised] / costs[0, penalised]).max(initial=0.0)) * (1 + 1e-13)


def _wanted(pull: Floats, costs: Floats) -> Floats:
    """The size of the pull on coefficients at zero, where the bounds would let them follow it."""
    if (costs[2] < 0).all() and (costs[3] > 0).all():
        return abs(pull)
    return np.maximum(pull * (costs[3] > 0), -pull * (costs[2] < 0))  # type: ignore[no-any-return]


def _on_rows(
    training: RowTraining, target: int, costs: Floats, strengths: Floats, controls: Controls
) -> Trace:
    path, n = len(strengths) > 1, costs.shape[1]
    working = WorkingSet(training, target, costs, path)
    working.add(np.flatnonzero(np.clip(0.0, costs[2], costs[3])))
    rough = replace(controls, tolerance=max(controls.tolerance, _ROUGH), polished=0)

    def outside(found: Floats) -> Floats:
        """The pull on the columns that have not joined, for each row of theta."""
        if len(working.columns) == n:
            return np.zeros((len(found), n))
        pulls = _wanted(training.correlate(working.residuals(found), threaded=True), costs)
        pulls[:, working.columns] = 0.0
        return pulls

    solved: list[tuple[Floats, Floats]] = []
    pull, at, spent = outside(working.theta[None])[0], strengths[0], 0.0
    while (start := len(solved)) < len(strengths):
        working.add(new := _joining(working, pull, at * costs[0], path))
        stretch = strengths[start : start + (_STRIDE if working.has_room else 1)]
        growing = not path and _FIRST <= len(working.columns) < min(8 * len(new), n)
        found, notes = working.solve(stretch, rough if growing else controls)
        pulls = outside(found)
        held = (pulls <= stretch[:, None] * costs[0] + ROUNDING * working.total**0.5).all(axis=1)
        count = 0 if growing else int(np.logical_and.accumulate(held).sum())
        notes[0, 1] += spent
        solved += zip(found[:count], notes[:count], strict=True)
        last = min(count, len(stretch) - 1)
        spent = notes[last, 1] if count < len(stretch) else 0.0
        pull, at = pulls[last], stretch[last]
        if count < len(stretch):
            working.theta = found[last].copy()
        elif not working.has_room and len(solved) < len(strengths):
            at = strengths[len(solved)]
    theta = np.zeros((len(strengths), len(working.columns)))
    for row, (values, _) in zip(theta, solved, strict=True):
        row[: len(values)] = values
    moving = np.flatnonzero(theta.any(axis=0))
    moving = moving[working.columns[moving].argsort()]
    return Trace.noted(working.columns[moving], theta[:, moving], np.array([notes for _, notes in solved]))


def _joining(working: WorkingSet, pull: Floats, thresholds: Floats, path: bool) -> Ints:
    """The columns that are near to moving, or the keenest of them: enough to double those in use."""
    new, used, n = np.flatnonzero(pull > _NEAR * thresholds), int(np.count_nonzero(working.theta)), len(pull)
    most = max(_FIRST, used, n // 100)
    if not path and used > max(0.9 * len(working.columns), _FIRST / 2):  # so the support is far larger
        if n <= len(working.y) and 2 * (len(new) + used) > n:
            return np.setdiff1d(np.flatnonzero(working.training.scale.usable), working.columns, True)
        most *= 4
    if len(new) <= most:
        return new
    return np.sort(new[np.argpartition(thresholds[new] - pull[new], most)[:most]])
