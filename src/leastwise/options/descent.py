"""The options of gradient descent."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class GradientDescent:
    """Gradient descent with the textbook's controls."""

    learning_rate: float | None = None
    steps: int | None = None
    tolerance: float | None = None
    start: Sequence[float] | None = None
    momentum: float | None = None
    batch_size: int | None = None
    seed: int = 0
    scaling: str | None = "standard"
