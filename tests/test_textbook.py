import numpy as np
import pytest

import leastwise as lw
from leastwise import textbook

HOUSES = np.array([[2104, 5, 1, 45], [1416, 3, 2, 40], [1534, 3, 2, 30], [852, 2, 1, 36]])
PRICES = [460, 232, 315, 178]
LINE = [1, 2, 3]


def test_competing_hypotheses():
    thetas = np.array([[-40, 200, -150], [0.25, 0.1, 0.4]])
    for given in thetas, thetas.T:
        predictions = textbook.hypothesis(given, HOUSES[:, 0])
        assert predictions.shape == (4, 3)
        np.testing.assert_allclose(predictions[0], [486, 410.4, 691.6])


def test_the_cost_of_a_line_through_the_origin():
    expected = [0, 3.5 / 6, 14 / 6]
    assert [textbook.cost(slope, LINE, LINE, intercept=False) for slope in (1, 0.5, 0)] == pytest.approx(
        expected
    )
    assert textbook.cost([[1, 0.5, 0]], LINE, LINE, intercept=False) == pytest.approx(expected)
    assert textbook.cost_surface(LINE, LINE, [1, 0.5, 0], intercept=False).cost == pytest.approx(expected)


def test_four_houses():
    gradient = textbook.gradient(np.zeros(5), HOUSES, PRICES)
    assert gradient.tolist() == [-296.25, -482804.5, -1074.25, -433, -11459.5]
    expected = [188.40031942, 0.3866255, -56.13824955, -92.9672536, -3.73781915]
    np.testing.assert_allclose(textbook.normal_equation(HOUSES, PRICES), expected, atol=1e-8)


def test_whole_numbers_do_not_wrap():
    X = np.array([200, 100], np.uint8)
    assert textbook.cost([0, 2], X, X[::-1]) == 300**2 / 4


@pytest.mark.reference
def test_the_course(reference):
    x, y = np.loadtxt(reference / "course/ex1data1.txt", delimiter=",").T
    np.testing.assert_allclose(textbook.normal_equation(x, y), [-3.89578088, 1.19303364], atol=1e-8)
    surface = textbook.cost_surface(x, y, [0, -1, 5], [0, 2])
    assert surface.cost.shape == (3, 2)
    np.testing.assert_allclose(surface.cost.diagonal(), [32.072733877, 54.242455082], atol=1e-9)
    sweep = textbook.sweep_learning_rates(x, y, steps=5000, scaling=None)
    assert [trial.verdict for trial in sweep] == ["slow", "slow", "converges", *["diverges"] * 4]
    assert sweep.largest_stable_rate == pytest.approx(0.024324, abs=5e-7)
    assert sweep[0.01].history.cost[1500] == pytest.approx(4.483388257, abs=1e-9)


def test_the_default_surface_surrounds_the_optimum():
    surface = textbook.cost_surface(HOUSES[:, 0], PRICES)
    assert np.unravel_index(surface.cost.argmin(), surface.cost.shape) == (50, 50)
    theta = [surface.axes[0][7], surface.axes[1][90]]
    errors = theta[0] + theta[1] * HOUSES[:, 0] - PRICES
    assert surface.cost[7, 90] == pytest.approx(errors @ errors / 8)


def test_a_sweep_shows_the_rise_of_a_rate_that_diverges():
    # The curvature is 14/3, so each step multiplies the error in the slope by 1 − 14/3 · rate.
    sweep = textbook.sweep_learning_rates(
        LINE, LINE, [0.001, 0.2, 0.4, 0.5], 20, scaling=None, intercept=False
    )
    assert sweep.table()["verdict"].to_list() == ["slow", "converges", "slow", "diverges"]
    assert (sweep.largest_stable_rate, sweep.best) == (pytest.approx(3 / 7), 0.2)
    np.testing.assert_allclose(sweep[0.5].history.cost, 14 / 6 * (4 / 3) ** (2 * np.arange(21)))
    assert "All of these diverge" in repr(textbook.sweep_learning_rates(LINE, LINE, [1e200]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: textbook.hypothesis([1], LINE), "needs 2.*intercept=False"),
        (lambda: textbook.cost([0, 1], LINE, [1, 2]), "3 rows, but y has 2"),
        (lambda: textbook.gradient([0, 1], [], []), "no rows"),
        (lambda: textbook.cost_surface(HOUSES, PRICES), "one or two parameters"),
        (lambda: textbook.cost_surface(LINE, LINE, [0, 1]), "a list of values for each"),
        (lambda: textbook.sweep_learning_rates(LINE, LINE, []), "rates must be"),
        (lambda: textbook.sweep_learning_rates(LINE, LINE, [-1]), "above 0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        call()
