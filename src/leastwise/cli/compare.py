"""`leastwise compare`."""

from typing import Annotated

from cyclopts import Parameter

from leastwise.api import compare as api
from leastwise.cli.inputs import Missing, ReadFlags, Switch, WeightKind, Words, files_and_formulas
from leastwise.cli.output import print_json, records, table_text
from leastwise.cli.penalty_flags import FoldFlags
from leastwise.errors import LeastwiseError, printable
from leastwise.options.folds import choose_folds
from leastwise.present.text_table import number, p_value, wrapped
from leastwise.sources.files.file_source import FileSource


def compare(
    *words: Annotated[Words, Parameter(name="FILE... FORMULA...")],
    seed: int | None = None,
    weights: str | None = None,
    weight_kind: WeightKind = "precision",
    missing: Missing = "drop",
    json: Switch = False,
    folding: Annotated[FoldFlags | None, Parameter(name="*", group="Folds")] = None,
    reading: ReadFlags = None,
) -> None:
    """Rank formulas by their cross-validated error.

    Args:
        words: Files or globs (- is standard input), and formulas such as "price ~ size".
        seed: For random folds.
        weights: The column of weights.
        weight_kind: Whether weights are inverse variances, or counts of identical rows.
        missing: For a row with a missing value in any formula's columns.
        json: Print a JSON list in place of text.
    """
    files, formulas = files_and_formulas(words)
    if not formulas:
        raise LeastwiseError('Give the formulas to compare, each in quotes, such as "price ~ size".')
    folds, source = (folding or FoldFlags()).keywords(seed), FileSource(files, reading)
    frame = api.compare(formulas, source, weights=weights, weight_kind=weight_kind, missing=missing, **folds)
    table = frame.to_dict(as_series=False)
    if json:
        print_json(records(table))
        return
    shown = {name: table[name] for name in ("formula", "rmse", "rmse_se", "aic", "bic", "parameters")}
    print(table_text(shown | {name: [f"{value:.1f}" for value in table[name]] for name in ("aic", "bic")}))
    said = [f"{table['n_rows'][0]:,} rows, in {choose_folds(**folds)}."]
    if len({formula.partition("~")[0].strip() for formula in formulas}) > 1:
        said.append("The left sides differ, so every figure is on the scale of the column itself.")
    for row in records(table):
        if row["against"] is not None:
            pair = f"{printable(row['formula'])} against {printable(row['against'])}"
            said.append(f"{pair}: F {number(row['f'])}, p {p_value(row['p'])}")
    print("\n" + "\n".join(wrapped(line, "  ") for line in said))
