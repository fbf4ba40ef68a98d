"""Compiled sums within groups, always in double-double: memory, not arithmetic, sets their speed."""

from leastwise.arrays import Floats, Ints
from leastwise.kernels.jit import fma, kernel


@kernel
def add_grouped(
    codes: Ints, scale: Floats, scale_low: Floats, lines: Floats, lines_low: Floats, totals: Floats
) -> None:
    """An empty array stands for a scale of ones, or a low part of zeros."""
    for row in range(len(codes)):
        code = codes[row]
        a = scale[0, row] if len(scale) else 1.0
        a_low = scale_low[0, row] if len(scale_low) else 0.0
        for j in range(len(lines)):
            b = lines[j, row]
            product = a * b
            error = fma(a, b, -product) + a_low * b
            if len(lines_low):
                error += a * lines_low[j, row]
            old = totals[code, 0, j]
            new = old + product
            part = new - old
            error += ((old - (new - part)) + (product - part)) + totals[code, 1, j]
            # Folding the low part back in keeps it small, so that its own rounding does not build up.
            totals[code, 0, j] = new + error
            totals[code, 1, j] = error - ((new + error) - new)
