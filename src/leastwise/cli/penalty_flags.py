"""The flags that choose a penalty."""

from dataclasses import dataclass

from cyclopts import Parameter

from leastwise.options.penalty import Penalty


@Parameter(name="*", group="Penalty")
@dataclass(frozen=True)
class PenaltyFlags:
    ridge: float | None = None
    """The strength of a ridge penalty."""

    def chosen(self) -> Penalty | None:
        return None if self.ridge is None else Penalty(self.ridge, 0.0)
