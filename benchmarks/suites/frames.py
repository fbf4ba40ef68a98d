"""Formulas with text columns on pandas frames, with standard errors."""

from functools import partial

import numpy as np
import pyfixest as pf
import statsmodels.api as sm
import statsmodels.formula.api as smf

import leastwise as lw
from benchmarks.data import table
from benchmarks.job import Job


def ours(formula, data, **options):
    """The answer to each job is the coefficient of x1 and its standard error."""
    model = lw.fit(formula, data, **options)
    at = model.names.index("x1")
    return model.coef[at], model.stderr[at]


def pyfixest(formula, data, **options):
    fit = pf.feols(formula, data, **options)
    return fit.coef()["x1"], fit.se()["x1"]


def statsmodels(formula, data):
    fit = smf.ols(formula, data).fit()
    return fit.params["x1"], fit.bse["x1"]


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
