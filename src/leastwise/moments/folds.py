"""Each row's fold, and the moments of every fold from one pass.

A row's fold depends on the table alone, so neither the batches nor the kind of source can change it.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.design.formula_design import FormulaDesign
from leastwise.errors import LeastwiseError, quoted
from leastwise.kernels.scramble import scramble
from leastwise.moments.census import Census
from leastwise.moments.moments import Moments, Request
from leastwise.moments.problem import Problem
from leastwise.options.folds import Folds
from leastwise.sources.batch import Batch, Labels
from leastwise.sources.source import Source


@dataclass(frozen=True)
class Dealer:
    """For k random folds, each run of k rows is dealt out in a shuffled order, which balances them."""

    folds: Folds
    numbers: Ints | None = None  # of every row of the table, where folds are not random

    def __call__(self, block: Block) -> Ints:
        start, rows, count = block.batch.start, block.batch.rows, self.folds.count
        if self.numbers is not None:
            numbers = self.numbers[start : start + rows]
        else:
            shuffles = _shuffles(count, self.folds.seed)
            runs = np.arange(start // count, (start + rows) // count + 1)
            picks = (scramble(runs, self.folds.seed + 1) >> np.uint64(32)).astype(np.intp) % len(shuffles)
            numbers = shuffles.take(picks, axis=0).ravel()[start % count :][:rows]
        return numbers if block.screening.kept is None else numbers[block.screening.kept]


def dealer_for(problem: Problem, folds: Folds) -> Dealer:
    """Groups and times are read beforehand, and the rows of a stream are counted if that is needed."""
    source, design = problem.source, problem.design
    if source.in_memory:
        check_rows(folds, source.rows)
    if folds.kind == "random":
        return Dealer(folds)
    if folds.column is not None:
        if not isinstance(design, FormulaDesign):
            raise LeastwiseError("Arrays have no named columns. Give a fold for each row as folds.")
        deal = _by_group if folds.kind == "group" else _by_time
        return Dealer(folds, deal(source, source.find(folds.column), folds))
    rows = source.rows if source.in_memory else sum(source.map(design.request(problem.reading), _count))
    if folds.numbers is None:
        sizes = rows // folds.parts + (np.arange(folds.parts) < rows % folds.parts)
        return Dealer(folds, np.arange(folds.parts, dtype=np.uint16).repeat(sizes))
    if len(folds.numbers) != rows:
        raise LeastwiseError(
            f"folds has {len(folds.numbers):,} labels, but there are {rows:,} rows. Give one for each row."
        )
    return Dealer(folds, folds.numbers)


def check_rows(folds: Folds, rows: int) -> None:
    if rows < folds.parts:
        advice = f"Choose at most {rows - folds.parts + folds.count:,}." if rows > 2 else "Use more rows."
        raise LeastwiseError(f"{folds.count:,} folds are too many for {rows:,} usable rows. {advice}")


def filled(folds: Folds, rows: Ints) -> list[int]:
    """The folds that have rows. Missing values can empty one."""
    check_rows(folds, int(rows.sum()))
    if np.count_nonzero(rows) < 2:
        raise LeastwiseError("All the usable rows are in one fold. Choose other folds, or fill the gaps.")
    return np.flatnonzero(rows).tolist()


def splits[T](parts: Sequence[T], add: Callable[[T, T], T], in_time: bool) -> Iterator[tuple[int, T]]:
    """Each part held out, and the sum of those trained on. Subtracting from a total would lose digits."""
    after = list(parts[1:])
    for k in range(len(after) - 2, -1, -1) if not in_time else ():
        after[k] = add(after[k], after[k + 1])
    if not in_time:
        yield 0, after[0]
    before = parts[0]
    for k in range(1, len(parts)):
        yield k, before if in_time or k == len(after) else add(before, after[k])
        before = add(before, parts[k]) if k < len(after) else before


@dataclass(frozen=True)
class FoldMoments:
    census: Census  # of all the rows
    parts: tuple[Moments, ...]
    rows: Ints  # in each fold, whatever their weights

    @staticmethod
    def of(dealer: Dealer, block: Block, request: Request) -> FoldMoments:
        census, numbers = Census.of(block, bool(request.frequency)), dealer(block)
        rows = np.bincount(numbers, minlength=dealer.folds.parts)
        places = np.split(np.argsort(numbers, kind="stable"), rows.cumsum()[:-1])
        return FoldMoments(census, tuple(Moments.of(block.take(_as_run(at)), request) for at in places), rows)

    def merge(self, other: FoldMoments) -> FoldMoments:
        parts = tuple(map(Moments.merge, self.parts, other.parts, strict=True))
        return FoldMoments(self.census.merge(other.census), parts, self.rows + other.rows)

    def total(self) -> Moments:
        return replace(reduce(Moments.merge, self.parts), census=self.census)


def _as_run(rows: Ints) -> Ints | slice:
    """Consecutive rows are taken without a copy."""
    return slice(rows[0], rows[-1] + 1) if len(rows) and rows[-1] - rows[0] + 1 == len(rows) else rows


@lru_cache(maxsize=4)
def _shuffles(count: int, seed: int) -> Ints:
    keys = scramble(np.arange(count * max(2**13 // count, 16)), seed).reshape(-1, count)
    return keys.argsort(axis=1).astype(np.uint8 if count <= 256 else np.uint16)


def _count(batch: Batch) -> int:
    return batch.rows


def _column(name: str, batch: Batch) -> Any:
    column = batch.columns[name]
    gaps = column.codes < 0 if isinstance(column, Labels) else np.isnan(column.values)
    if gaps.any():
        raise LeastwiseError(
            f"{batch.locate(int(gaps.argmax()))}, column {quoted(name)}: the value is missing, so the "
            "row has no fold. Fill it in, or remove the row."
        )
    return column


def _by_group(source: Source, name: str, folds: Folds) -> Ints:
    """The largest groups first, each to the fold with the fewest rows so far."""
    index: dict[str, int] = {}
    parts = []
    for labels in source.map({name: "text"}, partial(_column, name)):
        used = np.flatnonzero(np.bincount(labels.codes))
        moves = np.zeros(len(labels.levels), np.int32)
        moves[used] = [index.setdefault(labels.levels[code], len(index)) for code in used.tolist()]
        parts.append(moves[labels.codes])
    if len(index) < folds.count:
        raise LeastwiseError(
            f"{folds.count:,} folds are too many for the {len(index):,} groups in {quoted(name)}. "
            "Choose fewer."
        )
    codes, by_name = np.concatenate(parts), np.array([index[level] for level in sorted(index)])
    sizes = np.bincount(codes)
    loads, homes = [(0, fold) for fold in range(folds.count)], np.empty(len(index), np.uint16)
    for group in by_name[np.lexsort((scramble(np.arange(len(index)), folds.seed), -sizes[by_name]))].tolist():
        load, fold = loads[0]
        homes[group] = fold
        heapq.heapreplace(loads, (load + int(sizes[group]), fold))
    return homes[codes]  # type: ignore[no-any-return]


def _by_time(source: Source, name: str, folds: Folds) -> Ints:
    """Parts of about equal size. Rows at the same time stay together."""
    if source.kinds[name] not in ("number", "date"):
        raise LeastwiseError(
            f"{quoted(name)} holds no dates or numbers, so it cannot order the rows. Convert it."
        )
    columns = source.map({name: source.kinds[name]}, partial(_column, name))
    times: Floats = np.concatenate([column.values for column in columns])
    check_rows(folds, len(times))
    edges = np.sort(times)[-(-np.arange(1, folds.parts) * len(times) // folds.parts)]
    return edges.searchsorted(times, "right").astype(np.uint16)
