import numpy as np
import pytest
from scipy.stats import t

import leastwise as lw
from leastwise.api.seeing import sample_of
from leastwise.model.effects import effect_of
from leastwise.model.inputs import inputs_of
from leastwise.model.probe import Probe

X = np.arange(1.0, 102)
NOISE = ((7 * X + 3) % 11 - 5) / 8
G = np.resize(["a", "b", "c"], 101)


def effect(formula, data, rows=True, **options):
    model = lw.fit(formula, data, **options)
    return effect_of(model, inputs_of(model)[0], Probe(model, sample_of(model, data)) if rows else None)


@pytest.mark.parametrize("rows", [True, False])
@pytest.mark.parametrize(("scale", "step"), [(1, 10), (1000, 10_000), (0.001, 0.01)])
def test_a_slope_is_quoted_for_a_round_step(rows, scale, step):
    found = effect("y ~ x", {"x": X * scale, "y": 3 * X}, rows)
    assert (found.form, found.end, found.changes[0].estimate) == (
        "step",
        pytest.approx(step),
        pytest.approx(30),
    )


@pytest.mark.parametrize("function", ["log", "log2", "log10"])
def test_a_logarithm_is_quoted_for_ten_percent(function):
    found = effect(f"y ~ {function}(x)", {"x": X, "y": 5 * np.log(X)})
    assert (found.form, found.changes[0].estimate) == ("ratio", pytest.approx(5 * np.log(1.1)))


def test_dates_and_switches():
    found = effect("y ~ day", {"day": np.datetime64("2020-01-01") + 10 * np.arange(101), "y": X})
    assert (found.end, found.changes[0].estimate) == (365, pytest.approx(36.5))
    assert effect("y ~ x", {"x": X % 2, "y": NOISE}).form == "switch"


def test_a_curve_is_quoted_across_the_middle_half_with_its_peak():
    y = NOISE - (X - 40) ** 2 / 100
    found, design = effect("y ~ poly(x, 2)", {"x": X, "y": y}), np.vander(X, 3)
    theta, (rss,), *_ = np.linalg.lstsq(design, y)
    contrast = design[75] - design[25]
    stderr = np.sqrt(rss / 98 * contrast @ np.linalg.solve(design.T @ design, contrast))
    assert (found.form, found.start, found.end, found.bends) == ("span", 26, 76, True)
    assert found.changes[0].estimate == pytest.approx(contrast @ theta)
    assert found.changes[0].margin == pytest.approx(t.ppf(0.975, 98) * stderr)
    assert found.turn == ("highest", pytest.approx(40, abs=1))
    assert effect("y ~ poly(x, 2)", {"x": X, "y": y}, rows=False).form == "unknown"


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ g - 1", 'y ~ I(g == "b") + I(g == "c")'])
def test_levels_are_compared_with_the_first_however_they_are_coded(formula):
    y = NOISE + 2 * (G == "c")
    groups = [y[level == G] for level in "abc"]
    variance = sum(len(group) * group.var() for group in groups) / 98
    found = effect(formula, {"g": G, "y": y})
    assert (found.start, [change.level for change in found.changes]) == ("a", ["b", "c"])
    for change, group in zip(found.changes, groups[1:], strict=True):
        assert change.estimate == pytest.approx(group.mean() - groups[0].mean())
        assert change.margin == pytest.approx(
            t.ppf(0.975, 98) * np.sqrt(variance * (1 / len(group) + 1 / 34))
        )
    assert [change.unclear for change in found.changes] == [True, False]


def test_a_rare_first_level_gives_way_to_the_most_common():
    g = np.array(["a", *["b"] * 30, *["c"] * 70])
    data, (b, c) = {"g": g, "y": NOISE}, (NOISE[1:31], NOISE[31:])
    found, variance = effect("y ~ g", data), (30 * b.var() + 70 * c.var()) / 98
    assert (found.start, [(each.level, each.rows) for each in found.changes]) == ("c", [("a", 1), ("b", 30)])
    assert found.changes[0].estimate == pytest.approx(NOISE[0] - c.mean())
    assert found.changes[1].margin == pytest.approx(t.ppf(0.975, 98) * np.sqrt(variance * (1 / 30 + 1 / 70)))
    assert effect('y ~ relevel(g, "a")', data).start == "a"


def test_levels_that_are_the_clusters_get_no_interval():
    found = effect("y ~ g + x", {"g": G, "x": X, "y": NOISE}, cluster="g")
    assert np.isnan([change.margin for change in found.changes]).all()


def test_an_offset_of_the_same_column_counts():
    found = effect("y ~ x + offset(x)", {"x": X, "y": 3 * X})
    assert (found.changes[0].estimate, found.bends) == (pytest.approx(3 * 50), False)
