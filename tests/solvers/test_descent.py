"""`GradientDescent` is the textbook's loop, iterate for iterate."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from leastwise import GradientDescent
from leastwise.solvers import descent
from tests.exact import least_squares


def examples(seed=0, rows=30, columns=3):
    random = np.random.default_rng(seed)
    X = random.normal(random.uniform(-3, 3, columns), random.uniform(0.5, 4, columns), (rows, columns))
    return X, 4 + X @ random.normal(size=columns) + random.normal(size=rows)


def scaled(X, scaling):
    """[1, scaled X]."""
    centre, scale = {
        "standard": (X.mean(axis=0), X.std(axis=0, ddof=1)),
        "range": (X.mean(axis=0), np.ptp(X, axis=0)),
        "max": (0, abs(X).max(axis=0)),
        None: (0, 1),
    }[scaling]
    return np.column_stack([np.ones(len(X)), (X - centre) / scale])


def plain_loop(A, y, theta, rate, steps, momentum=0.0):
    path, move = [theta], 0.0
    for _ in range(steps):
        move = momentum * move - rate * A.T @ (A @ path[-1] - y) / len(y)
        path.append(path[-1] + move)
    return np.array(path)


@given(
    seed=st.integers(0, 10**6),
    scaling=st.sampled_from(["standard", "range", "max", None]),
    momentum=st.sampled_from([None, 0.5]),
    share=st.floats(0.01, 0.95),
    switches=st.tuples(st.booleans(), st.booleans()),
)
def test_iterates_are_those_of_the_plain_loop(seed, scaling, momentum, share, switches):
    (X, y), (started, sweeping) = examples(seed), switches
    A, raw = scaled(X, scaling), scaled(X, None)
    limit = 2 * (1 + (momentum or 0)) / np.linalg.eigvalsh(A.T @ A / len(y))[-1]
    start = np.array([1.0, -2, 0.5, 3]) * started
    options = GradientDescent(share * limit, 25, None, start if started else None, momentum, scaling=scaling)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(descent, "MOMENT_COLUMNS", 0 if sweeping else 10)
        model = lw.fit(X, y, solver=options)
    path = plain_loop(A, y, np.linalg.lstsq(A, raw @ start)[0], share * limit, 25, momentum or 0)
    history = model.history
    np.testing.assert_allclose(history.scaled_theta, path, atol=1e-10)
    np.testing.assert_allclose(history.theta @ raw.T, path @ A.T, atol=1e-9)
    np.testing.assert_allclose(history.cost, ((path @ A.T - y) ** 2).mean(axis=1) / 2, rtol=1e-10)
    np.testing.assert_allclose(model.coef, history.theta[-1], atol=1e-10)
    np.testing.assert_allclose(model.predict(X), A @ path[-1], atol=1e-9)
    assert history.largest_stable_rate == pytest.approx(limit)
    assert model.cost == pytest.approx(history.cost[-1])


@pytest.mark.reference
def test_the_course_with_one_feature(reference):
    x, y = np.loadtxt(reference / "course/ex1data1.txt", delimiter=",").T
    model = lw.fit(x, y, solver=GradientDescent(0.01, 1500, scaling=None))
    np.testing.assert_allclose(model.coef, [-3.63029144, 1.16636235], atol=1e-8)
    np.testing.assert_allclose(model.history.cost[[0, 1500]], [32.072733877, 4.483388257], atol=1e-9)
    assert not model.converged
    assert model.table()["p"].is_nan().all()
    assert "J 0.00642 above its minimum" in " ".join(model.summary().split())
    with pytest.raises(lw.LeastwiseError, match=r"0\.03 is too large.*largest stable rate is 0\.024324"):
        lw.fit(x, y, solver=GradientDescent(0.03, 3, scaling=None))


@pytest.mark.reference
def test_the_course_with_two_features(reference):
    path = reference / "course/ex1data2.txt"
    model = lw.fit("x3 ~ x1 + x2", path, solver=GradientDescent(0.01, 400))
    expected = [334302.063993, 100087.116006, 3673.548451]
    np.testing.assert_allclose(model.history.scaled_theta[-1], expected, atol=1e-6)
    assert model.predict({"x1": [1650], "x2": [3]}) == pytest.approx(289314.620338, abs=1e-6)
    tuned = lw.fit("x3 ~ x1 + x2", path, solver="gd")
    np.testing.assert_allclose(tuned.coef, [89597.9095428, 139.21067402, -8738.01911233], rtol=1e-8)


def test_tolerance_stops_at_the_first_small_fall():
    model = lw.fit(*examples(), solver=GradientDescent(0.05, tolerance=1e-3))
    falls = -np.diff(model.history.cost)
    assert falls[-1] < 1e-3 <= falls[:-1].min()
    assert model.converged
    assert np.isnan(model.stderr).all()  # it is not at the optimum


def test_steps_alone_all_run_and_the_optimum_has_standard_errors():
    X, y = examples()
    model = lw.fit(X, y, solver=GradientDescent(0.5, 3000))
    assert len(model.history.cost) == 3001
    assert (np.diff(model.history.cost) <= 0).all()
    assert model.converged
    np.testing.assert_allclose([model.coef, model.stderr], least_squares(X, y), rtol=1e-9)
    robust = lw.fit(X, y, solver="gd", se="HC3").stderr
    np.testing.assert_allclose(robust, least_squares(X, y, se="HC3")[1], rtol=1e-8)
    assert lw.fit(X, y, solver=GradientDescent(steps=0, start=[1, 2, 3, 4])).coef == pytest.approx(
        [1, 2, 3, 4]
    )


def test_running_out_of_steps_warns():
    with pytest.warns(lw.LeastwiseWarning, match="did not converge. After 5 steps"):
        assert not lw.fit(*examples(), solver=GradientDescent(0.01, 5, 1e-9)).converged


def test_count_weights_are_repeated_rows():
    (X, y), counts, options = examples(), np.arange(30) % 4, GradientDescent(0.1, 9)
    weighted = lw.fit(X, y, weights=counts, weight_kind="frequency", solver=options)
    A = scaled(X.repeat(counts, axis=0), "standard")
    np.testing.assert_allclose(
        weighted.history.scaled_theta, plain_loop(A, y.repeat(counts), np.zeros(4), 0.1, 9)
    )


def test_a_long_history_is_thinned_but_keeps_every_cost():
    X, y = examples(rows=300, columns=99)
    history = lw.fit(X, y, solver=GradientDescent(0.001, 4001)).history
    assert len(history.cost) == 4002
    assert len(history.theta) == len(history.steps) < 1400
    assert history.steps[[0, -1]].tolist() == [0, 4001]
    path = plain_loop(scaled(X, "standard"), y, np.zeros(100), 0.001, 4001)
    np.testing.assert_allclose(history.scaled_theta, path[history.steps], atol=1e-10)


def test_a_sweep_of_the_rows_finds_the_stable_rate_too(monkeypatch):
    monkeypatch.setattr(descent, "MOMENT_COLUMNS", 0)
    X, y = examples(rows=200, columns=40)
    A = scaled(X, "standard")
    limit = 2 / np.linalg.eigvalsh(A.T @ A / 200)[-1]
    with pytest.raises(lw.LeastwiseError, match=f"largest stable rate is {limit:.5g}"):
        lw.fit(X, y, solver=GradientDescent(1.01 * limit, 10))


@pytest.mark.parametrize("scaling", ["standard", None])
@pytest.mark.parametrize("momentum", [None, 0.4])
def test_mini_batches_follow_the_shuffled_rows(scaling, momentum):
    X, y = examples()
    model = lw.fit(X, y, solver=GradientDescent(0.01, 4, None, None, momentum, 5, 7, scaling))
    A, theta, move, random = scaled(X, scaling), np.zeros(4), 0.0, np.random.default_rng(7)
    for step in range(1, 5):
        for rows in random.permutation(30).reshape(6, 5):
            move = (momentum or 0) * move - 0.01 * A[rows].T @ (A[rows] @ theta - y[rows]) / 5
            theta = theta + move
        np.testing.assert_allclose(model.history.scaled_theta[step], theta, atol=1e-12)
        assert model.history.cost[step] == pytest.approx(((A @ theta - y) ** 2).mean() / 2)


def test_the_seed_settles_the_shuffle():
    X, y = examples(rows=400)
    fits = [lw.fit(X, y, solver=GradientDescent(steps=1, batch_size="auto", seed=s)).coef for s in (1, 1, 2)]
    assert np.array_equal(fits[0], fits[1])
    assert not np.array_equal(fits[0], fits[2])


@pytest.mark.parametrize(("rate", "size"), [(0.9, 1), (5.0, 10), (1e30, 10)])
def test_mini_batches_never_return_divergence(rate, size):
    with pytest.raises(lw.LeastwiseError, match=rf"too large.*for batches of {size}, try"):
        lw.fit(*examples(), solver=GradientDescent(rate, 5, batch_size=size))


@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": 0},
        {"learning_rate": "fast"},
        {"learning_rate": np.nan},
        {"steps": -1},
        {"steps": 2.5},
        {"steps": 10**12},
        {"steps": True},
        {"tolerance": -1},
        {"momentum": 1},
        {"batch_size": 0},
        {"seed": None},
        {"scaling": "minmax"},
        {"start": [0, np.inf]},
        {"start": "zero"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(lw.LeastwiseError, match=f"{next(iter(options))} must be"):
        GradientDescent(**options)


def test_what_descent_cannot_do_is_refused():
    X, y = examples()
    with pytest.raises(lw.LeastwiseError, match="start has 2 values, but the model has 4"):
        lw.fit(X, y, solver=GradientDescent(start=[0, 0]))
    with pytest.raises(lw.LeastwiseError, match="too large to square"):
        lw.fit(X * 1e200, y, solver=GradientDescent(scaling=None))
    with pytest.raises(lw.LeastwiseError, match="collinear"):
        lw.fit(X[:, [0, 0]], y, solver="gd", collinear="error")
