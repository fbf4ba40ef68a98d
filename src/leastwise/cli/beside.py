"""Writing new columns beside the input's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from leastwise.cli.inputs import refuse_overwriting
from leastwise.sources.batch import Batch
from leastwise.sources.files.file_source import FileSource
from leastwise.sources.files.options import ReadOptions


def with_originals(
    files: Sequence[str], reading: ReadOptions | None, na: Sequence[str], model: str, output: str | None
) -> FileSource:
    """The files, with every cell kept for the output. `na` are the model's spellings of a missing value."""
    reading = reading or ReadOptions()
    source = FileSource(list(files), replace(reading, na=reading.na or list(na) or None))
    refuse_overwriting([model, *source.paths], output)
    return source.with_originals(typed=output is not None and output.lower().endswith((".parquet", ".pq")))


def beside(batch: Batch, columns: Mapping[str, Any]) -> pl.DataFrame:
    """A new column whose name the input already has gets a number after it."""
    original = pl.DataFrame() if batch.original is None else batch.original  # arrays have no cells to keep
    taken, added = {name.casefold() for name in original.columns}, []
    for name, values in columns.items():
        free = next(
            n for k in range(1, len(taken) + 2) if (n := name if k == 1 else f"{name}_{k}") not in taken
        )
        added.append(
            values.alias(free) if isinstance(values, pl.Series) else pl.Series(free, values, nan_to_null=True)
        )
    return pl.DataFrame([*original.get_columns(), *added])
