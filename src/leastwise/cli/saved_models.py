"""What a saved file holds, for the commands that take one."""

from typing import Any

from leastwise.api.load import load
from leastwise.api.model import Model
from leastwise.errors import LeastwiseError, quoted


def load_model(path: str) -> Model:
    return single_model(load(path), path)


def is_groups(found: Any) -> bool:
    """Known by an attribute, as an accumulator is below, so that their modules load only when needed."""
    return hasattr(found, "by")


def single_model(found: Any, path: str) -> Model:
    """An accumulator stands for its fit so far."""
    model = found.fit() if hasattr(found, "merge") else found
    if not isinstance(model, Model):
        raise LeastwiseError(
            f"{quoted(path, 300)} does not hold a single model. Open it in Python, with load()."
        )
    return model
