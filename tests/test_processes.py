"""Processes that are killed while they write, and workers that take and return models."""

import multiprocessing
import signal
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import leastwise as lw
from leastwise.cli.main import main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")

# The child stops once its output is written but not yet in place, says so, and waits to be killed.
STALL = """
import os, sys, time
def stall(descriptor):
    print("stalled", file=sys.stderr, flush=True)
    for _ in range(6000):
        time.sleep(0.01)
os.fsync = stall
"""
SHELL = STALL + "from leastwise.cli.main import main; sys.exit(main())"
PYTHON = STALL + "import leastwise as lw; lw.fit([1, 2, 4], [3, 5, 8]).save('model.json')"
FIT = ["fit", "houses.csv", "price ~ age"]
WRITERS = {
    "save": [PYTHON],
    "fit --save": [SHELL, *FIT, "--save", "model.json"],
    "fit --save, a new file": [SHELL, *FIT, "--save", "new.json"],
    "fit --report": [SHELL, *FIT, "--report", "old.html"],
    "predict -o": [SHELL, "predict", "model.json", "houses.csv", "-o", "old.csv"],
    "update": [SHELL, "update", "state.json", "houses.csv"],
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("houses.csv").write_bytes((files("leastwise") / "examples" / "houses.csv").read_bytes())
    assert main(["update", "state.json", "houses.csv", "price ~ size", "--save", "model.json"]) == 0
    for name in ("old.html", "old.csv"):
        Path(name).write_text("precious")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_kill_leaves_the_earlier_files_whole(folder, writer, name):
    before, number = contents(folder), getattr(signal, name)
    with subprocess.Popen([sys.executable, "-c", *WRITERS[writer]], stderr=subprocess.PIPE) as child:
        try:
            assert b"stalled\n" in child.stderr
            assert contents(folder).keys() - before.keys()  # the draft
        finally:
            child.send_signal(number)
        assert b"Traceback" not in child.stderr.read()
    after, unwinds = contents(folder), name == "SIGTERM" and writer != "save"
    assert child.returncode == (128 + number if unwinds else -number)
    assert {file: data for file, data in after.items() if unwinds or not file.startswith(".")} == before
    assert main(["update", "state.json", "houses.csv"]) == 0  # no lock is left held
    assert lw.load("state.json").n_rows == 480


def fit_beside(model, data):
    own = lw.fit(model.formula, data, se="HC3")
    own.predict(data)  # so that what it has cached travels too
    return own, model.predict(data), str(model)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_workers_take_and_return_models(method):
    x, noise = np.random.default_rng(0).normal(size=(2, 90))
    data = {"x": x, "g": ["a", "b", "c"] * 30, "y": np.exp(x + noise)}
    model = lw.fit("log(y) ~ ns(x, 3) + g", data, se="HC3")
    expected = model.predict(data)
    with multiprocessing.get_context(method).Pool(1) as pool:
        returned, predicted, text = pool.apply_async(fit_beside, (model, data)).get(timeout=120)
    assert np.array_equal(predicted, expected) and np.array_equal(returned.predict(data), expected)
    assert np.array_equal(returned.stderr, model.stderr) and text == str(model) == str(returned)
