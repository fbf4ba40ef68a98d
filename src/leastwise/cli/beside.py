"""Writing new columns beside the input's own."""

from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any

import polars as pl

from leastwise.cli.inputs import refuse_overwriting
from leastwise.model.result import Provenance
from leastwise.present.write_table import PARQUET
from leastwise.sources.batch import Batch
from leastwise.sources.files.file_source import FileSource
from leastwise.sources.files.options import ReadOptions


def input_rows(
    files: Sequence[str], reading: ReadOptions | None, model: str, output: str | None
) -> FileSource:
    """The files, once it is known that the output would replace neither them nor the model."""
    source = FileSource(list(files), reading)
    refuse_overwriting([model, *source.paths], None if output == "-" else output)
    return source


def with_originals(source: FileSource, provenance: Provenance, output: str | None) -> FileSource:
    """The source, read as the model's own was, with every cell kept for the output."""
    typed = output is not None and output.lower().endswith(PARQUET)
    return source.following(provenance).with_originals(typed)


def beside(batch: Batch, columns: Mapping[str, Any]) -> pl.DataFrame:
    """A new column whose name the input already has gets a number after it."""
    original = pl.DataFrame() if batch.original is None else batch.original  # arrays have no cells to keep
    taken, added = {name.casefold() for name in original.columns}, []
    for name, values in columns.items():
        free = next(each for each in chain([name], (f"{name}_{k}" for k in count(2))) if each not in taken)
        added.append(
            values.alias(free) if isinstance(values, pl.Series) else pl.Series(free, values, nan_to_null=True)
        )
    return pl.DataFrame([*original.get_columns(), *added])
