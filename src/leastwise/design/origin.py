"""The working basis: dense columns shifted to their middles and, if need be, scaled by powers of two."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.kernels.gram import is_sparse_panel, width
from leastwise.kernels.twofold import Real, rearranged, rounded

_SAMPLE_ROWS = 64
_SAFE = 2.0**300  # columns within this factor of 1 can be squared, summed and split without overflow
_MOST_SCALING = 700  # enough for any float, and the factor itself can still be split
_FAR = 32  # a shift of more than this many spreads must be subtracted before anything is multiplied


@dataclass(frozen=True)
class Origin:
    shift: Floats  # of the dense features, then the targets, after scaling
    far: bool = False
    exponents: Ints | None = None  # of the dense features, the targets, then the block's values

    def scaled(self, block: Block) -> Block:
        if self.exponents is None:
            return block
        features, at = _scale(block.features, self.exponents, 0)
        targets, _ = _scale(block.targets, self.exponents, at)
        values, _ = _scale(block.values, self.exponents, len(self.shift))
        return replace(block, features=features, targets=targets, values=values)


def middle(values: Floats) -> float:
    """Midway between the quartiles: unmoved by wild rows, and exact for whole numbers."""
    ordered = np.sort(values)
    return (
        float(ordered[len(ordered) // 4] / 2 + ordered[-1 - len(ordered) // 4] / 2) if len(ordered) else 0.0
    )


def magnitudes(block: Block) -> Floats:
    """The largest size in each column, in the order of `Origin.exponents`."""
    sizes = []
    for panel in (*block.features, *block.targets, *block.values):
        largest: Any = abs(rounded(panel)).max(axis=0) if block.rows else np.zeros(width(panel))
        sizes.append(np.ravel(largest.toarray() if is_sparse_panel(panel) and block.rows else largest))
    return np.concatenate(sizes, dtype=np.float64)


def choose_origin(sample: Block, intercept: bool, precise: bool, sizes: Floats | None = None) -> Origin:
    """From a few usable rows. `sizes` are the magnitudes of all the rows, if the sample's would not do."""
    step, panels = sample.rows // _SAMPLE_ROWS + 1, [*sample.features, *sample.targets]
    sparse = width(panels.pop(0)) if is_sparse_panel(panels[0]) else 0  # these columns are never shifted
    rows = [rounded(panel)[::step] for panel in panels]
    ordered = np.concatenate(
        [part if part.ndim == 2 else part[:, None] for part in rows], axis=1, dtype=np.float64
    )
    ordered.sort(axis=0)
    exponents = None
    if sizes is not None and (extreme := (sizes > _SAFE) | ((sizes < 1 / _SAFE) & (sizes > 0))).any():
        exponents = (
            np.where(extreme, -np.frexp(sizes)[1], 0).clip(-_MOST_SCALING, _MOST_SCALING).astype(np.int64)
        )
        ordered = np.ldexp(ordered, exponents[sparse : sparse + ordered.shape[1]])
    if not intercept:
        return Origin(np.zeros(sparse + ordered.shape[1]), False, exponents)
    lower, upper = ordered[len(ordered) // 4] / 2, ordered[-1 - len(ordered) // 4] / 2
    shift = lower + upper
    far = abs(shift) / (2 * _FAR) > upper - lower
    if precise:  # digits are plentiful, and columns that need no shift are multiplied faster
        shift *= far
    any_far = np.count_nonzero(far[: len(far) - sum(map(width, sample.targets))]) > 0
    return Origin(np.pad(shift, (sparse, 0)) if sparse else shift, bool(any_far), exponents)


def _scale(panels: list[Real], exponents: Ints, at: int) -> tuple[list[Real], int]:
    scaled = []
    for panel in panels:
        own = exponents[at : at + width(panel)]
        at += width(panel)
        if is_sparse_panel(panel):
            panel = panel.astype(np.float64)
            panel.data = np.ldexp(panel.data, own[panel.indices])
        elif own.any():
            panel = rearranged(lambda part, own=own: np.ldexp(part, own), panel)
        scaled.append(panel)
    return scaled, at
