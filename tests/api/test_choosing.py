"""compare, select and score."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

import leastwise as lw

FOLDS = np.arange(80) % 4


def table(seed=0, rows=80):
    """The first level of a has one row."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": random.uniform(1, 4, rows), "z": random.normal(size=rows), "w": random.uniform(1, 2, rows)}
    )
    frame = frame.assign(
        a=random.choice(list("pqr"), rows), b=random.choice(list("st"), rows), k=random.integers(3, size=rows)
    )
    frame.loc[5, "a"] = "a lone one"
    return frame.assign(y=np.exp(frame.x + 0.5 * (frame.a == "q") + 0.2 * random.normal(size=rows)))


def refitted_rmse(formula, frame, folds, scale="formula"):
    squares = np.zeros(len(frame))
    for fold in set(folds):
        model, tested = lw.fit(formula, frame[folds != fold], weights="w"), frame[folds == fold]
        squares[folds == fold] = (tested.y - model.predict(tested, unseen="average", scale=scale)) ** 2
    return np.average(squares, weights=frame.w) ** 0.5


FORMULAS = [
    *(
        "y ~ 1",
        "y ~ x",
        "y ~ a + x",
        "y ~ b * factor(k)",
        "y ~ factor(k) + z + b",
        "y ~ k + x * b",
        "y ~ 0 + a + x",
    ),
    *("y ~ x + I(x^2)", "y ~ I(x^2)", "y ~ x:z + b", "y ~ z + offset(x)", "y ~ x + z + I(x + z)"),
]


@settings(max_examples=12)
@given(st.integers(0, 1000), st.lists(st.sampled_from(FORMULAS), min_size=2, max_size=5, unique=True))
def test_compare_is_a_refit_of_each_fold(seed, formulas):
    frame = table(seed)
    found = lw.compare(formulas, frame, FOLDS, weights="w")
    assert (np.diff(found["rmse"]) > -1e-9).all() and set(found["formula"]) == set(formulas)
    for row in found.iter_rows(named=True):
        model = lw.fit(row["formula"], frame, weights="w")
        assert_allclose(row["rmse"], refitted_rmse(row["formula"], frame, FOLDS), rtol=1e-9)
        assert_allclose(
            [row["aic"], row["bic"], row["parameters"]], [model.aic, model.bic, model.rank], rtol=1e-10
        )


def test_compare_uses_the_rows_that_every_formula_can():
    frame = table()
    frame.loc[::7, "z"] = np.nan
    found, whole = lw.compare(["y ~ 0 + x", "y ~ z"], frame, FOLDS, weights="w"), frame.z.notna().to_numpy()
    assert found["n_rows"].to_list() == [68, 68]
    assert_allclose(found["rmse"][0], refitted_rmse("y ~ 0 + x", frame[whole], FOLDS[whole]), rtol=1e-9)


def test_compare_copes_with_an_absorbed_factor_and_a_nearly_exact_fit():
    frame, folds = table(rows=900), np.arange(900) % 4
    frame["g"] = np.random.default_rng(0).integers(400, size=900)
    frame["y"] = 1e7 * frame.x + frame.z + frame.g % 3
    for row in lw.compare(["y ~ x + factor(g)", "y ~ x"], frame, folds, weights="w").iter_rows(named=True):
        assert_allclose(row["rmse"], refitted_rmse(row["formula"], frame, folds), rtol=1e-7)


def test_left_sides_are_compared_on_the_columns_own_scale():
    frame = table()
    found = lw.compare(["y ~ x", "sqrt(y) ~ x", "log(y) ~ x", "log10(y) ~ x + a"], frame, FOLDS, weights="w")
    for row in found.iter_rows(named=True):
        assert_allclose(row["rmse"], refitted_rmse(row["formula"], frame, FOLDS, "response"), rtol=1e-9)
    assert found["against"].null_count() == 4
    model = lw.fit("log(y) ~ x", frame, weights="w")
    density = stats.lognorm((model.rss / 80 / frame.w) ** 0.5, scale=np.exp(model.predict(frame)))
    aic = found.filter(pl.col("formula") == "log(y) ~ x")["aic"][0]
    assert_allclose(aic, 6 - 2 * density.logpdf(frame.y).sum(), rtol=1e-10)


def test_a_degree_is_chosen_and_each_is_tested_against_the_last():
    frame = table().eval("y = (x - 2) ** 3 + z / 20")
    found = lw.compare([f"y ~ poly(x, {degree})" for degree in range(1, 7)], frame).sort("bic")
    assert found.row(0, named=True)["formula"] == "y ~ poly(x, 3)"
    assert found["against"][0] == "y ~ poly(x, 2)"
    assert_allclose(found["p"][0], lw.fit("y ~ poly(x, 3)", frame).table()["p"][3], rtol=1e-8)
    assert lw.compare(["y ~ x", "y ~ z + a", "y ~ 0 + x + z"], frame)["against"].null_count() == 3


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda frame: lw.compare(["y ~ x", "z ~ x"], frame), "one scale"),
        (lambda frame: lw.compare(["y ~ x", "I(1 / y) ~ x"], frame), "one scale"),
        (lambda frame: lw.compare([], frame), "list of formulas"),
        (lambda frame: lw.compare(frame.to_numpy(), ["y ~ x"]), "list of formulas"),
        (lambda frame: lw.compare(["cbind(y, z) ~ x"], frame), "several targets"),
        (lambda frame: lw.compare(["y ~ x"], frame, 81), "too many for 80"),
        (lambda frame: lw.compare(["y ~ x"], frame.assign(k=np.nan), group="k"), "row 1.*no fold"),
        (lambda frame: lw.select("y ~ x", frame, keep="z"), "not a term"),
        (lambda frame: lw.select("y ~ x", frame, direction="both"), "direction cannot"),
        (lambda frame: lw.select("y ~ x + z + w", frame[:4]), "exactly"),
        (lambda frame: lw.fit("y ~ x", frame).score(frame.assign(y=np.nan)), "no rows to score"),
        (lambda frame: lw.fit("y ~ x", frame).score(frame, level=95), "level"),
    ],
)
def test_bad_input_is_explained(job, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        job(table())


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from(["backward", "forward"]))
def test_selection_is_a_greedy_search_by_refitting(seed, direction):
    frame = table(seed).eval("y = x + 0.2 * k + 0.4 * (b == 's') + w + 0.5 * z")
    frame["c"] = frame.a + frame.b  # which holds both a and b
    terms = ["x", "w", "a", "b", "factor(k)", "c"]
    inside = set(terms if direction == "backward" else [])

    def fitted(chosen):
        return lw.fit("y ~ " + " + ".join(["1", *(term for term in terms if term in chosen)]), frame)

    while True:
        now, moves = fitted(inside), [t for t in terms[::-1] if (t in inside) == (direction == "backward")]
        options = {term: fitted(inside ^ {term}) for term in moves}
        idle = [term for term in moves if options[term].rank == now.rank]
        useful = {
            term: options[term].bic for term in moves if term not in idle and options[term].bic < now.bic
        }
        best = idle[0] if idle and direction == "backward" else min(useful, key=useful.get, default=None)
        if best is None:
            break
        inside ^= {best}
    assert_allclose(
        lw.select("y ~ " + " + ".join(terms), frame, direction=direction).bic, now.bic, rtol=1e-10
    )


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_selection_keeps_what_it_is_told_to_and_the_parts_of_an_interaction(direction):
    frame = table().rename(columns={"w": "a b"}).eval("y = 9 * x * (b == 's') + x + z + sin(99 * x)")
    model = lw.select(
        "y ~ x * b + `a b` + k + offset(z)", frame, direction=direction, keep=["a b"], criterion="bic"
    )
    assert model.formula == "y ~ x + b + `a b` + x:b + offset(z)"


@pytest.mark.parametrize("scale", ["formula", "response"])
def test_score_is_scikit_learns_metrics(scale):
    model, new = lw.fit("log(y) ~ x + b", table(), weights="w"), table(1, 70_000)
    new.loc[::10, "x"] = np.nan
    score, new = model.score(new, level=0.8, scale=scale), new.dropna()
    y, fit = new.y if scale == "response" else np.log(new.y), model.predict(new, scale=scale)
    peers = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [*(peer(y, fit, sample_weight=new.w) for peer in peers), np.average(fit - y, weights=new.w)]
    assert_allclose([score.rmse, score["mae"], score.r2, score.bias], expected, rtol=1e-9)
    bounds = model.predict_interval(new, level=0.8, scale=scale).to_numpy()
    assert_allclose(score.coverage, ((bounds[:, 1] <= y) & (y <= bounds[:, 2])).mean())
    assert (dict(score)["n_rows"], score.n_dropped) == (63_000, 7000)


def test_score_on_arrays_and_without_intervals():
    model = lw.fit([0, 1, 2, 3], [0, 2, 4, 6], penalty=lw.ridge(1.0))  # which halves the slope
    score = model.score([1.5, 3.5], [4, 8])
    assert_allclose([score.rmse, score.mae, score.r2, score.bias], [5**0.5, 2, -0.25, -2])
    assert np.isnan(score.coverage)


@pytest.mark.reference
def test_a_lasso_on_ames_predicts_rows_held_out(reference, tmp_path):
    header, *lines = (reference / "real" / "AmesHousing.txt").read_text().splitlines(keepends=True)
    (train := tmp_path / "train.txt").write_text(
        header + "".join(line for k, line in enumerate(lines) if k % 5)
    )
    (test := tmp_path / "test.txt").write_text(header + "".join(lines[::5]))
    model = lw.fit("log(SalePrice) ~ . - Order - PID", train, missing="fill", penalty=lw.lasso("cv"))
    small = lw.fit("log(SalePrice) ~ `Gr Liv Area` + `Overall Qual` + `Year Built`", train)
    score = model.score(test, unseen="average")
    assert score.n_rows == 586 and score.r2 > 0.85 and score.rmse < small.score(test).rmse
    assert 20 < np.count_nonzero(model.coef) < len(model.coef) * 0.7
