"""`leastwise score`."""

from typing import Literal

from leastwise.cli.inputs import ReadFlags, Switch, Words, files_and_formulas
from leastwise.cli.output import print_json
from leastwise.cli.show import load_model
from leastwise.present.text_table import number
from leastwise.sources.files.file_source import FileSource


def score(
    model: str,
    /,
    *files: Words,
    level: float = 0.95,
    unseen: Literal["error", "missing", "average"] = "error",
    scale: Literal["formula", "response"] = "formula",
    weights: str | None = None,
    json: Switch = False,
    reading: ReadFlags = None,
) -> None:
    """Print how well a saved model predicts rows whose targets are known.

    Args:
        model: A file that --save wrote.
        files: Files or globs; - is standard input.
        level: The coverage that prediction intervals aim for.
        unseen: For a level that training did not have.
        scale: response undoes a logarithm or square root on the left side.
        weights: The column of weights.
        json: Print one JSON object in place of text.
    """
    fitted, source = load_model(model), FileSource(files_and_formulas(files)[0], reading)
    found = fitted.score(source, weights=weights, level=level, unseen=unseen, scale=scale)
    if json:
        print_json(found)
        return
    lines = {
        "RMSE": number(found.rmse),
        "MAE": number(found.mae),
        "R²": number(found.r2),
        "Bias": f"{number(found.bias)} (prediction − target)",
        "Coverage": f"{found.coverage:.1%} of rows are in their {100 * level:g}% prediction interval",
        "Rows": f"{found.n_rows:,} used, {found.n_dropped:,} dropped",
    }
    if found.coverage != found.coverage:
        lines["Coverage"] = "this fit has no prediction intervals"
    print("\n".join(f"{name:<10}{value}" for name, value in lines.items()))
