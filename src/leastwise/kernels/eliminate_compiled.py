"""The compiled twin of `eliminate`."""

from leastwise.arrays import Floats, Mask
from leastwise.kernels.jit import fma, helper, kernel


@helper
def _subtract_multiple(high: Floats, low: Floats, f: float, f_low: float, x: Floats, x_low: Floats) -> None:
    for i in range(len(high)):
        product = f * x[i]
        error = fma(f, x[i], -product) + (f * x_low[i] + f_low * x[i])
        total = high[i] - product
        part = total - high[i]
        error = ((high[i] - (total - part)) - (product + part)) + (low[i] - error)
        high[i] = total + error
        low[i] = error - (high[i] - total)


@kernel
def eliminate_rows(
    highs: Floats, lows: Floats, noise: Floats, kept: Mask, first: int, last: int, start: int, stop: int
) -> None:
    """Apply the pivots from `first` to `last` to the rows from `start` to `stop`, a row at a time.

    A row that is itself one of those pivots is then complete, and is judged.
    """
    for layer in range(len(highs)):
        high, low = highs[layer], lows[layer]
        for j in range(start, stop):
            for k in range(first, min(j, last)):
                high[j, k] = low[j, k] = 0.0
                if kept[layer, k] and high[k, j] != 0:
                    pivot = high[k, k]
                    f = high[k, j] / pivot
                    f_low = (fma(-f, pivot, high[k, j]) + (low[k, j] - f * low[k, k])) / pivot
                    _subtract_multiple(high[j, :k], low[j, :k], f, f_low, high[k, :k], low[k, :k])
                    _subtract_multiple(high[j, j:], low[j, j:], f, f_low, high[k, j:], low[k, j:])
                    high[j, k] = -(f + f_low)
                    low[j, k] = -(f_low - ((f + f_low) - f))
            if j < last:
                allowed = noise[layer, j]
                for k in range(j):
                    allowed += abs(high[j, k]) * noise[layer, k]
                kept[layer, j] = high[j, j] > allowed * allowed
