"""A least-squares solution's squared error on rows that it was not fitted on."""

from functools import partial
from itertools import combinations_with_replacement
from operator import add
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.block import Block
from leastwise.design.plan import Slot
from leastwise.design.product import Product
from leastwise.kernels.twofold import Real, Twofold, rearranged, rounded, twofold
from leastwise.model.response import Transform
from leastwise.model.rows import Products
from leastwise.moments.folds import Dealer
from leastwise.moments.moments import Moments
from leastwise.moments.problem import Problem
from leastwise.moments.tables import Key
from leastwise.solvers.solution import Solution

_CANCELLED = 1e-6


def squared_error(solution: Solution, moments: Moments) -> float:
    """From their moments alone, in working units. A level unknown to the solution counts as the average."""
    error, size = _Quadratic.of(solution, rounded).on(moments, rounded)
    if error < _CANCELLED * size and isinstance(moments.gram, Twofold):
        error, _ = _Quadratic.of(solution, twofold).on(moments, twofold)
    return max(error, 0.0)


class _Quadratic(Product):
    @staticmethod
    def of(solution: Solution, kind: Any) -> _Quadratic:
        return _Quadratic(solution.layout, kind(solution.theta)[:, None], kind(solution.base)[:, None])

    def on(self, moments: Moments, kind: Any) -> tuple[float, float]:
        """Σ w·(dense part + each slot's part − y)², expanded; and the size of the terms that were added."""
        levels = self.layout.levels
        codes = [ours.codes_of(seen.names) for ours, seen in zip(levels, moments.levels, strict=True)]
        slots = [(Slot(*key), table) for key, table in self.tables]
        line = rearranged(lambda *parts: np.concatenate(parts), self.dense_matrix, -np.ones((1, 1)))

        def amounts(slot: Slot, effects: Real, key: Key) -> Real:
            where = dict(zip(key.factors, moments.tables[key].coordinates(), strict=True))
            shape = [len(levels[factor].names) + 1 for factor in slot.factors]
            return effects[np.ravel_multi_index([codes[k][where[k]] for k in slot.factors], shape)]

        total = line.T @ (kind(moments.gram) @ line)
        size = abs(rounded(moments.gram).diagonal()) @ rounded(line) ** 2
        for slot, effects in slots:
            key = Key.of(slot, wide=True)
            total = total + amounts(slot, effects, key).T @ (kind(moments.tables[key].sums) @ line) * 2.0
        for one, other in combinations_with_replacement(slots, 2):
            key = Key.of(one[0], other[0])
            part = amounts(*one, key).T @ (kind(moments.tables[key].sums) * amounts(*other, key))
            total, size = total + part * (1.0 if one is other else 2.0), size + abs(rounded(part)[0])
        return float(rounded(total)[0, 0]), float(size[0])


def response_errors(
    problem: Problem, dealer: Dealer, solutions: dict[int, Solution], transform: Transform
) -> tuple[Floats, float]:
    """Each fold's squared error with the transform undone, and the log of the transform's Jacobian.

    It takes two passes: each fold's smearing comes from its own training residuals.
    """
    models = {fold: Products(solution) for fold, solution in solutions.items()}
    sums = problem.reduce(partial(_smearing, dealer, models, transform, problem.treatment.frequency), add)
    smearing = [
        tuple((row[1:] / each.weight).tolist()) for row, each in zip(sums, solutions.values(), strict=True)
    ]
    return problem.reduce(partial(_errors, dealer, models, transform, smearing), add), float(sums[0, 0])


def _smearing(
    dealer: Dealer, models: dict[int, Products], transform: Transform, frequency: bool, block: Block
) -> Floats:
    numbers, sums, jacobian = dealer(block), [], None
    for fold, products in models.items():
        rows, trained = products.on(block), numbers < fold if dealer.folds.kind == "time" else numbers != fold
        residuals = rows.residuals * products.solution.layout.unit(0)
        if jacobian is None:
            y = rounded(block.targets[0]).astype(np.float64) + (0.0 if block.offset is None else block.offset)
            with np.errstate(all="ignore"):
                logs = (
                    np.log(2 * y) if transform.rate is None else np.log(transform.rate) + transform.rate * y
                )
            jacobian = -(logs @ rows.weights if frequency else logs.sum())
        sums.append([jacobian, *transform.smearing_terms(residuals[trained]) @ rows.weights[trained]])
    return np.array(sums)


def _errors(
    dealer: Dealer,
    models: dict[int, Products],
    transform: Transform,
    smearing: list[tuple[float, ...]],
    block: Block,
) -> Floats:
    numbers, sums = dealer(block), []
    for (fold, products), own in zip(models.items(), smearing, strict=True):
        rows = products.on(block.take(numbers == fold))
        y = transform.undo(rows.fitted + rows.residuals * products.solution.layout.unit(0))
        with np.errstate(over="ignore"):
            sums.append(rows.weights @ (transform.mean(rows.fitted, own) - y) ** 2)
    return np.array(sums)
