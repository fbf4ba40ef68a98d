"""Floors: each job beside a part of it that we cannot do without, so 1× is the limit."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl

import leastwise as lw
from benchmarks.data import table
from benchmarks.job import Job
from benchmarks.process import LEASTWISE, run

ROWS = 10_000_000
FORMULA = "y ~ x1 + x2 + x3 + x4 + x5 + x6"


def beside(name, ours, part, floor):
    """A floor has no answer to compare."""
    return Job(name, ours, {part: floor}, compare=lambda *answers: 0.0)


def touch(inputs, results):
    """Read each input and write each new column of results, once, on every core."""
    made = [np.empty(ROWS) for _ in range(results)]

    def some(rows):
        for values in inputs:
            values[rows].max()
        for values in made:
            values[rows] = 1.0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(some, (slice(start, start + ROWS // 16) for start in range(0, ROWS, ROWS // 16))))


def jobs(folder):
    frame = pl.from_pandas(table(ROWS, 6, {}).drop(columns="w").round(5))
    X, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
    memory, columns = "reading and writing the memory", [column.to_numpy() for column in frame]
    yield beside("Fit, arrays", partial(lw.fit, X, y), memory, partial(touch, [X, y], 0))
    yield beside("Fit, Polars", partial(lw.fit, FORMULA, frame), memory, partial(touch, columns, 0))
    yield beside("Predict, arrays", partial(lw.fit(X, y).predict, X), memory, partial(touch, [X], 1))
    predict = partial(lw.fit(FORMULA, frame).predict, frame)
    yield beside("Predict, Polars", predict, memory, partial(touch, columns[1:], 1))
    frame.write_csv(csv := folder / "rows.csv")
    frame.write_parquet(parquet := folder / "rows.parquet")
    for name, path, read in (("CSV", csv, pl.read_csv), ("Parquet", parquet, pl.read_parquet)):
        yield beside(f"Fit, {name}", partial(lw.fit, FORMULA, path), "Polars' reader", partial(read, path))
    frame.head(100).write_csv(csv)
    yield beside(
        "Fit 100 rows, shell",
        partial(run, LEASTWISE, "fit", csv, FORMULA),
        "importing NumPy, Polars and scipy.special",
        partial(run, sys.executable, "-c", "import numpy, polars, scipy.special"),
    )
