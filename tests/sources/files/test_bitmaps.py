import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from leastwise.sources.files.bitmaps import bitmap, count_before, positions


@given(st.lists(st.integers(0, 200), max_size=20), st.integers(0, 130), st.sampled_from([0, 2**19 - 100]))
def test_places_and_counts(gaps, tail, lead):
    data = b"x" * lead + b"".join(b"x" * gap + b"\n" for gap in gaps) + b"x" * tail
    bits, expected = bitmap(data, ord("\n")), [lead + sum(gaps[: n + 1]) + n for n in range(len(gaps))]
    assert positions(bits).tolist() == expected
    places = np.array([*expected, len(data)])
    assert count_before(bits, places).tolist() == list(range(len(gaps) + 1))
