"""The record of an iterative solver's steps."""

from dataclasses import dataclass

from leastwise.arrays import Floats


@dataclass(frozen=True)
class History:
    cost: Floats  # cost[k] is the cost after k steps
