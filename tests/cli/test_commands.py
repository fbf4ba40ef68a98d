import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from leastwise.cli.main import main
from tests.exact import least_squares


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with houses.csv, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return main(list(map(str, words))), *capsys.readouterr()

    (tmp_path / "houses.csv").write_text(run("example")[1])
    return run


def test_json_has_the_table_and_the_scalars(shell):
    answer = json.loads(
        shell("fit", "houses.csv", "price ~ size + age + I(size - age)", "--json", "--vif")[1]
    )
    data = pl.read_csv("houses.csv")
    coef, stderr = least_squares(data["size", "age"].to_numpy(), data["price"].to_numpy())
    rows = answer["coefficients"]
    np.testing.assert_allclose(
        [[row["estimate"], row["stderr"]] for row in rows[:3]], np.c_[coef, stderr], rtol=1e-11
    )
    assert rows[3] == {
        "term": "I(size - age)",
        **dict.fromkeys(["estimate", "stderr", "t", "p", "lower", "upper"]),
    }
    assert (answer["n_rows"], answer["aliased"], len(answer["vif"])) == (240, ["I(size - age)"], 2)


def test_predict_keeps_rows_and_writes_both_scales(shell, tmp_path):
    summary = shell("fit", "houses.csv", "log(price) ~ size + city", "--save", "m.json")[1]
    assert shell("show", "m.json")[1] == summary
    (tmp_path / "new.csv").write_text("fit,City,size\n007,Paris,80\nb,Lyon,\nc,Lyon,9000\n")
    status, _, errors = shell("predict", "m.json", "new.csv", "--interval", "prediction", "-o", "out.csv")
    out = pl.read_csv("out.csv", schema_overrides={"fit": pl.String})
    assert (status, out["fit"].to_list(), out["fit_2"].is_null().to_list()) == (
        0,
        ["007", "b", "c"],
        [False, True, False],
    )
    assert out["lower_response"][0] == pytest.approx(np.exp(out["lower"][0]))
    assert out["flag"].to_list() == [None, "a value is missing", "size is outside the training range"]
    assert "2 of the rows are flagged" in errors


def test_the_spellings_of_missing_hold_at_prediction(shell, tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n1,2\n2,4.5\n3,6\n-999,1\n")
    shell("fit", "d.csv", "y ~ x", "--na=-999", "--save", "m.json")
    assert shell("predict", "m.json", "d.csv")[1].splitlines()[-1] == "-999,1,,a value is missing"


def test_diagnose_and_further_tables(shell):
    words = [
        "--anova",
        2,
        "--standardized",
        "--test",
        "size = age",
        "--cluster",
        "city,bedrooms",
        "--save",
        "m.json",
    ]
    output = shell("fit", "houses.csv", "price ~ size + age + garden + city + bedrooms", *words)[1]
    assert all(text in output for text in ("Residuals", "size = age", "city (3 clusters) and bedrooms"))
    assert max(map(len, output.splitlines())) <= 80
    assert "Durbin-Watson" in shell("diagnose", "m.json", "houses.csv", "-o", "rows.parquet")[1]
    assert pl.read_parquet("rows.parquet")["leverage"].sum() == pytest.approx(7)


def test_libsvm_files(shell, tmp_path):
    (tmp_path / "a.svm").write_text("3 0:1\n4 1:1\n6 0:1 1:1\n1 2:0\n2 2:1\n")
    (tmp_path / "b.svm").write_text("0 1:2\n")
    shell("fit", "a.svm", "--save", "m.json")
    assert float(shell("predict", "m.json", "b.svm")[1].splitlines()[1].strip(",")) == pytest.approx(7)
    score = json.loads(shell("score", "m.json", "b.svm", "--json")[1])
    assert (score["n_rows"], score["bias"]) == (1, pytest.approx(7))
    assert shell("diagnose", "m.json", "a.svm", "-o", "d.csv")[0] == 0
    assert pl.read_csv("d.csv")["fitted"].to_list() == pytest.approx([3, 4, 6, 1, 2])
    assert shell("report", "m.json", "a.svm", "-o", "r.html")[0] == 0
    assert shell("fit", "a.svm", "--plot", "fit.png")[0] == 0


def test_a_saved_model_is_reported_with_rows_or_without(shell, tmp_path):
    shell("fit", "houses.csv", "log(price) ~ size + city", "--save", "m.json", "--report", "fitted.html")
    assert shell("report", "m.json", "houses.csv", "-o", "saved.html") == (0, "", "")
    assert (tmp_path / "saved.html").read_text() == (tmp_path / "fitted.html").read_text()
    assert shell("report", "m.json", "-o", "bare.html")[0] == 0
    assert "city[Paris]" in (tmp_path / "bare.html").read_text()
    assert "log(price); --scale response" in shell("score", "m.json", "houses.csv")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["report", "m.json", "houses.csv"], "-o report.html"),
        (["report", "m.json", "-o", "m.json"], "also an input"),
        (["predict", "m.json"], "after the saved model"),
        (["predict", "houses.csv", "m.json"], "saved model first"),
        (["score", "m.json", "houses.csv", "price ~ age"], "its own formula"),
        (["score", "m.json", "houses.csv", "--nonsense"], "leastwise score --help"),
        (["fit", "houses.csv", "price ~ age", "--save=-"], "Name a file"),
        (["fit", "houses.csv", "price ~ age", "--save", "m.json", "--plot", "fit.gif"], ".png"),
    ],
)
def test_a_slip_around_a_saved_model_is_explained_and_writes_nothing(shell, tmp_path, words, message):
    shell("fit", "houses.csv", "price ~ size", "--save", "m.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, output, errors = shell(*words)
    assert status and not output and message in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "houses.csv", "price ~ sise"], 'Did you mean "size"'),
        (["fit", "houses.csv", "price ~ size +"], "character 15"),
        (["fit", "houses.csv", "price ~ log(age)"], "houses.csv line"),
        (["fit", "houses.csv"], "--target"),
        (["fit", "nowhere.csv", "y ~ x"], "nowhere.csv"),
        (["fit", "houses.csv", "price ~ size", "--se", "HC9"], "HC3"),
        (["fit", "houses.csv", "price ~ size", "--report", "houses.csv"], "also an input"),
        (["predict", "houses.csv", "houses.csv"], "not a saved model"),
    ],
)
def test_bad_input_is_one_error_and_spares_the_old_output(shell, tmp_path, words, message):
    (tmp_path / "old.csv").write_text("precious")
    status, output, errors = shell(*words, "--save" if words[0] == "fit" else "-o", "old.csv")
    assert status and not output and errors.startswith("error: ") and message in errors
    assert (tmp_path / "old.csv").read_text() == "precious"


def test_names_cannot_reach_the_terminal_as_escapes(shell, tmp_path):
    (tmp_path / "d.csv").write_text("y,g\n1,a\n2,b\x1b[2J\n3,a\n5,b\x1b[2J\n")
    output = shell("fit", "d.csv", "y ~ g")[1]
    assert "\x1b" not in output and "g[b\\x1b[2J]" in output


def test_small_jobs_load_no_heavy_library(shell):
    script = """
import sys, leastwise as lw
lw.fit([[1, 2], [2, 1], [3, 5], [4, 4]], [1, 2, 2, 5]).stderr
assert not {"polars", "scipy", "numba"} & set(sys.modules)
from leastwise.cli.main import main
main(["fit", "houses.csv", "--target", "price"])
assert not {"numba", "matplotlib", "scipy.stats", "pandas"} & set(sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""


def test_a_closed_pipe_ends_quietly(shell, tmp_path):
    (tmp_path / "big.csv").write_text("size\n" + "100\n" * 50_000)
    shell("fit", "houses.csv", "price ~ size", "--save", "m.json")
    command = [sys.executable, "-m", "leastwise", "predict", "m.json", "big.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.reference
def test_king_county(shell, reference):
    formula = "log(price) ~ sqft_living + sqft_above + sqft_basement + I(yr_built^2) + factor(zipcode)"
    assert (
        "sqft_basement = sqft_living − sqft_above"
        in shell("fit", reference / "real/kc_house_data.csv", formula)[1]
    )


@pytest.mark.reference
def test_rows_lost_on_ames_are_explained(shell, reference):
    words = "fit", reference / "real/AmesHousing.txt", "--target", "SalePrice"
    output = shell(*words)[1]
    assert all(text in output for text in ("661 dropped", "Lot Frontage 490", "fill"))
    assert '"Pool QC" (2,917)' in shell(*words, "--na", "NA")[2]
    assert "2,930 used, 0 dropped" in shell(*words, "--na", "NA", "--missing", "fill")[1]
