import numpy as np
import pyarrow as pa
import pytest

import leastwise as lw
from tests.exact import least_squares

X, Z, NOISE = np.random.default_rng(3).normal(size=(3, 60))
LEVELS = np.arange(60) % 3
DATA = {"x": X, "z": Z, "a b": np.array(["p", "q", "r"])[LEVELS], "w": 1.0 + LEVELS, "y": X**2 + Z + NOISE}


@pytest.mark.parametrize(("name", "ours"), [("params", "coef"), ("coef_", "coef"), ("resid", "diagnose")])
def test_the_names_of_other_libraries_lead_to_ours(name, ours):
    model = lw.fit(X, Z)
    with pytest.raises(AttributeError, match=f"Use {ours}"):
        getattr(model, name)
    assert not hasattr(model, "nonsense")


@pytest.mark.parametrize(
    ("term", "columns"), [("poly(x,2,raw=TRUE)", [1, 2]), ("a b", [3, 4]), ("`a b`", [3, 4])]
)
def test_a_whole_term_is_tested(term, columns):
    """By the rise in RSS when its columns are removed."""
    full = np.column_stack([Z, X, X * X, LEVELS == 1, LEVELS == 2])

    def rss(matrix):
        coef = np.array(least_squares(matrix, DATA["y"])[0])
        return ((DATA["y"] - coef[0] - matrix @ coef[1:]) ** 2).sum()

    found = lw.fit("y ~ z + poly(x, 2, raw=TRUE) + `a b`", DATA).test(term).row(0, named=True)
    assert (found["df"], found["df_resid"]) == (2, 54)
    assert found["f"] == pytest.approx((rss(np.delete(full, columns, 1)) / rss(full) - 1) * 27, rel=1e-10)


def test_a_test_of_a_term_passes_over_its_aliased_columns():
    model = lw.fit("y ~ w + `a b`", DATA, se="HC1")
    assert model.aliased == ["a b[r]"]
    assert model.test("a b").drop("hypothesis").equals(model.test("a b[q] = 0").drop("hypothesis"))


def test_a_stream_that_opens_once_is_scored_with_weights_and_predicted_for_several_targets():
    weighted, several = lw.fit("y ~ x", DATA, weights="w"), lw.fit("cbind(y, z) ~ x", DATA)
    assert weighted.score(pa.table(DATA).to_reader()) == weighted.score(DATA)
    assert np.array_equal(several.predict(pa.table(DATA).to_reader()), several.predict(DATA))


@pytest.mark.parametrize("rows", [slice(30, 50), slice(30, 60)])
def test_tests_on_residuals_warn_of_rows_that_were_not_fitted(rows):
    model = lw.fit("y ~ x", {name: values[:30] for name, values in DATA.items()})
    with pytest.warns(lw.LeastwiseWarning, match="use score"):
        model.residual_tests({name: values[rows] for name, values in DATA.items()})


@pytest.mark.parametrize(("term", "noted"), [("day", True), ("factor(day)", False)])
def test_dates_held_as_text_get_a_note(term, noted):
    days = [f"2024-01-{day:02}" for day in range(1, 31)] * 2
    assert ("dates as text" in " ".join(lw.fit(f"y ~ {term}", DATA | {"day": days}).notes)) == noted


def test_calls_in_the_manner_of_r_are_redirected():
    model = lw.fit("y ~ x", DATA)
    with pytest.raises(lw.LeastwiseError, match="use compare"):
        model.anova(model)
    with pytest.raises(lw.LeastwiseError, match=r"model\.formula"):
        lw.compare([model, model], DATA)
    with pytest.raises(lw.LeastwiseError, match='kind="qq"'):
        model.plot(DATA, "qq")


@pytest.mark.parametrize(
    ("keep", "formula"),
    [(None, "y ~ z"), ("`a b`", "y ~ z + `a b`"), (["ns(w,df=1)"], "y ~ z + ns(w, df = 1)")],
)
def test_terms_are_kept_as_the_formula_wrote_them(keep, formula):
    data = DATA | {"w": np.arange(60.0) // 3, "y": Z + np.repeat([0.1, -0.1, -0.1, 0.1], 15)}
    assert lw.select("y ~ z + `a b` + ns(w,df=1)", data, keep=keep).formula == formula


@pytest.mark.parametrize("path", [None, 3, "a\0b"])
def test_save_needs_a_path(path):
    with pytest.raises(lw.LeastwiseError, match="path of a file"):
        lw.fit(X, Z).save(path)


def test_a_sweep_is_indexed_by_rate():
    with pytest.raises(lw.LeastwiseError, match=r'Choose from "0\.1"'):
        lw.textbook.sweep_learning_rates(X, Z, [0.1])[0]
