import numpy as np
import pytest
from scipy.special import ndtri

import leastwise as lw
from leastwise.api.seeing import sample_of
from leastwise.model.concerns import typical_error
from leastwise.model.patterns import normal_quantiles, patterns, standardised, trend


def looked_at(x, y, **options):
    model = lw.fit(x, y, **options)
    return model, sample_of(model, x, y, options.get("weights"))


def faults(x, y, **options):
    found = patterns(*looked_at(x, y, **options))
    return [name for name in ("bend", "spread", "tails") if getattr(found, name).matters]


@pytest.mark.parametrize("rows", [20, 100, 5000])
def test_clean_data_seldom_raises_a_concern(rows):
    random = np.random.default_rng(rows)
    raised = [faults(x := random.normal(size=rows), x + random.normal(size=rows)) for _ in range(50)]
    assert sum(map(bool, raised)) <= 1


def test_each_fault_is_found_alone():
    random = np.random.default_rng(0)
    x, noise = random.uniform(1, 3, 1000), random.normal(size=1000)
    assert faults(x, 2 * x**2 + noise) == ["bend"]
    assert faults(x, 5 * x + x * noise) == ["spread"]
    assert faults(x, 5 * x + x * noise, weights=x**-2) == []
    assert faults(x, 5 * x + random.exponential(size=1000)) == ["tails"]


def test_an_exact_fit_has_no_patterns():
    x = np.linspace(0, 1, 50)
    assert patterns(*looked_at(x, 0.1 + x / 3)) is None


def test_a_sample_keeps_the_true_quantiles_of_the_tails():
    random = np.random.default_rng(0)
    model, sample = looked_at(x := random.normal(size=50_000), x + random.normal(size=50_000))
    scores = standardised(model, sample)
    quantiles = normal_quantiles(sample, scores)
    np.testing.assert_allclose(quantiles[np.argsort(scores)[:20]], ndtri((np.arange(20) + 0.5) / 50_000))
    assert np.nanmedian(abs(quantiles - scores)) < 0.05


def test_a_trend_reproduces_a_line():
    _, sample = looked_at(x := np.linspace(0, 5, 200), np.sin(x))
    grid, smooth = trend(sample, x, 1 + 2 * x)
    np.testing.assert_allclose(smooth, 1 + 2 * grid, atol=1e-4)


@pytest.mark.parametrize("unit", [1, 1e200])
def test_the_typical_error_is_the_root_mean_square(unit):
    model = lw.fit([0, 0, 1, 1], np.array([-3, 3, -3, 3]) * unit, weights=[50] * 4)
    assert typical_error(model) == pytest.approx(3 * unit)


@pytest.mark.parametrize(("lift", "drives"), [(2.5, False), (4.5, False), (12.0, True)])
def test_the_summary_and_the_report_name_the_same_driving_row(tmp_path, lift, drives):
    """The last row's Cook's distance is about 0.4, 1.2 and 4.5, and the limit is 1 + 50 / 58."""
    x = np.append(np.linspace(-1, 1, 59), 2.4)
    data = {"x": x, "y": x + np.append(np.resize([1.0, -1.0], 59), lift)}
    model = lw.fit("y ~ x", data)
    model.report(tmp_path / "r.html", data)
    assert any("Row 60 drives" in note for note in model.notes) == drives
    assert ("Row 60 sways" in (tmp_path / "r.html").read_text()) == drives


@pytest.mark.parametrize(("middle", "noise", "exact"), [(1e9, 0, True), (0, 0, True), (0, 1e-8, False)])
def test_rounding_is_no_fault_in_the_summary_or_the_report(middle, noise, exact):
    x = np.append(np.arange(199.0), 5000) / 7
    data = {"x": x, "y": middle + x / 3 + noise * x * np.resize([1, -1], 200)}
    model = lw.fit("y ~ x", data)
    assert (model.notes == []) == (patterns(model, sample_of(model, data)) is None) == exact
