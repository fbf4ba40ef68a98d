"""Symmetric Gaussian elimination in double-double, skipping columns that depend on earlier ones."""

from functools import partial
from itertools import pairwise

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.kernels.threads import run_in_order, thread_count
from leastwise.kernels.twofold import Twofold
from leastwise.progress import progress

_COMPILED_WORK = 350**3  # below this, loading Numba costs more than it saves
_THREADED_COLUMNS = 400
_CACHED_CELLS = 2**16


def eliminate(gram: Twofold, noise: Floats, compiled: bool) -> tuple[Twofold, Mask]:
    """Eliminate the first n columns of each matrix in a stack, where `noise` has shape (stack, n).

    Afterwards row k holds, left of the diagonal, minus the regression of column k on the kept columns before
    it, and on the diagonal that regression's residual sum of squares. A column is kept unless its residual is
    within Σ|z_j|·noise_j, over itself and the columns that it was regressed on.
    """
    work, kept = gram.copy(), np.zeros(noise.shape, bool)
    stack, n = noise.shape
    if compiled or stack * n**3 > _COMPILED_WORK:
        _eliminate_compiled(work, np.ascontiguousarray(noise), kept)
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


def _eliminate_compiled(work: Twofold, noise: Floats, kept: Mask) -> None:
    """A large matrix goes a few pivots at a time: they stay in cache, all cores work, and Ctrl-C is heard."""
    from leastwise.kernels.eliminate_compiled import eliminate_rows

    n, size, apply = noise.shape[1], work.shape[1], partial(eliminate_rows, work.high, work.low, noise, kept)
    if n <= _THREADED_COLUMNS:
        apply(0, n, 0, size)
        return
    pivots = max(_CACHED_CELLS // size, 4)
    with progress("Solving in double-double") as report:
        for first in range(0, n, pivots):
            last = min(first + pivots, n)
            apply(first, last, first, last)
            edges = np.linspace(last, size, 2 * thread_count() + 1).astype(int).tolist()
            list(run_in_order(partial(apply, first, last, *rows) for rows in pairwise(edges)))
            report(1 - (1 - last / n) ** 2)
