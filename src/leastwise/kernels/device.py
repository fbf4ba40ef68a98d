"""Arrays that live on another device, such as CuPy's and torch's, reached through the array API."""

from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import import_extra

RUN_CELLS = 2**25  # how many numbers a device works on at a time


def on_device(value: Any) -> bool:
    return (
        not isinstance(value, np.ndarray) and hasattr(type(value), "__dlpack__") and hasattr(value, "device")
    )


def namespace(array: Any) -> Any:
    return import_extra("array_api_compat", "gpu").array_namespace(array) if on_device(array) else np


def to_host(array: Any) -> Floats:
    if not on_device(array):
        return np.asarray(array)
    compat = import_extra("array_api_compat", "gpu")
    xp = namespace(array)
    if xp.isdtype(array.dtype, "real floating") and xp.finfo(array.dtype).bits < 32:  # NumPy has no bfloat16
        array = xp.astype(array, xp.float32)
    if compat.is_torch_array(array) or compat.is_cupy_array(array):
        return np.asarray(compat.to_device(array, "cpu"))
    return np.asarray(array) if compat.is_jax_array(array) else np.from_dlpack(array, device="cpu")


def has_float64(array: Any) -> bool:
    """Apple's GPUs do not, and nor does JAX until it is asked to."""
    return "float64" in namespace(array).__array_namespace_info__().dtypes(device=array.device)


def beside(values: Floats, array: Any) -> Any:
    """Host values, where `array` is."""
    return namespace(array).asarray(np.array(values), device=array.device) if on_device(array) else values


def as_float64(array: Any) -> Any:
    xp = namespace(array)
    return xp.astype(array, xp.float64, copy=False)
