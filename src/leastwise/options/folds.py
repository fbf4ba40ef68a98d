"""How rows are dealt into folds for cross-validation."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from leastwise.arrays import Ints
from leastwise.errors import LeastwiseError, quoted

MOST_FOLDS = 10_000


@dataclass(frozen=True)
class Folds:
    """`kind` is "random", "blocks", "group", "time" or "given"."""

    count: int = 10
    kind: str = "random"
    seed: int = 0
    column: str | None = None  # of groups or times; time with no column is the order of the rows
    numbers: Ints | None = field(default=None, compare=False, repr=False, metadata={"saved": False})

    @property
    def parts(self) -> int:
        """In time order, the earliest part is only ever trained on."""
        return self.count + (self.kind == "time")

    def __str__(self) -> str:
        column = "" if self.column is None else f" by {quoted(self.column)}"
        return {
            "random": f"{self.count} random folds (seed {self.seed})",
            "blocks": f"{self.count} folds of consecutive rows",
            "group": f"{self.count} folds grouped{column}",
            "time": f"{self.count} folds in time order{column}",
            "given": f"{self.count} given folds",
        }[self.kind]


def choose_folds(
    folds: Any = 10, seed: int = 0, shuffle: bool = True, group: str | None = None, time: str | bool = False
) -> Folds:
    """`folds` is a count, or a label for each row."""
    seed, timed = whole_number("seed", seed, 0, 2**63 - 1), time is not False and time is not None
    if not isinstance(group, str | None) or not isinstance(time, str | bool | None):
        raise LeastwiseError(
            "group and time each name a column. With arrays, give a fold for each row as folds."
        )
    if (group is not None) + timed + (not shuffle) + is_list(folds) > 1:
        raise LeastwiseError("Give only one of group, time, shuffle=False and a fold for each row.")
    if is_list(folds):
        return _given(folds)
    count = whole_number("folds", folds, 2, MOST_FOLDS)
    if timed:
        return Folds(count, "time", seed, time if isinstance(time, str) else None)
    return Folds(count, "group" if group is not None else "random" if shuffle else "blocks", seed, group)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or len(getattr(value, "shape", ())) > 0


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise LeastwiseError(
            f"{name} must be a whole number from {least:,} to {most:,}, not {quoted(value)}."
        )
    return int(value)


def _given(labels: Any) -> Folds:
    try:
        distinct, numbers = np.unique(np.asarray(labels), return_inverse=True)
    except TypeError, ValueError:
        distinct = numbers = np.zeros(0, np.intp)
    if numbers.ndim != 1 or not 2 <= len(distinct) <= MOST_FOLDS or (distinct != distinct).any():
        raise LeastwiseError(
            f"folds must be a count, or one label for each row, none missing, with 2 to {MOST_FOLDS:,} "
            "different labels."
        )
    return Folds(len(distinct), "given", numbers=numbers.astype(np.uint16))
