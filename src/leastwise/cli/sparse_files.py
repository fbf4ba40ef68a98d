"""LIBSVM files in the shell. They hold X and y, so they take no formula."""

from collections.abc import Sequence
from typing import Any

from leastwise.api.model import Model
from leastwise.errors import LeastwiseError
from leastwise.model.result import Provenance
from leastwise.sources.libsvm import is_libsvm, read_entries

_NUMBERING = {first: f"LIBSVM, with features numbered from {first}" for first in (0, 1)}


def training_rows(files: Sequence[str]) -> tuple[Any, Any, Provenance]:
    if not is_libsvm(files[0]):
        raise LeastwiseError(
            'Give a formula in quotes, such as "price ~ size + city", or else --target COLUMN.'
        )
    entries = read_entries(list(files))
    return entries.matrix(), entries.y, Provenance((_NUMBERING[entries.first],))


def new_rows(model: Model, files: Sequence[str]) -> tuple[Any, Any] | None:
    """X, numbered as the model's were, and y; None if the files are tables."""
    if model.formula is not None or not is_libsvm(files[0]):
        return None
    first = next((first for first, note in _NUMBERING.items() if note in model.provenance.assumptions), None)
    entries = read_entries(list(files))
    return entries.matrix(model.solution.layout.size, first), entries.y
