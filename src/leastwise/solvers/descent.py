"""Batch gradient descent: θ ← θ − rate · ∇J(θ). For moderate n, a step uses the moments and not the rows."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError, warn
from leastwise.kernels.threads import single_blas_thread
from leastwise.kernels.twofold import rounded
from leastwise.moments.problem import Problem
from leastwise.options.descent import GradientDescent
from leastwise.options.penalty import Penalty
from leastwise.progress import progress
from leastwise.solvers.gauge import CONVERGED, Gauge, how_far
from leastwise.solvers.history import History, Trail, costs_ending
from leastwise.solvers.landscape import Landscape
from leastwise.solvers.normal import solve_normal, starts_precise
from leastwise.solvers.operator import Operator
from leastwise.solvers.quadratic import Quadratic
from leastwise.solvers.solution import Solution

MOMENT_COLUMNS = 1500  # past this, the eigenvalues of the Gram matrix cost more than sweeping the rows
_MOST_STEPS, _MOST_SWEEPS = 200_000, 10_000
_MEASURE_EVERY = 10
_BLOWN_UP = 1e12


@dataclass
class Run:
    """A descent as it stands, in working units."""

    landscape: Landscape
    options: GradientDescent
    gauge: Gauge
    rate: float
    trail: Trail
    gradient: Floats
    first_cost: float
    falls: list[float] = field(default_factory=list)
    settled: bool = False  # J fell by less than the tolerance
    diverged: bool = False

    @staticmethod
    def start(
        landscape: Landscape, options: GradientDescent, gauge: Gauge, rate: float, point: Floats
    ) -> Run:
        gradient = landscape.gradient(point)
        return Run(landscape, options, gauge, rate, Trail(point), gradient, landscape.cost(point, gradient))

    @property
    def point(self) -> Floats:
        return self.trail.last

    @property
    def open_ended(self) -> bool:
        return self.options.steps is None and self.options.tolerance is None

    def advance(self, move: Floats, point: Floats, gradient: Floats) -> None:
        """J is quadratic, so its fall is exactly the move times the mean of the two gradients."""
        fall = -float((self.gradient + gradient) @ move) / 2
        self.falls.append(fall)
        self.trail.add(point)
        self.gradient, unit, tolerance = gradient, self.landscape.unit, self.options.tolerance
        self.settled = tolerance is not None and abs(fall) * unit * unit < tolerance
        self.diverged = not -fall <= _BLOWN_UP * (self.first_cost + self.landscape.quadratic.target_square)

    def distance(self) -> float:
        centred = self.landscape.centred_gradient(self.point, self.gradient)
        return self.gauge.distance(*self.landscape.split(self.point), centred)

    def cost(self) -> tuple[float, float]:
        """The residual sum of squares at the best intercept, and J, both to every digit."""
        quadratic, (theta, miss) = self.landscape.quadratic, self.landscape.split(self.point)
        rss = quadratic.rss(theta, self.landscape.centred_gradient(self.point, self.gradient))
        return rss, (rss / quadratic.statistics.weight + miss * miss) / 2 + quadratic.penalised(theta)

    def history(self, last_cost: float | None = None) -> History:
        landscape, unit = self.landscape, self.landscape.unit
        steps, points = self.trail.kept()
        few, batches = len(self.point) <= 2, self.options.batch_size is not None
        with np.errstate(all="ignore"):
            if last_cost is None:
                costs = self.first_cost - np.cumsum([0.0, *self.falls])
            else:
                costs = costs_ending(last_cost, self.falls)
            return History(
                costs * unit * unit,
                steps,
                *landscape.shown(points),
                self.options.scaling,
                self.rate,
                None if batches else landscape.stable_rate(self.options.momentum),
                landscape.matrix() if few else None,
                self.gradient * unit if few else None,
            )


def quadratics(problem: Problem, penalty: Penalty | None) -> list[Quadratic]:
    if problem.design.dense <= MOMENT_COLUMNS:
        found = problem.moments(starts_precise(problem))
        if found.layout.size <= MOMENT_COLUMNS and (made := Quadratic.on_moments(problem, found, penalty)):
            return made
    return Quadratic.on_rows(problem, penalty)


def solve_descent(problem: Problem, options: GradientDescent, penalty: Penalty | None) -> list[Solution]:
    every = quadratics(problem, penalty)
    # Between two sweeps of the rows, the threads of BLAS would spin against ours.
    with single_blas_thread() if isinstance(every[0].covariance, Operator) else nullcontext():
        return [_solve(quadratic, options) for quadratic in every]


def _solve(quadratic: Quadratic, options: GradientDescent) -> Solution:
    landscape, rate = Landscape(quadratic, options.scaling), options.learning_rate
    if rate is not None and rate >= landscape.stable_rate(options.momentum):
        raise too_fast(landscape, options)
    run = descend(landscape, options, Gauge(quadratic))
    if run.diverged:
        raise too_fast(landscape, options)
    kind = "accelerated " * (rate is None and options.momentum is None)
    return conclude_run(run, "gd", f"as asked: {kind}descent at a rate of {run.rate:.4g}")


def descend(landscape: Landscape, options: GradientDescent, gauge: Gauge) -> Run:
    """With no rate and no momentum given, this is Nesterov's method, restarted whenever it runs uphill."""
    rate = options.learning_rate or 1 / (landscape.curvature or 1.0)
    accelerated = options.learning_rate is None and options.momentum is None
    run = Run.start(landscape, options, gauge, rate, landscape.start(options))
    sweeps = landscape.hessian is None
    most = options.steps if options.steps is not None else _MOST_SWEEPS if sweeps else _MOST_STEPS
    move, previous, streak, done = np.zeros(len(run.point)), run.gradient, 0, 0.0
    with progress("Gradient descent") as report, np.errstate(over="ignore", invalid="ignore"):
        for step in range(most):
            if run.open_ended and step % _MEASURE_EVERY == 0:
                if (distance := run.distance()) <= gauge.tolerance:
                    break
                done = math.log(distance) / math.log(gauge.tolerance)
            if sweeps or step % 64 == 0:
                report(max(step / most, done))
            if accelerated:
                share = streak / (streak + 3)
                ahead = run.gradient + share * (run.gradient - previous)  # the gradient is linear in θ
                move, previous = share * move - rate * ahead, run.gradient
                streak = 0 if ahead @ move > 0 else streak + 1
            elif options.momentum:
                move = options.momentum * move - rate * run.gradient
            else:
                move = -rate * run.gradient
            point = run.point + move
            run.advance(move, point, landscape.gradient(point))
            if run.settled or run.diverged:
                break
    return run


def too_fast(landscape: Landscape, options: GradientDescent, batches: str = "") -> LeastwiseError:
    limit = landscape.stable_rate(options.momentum)
    scale = ' With scaling="standard", larger rates work.' if options.scaling is None and limit < 0.1 else ""
    return LeastwiseError(
        f"The learning rate {options.learning_rate or 0:g} is too large: descent diverges. The largest "
        f"stable rate is {limit:.5g}{batches}. Choose a smaller one, or leave it out to get one.{scale}"
    )


def conclude_run(run: Run, solver: str, reason: str) -> Solution:
    landscape, quadratic, options = run.landscape, run.landscape.quadratic, run.options
    theta, miss = landscape.split(run.point)
    gradient, distance = landscape.centred_gradient(run.point, run.gradient), run.distance()
    rss, cost = run.cost()
    solution = quadratic.solution(
        theta, miss, rss, solver, reason=reason, remarks=(), history=run.history(cost)
    )
    singular = run.gauge.singular and not np.any(quadratic.ridge)
    if distance <= CONVERGED and run.gauge.inverse is not None and quadratic.penalty is None:
        solution, singular, distance = _with_inference(solution, quadratic, distance)
    if singular and quadratic.problem.treatment.collinear != "auto":
        raise LeastwiseError(
            'The columns are collinear, and descent cannot choose among the best fits. Use solver="normal".'
        )
    count = f"{len(run.falls):,} step{'s' * (len(run.falls) != 1)}"
    said = f"After {count}"
    if run.settled:
        said = f"J fell by less than {options.tolerance:g} after {count}, and"
    said += f" the coefficients are {how_far(max(distance, 1e-15))}"
    excess = run.gauge.excess(miss, gradient)
    if distance > CONVERGED and excess is not None and excess > 1e-14 * cost:
        said += f", with J {excess * landscape.unit * landscape.unit:.3g} above its minimum"
    remarks, converged = [said + "."], run.settled or distance <= CONVERGED
    if not converged and (options.steps is None or options.tolerance is not None):
        warn(f'Descent did not converge. {said}. Allow more steps, scale the features, or use solver="auto".')
    if singular:
        remarks.append("The columns are collinear or constant, so other fits are as good as this one.")
    return replace(solution, converged=converged, remarks=(*remarks, *solution.remarks))


def _with_inference(
    solution: Solution, quadratic: Quadratic, distance: float
) -> tuple[Solution, bool, float]:
    """At the optimum, the normal equation's standard errors apply. Also, whether columns are collinear."""
    direct = solve_normal(quadratic.problem, "drop", "")[quadratic.target]
    geometry = direct.geometry
    assert geometry is not None
    if geometry.dependencies is not None:
        return replace(solution, parameters=direct.rank), True, distance
    if direct.layout.absorbed is not None:
        return solution, False, distance
    # Its extra precision can see along a valley that is too flat for the gauge.
    theta, best = rounded(solution.theta), rounded(direct.theta)
    size = max(quadratic.diagonal @ best**2, 1e-6 * quadratic.target_square)
    distance = max(distance, math.sqrt(quadratic.diagonal @ (theta - best) ** 2 / size) if size else 0.0)
    if distance > CONVERGED:
        return solution, False, distance
    ours = {name: getattr(solution, name) for name in ("coef", "solver", "reason", "history")}
    return replace(direct, digits=None, **ours), False, distance
