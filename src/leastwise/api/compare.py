"""`lw.compare`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from leastwise.api.prepare import Given, with_columns
from leastwise.design.build import formula_on
from leastwise.errors import LeastwiseError, quoted
from leastwise.formula.syntax import Call
from leastwise.model.comparison import comparison
from leastwise.moments.candidates import candidates
from leastwise.moments.folds import dealer_for
from leastwise.options.fit import Treatment
from leastwise.options.folds import choose_folds
from leastwise.sources.resolve import require_table

if TYPE_CHECKING:
    import polars as pl


def compare(
    formulas: Iterable[str],
    data: Any,
    folds: Any = 10,
    *,
    seed: int = 0,
    shuffle: bool = True,
    group: str | None = None,
    time: str | bool = False,
    weights: Any = None,
    weight_kind: str = "precision",
    missing: str = "drop",
) -> pl.DataFrame:
    """Fit each formula on the same rows and the same folds, and rank them by cross-validated error.

    >>> data = {"x": [1, 2, 3, 4, 5, 6], "y": [1, 4, 9, 17, 25, 36]}
    >>> compare([f"y ~ poly(x, {degree})" for degree in (1, 2)], data, folds=3)["formula"][0]
    'y ~ poly(x, 2)'

    Args:
        formulas: Their left sides are the same, or one column with its logarithms and square root.
        data: What `fit` takes with a formula.
        folds: How many, or a label for each row.
        seed: For random folds.
        shuffle: False makes each fold a run of consecutive rows.
        group: A column whose equal values stay in one fold.
        time: A column of times, or True for the order of the rows. Each fold is predicted from earlier ones.
        weights: As in `fit`; so are `weight_kind` and `missing`.

    Returns:
        formula, rmse, rmse_se, aic, bic, parameters, n_rows, and against, f and p: the F test against the
        largest of the other formulas that is nested in this one.
    """
    import polars as pl

    texts = [formulas] if isinstance(formulas, str) or not isinstance(formulas, Iterable) else list(formulas)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise LeastwiseError(
            'Give a list of formulas first, as in compare(["y ~ x", "y ~ x + z"], data). Each is fitted '
            "afresh on every fold, so for a fitted model give model.formula."
        )
    chosen, treatment = choose_folds(folds, seed, shuffle, group, time), Treatment(None, weight_kind, missing)
    source, treatment = with_columns(require_table(data), Given(weights), treatment)
    reserved = {treatment.weights, source.find(group) if group else None}
    read = [(text, formula_on(text, source, {name for name in reserved if name})[0]) for text in texts]
    for text, formula in read:
        if isinstance(formula.response, Call) and formula.response.function == "cbind":
            raise LeastwiseError(f"{quoted(text)} has several targets. Compare formulas for one at a time.")
    every = candidates(read, source, treatment)
    table = comparison(every, dealer_for(every[0].problem, chosen))
    return pl.DataFrame(table, schema_overrides={"against": pl.String})
