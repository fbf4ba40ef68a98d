"""Files from the shell: whole processes, start-up included."""

import json
import shutil
import sys
import tempfile
from functools import partial

import numpy as np
import polars as pl

from benchmarks.data import table
from benchmarks.job import Job
from benchmarks.process import LEASTWISE, peak, run

FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(1, 10))
SCRIPTS = {
    "pandas + statsmodels": """
import sys, pandas as pd, statsmodels.formula.api as smf
fit = smf.ols(sys.argv[2] + " + a", pd.read_csv(sys.argv[1])).fit()
fit.summary()
print(fit.params["x1"], fit.bse["x1"])""",
    "Polars + pyfixest": """
import sys, polars as pl, pyfixest as pf
read = pl.read_csv if sys.argv[1].endswith("csv") else pl.read_parquet
fit = pf.feols(sys.argv[2] + " | a", read(sys.argv[1]), vcov={"CRV1": "a"} if sys.argv[3:] else "iid")
print(fit.coef()["x1"], fit.se()["x1"])""",
}
FIRST_FIT = """import os, sys, numpy as np
os.environ["NUMBA_CACHE_DIR"] = sys.argv[1]
X = np.random.default_rng(0).standard_normal((200_000, 11))
X, y = X[:, 1:], X.sum(axis=1)
{}"""
R_SCRIPT = """a <- commandArgs(TRUE); fit <- lm(as.formula(paste(a[2], "+ a")), data.table::fread(a[1]))
cat(summary(fit)$coefficients["x1", 1:2])"""


def ours(path, *flags):
    return [LEASTWISE, "fit", path, f"{FORMULA} + a", "--json", *flags]


def job(name, path, peers, target, flags=()):
    def answer():
        row = json.loads(run(*ours(path, *flags)).stdout)["coefficients"][1]
        return row["estimate"], row["stderr"]

    commands = {
        peer: [sys.executable, "-c", SCRIPTS[peer], path, FORMULA, *flags]
        for peer in peers
        if peer in SCRIPTS
    }
    if "R with fread" in peers and shutil.which("Rscript"):
        commands["R with fread"] = ["Rscript", "-e", R_SCRIPT.replace("\n", "; "), path, FORMULA]
    contestants = {
        peer: lambda c=command: np.array(run(*c).stdout.split()[-2:], float)
        for peer, command in commands.items()
    }
    return Job(
        name,
        answer,
        contestants,
        target,
        note=lambda: f"our peak memory is {peak(ours(path, *flags))}",
    )


def first_fit(folder):
    """As after a fresh install: each of our runs has an empty cache, and compiles its kernels."""

    def script(fit):
        return float(run(sys.executable, "-c", FIRST_FIT.format(fit), tempfile.mkdtemp(dir=folder)).stdout)

    theirs = "from sklearn.linear_model import LinearRegression; print(LinearRegression().fit(X, y).coef_[0])"
    return Job(
        "The first fit after installing, on 200,000 × 10 arrays",
        partial(script, "import leastwise as lw; print(lw.fit(X, y).coef[1])"),
        {"scikit-learn": partial(script, theirs)},
    )


def jobs(folder):
    data = pl.from_pandas(table(5_000_000, 9, {"a": 50}).drop(columns="w").round(5))
    small, csv, parquet = folder / "small.csv", folder / "large.csv", folder / "large.parquet"
    data.head(1000).write_csv(small)
    data.write_csv(csv)
    data.write_parquet(parquet)
    del data
    yield job("CSV, 1,000 rows", small, ["pandas + statsmodels"], 2)
    size = f"{csv.stat().st_size / 1e6:.0f} MB"

    yield first_fit(folder)
    yield job(f"CSV, 5,000,000 rows, {size}", csv, [*SCRIPTS, "R with fread"], 3)
    yield job("Parquet, 5,000,000 rows", parquet, ["Polars + pyfixest"], 5)
    yield job("CSV, 5,000,000 rows, clustered", csv, ["Polars + pyfixest"], None, flags=("--cluster", "a"))
