"""Growth: each job beside itself at a tenth of the size, so 0.1× is growth in proportion."""

import json
from functools import partial

import numpy as np
import polars as pl

import leastwise as lw
from benchmarks.data import table
from benchmarks.job import Job
from benchmarks.process import LEASTWISE, peak, run

CAP = 2**30  # bytes
FILE_ROWS = 500_000
SMALLER = "a tenth"


def streamed(name, path, formula, *flags):
    """The large table is the small one ten times over, so they have the same coefficients."""
    copies = [path.with_stem(f"copy{k}") for k in range(100)]
    for copy in copies:
        if not copy.exists():
            copy.hardlink_to(path)
    large, small = ([LEASTWISE, "fit", *some, formula, "--json", *flags] for some in (copies, copies[:10]))

    def slope(command):
        return json.loads(run(*command).stdout)["coefficients"][1]["estimate"]

    def memory():
        return f"under a cap of 1 GiB, peak memory is {peak(large, CAP)}, and {peak(small, CAP)} on a tenth"

    size = f"{100 * FILE_ROWS:,} rows, {path.stat().st_size / 1e7:.1f} GB"
    return Job(f"{name}, {size}", partial(slope, large), {SMALLER: partial(slope, small)}, 0.1, note=memory)


def labelled(rows, levels):
    """The slope of x is 1, to within the noise."""
    random = np.random.default_rng(levels)
    label, x = random.integers(levels, size=rows), random.standard_normal(rows)
    y = x + random.standard_normal(levels)[label] / 100 + random.standard_normal(rows) / 100
    return {"y": y, "x": x, "label": label}


def by_label(name, fit):
    """Rows grow with the labels: ten to each."""
    large, small = (partial(fit, labelled(10 * levels, levels)) for levels in (1_000_000, 100_000))
    return Job(f"1,000,000 {name} of 10 rows", large, {SMALLER: small}, 0.1, tolerance=1e-3)


def jobs(folder):
    data = pl.from_pandas(table(FILE_ROWS, 4, {"a": 50}).drop(columns="w").round(5))
    data.write_csv(csv := folder / "rows.csv")
    data.write_parquet(parquet := folder / "rows.parquet")
    yield streamed("CSV", csv, "y ~ x1 + x2 + x3 + x4 + a")
    yield streamed("Parquet with a spline and clusters", parquet, "y ~ x1 + ns(x2, 4) + x3", "--cluster", "a")
    yield by_label("levels", lambda data: lw.fit("y ~ x + factor(label)", data).coef[1])
    yield by_label("clusters", lambda data: lw.fit("y ~ x", data, cluster="label").coef[1])
    yield by_label("groups", lambda data: np.nanmedian(lw.fit_groups("y ~ x", data, by="label").coef[:, 1]))
    X = np.random.default_rng(0).standard_normal((40_000, 2000))
    y, narrow = X[:, 0] + np.random.default_rng(1).standard_normal(len(X)) / 100, X[:, :200].copy()
    yield Job(
        "40,000 × 2,000 columns; XᵀX grows as their square",
        lambda: lw.fit(X, y).coef[1],
        {SMALLER: lambda: lw.fit(narrow, y).coef[1]},
        0.01,
        tolerance=1e-3,
    )
