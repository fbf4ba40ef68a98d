"""The `Groups` that users hold: a mapping from keys to models, with tables and predictions for them all."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwise.api.load import GROUPS_FORMAT
from leastwise.api.model import Model
from leastwise.arrays import Floats, Ints
from leastwise.errors import LeastwiseError, listed, quoted, warn
from leastwise.model import saved
from leastwise.model.conclude import settled
from leastwise.model.distributions import t_critical
from leastwise.model.groups import GroupPredictor, GroupResults
from leastwise.present.groups import groups_summary
from leastwise.solvers.groups import solve_group
from leastwise.sources.keys import KeyBook
from leastwise.sources.renamed import with_names
from leastwise.sources.resolve import require_table
from leastwise.sources.source import Source

if TYPE_CHECKING:
    import polars as pl

_SHOWN_LINES = 40


class _NoGroup(LeastwiseError, KeyError):
    __str__ = LeastwiseError.__str__  # KeyError would put the message in quotes


@dataclass(frozen=True, eq=False, repr=False)
class Groups(GroupResults):
    """A `Model` for each key; with several by-columns, a key is a tuple. Iterating gives the keys."""

    def __repr__(self) -> str:
        return groups_summary(self, max(_SHOWN_LINES // max(len(self.names), 1), 1))

    def __len__(self) -> int:
        return len(self.stack.counts)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __contains__(self, key: object) -> bool:
        return self._position(key) >= 0

    def __getitem__(self, key: Any) -> Model:
        if (group := self._position(key)) < 0:
            examples = listed(map(self.label, range(min(len(self), 3))))
            raise _NoGroup(f"There is no group {quoted(key)} of {listed(self.by)}. The first are {examples}.")
        if (model := self._model(group)) is None:
            raise LeastwiseError(f"The group {quoted(self.label(group))} has no fit: {self.reasons[group]}.")
        return model

    def keys(self) -> list[Any]:
        columns = [self.index.values(name).tolist() for name in self.by]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    def items(self) -> Iterator[tuple[Any, Model]]:
        """Each key with its model, passing over groups that have no fit."""
        return ((key, model) for group, key in enumerate(self.keys()) if (model := self._model(group)))

    def table(self, level: float = 0.95) -> pl.DataFrame:
        """The by-columns, term, estimate, stderr, t, p, lower, upper; the group's n_rows, r2, reason."""
        import polars as pl

        used, freedom = self.estimates.used.T, self.df_resid
        group, term = np.nonzero(used)
        distinct, which = np.unique(freedom, return_inverse=True)
        critical = np.array([t_critical(level, df) for df in distinct.tolist()])[which]
        estimate, stderr = self.coef[used], self.stderr[used]
        with np.errstate(all="ignore"):
            margin = critical[group] * stderr
            columns = {
                "term": pl.Series(self.names, dtype=pl.String).gather(term),
                "estimate": estimate,
                "stderr": stderr,
                "t": estimate / stderr,
                "p": self.p_values(group, term),
                "lower": estimate - margin,
                "upper": estimate + margin,
                "n_rows": self.n_rows[group],
                "r2": self.r2[group],
            }
        return self._frame(columns, group)

    def statistics(self) -> pl.DataFrame:
        """A row for each group: the by-columns, n_rows, n_dropped, df_resid, sigma, r2, adj_r2 and reason."""
        names = ("n_rows", "n_dropped", "df_resid", "sigma", "r2", "adj_r2")
        return self._frame({name: getattr(self, name) for name in names}, np.arange(len(self)))

    def predict(self, data: Any, *, unseen: str = "error") -> Floats:
        """One value for each row, from its own group's fit; NaN for a row with a missing value.

        Args:
            data: New rows, with the by-columns.
            unseen: For a group, or a level within a group, that training did not have: "error" or "missing".
        """
        source, predictor = self.predictor(data, unseen)
        fits, marks = zip(*source.map(predictor.request(), predictor), strict=True)
        warn_of_incomplete(sum(int(part.sum()) for part in marks))
        return np.concatenate(fits)

    def predictor(self, data: Any, unseen: str) -> tuple[Source, GroupPredictor]:
        source = with_names(require_table(data).following(self.provenance), self.design.inputs + self.by)
        return source, GroupPredictor(self, unseen, source.rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON with each group's sums. `load` reads it."""
        census = replace(self.census, ranges={})
        saved.save(path, GROUPS_FORMAT, replace(self, stack=self.stack.without_rows(), census=census))

    def _model(self, group: int) -> Model | None:
        if group in self.separate_results:
            result = self.separate_results[group]
            return Model(result.solution, self.treatment, provenance=self.provenance) if result else None
        if not self.stack.counts[group]:
            return None
        solution = solve_group(self.stack, group, self.storage)
        return Model(settled(solution), self.treatment, provenance=self.provenance)

    def _position(self, key: Any) -> int:
        """A key is read as a row of data would be, so that 7, 7.0 and "7" are alike."""
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) != len(self.by):
            return -1
        row = require_table({name: [part] for name, part in zip(self.by, parts, strict=True)})
        try:
            columns = row.whole(self.index.kinds).columns
        except LeastwiseError:
            return -1
        book, positions = self._book
        return int(positions[book.codes(columns, add=False)[0]])

    @cached_property
    def _book(self) -> tuple[KeyBook, Ints]:
        return KeyBook.of(self.index, compiled=False)

    def _frame(self, columns: Mapping[str, Any], groups: Ints) -> pl.DataFrame:
        """A column whose name a by-column has taken gets an underscore after it."""
        import polars as pl

        at = np.zeros(len(self), np.intp)
        at[list(self.reasons)] = np.arange(1, len(self.reasons) + 1)
        reasons = pl.Series([None, *self.reasons.values()], dtype=pl.String).gather(at[groups])
        keys = {name: self.index.values(name) for name in self.by}
        frame = {
            name: pl.Series(v.tolist() if v.dtype == object else v).gather(groups) for name, v in keys.items()
        }
        for name, values in {**columns, "reason": reasons}.items():
            while name in frame:
                name += "_"
            frame[name] = values
        return pl.DataFrame(frame)


def warn_of_incomplete(rows: int) -> None:
    if rows:
        warn(
            f"{rows:,} of these rows are in groups that were too small or collinear, so their predictions "
            "leave out the aliased columns. The reason column of the table names those groups."
        )
