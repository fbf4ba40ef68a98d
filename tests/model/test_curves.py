"""Expected values come from the textbook's formulas on an explicit design matrix."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import t

import leastwise as lw
from leastwise.api.seeing import sample_of
from leastwise.model.curves import curve_of
from leastwise.model.inputs import inputs_of, ranking
from leastwise.model.probe import Probe


def synthetic(seed=0, rows=61):
    random = np.random.default_rng(seed)
    x, z, g = random.uniform(1, 9, rows), random.normal(size=rows), np.resize(["a", "b", "b", "c"], rows)
    y = 3 * x - x**2 / 4 + z + (g == "b") + random.normal(size=rows)
    return {"x": x, "z": z, "g": g, "y": y, "w": random.uniform(0.5, 2, rows)}


def curve(model, name, *data):
    return curve_of(
        Probe(model, sample_of(model, *data)), next(i for i in inputs_of(model) if i.name == name)
    )


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from(["classical", "HC0"]))
def test_a_curve_its_band_and_its_partial_residuals(seed, se):
    data = synthetic(seed)
    x, z, g, y, w = data.values()
    X = np.column_stack([x**0, x, x**2, z, g == "b", g == "c"])
    bread = np.linalg.inv(X.T * w @ X)
    theta = bread @ (X.T * w @ y)
    e, df = y - X @ theta, len(y) - 6
    cov = bread * (w @ e**2) / df if se == "classical" else bread @ (X.T * (w * e) ** 2 @ X) @ bread

    def held(x):
        others = [np.median(z), *np.average(X[:, 4:], axis=0, weights=w)]
        return np.column_stack([x**0, x, x**2, np.tile(others, (len(x), 1))])

    found = curve(lw.fit("y ~ x + I(x^2) + z + g", data, weights="w", se=se), "x", data)
    (line,), grid = found.lines, held(found.grid)
    margin = t.ppf(0.975, df) * np.sqrt(((grid @ cov) * grid).sum(axis=1))
    np.testing.assert_allclose(line.fit, grid @ theta, atol=1e-8)
    np.testing.assert_allclose(line.confidence, [line.fit - margin, line.fit + margin], atol=1e-8)
    np.testing.assert_allclose(found.y, held(x) @ theta + e, atol=1e-8)
    assert line.prediction is None


def test_one_input_shows_the_data_and_a_prediction_band():
    x, y = (data := synthetic())["x"], data["y"]
    found, fitted = curve(lw.fit(x, y), "x1", x, y), np.poly1d(np.polyfit(x, y, 1))
    leverage = 1 / 61 + (found.grid - x.mean()) ** 2 / (61 * x.var())
    margin = t.ppf(0.975, 59) * np.sqrt(((y - fitted(x)) ** 2).sum() / 59 * (1 + leverage))
    np.testing.assert_allclose([found.x, found.y], [x, y])
    np.testing.assert_allclose(found.lines[0].prediction[1], fitted(found.grid) + margin)


def test_an_interaction_has_a_line_for_each_level():
    data = synthetic()
    found = curve(lw.fit("y ~ x * g", data), "x", data)
    assert [line.setting for line in found.lines] == [{"g": level} for level in "abc"]
    for line in found.lines:
        own = data["g"] == line.setting["g"]
        np.testing.assert_allclose(
            line.fit, np.polyval(np.polyfit(data["x"][own], data["y"][own], 1), found.grid)
        )
    np.testing.assert_allclose(found.y, data["y"])


def test_many_levels_are_put_in_order_of_effect():
    random = np.random.default_rng(1)
    codes = np.arange(1200) % 400
    data = {"g": codes.astype(str), "y": random.normal(size=1200)}
    found, means = curve(lw.fit("y ~ g", data), "g", data), np.bincount(codes, data["y"]) / 3
    assert found.grid.tolist() == np.argsort(means).astype(str).tolist()
    np.testing.assert_allclose(found.lines[0].fit, np.sort(means), atol=1e-12)


def test_an_input_that_cannot_move_alone_has_no_curve():
    data = synthetic()
    data["cost"] = data["x"] - data["w"] / 10
    assert curve(lw.fit("y ~ log(x - cost)", data), "x", data) is None


@pytest.mark.parametrize("arrays", [False, True])
def test_inputs_are_ranked_whatever_their_units(arrays):
    X = np.random.default_rng(0).normal(size=(200, 3)) * [1e-6, 1e6, 1]
    y = X @ [1e6, 9e-6, 3]
    data = (X, y) if arrays else ({"x1": X[:, 0], "x2": X[:, 1], "x3": X[:, 2], "y": y},)
    model = lw.fit(*data) if arrays else lw.fit("y ~ .", *data)
    found = ranking(model, Probe(model, sample_of(model, *data)))
    assert [each.name for each in found.strongest] == ["x2", "x3", "x1"]
