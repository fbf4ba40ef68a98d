"""Ridge with more columns than rows, by the dual: one unknown for each row."""

from functools import cached_property, partial, reduce
from operator import add

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.gram import BLAS_COLUMNS, Tier, chunks, gram
from leastwise.kernels.threads import run_in_order
from leastwise.kernels.twofold import rounded
from leastwise.solvers.normal import triangular_inverse
from leastwise.solvers.ridge import FEW_STRENGTHS, solve_factored
from leastwise.solvers.training import RowTraining, Trace

_CHUNK_CELLS = 2**21
_THREADED_WORK = 5e7
_WELL_CONDITIONED = 1e-6  # a strength of this share of the kernel's norm needs no eigenvalues
_INDEPENDENT = 1e-4  # and nor do rows that each add this share of it to those before them
_NEAR_ZERO = 10  # means whose squares are at most this many variances can be taken out afterwards


class Dual:
    """θ = D⁻¹Xᵀ(X·D⁻¹·Xᵀ + strength)⁻¹y, once the intercept and unpenalised columns are projected out."""

    def __init__(self, training: RowTraining, l2: Floats, intercept: bool, compiled: bool) -> None:
        self.training, self.rows = training, np.flatnonzero(training.root)
        self.free = np.flatnonzero(training.scale.usable & (l2 == 0))
        self.inverse_l2 = np.divide(1, l2, out=np.zeros(len(l2)), where=training.scale.usable & (l2 > 0))
        self.free_lines = training.fitted(training.lines(self.free), self.free, np.eye(len(self.free)))
        lines = np.vstack([training.root] * intercept + [self.free_lines])[:, self.rows]
        vectors, sizes, _ = np.linalg.svd(lines.T, full_matrices=False)
        self.fixed = fixed = vectors[:, sizes > 1e-10]
        self.slopes = fixed.shape[1] - intercept
        kernel = _kernel(training, self.inverse_l2, compiled)
        self.kernel = kernel if len(self.rows) == len(kernel) else kernel[np.ix_(self.rows, self.rows)]
        # Projected on both sides, but with an eigenvalue of `size` in the fixed directions, and not zero.
        along = self.kernel @ fixed
        within = fixed.T @ along
        self.size = self.kernel.trace() / len(self.rows) or 1.0
        along -= fixed @ (within + self.size * np.eye(len(within))) / 2
        self.projected = self.kernel - np.hstack([fixed, along]) @ np.hstack([along, fixed]).T
        self._factors: dict[float, Floats | None] = {}
        self._roots: dict[float, Floats] = {}

    def trace(self, target: int, strengths: Floats) -> Trace:
        y = self.training.targets[target, self.rows]
        if roots := self._inverse_roots(strengths):
            duals = np.array([root @ (y @ root) for root in roots])
            freedom = len(y) - self.fixed.shape[1] - strengths * [np.vdot(root, root) for root in roots]
        else:
            values, vectors = self._spectrum
            gains = (values > 0) / (values + (values == 0) + strengths[:, None])
            duals, freedom = (gains * (y @ vectors)) @ vectors.T, gains @ values
        return Trace.direct(self._theta(y, duals), self.slopes + freedom)

    def solve(self, strength: float) -> Floats:
        """Theta alone, a row for each target."""
        targets, lower = self.training.targets[:, self.rows], self._factor(strength)
        if lower is None:
            return np.array([self.trace(j, np.array([strength])).theta[0] for j in range(len(targets))])
        return self._theta(targets, solve_factored(lower, targets - (targets @ self.fixed) @ self.fixed.T))

    def left_out(self, target: int, strengths: Floats) -> Floats:
        """Each row's residual when it is left out, times the root of its share of the weight."""
        y = self.training.targets[target, self.rows]
        if not len(self.free) and (roots := self._inverse_roots(strengths)):
            return np.array([root @ (y @ root) / np.einsum("ij,ij->i", root, root) for root in roots])
        values, vectors = self._spectrum
        gains = 1 / np.maximum(values + strengths[:, None], 1e-30 * (values.max(initial=0.0) or 1.0))
        with np.errstate(all="ignore"):
            return (gains * (y @ vectors)) @ vectors.T / (gains @ vectors.T**2)  # type: ignore[no-any-return]

    def _theta(self, y: Floats, duals: Floats) -> Floats:
        every = np.zeros((len(duals), len(self.training.root)))
        every[:, self.rows] = duals
        theta = self.training.correlate(every)
        theta *= self.inverse_l2
        if len(self.free):
            left = y - duals @ self.kernel
            theta[:, self.free] = np.linalg.lstsq(self.free_lines.T[self.rows], left.T, rcond=1e-10)[0].T
        return theta

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors outside the fixed directions, which are made to sort first."""
        count = self.fixed.shape[1]
        values, vectors = np.linalg.eigh(self.projected - 2 * self.size * self.fixed @ self.fixed.T)
        values[values <= 1e-14 * values.max(initial=self.size)] = 0.0  # as repeated rows make
        return values[count:], vectors[:, count:]

    def _factor(self, strength: float) -> Floats | None:
        """Cholesky's, unless nearly repeated rows call for the eigenvalues."""
        if strength not in self._factors:
            system, norm = self.projected.copy(), np.linalg.norm(self.kernel)
            system.flat[:: len(system) + 1] += strength
            try:
                lower = np.linalg.cholesky(system)
                sound = strength > _WELL_CONDITIONED * norm or (
                    strength > _WELL_CONDITIONED**1.5 * norm
                    and lower.diagonal().min() ** 2 > _INDEPENDENT * norm
                )
                self._factors[strength] = lower if sound else None
            except np.linalg.LinAlgError:
                self._factors[strength] = None
        return self._factors[strength]

    def _inverse_roots(self, strengths: Floats) -> list[Floats] | None:
        """For each of a few strengths, R with R·Rᵀ the inverse outside the fixed directions."""
        if len(strengths) > FEW_STRENGTHS or "_spectrum" in vars(self):
            return None
        for strength in sorted(set(strengths.tolist()) - self._roots.keys()):
            if (lower := self._factor(strength)) is None:
                return None
            root = self._roots[strength] = triangular_inverse(lower.T)
            root -= self.fixed @ (self.fixed.T @ root)
        return [self._roots[strength] for strength in strengths.tolist()]


def _kernel(training: RowTraining, inverse_l2: Floats, compiled: bool) -> Floats:
    """X·D⁻¹·Xᵀ."""
    root, scale, (m, n) = training.root, training.scale, training.X.shape
    weights = inverse_l2 * scale.inverse_norms * scale.inverse_norms
    near = training.sparse or inverse_l2 @ training.means**2 <= _NEAR_ZERO * inverse_l2.sum()

    def products(columns: slice) -> Floats:
        """The Gram matrix of Xᵀ and the means, with each column of X as a weighted row."""
        lines, means = training.X if columns == slice(0, n) else training.X[:, columns], scale.means[columns]
        panels = [lines.T, means] if near else [(lines - means).T, 0 * means]
        return rounded(gram(panels, np.zeros(m + 1), weights[columns], Tier(False, compiled)))

    threaded = compiled and not training.sparse and m < BLAS_COLUMNS and m * m * n > _THREADED_WORK
    count = 1 if training.sparse else -(-n // max(_CHUNK_CELLS // m, 4 * m))
    parts = chunks(n, -(-n // (count + count % 2 * threaded)))
    sums = reduce(add, run_in_order((partial(products, part) for part in parts), None if threaded else 1))
    kernel, along = sums[1:-1, 1:-1], sums[-1, 1:-1] - sums[-1, -1] / 2
    kernel = kernel - along
    kernel -= along[:, None]
    kernel *= root
    kernel *= root[:, None]
    return kernel  # type: ignore[no-any-return]
