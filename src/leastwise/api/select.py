"""`lw.select`."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from leastwise.api.fit import fit
from leastwise.api.model import Model
from leastwise.api.prepare import Given, prepare
from leastwise.design.formula_design import FormulaDesign
from leastwise.errors import LeastwiseError, check_choice, listed, quoted, suggestion
from leastwise.model.selection import Reduced, backward, forward, needs
from leastwise.model.terms import term_named
from leastwise.options.fit import Treatment
from leastwise.sources.resolve import require_table


def select(
    formula: str,
    data: Any,
    *,
    direction: str = "backward",
    criterion: str = "bic",
    keep: str | Iterable[str] | None = None,
    weights: Any = None,
    weight_kind: str = "precision",
    missing: str = "drop",
) -> Model:
    """Drop or add one term at a time while the criterion falls, and fit the formula that is left.

    >>> data = {"x": [1, 2, 3, 4, 5, 6], "z": [1, 0, 0, 0, 0, 1], "y": [2, 5, 5, 9, 9, 12]}
    >>> select("y ~ x + z", data).formula
    'y ~ x'

    Args:
        formula: Every term that may be chosen. An interaction stays or comes only with its parts.
        data: What `fit` takes with a formula.
        direction: "backward" from all the terms, or "forward" from none.
        criterion: "bic" or "aic".
        keep: Terms that are always in the model.
        weights: As in `fit`; so are `weight_kind` and `missing`.
    """
    check_choice("direction", direction, ("backward", "forward"))
    check_choice("criterion", criterion, ("bic", "aic"))
    if not isinstance(formula, str):
        raise LeastwiseError('Give a formula and its data, as in select("y ~ .", data).')
    source, treatment = require_table(data), Treatment(None, weight_kind, missing)
    prepared = prepare(formula, source, Given(weights, coding="raw"), treatment)
    design = prepared.problem.design
    assert isinstance(design, FormulaDesign)
    if prepared.several:
        raise LeastwiseError("The formula has several targets. Select terms for one at a time.")
    labels, needed = [term.label for term in design.terms], needs(design)
    kept = _kept(design, keep)
    reduced = Reduced.of(prepared.problem)
    kept |= set() if reduced.absorbed is None else {reduced.absorbed}
    kept = kept.union(*(needed[term] for term in kept))
    price = math.log(reduced.rows) if criterion == "bic" else 2.0
    if direction == "forward":
        steps = forward(reduced, needed, kept, price)
        chosen = kept | set(steps)
    elif reduced.bases + len(reduced.y) < reduced.rows:
        steps = backward(reduced, needed, kept, price)
        chosen = set(range(len(labels))) - set(steps)
    else:
        raise LeastwiseError(
            f"All the terms together fit the {reduced.rows:,} rows exactly, so there is nothing to judge "
            'them by. Choose direction="forward" (--direction forward), or a lasso.'
        )
    model: Model = fit(
        _spelled(design, chosen), source, weights=weights, weight_kind=weight_kind, missing=missing
    )
    moved = listed([labels[k] for k in steps], 40) or "no term"
    remarks = [
        f"{direction.capitalize()} selection by {criterion.upper()} on {reduced.rows:,} rows "
        f"{'added' if direction == 'forward' else 'dropped'} {moved}.",
        "The same rows chose the terms, so these p-values are too small and these intervals too narrow.",
    ]
    if reduced.absorbed is not None:
        remarks.insert(1, f"{quoted(labels[reduced.absorbed])} has so many levels that it was kept untested.")
    return replace(model, solution=replace(model.solution, remarks=(*model.solution.remarks, *remarks)))


def _kept(design: FormulaDesign, keep: Any) -> set[int]:
    """With no intercept, the first factor stands in for one, and stays."""
    if isinstance(keep, str) or not isinstance(keep, Iterable):
        keep = [] if keep is None else [keep]
    kept = set()
    for name in map(str, keep):
        if (index := term_named(design.terms, name)) is None:
            hint = suggestion(name, [term.label for term in design.terms])
            raise LeastwiseError(f"keep names {quoted(name)}, which is not a term. {hint}")
        kept.add(index)
    factors = [] if design.intercept else [k for k, term in enumerate(design.terms) if term.has_factor]
    return kept | set(factors[:1])


def _spelled(design: FormulaDesign, chosen: set[int]) -> str:
    terms = [*(":".join(design.variables[term]) for term in sorted(chosen)), *design.offsets]
    return f"{design.responses[0]} ~ {' + '.join((terms or ['1']) if design.intercept else ['0', *terms])}"
