"""Mini-batch descent. A step is one pass over the rows, shuffled within each piece that the source gives.

With a given rate it is the textbook's method, and wanders about the optimum. With none, later passes follow
each batch's gradient *less its gradient where the pass began*, plus the full gradient there, so that the
noise dies away; and each pass ends at the lowest point along its move, kept conjugate to the last few.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.kernels.gram import chunks
from leastwise.kernels.sweep_compiled import take_steps
from leastwise.kernels.threads import single_blas_thread
from leastwise.moments.piece import NO_WEIGHTS, Piece
from leastwise.moments.problem import Problem
from leastwise.options.descent import GradientDescent
from leastwise.options.penalty import Penalty
from leastwise.progress import progress
from leastwise.solvers.descent import Run, conclude_run, too_fast
from leastwise.solvers.gauge import Gauge
from leastwise.solvers.landscape import Landscape
from leastwise.solvers.operator import Operator
from leastwise.solvers.quadratic import Quadratic
from leastwise.solvers.solution import Solution

_BATCH_ROWS = 32
_MOST_PASSES = 1000
_REMEMBERED_NUMBERS = 2**22  # in the earlier moves that a new one is kept conjugate to
_CALL_WORK = 2**26  # operations in one call of the kernel, which Ctrl-C must wait for
_NO_SPARSE = np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0)


def solve_sgd(problem: Problem, options: GradientDescent, penalty: Penalty | None) -> list[Solution]:
    solutions = []
    with single_blas_thread():
        for quadratic in Quadratic.on_rows(problem, penalty):
            passes = _Passes(Landscape(quadratic, options.scaling), options)
            run = _run(passes, replace(options, batch_size=passes.size))
            reason = f"as asked: a step is a pass in batches of {passes.size:,}, at a rate of {run.rate:.4g}"
            solutions.append(conclude_run(run, "sgd", reason))
    return solutions


class _Passes:
    def __init__(self, landscape: Landscape, options: GradientDescent) -> None:
        operator, quadratic, n = landscape.quadratic.covariance, landscape.quadratic, landscape.quadratic.size
        assert isinstance(operator, Operator)
        self.landscape, self.operator, self.momentum = landscape, operator, options.momentum or 0.0
        self.random = np.random.default_rng(options.seed)
        self.whole = operator.whole and _by_row(operator.whole)
        sample = operator.sample()
        self.row_work = sample.entries / sample.rows
        # An update touches every coefficient, so a batch of sparse rows must be long enough to repay it.
        size = max(_BATCH_ROWS, round(2 * n / self.row_work))
        self.size = min(options.batch_size if isinstance(options.batch_size, int) else size, operator.rows)
        self.centres = operator.centres[:n] - landscape.offsets * landscape.scales
        self.ridge = quadratic.ridge / landscape.scales / landscape.scales
        self.mean_weight = operator.weight / operator.rows
        self.move = np.zeros(len(landscape.pull))

    def safe_rate(self) -> float:
        """One over the largest curvature in a few batches, by the power method."""
        landscape, sample, largest = self.landscape, self.operator.sample(), 0.0
        for _ in range(4 if self.size < 1024 else 1):
            batch = sample.take(self.random.choice(sample.rows, min(self.size, sample.rows), replace=False))
            vector, curvature = self.random.normal(size=len(self.move)), 1.0
            for _ in range(6):
                slopes = vector[landscape.bases :]
                offset = vector[: landscape.bases].sum() - self.centres @ (slopes / landscape.scales)
                total = batch.gradient(
                    slopes / landscape.scales, offset, None, self.operator.problem.compiled
                )
                total /= batch.rows * self.mean_weight
                bent = (total[:-2] - self.centres * total[-2]) / landscape.scales + self.ridge * slopes
                bent = np.concatenate([total[-2:-1][: landscape.bases], bent])
                curvature = float(np.linalg.norm(bent))
                vector = bent / (curvature or 1.0)
            largest = max(largest, curvature)
        return (1 - self.momentum) / (largest or 1.0)

    def sweep(self, point: Floats, rate: float, fading: bool, drift: Floats | None = None) -> Floats:
        """The point after one pass. A `drift` is added to each gradient, in place of the target's part."""
        point, target, n = point.copy(), self.landscape.quadratic.target, len(self.centres)
        mean = float(self.operator.centres[n + target])
        features = self.centres, 1 / self.landscape.scales, self.ridge, mean, self.mean_weight
        state, seen = (point, self.move, np.zeros(len(point)) if drift is None else drift, self.momentum), 0
        for piece in [self.whole] if self.whole else map(_by_row, self.operator.pieces()):
            X, y = piece.sparse, np.ascontiguousarray(piece.y[:, target]) if drift is None else np.zeros(0)
            sparse = _NO_SPARSE if X is None else (X.indptr, X.indices, X.data)
            weights = NO_WEIGHTS if piece.weights is None else piece.weights
            rows = piece.dense, piece.shift, piece.dense_at, *sparse, y, weights
            count, order = -(-piece.rows // self.size), self.random.permutation(piece.rows)
            for run in chunks(count, int(_CALL_WORK // (self.size * self.row_work + 4 * n + 50)) + 1):
                edges = np.arange(run.start, run.stop + 1) * piece.rows // max(count, 1)
                rates = rate * (1 - fading * (seen + edges[:-1]) / self.operator.rows)
                take_steps(rows, features, order, edges, rates, state)
            seen += piece.rows
        return point


def _by_row(piece: Piece) -> Piece:
    return replace(piece, dense=np.ascontiguousarray(piece.dense))


def _run(passes: _Passes, options: GradientDescent) -> Run:
    landscape, tuned = passes.landscape, options.learning_rate is None
    point = np.zeros(len(passes.move)) if tuned and options.start is None else landscape.start(options)
    run = Run.start(
        landscape, options, Gauge(landscape.quadratic), options.learning_rate or passes.safe_rate(), point
    )
    most = _MOST_PASSES if options.steps is None else options.steps
    earlier = deque[tuple[Floats, Floats]](maxlen=min(max(_REMEMBERED_NUMBERS // (len(point) + 1), 2), 50))
    with progress("Mini-batch descent") as report, np.errstate(all="ignore"):
        for step in range(most):
            distance = run.distance()
            if run.open_ended and distance <= run.gauge.tolerance:
                break
            report(
                max(step / most, run.open_ended * math.log(distance or 1.0) / math.log(run.gauge.tolerance))
            )
            if tuned:
                _tuned_pass(run, passes, earlier)
            else:
                point = passes.sweep(run.point, run.rate, fading=False)
                run.advance(point - run.point, point, landscape.gradient(point))
            if run.settled or run.diverged:
                break
    if tuned and len(run.falls) > 2:  # afresh, since the updated gradient drifts from the true one
        run.gradient = landscape.gradient(run.point)
    if not tuned and (run.diverged or _has_risen(run)):
        raise _too_fast(passes, options)
    return run


def _tuned_pass(run: Run, passes: _Passes, earlier: deque[tuple[Floats, Floats]]) -> None:
    passes.move[:] = 0.0
    if run.falls or run.options.start is not None:
        move = passes.sweep(np.zeros(len(run.point)), run.rate, True, run.gradient)
    else:
        move = passes.sweep(run.point, run.rate, True) - run.point
    if not abs(move).max(initial=0.0) < 1e140:
        move, run.rate = -run.gradient, run.rate / 8
    bend = run.landscape.product(move)
    whole = float(move @ bend)
    if -(run.gradient @ move) < whole / 2 and run.distance() > run.gauge.tolerance:  # it went twice too far
        run.rate /= 2 if -(run.gradient @ move) > whole / 20 else 4
    own, own_bend = move, bend
    for other, other_bend in earlier:
        share = own @ other_bend
        own, own_bend = own - share * other, own_bend - share * other_bend
    if (curvature := float(own @ own_bend)) < 1e-6 * whole:  # nothing new is left of it but rounding
        own, own_bend, curvature = move, bend, whole
        earlier.clear()
    length = 0.0
    if curvature > 0 and (run.open_ended or run.distance() > 1e-13):
        earlier.append((own / math.sqrt(curvature), own_bend / math.sqrt(curvature)))
        length = -float(run.gradient @ own) / curvature
    run.advance(length * own, run.point + length * own, run.gradient + length * own_bend)


def _has_risen(run: Run) -> bool:
    """Noise alone can leave the cost a little above a good start, but not above a bad one."""
    rise, landscape = -sum(run.falls), run.landscape
    if rise > max(run.first_cost, landscape.quadratic.target_square):
        return True
    return min(run.falls, default=0.0) < 0 and run.rate >= landscape.stable_rate(run.options.momentum)


def _too_fast(passes: _Passes, options: GradientDescent) -> LeastwiseError:
    safe = min(passes.safe_rate(), (options.learning_rate or math.inf) / 3)
    return too_fast(
        passes.landscape, options, f" for full batches; for batches of {passes.size:,}, try {safe:.2g}"
    )
