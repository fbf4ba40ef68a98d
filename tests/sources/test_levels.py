"""Whole numbers as levels must behave as their spellings do."""

from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise.sources.levels import Numerals, Pooled, in_order, joined, names_at

distinct = st.lists(st.integers(-9, 30) | st.integers(-(10**15), 10**15), unique=True, max_size=30)


def both(numbers):
    return Numerals(np.array(numbers, np.int64)), [str(number) for number in numbers]


@given(distinct, distinct)
def test_joining(ours, theirs):
    (ours, our_names), (theirs, their_names) = both(ours), both(theirs)
    expected = our_names + [name for name in their_names if name not in our_names]
    for first, second in [(ours, theirs), (our_names, theirs), (ours, their_names), (our_names, their_names)]:
        levels, moves = joined(first, second)
        assert list(levels) == expected
        assert names_at(moves, levels) == their_names


@given(distinct)
def test_ordering(numbers):
    codes = np.arange(len(numbers))
    for names in both(numbers):
        assert names_at(in_order(codes, names, "number"), names) == [str(n) for n in sorted(numbers)]
        assert names_at(in_order(codes, names, "text"), names) == sorted(map(str, numbers))


@pytest.mark.parametrize("odd", ["007", "+7", "-0", "1_0", " 1", "1.0", "٣", "a", "9" * 30])
def test_other_spellings_are_not_numerals(odd):
    assert Numerals.of(["1", odd]) is None


def pooled(numbers, pool):
    return Pooled([pool.setdefault(name, name) for name in map(str, numbers)], pool)


@given(distinct, distinct, distinct, st.booleans())
def test_joining_pooled_levels(first, second, third, shared):
    pool = {}
    levels, expected = pooled(first, pool), list(map(str, first))
    for numbers, own in ((second, pool), (third, pool if shared else {})):
        theirs = pooled(numbers, own)
        expected += [name for name in theirs if name not in expected]
        levels, moves = joined(levels, theirs)
        assert levels == expected
        assert names_at(moves, levels) == theirs


def test_pooled_levels_travel_without_their_addresses():
    travelled = deepcopy(pooled([10, 20], {}))
    assert type(travelled) is list
    assert travelled == ["10", "20"]
