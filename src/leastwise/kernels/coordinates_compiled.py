"""`coordinates`, compiled. Its vector operations become loops, whose unsigned indices let them vectorise."""

from typing import Any

from numba import uint64
from numba.extending import overload, register_jitable

from leastwise.kernels import coordinates
from leastwise.kernels.jit import kernel

_HELPER = {"error_model": "numpy", "_nrt": False}
_VECTOR = {**_HELPER, "fastmath": {"reassoc", "contract"}}


def _add_row(target: Any, amount: Any, matrix: Any, row: Any, start: Any, stop: Any) -> Any:
    def loop(target: Any, amount: Any, matrix: Any, row: Any, start: Any, stop: Any) -> Any:
        for i in range(uint64(start), uint64(stop)):
            target[i] += amount * matrix[uint64(row), i]

    return loop


def _dot_row(vector: Any, matrix: Any, row: Any, start: Any, stop: Any) -> Any:
    def loop(vector: Any, matrix: Any, row: Any, start: Any, stop: Any) -> Any:
        total = 0.0
        for i in range(uint64(start), uint64(stop)):
            total += vector[i] * matrix[uint64(row), i]
        return total

    return loop


def _rotate(factor: Any, spare: Any, row: Any, stop: Any, cosine: Any, sine: Any) -> Any:
    def loop(factor: Any, spare: Any, row: Any, stop: Any, cosine: Any, sine: Any) -> Any:
        for i in range(uint64(row), uint64(stop)):
            ours, theirs = factor[uint64(row), i], spare[i]
            factor[uint64(row - 1), i - uint64(1)] = cosine * ours + sine * theirs
            spare[i] = cosine * theirs - sine * ours

    return loop


for _name, _loop in (("add_row", _add_row), ("dot_row", _dot_row), ("rotate", _rotate)):
    overload(getattr(coordinates, _name), jit_options=_VECTOR)(_loop)
for _name in (
    "best_value",
    "certify",
    "is_free",
    "refresh",
    "solve_lower",
    "remove",
    "factor_free",
    "newton",
):
    register_jitable(**_HELPER)(getattr(coordinates, _name))

certify = kernel(coordinates.certify)
descend_gram = kernel(coordinates.descend_gram)
solve_factored = kernel(coordinates.solve_factored)
sweep_columns = kernel(coordinates.sweep_columns)
