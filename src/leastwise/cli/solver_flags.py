"""The flags that choose a solver."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from cyclopts import Parameter

from leastwise.errors import LeastwiseError, quoted
from leastwise.options.descent import GradientDescent

Scaling = Literal["standard", "range", "max", "none"]
Numbers = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Solver")
@dataclass(frozen=True)
class SolverFlags:
    solver: Literal["auto", "normal", "cg", "gd", "sgd"] = "auto"
    """The normal equation, conjugate gradients, or batch or mini-batch descent. The flags below imply gd."""
    learning_rate: float | None = None
    """Used as given. Without it, one is found."""
    steps: int | None = None
    """How many steps to run; with --tolerance, the most. With mini-batches, a step is a whole pass."""
    tolerance: float | None = None
    """Stop when J falls by less than this in one step."""
    start: Numbers = None
    """The first coefficients, intercept first, as in 0,1.5."""
    momentum: float | None = None
    """The share of the last move that is added to the next."""
    batch_size: int | None = None
    """The rows in a mini-batch."""
    seed: int | None = None
    """For shuffling rows, and for random folds."""
    scaling: Scaling | None = None
    """How descent scales the features. The default is standard."""

    def chosen(self) -> str | GradientDescent:
        given = {name: value for name, value in vars(self).items() if value is not None and name != "solver"}
        if not given or (list(given) == ["seed"] and self.solver != "sgd"):
            return self.solver
        if self.solver in ("normal", "cg"):
            flag = next(name for name in given if name != "seed").replace("_", "-")
            raise LeastwiseError(f"--{flag} is for descent. Leave it out, or use --solver gd.")
        given |= {"start": numbers("--start", self.start), "scaling": scaling_of(self.scaling)}
        options = GradientDescent(**given)
        return replace(options, batch_size=self.batch_size or "auto") if self.solver == "sgd" else options


def scaling_of(flag: Scaling | None) -> str | None:
    return None if flag == "none" else flag or "standard"


def numbers(flag: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise LeastwiseError(f"{flag} takes numbers with commas between them, not {quoted(text)}.") from None
