"""Double-double moments, together with the working basis that they are in."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.layout import Layout
from leastwise.design.matrix_design import MatrixDesign
from leastwise.design.origin import Origin
from leastwise.moments.moments import Moments
from leastwise.moments.system import System
from leastwise.moments.tables import Key

_SAFE_EXPONENT = 300
_NO_SIZE = -(10**6)


@dataclass(frozen=True)
class Based:
    design: FormulaDesign | MatrixDesign
    origin: Origin
    moments: Moments
    # The norm of what moving the centres may have cancelled in each column: its rounding stays in the sums.
    cancelled: Floats | None = None

    def faded(self, factor: float) -> Based:
        cancelled = None if self.cancelled is None else self.cancelled * factor**0.5
        return Based(self.design, self.origin, self.moments.faded(factor), cancelled)

    def merge(self, other: Based) -> Based:
        """Both must be in one basis."""
        cancelled = [each.cancelled for each in (self, other) if each.cancelled is not None]
        most = np.max(cancelled, axis=0) if cancelled else None
        return Based(self.design, self.origin, self.moments.merge(other.moments), most)

    def system(self, layout: Layout) -> System:
        """Its `squares`, which set the rounding error, allow for what was cancelled."""
        system, count = System.of(self.moments, layout), len(self.origin.shift)
        if self.cancelled is None:
            return system
        floors = np.zeros(len(system.squares))
        floors[layout.dense_at] = self.cancelled[: self.design.dense]
        for slot, grid in layout.grids.items():
            if (value := self.design.slots[slot].value) is not None:
                floors[grid[grid >= 0]] = self.cancelled[count + value]
        return replace(system, squares=np.maximum(system.squares, floors**2))

    @property
    def weight(self) -> float:
        return float(self.moments.gram.high[0, 0])

    def squares(self) -> Floats:
        """Of the dense columns and targets about the shift, then of the values, like `Origin.exponents`."""
        slots = {slot.value: slot for slot in self.design.slots if slot.value is not None}
        values = [self.moments.tables[Key.of(s, s)].sums.high.sum() for _, s in sorted(slots.items())]
        return np.concatenate([self.moments.gram.high.diagonal()[1:], values])

    def exponents(self) -> Ints:
        own = self.origin.exponents
        return np.zeros(len(self.squares()), np.int64) if own is None else own

    def sizes(self) -> Floats:
        """The typical size of each column about zero, in working units."""
        sizes: Floats = np.sqrt(abs(self.squares())) / self.weight**0.5
        sizes[: len(self.origin.shift)] += abs(self.origin.shift)
        return sizes


def binary_sizes(based: Based) -> Ints:
    """The binary exponent of each column's size, in the data's own units."""
    sizes = based.sizes()
    return np.where(sizes > 0, np.frexp(sizes)[1] - based.exponents(), _NO_SIZE)


def safe_exponents(magnitudes: Ints) -> Ints:
    extreme = (abs(magnitudes) > _SAFE_EXPONENT) & (magnitudes != _NO_SIZE)
    return np.where(extreme, -magnitudes, 0).clip(-1023, 1023).astype(np.int64)
