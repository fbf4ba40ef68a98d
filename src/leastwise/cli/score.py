"""`leastwise score`."""

import math
from typing import Literal

from leastwise.cli.inputs import ReadFlags, Switch, Unseen, Words, only_files
from leastwise.cli.output import print_json
from leastwise.cli.saved_models import load_model
from leastwise.cli.sparse_files import new_rows
from leastwise.errors import printable
from leastwise.model.response import transform_of
from leastwise.present.text_table import number
from leastwise.sources.files.file_source import FileSource


def score(
    model: str,
    /,
    *files: Words,
    level: float = 0.95,
    unseen: Unseen = "error",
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
    fitted, paths = load_model(model), only_files(files)
    data, y = new_rows(fitted, paths) or (FileSource(paths, reading), None)
    found = fitted.score(data, y, weights=weights, level=level, unseen=unseen, scale=scale)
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
    if math.isnan(found.coverage):
        lines["Coverage"] = "this fit has no prediction intervals"
    if scale == "formula" and transform_of(fitted.solution):
        lines["Scale"] = f"{printable(fitted.target)}; --scale response gives the data's own units"
    print("\n".join(f"{name:<10}{value}" for name, value in lines.items()))
