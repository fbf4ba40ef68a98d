"""Ridge with too many columns for a Gram matrix: by the dual, or by conjugate gradients if rows are many."""

from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.gram import chunks
from leastwise.solvers.lasso import Effort
from leastwise.solvers.training import RowTraining, Trace

_CHUNK_CELLS = 2**20


class Dual:
    """θ = D⁻¹Xᵀ(X·D⁻¹·Xᵀ + strength)⁻¹y, once the intercept and unpenalised columns are projected out."""

    def __init__(self, training: RowTraining, l2: Floats, intercept: bool) -> None:
        self.training, self.rows = training, np.flatnonzero(training.root)
        self.free = np.flatnonzero(training.scale.usable & (l2 == 0))
        self.inverse_l2 = np.divide(1, l2, out=np.zeros(len(l2)), where=training.scale.usable & (l2 > 0))
        self.free_lines = training.fitted(training.lines(self.free), self.free, np.eye(len(self.free)))
        lines = np.vstack([training.root] * intercept + [self.free_lines])[:, self.rows]
        vectors, sizes, _ = np.linalg.svd(lines.T, full_matrices=False)
        fixed = vectors[:, sizes > 1e-10]
        self.kernel = self._kernel()
        projected = self.kernel - fixed @ (fixed.T @ self.kernel)
        projected -= (projected @ fixed) @ fixed.T
        size = projected.trace() / len(projected) or 1.0
        values, vectors = np.linalg.eigh(
            projected - size * fixed @ fixed.T
        )  # which sorts the fixed ones first
        self.values, self.vectors = values[fixed.shape[1] :], vectors[:, fixed.shape[1] :]
        self.null = self.values <= 1e-14 * self.values.max(initial=0.0)  # as repeated rows make
        self.values[self.null], self.slopes = 0.0, fixed.shape[1] - intercept

    def trace(self, target: int, strengths: Floats) -> Trace:
        y = self.training.targets[target]
        gains = ~self.null / (self.values + self.null + strengths[:, None])
        duals = np.zeros((len(strengths), len(y)))
        duals[:, self.rows] = (gains * (y[self.rows] @ self.vectors)) @ self.vectors.T
        theta = self.training.correlate(duals)
        theta *= self.inverse_l2
        if len(self.free):
            left = y[self.rows] - duals[:, self.rows] @ self.kernel
            theta[:, self.free] = np.linalg.lstsq(self.free_lines.T[self.rows], left.T, rcond=1e-10)[0].T
        return Trace.direct(theta, self.slopes + gains @ self.values)

    def left_out(self, target: int, strengths: Floats) -> Floats:
        """Each row's residual when it is left out, times the root of its share of the weight."""
        spread = self.values + strengths[:, None]
        gains = 1 / np.maximum(spread, 1e-30 * (self.values.max(initial=0.0) or 1.0))
        top = (gains * (self.training.targets[target, self.rows] @ self.vectors)) @ self.vectors.T
        with np.errstate(all="ignore"):
            return top / (gains @ self.vectors.T**2)  # type: ignore[no-any-return]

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
