"""A large factor is eliminated, not expanded. That must change no answer."""

import numpy as np
import pytest

import leastwise as lw
from leastwise.design import layout

RANDOM = np.random.default_rng(0)
DATA = {
    **dict(zip("xzy", RANDOM.normal(40, 1, (3, 200)), strict=True)),
    **{name: RANDOM.choice(list(levels), 200) for name, levels in (("big", "abcdefghijkl"), ("g", "pqr"))},
    "firm": RANDOM.integers(30, size=200),
    "w": RANDOM.uniform(1, 3, 200),
}


def numbers(frame):
    return frame.drop("term", strict=False).to_numpy().astype(float)


@pytest.mark.parametrize(
    "formula", ["y ~ x + big + I(x^2) + z * g", "y ~ 0 + big + x", "y ~ big", "y ~ x + z + I(x + z) + big"]
)
@pytest.mark.parametrize(
    "options",
    [{}, {"se": "HC3", "weights": "w"}, {"cluster": "firm"}, {"cluster": ["big", "firm"], "weights": "w"}],
    ids=str,
)
def test_absorbing_changes_nothing(formula, options, monkeypatch):
    expanded = lw.fit(formula, DATA, **options)
    monkeypatch.setattr(layout, "_ABSORBED_LEVELS", 5)
    absorbed = lw.fit(formula, DATA, **options)
    assert absorbed.solution.layout.absorbed is not None
    views = [
        lambda model: np.c_[model.coef, model.stderr],
        lambda model: [model.r2, model.f, model.aic, model.df_resid],
        lambda model: model.cov[:2] if "cluster" not in options else model.cov[0],
        lambda model: model.predict({**DATA, "big": ["new"] * 200}, unseen="average"),
        lambda model: numbers(model.predict_interval(DATA)),
        lambda model: numbers(model.diagnose(DATA)),
        lambda model: numbers(model.anova(1)),
        lambda model: numbers(model.anova(2)),
        lambda model: numbers(model.vif()),
    ]
    for view in views[: None if "0 +" not in formula else 2] + views[3:]:
        np.testing.assert_allclose(view(absorbed), view(expanded), rtol=1e-8, atol=1e-7)


def test_a_hundred_thousand_levels():
    group = np.arange(300_000) % 100_000
    x, y = np.random.default_rng(0).normal(size=(2, 3, 100_000))
    model = lw.fit("y ~ x + factor(group)", {"group": group, "x": x.ravel(), "y": y.ravel()}, cluster="group")
    slope = np.vdot(x - x.mean(axis=0), y) / np.vdot(x - x.mean(axis=0), x)
    levels = (y - slope * x).mean(axis=0)
    np.testing.assert_allclose(
        model.coef, [levels[0], slope, *(levels[1:] - levels[0])], rtol=1e-9, atol=1e-12
    )
    assert "factor(group): 100,000 levels" in str(model)
    assert len(str(model).splitlines()) < 20
