"""`leastwise rates`."""

from typing import Annotated

from cyclopts import Parameter

from leastwise.api.sweep import sweep_learning_rates
from leastwise.cli.inputs import (
    Missing,
    ReadFlags,
    Switch,
    Words,
    files_and_formulas,
    one_formula,
    refuse_overwriting,
)
from leastwise.cli.output import print_json, records
from leastwise.cli.solver_flags import Numbers, Scaling, numbers, scaling_of
from leastwise.solvers.sweep import RATES, STEPS
from leastwise.sources.files.file_source import FileSource


def rates(
    *words: Annotated[Words, Parameter(name="FILE... FORMULA")],
    target: str | None = None,
    rates: Numbers = None,
    steps: int = STEPS,
    scaling: Scaling = "standard",
    start: Numbers = None,
    momentum: float | None = None,
    intercept: bool = True,
    weights: str | None = None,
    missing: Missing = "drop",
    plot: str | None = None,
    json: Switch = False,
    reading: ReadFlags = None,
) -> None:
    """Try gradient descent at several learning rates.

    Args:
        words: Files or globs (- is standard input), and a formula such as "price ~ size".
        target: Fit this column on all the others, in place of a formula.
        rates: The rates to try, as in 0.01,0.1,1. The default is seven from 0.001 to 1.
        steps: How many to run at each rate.
        scaling: How the features are scaled.
        start: The first coefficients, intercept first, as in 0,1.5.
        momentum: The share of the last move that is added to the next.
        intercept: Whether to fit an intercept.
        weights: The column of weights.
        missing: For a row with a missing value.
        plot: Draw J against steps for each rate, in this .png, .svg or .pdf file.
        json: Print one JSON object in place of text.
    """
    files, formulas = files_and_formulas(words, target)
    source = FileSource(files, reading)
    refuse_overwriting(source.paths, plot)
    sweep = sweep_learning_rates(
        one_formula(formulas),
        source,
        numbers("--rates", rates) or RATES,
        steps,
        scaling=scaling_of(scaling),
        start=numbers("--start", start),
        momentum=momentum,
        intercept=intercept,
        weights=weights,
        missing=missing,
    )
    if plot:
        from leastwise.api.seeing import save_figure

        save_figure(sweep.plot(), plot)
    if not json:
        print(sweep)
        return
    rows = zip(records(sweep.columns()), sweep, strict=True)
    trials = [row | {"history": {"cost": trial.history.cost}} for row, trial in rows]
    print_json({"rates": trials, "largest_stable_rate": sweep.largest_stable_rate, "best": sweep.best})
