"""Each peer's quickest way to do a feature. As a script: FEATURE PEER FILE FOLDER, which prints the answer.

Data is a dict of arrays with the matrix under "X", a pandas or Polars frame, or a path. Turning it into what
a peer takes is part of that peer's job, and only the columns that it needs are read.
"""

import pickle
import sys
from pathlib import Path

from benchmarks.grid.features import FEATURES, STRENGTH


def as_polars(feature, data):
    import polars as pl

    if isinstance(data, Path):
        return (pl.read_csv if data.suffix == ".csv" else pl.read_parquet)(data, columns=feature.columns)
    if isinstance(data, pl.DataFrame):
        return data
    return pl.DataFrame({name: data[name] for name in feature.columns})


def as_pandas(feature, data):
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, dict):
        return pd.DataFrame({name: data[name] for name in feature.columns}, copy=False)
    return as_polars(feature, data).select(feature.columns).to_pandas()


def as_arrays(feature, data):
    if isinstance(data, dict):
        return data
    data = as_polars(feature, data) if isinstance(data, Path) else data
    others = {name: data[name].to_numpy() for name in feature.columns if name not in feature.numbers}
    return {"X": data[list(feature.numbers)].to_numpy(), **others}


def polars_ds(feature, data, model=None, folder=None):
    import polars as pl
    import polars_ds as pds

    frame, shared = as_polars(feature, data), {"target": "y", "add_bias": True}
    if feature.task == "lasso":
        return frame.select(pds.lin_reg(*feature.numbers, l1_reg=STRENGTH, **shared)).item()[:1].to_list()
    errors = "se" if feature.se == "classical" else feature.se.lower()
    report = pds.lin_reg_report(*feature.numbers, std_err=errors, **shared)
    if feature.by:
        reports = frame.group_by(feature.by).agg(report.alias("report")).sort(feature.by)
        return reports.select(pl.col("report").list.first()).unnest("report").row(0)[1:3]
    return frame.select(report).to_series().struct.unnest().row(0)[1:3]


def statsmodels_fit(feature, data):
    """With x1 second. Arrays are quicker than a formula, and QR than the default, where it copes."""
    import numpy as np
    from statsmodels.regression.linear_model import OLS, WLS

    if feature.terms:
        fit = OLS.from_formula(feature.formula, as_pandas(feature, data)).fit()
        return fit, fit.model.exog_names.index("x1")
    arrays = as_arrays(feature, data)
    X, options = with_ones(arrays["X"]), {"method": "pinv" if "total" in feature.numbers else "qr"}
    if feature.cluster:
        groups = np.unique(arrays[feature.cluster], return_inverse=True)[1]
        options |= {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    elif feature.se != "classical":
        options |= {"cov_type": feature.se}
    model = (
        WLS(arrays["y"], X, arrays["w"], hasconst=True)
        if feature.weights
        else OLS(arrays["y"], X, hasconst=True)
    )
    return model.fit(**options), 1


def with_ones(X):
    import numpy as np

    return np.column_stack([np.ones(len(X)), X])


def statsmodels(feature, data, model=None, folder=None):
    import numpy as np

    if feature.task == "predict":
        return model.predict(with_ones(as_arrays(feature, data)["X"]))
    if feature.task == "intervals":
        return model.get_prediction(with_ones(as_arrays(feature, data)["X"])).conf_int(obs=True)[:, 1]
    fit, at = statsmodels_fit(feature, data)
    if feature.task == "diagnose":
        return fit.get_influence().cooks_distance[0]
    errors = np.asarray(fit.bse)
    if feature.task == "save":
        fit.save(folder / "theirs.pickle", remove_data=True)
        fit = fit.load(folder / "theirs.pickle")
    return np.asarray(fit.params)[at], errors[at]


def pyfixest(feature, data, model=None, folder=None):
    import pyfixest as pf

    vcov = (
        {"CRV1": feature.cluster} if feature.cluster else "iid" if feature.se == "classical" else feature.se
    )
    lean = {"copy_data": False, "store_data": False}
    fit = pf.feols(feature.formula, as_pandas(feature, data), vcov=vcov, weights=feature.weights, **lean)
    return fit.coef()["x1"], fit.se()["x1"]


def estimator(feature, library):
    """Unfitted, from scikit-learn's linear_model or from our module of the same names."""
    if feature.task == "descent":
        return (getattr(library, "SGDRegressor", None) or library.GradientDescentRegressor)(alpha=0.0)
    return library.Lasso(STRENGTH) if feature.task == "lasso" else library.LinearRegression()


def estimator_fit(feature, data, library):
    arrays = as_arrays(feature, data)
    weights = {"sample_weight": arrays["w"]} if feature.weights else {}
    return estimator(feature, library).fit(arrays["X"], arrays["y"], **weights)


def scikit_learn(feature, data, model=None, folder=None, library=None):
    from sklearn import linear_model

    if feature.task == "predict":
        return model.predict(as_arrays(feature, data)["X"])
    fit = estimator_fit(feature, data, library or linear_model)
    if feature.task == "save":
        (folder / "estimator.pickle").write_bytes(pickle.dumps(fit))
        fit = pickle.loads((folder / "estimator.pickle").read_bytes())  # noqa: S301
    return fit.coef_[:1]


def fitted(peer, feature, data):
    """The model that a peer applies to new rows."""
    from sklearn import linear_model

    return (
        statsmodels_fit(feature, data)[0]
        if peer == "statsmodels"
        else estimator_fit(feature, data, linear_model)
    )


PEERS = {
    "polars-ds": polars_ds,
    "statsmodels": statsmodels,
    "pyfixest": pyfixest,
    "scikit-learn": scikit_learn,
}
R_SCRIPT = (
    "a <- commandArgs(TRUE); d <- data.table::fread(a[1]); bs <- splines::bs; "
    'fit <- if (a[3] == "w") lm(as.formula(a[2]), d, weights = w) else lm(as.formula(a[2]), d); '
    'cat(format(summary(fit)$coefficients["x1", 1:2], digits = 15))'
)


def main(name, peer, path, folder):
    """Rows of answers are written beside the input's columns, as our shell writes them."""
    feature, data, folder = FEATURES[name], Path(path), Path(folder)
    model = pickle.loads((folder / f"{peer}.pickle").read_bytes()) if feature.applies_model else None  # noqa: S301
    if not feature.applies_model and feature.task != "diagnose":
        print(*PEERS[peer](feature, data, model, folder))
        return
    import polars as pl

    frame = pl.read_csv(data)
    frame.with_columns(answer=PEERS[peer](feature, frame, model, folder)).write_csv(folder / "rows.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
