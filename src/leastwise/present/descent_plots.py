"""Pictures of descent: J against steps, several rates together, and the path across the contours of J."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.model.bowl import Bowl
from leastwise.model.result import Result
from leastwise.present.canvas import ACCENT, DOTS, LINE, PLAIN, legend, name_axes, new_axes, new_figure
from leastwise.solvers.history import History
from leastwise.solvers.sweep import Trial

_DRAWN_STEPS = 4000
_MARKED_STEPS = 60
_GRID = 241


def cost_figure(result: Result) -> Figure:
    _draw_history(new_axes(figure := new_figure()), result)
    return figure


def contour_figure(result: Result) -> Figure:
    """In the scaled parameters, since those are what descent moves."""
    _draw_path(new_axes(figure := new_figure()), result)
    return figure


def descent_figure(result: Result) -> Figure:
    """Both side by side, where there are contours to draw."""
    if _history(result).hessian is None:
        return cost_figure(result)
    figure = new_figure((11.5, 4.4))
    _draw_history(new_axes(figure, 1, 2, 1), result)
    _draw_path(new_axes(figure, 1, 2, 2), result)
    return figure


def surface_figure(grid: Sequence[Floats], cost: Floats, optimum: Floats, names: Sequence[str]) -> Figure:
    """The curve of J for one parameter, or its contours for two."""
    _draw_surface(axes := new_axes(figure := new_figure()), grid, cost, optimum, names)
    _title(axes, "The cost J; × is the minimum")
    return figure


def sweep_figure(trials: Sequence[Trial], largest_stable_rate: float) -> Figure:
    axes, entries = new_axes(figure := new_figure((7.2, 4.8))), []
    wild = [trial.verdict == "diverges" for trial in trials]
    cool = iter(colormaps["viridis"](np.linspace(0.85, 0.1, wild.count(False))))
    warm = iter(colormaps["YlOrRd"](np.linspace(0.45, 1.0, wild.count(True))))
    for trial, diverges in zip(trials, wild, strict=True):
        style = {"color": next(warm), "linestyle": "--"} if diverges else {"color": next(cool)}
        _draw_costs(axes, trial.history.cost, **style)
        entries.append((axes.lines[-1], f"{trial.rate:g}: {trial.verdict}"))
    least = min(np.nanmin(trial.history.cost) for trial in trials)
    _scale_costs(axes, least, trials[0].history.cost[0] * (3 if any(wild) else 1))
    # The rates span powers of ten, and so do the steps that they need.
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlim(0, max(max(len(trial.history.cost) for trial in trials) - 1, 1))
    name_axes(axes, "steps (log scale)", "cost J")
    legend(axes, entries, f"Learning rates; the largest stable one is {largest_stable_rate:.4g}")
    return figure


def _draw_history(axes: Axes, result: Result) -> None:
    history = _history(result)
    cost = history.cost
    _draw_costs(axes, cost, color=LINE, marker="o" if len(cost) <= 40 else "", markersize=3.5)
    _scale_costs(axes, cost.min(), cost.max())
    name_axes(axes, "passes over the rows" if result.solver == "sgd" else "steps", _cost_name(result))
    rate = "" if history.learning_rate is None else f" at a rate of {history.learning_rate:.3g}"
    state = "converged" if result.converged else "not converged"
    _title(axes, f"J = {cost[-1]:.6g} after {len(cost) - 1:,} steps{rate}: {state}")


def _draw_path(axes: Axes, result: Result) -> None:
    history = _history(result)
    path, hessian, gradient = history.scaled_theta, history.hessian, history.gradient
    if path is None or hessian is None or gradient is None or not len(gradient):
        raise LeastwiseError(
            "Contours need a fit by gradient descent with one or two coefficients, such as an intercept and "
            'a slope. Use kind="cost".'
        )
    bowl = Bowl(path[-1], history.cost[-1], gradient, hessian)
    optimum = bowl.optimum
    least, most = np.minimum(path.min(axis=0), optimum), np.maximum(path.max(axis=0), optimum)
    spans = np.maximum(most - least, (most - least).max() * 0.7 * (history.scaling is not None))
    spans = np.where(spans > 1e-9 * abs(optimum), spans, np.maximum(abs(optimum), 1.0))
    middles = (least + most) / 2
    grid = [
        np.linspace(at - 0.85 * span, at + 0.85 * span, _GRID)
        for at, span in zip(middles, spans, strict=True)
    ]
    names = [name + (", scaled" if history.scaling else "") for name in result.names]
    _draw_surface(axes, grid, bowl.on_grid(grid), optimum, names)
    x, y = path.T if len(grid) == 2 else (path[:, 0], history.cost[history.steps])
    marked = np.unique(np.geomspace(1, len(x), _MARKED_STEPS).round().astype(int) - 1).tolist()
    axes.plot(x, y, color=ACCENT, linewidth=1.3, marker="o", markersize=3, markevery=marked, zorder=3)
    axes.annotate("start", (x[0], y[0]), (7, 7), textcoords="offset points", color=ACCENT, fontsize="small")
    _title(axes, f"{len(history.cost) - 1:,} steps of descent on {_cost_name(result)}; × is the minimum")


def _draw_surface(
    axes: Axes, grid: Sequence[Floats], cost: Floats, optimum: Floats, names: Sequence[str]
) -> None:
    if min(cost.shape) < 2 or not np.isfinite(cost).all():
        raise LeastwiseError("A plot of J needs two or more values for each parameter, and finite costs.")
    least, mark = cost.min(), list(optimum)
    if len(grid) == 1:
        axes.plot(grid[0], cost, color=LINE)
        mark.append(least)
    elif cost.max() > least:
        levels = np.unique(least + (cost.max() - least) * np.linspace(0.025, 0.9, 12) ** 2.4)
        lines = axes.contour(*grid, cost.T, levels, colors=LINE, linewidths=0.8, alpha=0.7)
        axes.clabel(lines, levels[1::2], fmt=lambda value: f"{value:.3g}", fontsize="x-small")
        axes.grid(False)
    if all(min(values) <= at <= max(values) for values, at in zip(grid, optimum, strict=True)):
        axes.plot(*mark, marker="x", color=DOTS, markersize=9, markeredgewidth=2, zorder=4)
    name_axes(axes, names[0], names[1] if len(grid) == 2 else "cost J")


def _history(result: Result) -> History:
    if result.history is None:
        raise LeastwiseError('This fit took no steps, so there is no descent to plot. Fit with solver="gd".')
    return result.history


def _cost_name(result: Result) -> str:
    return "cost J" if result.penalty is None else "cost J + penalty"


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="left", fontsize="medium", **PLAIN)


def _draw_costs(axes: Axes, cost: Floats, **style: object) -> None:
    """Of a long history, the early steps and an even spread of the rest."""
    spread = np.linspace(0, len(cost) - 1, _DRAWN_STEPS).astype(int)
    steps = np.union1d(np.arange(min(len(cost), _DRAWN_STEPS)), spread)
    axes.plot(steps, np.minimum(cost[steps], 1e300), **style)  # type: ignore[arg-type]
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _scale_costs(axes: Axes, least: float, most: float) -> None:
    """Logarithmic where the cost falls by a large factor."""
    if not np.isfinite(most) or most <= least:
        return
    if most > 300 * least:
        axes.set_yscale("log")
        axes.set_ylim(max(least, 1e-20 * most) / 1.5, most * 1.5)
    else:
        axes.set_ylim(max(least - (most - least) / 8, 0.0), most + (most - least) / 20)
