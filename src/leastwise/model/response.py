"""Undoing a logarithm or a square root on the left side of a formula."""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.calls import arguments, literal
from leastwise.design.formula_design import FormulaDesign
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import Call, Chain, Constant, label, unwrapped
from leastwise.solvers.solution import Solution

_RATES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True)
class Transform:
    """The left side is log(name + added) / rate, or, with no rate, sqrt(name + added)."""

    name: str
    rate: float | None
    added: float

    def undo(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            undone: Floats = np.maximum(values, 0.0) ** 2 if self.rate is None else np.exp(self.rate * values)
        return undone - self.added

    def smearing_terms(self, residuals: Floats) -> Floats:
        """Their means over the training rows are all that `mean` needs."""
        with np.errstate(over="ignore"):
            return np.array(
                [residuals, residuals**2] if self.rate is None else [np.exp(self.rate * residuals)]
            )

    def mean(self, values: Floats, smearing: tuple[float, ...]) -> Floats:
        """Duan's estimate: the average of undo(value + e) over the training residuals e."""
        if self.rate is None:
            return (values + 2 * smearing[0]) * values + smearing[1] - self.added
        return self.undo(values + math.log(smearing[0]) / self.rate)


def transform_of(solution: Solution) -> Transform | None:
    design = solution.layout.design
    if not isinstance(design, FormulaDesign):
        return None
    call = unwrapped(parse_expression(design.responses[solution.target]))
    if not isinstance(call, Call) or call.function not in (*_RATES, "sqrt"):
        return None
    given = arguments(call)
    rate, inner, added = _RATES.get(call.function), unwrapped(given["x"]), float(call.function == "log1p")
    if "base" in given:
        if not isinstance(base := literal(given["base"]), float) or base <= 1:
            return None
        rate = math.log(base)
    match inner:
        case Chain(rest, (("+", Constant(float(more))),)) | Chain(Constant(float(more)), (("+", rest),)):
            inner, added = rest, added + more
    return Transform(label(inner), rate, added)
