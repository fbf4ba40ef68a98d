"""Dask, with two worker processes on this machine."""

import pickle
from functools import partial

import dask.dataframe as dd
import polars as pl
from dask_ml.linear_model import LinearRegression
from distributed import Client, LocalCluster

import leastwise as lw
from benchmarks.data import arrays
from benchmarks.job import Job
from leastwise.api.prepare import Given, prepare
from leastwise.options.fit import Treatment

FILES, ROWS, COLUMNS = 16, 800_000, 19


def jobs(folder):
    for k in range(FILES):
        X, y = arrays(ROWS, COLUMNS, seed=k)
        pl.DataFrame(X).with_columns(y=y).write_parquet(folder / f"{k}.parquet")
    pattern, size = str(folder / "*.parquet"), sum(path.stat().st_size for path in folder.iterdir())
    moments = prepare("y ~ .", pattern, Given(), Treatment()).problem.moments(precise=True).moments
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 40}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:

        def ours(data, **options):
            return lw.fit("y ~ .", data, **options).coef[1:]

        yield Job(
            f"{size / 1e9:.1f} GB of Parquet in {FILES} files",
            partial(ours, pattern, client=client),
            {"our own threads": partial(ours, pattern)},
            target=0.67,
            note=lambda: f"a file's moments are {len(pickle.dumps(moments)) / 1e3:.0f} kB",
        )
        frame = dd.read_parquet([str(folder / f"{k}.parquet") for k in range(2)]).persist()
        X, y = (part.to_dask_array(lengths=True).persist() for part in (frame.drop(columns="y"), frame["y"]))
        yield Job(
            f"Dask arrays, {2 * ROWS:,} × {COLUMNS}",
            lambda: lw.fit(X, y).coef[1:],
            {"dask-ml": lambda: LinearRegression(C=1e12, solver="newton").fit(X, y).coef_},
            target=5,
            tolerance=1e-4,
        )
