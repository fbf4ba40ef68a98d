"""scikit-learn's own checks, with none excused, and its tools."""

import subprocess
import sys

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import leastwise.sklearn as ours

EVERY = [getattr(ours, name) for name in ours.__all__]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", EVERY)
def test_every_check_passes(kind):
    results = estimator_checks.check_estimator(kind(), on_fail=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 45
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    return X, X @ [1, 2, 0, -1] + rng.normal(size=60)


@pytest.mark.parametrize("kind", EVERY)
def test_pipelines_clones_and_joblib(kind, data, tmp_path):
    pipeline = make_pipeline(StandardScaler(), kind()).fit(*data)
    joblib.dump(pipeline, tmp_path / "pipeline")
    for other in (joblib.load(tmp_path / "pipeline"), clone(pipeline).fit(*data)):
        np.testing.assert_array_equal(other.predict(data[0]), pipeline.predict(data[0]))


def test_a_search_in_two_processes(data):
    from sklearn.linear_model import Ridge

    grid = {"alpha": [0.1, 3.0, 100.0]}
    search = GridSearchCV(ours.Ridge(), grid, n_jobs=2).fit(*data)
    expected = GridSearchCV(Ridge(), grid).fit(*data).cv_results_["mean_test_score"]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected, rtol=1e-9)


def test_without_scikit_learn_the_error_says_how_to_install_it():
    code = "import sys; sys.modules['sklearn'] = None; import leastwise.sklearn"
    assert (
        'pip install ".[sklearn]"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
