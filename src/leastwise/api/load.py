"""`lw.load`."""

import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from leastwise.api.model import FORMAT
from leastwise.api.several import SEVERAL_FORMAT
from leastwise.model import saved

ACCUMULATOR_FORMAT = "leastwise accumulator"
GROUPS_FORMAT = "leastwise groups"

_HOMES = {
    FORMAT: ("model", "Model"),
    SEVERAL_FORMAT: ("several", "Models"),
    ACCUMULATOR_FORMAT: ("accumulator", "SavedAccumulator"),
    GROUPS_FORMAT: ("grouped", "Groups"),
}


class _Forms(Mapping[str, type]):
    """Imports only the type that a file turns out to hold."""

    def __getitem__(self, form: str) -> Any:
        module, name = _HOMES[form]
        return getattr(import_module(f"leastwise.api.{module}"), name)

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


def load(path: str | os.PathLike[str]) -> Any:
    """Open what a `save` method wrote: a model, several, groups or an accumulator."""
    form, content = saved.load(path, _Forms())
    return content.opened() if form == ACCUMULATOR_FORMAT else content
