"""What was found at each strength that was tried."""

from dataclasses import dataclass
from typing import Any

from leastwise.arrays import Floats


@dataclass(frozen=True)
class Path:
    strengths: Floats

    def columns(self) -> dict[str, Any]:
        """Of `model.path`."""
        return {"strength": self.strengths}
