"""What each way of solving a problem would take. The rates were measured on two cores of a server."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from leastwise.moments.problem import Problem
from leastwise.solvers.normal import starts_precise

_SURVEYED_COLUMNS = 1000  # past this many dense columns, the levels are counted without making the moments
_CG_STEPS = 200  # more than most problems take, since a direct solve is the safer one
_UNITS = ("days", 86400), ("hours", 3600), ("minutes", 60)


@dataclass(frozen=True, slots=True)
class Effort:
    seconds: float
    bytes: float

    @property
    def fits(self) -> bool:
        return self.bytes <= 0.8 * memory()

    def __str__(self) -> str:
        unit, length = next((each for each in _UNITS if self.seconds >= 2 * each[1]), ("s", 1))
        return f"{_rough(self.seconds / length)} {unit} and {_rough(self.bytes / 1e9)} GB"


@dataclass(frozen=True, slots=True)
class Shape:
    rows: int
    columns: int  # explicit ones
    levels: int  # of an absorbed factor
    dense: int  # the columns that have an entry in every row
    others: float  # the entries in a row beside those

    @staticmethod
    def of(problem: Problem, absorbing: bool = True) -> Shape:
        """With factors this takes a pass, which a direct solve then has no need to repeat."""
        design, rows = problem.design, problem.source.rows
        if getattr(problem.source, "sparse", False):
            return Shape(rows, design.dense, 0, 0, problem.source.X.nnz / max(rows, 1))  # type: ignore[attr-defined]
        if not design.slots:
            return Shape(rows, design.dense, 0, design.dense, 0)
        whole = design.dense <= _SURVEYED_COLUMNS
        layout = (problem.moments(starts_precise(problem)) if whole else problem.survey()).layout
        layout = layout.absorbing() if absorbing else layout
        return Shape(rows, layout.size, layout.bases, design.dense, len(design.slots))

    @property
    def normal(self) -> Effort:
        n = float(self.columns)
        sums = self.rows * (1.5e-11 * self.dense**2 + min(1e-8 * self.others**2, 2e-11 * n * n))
        return Effort(sums + 3e-11 * n**3 + 3e-11 * self.levels * n * n, 8 * n * (6 * n + 4 * self.levels))

    @property
    def precise(self) -> Effort:
        """In double-double."""
        n = float(self.columns)
        sums = self.rows * (3e-11 * self.dense**2 + min(1e-8 * self.others**2, 3e-11 * n * n))
        seconds = sums + 2e-10 * n**3 + 4e-10 * self.levels * n * n
        return Effort(seconds, 8 * n * (18 * n + 16 * self.levels))

    @property
    def dual(self) -> Effort:
        m, n = float(self.rows), float(self.columns)
        return Effort(m * n * (1e-8 + 1.5e-11 * m) + 1.5e-10 * m**3, 8 * m * (3 * n + 4 * m))

    @property
    def cg(self) -> Effort:
        step = self.rows * (4e-10 * self.dense + 1.5e-9 * self.others) + 1e-8 * (self.columns + self.levels)
        return Effort(_CG_STEPS * step, 8 * (20 * (self.columns + self.levels) + 4 * self.rows))


@cache
def memory() -> float:
    """The bytes that this process could have: the machine's, or its container's."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(ValueError, OSError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits, default=16e9)


def _rough(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.0f}" if value >= 10 else f"{value:.2g}"
