"""`lw.load`."""

import os
from typing import Any

from leastwise.api.model import FORMAT, Model
from leastwise.api.several import SEVERAL_FORMAT, Models
from leastwise.model import saved


def load(path: str | os.PathLike[str]) -> Any:
    """Open what a `save` method wrote."""
    return saved.load(path, {FORMAT: Model, SEVERAL_FORMAT: Models})[1]
