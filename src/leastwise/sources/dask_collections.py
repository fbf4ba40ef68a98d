"""Dask frames and arrays as sources."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from leastwise.errors import import_extra
from leastwise.sources.batch import Request
from leastwise.sources.dask_source import DaskSource, dask
from leastwise.sources.matrix import MatrixSource, as_numbers, check_lengths
from leastwise.sources.numpy_columns import library_of
from leastwise.sources.table import TableSource


def frame_source(frame: Any) -> DaskSource:
    keys = {str(key): key for key in frame.columns}

    def pieces(request: Request) -> list[Any]:
        needed = frame[[keys[name] for name in request] or list(keys.values())[:1]]
        return [dask.delayed(_table)(partition) for partition in needed.to_delayed()]

    def rows() -> int:
        return max(len(frame.partitions[0]), 1000) * int(frame.npartitions)

    return DaskSource(pieces, _table(frame._meta_nonempty), rows)


def _table(frame: Any) -> TableSource:
    return TableSource(list(frame.columns), frame.__getitem__)


def array_source(arrays: Mapping[str, Any]) -> DaskSource:
    """X is a Dask array; the others are cut to match it."""
    check_lengths(arrays)
    lengths, from_array = arrays["X"].chunks[0], import_extra("dask.array", "dask").from_array
    blocks = {}
    for name, values in arrays.items():
        chunks = (lengths, *values.shape[1:])
        lazy = (
            values.rechunk(chunks) if library_of(values) == "dask" else from_array(values, chunks, name=False)
        )
        blocks[name] = lazy.to_delayed().ravel()
    pieces = [
        dask.delayed(_matrix)(dict(zip(blocks, row, strict=True)))
        for row in zip(*blocks.values(), strict=True)
    ]
    like = MatrixSource({name: np.zeros((0, 1)) for name in arrays})
    return DaskSource(lambda request: pieces, like, lambda: sum(lengths), lengths=lengths)


def _matrix(blocks: Mapping[str, Any]) -> MatrixSource:
    return MatrixSource({name: as_numbers(name, values, values.ndim) for name, values in blocks.items()})
