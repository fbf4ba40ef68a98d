"""The whole design in memory, for wide tables and small ones. An array is not copied; dummies are sparse."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block, Screening
from leastwise.design.layout import Layout
from leastwise.design.matrix_design import MatrixDesign
from leastwise.design.origin import choose_origin, magnitudes
from leastwise.design.product import level_codes
from leastwise.kernels.gram import SQUARES, is_sparse_panel, shifted
from leastwise.kernels.twofold import rounded
from leastwise.moments.census import Census
from leastwise.moments.folds import Dealer
from leastwise.moments.moments import Moments, Request
from leastwise.moments.problem import Problem
from leastwise.sources.batch import Batch
from leastwise.sources.matrix import MatrixSource

_DENSE_CELLS = 2**21  # up to here, dummies are written out, which spares loading scipy.sparse
type _Kept = tuple[Moments, list[tuple[Block, Ints]]]


@dataclass(frozen=True)
class Held:
    """In the working basis of `layout`."""

    layout: Layout
    census: Census
    X: Any  # dense, or sparse by columns
    Y: Floats
    weights: Floats | None
    folds: Ints
    codes: list[Ints]  # of each factor
    squares: Floats | None = None  # each column's plain sum of them, if that was made on the way

    @staticmethod
    def of(problem: Problem, dealer: Dealer | None) -> Held:
        """In one pass."""
        if dealer is None and (plain := _as_it_stands(problem)):
            return plain
        (_, parts), found = problem.summarise(partial(_keep, dealer), _join, _moments, products=False)
        blocks, layout = [block for block, _ in parts if block.rows], found.layout
        if not all(map(_in_range, blocks)):
            sizes = np.max([magnitudes(block) for block in blocks], axis=0)
            origin = choose_origin(problem.sample, layout.design.intercept, False, sizes)
            layout, blocks = replace(layout, origin=origin), list(map(origin.scaled, blocks))
        dense, shift = layout.design.dense, layout.origin.shift.copy()
        codes = [_joined(list(each)) for each in zip(*(level_codes(layout, b) for b in blocks), strict=True)]
        if isinstance(first := (blocks[0].features or [None])[0], np.ndarray) and first.ndim == 2:
            shift[:dense] *= layout.origin.far
        if first is not None and is_sparse_panel(first):
            X = _sparse([block.features[0] for block in blocks], shift, layout.design.intercept)
        else:
            X = _joined([_less(block.features, shift[:dense], block.rows) for block in blocks])
            X = _with_dummies(layout, X, codes, blocks) if layout.levels else X
        return Held(
            replace(layout, origin=replace(layout.origin, shift=shift)),
            found.moments.census,
            X,
            _joined([_less(block.targets, shift[dense:], block.rows) for block in blocks]),
            None if blocks[0].weights is None else _joined([block.weights for block in blocks]),
            _joined([numbers for _, numbers in parts]),
            codes,
        )


def _as_it_stands(problem: Problem) -> Held | None:
    """A dense array, unless its sums of squares show a gap or an extreme size. That spares a search."""
    if (block := block_in_place(problem, trusting=True)) is None or not block.rows:
        return None
    X, design = (block.features or [None])[0], problem.design
    if not isinstance(X, np.ndarray):
        return None
    with np.errstate(all="ignore"):
        origin = choose_origin(block, design.intercept, False)
        shift = origin.shift.copy()
        shift[: design.dense] *= origin.far
        X = _less([X], shift[: design.dense], block.rows)
        Y = _less(block.targets, shift[design.dense :], block.rows)
    if (squares := _squares(X)) is None or _squares(Y) is None:
        return None
    layout, census = (
        Layout(design, replace(origin, shift=shift)),
        Census.of(block, problem.treatment.frequency),
    )
    return Held(layout, census, X, Y, block.weights, np.zeros(block.rows, np.uint8), [], squares)


def block_in_place(problem: Problem, trusting: bool) -> Block | None:
    """All the usable rows, if they are arrays in memory. When `trusting`, rows with a NaN are left in."""
    source, design = problem.source, problem.design
    if type(source) is not MatrixSource or source.on_device or not isinstance(design, MatrixDesign):
        return None
    reading = replace(problem.reading, trusting=trusting)
    return design.block(source.whole(design.request(reading)), reading)


def _keep(dealer: Dealer | None, block: Block, request: Request) -> _Kept:
    numbers = dealer(block) if dealer else np.zeros(block.rows, np.uint8)
    bare = replace(block, batch=Batch({}, block.rows), screening=Screening())
    return Moments.of(block, request), [(bare, numbers)]


def _join(first: _Kept, second: _Kept) -> _Kept:
    return first[0].merge(second[0]), first[1] + second[1]


def _moments(kept: _Kept) -> Moments:
    return kept[0]


def _joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _in_range(block: Block) -> bool:
    """Whether squares can be summed as they stand."""
    panels: list[Any] = [*map(rounded, (*block.features, *block.targets, *block.values))]
    for panel in panels:
        if is_sparse_panel(panel):
            sizes = abs(panel.data[panel.data != 0]).astype(np.float64)
            if len(sizes) and not (sizes.max() < 1e100 and sizes.min() > 1e-100):
                return False
        elif panel.dtype == np.float64 and _squares(panel.reshape(len(panel), -1)) is None:
            return False
    return True


def _squares(matrix: Floats) -> Floats | None:
    """Each column's sum of them; None if one is NaN, or may have overflowed or underflowed."""
    with np.errstate(all="ignore"):
        squares: Floats = np.einsum("ij,ij->j", matrix, matrix)
    return squares if squares.max() <= SQUARES[1] and not matrix[:, squares < SQUARES[0]].any() else None


def _less(panels: list[Any], shift: Floats, rows: int) -> Floats:
    if len(panels) == 1 and isinstance(panels[0], np.ndarray) and panels[0].ndim == 2:
        whole = panels[0].flags.forc and panels[0].dtype == np.float64 and not shift.any()
        return panels[0] if whole else panels[0] - shift
    return shifted(panels, shift, slice(0, rows))[1:].T  # type: ignore[no-any-return]


def _sparse(parts: list[Any], shift: Floats, intercept: bool) -> Any:
    """A column with no gaps may be far from zero, as times are. It is shifted, and `shift` records that."""
    from scipy import sparse

    X = sparse.csc_array(parts[0] if len(parts) == 1 else sparse.vstack(parts), dtype=np.float64)
    X.sum_duplicates()
    for j in np.flatnonzero(np.diff(X.indptr) == X.shape[0]) if intercept else ():
        values = X.data[X.indptr[j] : X.indptr[j + 1]]
        shift[j] = np.median(values)
        values -= shift[j]
    return X


def _with_dummies(layout: Layout, dense: Floats, codes: list[Ints], blocks: list[Block]) -> Any:
    count = len(dense)
    values = [_joined(list(map(rounded, each))) for each in zip(*(b.values for b in blocks), strict=True)]
    columns, entries = [np.tile(layout.dense_at, (count, 1))], [dense]
    for index, grid in layout.grids.items():
        slot = layout.design.slots[index]
        columns.append(grid[tuple(codes[factor] for factor in slot.factors)])
        entries.append(np.ones(count) if slot.value is None else values[slot.value])
    at, amounts = np.column_stack(columns), np.column_stack(entries)
    if count * layout.size <= _DENSE_CELLS:
        X = np.zeros((count, layout.size + 1))  # the last column takes the baselines
        X[np.arange(count)[:, None], at] = amounts
        return np.ascontiguousarray(X[:, :-1])
    from scipy import sparse

    starts = np.concatenate([[0], (at >= 0).sum(axis=1).cumsum()])
    return sparse.csr_array((amounts[at >= 0], at[at >= 0], starts), (count, layout.size)).tocsc()
