import json

import pytest

from leastwise.cli.main import main


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.csv").write_text("x,y\n1,1\n2,2\n3,3\n")

    def ran(command, flags):
        status = main([command, "line.csv", "y ~ x", *flags.split()])
        output = capsys.readouterr()
        return output.err if status else json.loads(output.out) if "--json" in flags else output.out

    return ran


def test_one_step_by_hand(run):
    fit = run("fit", "--learning-rate 0.1 --steps 1 --scaling none --start -1,0 --json")
    assert [row["estimate"] for row in fit["coefficients"]] == pytest.approx([-1 + 0.3, 2 / 3])
    assert fit["history"]["cost"][0] == pytest.approx(29 / 6)
    assert (fit["solver"], fit["converged"], fit["coefficients"][0]["p"]) == ("gd", False, None)


@pytest.mark.parametrize("solver", ["gd", "sgd", "cg"])
def test_each_solver(run, solver):
    fit = run("fit", f"--solver {solver} --seed 3 --json")
    assert fit["solver"] == solver
    assert [row["estimate"] for row in fit["coefficients"]] == pytest.approx([0, 1], abs=1e-7)


def test_rates(run, tmp_path):
    sweep = run("rates", "--no-intercept --scaling none --rates 0.001,0.1,1 --json --plot rates.png")
    assert [row["verdict"] for row in sweep["rates"]] == ["slow", "converges", "diverges"]
    assert sweep["largest_stable_rate"] == pytest.approx(3 / 7)
    assert (tmp_path / "rates.png").read_bytes().startswith(b"\x89PNG")
    assert "The largest stable rate is 2." in run("rates", "")


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        ("fit", "--learning-rate 3", "largest stable rate is 2."),
        ("fit", "--solver cg --steps 3", "--steps is for descent"),
        ("fit", "--start a,b", "--start takes numbers"),
        ("rates", "--rates 0", "above 0"),
        ("rates", "--plot line.csv", "also an input"),
    ],
)
def test_errors(run, command, flags, message):
    assert message in run(command, flags)
