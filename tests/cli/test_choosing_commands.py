import json

import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from tests.cli.test_commands import shell  # noqa: F401


@pytest.fixture
def run(request):
    return request.getfixturevalue("shell")


@pytest.mark.parametrize(
    ("flags", "penalty"),
    [
        ("--ridge 0.5 --no-standardize", lw.ridge(0.5, standardize=False)),
        ("--ridge loo", lw.ridge("loo")),
        (
            "--lasso 900,9000 --folds 3 --rule 1se --time age",
            lw.lasso([900, 9000], folds=3, rule="1se", time="age"),
        ),
        ("--ridge cv --folds 3 --seed 4", lw.ridge("cv", folds=3, seed=4)),
        (
            "--elastic-net 1 --l1-ratio 0.9 --penalty-factor size=0",
            lw.elastic_net(1, 0.9, factors={"size": 0}),
        ),
        (
            "--lower -100 --upper city[Paris]=5 --upper size=9",
            lw.bounded(-100, {"city[Paris]": 5, "size": 9}),
        ),
    ],
)
def test_flags_make_the_same_penalty(run, flags, penalty):
    answer = json.loads(run("fit", "houses.csv", "price ~ .", "--json", *flags.split())[1])
    model = lw.fit("price ~ .", "houses.csv", penalty=penalty)
    assert_allclose([row["estimate"] for row in answer["coefficients"]], model.coef)
    assert answer["penalty"]["strength"] == model.penalty.strength
    assert model.path is None or answer["path"][0]["rmse"] == model.path["rmse"][0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ridge -1", "zero or more"),
        ("--ridge 1 --lasso 1", "only one of"),
        ("--lasso cv --folds 500", "too many"),
        ("--folds 5", "need a penalty"),
        ("--lasso 1 --l1-ratio 0.5", "goes with"),
        ("--lower 1 --upper 0", "cross"),
        ("--lower size", "TERM=NUMBER"),
    ],
)
def test_bad_flags_are_explained(run, flags, message):
    status, _, errors = run("fit", "houses.csv", "price ~ .", *flags.split())
    assert status == 1 and message in errors


def test_compare_select_and_score(run):
    formulas = "price ~ size", "price ~ size + city"
    rows = json.loads(run("compare", "houses.csv", *formulas, "--folds", 5, "--seed", 2, "--json")[1])
    assert [row["rmse"] for row in rows] == lw.compare(formulas, "houses.csv", 5, seed=2)["rmse"].to_list()
    assert "price ~ size + city against price ~ size: F" in run("compare", "houses.csv", *formulas)[1]
    assert (
        'dropped "size:age"'
        in run("select", "houses.csv", "price ~ size * age + city", "--save", "m.json")[1]
    )
    assert json.loads(run("score", "m.json", "houses.csv", "--json")[1]) == dict(
        lw.load("m.json").score("houses.csv")
    )
    assert "95% prediction interval" in run("score", "m.json", "houses.csv")[1]
