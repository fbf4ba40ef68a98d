"""Each kernel and its NumPy twin, against rational arithmetic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from leastwise.kernels.eliminate import eliminate
from leastwise.kernels.gram import Tier, gram
from leastwise.kernels.grouped import grouped_sums
from leastwise.kernels.twofold import Twofold, twofold
from tests.exact import inverse, rational

seeds = st.integers(0, 2**32)
tiers = pytest.mark.parametrize(
    "tier", [Tier(p, c, c) for p in (False, True) for c in (False, True)], ids=str
)


def value(real):
    return rational(twofold(real).high) + rational(twofold(real).low)


@tiers
@settings(max_examples=12)
@given(seeds, st.sampled_from([1, 7, 263]), st.integers(1, 11), st.booleans(), st.sampled_from("CF"))
def test_gram(tier, seed, rows, columns, weighted, order):
    random = np.random.default_rng(seed)
    X = np.asarray(
        random.normal(3, 1, (rows, columns)) * 10.0 ** random.integers(-9, 9, columns), order=order
    )
    y, shift = random.normal(size=rows).astype(np.float32), np.append(X.mean(axis=0) / 2, 0.0)
    weights = random.uniform(0, 9, rows) if weighted else None
    Z = rational(np.column_stack([np.ones(rows), X, y])) - rational(np.append(0, shift))
    exact = (Z.T * (rational(weights) if weighted else 1)) @ Z
    sizes = np.sqrt(exact.diagonal().astype(float))
    errors = (value(gram([X, y], shift, weights, tier)) - exact).astype(float)
    assert (abs(errors) <= tier.error(rows) * np.outer(sizes, sizes)).all()


@tiers
@settings(max_examples=12)
@given(seeds, st.booleans(), st.sampled_from([np.float64, np.float32]))
def test_sparse_gram_with_unsorted_and_repeated_entries(tier, seed, weighted, dtype):
    random = np.random.default_rng(seed)
    starts = np.append(0, random.integers(0, 5, 60).cumsum())
    # With 20 bits each, repeated entries add up exactly.
    values = (random.integers(1, 2**20, starts[-1]) / 2**9).astype(dtype)
    X = sparse.csr_array((values, random.integers(30, size=starts[-1]), starts), (60, 30))
    y, shift = random.normal(size=60), np.append(np.zeros(30), 0.1)
    weights = random.uniform(0, 9, 60) if weighted else None
    Z = rational(np.column_stack([np.ones(60), X.toarray(), y])) - rational(np.append(0, shift))
    exact = (Z.T * (rational(weights) if weighted else 1)) @ Z
    sizes = np.sqrt(exact.diagonal().astype(float))
    errors = (value(gram([X, y], shift, weights, tier)) - exact).astype(float)
    assert (abs(errors) <= tier.error(60) * np.outer(sizes, sizes)).all()


@tiers
@settings(max_examples=12)
@given(seeds)
def test_grouped_sums(tier, seed):
    random = np.random.default_rng(seed)
    codes, scale, lines = random.integers(4, size=50), random.normal(size=50), random.normal(size=(3, 50))
    exact = (rational(lines) * rational(scale)) @ rational(codes[:, None] == np.arange(5))
    errors = (value(grouped_sums(codes, 5, scale, lines, tier)) - exact.T).astype(float)
    assert abs(errors).max() <= tier.error(50) * 50


@pytest.mark.parametrize("compiled", [False, True])
@settings(max_examples=12)
@given(seeds)
def test_eliminate(compiled, seed):
    Z = np.random.default_rng(seed).integers(-99, 99, (12, 5))
    Z[:, 2] = Z[:, 0] - 3 * Z[:, 1]
    work, kept = eliminate(Twofold(Z.T @ Z)[None], np.full((1, 4), 1e-11), compiled)
    X = rational(Z[:, [0, 1, 3]])
    assert kept.tolist() == [[True, True, False, True]]
    assert abs((value(work[0, 4, [0, 1, 3]]) + inverse(X.T @ X) @ X.T @ Z[:, 4]).astype(float)).max() < 1e-28
