"""Running a predictor, or the diagnostics, over new data."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from leastwise.api.new_data import new_source
from leastwise.arrays import Floats
from leastwise.design.block import Reading
from leastwise.errors import warn
from leastwise.model.diagnose import influence
from leastwise.model.predict import Predictor
from leastwise.model.result import Result
from leastwise.model.rows import Rows
from leastwise.sources.batch import Batch, Labels, Request
from leastwise.sources.source import Source
from leastwise.sources.stacked import stacked

_NO_WEIGHTS = "The fit was weighted, but these rows have no weights, so each is given 1. Pass weights=."


def predicted(predictor: Predictor, source: Source) -> dict[str, Floats]:
    """The fit, and its bounds if an interval was asked for. Warns of rows that break a dependency."""
    columns, breaches = stacked(source, predictor.request(), partial(_predict_batch, predictor))
    if count := sum(broken for broken, _ in breaches):
        example = next(example for _, example in breaches if example)
        warn(
            f"{count:,} of these rows break a dependency that held in training ({example}), so their "
            "predictions depend on which column was left out. flags() marks them."
        )
    return columns


def _predict_batch(predictor: Predictor, batch: Batch) -> tuple[dict[str, Floats], tuple[int, str]]:
    rows = predictor.rows(batch)
    columns = {"fit": predictor.fit(rows)}
    if predictor.interval:
        columns["lower"], columns["upper"] = predictor.bounds(rows)
    dependencies = (geometry := predictor.result.solution.geometry) and geometry.dependencies
    broken = predictor.broken(rows) if dependencies and dependencies.dropped else None
    if broken is None:
        return columns, (0, "")
    marks = broken.codes >= 0
    row = int(marks.argmax())
    return columns, (int(marks.sum()), f"{batch.locate(row)}: {broken.levels[broken.codes[row]]}")


def interval_weights(result: Result, kind: str | None, column: str | None) -> str | None:
    """The column that gives each new row its precision, where that matters."""
    if kind != "prediction" or result.treatment.frequency:
        return None
    if column is None and result.treatment.weights is not None:
        warn(_NO_WEIGHTS)
    return column


def observed[T](
    result: Result, data: Any, y: Any, weights: Any, step: Callable[[Rows], T], unseen: str = "error"
) -> Iterable[T]:
    """`step` of each batch of rows that have a target, and weights if the fit had them."""
    source, request, rows_of = _observation(result, data, y, weights, unseen)
    return source.map(request, lambda batch: step(rows_of(batch)))


def diagnosed(result: Result, data: Any, y: Any, weights: Any) -> dict[str, Floats]:
    source, request, rows_of = _observation(result, data, y, weights, "error")
    return stacked(source, request, lambda batch: (influence(result, rows_of(batch)), None))[0]


def _observation(
    result: Result, data: Any, y: Any, weights: Any, unseen: str
) -> tuple[Source, Request, Callable[[Batch], Rows]]:
    source, column = new_source(result, data, y, weights, targets=True)
    if column is None and result.treatment.weights is not None:
        warn(_NO_WEIGHTS)
    design, reading = result.solution.layout.design, Reading(weights=column)
    predictor = Predictor(result, unseen)
    return source, design.request(reading), lambda batch: predictor.rows_of(design.block(batch, reading))


def label_series(name: str, labels: Labels) -> Any:
    import polars as pl

    return pl.Series(name, [*labels.levels, None], pl.String).gather(labels.codes)
