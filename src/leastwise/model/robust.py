"""Robust and clustered errors. Both take a second pass that makes moments, with residuals in the weights."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.block import Block
from leastwise.design.plan import Slot
from leastwise.errors import LeastwiseError, quoted
from leastwise.kernels.twofold import Twofold, rounded
from leastwise.model.covariance import Meat
from leastwise.model.rows import LEVERAGE_ONE, Products
from leastwise.moments.moments import Moments, Request
from leastwise.moments.problem import Problem
from leastwise.moments.system import Assembly
from leastwise.moments.tables import Key
from leastwise.solvers.solution import Solution

_NAMED_ROWS = 10
_EXACT_CELLS = 1_000_000


def robust_meat(problem: Problem, solution: Solution) -> Meat:
    df_resid, sigma = solution.df_resid, solution.sigma or 1.0  # residuals are summed in units of sigma
    precise = isinstance(solution.theta, Twofold)
    exact = precise and (problem.cells <= _EXACT_CELLS or solution.rss < 1e-8 * solution.explained)
    products, request = Products(solution, exact), replace(problem.moments(precise).request, frequency=None)
    rows, se = solution.census.rows, problem.treatment.se
    if problem.treatment.cluster:
        return _clustered(problem, products, request, 1.0 if se == "HC0" else (rows - 1) / df_resid)
    step = partial(_squared_scores, products, request, se, problem.treatment.frequency, sigma)
    moments, exact_rows = problem.reduce(step, _merge_scores, precise)
    n, geometry, assembly = solution.layout.size, products.geometry, Assembly(moments, solution.layout)
    full = assembly.full()
    by_base = assembly.by_base(full)
    squares, sums = by_base[:, :1], by_base[:, 1 : n + 1]
    about_means = sums - squares * geometry.means
    centred = full[1 : n + 1, 1 : n + 1] - sums.T @ geometry.means - geometry.means.T @ about_means
    factor = sigma**2 * (rows / df_resid if se == "HC1" else 1.0)
    level = factor / geometry.totals * (rounded(squares)[:, 0] / geometry.totals)
    return Meat(
        factor * rounded(geometry.root.T @ centred @ geometry.root),
        level,
        factor / geometry.totals[:, None] * rounded(about_means @ geometry.root),
        level * (np.arange(len(level)) == 0),
        exact_rows=tuple(exact_rows),
    )


def _squared_scores(
    products: Products, request: Request, se: str, frequency: bool, sigma: float, block: Block
) -> tuple[Moments, list[int]]:
    rows, exact_rows = products.on(block), []
    squares = (rows.residuals / sigma) ** 2
    if block.weights is not None and not frequency:
        squares *= block.weights
    if se in ("HC2", "HC3"):
        leverage = rows.unit_leverage() * (1.0 if frequency else rows.weights)
        # A row of leverage 1 has no residual to learn its variance from, so it is given the common one.
        alone = leverage >= LEVERAGE_ONE
        squares = np.where(
            alone,
            float(products.solution.rss > 0),
            squares / np.where(alone, 1.0, 1 - leverage) ** (int(se[2]) - 1),
        )
        exact_rows = (block.batch.start + block.positions[alone][:_NAMED_ROWS] + 1).tolist()
    return Moments.of(
        block.weighted(squares if block.weights is None else squares * block.weights), request
    ), exact_rows


def _merge_scores(a: tuple[Moments, list[int]], b: tuple[Moments, list[int]]) -> tuple[Moments, list[int]]:
    return a[0].merge(b[0]), (a[1] + b[1])[:_NAMED_ROWS]


def _clustered(problem: Problem, products: Products, request: Request, factor: float) -> Meat:
    """Two ways, it is the sum of each way less their intersection (Cameron, Gelbach and Miller)."""
    design, names = problem.design, problem.treatment.cluster
    ways: list[tuple[int, ...]] = [
        (design.factor_named(name, len(design.factors) + index),) for index, name in enumerate(names)
    ]
    ways += [tuple(sorted(ways[0] + ways[1]))] if len(ways) == 2 else []
    score = len(problem.sample.values)
    groups = [Slot(way, score) for way in ways]
    keys = [
        key
        for g in groups
        for key in (Key.of(g, wide=True), Key(g.factors), *(Key.of(g, s) for s in design.slots))
    ]
    step = partial(_cluster_scores, products, replace(request, keys=tuple(dict.fromkeys(keys)), dense=False))
    moments = problem.reduce(step, Moments.merge, request.tier.precise)
    assembly = Assembly(moments, products.solution.layout)
    counts = [int(np.count_nonzero(rounded(moments.tables[Key(way)].sums))) for way in ways]
    for name, count in zip(names, counts, strict=False):
        if count < 2:
            raise LeastwiseError(
                f"Every row is in one cluster of {quoted(name)}. Clustering needs two or more."
            )
    factors = [sign * factor * count / (count - 1) for sign, count in zip((1, 1, -1), counts, strict=False)]
    parts = zip(*(_cluster_sums(assembly, products, group) for group in groups), strict=True)
    inner, level, link, first = (np.tensordot(factors, part, 1) for part in parts)
    return Meat(inner, level, link, first, tuple(counts[: len(names)]))


def _cluster_scores(products: Products, request: Request, block: Block) -> Moments:
    scores = products.on(block).residuals
    scores = scores if block.weights is None else scores * block.weights
    return Moments.of(replace(block, weights=None, values=[*block.values, scores]), request)


def _cluster_sums(
    assembly: Assembly, products: Products, group: Slot
) -> tuple[Floats, Floats, Floats, Floats]:
    layout, geometry = assembly.layout, products.geometry
    cells, sums = assembly.by_cell(group)
    explicit, absorbed = sums[:, 1 : layout.size + 1], layout.absorbed_factor
    by_base: Any = sums[:, : layout.bases]
    if absorbed is not None:
        from scipy.sparse import csc_array

        clusters, coordinates, scores = assembly.crossing(group, cells, Slot((absorbed,)))
        bases, scores = assembly.codes[absorbed][coordinates[absorbed]], rounded(scores)
        used = scores != 0
        by_base = csc_array((scores[used], (clusters[used], bases[used])), (len(cells), layout.bases))
    means = geometry.means if absorbed is None else rounded(geometry.means)
    whitened = rounded((explicit - by_base @ means) @ geometry.root)
    moves: Any = rounded(by_base) * (1 / geometry.totals)  # how far each cluster moves each base
    moves = moves if absorbed is None else moves.tocsc()
    first = moves.T @ (moves @ (np.arange(layout.bases) == 0).astype(np.float64))
    return whitened.T @ whitened, (moves * moves).sum(axis=0), moves.T @ whitened, first
