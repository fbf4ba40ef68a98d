"""Formulas on frames and on files, from Python, with standard errors."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyfixest as pf
import statsmodels.api as sm
import statsmodels.formula.api as smf

import leastwise as lw
from benchmarks.data import table
from benchmarks.job import Job

SLOW_PEER_ROWS = 100_000  # past this, statsmodels takes many seconds and never wins


def ours(formula, data, **options):
    """The answer to each job is the coefficient of x1 and its standard error."""
    model = lw.fit(formula, data, **options)
    at = model.names.index("x1")
    return model.coef[at], model.stderr[at]


def pyfixest(formula, data, **options):
    fit = pf.feols(formula, data, **options)
    return fit.coef()["x1"], fit.se()["x1"]


def statsmodels(formula, data, weights=None, **options):
    fit = smf.wls(formula, data, weights=1.0 if weights is None else data[weights]).fit(**options)
    return fit.params["x1"], fit.bse["x1"]


def features(data):
    """Each feature at one size: its name, and our formula and options, then pyfixest's, then statsmodels'."""
    plain = "y ~ x1 + x2 + x3 + x4"
    yield "plain", (plain, {}), (plain, {"vcov": "iid"}), (plain, {})
    yield (
        "weighted",
        (plain, {"weights": "w"}),
        (plain, {"vcov": "iid", "weights": "w"}),
        (plain, {"weights": "w"}),
    )
    crossed = "y ~ x1 + x2 * a + a * b"
    yield "interactions", (crossed, {}), (crossed, {"vcov": "iid"}), (crossed, {})
    spline = "y ~ x1 + bs(x2, df=6)"
    yield "spline", (spline, {}), (spline, {"vcov": "iid"}), (spline, {})
    collinear = f"{plain} + I(x2 + x3)"
    yield "collinear", (collinear, {}), (collinear, {"vcov": "iid"}), (collinear, {})
    yield "HC3", (plain, {"se": "HC3"}), (plain, {"vcov": "HC3"}), (plain, {"cov_type": "HC3"})
    groups = {"cov_type": "cluster", "cov_kwds": {"groups": data["firm"].factorize()[0]}}
    yield "clustered", (plain, {"cluster": "firm"}), (plain, {"vcov": {"CRV1": "firm"}}), (plain, groups)


def saving(folder, model, theirs):
    def our_round_trip():
        model.save(folder / "model.json")
        return np.sort(lw.load(folder / "model.json").coef)

    def their_round_trip():
        theirs.save(folder / "model.pickle")
        return np.sort(sm.load(str(folder / "model.pickle")).params)

    yield Job(
        f"Save and load {len(model.coef)} coefficients", our_round_trip, {"statsmodels": their_round_trip}
    )


def on_files(folder):
    formula = "y ~ x1 + x2 + x3 + x4 + a"
    for size in (100, 100_000):
        data = pl.from_pandas(table(size, 4, {"a": 5}).round(6))
        for kind, write, read in (
            ("CSV", data.write_csv, pd.read_csv),
            ("Parquet", data.write_parquet, pd.read_parquet),
        ):
            write(path := folder / f"{size}.{kind.lower()}")
            peers = {
                "pandas + statsmodels": lambda read=read, path=path: statsmodels(formula, read(path)),
                "pandas + pyfixest": lambda read=read, path=path: pyfixest(formula, read(path), vcov="iid"),
            }
            yield Job(f"{size:,} rows, from {kind}", partial(ours, formula, path), peers)


def jobs(folder):
    data = table(650_000, 4, {"a": 8, "b": 25, "c": 60, "firm": 20_000})
    formula, absorbed = "y ~ x1 + x2 + x3 + x4 + a + b + c", "y ~ x1 + x2 + x3 + x4 | a + b + c"
    for name, se, vcov, target in (("", "classical", "iid", 5), (", HC1", "HC1", "hetero", 3)):
        peers = {"pyfixest, absorbing": partial(pyfixest, absorbed, data, vcov=vcov)}
        yield Job(
            f"650,000 rows, three text columns{name}", partial(ours, formula, data, se=se), peers, target
        )
    yield Job(
        "650,000 rows, 20,000 levels, clustered",
        partial(ours, "y ~ x1 + x2 + x3 + x4 + firm", data, cluster="firm"),
        {
            "pyfixest, absorbing": partial(
                pyfixest, "y ~ x1 + x2 + x3 + x4 | firm", data, vcov={"CRV1": "firm"}
            )
        },
        2,
        tolerance=0.02,  # pyfixest does not count levels that are nested in the clusters
    )
    model, theirs = lw.fit(formula, data[:20_000]), smf.ols(formula, data[:20_000]).fit()
    for name, rows in (("1 row", data[:1]), ("650,000 rows", data)):
        yield Job(
            f"{name}, predict",
            partial(model.predict, rows),
            {"statsmodels": partial(theirs.predict, rows)},
            5,
        )
    rows = data[:100_000]
    yield Job(
        "100,000 rows, prediction intervals",
        lambda: model.predict_interval(rows).drop("fit").to_numpy(),
        {"statsmodels": lambda: theirs.get_prediction(rows).conf_int(obs=True)},
    )
    yield Job(
        "20,000 rows, diagnose",
        lambda: model.diagnose(data[:20_000])["cooks_distance"].to_numpy(),
        {"statsmodels": lambda: theirs.get_influence().cooks_distance[0]},
    )
    yield from saving(folder, model, theirs)
    small = table(300, 4, {"a": 4}), "y ~ x1 + x2 + x3 + x4 + a"
    yield Job(
        "300 rows, one text column",
        partial(ours, *small[::-1]),
        {"statsmodels": partial(statsmodels, *small[::-1])},
        2,
    )
    yield from on_files(folder)
    for size in (100, 100_000, 10_000_000):
        data = table(size, 4, {"a": 3, "b": 4, "firm": int(np.sqrt(size))}, seed=1)
        for name, (formula, options), fixest, models in features(data):
            peers = {"pyfixest": partial(pyfixest, fixest[0], data, **fixest[1])}
            if size <= SLOW_PEER_ROWS or name in ("plain", "weighted"):
                peers["statsmodels"] = partial(statsmodels, models[0], data, **models[1])
            yield Job(f"{size:,} rows, {name}", partial(ours, formula, data, **options), peers)
            if name == "interactions" and size == 100_000:
                yield Job(
                    f"{size:,} rows, {name}, from Polars", partial(ours, formula, pl.from_pandas(data)), peers
                )
