"""Arrays on another device, played by array-api-strict, which refuses to let NumPy read them."""

import array_api_strict as xp
import numpy as np
import pytest

import leastwise as lw
from leastwise.design import matrix_design
from tests.exact import assert_promise, least_squares
from tests.solvers.test_normal import hard_problem

DEVICE = xp.Device("device1")


def there(values):
    return None if values is None else xp.asarray(values, device=DEVICE)


@pytest.mark.parametrize(
    "troubles",
    [set(), {"collinear"}, {"offset", "weights"}, {"range"}],
    ids=lambda troubles: "+".join(sorted(troubles)),
)
def test_the_promise_holds(troubles):
    X, y, weights = hard_problem(2, troubles, rows=30)
    assert_promise(lw.fit(there(X), there(y), weights=there(weights)), *least_squares(X, y, weights))


@pytest.mark.parametrize("troubles", [set(), {"collinear"}], ids=str)
def test_only_a_sample_and_the_moments_reach_the_host(troubles, monkeypatch):
    sizes, to_host = [], matrix_design.to_host
    monkeypatch.setattr(
        matrix_design, "to_host", lambda array: sizes.append(array.shape[0]) or to_host(array)
    )
    X, y, _ = hard_problem(2, troubles, rows=29)
    model = lw.fit(there(np.tile(X, (1000, 1))), there(np.tile(y, 1000)))
    assert_promise(model, *least_squares(X, y, copies=1000))
    assert max(sizes) < 100


def test_float32_gaps_zero_weights_and_robust_errors():
    X, y, _ = hard_problem(2, set(), rows=30)
    X, weights = X.astype(np.float32), np.arange(30.0)
    expected = least_squares(X[2:], y[2:], weights[2:], se="HC3")
    X[1, 0] = np.nan
    assert_promise(lw.fit(there(X), y, weights=weights, se="HC3"), *expected)


def test_predictions_stay_on_the_device():
    X, y, _ = hard_problem(2, {"offset"}, rows=30)
    model = lw.fit(X, y)
    predictions = model.predict(there(X))
    assert predictions.device == DEVICE
    np.testing.assert_allclose(np.from_dlpack(predictions, device="cpu"), model.predict(X), rtol=1e-14)
