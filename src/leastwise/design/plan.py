"""What a design's columns are, before any level of a category has been seen."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True, slots=True)
class Factor:
    label: str
    reference: str | None = None  # the level to put first
    fixed: bool = False  # FALSE and TRUE are both levels, seen or not


@dataclass(frozen=True, slots=True)
class Slot:
    """A column for each cell of some crossed factors: the cell's indicator, times a value if there is one."""

    factors: tuple[int, ...]
    value: int | None = None  # into `Block.values`


@dataclass(frozen=True, slots=True)
class Part:
    """One variable of a term."""

    label: str
    factor: int | None = None
    contrasted: bool = False  # a factor that loses its first level
    count: int | None = None  # the columns of a basis, such as a spline


@dataclass(frozen=True, slots=True)
class Term:
    parts: tuple[Part, ...]
    columns: tuple[int, ...]  # slots if it has a factor, else dense columns; the first part varies fastest

    @property
    def label(self) -> str:
        return ":".join(part.label for part in self.parts)

    @property
    def has_factor(self) -> bool:
        return any(part.factor is not None for part in self.parts)


@dataclass(frozen=True, slots=True)
class Expansion:
    """A centred column holds `amount` times a raw one of lower degree, as (x − c)² holds −2c·x."""

    in_slots: bool
    column: int
    lower: int | None  # None is the constant
    amount: Fraction
