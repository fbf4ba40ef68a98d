"""The moments of many groups, side by side in arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.design.block import Block
from leastwise.design.layout import Layout, Levels
from leastwise.design.origin import Origin
from leastwise.kernels.gram import chunks, shifted
from leastwise.kernels.group_gram import pack, unpacked
from leastwise.kernels.twofold import Real, Twofold, rearranged, zeros_like
from leastwise.moments.census import Census
from leastwise.moments.rebase import moved_by

STACKED_COLUMNS = 100  # with more, dummies are better left unmade, and each group is summed by itself
_CHUNK_CELLS = 2**17
DROPPED, WEIGHTLESS, LOG_WEIGHTS, MISSING = range(4)  # the first of the tallies


@dataclass(frozen=True)
class Stack:
    """For each group, the Gram matrix of [1, every column of the layout, y] about the group's own shift."""

    layout: Layout  # with the levels of all the groups, and no shift
    counts: Ints
    shifts: Floats
    records: Floats
    tallies: Floats  # what a census needs, then the gaps in each of `columns`, then the weight of each level
    columns: tuple[str, ...]
    frequency: bool

    @property
    def summed(self) -> bool:
        return self.layout.size <= STACKED_COLUMNS

    @property
    def rows(self) -> Ints:
        """With frequency weights, their sum."""
        return self.records[:, 0].astype(np.int64) if self.frequency else self.counts

    @property
    def dropped(self) -> Ints:
        return self.tallies[:, DROPPED].astype(np.int64)

    def gram(self, groups: Any) -> Twofold:
        return unpacked(self.records[groups], self.shifts.shape[1])

    @np.errstate(all="ignore")  # the sums of a group that was solved by itself may be anything
    def about_means(self, groups: Any) -> tuple[Floats, Twofold]:
        """Shifts and Gram matrices that no longer give away each group's first row."""
        old, gram = self.shifts[groups], self.gram(groups)
        means = old + gram.high[..., 0, :] / gram.high[..., 0, :1]
        new = np.where(shifting_columns(self.layout), np.nan_to_num(means), 0.0)
        step = (Twofold(old) - new)[..., None, :]
        return new, moved_by(step, rearranged(np.matrix_transpose, moved_by(step, gram)))

    def without_rows(self) -> Stack:
        """Fit to be saved."""
        shifts, records = self.shifts.copy(), self.records.copy()
        for groups in chunks(len(shifts), max(_CHUNK_CELLS // records.shape[1], 1)):
            shifts[groups], gram = self.about_means(groups)
            pack(gram, records[groups])
        return replace(self, shifts=shifts, records=records)

    def level_weights(self, factor: int) -> Floats:
        start = MISSING + len(self.columns) + sum(len(levels.names) for levels in self.layout.levels[:factor])
        return self.tallies[:, start : start + len(self.layout.levels[factor].names)]

    def levels_of(self, factor: int, groups: Any) -> Mask:
        """Those that each group has."""
        return (self.level_weights(factor)[groups] > 0) | self.layout.design.factors[factor].fixed  # type: ignore[no-any-return]

    def used(self, groups: Any) -> Mask:
        """The columns that each group would have by itself, where its first level is the baseline."""
        layout = self.layout
        used = np.ones((len(self.counts[groups]), layout.size), bool)
        for term, span in zip(layout.design.terms, layout.spans, strict=True):
            if term.has_factor:
                marks = np.ones((len(used), 1), bool)
                for part in term.parts:  # the first part varies fastest
                    own = np.ones((len(used), part.count or 1), bool)
                    if part.factor is not None:
                        own = self.levels_of(part.factor, groups)
                        own = (own & (own.cumsum(axis=1) > 1))[:, 1:] if part.contrasted else own
                    marks = (own[:, :, None] & marks[:, None, :]).reshape(len(used), -1)
                used[:, span.start : span.stop] = marks
        return used

    def census(self, group: int) -> Census:
        dropped, weightless, log_weights, *gaps = self.tallies[group].tolist()
        missing = {name: int(count) for name, count in zip(self.columns, gaps, strict=False) if count}
        rows = self.records[group, 0] if self.frequency else self.counts[group]
        return Census(int(rows), int(dropped), int(weightless), log_weights, missing)

    def alone(self, group: int) -> tuple[Layout, Twofold]:
        """One group's layout, with only its own levels, and the Gram matrix of that layout's columns."""
        levels = []
        for factor, every in enumerate(self.layout.levels):
            own, weights = np.flatnonzero(self.levels_of(factor, group)), self.level_weights(factor)[group]
            levels.append(Levels([every.names[code] for code in own], weights[own] / weights.sum()))
        shifts, gram = self.about_means(group)
        shift = shifts[1:][np.append(self.layout.dense_at, -1)]
        at = np.flatnonzero(np.concatenate([[True], self.used([group])[0], [True]]))
        layout = Layout(self.layout.design, Origin(shift, True), tuple(levels))
        return layout, gram[np.ix_(at, at)]


def shifting_columns(layout: Layout) -> Mask:
    """Among the columns of a stack, which has only the ones if the layout is too wide."""
    shifting = np.zeros(layout.size + 2 if layout.size <= STACKED_COLUMNS else 1, bool)
    if len(shifting) > 1 and layout.design.intercept:
        shifting[1 + layout.dense_at] = shifting[-1] = True
    return shifting


def design_lines(layout: Layout, block: Block, codes: Sequence[Ints]) -> Real:
    """The transpose of [1, every column, targets], dummies and all. Every level must be known."""
    panels = [*block.features, *block.targets]
    dense = shifted(panels, np.zeros(len(panels)), slice(0, block.rows), exact=True)
    if not layout.levels:
        return dense
    like = next((x for x in (dense, *block.values) if isinstance(x, Twofold)), dense)
    size = 1 + layout.size + len(block.targets)
    lines = zeros_like(like, size + 1, block.rows)  # baselines go to the last line, which is cut off
    lines[np.concatenate([[0], 1 + layout.dense_at, np.arange(1 + layout.size, size)])] = dense
    for index, grid in layout.grids.items():
        slot = layout.design.slots[index]
        at = np.where(grid < 0, size, grid + 1)[tuple(codes[factor] for factor in slot.factors)]
        lines[at, np.arange(block.rows)] = 1.0 if slot.value is None else block.values[slot.value]
    return lines[:size]
