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


def _add_and_dot(vector: Any, amount: Any, matrix: Any, added: Any, row: Any) -> Any:
    def loop(vector: Any, amount: Any, matrix: Any, added: Any, row: Any) -> Any:
        total = 0.0
        for i in range(uint64(len(vector))):
            value = vector[i] = vector[i] + amount * matrix[uint64(added), i]
            total += value * matrix[uint64(row), i]
        return total

    return loop


def _rotate(factor: Any, spare: Any, row: Any, stop: Any, cosine: Any, sine: Any) -> Any:
    def loop(factor: Any, spare: Any, row: Any, stop: Any, cosine: Any, sine: Any) -> Any:
        for i in range(uint64(row), uint64(stop)):
            ours, theirs = factor[uint64(row), i], spare[i]
            factor[uint64(row - 1), i - uint64(1)] = cosine * ours + sine * theirs
            spare[i] = cosine * theirs - sine * ours

    return loop


for _loop in (_add_row, _dot_row, _add_and_dot, _rotate):
    overload(getattr(coordinates, _loop.__name__[1:]), jit_options=_VECTOR)(_loop)
for _name in "best_value certify is_free refresh solve_lower remove factor_free newton".split():  # noqa: SIM905
    register_jitable(**_HELPER)(getattr(coordinates, _name))

certify = kernel(coordinates.certify)
descend_gram = kernel(coordinates.descend_gram)
solve_factored = kernel(coordinates.solve_factored)
sweep_dense = kernel(coordinates.sweep_dense)
sweep_sparse = kernel(coordinates.sweep_sparse)
