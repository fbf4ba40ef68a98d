"""Whatever is typed as a formula, the answer is a model or a LeastwiseError."""

import datetime
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import spell

RANDOM = np.random.default_rng(0)
DATA = {
    **dict(zip(["y", "x", "a b"], RANDOM.uniform(1, 2, (3, 24)), strict=True)),
    "n": [None, *range(-3, 20)],
    "g": list("pqr") * 8,
    "t": [True, False] * 12,
    "d": [datetime.datetime(2024, 1 + k % 12, 1 + k, k) for k in range(24)],
}
FUNCTIONS = [
    "I",
    "log",
    "sqrt",
    "exp",
    "poly",
    "ns",
    "bs",
    "scale",
    "center",
    "factor",
    "C",
    "relevel",
    "lump",
    "offset",
    "year",
    "weekday",
    "pmin",
    "c",
    "cbind",
    "Treatment",
]
KEYWORDS = [
    "",
    "",
    "",
    "df=",
    "raw=",
    "knots=",
    "degree=",
    "ref=",
    "min=",
    "center=",
    "intercept=",
    "Boundary.knots=",
]
OPERATORS = [*"++++-*/:^<&|", "**", "==", "%in%"]
leaves = st.sampled_from(
    ["x", "x", "y", "`a b`", "n", "g", "t", "d", ".", "0", "1", "2", "3", "1.5", "1e300", '"p"', "TRUE"]
)


def grown(inner):
    arguments = st.lists(st.tuples(st.sampled_from(KEYWORDS), inner).map("".join), max_size=2)
    return st.one_of(
        st.tuples(inner, st.sampled_from(OPERATORS), inner).map(" ".join),
        st.tuples(st.sampled_from(["(%s)", "-%s", "!%s", "[%s]"]), inner).map(lambda pair: pair[0] % pair[1]),
        st.builds(
            lambda name, first, rest: f"{name}({', '.join([first, *rest])})",
            st.sampled_from(FUNCTIONS),
            inner,
            arguments,
        ),
    )


expressions = st.recursive(leaves, grown, max_leaves=6)


def model_or_refusal(formula, missing="drop"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lw.LeastwiseWarning)
        try:
            model = lw.fit(formula, DATA, missing=missing)
            assert len(model.names) == len(model.coef) and str(model)
            assert len(model.predict(DATA)) == 24
        except lw.LeastwiseError as error:
            assert str(error).strip()


@settings(max_examples=600)
@given(st.just("y") | expressions, expressions, st.sampled_from(["drop", "fill"]))
def test_formulas_from_the_grammar(left, right, missing):
    model_or_refusal(f"{left} ~ {right}", missing)


@settings(max_examples=200)
@given(st.text('xyg~+-*:^()`"\\,=. 1e%\né', max_size=12))
def test_any_text(text):
    model_or_refusal(f"y ~ {text}")


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ relevel(x * C(3), 1)",
        "y ~ x^3 - x",
        "lump(1.5)^t ~ x",
        "y ~ scale(d, 1e300)",
        "n + 1e300 ~ x",
        "y ~ pmax(x, 1e300)",
        "y ~ I(x > 1e300^2)",
    ],
)
def test_odd_corners(formula):
    model_or_refusal(formula)


@given(expressions)
def test_the_spelling_parses_back(text):
    try:
        node = parse_expression(text)
    except lw.LeastwiseError:
        return
    assert parse_expression(spell(node)) == node


@pytest.mark.parametrize(
    "right",
    [
        "(" * 5000 + "x" + ")" * 5000,
        "x + " * 60_000 + "x",
        "*".join(f"I(x + {k})" for k in range(40)),
        "poly(x, 100000)",
    ],
    ids=["nesting", "length", "terms", "degree"],
)
def test_limits(right):
    with pytest.raises(lw.LeastwiseError, match=r"limit|nested|1 to 100"):
        lw.fit(f"y ~ {right}", DATA)
