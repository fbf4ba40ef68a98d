"""The flags that choose a solver."""

from dataclasses import dataclass
from typing import Literal

from cyclopts import Parameter

from leastwise.options.descent import GradientDescent


@Parameter(name="*", group="Solver")
@dataclass(frozen=True)
class SolverFlags:
    solver: Literal["auto", "normal", "cg", "gd", "sgd"] = "auto"
    """The method."""

    def chosen(self) -> str | GradientDescent:
        return self.solver
