import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw
from leastwise.api.seeing import sample_of
from leastwise.model import sample as sampling
from leastwise.sources import table

ROWS = 20_000


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    x, city = random.normal(size=ROWS), random.choice(["a", "b", "c"], ROWS)
    y = 2 * x + (city == "b") + random.normal(size=ROWS)
    y[[77, 15_000]] += [60, -60]
    x[9_000], y[9_000] = 40, 80  # on the line, so only its leverage shows
    y[5] = np.nan
    return {"x": x, "city": city, "y": y}


def test_it_is_bounded_and_keeps_the_outliers(data):
    sample = sample_of(lw.fit("y ~ x + city", data), data)
    assert sample.training and sample.rows == ROWS - 1
    assert sample.uniform.sum() == sampling.UNIFORM_ROWS
    assert len(sample["row"]) <= sampling.UNIFORM_ROWS + 8 * sampling.EXTREME_ROWS
    assert {78, 15_001, 9_001} <= set(sample["row"].tolist())
    at = sample["row"] - 1
    assert (sample.inputs["x"] == data["x"][at]).all() and (sample.inputs["city"] == data["city"][at]).all()
    np.testing.assert_allclose(sample.actual, data["y"][at], atol=1e-12)


@settings(max_examples=5)
@given(st.integers(8192, ROWS))
def test_it_does_not_depend_on_the_batches(data, batch_rows):
    model = lw.fit("y ~ x + city", data)
    whole = sample_of(model, data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "BATCH_ROWS", batch_rows)
        assert sample_of(model, data)["row"].tolist() == whole["row"].tolist()


@pytest.mark.parametrize("period", [2, 7, 24])
def test_it_follows_no_period_in_the_table(data, period):
    sample = sample_of(lw.fit("y ~ x", data), data)
    counts = np.bincount(sample["row"][sample.uniform] % period)
    assert abs(counts - counts.mean()).max() < 4 * np.sqrt(counts.mean())


def test_a_wide_fit_finds_leverage_only_for_the_rows_it_keeps(data, monkeypatch):
    monkeypatch.setattr(sampling, "_LEVERAGE_CELLS", 0)
    model = lw.fit("y ~ x", data)
    sample, x = sample_of(model, data), np.delete(data["x"], 5)
    expected = 1 / len(x) + (sample.inputs["x"] - x.mean()) ** 2 / ((x - x.mean()) ** 2).sum()
    np.testing.assert_allclose(sample["leverage"], expected, rtol=1e-9)


def test_other_rows_are_told_from_the_training_rows(data):
    model = lw.fit("y ~ x", data)
    assert not sample_of(model, data | {"y": data["y"] + 1}).training
    assert not sample_of(model, {name: values[:100] for name, values in data.items()}).training


def test_sparse_rows_stay_sparse():
    X = scipy.sparse.random(5000, 20, 0.1, "csr", random_state=0)
    y = X @ np.arange(20) + np.random.default_rng(0).normal(size=5000)
    sample = sample_of(lw.fit(X, y), X, y)
    assert (sample.inputs["X"] != X[sample["row"] - 1]).nnz == 0
