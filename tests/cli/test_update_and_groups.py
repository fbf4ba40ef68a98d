"""`leastwise update`, and `leastwise fit --by`."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.cli.main import main
from tests.exact import least_squares

ROWS = pl.DataFrame(
    {"store": ["a", "b"] * 4, "x": [1, 2, 3, 5, 8, 13, 21, 34], "y": [2, 1, 4, 4, 9, 7, 20, 18]}
)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.write_csv("all.csv")
    ROWS[:1].write_csv("first.csv")
    ROWS[1:].write_csv("rest.csv")


def estimates(capsys, *arguments):
    capsys.readouterr()
    assert main([*arguments, "--json"]) == 0
    return [row["estimate"] for row in json.loads(capsys.readouterr().out)["coefficients"]]


def test_update_starts_and_resumes(capsys):
    assert main(["update", "state.json", "first.csv", "y ~ x + store"]) == 0
    found = estimates(capsys, "update", "state.json", "rest.csv", "--save", "model.json")
    exact = least_squares(np.column_stack([ROWS["x"], ROWS["store"] == "b"]), ROWS["y"])[0]
    np.testing.assert_allclose([found, lw.load("model.json").coef], [exact, exact], rtol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bad.csv"], "oops"),
        (["rest.csv", "y ~ store"], "started with formula"),
        (["rest.csv", "--forgetting", "0.5"], "started with forgetting"),
        (["rest.csv", "--se", "HC1"], "Robust"),
        (["rest.csv", "--test", "z = 0"], '"z"'),
        (["rest.csv", "--save", "state.json"], "same name"),
    ],
)
def test_a_failed_update_changes_nothing(tmp_path, capsys, arguments, message):
    (tmp_path / "bad.csv").write_text("x,y\n1,2\n2,3\n3,4\noops,5\n")
    assert main(["update", "state.json", "all.csv", "y ~ x"]) == 0
    before = (tmp_path / "state.json").read_bytes()
    assert main(["update", "state.json", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert (tmp_path / "state.json").read_bytes() == before


def test_update_needs_a_formula_or_a_state(capsys):
    assert main(["update", "state.json", "all.csv"]) == 1
    assert "give a formula" in capsys.readouterr().err
    lw.fit("y ~ x", ROWS).save("model.json")
    assert main(["update", "model.json", "all.csv"]) == 1
    assert "finished fit" in capsys.readouterr().err


def test_updates_at_the_same_time_all_count():
    pytest.importorskip("fcntl")
    from leastwise.cli.update import update

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: update("state.json", "all.csv", "y ~ x"), range(8)))
    assert lw.load("state.json").n_rows == 64


def test_fit_by(capsys):
    exact = np.concatenate([least_squares(ROWS["x"][k::2], ROWS["y"][k::2])[0] for k in (0, 1)])
    found = estimates(capsys, "fit", "all.csv", "y ~ .", "--by", "store", "--save", "groups.json")
    np.testing.assert_allclose([found, lw.load("groups.json").coef.ravel()], [exact, exact], rtol=1e-12)
    assert main(["fit", "all.csv", "y ~ x", "--by", "store"]) == 0
    assert "Groups: 2. Rows: 8 used" in capsys.readouterr().out
    assert main(["fit", "all.csv", "y ~ x", "--by", "store", "--se", "HC1"]) == 1


def test_saved_groups_are_shown_and_predicted(capsys):
    found = estimates(capsys, "fit", "all.csv", "y ~ x", "--by", "store", "--save", "groups.json")
    np.testing.assert_allclose(estimates(capsys, "show", "groups.json"), found, rtol=1e-14)
    assert main(["predict", "groups.json", "all.csv", "-o", "out.csv"]) == 0
    lines = np.tile(np.reshape(found, (2, 2)), (4, 1))
    np.testing.assert_allclose(
        pl.read_csv("out.csv")["fit"], lines[:, 0] + lines[:, 1] * ROWS["x"].to_numpy()
    )
