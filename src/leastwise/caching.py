"""Properties that are computed once."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

T = TypeVar("T")


def cached_property(function: Callable[[Any], T]) -> "functools.cached_property[T]":  # noqa: TID251
    """Without Python 3.11's lock, which all instances share: threads with a batch each would take turns."""
    cached = functools.cached_property(function)  # noqa: TID251
    vars(cached)["lock"] = nullcontext()
    return cached
