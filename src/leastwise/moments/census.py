"""Counts of the rows that a pass used and left out."""

from dataclasses import dataclass, field

import numpy as np

from leastwise.design.block import Block
from leastwise.errors import LeastwiseError


@dataclass(frozen=True, slots=True)
class Census:
    rows: int = 0  # with frequency weights, their sum
    dropped: int = 0  # for a missing value
    weightless: int = 0
    log_weights: float = 0.0  # Σ log w, which the likelihood needs
    missing: dict[str, int] = field(default_factory=dict)  # by column
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    @staticmethod
    def of(block: Block, frequency: bool) -> Census:
        screening, rows, log_weights = block.screening, block.rows, 0.0
        weightless = block.batch.rows - rows - screening.dropped
        if block.weights is not None and frequency:
            fractional = block.weights != np.floor(block.weights)
            if fractional.any():
                row = int(fractional.argmax())
                raise LeastwiseError(
                    f"{block.locate(row)}: the weight {block.weights[row]:g} is not a count of rows. Give "
                    "whole "
                    'numbers, or choose weight_kind="precision".'
                )
            rows = int(block.weights.sum())
        elif block.weights is not None:
            log_weights = float(np.log(block.weights).sum())
        return Census(rows, screening.dropped, weightless, log_weights, screening.missing, screening.ranges)

    def merge(self, other: Census) -> Census:
        missing, ranges = dict(self.missing), dict(self.ranges)
        for name, count in other.missing.items():
            missing[name] = missing.get(name, 0) + count
        for name, (least, most) in other.ranges.items():
            known = ranges.get(name, (least, most))
            ranges[name] = min(least, known[0]), max(most, known[1])
        return Census(
            self.rows + other.rows,
            self.dropped + other.dropped,
            self.weightless + other.weightless,
            self.log_weights + other.log_weights,
            missing,
            ranges,
        )
