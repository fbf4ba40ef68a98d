"""Names for the array types used throughout."""

from typing import Any

from numpy.typing import NDArray

type Floats = NDArray[Any]
type Ints = NDArray[Any]
type Mask = NDArray[Any]
