"""The compiled twin of `eliminate`."""

from typing import Any

from numba import types

from leastwise.arrays import Floats, Mask
from leastwise.kernels.jit import helper, intrinsic, kernel


@intrinsic
def _fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return types.float64(*[types.float64] * 3), lambda context, builder, signature, values: builder.fma(
        *values
    )


@helper
def _subtract_multiple(high: Floats, low: Floats, f: float, f_low: float, x: Floats, x_low: Floats) -> None:
    for i in range(len(high)):
        product = f * x[i]
        error = _fma(f, x[i], -product) + (f * x_low[i] + f_low * x[i])
        total = high[i] - product
        part = total - high[i]
        error = ((high[i] - (total - part)) - (product + part)) + (low[i] - error)
        high[i] = total + error
        low[i] = error - (high[i] - total)


@kernel
def eliminate_in_place(highs: Floats, lows: Floats, noise: Floats, kept: Mask) -> None:
    for layer in range(len(highs)):
        high, low = highs[layer], lows[layer]
        for k in range(noise.shape[1]):
            allowed = noise[layer, k]
            for j in range(k):
                allowed += abs(high[k, j]) * noise[layer, j]
            pivot, pivot_low = high[k, k], low[k, k]
            kept[layer, k] = pivot > allowed * allowed
            for j in range(k + 1, len(high)):
                high[j, k] = low[j, k] = 0.0
                if kept[layer, k] and high[k, j] != 0:
                    f = high[k, j] / pivot
                    f_low = (_fma(-f, pivot, high[k, j]) + (low[k, j] - f * pivot_low)) / pivot
                    _subtract_multiple(high[j, :k], low[j, :k], f, f_low, high[k, :k], low[k, :k])
                    _subtract_multiple(high[j, j:], low[j, j:], f, f_low, high[k, j:], low[k, j:])
                    high[j, k] = -(f + f_low)
                    low[j, k] = -(f_low - ((f + f_low) - f))
