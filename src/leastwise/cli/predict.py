"""`leastwise predict`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from leastwise.api.load import load
from leastwise.api.new_data import new_source
from leastwise.api.predicting import interval_weights, label_series
from leastwise.cli.beside import beside, input_rows, with_originals
from leastwise.cli.inputs import Output, ReadFlags, Unseen, Words, only_files
from leastwise.cli.saved_models import is_groups, single_model
from leastwise.cli.sparse_files import new_rows
from leastwise.errors import warn
from leastwise.model.predict import Predictor
from leastwise.model.response import transform_of
from leastwise.present.write_table import write_table
from leastwise.sources.batch import Batch


def predict(
    model: str,
    /,
    *files: Words,
    output: Output = None,
    interval: Literal["prediction", "confidence"] | None = None,
    level: float = 0.95,
    unseen: Unseen = "error",
    weights: str | None = None,
    reading: ReadFlags = None,
) -> None:
    """Write each input row with its prediction beside it.

    Args:
        model: A file that --save wrote.
        files: Files or globs; - is standard input.
        output: A .csv, .tsv, .csv.gz or .parquet file. The default is standard output.
        interval: Add bounds for a new observation, or for the mean.
        level: The coverage of the interval.
        unseen: For a level that training did not have.
        weights: The column of precision weights, for a prediction interval.
    """
    found, paths = load(model), only_files(files)
    table = input_rows(paths, reading, model, output)
    if is_groups(found):
        from leastwise.cli.groups import predict_groups

        predict_groups(found, with_originals(table, found.provenance, output), output, interval, unseen)
        return
    fitted = single_model(found, model)
    data, _ = new_rows(fitted, paths) or (with_originals(table, fitted.provenance, output), None)
    source, column = new_source(fitted, data, weights=weights)
    predictor = Predictor(
        fitted, unseen, "formula", interval, level, interval_weights(fitted, interval, column)
    )
    scales = {"": predictor}
    if transform_of(fitted.solution) and fitted.checks:
        scales["_response"] = replace(predictor, scale="response")
    flagged: Counter[str] = Counter()

    def step(batch: Batch) -> tuple[pl.DataFrame, pl.Series]:
        rows, columns = predictor.rows(batch), dict[str, Any]()
        for suffix, scaled in scales.items():
            columns[f"fit{suffix}"] = scaled.fit(rows)
            if interval:
                columns[f"lower{suffix}"], columns[f"upper{suffix}"] = scaled.bounds(rows)
        flags = label_series("flag", predictor.flags(rows))
        return beside(batch, columns | {"flag": flags}), flags

    def frames() -> Iterator[pl.DataFrame]:
        for frame, flags in source.map(predictor.request(), step):
            flagged.update(dict(flags.drop_nulls().value_counts().iter_rows()))
            yield frame

    write_table(frames(), output)
    if flagged:
        ((reason, _),), count = flagged.most_common(1), flagged.total()
        said = "1 row is flagged," if count == 1 else f"{count:,} of the rows are flagged, most often"
        warn(f"{said} because {reason}.")
