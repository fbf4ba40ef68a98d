"""Tests, diagnostics, notes and prediction options, against their definitions."""

import numpy as np
import pytest

import leastwise as lw
from leastwise.sources import table
from tests.exact import least_squares

RANDOM = np.random.default_rng(3)
A, B, C, NOISE = RANDOM.normal(size=(4, 90))
DATA = {"a": A, "b": B, "c": C, "g": ["St. Ives, North", "x-ray", "A"] * 30, "y": 9 + A + B + NOISE}


def test_a_hypothesis_equals_the_comparison_of_two_fits():
    full, small = lw.fit("y ~ a + b + c", DATA), lw.fit("y ~ I(a + b) + offset(c / 2)", DATA)
    row = full.test("a == b, -2*c + 1 = 0").row(0, named=True)
    assert (row["f"], row["df"]) == (pytest.approx((small.rss - full.rss) / 2 / full.sigma**2, rel=1e-10), 2)


def test_names_with_marks_in_a_hypothesis():
    model = lw.fit("y ~ a + g", DATA, se="HC1")
    assert model.test("g[x-ray]")["p"][0] == pytest.approx(model.table()["p"][3])
    assert model.test("g[St. Ives, North] - g[x-ray] = (Intercept)/2")["estimate"][0] == pytest.approx(
        model.coef @ [-0.5, 0, 1, -1]
    )


@pytest.mark.parametrize(
    "text", ["", "a =", "a * a = 1", "a = 1 = 2", "a, a", "1 = 2", "d = 0", "a / 0", "a a"]
)
def test_bad_hypotheses(text):
    with pytest.raises(lw.LeastwiseError):
        lw.fit("y ~ a", DATA).test(text)


def test_standardized_coefficients():
    z = [(v - v.mean()) / v.std() for v in (A, A * A, DATA["y"])]
    coef, stderr = least_squares(np.column_stack(z[:2]), z[2])
    ours = lw.fit("y ~ a + I(a^2)", DATA).standardized()
    np.testing.assert_allclose(ours["estimate", "stderr"].to_numpy(), np.c_[coef, stderr][1:], rtol=1e-12)


def test_residual_tests_over_several_batches(monkeypatch):
    monkeypatch.setattr(table, "BATCH_ROWS", 1)
    x, z, e = np.random.default_rng(0).normal(size=(3, 20_000))
    y, ones = x + z + e * (1 + x / 50) + x**2 / 50, np.ones(20_000)

    def residuals(target, *columns):
        return target - np.column_stack(columns) @ np.linalg.lstsq(np.column_stack(columns), target)[0]

    e = residuals(y, ones, x, z)
    wider = residuals(y, ones, x, z, (y - e) ** 2, (y - e) ** 3)
    expected = [
        20_000 * (1 - residuals(e**2, ones, x, z).var() / (e**2).var()),
        (np.diff(e) ** 2).sum() / (e @ e),
        20_000 / 6 * (np.mean(e**3) ** 2 / e.var() ** 3 + (np.mean(e**4) / e.var() ** 2 - 3) ** 2 / 4),
        (e @ e - wider @ wider) / 2 / (wider @ wider / 19_995),
    ]
    data = {"x": x, "z": z, "y": y}
    np.testing.assert_allclose(
        lw.fit("y ~ x + z", data).residual_tests(data)["statistic"], expected, rtol=1e-8
    )


@pytest.mark.parametrize(
    ("left", "undo"),
    [
        ("log(y)", np.exp),
        ("log10(y)", lambda v: 10**v),
        ("log(y + 2)", lambda v: np.exp(v) - 2),
        ("sqrt(y)", np.square),
    ],
)
def test_the_response_scale_is_duans_average(left, undo):
    model = lw.fit(f"{left} ~ a", DATA)
    fitted, residuals = model.diagnose(DATA)["fitted", "residual"].to_numpy().T
    np.testing.assert_allclose(
        model.predict(DATA, scale="response"), undo(fitted[:, None] + residuals).mean(axis=1), rtol=1e-12
    )
    upper = model.predict_interval(DATA)["upper"].to_numpy()
    np.testing.assert_allclose(
        model.predict_interval(DATA, scale="response")["upper"], undo(upper), rtol=1e-12
    )


def test_unseen_levels():
    model = lw.fit("y ~ a * g", DATA)
    new = {"a": [2.0] * 4, "g": ["new", *DATA["g"][:3]]}
    missing, average = (model.predict(new, unseen=policy) for policy in ("missing", "average"))
    assert np.isnan(missing).tolist() == [True, False, False, False]
    assert average[0] == pytest.approx(missing[1:].mean())


@pytest.mark.parametrize("formula", ["y ~ a + g", "y ~ a * g", "y ~ I(a > 1) + g", "y ~ a + I(2 * a) + g"])
def test_gaps_and_infinity_in_new_rows(formula):
    model, level = lw.fit(formula, DATA), DATA["g"][0]
    fit = model.predict({"a": [2.0, np.nan, np.nan], "g": [level, level, "unseen"]})
    assert fit[0] == model.predict({"a": [2.0], "g": [level]})[0]
    assert np.isnan(fit[1:]).all()
    with pytest.raises(lw.LeastwiseError, match='row 2, column "a": the value is infinite'):
        model.predict({"a": [2.0, np.inf], "g": [level, level]})


def test_clean_data_gets_no_notes():
    for seed in range(60):
        x, z, e = np.random.default_rng(seed).normal(size=(3, [15, 60, 800][seed % 3]))
        assert lw.fit("y ~ x + I(x^2) + z", {"x": x + 100, "z": z, "y": x + z + e}).notes == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"zip_code": np.arange(90) % 7}, "a code or an ID"),
        ({"g": ["Paris", "paris ", "Lyon"] * 30}, "look alike"),
        ({"c": A + C / 100}, "nearly duplicate"),
        ({"a": np.arange(90.0), "y": np.arange(90) * (1 + np.sign(NOISE) / 9)}, "unequal variance"),
        ({"a": np.append(A[:-1], 30)}, "Row 90 drives"),
    ],
)
def test_notes_name_what_matters(changes, words):
    assert any(words in note for note in lw.fit("y ~ .", DATA | changes).notes)


def test_a_column_can_be_both_a_factor_and_the_weights():
    data = DATA | {"k": [1, 2, 3] * 30}
    assert lw.fit("y ~ factor(k)", data, weights="k").flags(data).null_count() == 90


def test_rows_come_back_in_order_from_many_batches(monkeypatch):
    monkeypatch.setattr(table, "BATCH_ROWS", 1)
    x = np.arange(30_000.0)
    x[::997] = np.nan
    data = {"x": x, "y": 3 + 2 * x}
    model = lw.fit("y ~ x", data)
    np.testing.assert_array_equal(model.predict(data), data["y"])
    np.testing.assert_array_equal(model.diagnose(data)["fitted"], data["y"])
