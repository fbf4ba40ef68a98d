"""The arguments that commands share: files, formulas, reader flags and the treatment of rows."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from leastwise.errors import LeastwiseError, quoted
from leastwise.formula.syntax import Name, spell
from leastwise.sources.files.file_source import FileSource
from leastwise.sources.files.options import ReadOptions, split_names

Words = Annotated[str, Parameter(allow_leading_hyphen=False)]
ReadFlags = Annotated[ReadOptions | None, Parameter(name="*", group="Reading")]
Switch = Annotated[bool, Parameter(negative=())]
Output = Annotated[str | None, Parameter(name=("--output", "-o"))]
WeightKind = Literal["precision", "frequency"]
Missing = Literal["drop", "error", "fill"]
Unseen = Literal["error", "missing", "average"]


@Parameter(name="*", group="Rows and errors")
@dataclass(frozen=True)
class RowFlags:
    weights: str | None = None
    """The column of weights."""
    weight_kind: WeightKind = "precision"
    """Whether weights are inverse variances, or counts of identical rows."""
    missing: Missing = "drop"
    """For a row with a missing value. fill uses the median, or a "(missing)" level."""
    collinear: Literal["auto", "drop", "min_norm", "error"] = "auto"
    """For columns that depend on others."""
    se: Literal["classical", "HC0", "HC1", "HC2", "HC3"] = "classical"
    """The kind of standard errors."""
    cluster: list[str] = field(default_factory=list)
    """A column to cluster errors by. Give it twice for two ways."""
    intercept: bool = True
    """Whether to fit an intercept."""

    def keywords(self, source: FileSource | None = None) -> dict[str, Any]:
        """Those that were changed, as `fit` takes them."""
        given = {name: value for name, value in vars(self).items() if value != getattr(RowFlags(), name)}
        if self.cluster:
            names = split_names(self.cluster, source.kinds if source else ())
            given["cluster"] = names[0] if len(names) == 1 else names
        return given


def files_and_formulas(words: Sequence[str], target: str | None = None) -> tuple[list[str], list[str]]:
    """A word with a ~ in it is a formula, unless it is a path. `target` adds the formula "target ~ ."."""
    is_formula = ["~" in word and not word.startswith("~/") and not os.path.exists(word) for word in words]
    files = [word for word, formula in zip(words, is_formula, strict=True) if not formula]
    if not files:
        raise LeastwiseError(
            'Name a file, as in: leastwise fit houses.csv "price ~ size". Use - for standard input.'
        )
    formulas = [word for word, formula in zip(words, is_formula, strict=True) if formula]
    return files, formulas + ([] if target is None else [f"{spell(Name(target))} ~ ."])


def only_files(words: Sequence[str]) -> list[str]:
    """The data for a saved model."""
    if not words:
        raise LeastwiseError("Name a file of rows after the saved model. Use - for standard input.")
    files, formulas = files_and_formulas(words)
    if formulas:
        raise LeastwiseError(f"A saved model has its own formula. Leave out {quoted(formulas[0])}.")
    return files


def one_formula(formulas: Sequence[str]) -> str:
    if len(formulas) != 1:
        raise LeastwiseError(
            'Give one formula in quotes, such as "price ~ size + city", or else --target COLUMN.'
        )
    return formulas[0]


def refuse_overwriting(inputs: Iterable[str | Path], *outputs: str | Path | None) -> None:
    """Call before any work, so that none is wasted."""
    inputs = list(inputs)
    if "-" in outputs:
        raise LeastwiseError("A model, report or plot cannot go to standard output. Name a file.")
    named = [Path(output).expanduser() for output in outputs if output is not None]
    if len({output.resolve() for output in named}) < len(named):
        raise LeastwiseError("Two outputs have the same name. Give each its own.")
    for output in named:
        if output.is_file() and any(os.path.exists(path) and output.samefile(path) for path in inputs):
            raise LeastwiseError(
                f"{quoted(output, 300)} is also an input, and would be lost. Choose another name."
            )
