"""The options of a fit."""

from dataclasses import dataclass

from leastwise.errors import LeastwiseError, check_choice
from leastwise.options.descent import GradientDescent
from leastwise.options.penalty import Penalty

_CHOICES = {
    "weight_kind": ("precision", "frequency"),
    "missing": ("drop", "error", "fill"),
    "collinear": ("auto", "drop", "min_norm", "error"),
    "se": ("classical", "HC0", "HC1", "HC2", "HC3"),
}
SOLVERS = ("auto", "normal", "cg", "gd", "sgd")


@dataclass(frozen=True)
class Treatment:
    """How rows are weighted, and what is done about gaps, dependent columns and errors.

    Saved in the model.
    """

    weights: str | None = None  # a column
    weight_kind: str = "precision"
    missing: str = "drop"
    collinear: str = "auto"
    se: str = "classical"
    cluster: tuple[str, ...] = ()  # columns

    def __post_init__(self) -> None:
        for option, choices in _CHOICES.items():
            check_choice(option, getattr(self, option), choices)
        if len(self.cluster) > 2 or len(set(self.cluster)) < len(self.cluster):
            raise LeastwiseError("Errors can be clustered by one column, or by two different ones.")
        if self.cluster and self.se in ("HC2", "HC3"):
            raise LeastwiseError(
                f"Clustered errors come as HC1 (the default) or HC0, not {self.se}. Leave out se."
            )

    @property
    def frequency(self) -> bool:
        """Whether a weight is a count of identical rows."""
        return self.weights is not None and self.weight_kind == "frequency"

    @property
    def robust(self) -> bool:
        return self.se != "classical" or bool(self.cluster)


@dataclass(frozen=True)
class Method:
    """What is minimised, and how."""

    solver: str | GradientDescent = "auto"
    penalty: Penalty | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.solver, GradientDescent):
            check_choice("solver", self.solver, SOLVERS)
        if self.penalty is not None and not isinstance(self.penalty, Penalty):
            raise LeastwiseError(
                "penalty must come from ridge(), lasso() or elastic_net(), as in ridge(0.1)."
            )

    @property
    def coding(self) -> str:
        """How a formula's columns are made: see `plan_columns`."""
        if self.penalty is not None:
            # With no penalty, a baseline level is needed.
            return "raw" if self.penalty.strength == 0 else "full"
        return "raw" if isinstance(self.solver, GradientDescent) else "centred"
