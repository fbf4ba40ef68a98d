import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise.errors import LeastwiseError
from leastwise.sources.numpy_columns import store

GAPS = st.sampled_from([None, pd.NA, np.nan]) | st.builds(float, st.just("nan"))
TEXT = st.sampled_from(["a", "b", "", "nan", "1", np.str_("a")])


@given(st.lists(GAPS | TEXT), TEXT, st.lists(GAPS | TEXT))
def test_text_with_gaps_keeps_every_cell(before, text, after):
    cells = [*before, text, *after]
    labels = store("g", np.array(cells, object)).labels()
    found = [None if code < 0 else labels.levels[code] for code in labels.codes]
    assert found == [cell if isinstance(cell, str) else None for cell in cells]
    assert sorted(labels.levels) == sorted(set(found) - {None})
    assert {type(level) for level in labels.levels} == {str}


@pytest.mark.parametrize("odd", [1, 2.5, True, b"a", ["a"], {}], ids=repr)
def test_text_beside_anything_else_is_refused(odd):
    with pytest.raises(LeastwiseError, match=rf"{type(odd).__name__} .* \(row 3\)"):
        store("g", ["a", None, odd, "b"])
