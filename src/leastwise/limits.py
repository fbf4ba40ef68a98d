"""Sizes past which input is refused at once. Each is far above real use; docs/limits.md lists them."""

LINE_BYTES = 16 * 2**20
FILE_COLUMNS = 50_000
LEVELS = 2_000_000
FORMULA_CHARACTERS = 200_000
FORMULA_NESTING = 50
TERMS = 20_000
DEGREE = 100  # of a power or polynomial, and the number of columns in a spline
COEFFICIENTS = 5_000_000  # that a formula expands to
