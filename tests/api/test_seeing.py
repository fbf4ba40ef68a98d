import io
import re
import subprocess
import sys
from html import unescape
from importlib.resources import files

import matplotlib
import numpy as np
import pytest
import scipy.sparse
from matplotlib.figure import Figure

import leastwise as lw
from leastwise.api.seeing import save_plot

HOUSES = str(files("leastwise") / "examples" / "houses.csv")
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(1, 9, (80, 3))
Y = X @ [1, 2, 0] + RANDOM.normal(size=80)
DATA = {
    "x": X[:, 0],
    "z": X[:, 1],
    "y": Y,
    "g": RANDOM.choice(["a", "b"], 80),
    "n": RANDOM.integers(0, 4, 80),
}
DATA |= {"day": np.datetime64("2024-01-01") + np.arange(80), "flag": X[:, 2] > 5, "huge": Y * 1e200}
DATA |= {"gap": np.where(X[:, 2] > 8, np.nan, X[:, 0])}


@pytest.fixture(scope="module")
def houses():
    return lw.fit("price ~ size + age + city", HOUSES)


@pytest.fixture
def written(tmp_path):
    def write(model, *data, **options):
        model.report(tmp_path / "report.html", *data, **options)
        return (tmp_path / "report.html").read_text("utf-8")

    return write


def words(page):
    return " ".join(unescape(re.sub(r"(?s)<style>.*?</style>|<svg.*?</svg>|<[^>]*>", "", page)).split())


def points(axes):
    return np.asarray(axes.collections[0].get_offsets()).T


def test_one_feature_is_drawn_with_its_line_and_bands():
    (axes,) = lw.fit("y ~ x", DATA).plot(DATA).axes
    np.testing.assert_allclose(points(axes), [X[:, 0], Y])
    grid, line = axes.lines[0].get_data()
    np.testing.assert_allclose(line, np.polyval(np.polyfit(X[:, 0], Y, 1), grid))
    assert [text.get_text() for text in axes.get_legend().get_texts()] == [
        "Fit",
        "95% confidence",
        "95% prediction",
    ]


def test_a_logarithm_is_drawn_in_the_units_of_the_data():
    (axes,) = lw.fit("log(y) ~ x", DATA).plot(DATA).axes
    assert axes.get_yscale() == "log"
    np.testing.assert_allclose(points(axes)[1], Y)


def test_several_inputs_get_a_panel_each(houses):
    assert [axes.get_xlabel() for axes in houses.plot(HOUSES).axes] == ["size", "city", "age"]


def test_the_diagnostic_plots_draw_the_textbook_quantities():
    model, design = lw.fit(X, Y), np.column_stack([np.ones(80), X])
    hat = design @ np.linalg.pinv(design)
    fitted, e, h = hat @ Y, Y - hat @ Y, hat.diagonal()
    studentized = e / np.sqrt((e @ e - e**2 / (1 - h)) / 75 * (1 - h))
    expected = {
        "residuals": [fitted, e],
        "scale_location": [fitted, np.sqrt(abs(studentized))],
        "leverage": [h, studentized],
        "predicted": [fitted, Y],
    }
    for kind, values in expected.items():
        np.testing.assert_allclose(points(model.plot(X, Y, kind=kind).axes[0]), values, atol=1e-9)
    quantiles, scores = points(model.plot(X, Y, kind="qq").axes[0])
    assert (np.argsort(quantiles) == np.argsort(scores)).all()
    np.testing.assert_allclose(model.plot().axes[0].lines[1].get_xdata(), np.linalg.lstsq(design, Y)[0][1:])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {}),
        ("huge ~ x - 1", {}),
        ("log(y) ~ ns(x, 3) * g", {"se": "HC3"}),
        ("y ~ x + I(2 * x) + day + flag", {"weights": "n"}),
        ("sqrt(y) ~ gap:z", {"weights": "n", "weight_kind": "frequency", "missing": "fill"}),
        ("y ~ x + g", {"solver": "gd"}),
        ("y ~ x * g", {"penalty": lw.lasso("cv")}),
    ],
)
def test_every_sort_of_model_is_drawn_after_loading(formula, options, written, tmp_path):
    lw.fit(formula, DATA, **options).save(tmp_path / "model.json")
    model = lw.load(tmp_path / "model.json")
    page = written(model, DATA)
    assert page.count("<svg") >= 4 and "not just the ones" not in page
    assert not re.search(r"\b(nan|inf)\b", words(page))
    assert isinstance(model.plot(DATA), Figure) and isinstance(model.plot(), Figure)


@pytest.mark.parametrize(
    "data", [([1, 2], [3, 5]), (X[:2], Y[:2]), (scipy.sparse.csr_array(X[:, :1]), 2 * X[:, 0])]
)
def test_exact_fits_have_nothing_to_check(data, written):
    assert "fits these rows exactly" in written(lw.fit(*data), *data)


def test_effects_are_in_words_and_in_the_units_of_the_data(written):
    size, city = np.arange(50.0, 150), np.resize(["Lyon", "Paris"], 100)
    data = {"size": size, "city": city, "price": 2000 * size - 5000 * (city == "Paris")}
    text = words(written(lw.fit("price ~ size + city", data), data))
    assert "For each extra 10 in size, price is 20,000 higher." in text
    assert "For “Paris”, price is 5,000 lower than for “Lyon”." in text
    assert "+ 2,000 × size − 5,000 × city[Paris]" in text
    data["price"] = size**2 * 1.25 ** (city == "Paris")
    text = words(written(lw.fit("log10(price) ~ log(size) + city", data)))
    assert "For each 10% more size, price is 21% higher." in text
    assert "For “Paris”, price is 25% higher than for “Lyon”." in text
    assert "made without the data" in text


def test_faults_come_with_advice_and_lost_rows_are_counted(written):
    data = DATA | {"gap": np.where(np.arange(80) == 11, 40, DATA["gap"])}
    data["y"] = np.where(np.arange(80) == 11, -500, Y)
    text, lost = words(written(lw.fit("y ~ gap", data), data)), np.isnan(data["gap"]).sum()
    assert re.search(
        r"Row 12 sways the fit\.[^A-Z]*The largest Cook's distance is [\d,.]+ What to do\.", text
    )
    assert f"{lost} more rows had a missing value" in text and f"Missing values: gap {lost}." in text


def test_other_rows_are_said_to_be_other(written):
    model, later = lw.fit(X[:40], Y[:40]), (X[40:], Y[40:])
    assert "not just the ones" in written(model, *later)
    with pytest.raises(lw.LeastwiseError, match="rows that the model was fitted on"):
        model.plot(*later, kind="leverage")


def test_a_large_table_with_a_large_factor_makes_a_small_report(written):
    random = np.random.default_rng(1)
    data = {f"x{j}": random.normal(size=200_000) for j in range(9)}
    data |= {
        "y": sum(data.values()) + random.normal(size=200_000),
        "shop": (np.arange(200_000) % 100_000).astype(str),
    }
    page = written(lw.fit("y ~ .", data), data)
    assert len(page.encode()) < 1_000_000
    assert "3,000 random rows of 200,000" in page and "Of 100,000 levels" in page


def test_names_are_never_read_as_mathematics():
    data = {r"$\frac{$": X[:, 0], "g": np.resize(["_$^$", "b"], 80), "$y^$": Y}
    model = lw.fit(r"`$y^$` ~ `$\\frac{$` * g", data)
    for kind in ("effects", "coefficients", "predicted"):
        model.plot(data, kind=kind).savefig(io.BytesIO(), format="svg")
    legends = [axes.get_legend() for axes in model.plot(data).axes]
    assert "_$^$" in [text.get_text() for legend in legends for text in legend.get_texts()]


def test_matplotlib_settings_are_left_alone_and_do_not_reach_the_report(written):
    model = lw.fit("y ~ x", DATA)
    plain = written(model, DATA)
    with matplotlib.rc_context({"text.color": "red", "svg.fonttype": "path", "font.size": 30}):
        before = repr(matplotlib.rcParams)
        assert written(model, DATA) == plain
        model.plot(DATA)
        assert repr(matplotlib.rcParams) == before


def test_matplotlib_is_imported_only_to_draw_and_pyplot_never():
    script = (
        "import sys, leastwise as lw; m = lw.fit([1, 2, 3], [1, 3, 4]); m._repr_html_(); m.to_latex()\n"
        "assert 'matplotlib' not in sys.modules\n"
        "assert m.plot([1, 2, 3], [1, 3, 4])._repr_png_().startswith(b'\\x89PNG')\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_plots_are_saved_by_suffix(suffix, start, tmp_path):
    save_plot(lw.fit("y ~ x", DATA), path := tmp_path / f"fit.{suffix}", DATA)
    assert path.read_bytes().startswith(start)


def test_solvers_bring_their_own_plots(written):
    descent = lw.fit("y ~ x", DATA, solver=lw.GradientDescent(learning_rate=0.1, steps=5))
    assert [axes.get_xlabel() for axes in descent.plot().axes] == ["steps", "(Intercept), scaled"]
    text = words(written(descent, DATA))
    assert "had not converged" in text and "The cost at each step" in text and "contours" in text
    lasso = lw.fit("y ~ x + z", DATA, penalty=lw.lasso("cv"))
    assert lasso.plot().axes[-1].get_xscale() == "log"
    assert "each strength of the penalty" in written(lasso, DATA)
    assert "Set to zero by the penalty: x3." in words(written(lw.fit(X, Y, penalty=lw.lasso(0.5))))


def test_mistakes_are_explained_and_leave_files_alone(houses, tmp_path):
    (old := tmp_path / "old.html").write_text("kept")
    unseen = {"price": [1], "size": [1], "age": [1], "city": ["Oslo"]}
    mistakes = {
        "Choose from": lambda: houses.plot(HOUSES, kind="pie"),
        "pass the data": lambda: houses.plot(kind="qq"),
        'kind="qq"': lambda: houses.plot("qq"),
        "took no steps": lambda: houses.plot(kind="cost"),
        "The file comes first": lambda: houses.report(DATA, "fit.html"),
        "End the name in .html": lambda: houses.report(tmp_path / "houses.csv"),
        "End the name in .png": lambda: save_plot(houses, tmp_path / "fit.bmp", HOUSES),
        "Cannot write": lambda: houses.report(tmp_path / "absent" / "fit.html"),
        "No row can be drawn": lambda: houses.report(old, unseen),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(lw.LeastwiseError, match=message):
            mistake()
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "kept"
