import numpy as np
import pytest

import leastwise as lw
from leastwise.kernels.vectors import times_column


@pytest.mark.parametrize("columns", [1, 2, 7, 8])
@pytest.mark.parametrize("rows", [5, 20_000, 20_003])
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_products_of_whole_numbers_are_exact(rows, columns, kind):
    random = np.random.default_rng(columns)
    X, column = random.integers(-999, 999, (rows, columns)), random.integers(-(2**30), 2**30, (columns, 1))
    assert (times_column(X.astype(kind), column.astype(float)) == X @ column).all()


def test_a_gap_stays_in_its_own_row():
    model = lw.fit([1, 2, 3], [3, 5, 7])
    x = np.arange(20_001.0)
    x[[6, -1]] = np.nan
    np.testing.assert_array_equal(model.predict(x[:, None]), 2 * x + 1)
