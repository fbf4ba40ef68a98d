"""New rows are read as a model's own were."""

from datetime import date, timedelta

import numpy as np
import pytest

import leastwise as lw

DAYS = [date(2024, 1, 1) + timedelta(17 * n) for n in range(12)]
SIZES = "x;y\n1.000,5;2001\n2.000;4000\n3.500,5;7001\n900;1800\n"  # y = 2x


@pytest.fixture(params=["fit", "accumulator"])
def trained(request, save, tmp_path):
    def train(formula, text, **options):
        data = lw.read(save(text, "old.csv"), **options)
        model = lw.fit(formula, data) if request.param == "fit" else lw.Accumulator(formula).add(data).fit()
        model.save(tmp_path / "model.json")
        return lw.load(tmp_path / "model.json")

    return train


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_decimal_comma_decides_only_what_is_open(trained, save, options):
    model = trained("y ~ x", SIZES, **options)
    for text, x in [
        ("x\n1.250\n", 1250),
        ("X\n1.250\n", 1250),
        ("x\n1.25\n", 1.25),
        ("x,z\n1.250,a\n", 1.25),
    ]:
        np.testing.assert_allclose(model.predict(save(text)), [2 * x])
    np.testing.assert_allclose(model.predict(lw.read(save("x\n1.250\n"), decimal=".")), [2.5])


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("form", ["%m.%d.%Y", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y"])
def test_the_order_of_day_and_month(trained, save, form, given):
    text = "t,y\n" + "".join(f"{day:{form}},{(day - DAYS[0]).days}\n" for day in DAYS)
    model = trained("y ~ t", text, date_format=form if given else None)
    for cell in f"{date(2024, 1, 5):{form}}", "2024-01-05":
        np.testing.assert_allclose(model.predict(save(f"t,z\n{cell},a\n")), [4])


def test_dotted_dates_in_a_later_file_follow_the_first(save):
    first = save("t,y\n01.01.2024,0\n01.21.2024,20\n", "a.csv")
    model = lw.fit("y ~ t", [first, save("t,y\n01.05.2024,4\n02.01.2024,31\n", "b.csv")])
    np.testing.assert_allclose(model.coef[1], 1)


def test_merged_labels(save):
    rows = "g,y\n" + "Paris,1\nPARIS,1\nRome,5\nrome,5\n" * 3 + "Oslo,9\nBern,9\n"
    model = lw.fit("y ~ lump(g, 2)", lw.read(save(rows, "old.csv"), label_case="merge"))
    np.testing.assert_allclose(model.predict(save("g,z\nParis,0\nROME,0\nKiev,0\n")), [1, 5, 9])
