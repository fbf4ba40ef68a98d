"""The 38 fits that R's lm, sandwich and car give for the public data."""

import json

import numpy as np
import pytest

import leastwise as lw
from tests.conftest import REFERENCE

pytestmark = pytest.mark.reference
ANSWERS = REFERENCE / "r-answers.json"
CASES = json.loads(ANSWERS.read_text()) if ANSWERS.exists() else [{"name": "absent"}]


def floats(values):
    return np.array(values, float)


def close(ours, theirs, rtol=1e-9):
    np.testing.assert_allclose(floats(ours), floats(theirs), rtol=rtol)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_every_field(case, reference):
    data = lw.read(reference / case["file"], na=["NA"])
    model = lw.fit(case["formula"], data, **case["options"])
    coef, stderr = floats(case["coef"]), floats(case["stderr"])
    np.testing.assert_array_equal(np.isnan(model.coef), np.isnan(coef))
    assert np.nanmax(abs(model.coef - coef) / np.maximum(abs(coef), stderr)) < 1e-9
    close(model.stderr, stderr)
    close(np.sqrt(model.cov.diagonal()), stderr)
    for name in ("n_rows", "df_resid", "sigma", "r2", "adj_r2", "f", "aic", "bic", "wald_f", "n_clusters"):
        if name in case:
            close(getattr(model, name), case[name])
    if "n_clusters" in case and "wald_f" not in case:
        assert np.isnan(model.wald_f)
    for kind, name in ((1, "anova_sequential"), (2, "anova_type2")):
        for column in ("df", "sum_sq", "f") if name in case else ():
            close(model.anova(kind)[column], case[name][column])
        if name in case:
            close(model.anova(kind)["p"], case[name]["p"], rtol=1e-6)  # a tail of 1e-300 magnifies F's error
    for column in ("vif", "df") if "vif" in case else ():
        close(model.vif()[column], case["vif"][column])
    if "intervals" in case:
        for kind in ("confidence", "prediction"):
            ours = model.predict_interval(data, kind).head(3)
            close(ours["fit"], case["intervals"]["fit"])
            close(ours["lower"], case["intervals"][kind]["lower"])
            close(ours["upper"], case["intervals"][kind]["upper"])
    for column in ("leverage", "cooks_distance", "studentized") if "influence" in case else ():
        close(model.diagnose(data)[column].head(5), case["influence"][column])
