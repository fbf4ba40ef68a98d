"""The options of gradient descent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from leastwise.errors import LeastwiseError, quoted

SCALINGS = ("standard", "range", "max")
MOST_STEPS = 100_000_000  # the cost of every step is kept


@dataclass(frozen=True)
class GradientDescent:
    """Gradient descent with the textbook's controls: θ ← θ − learning_rate · ∇J(θ), for all of θ at once.

    With neither `steps` nor `tolerance`, it runs until the coefficients reach the optimum.

    Args:
        learning_rate: Used as given. None finds one, and accelerates unless `momentum` is given.
        steps: Alone, exactly this many are run. With `tolerance`, at most this many.
        tolerance: Stop when J falls by less than this in one step.
        start: The first θ, intercept first, in the data's units. The default is zeros.
        momentum: The share of the last move that is added to the next, from 0 to below 1.
        batch_size: Update θ after this many shuffled rows, or "auto". A step is then one pass over the rows.
        seed: For the shuffling.
        scaling: "standard" is (x − mean) / standard deviation, "range" is (x − mean) / (max − min), "max" is
            x / max |x|, and None leaves the features as they are.
    """

    learning_rate: float | None = None
    steps: int | None = None
    tolerance: float | None = None
    start: Sequence[float] | None = None
    momentum: float | None = None
    batch_size: int | str | None = None
    seed: int = 0
    scaling: str | None = "standard"

    def __post_init__(self) -> None:
        for name in ("learning_rate", "tolerance"):
            if (value := getattr(self, name)) is not None:
                self._settle(name, float, _is(value, Real) and 0 < value < math.inf, "a number above 0")
        if self.momentum is not None:
            fits = _is(self.momentum, Real) and 0 <= self.momentum < 1
            self._settle("momentum", float, fits, "a number from 0 to below 1")
        for name, least, most in (("steps", 0, MOST_STEPS), ("batch_size", 1, 2**62), ("seed", 0, 2**64)):
            value = getattr(self, name)
            automatic = name == "batch_size" and isinstance(value, str) and value == "auto"
            if (value is not None or name == "seed") and not automatic:
                whole = _is(value, Integral) or (isinstance(value, float) and value.is_integer())
                wanted = f"a whole number from {least} " + (f"to {most:,}" if name == "steps" else "up")
                self._settle(name, int, whole and least <= value <= most, wanted)
        if self.scaling is not None:
            fits = isinstance(self.scaling, str) and self.scaling in SCALINGS
            self._settle("scaling", str, fits, '"standard", "range", "max" or None')
        if self.start is not None:
            self._settle("start", _numbers, _numbers(self.start) is not None, "a list of finite numbers")

    def _settle(self, name: str, kind: Any, fits: bool, wanted: str) -> None:
        if not fits:
            raise LeastwiseError(f"{name} must be {wanted}, not {quoted(getattr(self, name))}.")
        object.__setattr__(self, name, kind(getattr(self, name)))


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _numbers(values: Any) -> tuple[float, ...] | None:
    try:
        array = np.atleast_1d(np.asarray(values, np.float64).squeeze())
    except TypeError, ValueError, OverflowError:
        return None
    return tuple(array.tolist()) if array.ndim == 1 and np.isfinite(array).all() else None
