"""Synthetic data for the suites."""

import numpy as np
import pandas as pd


def arrays(rows, columns, seed=0):
    random = np.random.default_rng([seed, rows, columns])
    X = random.standard_normal((rows, columns))
    return X, X @ random.standard_normal(columns) + 3 + random.standard_normal(rows)


def labels(random, prefix, levels, rows):
    codes = random.integers(levels, size=rows)
    return pd.Series(pd.Categorical.from_codes(codes, [f"{prefix}{k:05}" for k in range(levels)])).astype(
        str
    ), codes


def table(rows, numbers, levels, seed=0):
    """y, x1, x2, ..., a weight w, and a text column for each name in `levels`."""
    X, y = arrays(rows, numbers, seed)
    random, columns = np.random.default_rng(seed), {f"x{j + 1}": X[:, j].copy() for j in range(numbers)}
    for name, count in levels.items():
        columns[name], codes = labels(random, name, count, rows)
        y += random.standard_normal(count)[codes]
    return pd.DataFrame({"y": y, **columns, "w": random.uniform(0.5, 2, rows)})
