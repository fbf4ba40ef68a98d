"""One pass over the data, kept in the form that suits its shape: a Gram matrix for each fold, or the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from operator import add
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.layout import Layout
from leastwise.errors import LeastwiseError
from leastwise.kernels.gram import Tier, gram, is_sparse_panel
from leastwise.kernels.twofold import Real, rounded
from leastwise.moments.census import Census
from leastwise.moments.folds import FoldMoments, dealer_for, filled, splits
from leastwise.moments.held import Held
from leastwise.moments.problem import Problem
from leastwise.moments.system import Assembly
from leastwise.options.folds import Folds
from leastwise.options.penalty import Penalty
from leastwise.solvers.normal import starts_precise
from leastwise.solvers.training import Centred, GramTraining, RowTraining, Training

DUAL_ROWS = 6000
_GRAM_CELLS = 2**28  # of all the folds together
_FEW_ROWS = 30_000  # so few, with several factors, are summed faster as dummies than by cells
_FAR = 1e-6  # a variance this small beside the mean square about the shift has lost six digits


@dataclass(frozen=True)
class Split:
    """Some rows to train on, and others to test on."""

    training: Callable[[], Training]
    squares: Callable[[int, Ints, Floats, Floats], Floats]  # of a target, columns, theta and base
    weight: float  # of the rows tested on
    levels: list[Floats]  # each factor's weights in training


@dataclass(frozen=True)
class Folded:
    layout: Layout
    census: Census
    whole: Training
    splits: Callable[[], Iterator[Split]]


def read_folded(problem: Problem, penalty: Penalty, precise: bool = False) -> Folded:
    """`precise` asks for Gram matrices in double-double."""
    design, folds = problem.design, penalty.search.folds if penalty.search else None
    dealer = dealer_for(problem, folds) if folds else None
    levels = [len(factor.levels) for factor in problem.sample.factors] if design.slots else []
    guess = design.dense + sum(prod(levels[factor] for factor in slot.factors) for slot in design.slots)
    few = len(design.slots) > 3 and problem.source.rows <= _FEW_ROWS
    if not precise and (few or _needs_rows(problem, penalty, guess, problem.source.rows)):
        return _from_rows(problem, penalty, Held.of(problem, dealer), folds)
    precise = precise or starts_precise(problem)
    if dealer is None:
        found = problem.moments(precise)
        parts, rows = [found.moments], np.array([found.moments.census.rows])
    else:
        summary = partial(FoldMoments.of, dealer)
        if (design.dense + 2) ** 2 * dealer.folds.parts > _GRAM_CELLS:
            raise LeastwiseError(f"{dealer.folds.count:,} folds would take too much memory. Choose fewer.")
        each, found = problem.summarise(summary, FoldMoments.merge, FoldMoments.total, precise)
        used = filled(dealer.folds, each.rows)
        parts, rows = [each.parts[k] for k in used], each.rows[used]
    layout = found.layout
    if _needs_rows(problem, penalty, layout.size, int(rows.sum())) and layout.size > guess:
        return _from_rows(problem, penalty, Held.of(problem, dealer), folds)
    if not precise and _is_far(rounded(found.moments.gram)):
        return read_folded(problem, penalty, True)
    weights = [
        [
            np.bincount(ours.codes_of(seen.names), part.weights_of(k), len(ours.names) + 1)[:-1]
            for k, (ours, seen) in enumerate(zip(layout.levels, part.levels, strict=False))
        ]
        for part in parts
    ]
    grams = [Assembly(part, layout).full() for part in parts]
    return _from_grams(layout, found.moments.census, list(zip(grams, rows, weights, strict=True)), folds)


def is_linear(penalty: Penalty) -> bool:
    """Whether the solution is that of linear equations: ridge, with no bounds."""
    return not penalty.l1_ratio and not penalty.has_bounds


def _needs_rows(problem: Problem, penalty: Penalty, n: int, m: int) -> bool:
    parts = penalty.search.folds.parts if penalty.search and penalty.search.folds else 1
    if 3 * parts * n * n > _GRAM_CELLS and n > 300:
        return True
    if is_linear(penalty):
        entries = _entries(problem) * m
        return n > DUAL_ROWS or n > max(m, 150) or gradients_are_faster(penalty, entries, min(n, m))
    # A lasso at one strength seldom needs most of a large Gram matrix, but several targets would share it.
    alone = problem.source.in_memory and penalty.search is None and penalty.l1_ratio > 0
    return n > 2500 or n > max(m, 400) or (alone and n > 400 * len(problem.design.targets))


def gradients_are_faster(penalty: Penalty, entries: float, size: int) -> bool:
    """Whether a path of ridge by conjugate gradients should beat decomposing a matrix of this size."""
    return penalty.search is not None and penalty.strength != "loo" and 1e5 * (entries + 25_000) < size**3


def _entries(problem: Problem) -> float:
    """In a row of the design."""
    sample, design = problem.sample, problem.design
    first: Any = sample.features[0] if sample.features else np.zeros(0)
    return float(first.nnz / sample.rows if is_sparse_panel(first) else design.dense + len(design.slots))


def _is_far(sums: Floats) -> bool:
    """As a column of times is, in a sparse matrix or with no intercept, where nothing is shifted."""
    squares = sums.diagonal()[1:]
    variances = squares - sums[0, 1:] * (sums[0, 1:] / sums[0, 0])
    return bool(((variances < _FAR * squares) & (sums[0, 1:] != sums[0, 0])).any())


type _Part = tuple[Real, int, list[Floats]]  # a Gram matrix, its rows, and each factor's weights


def _added(first: _Part, second: _Part) -> _Part:
    return first[0] + second[0], first[1] + second[1], list(map(add, first[2], second[2], strict=True))


def _from_grams(layout: Layout, census: Census, parts: list[_Part], folds: Folds | None) -> Folded:
    def training(part: _Part) -> GramTraining:
        return GramTraining.of(part[0], int(part[1]), layout.size, layout.design.intercept)

    def every() -> Iterator[Split]:
        for k, part in splits(parts, _added, folds is not None and folds.kind == "time"):
            tested = Centred.of(parts[k][0])
            yield Split(partial(training, part), partial(tested.squares, layout.size), tested.weight, part[2])

    return Folded(layout, census, training(reduce(_added, parts)), every)


def _from_rows(problem: Problem, penalty: Penalty, held: Held, folds: Folds | None) -> Folded:
    layout, weights = held.layout, np.ones(len(held.Y)) if held.weights is None else held.weights
    used = filled(folds, np.bincount(held.folds)) if folds else [0]

    def level_weights(rows: Ints) -> list[Floats]:
        pairs = zip(held.codes, layout.levels, strict=True)
        return [np.bincount(codes[rows], weights[rows], len(levels.names)) for codes, levels in pairs]

    def part(fold: int) -> _Part:
        rows, zeros = np.flatnonzero(held.folds == fold), np.zeros(layout.size + held.Y.shape[1])
        own = None if held.weights is None else weights[rows]
        sums = gram([X[rows], held.Y[rows]], zeros, own, Tier(False, problem.compiled))
        return sums, len(rows), level_weights(rows)

    def squares(rows: Ints, target: int, columns: Ints, theta: Floats, base: Floats) -> Floats:
        tested = held.X[:, columns][rows] if is_sparse_panel(held.X) else held.X[np.ix_(rows, columns)]
        return weights[rows] @ (held.Y[rows, target, None] - base - tested @ theta.T) ** 2  # type: ignore[no-any-return]

    def every() -> Iterator[Split]:
        in_time = folds is not None and folds.kind == "time"
        for fold in used[in_time:]:
            rows = np.flatnonzero(held.folds == fold)
            trained = held.folds < fold if in_time else held.folds != fold
            training = partial(RowTraining, held, trained)
            yield Split(training, partial(squares, rows), float(weights[rows].sum()), level_weights(trained))

    if _needs_rows(problem, penalty, layout.size, len(held.Y)):
        return Folded(layout, held.census, RowTraining(held), every)
    X = held.X.tocsr() if is_sparse_panel(held.X) else held.X
    return _from_grams(layout, held.census, [part(fold) for fold in used], folds)
