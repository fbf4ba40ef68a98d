"""The design times a matrix, without making the design: dense columns by BLAS, factors by look-up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.design.layout import Layout
from leastwise.kernels.gram import chunks, is_sparse_panel, shifted, width
from leastwise.kernels.twofold import Real, Twofold, rearranged, rounded, zeros_like
from leastwise.kernels.vectors import times_column

_CHUNK_CELLS = 2**19  # with shorter calls, threads spend their time handing over the GIL
_EXACT_CELLS = 2**17


def level_codes(layout: Layout, block: Block) -> list[Ints]:
    """Each factor's codes in the layout's order. An unknown level has the code after the last."""
    pairs = zip(layout.levels, block.factors, strict=False)
    return [levels.codes_of(labels.levels).take(labels.codes) for levels, labels in pairs]


@dataclass(frozen=True)
class Product:
    """Z·matrix + base[level], for a block that is in the working scale.

    An unknown level counts as the average.
    """

    layout: Layout
    matrix: Real  # explicit columns × any number
    base: Real  # bases × the same number

    def __call__(self, block: Block, codes: list[Ints]) -> Real:
        total = self._dense_part(block)
        for (factors, value), table in self.tables:
            cells = codes[factors[0]]
            for factor in factors[1:]:
                cells = cells * (len(self.layout.levels[factor].names) + 1) + codes[factor]
            part = rearranged(lambda entries, cells=cells: entries.take(cells, axis=0), table)
            if value is not None:
                part = part * (block.values[value] if self._exact else rounded(block.values[value]))[:, None]
            total += part
        return total

    @property
    def _exact(self) -> bool:
        return isinstance(self.matrix, Twofold)

    def _dense_part(self, block: Block) -> Real:
        panels, origin, matrix = block.features, self.layout.origin, self.dense_matrix
        shift = origin.shift[: self.layout.design.dense]
        whole = len(panels) == 1 and len(panels[0].shape) == 2 and not isinstance(panels[0], Twofold)
        if whole and not self._exact and (not origin.far or is_sparse_panel(panels[0])):
            X, slopes = panels[0], matrix[1:]
            product = (
                times_column(X, slopes) if slopes.shape[1] == 1 and not is_sparse_panel(X) else X @ slopes
            )
            product += matrix[0] - shift @ slopes
            return product
        total = zeros_like(matrix, block.rows, matrix.shape[1])
        cells = _EXACT_CELLS if self._exact else _CHUNK_CELLS
        for rows in chunks(block.rows, max(cells // (sum(map(width, panels)) + 1), 1024)):
            total[rows] = shifted(panels, shift, rows, self._exact).T @ matrix
        return total

    @cached_property
    def dense_matrix(self) -> Real:
        """With a first row for the column of ones."""
        shared = self.layout.bases and self.layout.absorbed is None
        first = self.base if shared else np.zeros((1, self.matrix.shape[1]))
        return rearranged(lambda *parts: np.concatenate(parts), first, self.matrix[self.layout.dense_at])

    @cached_property
    def tables(self) -> list[tuple[tuple[tuple[int, ...], int | None], Real]]:
        layout, tables = self.layout, []
        if layout.grids:
            padded = rearranged(
                lambda part: np.concatenate([part, np.zeros((1, part.shape[1]))]), self.matrix
            )
            slots = layout.design.slots
            tables = [
                ((slots[slot].factors, slots[slot].value), padded[grid])
                for slot, grid in layout.grids.items()
            ]
        if layout.absorbed_factor is not None:
            tables.append((((layout.absorbed_factor,), None), self.base))
        return [
            (key, rearranged(lambda part, key=key: self._with_averages(part, key[0]), table))
            for key, table in tables
        ]

    def _with_averages(self, table: Floats, factors: tuple[int, ...]) -> Floats:
        for axis, factor in enumerate(factors):
            shares = self.layout.levels[factor].shares.reshape(-1, *[1] * (table.ndim - axis - 1))
            table = np.concatenate([table, (table * shares).sum(axis, keepdims=True)], axis)
        return table.reshape(int(np.prod(table.shape[:-1])), table.shape[-1])
