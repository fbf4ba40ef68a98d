"""Random formulas on a synthetic table, against R's lm. make.py and answers.R made the answers."""

import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leastwise as lw

FOLDER = Path(os.environ.get("LEASTWISE_R_ANSWERS", Path(__file__).parent))
DATA = pl.read_csv(FOLDER / "synthetic.csv")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer["case"]["formula"])
def test_agrees_with_lm(answer):
    model = lw.fit(data=DATA, **answer["case"])
    coef, stderr = np.array(answer["coef"], float), np.array(answer["stderr"], float)
    np.testing.assert_array_equal(np.isnan(model.coef), np.isnan(coef))
    assert not (abs(model.coef - coef) > 1e-8 * np.fmax(abs(coef), stderr)).any()
    if not (model.meat and model.meat.exact_rows):  # sandwich has no answer for a row of leverage 1
        np.testing.assert_allclose(model.stderr, stderr, rtol=1e-7)
    assert (model.df_resid, model.aic) == (answer["df_resid"], pytest.approx(answer["aic"], rel=1e-10))
    np.testing.assert_allclose(model.anova()["sum_sq"], answer["sum_sq"], rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(model.predict(DATA.head(2)), answer["fitted"], rtol=1e-9, atol=1e-10)
