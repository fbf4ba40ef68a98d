"""A block: some rows of the design, as dense columns and category codes, never as dummies."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.errors import LeastwiseError, quoted
from leastwise.kernels.twofold import Real, extremes, rearranged
from leastwise.sources.batch import Batch, Column, Labels


@dataclass(frozen=True, slots=True)
class Reading:
    """What a pass needs from each batch, beside the features."""

    targets: bool = True
    weights: str | None = None
    labels: tuple[str, ...] = ()  # columns such as clusters; they follow the design's own factors
    missing: str = "drop"
    precise: bool = False  # make products in double-double
    device: bool = False  # leave arrays on their device; only moments can be made there
    trusting: bool = False  # bare numbers are not searched for NaN: the caller will notice it in the sums


@dataclass(slots=True)
class Screening:
    """Which rows of a batch are usable, and why the others are not."""

    kept: Ints | None = None  # None is all
    dropped: int = 0
    missing: dict[str, int] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(slots=True)
class Block:
    """The usable rows of a batch. A panel is a column, a matrix, or a sparse matrix of features."""

    batch: Batch
    screening: Screening
    features: list[Real]  # panels
    targets: list[Real]  # panels, less any offset
    weights: Floats | None = None
    factors: list[Labels] = field(default_factory=list)
    values: list[Real] = field(default_factory=list)  # the columns that are crossed with factors
    offset: Floats | None = None

    @property
    def rows(self) -> int:
        return self.batch.rows if self.screening.kept is None else len(self.screening.kept)

    @property
    def positions(self) -> Ints:
        """Where each row stands in the batch."""
        return np.arange(self.batch.rows) if self.screening.kept is None else self.screening.kept

    def locate(self, row: int) -> str:
        return self.batch.locate(row if self.screening.kept is None else int(self.screening.kept[row]))

    def take(self, rows: Any) -> Block:
        """Some of the rows, by slice, mask or position."""
        by_position = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
        if self.screening.kept is None and isinstance(rows, slice):
            positions = np.arange(*rows.indices(self.rows))
        else:
            positions = rows if by_position and self.screening.kept is None else self.positions[rows]

        def gather(panel: Any) -> Any:
            in_rows = by_position and isinstance(panel, np.ndarray) and panel.flags.c_contiguous
            return panel.take(rows, axis=0) if in_rows else panel[rows]  # take is the faster for whole rows

        features, targets, values = (
            [rearranged(gather, panel) for panel in panels]
            for panels in (self.features, self.targets, self.values)
        )
        return Block(
            self.batch,
            Screening(positions),
            features,
            targets,
            None if self.weights is None else self.weights[rows],
            [factor.take(rows) for factor in self.factors],
            values,
            None if self.offset is None else self.offset[rows],
        )

    def weighted(self, weights: Floats) -> Block:
        return replace(self, weights=weights)

    def spread(self, values: Floats, gap: Any = np.nan) -> Floats:
        """One value for each row of the batch, with `gap` for the rows that were left out."""
        if self.screening.kept is None:
            return values
        whole = np.full((self.batch.rows, *values.shape[1:]), gap, values.dtype)
        whole[self.screening.kept] = values
        return whole


def screen(
    batch: Batch, columns: Mapping[str, Column], reading: Reading, trusted: Collection[str] = ()
) -> tuple[Screening, dict[str, Column]]:
    """Leave out rows with a missing value or no weight, and refuse infinity and negative weights.

    The `trusted` columns are not searched.
    """
    result = Screening()
    if not batch.rows:
        return result, dict(columns)
    unusable = None
    for name, column in columns.items():
        if name in trusted:
            continue
        if isinstance(column, Labels):
            gaps = column.codes < 0 if column.codes.min() < 0 else None
        else:
            result.ranges[name] = least, _ = extremes(column.values)
            gaps = np.isnan(column.values) if least != least else None
        if gaps is not None:
            if reading.missing == "error":
                raise LeastwiseError(
                    f"{batch.locate(int(gaps.argmax()))}, column {quoted(name)}: the value is missing. "
                    'Fill it in, or choose missing="drop" or "fill".'
                )
            result.missing[name] = int(np.count_nonzero(gaps))
            unusable = gaps if unusable is None else unusable | gaps
    result.dropped = 0 if unusable is None else int(np.count_nonzero(unusable))
    if reading.weights in result.ranges and not result.ranges[reading.weights][0] > 0:
        weights = columns[reading.weights].values  # type: ignore[union-attr]
        if (weights < 0).any():
            row = int((weights < 0).argmax())
            raise LeastwiseError(
                f"{batch.locate(row)}, column {quoted(reading.weights)}: the weight {weights[row]:g} is "
                "negative. Weights must be zero or more."
            )
        unusable = weights == 0 if unusable is None else unusable | (weights == 0)
    kept = dict(columns)
    if unusable is not None:
        result.kept = np.flatnonzero(~unusable)
        kept = {name: column.take(result.kept) for name, column in columns.items()}
        numbers: dict[str, Any] = {name: kept[name] for name in result.ranges if len(result.kept)}
        result.ranges = {name: extremes(c.values) for name, c in numbers.items()}
    for name, (least, most) in result.ranges.items():
        if least == -np.inf or most == np.inf:
            row = int(np.isinf(kept[name].values).argmax())  # type: ignore[union-attr]
            raise LeastwiseError(
                f"{batch.locate(row if result.kept is None else int(result.kept[row]))}, column "
                f"{quoted(name)}: the value is infinite. Remove the row, or mark the value as missing."
            )
    return result, kept
