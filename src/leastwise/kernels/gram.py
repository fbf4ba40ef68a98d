"""The Gram matrix of [1, columns - shift], weighted, in either tier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.twofold import Real, Twofold, rounded, sliced_product, twofold

UNIT = 2.0**-53
BLAS_COLUMNS = 2500  # past this, a Gram matrix for each of our threads costs too much memory
_CHUNK_ROWS = 2048


@dataclass(frozen=True, slots=True)
class Tier:
    """How sums are made. It depends on the job alone, so that a rerun gives the same bits."""

    precise: bool = False  # double-double
    compiled: bool = False  # Numba, or else its NumPy twin

    def error(self, rows: int) -> float:
        """A bound on the error of a sum of products, relative to the product of the two norms."""
        return 2.0**-99 if self.precise else UNIT * min(64.0, 8 + 2 * rows**0.5)


def width(panel: Real) -> int:
    """A panel is a column or a matrix of columns, with any strides."""
    return int(panel.shape[1]) if len(panel.shape) == 2 else 1


def gram(panels: Sequence[Real], shift: Floats, weights: Floats | None, tier: Tier) -> Real:
    """ZᵀWZ for Z = [1, panels - shift]. The panels are read in place."""
    if tier.compiled and (tier.precise or len(shift) <= BLAS_COLUMNS):
        from leastwise.kernels.gram_compiled import compiled_gram

        return compiled_gram(panels, shift, weights, tier.precise)
    total = None
    for rows in chunks(len(panels[0]), _CHUNK_ROWS):
        Z = shifted(panels, shift, rows, tier.precise)
        if weights is not None:
            Z *= Twofold(weights[rows]).sqrt() if tier.precise else np.sqrt(weights[rows])
        part = sliced_product(Z) if tier.precise else Z @ Z.T
        if total is None:
            total = part
        elif len(shift) > BLAS_COLUMNS:
            total += part
        else:
            total = twofold(total) + part
    return total if tier.precise else rounded(total)


def chunks(rows: int, size: int) -> Iterator[slice]:
    """At least one run of rows."""
    return (slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size))


def shifted(panels: Sequence[Real], shift: Floats, rows: slice, exact: bool = False) -> Real:
    """The transpose of [1, panels - shift] for a run of rows."""
    high = np.empty((len(shift) + 1, rows.stop - rows.start))
    high[0] = 1.0
    Z = Twofold(high) if exact else high
    at = 1
    for panel in panels:
        stop = at + width(panel)
        Z[at:stop] = (panel if exact else rounded(panel))[rows].T
        at = stop
    if exact:
        return Z - np.concatenate([[0.0], shift])[:, None]
    high[1:] -= shift[:, None]
    return high
