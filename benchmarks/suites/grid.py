"""Every feature through every interface."""

import pickle
import shutil
import sys
from functools import partial

import numpy as np
import polars as pl
from sklearn import linear_model

import leastwise.sklearn
from benchmarks.data import table
from benchmarks.grid import ours, peers
from benchmarks.grid.features import FEATURES
from benchmarks.job import Job
from benchmarks.process import run

SIZES = (100, 100_000, 10_000_000)
TRAINING_ROWS = 1000  # of the models that are applied to new rows
ESTIMATOR_FEATURES = ("plain", "weighted", "ill-conditioned", "collinear", "lasso", "descent", "predict")


def synthetic(rows):
    """`near` is x1 but for a part in 100,000, and `total` is x2 + x3. Every number has few decimals."""
    data = table(rows, 6, {"a": 3, "b": 4}, seed=2).round(5)
    random = np.random.default_rng(3)
    data["near"] = (data["x1"] + 1e-5 * random.standard_normal(rows)).round(9)
    data["x2"], data["x3"] = (data["x2"] * 32).round() / 32, (data["x3"] * 32).round() / 32
    data["total"] = data["x2"] + data["x3"]
    data["firm"] = random.integers(int(rows**0.5), size=rows)
    data["store"] = random.permutation(rows) % max(int(rows**0.5) // 3, 1)
    return data


def arrays(feature, frame):
    columns = {name: frame[name].to_numpy() for name in feature.columns}
    return columns | {"X": np.column_stack([columns[name] for name in feature.numbers])}


def from_python(feature, data, training, contenders, folder):
    applied = feature.applies_model
    model = (
        ours.fit(feature, training if isinstance(data, dict) else pl.DataFrame(training).drop("X"))
        if applied
        else None
    )
    theirs = {
        peer: partial(
            peers.PEERS[peer], feature, data, applied and peers.fitted(peer, feature, training), folder
        )
        for peer in contenders
        if peer in peers.PEERS
    }
    return partial(ours.in_python, feature, data, model, folder), theirs


def from_shell(name, path, training, contenders, folder):
    feature = FEATURES[name]
    if feature.applies_model:
        ours.fit(feature, pl.DataFrame(training).drop("X")).save(folder / "ours.json")
        for peer in contenders:
            (folder / f"{peer}.pickle").write_bytes(pickle.dumps(peers.fitted(peer, feature, training)))

    def script(peer):
        if peer == "R":
            command = ["Rscript", "-e", peers.R_SCRIPT, path, feature.formula, feature.weights or "-"]
        else:
            command = [sys.executable, "-m", peers.__name__, name, peer, path, folder]
        printed = run(*command).stdout.split()
        if feature.applies_model or feature.task == "diagnose":
            return ours.first_rows(folder / "rows.csv", "answer")
        return np.array(printed[-2:], float)

    present = [peer for peer in contenders if peer != "R" or shutil.which("Rscript")]
    return partial(ours.in_shell, feature, path, folder), {peer: partial(script, peer) for peer in present}


def as_estimators(feature, data, training, folder):
    def contestant(library):
        model = peers.estimator_fit(feature, training, library) if feature.applies_model else None
        return partial(peers.scikit_learn, feature, data, model, folder, library)

    return contestant(leastwise.sklearn), {"scikit-learn": contestant(linear_model)}


def jobs(folder):
    for size in SIZES:
        frame = synthetic(size)
        given = {"arrays": None, "pandas": frame, "Polars": pl.from_pandas(frame)}
        given |= {"CSV": folder / "grid.csv", "Parquet": folder / "grid.parquet"}
        given["Polars"].write_csv(given["CSV"])
        given["Polars"].write_parquet(given["Parquet"])
        for name, feature in FEATURES.items():
            given["arrays"], training = arrays(feature, frame), arrays(feature, frame[:TRAINING_ROWS])
            contenders = feature.peers if size < SIZES[-1] else feature.peers[: feature.leaders]
            makers = {
                interface: partial(from_python, feature, data, training, contenders, folder)
                for interface, data in given.items()
            }
            makers["shell"] = partial(from_shell, name, given["CSV"], training, contenders, folder)
            if name in ESTIMATOR_FEATURES or feature.task == "save":
                makers["estimators"] = partial(as_estimators, feature, given["arrays"], training, folder)
            for interface, make in makers.items():
                cell = f"{size:,} rows", name, interface
                yield Job(", ".join(cell), *make(), tolerance=feature.tolerance, cell=cell)
