"""Arrays on another device. array-api-strict plays one; CuPy and torch join in where there is a GPU."""

import shutil
from importlib import import_module
from importlib.util import find_spec

import array_api_strict
import numpy as np
import pytest

import leastwise as lw
from leastwise.design import matrix_design
from leastwise.kernels import gram_device
from leastwise.kernels.device import to_host
from leastwise.sources import matrix
from tests.exact import assert_promise, least_squares
from tests.solvers.test_normal import hard_problem

DEVICES = {"array_api_strict": array_api_strict.Device("device1"), "torch": "cuda", "cupy": None}
LIBRARIES = [
    "array_api_strict",
    *(filter(find_spec, ["torch", "cupy"]) if shutil.which("nvidia-smi") else ()),
]


@pytest.fixture(params=LIBRARIES)
def there(request):
    library, device = import_module(request.param), DEVICES[request.param]
    options = {} if device is None else {"device": device}
    return lambda values: None if values is None else library.asarray(np.ascontiguousarray(values), **options)


@pytest.mark.parametrize(
    "troubles",
    [set(), {"collinear"}, {"collinear", "weights"}, {"offset", "weights"}, {"range"}],
    ids=lambda troubles: "+".join(sorted(troubles)),
)
def test_the_promise_holds(troubles, there):
    X, y, weights = hard_problem(2, troubles, rows=30)
    assert_promise(lw.fit(there(X), there(y), weights=there(weights)), *least_squares(X, y, weights))


@pytest.mark.parametrize("troubles", [set(), {"collinear"}], ids=str)
def test_only_a_sample_and_the_moments_reach_the_host(troubles, there, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        matrix_design, "to_host", lambda array: sizes.append(array.shape[0]) or to_host(array)
    )
    X, y, _ = hard_problem(2, troubles, rows=29)
    model = lw.fit(there(np.tile(X, (1000, 1))), there(np.tile(y, 1000)))
    assert_promise(model, *least_squares(X, y, copies=1000))
    assert max(sizes) < 100


def test_float32_gaps_zero_weights_and_robust_errors(there):
    X, y, _ = hard_problem(2, set(), rows=30)
    X, weights = X.astype(np.float32), np.arange(30.0)
    expected = least_squares(X[2:], y[2:], weights[2:], se="HC3")
    X[1, 0] = np.nan
    assert_promise(lw.fit(there(X), y, weights=weights, se="HC3"), *expected)


def test_predictions_stay_on_the_device(there):
    X, y, _ = hard_problem(2, {"offset"}, rows=30)
    model = lw.fit(X, y)
    predictions = model.predict(there(X))
    assert predictions.device == there(X).device
    np.testing.assert_allclose(to_host(predictions), model.predict(X), rtol=1e-14)


@pytest.mark.parametrize("troubles", [set(), {"collinear"}, {"offset", "weights"}, {"quiet"}], ids=str)
@pytest.mark.parametrize("copies", [64, 449])
def test_the_promise_holds_across_batches_stacks_and_their_remainders(troubles, copies, there, monkeypatch):
    monkeypatch.setattr(matrix, "RUN_CELLS", 60_000)
    monkeypatch.setattr(gram_device, "RUN_CELLS", 30_000)
    X, y, weights = hard_problem(2, troubles, rows=96)
    every = [None if a is None else np.repeat(a, copies, axis=0) for a in (X, y, weights)]
    model = lw.fit(there(every[0]), there(every[1]), weights=there(every[2]))
    assert_promise(model, *least_squares(X, y, weights, copies=copies))


def test_a_device_without_float64_is_left_for_the_host():
    X, y, _ = hard_problem(2, set(), rows=30)
    X, y = X.astype(np.float32), y.astype(np.float32)
    rows = [array_api_strict.asarray(a, device=array_api_strict.Device("no_float64")) for a in (X, y)]
    model = lw.fit(*rows)
    assert_promise(model, *least_squares(X, y))
    np.testing.assert_array_equal(model.predict(rows[0]), model.predict(X))


def test_complex_numbers_are_refused(there):
    with pytest.raises(lw.LeastwiseError, match="not real numbers"):
        lw.fit(there(np.arange(5) + 1j), there(np.arange(5.0)))
