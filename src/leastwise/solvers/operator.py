"""The design as a map, v ↦ ZᵀWZ·v, for when the Gram matrix is too large. Centring is implicit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.design.layout import Layout
from leastwise.design.origin import choose_origin, magnitudes
from leastwise.errors import LeastwiseError
from leastwise.kernels.gram import SQUARES, chunks, is_sparse_panel
from leastwise.kernels.threads import run_in_order, single_blas_thread
from leastwise.kernels.vectors import add_product
from leastwise.moments.census import Census
from leastwise.moments.held import block_in_place
from leastwise.moments.piece import Piece
from leastwise.moments.problem import Problem, no_rows

_HELD_BYTES = 2**27  # a stream that comes to no more than this is read once, and not at every step
_PART_ENTRIES = 2**18  # fewer do not repay a thread
_MOST_PARTS = 16
_FAR = 1e-4  # a variance below this share of the mean square loses digits to implicit centring
_CONSTANT = 1e-13


@dataclass(frozen=True)
class Statistics:
    """Of the explicit columns, then the targets, in the working basis. Divisors are the total weight."""

    layout: Layout
    census: Census
    weight: float
    means: Floats  # zero without an intercept
    squares: Floats  # the mean square about `means`; exactly zero for a column that does not leave them
    variances: Floats  # about the true mean, even without an intercept
    cross: Floats  # explicit columns × targets: the mean products about `means`

    @staticmethod
    def of(layout: Layout, census: Census, weight: float, sums: Floats) -> Statistics:
        """`sums` has the weighted sums of z², z and z·y in its columns."""
        squares, means, n = sums[:, 0] / weight, sums[:, 1] / weight, layout.size
        variances, cross = squares - means * means, sums[:n, 2:] / weight
        variances[variances <= _CONSTANT * squares] = 0.0
        if not layout.bases:
            return Statistics(layout, census, weight, np.zeros(len(means)), squares, variances, cross)
        cross -= np.outer(means[:n], means[n:])
        return Statistics(layout, census, weight, means, variances, variances, cross)


class Operator:
    """Rows in memory are swept in place by our threads. A long stream is read again for each product."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.lifted: Ints = np.zeros(0, np.intp)  # sparse columns that are swept as dense ones
        self.lift: Floats = np.zeros(0)  # and what is subtracted from them
        sums = self._load(trusting=True)
        if not np.isfinite(sums).all():
            sums = self._load()
        squares = sums[:-1, 0]
        if not squares.max() <= SQUARES[1] or self._underflows(sums):
            sums = self._load(sizes=problem.reduce(magnitudes, _larger))
        if not np.isfinite(sums).all():
            raise LeastwiseError(
                "The weighted sums of squares overflow. Divide the weights by a common factor."
            )
        if problem.design.intercept:
            sums = self._lift_far_columns(sums)
        self.weight, self.rows = float(sums[-1, 0]), int(sums[-1, 1])
        self.statistics = Statistics.of(self.layout, self.census, self.weight, sums[:-1])
        self.centres = self.statistics.means  # the means of the pieces' own columns
        if len(self.lifted):
            self.centres = self.centres.copy()
            self.statistics.means[self.lifted] += self.lift

    def product(self, vector: Floats) -> Floats:
        """The covariance matrix of the columns, times a vector."""
        return self.gradient(vector, None)[0]

    def gradient(self, theta: Floats, target: int | None) -> tuple[Floats, float]:
        """The gradient of J, and the residual sum of squares, with the intercept at its best for `theta`."""
        centres = self.centres[: len(theta)]
        offset = (0.0 if target is None else self.centres[len(theta) + target]) - centres @ theta
        total = self.fold(
            partial(Piece.gradient, theta=theta, offset=offset, target=target, compiled=self.problem.compiled)
        )
        gradient = total[:-2]
        add_product(gradient, centres, -float(total[-2]))
        gradient /= self.weight
        return gradient, float(total[-1])

    def fold(self, step: Callable[[Piece], Floats]) -> Floats:
        """The sum of `step` over all the rows. It must be pure: it may run in another process."""
        if self.whole is None:
            return self.problem.reduce(partial(_on_piece, self._maker, step), add)
        if len(self._parts) == 1:
            return step(self.whole)
        with single_blas_thread():
            results = run_in_order(partial(step, part) for part in self._parts)
            total = next(results)
            for result in results:
                total += result
        return total

    def pieces(self) -> Iterator[Piece]:
        """All the rows, in order."""
        return self.problem.map(self._maker) if self.whole is None else iter([self.whole])

    def sample(self) -> Piece:
        return self._maker(self.problem.sample) if self.whole is None else self.whole

    @property
    def _maker(self) -> Callable[[Block], Piece]:
        return partial(_piece, self.layout, self.lifted, self.lift)

    def _load(self, trusting: bool = False, sizes: Floats | None = None) -> Floats:
        """Find the layout and the rows, and sum them. When `trusting`, a NaN is left to show in the sums."""
        problem, design = self.problem, self.problem.design
        whole = None
        if (block := block_in_place(problem, trusting)) is not None:
            self.census = Census.of(block, problem.treatment.frequency)
            if not block.rows:
                raise no_rows(self.census, problem.source.name)
            with np.errstate(all="ignore"):
                self.layout = Layout(design, choose_origin(block, design.intercept, False, sizes))
            whole = Piece.of(self.layout, block)
        else:
            survey = problem.survey()
            self.census, self.layout = survey.moments.census, survey.layout
            if sizes is not None:
                origin = choose_origin(problem.sample, design.intercept, False, sizes)
                self.layout = replace(self.layout, origin=origin)
            if problem.source.in_memory or 8 * problem.cells <= _HELD_BYTES:
                whole = Piece.joined(problem.reduce(partial(_on_piece, self._maker, _alone), add))
        return self._hold(whole)

    def _hold(self, whole: Piece | None) -> Floats:
        self.whole = whole
        if whole is not None:
            # The shape alone sets the parts, so that any number of threads gives the same bits.
            count = min(whole.entries // max(_PART_ENTRIES, 8 * whole.size), _MOST_PARTS)
            count = max(count + count % 2, 2) if whole.entries > 2 * _PART_ENTRIES else 1
            self._parts = [whole.take(rows) for rows in chunks(whole.rows, -(-whole.rows // count))]
        return self.fold(partial(Piece.sums, compiled=self.problem.compiled))

    def _underflows(self, sums: Floats) -> bool:
        """An empty or constant column has no sum either."""
        small = sums[:-1, 0] < SQUARES[0]
        return bool((small & (sums[:-1, 1] != 0)).any())

    def _lift_far_columns(self, sums: Floats) -> Floats:
        """Such as years in a sparse matrix. Nearly every row has one, so they are no larger when dense."""
        means, squares = (sums[: self.layout.size, k] / sums[-1, 0] for k in (1, 0))
        far = means * means > (1 - _FAR) * squares
        if self.layout.levels or not any(map(is_sparse_panel, self.problem.sample.features)):
            far[self.layout.dense_at] = False
        if not far.any():
            return sums
        self.lifted, self.lift = np.flatnonzero(far), means[far]
        return self._hold(self.whole and self.whole.lifted(self.lifted, self.lift))


def extremes(problem: Problem, layout: Layout) -> tuple[Floats, Floats]:
    """The least and the largest value of each explicit column, in the working basis."""
    both = problem.reduce(partial(_on_piece, partial(Piece.of, layout), Piece.extremes), _larger)
    return -both[1], both[0]


def residual_squares(problem: Problem, layout: Layout, theta: Floats, base: float, target: int) -> float:
    """In one pass that holds no rows."""
    step = partial(Piece.gradient, theta=theta, offset=base, target=target, compiled=problem.compiled)
    return float(problem.reduce(partial(_on_piece, partial(Piece.of, layout), step), add)[-1])


def _piece(layout: Layout, lifted: Ints, lift: Floats, block: Block) -> Piece:
    return Piece.of(layout, block).lifted(lifted, lift)


def _on_piece[T](make: Callable[[Block], Piece], step: Callable[[Piece], T], block: Block) -> T:
    return step(make(block))


def _larger(first: Floats, second: Floats) -> Floats:
    return np.maximum(first, second)


def _alone(piece: Piece) -> list[Piece]:
    return [piece]
