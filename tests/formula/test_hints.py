import pytest

import leastwise as lw


@pytest.mark.parametrize(
    ("term", "hint"),
    [
        ('Q("x")', "backticks"),
        ("cr(x, 4)", r"write ns\(x, 4\)"),
        ("ifelse(x > 1, 1, 0)", r"I\(x > 0\)"),
        ("splines::ns(x, 2)", "leave out the package"),
    ],
)
def test_habits_from_patsy_and_r_get_the_spelling_here(term, hint):
    with pytest.raises(lw.LeastwiseError, match=hint):
        lw.fit(f"y ~ {term}", {"x": [1, 2, 3], "y": [1, 2, 4]})
