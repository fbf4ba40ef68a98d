"""Two worker processes on this machine give the one-machine answer."""

import json
import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import leastwise as lw
from leastwise.cli.main import main
from tests.exact import assert_promise, least_squares


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def frame():
    random, rows = np.random.default_rng(0), np.arange(600)
    x, z = 1e6 + random.normal(size=600), random.normal(size=600)
    city = np.where(rows > 500, "Arles", random.choice(["Lyon", "Nice"], 600))  # the first level comes last
    y = np.exp((x - 1e6) / 3 + z / 5 + random.normal(size=600) / 4)
    return pd.DataFrame(
        {
            "x": x,
            "z": np.where(rows % 50 == 7, np.nan, z),
            "city": city,
            "firm": rows % 23,
            "w": 1 + rows % 3,
            "y": y,
        }
    )


def partitioned(frame):
    """With empty partitions at the start and in the middle."""
    return dd.from_map(
        lambda span: frame.iloc[span], [slice(0, 0), slice(0, 250), slice(250, 250), slice(250, 600)]
    )


def assert_same(ours, theirs, rtol=1e-10):
    assert (ours.names, ours.n_rows, ours.n_dropped) == (theirs.names, theirs.n_rows, theirs.n_dropped)
    np.testing.assert_allclose(ours.coef, theirs.coef, rtol=rtol)
    np.testing.assert_allclose(ours.stderr, theirs.stderr, rtol=rtol)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ .", {}),
        ("log(y) ~ x + I(x^2) + ns(z, df=3) + city", {"weights": "w", "se": "HC3"}),
        ("y ~ x * city + z", {"cluster": "firm", "missing": "fill"}),
        ("y ~ x + z", {"weights": np.arange(600.0)}),
    ],
)
def test_frames(client, frame, formula, options):
    assert_same(
        lw.fit(formula, partitioned(frame), client=client, **options), lw.fit(formula, frame, **options)
    )


def test_cross_validation_uses_the_same_folds(client, frame):
    ours, theirs = (
        lw.fit("y ~ x + z + city", data, penalty=lw.lasso("cv"), **more)
        for data, more in ((partitioned(frame), {"client": client}), (frame, {}))
    )
    np.testing.assert_allclose(*(model.path[:, :3] for model in (ours, theirs)), rtol=1e-6)
    np.testing.assert_allclose(ours.coef, theirs.coef, rtol=1e-6)


def test_arrays_in_both_tiers_and_matrix_free(client):
    random = np.random.default_rng(1)
    X, y = random.normal(size=(60, 3)), random.normal(size=60)
    lazy_y = da.from_array(y, 7)
    model = lw.fit(da.from_array(X, (25, 2)), lazy_y, solver="cg", client=client)
    np.testing.assert_allclose(model.coef, least_squares(X, y)[0], rtol=1e-6)
    X[:, 2] = X[:, 0] + 1e-8 * X[:, 2]
    assert_promise(lw.fit(da.from_array(X, (25, 2)), lazy_y, client=client), *least_squares(X, y))


def test_predictions_are_lazy(frame):
    model = lw.fit("y ~ x + z + city", frame)
    lazy = model.predict(partitioned(frame.rename(columns={"x": "X"})))
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(lazy.compute(), model.predict(frame), rtol=1e-13)
    X = frame[["x", "w"]].to_numpy()
    model = lw.fit(X, frame["y"])
    np.testing.assert_allclose(model.predict(da.from_array(X, 100)).compute(), model.predict(X), rtol=1e-13)
    lazy = model.predict(partitioned(pd.DataFrame(X)))
    np.testing.assert_allclose(lazy.compute(), model.predict(X), rtol=1e-13)


def test_files_through_the_shell(client, frame, tmp_path, capsys):
    for k in range(3):
        frame[200 * k : 200 * k + 200].to_parquet(tmp_path / f"{k}.parquet")
    assert (
        main(
            [
                "fit",
                str(tmp_path / "*.parquet"),
                "y ~ x + city",
                "--json",
                "--scheduler",
                client.scheduler.address,
            ]
        )
        == 0
    )
    estimates = [row["estimate"] for row in json.loads(capsys.readouterr().out)["coefficients"]]
    np.testing.assert_allclose(estimates, lw.fit("y ~ x + city", frame).coef, rtol=1e-10)


def test_an_error_on_a_worker_names_its_place(client, frame):
    with pytest.raises(lw.LeastwiseError, match=r"partition 3, row 2.*infinite"):
        lw.fit(
            "y ~ x",
            partitioned(frame.assign(x=np.where(frame.index == 251, np.inf, frame["x"]))),
            client=client,
        )


def test_a_worker_that_dies_in_mid_fit(client, frame, tmp_path):
    marker, parent = tmp_path / "died", os.getpid()

    def partition(start):
        if start == 400 and os.getpid() != parent and not marker.exists():
            marker.touch()
            os._exit(1)
        return frame.iloc[start : start + 100]

    model = lw.fit("y ~ x + z + city", dd.from_map(partition, range(0, 600, 100)), client=client)
    assert marker.exists()
    assert_same(model, lw.fit("y ~ x + z + city", frame))
