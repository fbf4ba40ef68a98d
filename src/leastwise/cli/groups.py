"""`leastwise fit --by`, and `show` and `predict` on the groups that it saves."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from leastwise.api.grouped import Groups, warn_of_incomplete
from leastwise.api.groups import fit_groups
from leastwise.api.predicting import label_series
from leastwise.cli.beside import beside
from leastwise.cli.output import OutputFlags, print_json
from leastwise.errors import LeastwiseError
from leastwise.present.groups import groups_summary
from leastwise.present.write_table import write_table
from leastwise.sources.batch import Batch, Labels
from leastwise.sources.files.file_source import FileSource
from leastwise.sources.files.options import split_names

_FLAGS = ("its group was too small or collinear", "a value is missing, or its group or level has no fit")


def fit_by(
    formula: str,
    source: FileSource,
    by: Sequence[str],
    options: dict[str, Any],
    output: OutputFlags,
    save: str | None,
) -> None:
    _check_flags(output)
    if "se" in options or "cluster" in options:
        raise LeastwiseError("--by gives classical standard errors. Leave out --se and --cluster.")
    names = split_names(by, source.kinds)
    groups = fit_groups(formula, source, names, **options)
    if save:
        groups.save(save)
    print_groups(groups, output)


def print_groups(groups: Groups, output: OutputFlags) -> None:
    _check_flags(output)
    if not output.json:
        print(groups_summary(groups))
        return
    coefficients, statistics = (
        frame.with_columns(cs.temporal().cast(pl.String)).to_dicts()
        for frame in (groups.table(), groups.statistics())
    )
    totals = {"n_rows": groups.census.rows, "n_dropped": groups.census.dropped}
    print_json(
        {
            "formula": groups.formula,
            "by": groups.by,
            **totals,
            "coefficients": coefficients,
            "groups": statistics,
        }
    )


def predict_groups(
    groups: Groups, rows: FileSource, output: str | None, interval: str | None, unseen: str
) -> None:
    """`rows` comes from `with_originals`."""
    if interval:
        raise LeastwiseError(
            "Groups are predicted without intervals. In Python, use groups[key].predict_interval."
        )
    source, predictor = groups.predictor(rows, unseen)
    counts = []

    def step(batch: Batch) -> tuple[pl.DataFrame, int]:
        fit, incomplete = predictor(batch)
        flags = label_series("flag", Labels(np.select([np.isnan(fit), incomplete], [1, 0], -1), _FLAGS))
        return beside(batch, {"fit": fit, "flag": flags}), int(incomplete.sum())

    def frames() -> Iterator[pl.DataFrame]:
        for frame, count in source.map(predictor.request(), step):
            counts.append(count)
            yield frame

    write_table(frames(), output)
    warn_of_incomplete(sum(counts))


def _check_flags(output: OutputFlags) -> None:
    if output != OutputFlags(json=output.json):
        raise LeastwiseError("Groups are printed as text, or with --json. Leave out the other output flags.")
