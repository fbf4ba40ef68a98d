"""`lw.load`."""

import os
from importlib import import_module
from typing import Any

from leastwise.api.model import FORMAT
from leastwise.api.several import SEVERAL_FORMAT
from leastwise.model import saved
from leastwise.sources.lazy_mapping import LazyMapping

ACCUMULATOR_FORMAT = "leastwise accumulator"
GROUPS_FORMAT = "leastwise groups"

_HOMES = {
    FORMAT: ("model", "Model"),
    SEVERAL_FORMAT: ("several", "Models"),
    ACCUMULATOR_FORMAT: ("accumulator", "SavedAccumulator"),
    GROUPS_FORMAT: ("grouped", "Groups"),
}


def _type_of(form: str) -> Any:
    """Imports only the type that a file turns out to hold."""
    module, name = _HOMES[form]
    return getattr(import_module(f"leastwise.api.{module}"), name)


def load(path: str | os.PathLike[str]) -> Any:
    """Open what a `save` method wrote: a model, several, groups or an accumulator."""
    form, content = saved.load(path, LazyMapping(_HOMES, _type_of))
    with saved.opening(path):
        return content.opened() if form == ACCUMULATOR_FORMAT else content
