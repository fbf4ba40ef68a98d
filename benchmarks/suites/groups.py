"""A fit for each group, with standard errors and R²."""

from functools import partial

import numpy as np
import polars as pl
import polars_ds as pds

import leastwise as lw
from benchmarks.data import arrays
from benchmarks.job import Job


def table(groups, rows, features):
    X, y = arrays(groups * rows, features)
    columns = {f"x{j + 1}": X[:, j].copy() for j in range(features)}
    return pl.DataFrame({"g": np.arange(groups * rows) // rows, **columns, "y": y})


def ours(data):
    """The answer to each job is every group's coefficient of x1 and its standard error. Both also find R²."""
    groups = lw.fit_groups("y ~ .", data, by="g")
    return groups.coef[:, 1], groups.stderr[:, 1]


def polars_ds(frame):
    features = [name for name in frame.collect_schema() if name.startswith("x")]
    report = pds.lin_reg_report(*features, target="y", add_bias=True).alias("report")
    rows = frame.lazy().group_by("g").agg(report).collect().sort("g").select(pl.col("report").list.first())
    rows = rows.unnest("report")
    return rows["beta"], rows["std_err"]


def polars_ds_coefficients(frame):
    features = [name for name in frame.columns if name.startswith("x")]
    slopes = frame.group_by("g").agg(pds.lin_reg(*features, target="y", add_bias=True).alias("coef"))
    return slopes.sort("g")["coef"].list.first()


def jobs(folder):
    large = table(100_000, 50, 3)
    shuffled = large.sample(fraction=1, shuffle=True, seed=0)
    for name, frame, target in [
        ("100,000 groups of 50 × 3", large, 10),
        ("the same, rows shuffled", shuffled, 10),
        ("the same, shuffled, with text keys", shuffled.with_columns(pl.format("s{}", "g").alias("g")), None),
        ("1,000 groups of 2,000 × 10", table(1000, 2000, 10), None),
        ("10 groups of 200,000 × 5", table(10, 200_000, 5), None),
        ("200 groups of 20 × 2", table(200, 20, 2), None),
    ]:
        yield Job(name, partial(ours, frame), {"polars-ds": partial(polars_ds, frame)}, target)
    peers = {"polars-ds": partial(polars_ds_coefficients, large)}
    yield Job("100,000 groups; the peer gives coefficients only", lambda: ours(large)[0], peers, 10)
    large.write_parquet(path := folder / "groups.parquet")
    peers = {"polars-ds": lambda: polars_ds(pl.scan_parquet(path))}
    yield Job("100,000 groups from Parquet", partial(ours, path), peers)
