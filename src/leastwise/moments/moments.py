"""The mergeable summary [1 X y]ᵀW[1 X y] about a shift.

One pass makes it, and least squares needs nothing else.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.layout import Layout, order_levels
from leastwise.design.matrix_design import MatrixDesign
from leastwise.design.origin import Origin
from leastwise.design.plan import Slot
from leastwise.kernels.gram import Tier, gram, shifted
from leastwise.kernels.grouped import grouped_sums
from leastwise.kernels.twofold import Real, rounded, twofold
from leastwise.moments.census import Census
from leastwise.moments.tables import Key, Seen, Table, cells_of, check_levels


@dataclass(frozen=True, slots=True)
class Request:
    """Which sums to make, and how."""

    origin: Origin
    tier: Tier
    keys: tuple[Key, ...]
    dense: bool = True  # the Gram matrix of the dense columns
    frequency: bool | None = None  # what weights mean to the census; None takes no census


@dataclass(frozen=True, slots=True)
class Moments:
    """Every level is accumulated: order and contrasts are applied when a `System` is made."""

    census: Census
    gram: Real  # of [1, dense features, targets]
    levels: tuple[Seen, ...]
    tables: dict[Key, Table]

    @staticmethod
    def of(block: Block, request: Request) -> Moments:
        """The block is in the data's own scale."""
        census = Census() if request.frequency is None else Census.of(block, request.frequency)
        block = request.origin.scaled(block)
        panels = [*block.features, *block.targets]
        with np.errstate(all="ignore"):  # the caller looks for overflow in the result
            dense = (
                gram(panels, request.origin.shift, block.weights, request.tier)
                if request.dense
                else np.zeros((0, 0))
            )
            tables = _tables(block, panels, request) if request.keys else {}
        # Clusters follow the design's factors, and their levels are of no use to a pass that sums none.
        summed = max((factor + 1 for key in request.keys for factor in key.factors), default=0)
        return Moments(census, dense, tuple(Seen(f.levels, f.order) for f in block.factors[:summed]), tables)

    def merge(self, other: Moments) -> Moments:
        merged = [ours.merge(theirs) for ours, theirs in zip(self.levels, other.levels, strict=True)]
        tables = {}
        with np.errstate(all="ignore"):
            for key, table in self.tables.items():
                shape = tuple(len(merged[factor][0].names) for factor in key.factors)
                theirs = other.tables[key].moved(shape, [merged[factor][1] for factor in key.factors])
                tables[key] = table.moved(shape, [None] * len(shape)).merge(theirs)
            total = self.gram + other.gram
        return Moments(self.census.merge(other.census), total, tuple(seen for seen, _ in merged), tables)

    def faded(self, factor: float) -> Moments:
        """As if every weight had been multiplied by `factor`."""
        tables = {key: replace(table, sums=table.sums * factor) for key, table in self.tables.items()}
        return replace(self, gram=self.gram * factor, tables=tables)

    def weights_of(self, factor: int) -> Floats:
        """The total weight of each of a factor's levels."""
        table = self.tables[Key((factor,))]
        return np.bincount(table.cells, rounded(table.sums)[:, 0], table.shape[0])

    def layout(self, design: FormulaDesign | MatrixDesign, origin: Origin) -> Layout:
        pairs = enumerate(zip(design.factors, self.levels, strict=False))
        return Layout(
            design,
            origin,
            tuple(order_levels(f, s.names, s.order, self.weights_of(i)) for i, (f, s) in pairs),
        )


def level_keys(factors: Iterable[int]) -> tuple[Key, ...]:
    """Enough to find the levels."""
    return tuple(Key((factor,)) for factor in factors)


@lru_cache(maxsize=64)
def gram_keys(slots: tuple[Slot, ...]) -> tuple[Key, ...]:
    """Enough for the whole Gram matrix."""
    alone = level_keys(factor for slot in slots for factor in slot.factors)
    pairs = (Key.of(*pair) for pair in combinations_with_replacement(slots, 2))
    return tuple(dict.fromkeys([*(Key.of(slot, wide=True) for slot in slots), *alone, *pairs]))


def _tables(block: Block, panels: Sequence[Real], request: Request) -> dict[Key, Table]:
    tier, lines = request.tier, None
    for factor in block.factors:
        check_levels(len(factor.levels))
    codes = [factor.codes.astype(np.intp, copy=False) for factor in block.factors]
    places: dict[tuple[int, ...], tuple[Ints, Ints]] = {}
    tables: dict[Key, Table] = {}
    for key in request.keys:
        if (wide := tables.get(key._replace(wide=True))) is not None:
            tables[key] = Table(wide.shape, wide.cells, wide.sums[:, :1])
            continue
        shape = tuple(len(block.factors[factor].levels) for factor in key.factors)
        if key.factors not in places:
            places = {key.factors: cells_of([codes[factor] for factor in key.factors], shape)}
        cells, rows = places[key.factors]
        scale = block.weights
        for value in (block.values[index] for index in key.values):
            scale = value if scale is None else twofold(scale) * value if tier.precise else scale * value
        if key.wide and lines is None:
            lines = shifted(panels, request.origin.shift, slice(0, block.rows), tier.precise)
        tables[key] = Table(
            shape, cells, grouped_sums(rows, len(cells), scale, lines if key.wide else None, tier)
        )
    return tables
