"""`leastwise select`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from leastwise.api import select as api
from leastwise.cli.inputs import (
    Missing,
    ReadFlags,
    WeightKind,
    Words,
    files_and_formulas,
    one_formula,
    refuse_overwriting,
)
from leastwise.cli.output import OutputFlags, print_model
from leastwise.sources.files.file_source import FileSource


def select(
    *words: Annotated[Words, Parameter(name="FILE... FORMULA")],
    target: str | None = None,
    direction: Literal["backward", "forward"] = "backward",
    criterion: Literal["bic", "aic"] = "bic",
    keep: list[str] | None = None,
    save: str | None = None,
    weights: str | None = None,
    weight_kind: WeightKind = "precision",
    missing: Missing = "drop",
    output: OutputFlags | None = None,
    reading: ReadFlags = None,
) -> None:
    """Choose among a formula's terms, one at a time, and print the model that is left.

    Args:
        words: Files or globs (- is standard input), and a formula with every term that may be chosen.
        target: Choose among all the other columns, in place of a formula.
        direction: Drop terms from all of them, or add them to none.
        criterion: What each step must lower.
        keep: A term that is always in the model.
        save: Write the model to this JSON file.
        weights: The column of weights.
        weight_kind: Whether weights are inverse variances, or counts of identical rows.
        missing: For a row with a missing value.
    """
    files, formulas = files_and_formulas(words, target)
    source = FileSource(files, reading)
    refuse_overwriting(source.paths, save)
    model = api.select(
        one_formula(formulas),
        source,
        direction=direction,
        criterion=criterion,
        keep=keep,
        weights=weights,
        weight_kind=weight_kind,
        missing=missing,
    )
    if save:
        model.save(save)
    print_model(model, output or OutputFlags())
