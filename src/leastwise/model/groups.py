"""The immutable result of fitting groups: their statistics as arrays, and predictions routed by key."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.design.block import Block, Reading
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.product import level_codes
from leastwise.errors import LeastwiseError, check_choice, listed, quoted
from leastwise.kernels.gram import chunks
from leastwise.kernels.threads import run_in_order
from leastwise.kernels.twofold import Twofold, rounded
from leastwise.model.distributions import t_tails
from leastwise.model.predict import Predictor
from leastwise.model.result import Provenance, Result
from leastwise.moments.census import Census
from leastwise.moments.groups import split
from leastwise.moments.stack import Stack, design_lines
from leastwise.moments.storage import Storage
from leastwise.options.fit import Treatment
from leastwise.solvers.groups import Estimates, solve_stack
from leastwise.solvers.solution import Solution
from leastwise.sources.batch import Batch, Request
from leastwise.sources.keys import KeyBook, Keys, missing_keys

_TAILS_AT_ONCE = 2**15


@dataclass(frozen=True)
class Separate:
    """A group that was solved by itself."""

    group: int
    solution: Solution | None
    reason: str | None  # why there is no solution, or why it falls short


@dataclass(frozen=True, eq=False, repr=False)
class GroupResults:
    """Each array has a row for each group, in the order of the keys."""

    index: Keys
    stack: Stack
    storage: Storage
    separate: tuple[Separate, ...]
    census: Census  # of the whole table
    treatment: Treatment
    provenance: Provenance
    solved: Estimates | None = field(default=None, metadata={"saved": False})  # follows from the stack

    @property
    def design(self) -> FormulaDesign:
        assert isinstance(self.stack.layout.design, FormulaDesign)
        return self.stack.layout.design

    @property
    def formula(self) -> str:
        return self.design.formula

    @property
    def by(self) -> list[str]:
        return list(self.index.kinds)

    @property
    def names(self) -> list[str]:
        """Of the coefficients that any group has."""
        return list(self.stack.layout.names)

    @property
    def coef(self) -> Floats:
        """NaN where a column is aliased in a group, or is a level that the group does not have."""
        return self.estimates.coef.T

    @property
    def stderr(self) -> Floats:
        return self.estimates.stderr.T

    @property
    def n_rows(self) -> Ints:
        return self.stack.rows

    @property
    def n_dropped(self) -> Ints:
        return self.stack.dropped

    @property
    def df_resid(self) -> Ints:
        return self.n_rows - np.nan_to_num(self.estimates.rank).astype(np.int64)

    @property
    def sigma(self) -> Floats:
        return self.estimates.sigma

    @property
    def r2(self) -> Floats:
        return self.estimates.r2

    @property
    def adj_r2(self) -> Floats:
        freedom = np.where(self.df_resid > 0, self.df_resid, np.nan)
        return 1 - self.estimates.unexplained * (self.n_rows - self.design.intercept) / freedom  # type: ignore[no-any-return]

    def p_values(self, group: Ints, term: Ints) -> Floats:
        """Of the coefficients at these positions."""
        with np.errstate(all="ignore"):
            t, df = self.coef[group, term] / self.stderr[group, term], self.df_resid[group]
        parts = run_in_order(partial(t_tails, t[at], df[at]) for at in chunks(len(t), _TAILS_AT_ONCE))
        return np.concatenate(list(parts))

    @cached_property
    def reasons(self) -> dict[int, str]:
        """For the position of each group that has a NaN, or falls short of the promised accuracy: why."""
        estimates, rows, names = self.estimates, self.n_rows, np.array(self.names, object)
        wanted, found = estimates.used.sum(axis=0), {}
        for group in np.flatnonzero(estimates.aliased.any(axis=0) | (self.df_resid <= 0)).tolist():
            aliased = estimates.aliased[:, group]
            if not rows[group]:
                found[group] = "no usable rows"
            elif rows[group] < wanted[group]:
                found[group] = f"too few rows: {rows[group]} for {wanted[group]} coefficients"
            elif aliased.any():
                found[group] = f"collinear: {listed(names[aliased], 4)} cannot be told from the other columns"
            else:
                found[group] = "too few rows for standard errors: the fit passes through them all"
        return dict(
            sorted((found | {each.group: each.reason for each in self.separate if each.reason}).items())
        )

    @cached_property
    def estimates(self) -> Estimates:
        """With those of the separate groups written in."""
        found = self.solved or solve_stack(self.stack, self.storage, compiled=len(self.n_rows) > 200_000)
        places = {name: at for at, name in enumerate(self.names)} if self.separate else {}
        for group, result in self.separate_results.items():
            for numbers in (found.coef, found.stderr, found.rank, found.sigma, found.unexplained, found.r2):
                numbers[..., group] = np.nan
            found.aliased[:, group] = False
            if result is not None:
                at = [places[name] for name in result.names]
                found.coef[at, group], found.stderr[at, group] = result.coef, result.stderr
                found.aliased[at, group], found.rank[group] = result.unidentified, result.rank
                found.sigma[group], found.r2[group], found.unexplained[group] = (
                    result.sigma,
                    result.r2,
                    1 - result.r2,
                )
        return found

    @cached_property
    def separate_results(self) -> dict[int, Result | None]:
        return {
            each.group: Result(each.solution, self.treatment) if each.solution else None
            for each in self.separate
        }

    def label(self, group: int) -> str:
        return ", ".join(str(self.index.values(name, [group])[0]) for name in self.by)


class GroupPredictor:
    """Sends each row to its group. A row with a missing value, or whose group has no fit, gets NaN."""

    def __init__(self, groups: GroupResults, unseen: str, rows: int) -> None:
        check_choice("unseen", unseen, ("error", "missing"))
        self.groups, self.strict = groups, unseen == "error"
        self.book, self.positions = KeyBook.of(groups.index, compiled=rows > 300_000)
        self.reading = Reading(targets=False, precise=bool(groups.design.expansions))
        estimates, separate = groups.estimates, groups.separate_results
        self.theta = (
            Twofold(estimates.theta, estimates.theta_low) if self.reading.precise else estimates.theta
        )
        self.apart = np.isin(np.arange(len(groups.n_rows)), list(separate))
        self.incomplete: Any = estimates.aliased.any(axis=0)

    def request(self) -> Request:
        return {**self.groups.design.request(self.reading), **self.groups.index.kinds}

    def __call__(self, batch: Batch) -> tuple[Floats, Mask]:
        """The predictions, and the rows whose group could not estimate every coefficient."""
        groups, owners = self.groups, self.positions[self.book.codes(batch.columns, add=False)]
        self._check_keys(batch, owners)
        block = groups.design.block(batch, self.reading)
        block = _only(block, ((owners >= 0) & (groups.stack.counts[owners] > 0))[block.positions])
        block = _only(block, self._known_levels(block, owners[block.positions]))
        own, fit = owners[block.positions], np.full(block.rows, np.nan)
        if groups.stack.summed:
            fit = self._stacked(block, own)
        apart = np.flatnonzero(self.apart[own])
        for group, rows in split(own[apart]):
            fit[apart[rows]] = self._separately(group, batch, block.positions[apart[rows]])
        return block.spread(fit), block.spread(self.incomplete[own], False)

    @np.errstate(all="ignore")  # the stack's numbers for a separate group may be anything
    def _stacked(self, block: Block, own: Ints) -> Floats:
        stack = self.groups.stack
        lines = design_lines(stack.layout, block, level_codes(stack.layout, block))
        lines, shifts = (
            Twofold(0.0) + lines if self.reading.precise else lines,
            stack.shifts.take(own, axis=0).T,
        )
        total: Any = 0.0
        for j in range(len(lines)):
            column = lines[j] - shifts[j]
            total = total + self.theta[j][own] * (column if self.reading.precise else rounded(column))
        return rounded(total + shifts[-1]) + (0.0 if block.offset is None else block.offset)

    def _separately(self, group: int, batch: Batch, rows: Ints) -> Floats | float:
        if (result := self.groups.separate_results[group]) is None:
            return np.nan
        predictor = Predictor(result, "missing")
        part = Batch({name: column.take(rows) for name, column in batch.columns.items()}, len(rows))
        return predictor.fit(predictor.rows(part))

    def _check_keys(self, batch: Batch, owners: Ints) -> None:
        gaps = missing_keys(batch.columns, self.groups.by)
        unknown = owners < 0 if gaps is None else (owners < 0) & ~gaps
        if self.strict and unknown.any():
            row = int(unknown.argmax())
            key = Keys(
                self.groups.index.kinds, {name: batch.columns[name].take([row]) for name in self.groups.by}
            )
            raise LeastwiseError(
                f"{batch.locate(row)}, {listed(self.groups.by)}: there is no fit for the group "
                f"{listed(key.values(name)[0] for name in key.kinds)}. Remove such rows, or choose "
                'unseen="missing" (--unseen missing).'
            )

    def _known_levels(self, block: Block, own: Ints) -> Mask:
        stack, known = self.groups.stack, np.ones(block.rows, bool)
        for at, codes in enumerate(level_codes(stack.layout, block)):
            factor, weights = stack.layout.design.factors[at], stack.level_weights(at)
            seen = (codes < weights.shape[1]) & ((weights[own, codes % weights.shape[1]] > 0) | factor.fixed)
            if self.strict and not seen.all():
                row, labels = int(seen.argmin()), block.factors[at]
                raise LeastwiseError(
                    f"{block.locate(row)}, {quoted(factor.label)}: the group "
                    f"{quoted(self.groups.label(own[row]))} has not seen the level "
                    f"{quoted(labels.levels[labels.codes[row]])}. Remove such rows, or choose "
                    'unseen="missing" (--unseen missing).'
                )
            known &= seen
        return known


def _only(block: Block, marks: Mask) -> Block:
    return block if marks.all() else block.take(marks)
