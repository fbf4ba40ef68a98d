"""Double-double arrays: each number is the unevaluated sum of two float64s, good for about 31 digits.

`Twofold` has NumPy's operators, so the algebra above the kernels is written once and runs in either tier.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.kernels.device import namespace, on_device

type Real = Any  # a float64 array or a Twofold; an expression is as precise as its most precise operand

_SLICE_BITS = 20
_SLICE_ROWS = 2048  # products of 20-bit slices, summed over this many rows, stay within 53 bits


def two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded sum and its exact error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Floats) -> tuple[Floats, Floats]:
    scaled = a * (2.0**27 + 1)
    top = scaled - (scaled - a)
    return top, a - top


def two_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded product and its exact error (Dekker)."""
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


class Twofold:
    __slots__ = ("high", "low")
    __array_ufunc__ = None  # so that `array + twofold` comes here

    def __init__(self, high: Any, low: Any = None) -> None:
        there = type(high) is not np.ndarray and on_device(high)
        self.high: Floats = high if there else np.asarray(high, np.float64)
        self.low: Floats = low if low is not None else high * 0.0 if there else np.zeros(self.high.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.high.shape

    @property
    def T(self) -> Twofold:
        return Twofold(self.high.T, self.low.T)

    @property
    def mT(self) -> Twofold:
        return Twofold(self.high.mT, self.low.mT)

    def reshape(self, *shape: int) -> Twofold:
        return Twofold(self.high.reshape(shape), self.low.reshape(shape))

    def copy(self) -> Twofold:
        return Twofold(self.high.copy(), self.low.copy())

    def __len__(self) -> int:
        return len(self.high)

    def __getitem__(self, index: Any) -> Twofold:
        return Twofold(self.high[index], self.low[index])

    def __setitem__(self, index: Any, value: Real) -> None:
        self.high[index], self.low[index] = _parts(value)

    def __neg__(self) -> Twofold:
        return Twofold(-self.high, -self.low)

    def __add__(self, other: Real) -> Twofold:
        high, low = _parts(other)
        total, error = two_sum(self.high, high)
        return _normalised(total, error + (self.low + low))

    def __sub__(self, other: Real) -> Twofold:
        return self.__add__(-other)

    def __rsub__(self, other: Real) -> Twofold:
        return (-self).__add__(other)

    def __mul__(self, other: Real) -> Twofold:
        high, low = _parts(other)
        product, error = two_product(self.high, high)
        return _normalised(product, error + (self.high * low + self.low * high))

    def __truediv__(self, other: Real) -> Twofold:
        high, low = _parts(other)
        first = self.high / high
        product, error = two_product(first, high)
        return _normalised(first, (((self.high - product) - error) + (self.low - first * low)) / high)

    def __rtruediv__(self, other: Real) -> Twofold:
        return Twofold(other).__truediv__(self)

    def __matmul__(self, other: Real) -> Twofold:
        return _matmul(self, twofold(other))

    def __rmatmul__(self, other: Real) -> Twofold:
        return _matmul(Twofold(other), self)

    __radd__ = __add__
    __rmul__ = __mul__

    def sqrt(self) -> Twofold:
        root = np.sqrt(self.high)
        square, error = two_product(root, root)
        return _normalised(
            root, ((self.high - square) - error + self.low) / np.where(root > 0, 2 * root, 1.0)
        )


def twofold(value: Real) -> Twofold:
    return value if isinstance(value, Twofold) else Twofold(value)


def rounded(value: Real) -> Floats:
    return value.high if isinstance(value, Twofold) else value


def zeros_like(value: Real, *shape: int) -> Real:
    """Zeros of the given shape, as precise as `value`."""
    return Twofold(np.zeros(shape)) if isinstance(value, Twofold) else np.zeros(shape)


def rearranged(move: Callable[..., Floats], *values: Real) -> Real:
    """Apply a function that only moves numbers about, such as a concatenation."""
    if not any(isinstance(value, Twofold) for value in values):
        return move(*values)
    pairs = [twofold(value) for value in values]
    return Twofold(move(*(pair.high for pair in pairs)), move(*(pair.low for pair in pairs)))


def power_of_two_above(size: Any) -> Floats:
    if not on_device(size):
        return np.ldexp(1.0, np.frexp(size)[1])  # type: ignore[no-any-return]
    # The array API has no frexp, and a device's pow need not be exact. This sum rounds to the next power of
    # two.
    large = size * (2.0**53 * 1.0000001)
    return abs((large + size * 1.0000001) - large)  # type: ignore[no-any-return]


def cut(value: Real, top: Floats, bits: int, count: int) -> tuple[list[Floats], list[Floats]]:
    """Slices of `bits` bits each, counted down from the power of two `top`, and what is left after each.

    The entries of one slice are small multiples of one unit, so their sums and products are exact.
    """
    left, low = _parts(value)
    slices, remainders = [], []
    for index in range(1, count + 1):
        rounder = top * (1.5 * 2.0 ** (52 - index * bits))
        slices.append((left + rounder) - rounder)
        left = left - slices[-1]
        remainders.append(left + low if isinstance(value, Twofold) else left)
    return slices, remainders


def _parts(value: Real) -> tuple[Any, Any]:
    return (value.high, value.low) if isinstance(value, Twofold) else (value, 0.0)


def _normalised(high: Floats, low: Floats) -> Twofold:
    total = high + low
    return Twofold(total, low - (total - high))


def _matmul(left: Twofold, right: Twofold) -> Twofold:
    if right.high.ndim == 1:
        return _matmul(left, right[:, None])[..., 0]
    if left.high.ndim == 1:
        return _matmul(left[None, :], right)[0]
    inner = left.shape[1]
    if inner == 1:
        return left * right
    if inner == 0 or not (left.high.size and right.high.size):
        return Twofold(np.zeros((left.shape[0], right.shape[1])))
    # Slices are cut relative to the largest entry, so first give the two sides like units.
    across, down = np.abs(left.high).max(axis=0), np.abs(right.high).max(axis=1)
    balance = np.ldexp(1.0, (np.frexp(down)[1] - np.frexp(across)[1]) // 2)
    used = (across != 0) & (down != 0)
    grow, shrink = balance * used, (used / balance)[:, None]
    left, right = Twofold(left.high * grow, left.low * grow), Twofold(right.high * shrink, right.low * shrink)
    parts = (
        _sliced_product(left[:, start : start + _SLICE_ROWS], right[start : start + _SLICE_ROWS])
        for start in range(0, inner, _SLICE_ROWS)
    )
    return sum(parts, next(parts))


def _sliced_product(left: Twofold, right: Twofold) -> Twofold:
    """From BLAS products of slices: the large ones are exact."""
    a, a_left = _cut_rows(left)
    b, b_left = ([part.T for part in parts] for parts in _cut_rows(right.T))
    return _gathered(
        a[0] @ b[0],
        a[0] @ b[1] + a[1] @ b[0],
        a[0] @ b[2] + a[1] @ b[1] + a[2] @ b[0],
        a[0] @ b_left[2] + a[1] @ b_left[1] + a[2] @ b_left[0] + a_left[2] @ right.high,
    )


def sliced_square(lines: Real) -> Twofold:
    """lines @ lines.T, for a matrix or a stack, of up to 2,048 columns. Symmetry saves 4 products of 10."""
    a, left = _cut_rows(lines)
    second, third = a[0] @ a[1].mT, a[0] @ a[2].mT
    rest = a[0] @ left[2].mT + (a[1] + 0.5 * left[1]) @ left[1].mT
    return _gathered(a[0] @ a[0].mT, second + second.mT, third + third.mT + a[1] @ a[1].mT, rest + rest.mT)


def _gathered(first: Floats, second: Floats, third: Floats, rest: Floats) -> Twofold:
    high, error = two_sum(first, second)
    high, more = two_sum(high, third)
    return Twofold(*two_sum(high, error + more + rest))


def _cut_rows(matrix: Real) -> tuple[list[Floats], list[Floats]]:
    sizes = abs(rounded(matrix))
    xp = namespace(sizes)
    top = power_of_two_above((xp.max if sizes.shape[-1] else xp.sum)(sizes, axis=-1, keepdims=True))
    return cut(matrix, top, _SLICE_BITS, 3)


def extremes(values: Floats) -> tuple[float, float]:
    """The least and the most; NaN if any is. On a few values, argmin costs a fifth of min."""
    if len(values) > 4096:
        return float(values.min()), float(values.max())
    return float(values[values.argmin()]), float(values[values.argmax()])


def all_within(values: Floats, least: float, most: float) -> bool:
    """False if any is NaN."""
    if not len(values):
        return True
    lowest, highest = extremes(values)
    return lowest >= least and highest <= most


def norms(matrix: Floats) -> Floats:
    """Of each row, also where the squares would overflow or underflow."""
    squares = np.einsum("ij,ij->i", matrix, matrix)
    if all_within(squares, 1e-290, 1e290):
        return np.sqrt(squares)  # type: ignore[no-any-return]
    return np.hypot.reduce(matrix, axis=1, initial=0.0)  # type: ignore[no-any-return]
