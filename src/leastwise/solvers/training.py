"""Training rows as penalised solvers see them: centred, with weights that sum to 1 and columns of norm 1.

`GramTraining` has only their Gram matrix, and `RowTraining` only the rows. A constant column counts as zero.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.kernels.gram import chunks, is_sparse_panel
from leastwise.kernels.threads import run_in_order
from leastwise.kernels.twofold import Real, Twofold, rounded
from leastwise.moments.held import Held

POLISHED = 500  # with at most this many slopes, a single fit ends by solving for them exactly
_PIECE_CELLS = 2**20
_CONSTANT = 1e-14  # a variance this small beside the mean square is rounding


@dataclass(frozen=True)
class Scale:
    rows: int
    weight: float
    means: Floats  # of the columns, then the targets; zero with no intercept
    inverse_norms: Floats  # zero for a column that is all zero once centred
    deviations: Floats  # about the mean, even with no intercept
    totals: Floats  # each target's mean square, once centred

    @staticmethod
    def of(
        rows: int, weight: float, means: Floats, variances: Floats, floors: Floats, n: int, intercept: bool
    ) -> Scale:
        variances = np.where(variances > floors, variances, 0.0)
        squares = variances if intercept else variances + means**2
        inverse = np.divide(1, np.sqrt(squares[:n]), out=np.zeros(n), where=squares[:n] > 0)
        return Scale(rows, weight, means * intercept, inverse, np.sqrt(variances[:n]), squares[n:])

    @property
    def usable(self) -> Mask:
        return self.inverse_norms > 0

    @cached_property
    def units(self) -> Floats:
        """What a coefficient of 1 here is worth on the working columns."""
        return np.where(self.usable, self.inverse_norms, 1.0)


@dataclass(frozen=True)
class Centred:
    """A Gram matrix of [1, columns, targets], as its weight, means and covariance."""

    weight: float
    means: Floats
    covariance: Real

    @staticmethod
    def of(gram: Real) -> Centred:
        means = gram[:1, 1:] / gram[:1, :1]
        covariance = gram[1:, 1:] / gram[:1, :1] - means.T * means
        return Centred(float(rounded(gram)[0, 0]), rounded(means)[0], covariance)

    def squares(self, n: int, target: int, columns: Ints, theta: Floats, base: Floats) -> Floats:
        """The weighted sum of squared residuals, for each row of working coefficients."""
        at = np.append(columns, n + target)
        v = np.column_stack([-theta, np.ones(len(theta))])
        spread = ((v @ rounded(self.covariance).take(at, 0).take(at, 1)) * v).sum(axis=1)
        return self.weight * (np.maximum(spread, 0.0) + (v @ self.means[at] - base) ** 2)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class GramTraining:
    scale: Scale
    gram: Floats  # with 1 all along the diagonal
    cross: Floats  # targets × columns
    exact: Twofold | None = None  # the working columns' and targets' mean products, in double-double

    @staticmethod
    def of(sums: Real, rows: int, n: int, intercept: bool) -> GramTraining:
        centred, precise = Centred.of(sums), isinstance(sums, Twofold)
        floors = rounded(sums).diagonal()[1:] / centred.weight * _CONSTANT ** (1 + precise)
        variances = rounded(centred.covariance).diagonal()
        scale = Scale.of(rows, centred.weight, centred.means, variances, floors, n, intercept)
        products = centred.covariance if intercept else sums[1:, 1:] / sums[:1, :1]
        scaled = rounded(products)[:, :n] * scale.inverse_norms
        scaled[:n] *= scale.inverse_norms[:, None]
        np.fill_diagonal(scaled[:n], 1.0)
        return GramTraining(scale, scaled[:n], scaled[n:], products if precise else None)

    def pull(self, target: int, columns: Ints, theta: Floats) -> Floats:
        """Xᵀ(y − Xθ), for each row of theta."""
        return self.cross[target] - theta @ self.gram[columns]  # type: ignore[no-any-return]


class RowTraining:
    """Centring and scaling are implicit, and held-out rows get no weight, so that X is never copied."""

    def __init__(self, held: Held, used: Mask | None = None) -> None:
        self.X, self.sparse = held.X, is_sparse_panel(held.X)
        weights = np.ones(len(held.Y)) if held.weights is None else held.weights
        weights = weights if used is None else weights * used
        shares, n = weights / weights.sum(), held.layout.size
        if held.squares is not None and held.weights is None and used is None:
            squares = held.squares / len(shares)
        elif self.sparse:
            squares = shares @ type(self.X)((self.X.data**2, self.X.indices, self.X.indptr), self.X.shape)
        else:
            squares = np.einsum("i,ij,ij->j", shares, self.X, self.X)
        means = np.concatenate([shares @ self.X, shares @ held.Y])
        squares = np.concatenate([squares, shares @ held.Y**2])
        variances, rows = squares - means**2, int(np.count_nonzero(weights))
        floors = squares * _CONSTANT * (1 + rows**0.5 / 8)
        self.scale = Scale.of(rows, weights.sum(), means, variances, floors, n, held.layout.design.intercept)
        self.root: Floats = np.sqrt(shares)
        self.targets: Floats = (held.Y - self.scale.means[n:]).T * self.root
        self.means: Floats = self.scale.means[:n] * self.scale.inverse_norms

    def lines(self, columns: Ints, out: Floats | None = None) -> Any:
        """Some columns, as rows. Sparse ones are not centred: they hold `means` × `root` too.

        Dense ones may be written to `out`, whose rows can be longer than they need.
        """
        means, inverse = self.scale.means[columns], self.scale.inverse_norms[columns]
        if self.sparse:
            lines = self.X[:, columns].T
            lines.data *= self.root[lines.indices] * inverse.repeat(np.diff(lines.indptr))
            return lines
        if out is None:
            return (self.X.T[columns] - means[:, None]) * inverse[:, None] * self.root
        from leastwise.kernels.columns_compiled import gather_lines

        by_row = self.X.flags.c_contiguous
        gather_lines(self.X if by_row else self.X.T, by_row, columns, means, inverse, self.root, out)
        return out[:, : len(self.root)]

    def correlate(self, residuals: Floats, threaded: bool = False) -> Floats:
        """Xᵀr, for each row of residuals. `threaded` is for when BLAS is held to one thread."""
        weighted = residuals * self.root
        if threaded and not self.sparse and self.X.size > _PIECE_CELLS:
            pieces = chunks(len(self.means), max(_PIECE_CELLS // len(self.root), 64))
            tasks = (partial(np.matmul, weighted, self.X[:, piece]) for piece in pieces)
            products = np.concatenate(list(run_in_order(tasks)), axis=1) * self.scale.inverse_norms
        else:
            products = (weighted @ self.X) * self.scale.inverse_norms
        products -= weighted.sum(axis=1)[:, None] * self.means
        return products  # type: ignore[no-any-return]

    def fitted(self, lines: Any, columns: Ints, theta: Floats) -> Floats:
        fitted = theta @ lines
        return fitted - (theta @ self.means[columns])[:, None] * self.root if self.sparse else fitted  # type: ignore[no-any-return]

    def residuals(self, target: int, columns: Ints, theta: Floats) -> Floats:
        if 8 * len(columns) < len(self.means):
            return self.targets[target] - self.fitted(self.lines(columns), columns, theta)  # type: ignore[no-any-return]
        every = np.zeros((len(theta), len(self.means)))
        every[:, columns] = theta
        return self.targets[target] - self.times(every)  # type: ignore[no-any-return]

    def times(self, theta: Floats) -> Floats:
        """Xθ, for each row of theta."""
        fitted = (theta * self.scale.inverse_norms) @ self.X.T - (theta @ self.means)[:, None]
        return fitted * self.root  # type: ignore[no-any-return]

    def product(self, theta: Floats) -> Floats:
        """XᵀXθ."""
        return self.correlate(self.times(theta[None]))[0]  # type: ignore[no-any-return]

    def pull(self, target: int, columns: Ints, theta: Floats) -> Floats:
        return self.correlate(self.residuals(target, columns, theta))


type Training = GramTraining | RowTraining


@dataclass(frozen=True)
class Controls:
    """How far an iterative method goes at each strength."""

    tolerance: float
    max_iterations: int
    compiled: bool
    polished: int = 0  # with this many free coefficients or fewer, always finish with an exact solve


@dataclass(frozen=True)
class Trace:
    """The solutions at some strengths, a row for each."""

    columns: Ints  # the others are zero throughout
    theta: Floats
    gaps: Floats
    iterations: Ints
    converged: Mask
    freedom: Floats | None = None  # ridge's effective number of slopes

    @staticmethod
    def direct(theta: Floats, freedom: Floats) -> Trace:
        count, n = theta.shape
        return Trace(
            np.arange(n), theta, np.zeros(count), np.zeros(count, int), np.ones(count, bool), freedom
        )

    @staticmethod
    def noted(columns: Ints, theta: Floats, notes: Floats) -> Trace:
        """`notes` has each strength's gap, iterations and success."""
        return Trace(columns, theta, notes[:, 0], notes[:, 1].astype(int), notes[:, 2] > 0)

    def only(self, row: int) -> Trace:
        at = slice(row, row + 1)
        freedom = None if self.freedom is None else self.freedom[at]
        return Trace(
            self.columns, self.theta[at], self.gaps[at], self.iterations[at], self.converged[at], freedom
        )
