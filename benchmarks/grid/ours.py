"""How we do each feature, from Python and from the shell."""

import json

import polars as pl

import leastwise as lw
from benchmarks.grid.features import STRENGTH
from benchmarks.process import LEASTWISE, run


def fit(feature, data):
    options = {"se": feature.se}
    if feature.task == "lasso":
        options["penalty"] = lw.lasso(STRENGTH, standardize=False)
    if feature.task == "descent":
        options["solver"] = "gd"
    if isinstance(data, dict) and not feature.terms:
        weights, cluster = data.get(feature.weights), data.get(feature.cluster)
        return lw.fit(data["X"], data["y"], weights=weights, cluster=cluster, **options)
    return lw.fit(feature.formula, data, weights=feature.weights, cluster=feature.cluster, **options)


def in_python(feature, data, model, folder):
    rows = (data["X"], data["y"]) if isinstance(data, dict) else (data,)
    if feature.task == "predict":
        return model.predict(rows[0])
    if feature.task == "intervals":
        return model.predict_interval(rows[0])["upper"]
    if feature.task == "groups":
        groups = lw.fit_groups(feature.formula, data, by=feature.by)
        return groups.coef[0, 1], groups.stderr[0, 1]
    model = fit(feature, data)
    if feature.task == "diagnose":
        return model.diagnose(*rows)["cooks_distance"]
    if feature.task == "save":
        model.save(folder / "ours.json")
        model = lw.load(folder / "ours.json")
    return (model.coef[1], model.stderr[1]) if feature.task in ("fit", "save") else model.coef[1:2]


def in_shell(feature, path, folder):
    saved, out = folder / "ours.json", folder / "rows.csv"
    if feature.applies_model:
        interval = ["--interval", "prediction"] if feature.task == "intervals" else []
        run(LEASTWISE, "predict", saved, path, "-o", out, *interval)
        return first_rows(out, "upper" if interval else "fit")
    flags = {
        "--weights": feature.weights,
        "--cluster": feature.cluster,
        "--by": feature.by,
        "--se": feature.se,
    }
    command = [LEASTWISE, "fit", path, feature.formula, "--json"]
    command += [word for flag, value in flags.items() if value for word in (flag, value)]
    command += {"lasso": ["--lasso", STRENGTH, "--no-standardize"], "descent": ["--solver", "gd"]}.get(
        feature.task, []
    )
    printed = run(*command, *(["--save", saved] if feature.task in ("save", "diagnose") else [])).stdout
    if feature.task == "diagnose":
        run(LEASTWISE, "diagnose", saved, path, "-o", out)
        return first_rows(out, "cooks_distance")
    if feature.task == "save":
        printed = run(LEASTWISE, "show", saved, "--json").stdout
    row = json.loads(printed)["coefficients"][1]
    return [row["estimate"]] + ([row["stderr"]] if feature.task in ("fit", "save", "groups") else [])


def first_rows(path, column):
    return pl.scan_csv(path).head(100).select(column).collect().to_series()
