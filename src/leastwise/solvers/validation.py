"""The error at each strength on rows that were held out: by folds, or by leaving out each row in turn."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.design.layout import Layout
from leastwise.design.product import Product, level_codes
from leastwise.errors import LeastwiseError
from leastwise.kernels.gram import chunks, shifted
from leastwise.kernels.threads import run_in_order, single_blas_thread
from leastwise.moments.problem import Problem
from leastwise.solvers.folded import DUAL_ROWS, Folded, Split
from leastwise.solvers.path import Errors
from leastwise.solvers.tracer import Tracer
from leastwise.solvers.training import GramTraining

_THREADED_COLUMNS = 50
_CHUNK_CELLS = 2**16
_LEVERAGE_ONE = 1e-11


def cross_validate(folded: Folded, whole: Tracer, strengths: list[Floats]) -> tuple[list[Errors], bool]:
    """For each target and its strengths; and whether every fit converged."""

    def test(split: Split) -> tuple[list[Floats], float, bool]:
        tracer = Tracer(split.training(), whole.costs, replace(whole.controls, polished=0))
        squares, converged = [], True
        for target, tried in enumerate(strengths):
            trace = tracer.trace(target, tried)
            theta, base = tracer.working(target, trace)
            columns, theta = _with_averages(folded.layout, split.levels, trace.columns, theta)
            squares.append(split.squares(target, columns, theta, base))
            converged = converged and bool(trace.converged.all())
        return squares, split.weight, converged

    threaded = folded.layout.size >= _THREADED_COLUMNS
    with single_blas_thread() if threaded else nullcontext():
        tasks = (partial(test, split) for split in folded.splits())
        squares, weights, converged = zip(*run_in_order(tasks, None if threaded else 1), strict=True)
    errors = [Errors.of(np.array(own).T, np.array(weights)) for own in zip(*squares, strict=True)]
    return errors, all(converged)


def _with_averages(
    layout: Layout, weights: list[Floats], columns: Ints, theta: Floats
) -> tuple[Ints, Floats]:
    """A level that training lacks counts as the average one, as with predict(unseen="average")."""
    lacking = {k for k, own in enumerate(weights) if not own.all() and not layout.design.factors[k].fixed}
    if not lacking:
        return columns, theta
    every = np.zeros((len(theta), layout.size))
    every[:, columns] = theta
    for slot, grid in layout.grids.items():
        for axis, factor in enumerate(layout.design.slots[slot].factors):
            if factor in lacking:
                cells, own = np.moveaxis(grid, axis, -1), weights[factor]
                every[:, cells[..., own == 0]] = (every[:, cells] @ (own / own.sum()))[..., None]
    return (columns := np.flatnonzero(every.any(axis=0))), every[:, columns]


def leave_one_out(problem: Problem, tracer: Tracer, target: int, strengths: Floats) -> Errors:
    """A row left out has its residual over 1 − leverage, if the penalty stays as it was."""
    training, layout = tracer.training, tracer.costs.layout
    scale, n = training.scale, layout.size
    if scale.rows < 2:
        raise LeastwiseError("Leave-one-out needs at least two rows.")
    size = float(scale.totals[target]) ** 0.5 or 1.0
    if isinstance(training, GramTraining):
        sums = []
        for spectrum in tracer.spectra(strengths):
            basis = spectrum.basis * scale.units[:, None]
            turned = Product(layout, basis, -(scale.means[:n] @ basis)[None][: layout.bases])
            fits = spectrum.gains * (training.cross[target] @ spectrum.basis)
            step = partial(
                _left_out, turned, fits, spectrum.gains, target, scale.means[n + target], scale.weight, size
            )
            sums.append(problem.reduce(step, add))
        mean, fourth = np.concatenate(sums, axis=1)
    elif tracer.dual:
        root = training.root[tracer.dual.rows]
        mean, fourth = _powers((tracer.dual.left_out(target, strengths) / root).T / size, root**2)
    else:
        raise LeastwiseError(
            f'Leave-one-out needs at most {DUAL_ROWS:,} rows or columns. Choose "cv" as the strength.'
        )
    if np.isnan(mean).all():
        raise LeastwiseError('Leave-one-out needs a strength above zero here. Add one, or choose "cv".')
    return Errors(mean * size**2, np.sqrt(np.maximum(fourth - mean**2, 0) / (scale.rows - 1)) * size**2)


def _left_out(
    turned: Product,
    fits: Floats,
    gains: Floats,
    target: int,
    mean: float,
    weight: float,
    size: float,
    block: Block,
) -> Floats:
    layout, sums = turned.layout, np.zeros((2, len(fits)))
    block = layout.origin.scaled(block)
    shift = layout.origin.shift[layout.design.dense :]
    y = shifted(block.targets, shift, slice(0, block.rows))[1 + target] - mean
    shares = (np.ones(block.rows) if block.weights is None else block.weights) / weight
    for rows in chunks(block.rows, max(_CHUNK_CELLS // max(fits.shape), 256)):
        piece = block.take(rows)
        lines = turned(piece, level_codes(layout, piece))
        residuals = lines @ (fits.T / -size)
        residuals += y[rows, None] / size
        spare = np.square(lines, out=lines) @ gains.T
        spare *= -shares[rows, None]
        spare += 1 - layout.bases * shares[rows, None]
        if spare.min(initial=1.0) < _LEVERAGE_ONE:
            spare[spare < _LEVERAGE_ONE] = np.nan
        residuals /= spare
        sums += _powers(residuals, shares[rows])
    return sums


def _powers(residuals: Floats, shares: Floats) -> Floats:
    """A row that is fitted exactly at every strength says nothing about which is best, and counts as zero."""
    if len(residuals.T) > 1 and np.isnan(residuals[:, 0]).any():
        residuals[np.isnan(residuals).all(axis=1)] = 0.0
    second = shares @ np.square(residuals, out=residuals)
    return np.array([second, shares @ np.square(residuals, out=residuals)])
