"""A penalty spelled out for each column."""

from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.layout import INTERCEPT, Layout
from leastwise.errors import LeastwiseError, quoted, suggestion
from leastwise.options.penalty import Penalty, PerTerm, check_order
from leastwise.solvers.training import Scale

_HUGE = 1e150


@dataclass(frozen=True)
class Costs:
    """In the data's units."""

    layout: Layout
    penalty: Penalty
    factors: Floats
    lower: Floats
    upper: Floats

    @staticmethod
    def of(layout: Layout, penalty: Penalty) -> Costs:
        factors = _spelled("factors", penalty.factors or PerTerm(1.0), layout)
        lower = _spelled("lower", penalty.lower or PerTerm(-np.inf), layout)
        upper = _spelled("upper", penalty.upper or PerTerm(np.inf), layout)
        for j in np.flatnonzero(lower > upper):
            check_order(quoted(layout.names[layout.positions[j]]), lower[j], upper[j])
        if penalty.l1_ratio == 1 and layout.levels and layout.design.intercept:
            # Two levels are one column twice, which the lasso would split at random. The second takes it all.
            for term, span in zip(layout.design.terms, layout.spans, strict=True):
                pair = term.has_factor and len(term.parts) == 1 and len(span) == 2
                unbounded = pair and np.isinf([lower[span], upper[span]]).all()
                if unbounded and not term.parts[0].contrasted and factors[span[0]] >= factors[span[1]]:
                    lower[span[0]] = upper[span[0]] = 0.0
        return Costs(layout, penalty, factors, lower, upper)

    def on(self, scale: Scale, target: int) -> Floats:
        """The rows l1, l2, lower and upper, for the columns of norm 1 and the target in working units."""
        unit, ratio, costs = self.layout.unit(target), self.penalty.l1_ratio, np.empty((4, self.layout.size))
        with np.errstate(over="ignore"):
            raw = scale.units if self.layout.scales is None else scale.units * self.layout.scales
            measure = scale.deviations * scale.units if self.penalty.standardize else np.minimum(raw, 1e300)
            costs[0] = np.minimum(ratio * self.factors * measure / unit, 1e300)
            costs[1] = (1 - ratio) * self.factors * np.minimum(measure**2, _HUGE)
            costs[2], costs[3] = self.lower / raw / unit, self.upper / raw / unit
        return costs


def _spelled(option: str, given: PerTerm, layout: Layout) -> Floats:
    if given.listed is not None:
        if len(given.listed) != layout.size:
            raise LeastwiseError(
                f"{option} has {len(given.listed):,} values, but there are {layout.size:,} coefficients "
                f'beside the intercept. Give one for each, or name them, as in {option}={{"size": 0}}.'
            )
        return np.array(given.listed, np.float64)
    values = np.full(layout.size, given.default)
    if not given.named:
        return values
    terms = {term.label: span for term, span in zip(layout.design.terms, layout.spans, strict=True)}
    known = {name: range(j, j + 1) for j, name in enumerate(layout.names[layout.design.intercept :])} | terms
    for name in sorted(given.named, key=lambda name: name not in terms):  # a coefficient overrides its term
        if name == INTERCEPT:
            raise LeastwiseError(f"The intercept is never penalised or bounded. Take it out of {option}.")
        if name not in known:
            raise LeastwiseError(
                f"{option} names {quoted(name)}, which is no term or coefficient. {suggestion(name, known)}"
            )
        values[known[name]] = given.named[name]
    return values
