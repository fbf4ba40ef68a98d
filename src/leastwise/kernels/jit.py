"""How kernels are compiled. Importing this module imports Numba, so small jobs never do."""

from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.extending import intrinsic as numba_intrinsic


def kernel(function: Callable[..., Any]) -> Any:
    """Compile without the GIL, caching the code unless there is nowhere to write it.

    The cache only notices edits to the kernel's own file, so a kernel's helpers stay in that file.
    """
    try:
        return njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:
        return njit(nogil=True, error_model="numpy")(function)


def helper(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. Inlining it spares the reference counts of its arrays."""
    return njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(
        function
    )


def intrinsic(function: Callable[..., Any]) -> Any:
    return numba_intrinsic(function)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once. This one instruction cannot change, so kernels in any file may share it."""
    return types.float64(*[types.float64] * 3), lambda context, builder, _, values: builder.fma(*values)
