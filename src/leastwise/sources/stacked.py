"""A value for each row of a source, worked out a batch at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np

from leastwise.arrays import Floats
from leastwise.sources.batch import Batch, Request
from leastwise.sources.source import Source

type Columns = dict[str, Floats]


def stacked[T](
    source: Source, request: Request, step: Callable[[Batch], tuple[Columns, T]]
) -> tuple[Columns, list[T]]:
    """The columns of all the steps, end to end, and what else each step had to say."""
    whole: Columns = {}
    step = partial(_in_place, step, source.rows, whole) if source.in_memory else step
    parts, remarks = zip(*source.map(request, step), strict=True)
    if len(parts) == 1:
        return parts[0], list(remarks)
    return whole or {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, list(remarks)


def _in_place[T](
    step: Callable[[Batch], tuple[Columns, T]], rows: int, whole: Columns, batch: Batch
) -> tuple[Columns, T]:
    """Each thread fills its own part of the result, which halves the memory that must be touched."""
    columns, remark = step(batch)
    if batch.rows == rows:
        return columns, remark
    for name, values in columns.items():
        if name not in whole:
            whole.setdefault(name, np.empty((rows, *values.shape[1:]), values.dtype))
        whole[name][batch.start : batch.start + batch.rows] = values
    return {}, remark
