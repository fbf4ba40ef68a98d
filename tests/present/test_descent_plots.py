import io

import numpy as np
import pytest

import leastwise as lw
from leastwise.present.descent_plots import contour_figure, cost_figure, descent_figure

X, Y = np.array([1.0, 2, 3, 5]), np.array([3.0, 5, 8, 9])


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return figure.axes[0]


def test_the_cost_and_the_path_are_the_history():
    model = lw.fit("y ~ `$x^$`", {"$x^$": X, "y": Y}, solver=lw.GradientDescent(0.05, 30, scaling=None))
    assert np.array_equal(drawn(cost_figure(model)).lines[0].get_ydata(), model.history.cost)
    axes = drawn(contour_figure(model))
    minimum, path = (line.get_xydata() for line in axes.lines)
    assert np.array_equal(path, model.history.theta)
    np.testing.assert_allclose(minimum[0], np.polyfit(X, Y, 1)[::-1])
    contours = axes.collections[0]
    corners = next(each.vertices for each in contours.get_paths()[8:])
    costs = ((corners[:, :1] + corners[:, 1:] * X - Y) ** 2).mean(axis=1) / 2
    np.testing.assert_allclose(costs, contours.levels[8], rtol=0.01)


@pytest.mark.parametrize("solver", ["gd", "sgd", lw.GradientDescent(steps=0)])
@pytest.mark.parametrize(("y", "intercept"), [(Y, False), (2 * X, True), (0 * X, True)])
def test_one_parameter_and_exact_fits(solver, y, intercept):
    figure = descent_figure(lw.fit(X, y, intercept=intercept, solver=solver))
    assert drawn(figure).lines
    assert len(figure.axes) == 2


def test_a_sweep_and_a_surface():
    axes = drawn(lw.textbook.sweep_learning_rates(X, Y, [0.001, 1, 3]).plot())
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert labels == ["0.001: slow", "1: converges", "3: diverges"]
    assert drawn(lw.textbook.cost_surface(X, Y).plot()).get_ylabel() == "θ₁"


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(lw.LeastwiseError, match="took no steps"):
        cost_figure(lw.fit(X, Y))
    with pytest.raises(lw.LeastwiseError, match="one or two coefficients"):
        contour_figure(lw.fit(np.column_stack([X, X**2]), Y, solver="gd"))
