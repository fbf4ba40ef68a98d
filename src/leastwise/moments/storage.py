"""How finely the dense columns were stored and written: all that the search for aliasing asks of the rows."""

from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.block import Block
from leastwise.kernels.gram import is_sparse_panel, shifted, width
from leastwise.kernels.twofold import Real, Twofold

DOUBLE, SINGLE, LONG = 2.0**-52, 2.0**-23, 2.0**-66  # the last is for timestamps and long integers
SAMPLE_ROWS = 64


@dataclass(frozen=True)
class Decimals:
    """How some numbers are spelled. Zeros, and runs of nothing but whole numbers, are not counted."""

    count: int = 0
    last: int = 0  # the smallest power of ten at which one ends
    digits: int = 0  # the most that one has
    size: float = 0.0  # the norm of the powers of ten at which they begin

    @staticmethod
    def of(values: Floats) -> Decimals:
        if (values == np.floor(values)).all():
            return Decimals()
        spelled = [np.format_float_scientific(abs(v), trim="-").split("e") for v in values[values != 0]]
        digits = np.array([len(mantissa.replace(".", "")) for mantissa, _ in spelled])
        leading = np.array([int(exponent) for _, exponent in spelled])
        size = float(np.hypot.reduce(10.0**leading))
        return Decimals(len(digits), int((leading - digits + 1).min()), int(digits.max()), size)

    def merge(self, other: Decimals) -> Decimals:
        return Decimals(
            self.count + other.count,
            min(self.last, other.last),
            max(self.digits, other.digits),
            float(np.hypot(self.size, other.size)),
        )

    @property
    def last_place(self) -> float:
        """Whether they were written to so many decimals or to so many digits; zero for whole numbers."""
        if not self.count:
            return 0.0
        return float(max(10.0**self.last, self.size / self.count**0.5 * 10.0 ** (1 - self.digits)))


@dataclass(frozen=True)
class Storage:
    """Stands in for a sample where no rows may be kept."""

    epsilons: Floats
    decimals: tuple[Decimals, ...]
    rows: int  # that the decimals were read from

    @staticmethod
    def of(sample: Block, spelled: bool = True) -> Storage:
        """Reading decimals is slow, so it is left out once enough rows have been `spelled`."""
        columns, eps = sum(map(width, sample.features)), epsilons(sample)
        return Storage(
            np.full(columns, DOUBLE) if eps is None else eps,
            decimals(sample) if spelled else (Decimals(),) * columns,
            min(sample.rows, SAMPLE_ROWS) * spelled,
        )

    def merge(self, other: Storage) -> Storage:
        both = (
            tuple(map(Decimals.merge, self.decimals, other.decimals, strict=True))
            if other.rows
            else self.decimals
        )
        return Storage(_coarser(self.epsilons, other.epsilons), both, self.rows + other.rows)


def epsilons(sample: Block | Storage) -> Floats | None:
    """The relative rounding of each dense column; None if they are all plain float64."""
    if isinstance(sample, Storage):
        return sample.epsilons
    if all(getattr(panel, "dtype", None) == np.float64 for panel in sample.features):
        return None
    return np.concatenate([_rounding(panel) for panel in sample.features])


def decimals(sample: Block | Storage) -> tuple[Decimals, ...]:
    if isinstance(sample, Storage):
        return sample.decimals
    zeros, rows = np.zeros(sum(map(width, sample.features))), slice(0, min(sample.rows, SAMPLE_ROWS))
    return tuple(map(Decimals.of, shifted(sample.features, zeros, rows)[1:]))


def _rounding(panel: Real) -> Floats:
    if isinstance(panel, Twofold):
        return np.where(np.atleast_1d(panel.low.any(axis=0)), LONG, DOUBLE)
    if panel.dtype != np.float32:
        return np.full(width(panel), DOUBLE)
    values = panel[:SAMPLE_ROWS].toarray() if is_sparse_panel(panel) else panel
    exact = (values == np.floor(values)) & (abs(values) <= 2**24)
    return np.where(np.atleast_1d(exact.all(axis=0)), DOUBLE, SINGLE)


def _coarser(one: Floats, other: Floats) -> Floats:
    """DOUBLE is also what whole numbers get, whatever holds them, so it gives way to either of the others."""
    return np.where(one == DOUBLE, other, np.where(other == DOUBLE, one, np.maximum(one, other)))
