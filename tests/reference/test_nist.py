"""NIST's Statistical Reference Datasets, against their certified values."""

import re
from fractions import Fraction

import numpy as np
import pytest

import leastwise as lw

pytestmark = pytest.mark.reference
LINEAR = {
    "Norris": "x1",
    "Pontius": "x1 + I(x1^2)",
    "NoInt1": "x1 - 1",
    "NoInt2": "0 + x1",
    "Filip": "poly(x1, 10, raw=TRUE)",
    "Longley": ".",
    **{f"Wampler{k}": "poly(x1, 5, raw=TRUE)" for k in range(1, 6)},
}
ANOVA = ["SiRstv", "AtmWtAg", *(f"SmLs0{k}" for k in range(1, 10))]


def read(path):
    lines = path.read_text().splitlines()
    return "\n".join(lines[:60]), np.array([line.split() for line in lines[60:] if line.strip()], float)


@pytest.mark.parametrize("name", LINEAR)
def test_linear_sets_have_13_digits(name, reference):
    header, table = read(reference / "nist" / f"{name}.dat")
    coef, stderr = np.array(re.findall(r"^\s*B\d+\s+(\S+)\s+(\S+)", header, re.MULTILINE), float).T
    data = {"y": table[:, 0], **{f"x{j}": table[:, j] for j in range(1, table.shape[1])}}
    model = lw.fit(f"y ~ {LINEAR[name]}", data)
    np.testing.assert_allclose(model.coef, coef, rtol=1e-13)
    np.testing.assert_allclose(model.stderr[stderr > 0], stderr[stderr > 0], rtol=1e-12)
    assert (model.stderr[stderr == 0] < 1e-13).all()


@pytest.mark.parametrize("name", ANOVA)
def test_anova_sets_match_exact_arithmetic_on_the_stored_floats(name, reference):
    header, table = read(reference / "nist-anova" / f"{name}.dat")
    groups = [[Fraction(y) for y in table[table[:, 0] == g, 1]] for g in np.unique(table[:, 0])]
    by_group = sum(sum(group) ** 2 / len(group) for group in groups)
    between = by_group - sum(map(sum, groups)) ** 2 / len(table)
    within = sum(y * y for group in groups for y in group) - by_group
    ours = lw.fit("y ~ factor(g)", {"g": table[:, 0], "y": table[:, 1]}).anova()
    np.testing.assert_allclose(ours["sum_sq"], [float(between), float(within)], rtol=1e-12)
    if name < "SmLs07":
        certified = float(re.search(r"^Between.*\s(\S+)\s*$", header, re.MULTILINE)[1])
        assert ours["f"][0] == pytest.approx(certified, rel=1e-9)
