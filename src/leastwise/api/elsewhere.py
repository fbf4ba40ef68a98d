"""Predictions that stay where their rows are: lazy for Dask, and on the device for its arrays."""

from typing import Any

import numpy as np

from leastwise.errors import import_extra
from leastwise.kernels.device import RUN_CELLS, as_float64, beside, namespace
from leastwise.kernels.gram import chunks
from leastwise.model.predict import Predictor
from leastwise.model.result import Result


def lazy_fit(predictor: Predictor, source: Any) -> Any:
    """A Dask array with a chunk for each partition."""
    array = import_extra("dask.array", "dask")
    tasks = source.tasks(predictor.request(), lambda batch: predictor.fit(predictor.rows(batch)), np.append)
    lengths = getattr(source, "lengths", None) or [np.nan] * len(tasks)
    parts = [
        array.from_delayed(task[0], (rows,), np.float64) for task, rows in zip(tasks, lengths, strict=True)
    ]
    return array.concatenate(parts, allow_unknown_chunksizes=True)


def device_fit(result: Result, X: Any) -> Any:
    solution, layout = result.solution, result.solution.layout
    scales = np.ones(layout.size) if layout.scales is None else layout.scales
    shift, slopes = (
        beside(v, X) for v in (layout.shift[: layout.size] / scales, solution.theta * result.unit * scales)
    )
    base = float(solution.base.sum() + layout.shift[layout.size + solution.target]) * result.unit
    runs = chunks(X.shape[0], RUN_CELLS // max(X.shape[1], 1) + 1)
    return namespace(X).concat([(as_float64(X[rows, ...]) - shift) @ slopes + base for rows in runs])
