import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.present.penalty_plots import path_figure

X = np.random.default_rng(0).normal(size=(3, 30))
DATA = {"$\\nonsense$": 5 * X[0], "_z": X[1], "y": 3 * X[0] + X[1] + X[2]}


def test_the_panels_show_the_path_and_names_stay_text():
    model = lw.fit("y ~ .", DATA, penalty=lw.lasso("cv", folds=3, strengths=20))
    figure = path_figure(model)
    figure.savefig(io.BytesIO())
    above, below = figure.axes
    assert [text.get_text() for text in above.get_legend().get_texts()] == ["$\\nonsense$", "_z"]
    assert_allclose(above.lines[0].get_ydata(), model.path["coef"].to_numpy()[:, 1] * np.std(5 * X[0]))
    assert_allclose(below.lines[0].get_xydata(), model.path["strength", "rmse"].to_numpy())


def test_there_is_no_error_without_folds_and_no_plot_without_a_path():
    assert len(path_figure(lw.fit("y ~ .", DATA, penalty=lw.ridge(0.1, strengths=[1, 0]))).axes) == 1
    with pytest.raises(lw.LeastwiseError, match="no path"):
        path_figure(lw.fit("y ~ .", DATA, penalty=lw.ridge(0.1)))
