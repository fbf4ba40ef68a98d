"""The Gram matrix of [1, columns - shift], weighted, in either tier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.device import on_device
from leastwise.kernels.twofold import Real, Twofold, rounded, sliced_square, twofold, zeros_like

UNIT = 2.0**-53
BLAS_COLUMNS = 2500  # past this, a Gram matrix for each of our threads costs too much memory
SQUARES = 1e-220, 1e220  # sums of squares outside these may have lost digits to underflow or overflow
CHUNK_ROWS = 2048
_LONG_LINE = 4096
_SPARSE_COST = 12  # past one entry in this many, the dense kernel is faster than SciPy
_COMPILED_SPARSE_COST = 6  # and than our own


@dataclass(frozen=True, slots=True)
class Tier:
    """How sums are made. It depends on the job alone, so that a rerun gives the same bits."""

    precise: bool = False  # double-double
    compiled: bool = False  # Numba, or else its NumPy twin
    tiled: bool = False  # every product goes through the compiled kernel, whose plain sums are short

    def error(self, rows: int) -> float:
        """A bound on the error of a sum of products, relative to the product of the two norms."""
        return 2.0**-96 if self.precise else UNIT * min(20.0 if self.tiled else 64.0, 8 + 2 * rows**0.5)


def width(panel: Real) -> int:
    """A panel is a column or a matrix of columns, with any strides."""
    return int(panel.shape[1]) if len(panel.shape) == 2 else 1


def is_sparse_panel(panel: Real) -> bool:
    return hasattr(panel, "indptr")


def gram(panels: Sequence[Real], shift: Floats, weights: Floats | None, tier: Tier) -> Real:
    """ZᵀWZ for Z = [1, panels - shift]. The panels are read in place."""
    if is_sparse_panel(panels[0]):
        return _sparse_gram(panels, shift, weights, tier)
    if type(panels[0]) is not np.ndarray and on_device(panels[0]):
        from leastwise.kernels.gram_device import device_gram

        return device_gram(panels, shift, weights, tier.precise)
    if tier.compiled and (tier.precise or len(shift) <= BLAS_COLUMNS):
        from leastwise.kernels.gram_compiled import compiled_gram

        return compiled_gram(panels, shift, weights, tier.precise)
    total = None
    for rows in chunks(panels[0].shape[0], CHUNK_ROWS):
        Z = shifted(panels, shift, rows, tier.precise)
        if weights is not None:
            Z = Z * (Twofold(weights[rows]).sqrt() if tier.precise else np.sqrt(weights[rows]))
        part = sliced_square(Z) if tier.precise else Z @ Z.T
        if total is None:
            total = part
        elif len(shift) > BLAS_COLUMNS:
            total += part
        else:
            total = twofold(total) + part
    return total if tier.precise else rounded(total)


def _sparse_gram(panels: Sequence[Real], shift: Floats, weights: Floats | None, tier: Tier) -> Real:
    """The first panel is sparse, and is not shifted."""
    X, others = panels[0], panels[1:]
    (rows, columns), size = X.shape, len(shift) + 1
    cost = _COMPILED_SPARSE_COST if tier.compiled else _SPARSE_COST
    densify = (tier.precise and not tier.compiled) or X.nnz * cost > rows * columns
    # One product is added after another, so the runs of rows are as short as the cost of merging allows.
    run = max(2**21 // size, 512) if densify else max(size * size // 16, 2**16 if tier.precise else 8192)
    if densify or rows > run:
        total: Real = 0.0
        for part in chunks(rows, run):
            some = [X[part].toarray() if densify else X[part], *(panel[part] for panel in others)]
            total = total + gram(some, shift, None if weights is None else weights[part], tier)
        return total
    lines = shifted(others, shift[columns:], slice(0, rows), tier.precise)
    corner = gram(others, shift[columns:], weights, tier)
    inner, outer = slice(1, columns + 1), np.r_[0, columns + 1 : size]
    total = zeros_like(corner, size, size)
    if tier.compiled:
        from leastwise.kernels.sparse_gram_compiled import sparse_products

        products = sparse_products(X.tocsr(), lines, weights, tier.precise)
        total[inner, inner], total[inner, outer] = products[:, :columns], products[:, columns:]
    else:
        X = X.astype(np.float64, copy=False)
        weighted = X.T if weights is None else X.T.multiply(weights).tocsc()
        total[inner, inner], total[inner, outer] = (weighted @ X).toarray(), weighted @ lines.T
    total[outer, inner] = total[inner, outer].T
    total[np.ix_(outer, outer)] = corner
    return total


def chunks(rows: int, size: int) -> Iterator[slice]:
    """At least one run of rows."""
    return (slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size))


def shifted(panels: Sequence[Real], shift: Floats, rows: slice, exact: bool = False) -> Real:
    """The transpose of [1, panels - shift] for a run of rows.

    If `exact`, in double-double where that is needed.
    """
    high = np.empty((len(shift) + 1, rows.stop - rows.start))
    high[0] = 1.0
    low, at = None, 1
    at_once = not exact and high.shape[1] > _LONG_LINE  # one pass over long lines; one call for all the short
    for panel in panels:
        part = panel[rows]
        plain = (
            part if type(part) is np.ndarray else part.toarray() if is_sparse_panel(part) else rounded(part)
        )
        stop = at + (1 if plain.ndim == 1 else plain.shape[1])
        if at_once:
            np.subtract(plain.T, shift[at - 1 : stop - 1, None], out=high[at:stop])
        else:
            high[at:stop] = plain.T
        if isinstance(part, Twofold):
            low = np.zeros(high.shape) if low is None else low
            low[at:stop] = part.low.T
        at = stop
    if not exact:
        if not at_once:
            high[1:] -= shift[:, None]
        return high if low is None else high + low
    moved = np.flatnonzero(shift)
    if low is None and not len(moved):
        return high
    Z = Twofold(high, low)
    Z[moved + 1] = Z[moved + 1] - shift[moved, None]
    return Z
