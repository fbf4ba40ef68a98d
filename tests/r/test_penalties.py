"""Against R's glmnet, anova and step. penalties.R makes the answers."""

import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import leastwise as lw

ANSWERS = json.loads(Path(__file__).with_name("penalties.json").read_text())
HOUSES = pl.read_csv(files("leastwise").joinpath("examples/houses.csv").read_bytes())
ROWS = np.arange(1, len(HOUSES) + 1)
WEIGHTS, FORMULA = 1 + ROWS % 4, "price ~ size + bedrooms + age"


@pytest.mark.parametrize("case", ANSWERS["glmnet"])
def test_coefficients_are_glmnets(case):
    options = {name: case[name] for name in ("strength", "l1_ratio", "standardize", "factors", "lower")}
    model = lw.fit(
        FORMULA, HOUSES, weights=WEIGHTS, intercept=case["intercept"], penalty=lw.elastic_net(**options)
    )
    assert_allclose(model.coef, case["coef"], rtol=1e-6)


@pytest.mark.parametrize("rule", ["min", "1se"])
def test_cross_validation_is_glmnets(rule):
    answer = ANSWERS["cv"]
    model = lw.fit(
        FORMULA, HOUSES, weights=WEIGHTS, penalty=lw.lasso(answer["strengths"], folds=ROWS % 7, rule=rule)
    )
    assert_allclose(model.solution.path.errors.mean, answer["mean"], rtol=1e-6)
    assert_allclose(model.solution.path.errors.stderr, answer["stderr"], rtol=1e-6)
    assert_allclose(model.penalty.strength, answer[rule], rtol=1e-12)


def test_nested_formulas_get_rs_test_and_criteria():
    formulas = ["price ~ poly(size, 2) + city * age", "price ~ size + city"]
    table, answer = lw.compare(formulas[::-1], HOUSES, weights=WEIGHTS), ANSWERS["nested"]
    assert table["formula"].to_list() == formulas
    assert table["against"].to_list() == [formulas[1], None]
    assert_allclose([table["f"][0], table["p"][0]], [answer["f"], answer["p"]], rtol=1e-9)
    assert_allclose([table["aic"], table["bic"]], [answer["aic"], answer["bic"]], rtol=1e-12)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_selection_is_steps(direction, criterion):
    scope = "price ~ (size + age + bedrooms + city + garden)^2 + I(size^2)"
    model = lw.select(scope, HOUSES, direction=direction, criterion=criterion, weights=WEIGHTS)
    ours, theirs = model.formula.partition(" ~ ")[2].split(" + "), ANSWERS["steps"][direction][criterion]
    assert {frozenset(term.split(":")) for term in ours} == {frozenset(term.split(":")) for term in theirs}
