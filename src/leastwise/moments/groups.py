"""One pass that makes the moments of every group, and a second for the few that need a basis of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leastwise.arrays import Ints
from leastwise.design.block import Block, Reading, screen
from leastwise.design.layout import Layout
from leastwise.design.product import level_codes
from leastwise.errors import LeastwiseError
from leastwise.kernels.group_gram import add_rows, record_length
from leastwise.kernels.memory import aligned
from leastwise.kernels.twofold import Real
from leastwise.moments.census import Census
from leastwise.moments.running import Running, Summariser
from leastwise.moments.stack import (
    DROPPED,
    LOG_WEIGHTS,
    MISSING,
    WEIGHTLESS,
    Stack,
    design_lines,
    shifting_columns,
)
from leastwise.moments.tables import Seen
from leastwise.sources.batch import Batch, Column, Labels, Numbers, Request
from leastwise.sources.keys import KeyBook, Keys, missing_keys
from leastwise.sources.source import Source

_MOST_BYTES = 2**33
_HELD_CELLS = 2**23


@dataclass(frozen=True)
class GroupPasses:
    source: Source
    summariser: Summariser
    layout: Layout
    book: KeyBook
    compiled: bool

    @property
    def request(self) -> Request:
        return {**self.layout.design.request(self.summariser.reading), **self.book.kinds}

    def stack(self) -> tuple[Keys, Stack, Census]:
        """With the groups in the order of their keys. The census is of the whole table."""
        layout, columns = self.layout, tuple(self.layout.design.request(self.summariser.reading))
        size = len(shifting := shifting_columns(layout))
        tallies = MISSING + len(columns) + sum(len(levels.names) for levels in layout.levels)
        arrays = [np.zeros(0, np.int64), *(np.zeros((0, n)) for n in (size, record_length(size), tallies))]
        census, frequency = Census(), self.summariser.treatment.frequency
        for block, lines, levels, counted in self.source.map(self.request, partial(self._prepared, size > 1)):
            codes = self.book.codes(block.batch.columns, add=True)
            if len(self.book) > len(arrays[0]):
                arrays = self._grown(arrays, block.batch)
            stack = Stack(layout, arrays[0], arrays[1], arrays[2], arrays[3], columns, frequency)
            kept = codes if block.screening.kept is None else codes[block.screening.kept]
            add_rows(
                kept,
                lines,
                block.weights,
                shifting,
                (stack.counts, stack.shifts, stack.records),
                self.compiled,
            )
            _tally(stack, block, codes, kept, levels)
            census = census.merge(counted)
        keys, order = self.book.in_order()
        moved = (order != np.arange(len(order))).any()
        counts, shifts, records, tallied = (
            a.take(order, axis=0) if moved else a[: len(order)] for a in arrays
        )
        return keys, Stack(layout, counts, shifts, records, tallied, columns, frequency), census

    def each(self, keys: Keys, groups: Ints) -> dict[int, Running]:
        """Some of the groups again, each about its own centres, in its own scale and with its own levels."""
        wanted = np.full(len(self.book) + 1, -1)
        wanted[self.book.codes({name: c.take(groups) for name, c in keys.columns.items()}, add=False)] = (
            groups
        )

        def chosen(batch: Batch) -> tuple[Ints, dict[str, Column]]:
            own = wanted[self.book.codes(batch.columns, add=False)]
            rows = np.flatnonzero(own >= 0)
            return own[rows], {name: batch.columns[name].take(rows) for name in self.request}

        found = dict.fromkeys(groups.tolist(), Running(Census()))
        for owners, columns in _gathered(self.source.map(self.request, chosen)):
            for group, rows in split(owners):
                batch = Batch({name: column.take(rows) for name, column in columns.items()}, len(rows))
                found[group] = found[group].merge(self.summariser.of(batch))
        return found

    def _prepared(self, summed: bool, batch: Batch) -> tuple[Block, Real, list[Ints], Census]:
        layout, reading, names = self.layout, self.summariser.reading, list(self.book.kinds)
        block = layout.design.block(batch, reading)
        if (gaps := missing_keys(batch.columns, names)) is not None:
            lost = screen(
                batch, {name: batch.columns[name] for name in names}, Reading(missing=reading.missing)
            )[0]
            before, block = block.screening, block.take(~gaps[block.positions])
            dropped = before.dropped + (batch.rows if before.kept is None else len(before.kept)) - block.rows
            missing = before.missing | lost.missing
            block.screening = replace(before, kept=block.screening.kept, dropped=dropped, missing=missing)
        levels = level_codes(layout, block)
        lines = design_lines(layout, block, levels) if summed else np.ones((1, block.rows))
        return block, lines, levels, Census.of(block, self.summariser.treatment.frequency)

    def _grown(self, arrays: list[Any], batch: Batch) -> list[Any]:
        count, columns = len(self.book), self.layout.size + 1
        if (needed := 8 * count * columns**2) > _MOST_BYTES:
            raise LeastwiseError(
                f"{count:,} groups of {columns:,} coefficients would take over {needed / 1e9:,.0f} GB. "
                "Use fewer groups, terms or levels."
            )
        # Pages of zeros cost nothing until they are written, so there is room for all that seem to be coming.
        room = int(count * min(max(1.05 / (batch.done or 1), 2), 128)) + 1
        room = max(
            min(room, _MOST_BYTES // (8 * arrays[2].shape[1] + 8 * arrays[3].shape[1]) // 8), 2 * count
        )
        grown = [aligned((room, *array.shape[1:]), dtype=array.dtype) for array in arrays]
        for new, old in zip(grown, arrays, strict=True):
            new[: len(old)] = old
        return grown


def split(codes: Ints) -> Iterator[tuple[int, Ints]]:
    """Each code, and the positions that have it."""
    order = np.argsort(codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else ():
        yield int(codes[rows[0]]), rows


def _tally(stack: Stack, block: Block, codes: Ints, kept: Ints, levels: Sequence[Ints]) -> None:
    if block.screening.kept is not None:
        left = codes >= 0
        left[block.screening.kept] = False
        rows = np.flatnonzero(left)
        incomplete = np.zeros(len(rows), bool)
        for at, name in enumerate(stack.columns, MISSING):
            gaps = missing_keys({name: block.batch.columns[name].take(rows)}, [name])
            if gaps is not None and name in block.screening.missing:
                np.add.at(stack.tallies[:, at], codes[rows[gaps]], 1.0)
                incomplete |= gaps
        np.add.at(stack.tallies, (codes[rows], np.where(incomplete, DROPPED, WEIGHTLESS)), 1.0)
    if block.weights is not None and not stack.frequency:
        np.add.at(stack.tallies[:, LOG_WEIGHTS], kept, np.log(block.weights))
    flat, width = stack.tallies.reshape(-1), stack.tallies.shape[1]
    at = MISSING + len(stack.columns)
    for own, every in zip(levels, stack.layout.levels, strict=True):
        np.add.at(flat, kept * width + (own + at), 1.0 if block.weights is None else block.weights)
        at += len(every.names)


def _gathered(parts: Iterator[tuple[Ints, dict[str, Column]]]) -> Iterator[tuple[Ints, dict[str, Column]]]:
    """Joined into long runs, so that a group whose rows are scattered is summed in few pieces."""
    held: list[tuple[Ints, dict[str, Column]]] = []

    def joined() -> tuple[Ints, dict[str, Column]]:
        columns = {name: _joined([columns[name] for _, columns in held]) for name in held[0][1]}
        return np.concatenate([owners for owners, _ in held]), columns

    cells = 0
    for owners, columns in parts:
        held.append((owners, columns))
        if (cells := cells + len(owners) * len(columns)) > _HELD_CELLS:
            yield joined()
            held, cells = [], 0
    if held:
        yield joined()


def _joined(parts: Sequence[Any]) -> Column:
    if isinstance(parts[0], Numbers):
        values = np.concatenate([part.values for part in parts])
        if all(part.low is None for part in parts):
            return Numbers(values)
        return Numbers(
            values, np.concatenate([np.zeros(len(p.values)) if p.low is None else p.low for p in parts])
        )
    seen, codes = Seen(parts[0].levels, parts[0].order), []
    for part in parts:
        seen, moves = seen.merge(Seen(part.levels, part.order))
        codes.append(part.codes if moves is None else np.append(moves, -1)[part.codes])
    return Labels(np.concatenate(codes), seen.names, seen.order)
