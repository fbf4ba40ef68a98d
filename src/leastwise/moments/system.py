"""The normal equations: moments by coefficient, with the intercept or an absorbed factor eliminated."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.layout import Layout
from leastwise.design.plan import Slot
from leastwise.kernels.twofold import Real, rounded, zeros_like
from leastwise.moments.moments import Moments
from leastwise.moments.tables import Key, Table, flatten


@dataclass(frozen=True, slots=True)
class System:
    """Its columns are the explicit ones and then the targets, all in the working basis."""

    gram: Real  # about the means of each base
    totals: Real  # the weight of each base
    means: Real  # bases × columns
    squares: Floats  # each column's sum of squares about the shift, which sets its rounding error
    sums: Floats
    weight: float

    @staticmethod
    def of(moments: Moments, layout: Layout) -> System:
        assembly = Assembly(moments, layout)
        full = assembly.full()
        by_base = assembly.by_base(full)
        totals, sums = by_base[:, 0], by_base[:, 1:]
        means = sums / by_base[:, :1]
        plain = rounded(full)
        return System(
            full[1:, 1:] - sums.T @ means,
            totals,
            means,
            plain.diagonal()[1:],
            plain[0, 1:],
            float(plain[0, 0]),
        )

    def between(self, layout: Layout) -> Any:
        """Each target's sum of squares that the levels of an absorbed factor explain."""
        if layout.absorbed is None:
            return 0.0
        means, totals = self.means[:, layout.size :], rounded(self.totals)
        return (
            totals
            @ rounded(means - totals @ rounded(means) / self.weight if layout.design.intercept else means)
            ** 2
        )


class Assembly:
    """Places the sums of some moments by a layout, which may have come from other rows."""

    def __init__(self, moments: Moments, layout: Layout) -> None:
        self.moments, self.layout = moments, layout
        self.size = 1 + layout.size + len(layout.design.targets)
        if layout.levels:
            self.dense_at = np.concatenate([[0], 1 + layout.dense_at, np.arange(1 + layout.size, self.size)])
            self.codes = [
                ours.codes_of(seen.names) for ours, seen in zip(layout.levels, moments.levels, strict=False)
            ]
            self.grids = {slot: _padded(grid) for slot, grid in layout.grids.items()}

    def full(self) -> Real:
        """The Gram matrix of [1, explicit columns, targets], about the shift."""
        if not self.layout.levels:
            return self.moments.gram
        full = zeros_like(self.moments.gram, self.size, self.size)
        full[np.ix_(self.dense_at, self.dense_at)] = self.moments.gram
        slots = self.layout.design.slots
        for slot in self.grids:
            table, coordinates = self._table(Key.of(slots[slot], wide=True))
            at = self._positions(slot, coordinates)
            full[at[at > 0, None], self.dense_at] = full[self.dense_at, at[at > 0, None]] = table.sums[at > 0]
        for one, other in combinations_with_replacement(self.grids, 2):
            table, coordinates = self._table(Key.of(slots[one], slots[other]))
            rows, columns = self._positions(one, coordinates), self._positions(other, coordinates)
            both = (rows > 0) & (columns > 0)
            full[rows[both], columns[both]] = full[columns[both], rows[both]] = table.sums[both, 0]
        return full

    def by_base(self, full: Real) -> Real:
        """The sums of [1, explicit columns, targets] within each base."""
        factor = self.layout.absorbed_factor
        if factor is None:
            return full[: self.layout.bases]
        cells, sums = self.by_cell(Slot((factor,)))
        ordered = zeros_like(sums, self.layout.bases + 1, self.size)
        ordered[self.codes[factor][cells]] = sums
        return ordered[:-1]

    def by_cell(self, group: Slot) -> tuple[Ints, Real]:
        """The cells of some crossed factors, in order, and the same sums within each."""
        table, _ = self._table(Key.of(group, wide=True))
        order = np.argsort(table.cells, kind="stable")
        cells = table.cells[order]
        if not self.layout.levels:
            return cells, table.sums[order]
        sums = zeros_like(table.sums, len(cells), self.size)
        sums[:, self.dense_at] = table.sums[order]
        for slot in self.grids:
            rows, coordinates, pair = self.crossing(group, cells, self.layout.design.slots[slot])
            at = self._positions(slot, coordinates)
            used = (at > 0) & (rounded(pair) != 0)
            sums[rows[used], at[used]] = pair[used]
        return cells, sums

    def crossing(self, group: Slot, cells: Ints, slot: Slot) -> tuple[Ints, dict[int, Ints], Real]:
        """For each cell of the group crossed with a slot: its place in `cells`, its levels, and its sum."""
        table, coordinates = self._table(Key.of(group, slot))
        shape = tuple(len(self.moments.levels[factor].names) for factor in group.factors)
        rows = cells.searchsorted(flatten([coordinates[factor] for factor in group.factors], shape))
        return rows, coordinates, table.sums[:, 0]

    def _table(self, key: Key) -> tuple[Table, dict[int, Ints]]:
        table = self.moments.tables[key]
        return table, dict(zip(key.factors, table.coordinates(), strict=True))

    def _positions(self, slot: int, coordinates: dict[int, Ints]) -> Ints:
        """In the full matrix; 0 for a cell that has no column."""
        factors = self.layout.design.slots[slot].factors
        return self.grids[slot][tuple(self.codes[factor][coordinates[factor]] for factor in factors)]


def _padded(grid: Ints) -> Ints:
    """Positions counted from 1, with room for the code of an unknown level."""
    padded = np.zeros([size + 1 for size in grid.shape], np.intp)
    padded[tuple(map(slice, grid.shape))] = grid + 1
    return padded
