import re

import pytest

import leastwise as lw

# y = 1 + 2x with residuals (1, −1, −1, 1): sigma² = 2, so the slope's variance is 2/5.
DATA = {"x": [0, 1, 2, 3], "y": [2, 2, 4, 8], "g": ["a", "b", "a", "b"]}


def cells(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def test_one_model_in_markdown():
    head, rule, _, slope = cells(lw.fit("y ~ x", DATA).to_markdown())
    assert head == ["term", "estimate", "stderr", "t", "p", "2.5%", "97.5%"]
    assert all(re.fullmatch(r":-+|-+:", cell) for cell in rule)
    assert slope[:4] == ["x", "2", "0.6325", "3.16"]


def test_models_side_by_side_line_up_by_term():
    models = [lw.fit("y ~ x", DATA), lw.fit("y ~ g", DATA)]
    rows = {name: others for name, *others in cells(lw.to_markdown(*models))}
    assert rows["x"] == ["2 (0.6325)", ""]
    assert rows["g[b]"] == ["", "2 (3.162)"]
    assert rows["R²"] == ["0.8333", "0.1667"]
    assert lw.to_markdown(models) == lw.to_markdown(*models)
    lines = lw.to_latex(*models).splitlines()
    assert lines[0] == r"\begin{tabular}{lrr}"
    assert lines[lines.index(r"x & $2$ &  \\") + 1] == r" & $(0.6325)$ &  \\"


def test_names_stay_text():
    name = r"[a](b)|<i>*_$\input{c}%&#"
    model = lw.fit("y ~ .", {name: DATA["x"], "y": DATA["y"]})
    assert cells(model.to_markdown())[3][0] == r"[a]\(b)\|&lt;i>\*\_\$\\input{c}%&#"
    assert r"{}[a](b)\textbar{}$<$i$>$*\_\$\textbackslash{}input\{c\}\%\&\# & $2$" in model.to_latex()


def test_a_line_break_in_the_formula_stays_in_the_comment():
    after = lw.fit("y ~\n x", DATA).to_latex().partition("\\end{tabular}\n")[2]
    assert all(line.startswith("% ") for line in after.splitlines())


def test_latex_has_powers_of_ten():
    assert r"$2 \times 10^{-9}$" in lw.fit("y ~ I(x * 1e9)", DATA).to_latex()


def test_a_large_factor_is_one_line():
    data = {"g": [f"s{i % 150}" for i in range(450)], "y": [i % 7 for i in range(450)]}
    rows = cells(lw.to_markdown(lw.fit("y ~ g", data), lw.fit("y ~ 1", data)))
    assert ["Not listed", "g", ""] in rows and len(rows) < 12


@pytest.mark.parametrize("given", [(), ("model.json",), (3,)])
def test_other_things_are_refused(given):
    with pytest.raises(lw.LeastwiseError, match="fitted model"):
        lw.to_markdown(*given)
