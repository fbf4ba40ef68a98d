"""Ridge with too many columns for a Gram matrix: by the dual, or by conjugate gradients if rows are many."""

from functools import cached_property
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.gram import chunks
from leastwise.solvers.normal import triangular_inverse
from leastwise.solvers.training import Effort, RowTraining, Trace

_CHUNK_CELLS = 2**20
_WELL_CONDITIONED = 1e-6  # a strength of this share of the kernel's norm needs no eigenvalues


class Dual:
    """θ = D⁻¹Xᵀ(X·D⁻¹·Xᵀ + strength)⁻¹y, once the intercept and unpenalised columns are projected out."""

    def __init__(self, training: RowTraining, l2: Floats, intercept: bool) -> None:
        self.training, self.rows = training, np.flatnonzero(training.root)
        self.free = np.flatnonzero(training.scale.usable & (l2 == 0))
        self.inverse_l2 = np.divide(1, l2, out=np.zeros(len(l2)), where=training.scale.usable & (l2 > 0))
        self.free_lines = training.fitted(training.lines(self.free), self.free, np.eye(len(self.free)))
        lines = np.vstack([training.root] * intercept + [self.free_lines])[:, self.rows]
        vectors, sizes, _ = np.linalg.svd(lines.T, full_matrices=False)
        self.fixed = fixed = vectors[:, sizes > 1e-10]
        self.kernel, self.slopes = self._kernel(), fixed.shape[1] - intercept
        self.projected = self.kernel - fixed @ (fixed.T @ self.kernel)
        self.projected -= (self.projected @ fixed) @ fixed.T

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors outside the fixed directions, which are made to sort first."""
        size, count = self.projected.trace() / len(self.rows) or 1.0, self.fixed.shape[1]
        values, vectors = np.linalg.eigh(self.projected - size * self.fixed @ self.fixed.T)
        values[values <= 1e-14 * values[count:].max(initial=0.0)] = 0.0  # as repeated rows make
        return values[count:], vectors[:, count:]

    def _solve(self, y: Floats, strengths: Floats) -> tuple[Floats, Floats]:
        """The dual solution, and the effective number of penalised slopes, at each strength."""
        if len(strengths) == 1 and strengths[0] > _WELL_CONDITIONED * np.linalg.norm(self.projected):
            root = triangular_inverse(np.linalg.cholesky(self.projected + strengths * np.eye(len(y))).T)
            y = y - self.fixed @ (y @ self.fixed)
            return (root @ (y @ root))[None], len(y) - strengths * np.vdot(root, root)
        values, vectors = self.spectrum
        gains = (values > 0) / (values + (values == 0) + strengths[:, None])
        return (gains * (y @ vectors)) @ vectors.T, gains @ values

    def trace(self, target: int, strengths: Floats) -> Trace:
        y = self.training.targets[target]
        duals = np.zeros((len(strengths), len(y)))
        duals[:, self.rows], freedom = self._solve(y[self.rows], strengths)
        theta = self.training.correlate(duals)
        theta *= self.inverse_l2
        if len(self.free):
            left = y[self.rows] - duals[:, self.rows] @ self.kernel
            theta[:, self.free] = np.linalg.lstsq(self.free_lines.T[self.rows], left.T, rcond=1e-10)[0].T
        return Trace.direct(theta, self.slopes + freedom)

    def left_out(self, target: int, strengths: Floats) -> Floats:
        """Each row's residual when it is left out, times the root of its share of the weight."""
        values, vectors = self.spectrum
        spread = values + strengths[:, None]
        gains = 1 / np.maximum(spread, 1e-30 * (values.max(initial=0.0) or 1.0))
        top = (gains * (self.training.targets[target, self.rows] @ vectors)) @ vectors.T
        with np.errstate(all="ignore"):
            return top / (gains @ vectors.T**2)  # type: ignore[no-any-return]

    def _kernel(self) -> Floats:
        training, sizes = self.training, np.sqrt(self.inverse_l2)
        kernel = np.zeros((len(training.root), len(training.root)))
        if training.sparse:
            lines = training.lines(np.arange(len(sizes))).multiply(sizes[:, None]).tocsr()
            means = training.means * sizes
            along = np.outer(means @ lines - (means @ means) / 2 * training.root, training.root)
            kernel = (lines.T @ lines).toarray() - along - along.T
        else:
            for part in chunks(len(sizes), max(_CHUNK_CELLS // len(kernel), len(kernel))):
                lines = training.X[:, part] - training.scale.means[part]
                lines *= training.scale.inverse_norms[part] * sizes[part]
                kernel += lines @ lines.T
            kernel *= np.outer(training.root, training.root)
        return kernel[np.ix_(self.rows, self.rows)]


def trace_by_gradients(
    training: RowTraining, target: int, l2: Floats, strengths: Floats, effort: Effort
) -> Trace:
    """Each strength starts from the last one's solution."""
    from scipy.sparse.linalg import LinearOperator, cg

    n, y = len(l2), training.targets[target]
    cross, steps = training.correlate(y[None])[0], [0]

    def products(theta: Floats) -> Floats:
        steps[0] += 1
        return training.correlate(training.times(theta[None]))[0]  # type: ignore[no-any-return]

    theta, notes = np.zeros((len(strengths), n)), np.zeros((len(strengths), 3))
    for k, strength in enumerate(strengths):
        extra: Any = strength * l2
        system = LinearOperator((n, n), lambda v, extra=extra: products(v) + extra * v, dtype=np.float64)
        jacobi = LinearOperator((n, n), lambda v, extra=extra: v / (1 + extra), dtype=np.float64)
        tolerance, steps[0] = max(effort.tolerance, 1e-14), 0
        theta[k], failed = cg(
            system, cross, theta[k - 1], rtol=tolerance, maxiter=effort.max_iterations, M=jacobi
        )
        count, slope = steps[0], cross - system @ theta[k]
        notes[k] = slope**2 @ (0.5 / np.where(extra > 0, extra, 1.0)), count, not failed
    return Trace(np.arange(n), theta, notes[:, 0], notes[:, 1].astype(int), notes[:, 2] > 0)
