"""What `fit` takes, and what it refuses."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import leastwise as lw
from tests.exact import assert_promise, least_squares

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.integers(-50, 50, (30, 9)).astype(float), RANDOM.normal(size=30)
TABLE = {"y": Y, "a": X[:, 0], "b": X[:, 1] > 0, "g": ["é", "B", "a"] * 10}


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("copies", [1, 3001])
@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        read_only,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int8),
        lambda X: X.astype(">f8"),
        pd.DataFrame,
        pl.DataFrame,
    ],
)
def test_every_layout_of_x(form, copies):
    given = form(np.tile(X, (copies, 1)))
    assert_promise(lw.fit(given, np.tile(Y, copies)), *least_squares(X, Y, copies=copies))
    np.testing.assert_array_equal(given, np.tile(X, (copies, 1)))


def test_a_memory_map(tmp_path):
    np.save(tmp_path / "X.npy", np.tile(X, (1000, 1)))
    model = lw.fit(np.load(tmp_path / "X.npy", mmap_mode="r"), np.tile(Y, 1000), intercept=False)
    assert_promise(model, *least_squares(X, Y, intercept=False, copies=1000))


@pytest.mark.parametrize(
    "form",
    [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, lambda t: pd.DataFrame(t).convert_dtypes()],
)
def test_every_kind_of_table(form):
    model = lw.fit("y ~ .", form(TABLE))
    assert model.names == ["(Intercept)", "a", "b[TRUE]", "g[a]", "g[é]"]
    columns = np.column_stack([X[:, 0], TABLE["b"], np.arange(30)[:, None] % 3 == [2, 0]])
    assert_promise(model, *least_squares(columns, Y))
    np.testing.assert_allclose(
        model.predict(form(TABLE)), model.coef[0] + columns @ model.coef[1:], atol=1e-14
    )


def test_several_targets(tmp_path):
    lw.fit(X, np.column_stack([Y, Y**2]), se="HC0").save(tmp_path / "m.json")
    models = lw.load(tmp_path / "m.json")
    assert (models.coef.shape, models.predict(X).shape, models.table().height) == ((10, 2), (30, 2), 20)
    assert_promise(models["y2"], *least_squares(X, Y**2, se="HC0"))


@pytest.mark.parametrize("copies", [1, 3000])
def test_gaps_in_arrays(copies):
    gappy = X.copy()
    gappy[4, 2] = np.nan
    model = lw.fit(np.tile(gappy, (copies, 1)), np.tile(Y, copies))
    assert_promise(model, *least_squares(np.delete(X, 4, 0), np.delete(Y, 4), copies=copies))
    assert model.missing == {"x3": copies}
    assert np.flatnonzero(np.isnan(model.predict(gappy))).tolist() == [4]


def test_fill_uses_the_median_and_a_level():
    a, g = [None, *X[1:, 0].tolist()], [*TABLE["g"][:-2], None, None]
    model = lw.fit("y ~ a + g", {"y": Y, "a": a, "g": g}, missing="fill")
    levels = np.array([[level == name for name in ("a", "é", None)] for level in g])
    assert model.names[-1] == "g[(missing)]"
    assert_promise(model, *least_squares(np.column_stack([[np.median(X[1:, 0]), *X[1:, 0]], levels]), Y))
    assert model.predict({"a": [None], "g": [None]}) == model.predict(
        {"a": [np.median(X[1:, 0])], "g": ["(missing)"]}
    )


def coefficients(_):
    return lw.fit(np.tile(X, (5000, 1)), np.tile(Y, 5000)).coef.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_workers_get_the_same_bits():
    with ThreadPoolExecutor(8) as threads:
        answers = set(threads.map(coefficients, range(16)))
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as workers:
        assert answers == set(workers.map(coefficients, range(2))) == {coefficients(0)}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y[1:]), {}, "30 rows, but y has 29"),
        ((X[:0], Y[:0]), {}, "no rows"),
        ((np.where(X[7, 1] == X, np.inf, X), Y), {}, "infinite"),
        (
            (np.tile(X, (3000, 1)), np.append(np.zeros(89_999), -np.inf)),
            {},
            r'row 90000, column "y".*infinite',
        ),
        ((X, Y), {"weights": -np.ones(30)}, "negative"),
        ((X, Y), {"weights": np.zeros(30)}, "Every weight is zero"),
        ((X, Y), {"weights": np.ones(30) / 2, "weight_kind": "frequency"}, "not a count"),
        ((X, Y), {"cluster": np.ones(30)}, "one cluster"),
        ((X, Y), {"solver": "qr"}, "Choose from"),
        ((X.astype(str), Y), {}, "not real numbers"),
        ((X,), {}, "fit\\(X, y\\)"),
        ((TABLE, "y ~ a"), {}, "comes first"),
        (("y ~ a", X), {}, "named columns"),
        (("y ~ a", {"y": [1, 2], "a": [1]}), {}, "same length"),
        (("y ~ a", {"y": [1, 2], "a": [1, None]}), {"missing": "error"}, 'row 2, column "a"'),
        (("y ~ a", {"y": [], "a": []}), {}, "no rows"),
        (("y ~ log(a)", {"y": [1, 2], "a": [1, 0]}), {}, 'row 2: "log\\(a\\)" is infinite'),
        (("g ~ a", TABLE), {}, "not one column of numbers"),
        (("y ~ log(g)", TABLE), {}, "is text"),
        (("y ~ sqr(a)", TABLE), {}, 'Did you mean "sqrt"'),
        (("y ~ poly(b, 3)", TABLE), {}, "degree of 1 at most"),
        (("y ~ a + I(2 * a)", TABLE), {"collinear": "error"}, r"I\(2 \* a\) = 2·a"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(*arguments, **options)
