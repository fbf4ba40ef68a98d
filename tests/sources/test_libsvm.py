import gzip

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import leastwise as lw
from leastwise.sources.files import blocks
from leastwise.sources.libsvm import is_libsvm, read_entries


def read_libsvm(path, columns=None):
    entries = read_entries(path)
    return entries.matrix(columns), entries.y


@pytest.mark.parametrize("zero_based", [False, True])
def test_agrees_with_scikit_learn(tmp_path, zero_based, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4096)
    random, path = np.random.default_rng(0), str(tmp_path / "rows")
    X = random.normal(size=(500, 9)) * 10.0 ** random.integers(-30, 30, 9) * (random.random((500, 9)) < 0.3)
    dump_svmlight_file(X, random.normal(size=500), path, zero_based=zero_based, comment="a: b")
    (ours, y), (theirs, their_y) = read_libsvm(path), load_svmlight_file(path)
    assert is_libsvm(path)
    assert np.array_equal(ours.toarray(), theirs.toarray())
    assert np.array_equal(y, their_y)


def test_signs_comments_queries_blank_lines_and_compression(save):
    data = b"\xef\xbb\xbf+1 qid:3  3:.5\t1:2e1 # note: x\r\n\r\n-1 \r\n  2.5 2:-1"
    for path in save(data), save(gzip.compress(data), "rows.gz"):
        X, y = read_libsvm(path)
        assert is_libsvm(path)
        assert (X.toarray().tolist(), y.tolist()) == ([[20, 0, 0.5], [0, 0, 0], [0, -1, 0]], [1, -1, 2.5])


def test_new_rows_take_the_models_width_and_numbering(save):
    path = save(b"1 1:5 3:7\n")
    assert read_libsvm(path, 4)[0].toarray().tolist() == [[5, 0, 7, 0]]
    assert read_entries(path).matrix(4, first=0).toarray().tolist() == [[0, 5, 0, 7]]
    with pytest.warns(lw.LeastwiseWarning, match="past index 2"):
        assert read_libsvm(path, 2)[0].toarray().tolist() == [[5, 0]]
    with pytest.raises(lw.LeastwiseError, match="from 0"):
        read_entries(save(b"1 0:5\n")).matrix(4, first=1)


@pytest.mark.parametrize(
    "word",
    ["3", "3:", ":3", "1:2:3", "1::2", "3:x", "3:nan", "3:1,5", "2.5:1", "-1:1", "99999999999:1", "é:1"],
)
def test_an_error_names_the_line_and_the_entry(save, word):
    with pytest.raises(lw.LeastwiseError, match=f'rows.txt line 3: "{word}"'):
        read_libsvm(save(f"1 1:1\n\n2 1:1 {word} 9:1\n", "rows.txt"))


def test_a_line_needs_a_target(save):
    with pytest.raises(lw.LeastwiseError, match='line 2: "4:1" has no target'):
        read_libsvm(save(b"1 1:1\n4:1\n"))


@pytest.mark.parametrize(
    "data", [b"", b"1\n2\n", b"1 2 3\n", b"y,x\n1,12:30\n", b"1 12:30 5\n", b"1 12:30:00\n"]
)
def test_tables_are_not_taken_for_it(save, data):
    assert not is_libsvm(save(data))
