"""What a solution says about each row of a block: its fitted value, residual and leverage."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.design.product import Product, level_codes
from leastwise.kernels.gram import chunks, width
from leastwise.kernels.twofold import Real, Twofold, rounded
from leastwise.solvers.solution import Geometry, Solution

_PIECE_CELLS = 2**18
LEVERAGE_ONE = 1 - 1e-10


@dataclass(frozen=True)
class Products:
    """The look-up tables of a solution, made once. With `exact`, residuals are made in double-double."""

    solution: Solution
    exact: bool = False

    @cached_property
    def fit(self) -> Product:
        theta, base = self.solution.theta[:, None], self.solution.base[:, None]
        return Product(
            self.solution.layout, *((theta, base) if self.exact else (rounded(theta), rounded(base)))
        )

    @cached_property
    def whiten(self) -> Product:
        return self._centred(self.geometry.root)

    @cached_property
    def stray(self) -> Product:
        assert self.geometry.dependencies is not None
        return self._centred(self.geometry.dependencies.working)

    @cached_property
    def inverse_totals(self) -> Floats:
        """With a last entry for the average level."""
        return np.reciprocal(np.append(self.geometry.totals, self.solution.weight))

    @property
    def geometry(self) -> Geometry:
        assert self.solution.geometry is not None
        return self.solution.geometry

    def _centred(self, matrix: Real) -> Product:
        return Product(self.solution.layout, rounded(matrix), -rounded(self.geometry.means @ matrix))

    def on(self, block: Block) -> Rows:
        """The block is in the data's own scale."""
        layout = self.solution.layout
        return Rows(self, layout.origin.scaled(block), level_codes(layout, block))


@dataclass(frozen=True)
class Rows:
    """All in the target's working units."""

    products: Products
    block: Block
    codes: list[Ints]

    @cached_property
    def centred_fit(self) -> Real:
        """Less the target's shift and any offset."""
        return self.products.fit(self.block, self.codes)[:, 0]

    @property
    def fitted(self) -> Floats:
        """In the data's units."""
        solution = self.products.solution
        fitted = rounded(self.centred_fit) + self._shift
        if solution.layout.origin.exponents is not None:
            fitted *= solution.layout.unit(solution.target)
        return fitted if self.block.offset is None else fitted + self.block.offset

    @cached_property
    def residuals(self) -> Floats:
        panels, target = self.block.targets, self.products.solution.target
        y = panels[0][:, target] if len(panels[0].shape) == 2 else panels[target]
        y = Twofold(y) if self.products.exact and not isinstance(y, Twofold) else y
        return rounded((y - self._shift) - self.centred_fit)

    @property
    def weights(self) -> Floats:
        return np.ones(self.block.rows) if self.block.weights is None else self.block.weights

    @property
    def base(self) -> Ints | None:
        """Each row's base, where there are any."""
        layout = self.products.solution.layout
        if layout.absorbed_factor is not None:
            return self.codes[layout.absorbed_factor]
        return np.zeros(self.block.rows, np.intp) if layout.bases else None

    def whitened(self) -> Iterator[tuple[slice, Floats]]:
        """A few rows at a time, so that factors never become rows × levels in memory."""
        return self._pieces(self.products.whiten)

    def unit_leverage(self) -> Floats:
        """xᵀ(XᵀWX)⁻¹x: the leverage that a row would have at a weight of 1."""
        leverage = np.concatenate([np.einsum("ij,ij->i", u, u) for _, u in self.whitened()])
        return leverage if (base := self.base) is None else leverage + self.products.inverse_totals[base]

    def breaks_dependency(self) -> Floats:
        """For each row, the first dependency that it does not obey, or -1."""
        dependencies = self.products.geometry.dependencies
        assert dependencies is not None
        broken = [abs(values) > 100 * dependencies.slack for _, values in self._pieces(self.products.stray)]
        return np.concatenate([np.where(part.any(axis=1), part.argmax(axis=1), -1) for part in broken])

    def _pieces(self, product: Product) -> Iterator[tuple[slice, Floats]]:
        for rows in chunks(self.block.rows, max(_PIECE_CELLS // max(width(product.matrix), 1), 1024)):
            block = self.block if rows.stop - rows.start == self.block.rows else self.block.take(rows)
            yield rows, product(block, [codes[rows] for codes in self.codes])

    @property
    def _shift(self) -> np.float64:
        solution = self.products.solution
        return solution.layout.origin.shift[solution.layout.design.dense + solution.target]  # type: ignore[no-any-return]
