"""Symmetric Gaussian elimination in double-double, skipping columns that depend on earlier ones."""

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.kernels.twofold import Twofold

_COMPILED_WORK = 350**3  # below this, loading Numba costs more than it saves


def eliminate(gram: Twofold, noise: Floats, compiled: bool) -> tuple[Twofold, Mask]:
    """Eliminate the first n columns of each matrix in a stack, where `noise` has shape (stack, n).

    Afterwards row k holds, left of the diagonal, minus the regression of column k on the kept columns before
    it, and on the diagonal that regression's residual sum of squares. A column is kept unless its residual is
    within Σ|z_j|·noise_j, over itself and the columns that it was regressed on.
    """
    work, kept = gram.copy(), np.zeros(noise.shape, bool)
    stack, n = noise.shape
    if compiled or stack * n**3 > _COMPILED_WORK:
        from leastwise.kernels.eliminate_compiled import eliminate_in_place

        eliminate_in_place(work.high, work.low, np.ascontiguousarray(noise), kept)
        return work, kept
    for k in range(n):
        row = work[:, k : k + 1].copy()
        pivot = row[:, :, k : k + 1].copy()
        allowed = (np.abs(row.high[:, 0, :k]) * noise[:, :k]).sum(axis=1) + noise[:, k]
        keep = kept[:, k] = pivot.high[:, 0, 0] > allowed**2
        if not keep.any():
            work[:, k + 1 :, k] = 0.0
            continue
        pivot[~keep] = 1.0
        factors = row[:, 0, k + 1 :, None] / pivot
        factors[~keep] = 0.0
        row[:, 0, k] = 1.0
        work[:, k + 1 :, k] = 0.0
        work[:, k + 1 :] = work[:, k + 1 :] - factors * row
    return work, kept
