"""Some rows of the design in the form that an iterative solver sweeps: dense columns beside a CSR matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.design.layout import Layout
from leastwise.design.product import level_codes
from leastwise.kernels.gram import chunks, is_sparse_panel, shifted
from leastwise.kernels.twofold import rounded
from leastwise.sources.matrix import run_of

_CACHE_CELLS = 2**16
NO_WEIGHTS = np.zeros(0)


@dataclass(frozen=True)
class Piece:
    """Its columns, Z, are the layout's explicit ones. Of a column in both parts, the dense one counts."""

    dense: Floats  # may be the caller's own array
    dense_at: Ints
    shift: Floats  # still to be subtracted from `dense`
    far: bool  # so that it must be subtracted before anything is multiplied
    sparse: Any  # CSR, with every explicit column; or None
    y: Floats  # rows × targets, less their shift
    weights: Floats | None

    @staticmethod
    def of(layout: Layout, block: Block) -> Piece:
        """The block is in the data's own scale. A matrix is not copied."""
        block, every = layout.origin.scaled(block), slice(0, block.rows)
        shift, target_shift = np.split(layout.origin.shift, [layout.design.dense])
        y = np.ascontiguousarray(shifted(block.targets, target_shift, every)[1:].T)
        weights = None if block.weights is None else np.ascontiguousarray(block.weights, np.float64)
        only = block.features[0] if len(block.features) == 1 else None
        if only is not None and is_sparse_panel(only):
            X = only if only.dtype in (np.float64, np.float32) else only.astype(np.float64)
            return Piece(np.zeros((block.rows, 0)), np.zeros(0, np.intp), shift[:0], False, X, y, weights)
        cells = _cells(layout, block) if layout.grids else None
        if isinstance(only, np.ndarray) and only.ndim == 2:
            return Piece(only, layout.dense_at, shift, layout.origin.far, cells, y, weights)
        dense = np.ascontiguousarray(shifted(block.features, shift, every)[1:].T)
        return Piece(dense, layout.dense_at, np.zeros(len(shift)), False, cells, y, weights)

    @staticmethod
    def joined(pieces: Sequence[Piece]) -> Piece:
        if len(pieces) == 1:
            return pieces[0]
        first, sparse = pieces[0], None
        if first.sparse is not None:
            from scipy.sparse import vstack

            sparse = vstack([piece.sparse for piece in pieces], "csr")
        dense, y, weights = (
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*((piece.dense, piece.y, piece.weights) for piece in pieces), strict=True)
        )
        return replace(first, dense=dense, sparse=sparse, y=y, weights=weights)  # type: ignore[arg-type]

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def size(self) -> int:
        return len(self.dense_at) if self.sparse is None else int(self.sparse.shape[1])

    @property
    def entries(self) -> int:
        return self.dense.size + self.y.size + (0 if self.sparse is None else int(self.sparse.nnz))

    def take(self, rows: slice | Ints) -> Piece:
        """A run of rows shares our memory."""
        X = self.sparse
        if X is not None:
            X = run_of(X, rows) if isinstance(rows, slice) else X[rows]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, dense=self.dense[rows], sparse=X, y=self.y[rows], weights=weights)

    def lifted(self, columns: Ints, shift: Floats) -> Piece:
        """With some sparse columns made dense, so that a shift can be taken from them."""
        if not len(columns):
            return self
        return replace(
            self,
            dense=np.hstack([self.dense - self.shift, self.sparse[:, columns].toarray() - shift]),
            dense_at=np.concatenate([self.dense_at, columns]),
            shift=np.zeros(len(self.shift) + len(shift)),
        )

    def sums(self, compiled: bool) -> Floats:
        """The weighted sums of z², z and z·y for each column and target; then the weight and the rows."""
        n, targets = self.size, self.y.shape[1]
        sums = np.zeros((n + targets + 1, targets + 3))
        weights = np.ones(self.rows) if self.weights is None else self.weights
        lines = np.ascontiguousarray(np.vstack([weights, self.y.T * weights]))
        with np.errstate(all="ignore"):  # the caller looks for NaN and overflow in the result
            if (X := self.sparse) is not None and compiled:
                from leastwise.kernels.sweep_compiled import add_sums

                add_sums(X.indptr, X.indices, X.data, self.y, weights, sums)
            elif X is not None:
                X = X.astype(np.float64)
                X.sum_duplicates()
                sums[:n, 0], sums[:n, 1:-1] = X.power(2).T @ weights, X.T @ lines.T
            sums[self.dense_at, :-1] = self._dense_sums(lines, compiled).T
            sums[n:-1, 0], sums[n:-1, 1] = np.einsum("ji,ij->j", lines[1:], self.y), lines[1:].sum(axis=1)
        sums[-1, :2] = weights.sum(), self.rows
        return sums[:, :-1]

    def extremes(self) -> Floats:
        """The largest value of each column, and of its negative."""
        both = np.full((2, self.size), -np.inf)
        if self.rows and self.sparse is not None:
            X = self.sparse.astype(np.float64)
            both[:] = X.max(axis=0).toarray().ravel(), -X.min(axis=0).toarray().ravel()
        if self.rows:
            both[:, self.dense_at] = self.dense.max(axis=0) - self.shift, self.shift - self.dense.min(axis=0)
        return both

    def gradient(self, theta: Floats, offset: float, target: int | None, compiled: bool) -> Floats:
        """With e = Z·theta + offset − y, or with no y: Zᵀ·W·e, then Σ w·e, then Σ w·e²."""
        X, total = self.sparse, np.zeros(self.size + 2)
        dense_theta, dense_total = theta[self.dense_at], np.zeros(len(self.dense_at))
        if X is not None and len(self.dense_at):
            theta = theta.copy()
            theta[self.dense_at] = 0.0
        offset -= 0.0 if self.far else self.shift @ dense_theta
        for rows in self._runs() if compiled or X is None else [slice(0, self.rows)]:
            Z = self.dense[rows] - self.shift if self.far else self.dense[rows].astype(np.float64, copy=False)
            errors = Z @ dense_theta + offset if len(dense_theta) else np.full(len(Z), offset)
            if target is not None:
                errors -= self.y[rows, target]
            weights = NO_WEIGHTS if self.weights is None else self.weights[rows]
            if X is not None and compiled:
                from leastwise.kernels.sweep_compiled import add_gradient

                add_gradient(X.indptr[rows.start :], X.indices, X.data, theta, errors, weights, total)
            elif X is not None:
                errors += X @ theta
            weighted = errors if self.weights is None else errors * weights
            if X is not None and not compiled:
                total[:-2] = X.T @ weighted
            dense_total += weighted @ Z
            total[-2] += weighted.sum()
            total[-1] += weighted @ errors
        total[self.dense_at] = dense_total if self.far else dense_total - total[-2] * self.shift
        return total

    def _dense_sums(self, lines: Floats, compiled: bool) -> Floats:
        sums = np.zeros((len(lines) + 1, len(self.dense_at)))
        if compiled and self.dense.flags.c_contiguous and sums.size:
            from leastwise.kernels.sweep_compiled import add_dense_sums

            add_dense_sums(self.dense, self.shift, lines, sums)
            return sums
        for rows in self._runs():
            Z = self.dense[rows] - self.shift
            sums[1:] += lines[:, rows] @ Z
            sums[0] += lines[0, rows] @ np.square(Z, out=Z)
        return sums

    def _runs(self) -> Iterator[slice]:
        """Few enough rows to stay in the cache between two products."""
        by_column = abs(self.dense.strides[0]) < abs(self.dense.strides[1])
        return chunks(self.rows, max(_CACHE_CELLS // max(len(self.dense_at), 1), 128 if by_column else 8))


def _cells(layout: Layout, block: Block) -> Any:
    """The columns of the factors: an entry in each row for each slot, which is zero for a baseline."""
    from scipy.sparse import csr_array

    codes, shape = level_codes(layout, block), (block.rows, len(layout.grids))
    index = np.int32 if shape[0] * shape[1] < 2**31 else np.int64
    columns, values = np.empty(shape, index), np.empty(shape)
    for k, (number, grid) in enumerate(layout.grids.items()):
        slot = layout.design.slots[number]
        at = grid[tuple(codes[factor] for factor in slot.factors)]
        columns[:, k] = np.maximum(at, 0)
        values[:, k] = at >= 0 if slot.value is None else (at >= 0) * rounded(block.values[slot.value])
    if not layout.size:
        return None
    starts = np.arange(block.rows + 1, dtype=index) * shape[1]
    return csr_array((values.ravel(), columns.ravel(), starts), (block.rows, layout.size))
