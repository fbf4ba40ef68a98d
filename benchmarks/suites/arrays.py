"""Arrays: our fit with standard errors, the peers' without."""

import tracemalloc
from functools import partial

import numpy as np
import polars as pl
import polars_ds as pds
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from polars_ds.linear_models import LR
from sklearn.linear_model import LinearRegression, Ridge

import leastwise as lw
from benchmarks.data import arrays
from benchmarks.job import Job

try:
    from sklearnex.linear_model import LinearRegression as Intelex
except ImportError:  # it is only made for x86
    Intelex = None

TARGETS = {
    (100, 3): 1,
    (10_000, 20): 1,
    (20_000_000, 1): 4,
    (5_000_000, 10): 2.5,
    (500_000, 100): 2,
    (50_000, 1000): 1.1,
}
SLOW_PEERS_CELLS = 5_000_000  # past this, statsmodels, glum and LinearRegression take seconds and never win


def ours(X, y, weights=None):
    model = lw.fit(X, y, weights=weights)
    model.stderr  # noqa: B018  it is computed when first read
    return np.nan_to_num(model.coef[1:])


def peers(X, y, weights=None):
    def estimator(make):
        return lambda: make().fit(X, y, sample_weight=weights).coef_

    found = {"Ridge": estimator(partial(Ridge, alpha=1e-12, solver="cholesky"))}
    if Intelex:
        found["intelex"] = estimator(Intelex)
    if weights is None and X.dtype == np.float64:
        found["polars-ds"] = lambda: LR(has_bias=True).fit(X, y.reshape(-1, 1)).coeffs()
    if X.size <= SLOW_PEERS_CELLS:
        frame = pl.DataFrame(X).with_columns(y=y)
        report = pds.lin_reg_report(*frame.columns[:-1], target="y", add_bias=True)
        found["polars-ds with errors"] = lambda: frame.select(report).to_series().struct["beta"][:-1]
        found["LinearRegression"] = estimator(LinearRegression)
        found["glum"] = estimator(partial(GeneralizedLinearRegressor, alpha=0))
        found["statsmodels"] = lambda: (
            sm.WLS(y, sm.add_constant(X), 1.0 if weights is None else weights).fit().params[1:]
        )
    return found


def job(name, X, y, weights=None, **options):
    return Job(
        f"{len(X):,} × {X.shape[1]:,}{name}", partial(ours, X, y, weights), peers(X, y, weights), **options
    )


def extra_memory(X, y):
    tracemalloc.start()
    ours(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"we use {peak / 1e6:.1f} MB beside X"


def both_tiers(X, y):
    """Next to no noise makes the fast tier's bound fail, so the fit pays for both tiers."""
    quiet = X @ ours(X, y)
    quiet += 1e-7 * (y - quiet - (y - quiet).mean())
    assert "double-double" in lw.fit(X, quiet).solution.reason
    name = f"{len(X):,} × {X.shape[1]:,}, precise tier"
    return Job(name, partial(ours, X, quiet), {"our fast tier": partial(ours, X, y)}, 0.2)


def jobs(folder):
    for shape, target in TARGETS.items():
        X, y = arrays(*shape)
        yield job(
            "", X, y, target=target, note=partial(extra_memory, X, y) if X.size > SLOW_PEERS_CELLS else None
        )
        if X.size > SLOW_PEERS_CELLS:
            yield both_tiers(X, y)
    for shape in ((1000, 8), (100_000, 5), (1_300_000, 37), (90_000, 310)):
        yield job("", *arrays(*shape))
    X, y = arrays(2_000_000, 24)
    yield job(", Fortran order", np.asfortranarray(X), y)
    yield job(", float32", X.astype(np.float32), y.astype(np.float32), tolerance=1e-3)
    yield job(", weighted", X, y, np.random.default_rng(0).uniform(0.5, 2, len(y)))
    model, theirs = lw.fit(X, y), LinearRegression().fit(X[:5000], y[:5000])
    theirs.coef_, theirs.intercept_ = model.coef[1:], model.coef[0]
    yield Job(
        "2,000,000 × 24, predict", partial(model.predict, X), {"LinearRegression": partial(theirs.predict, X)}
    )
    X[:, -1] = X[:, 0] + 1e-7 * X[:, -1]
    yield job(", ill-conditioned (precise tier)", X, y)
