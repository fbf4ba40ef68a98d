"""Numbers for the distinct rows of a table of 64-bit words, which arrives a batch at a time."""

import numpy as np

from leastwise.arrays import Ints, Mask

_PROBE = 256


class Numbering:
    """By a compiled hash table, or else by sorting each batch and a dictionary."""

    def __init__(self, words: int, compiled: bool) -> None:
        self.compiled, self.count = compiled, 0
        self._keys = np.zeros((1, words), np.int64)
        self._slots = np.full(2, -1, np.int32)
        self._index: dict[tuple[int, ...], int] = {}

    @property
    def keys(self) -> Ints:
        """A row of words for each number."""
        if self.compiled:
            return self._keys[: self.count]
        return np.array(list(self._index), np.int64).reshape(-1, self._keys.shape[1])

    def codes(self, words: Ints, add: bool) -> Ints:
        """The number of each column of `words`. An unknown one gets the next number, or else -1."""
        find = self._by_hashing if self.compiled else self._by_sorting
        if words.shape[1] < _PROBE or _changes(words[:, :_PROBE]).sum() > _PROBE // 4:
            return find(words, add)
        starts = np.flatnonzero(_changes(words))  # the rows come in runs, and one look-up serves each
        return np.repeat(find(words[:, starts], add), np.diff(starts, append=words.shape[1]))

    def _by_hashing(self, words: Ints, add: bool) -> Ints:
        from leastwise.kernels.numbering_compiled import look_up

        needed = self.count + words.shape[1]
        if add and needed > len(self._keys):
            known = np.ascontiguousarray(self.keys.T)
            self._keys = np.zeros((1 << needed.bit_length(), len(words)), np.int64)
            self._slots = np.full(2 * len(self._keys), -1, np.int32)
            look_up(known, self._slots, self._keys, 0, True, np.empty(self.count, np.intp))
        codes = np.empty(words.shape[1], np.intp)
        count = look_up(
            np.require(words, np.int64, ["C", "W"]), self._slots, self._keys, self.count, add, codes
        )
        if add:
            self.count = count
        return codes

    def _by_sorting(self, words: Ints, add: bool) -> Ints:
        # A second word is mostly zero, and one word alone sorts many times faster.
        order, index = np.lexsort(words) if words[1:].any() else words[0].argsort(), self._index
        starts = _changes(ordered := words[:, order])
        distinct = zip(*ordered[:, starts].tolist(), strict=True)
        found = [index.setdefault(key, len(index)) if add else index.get(key, -1) for key in distinct]
        self.count, codes = len(index), np.empty(len(order), np.intp)
        codes[order] = np.array(found, np.intp)[starts.cumsum() - 1]
        return codes


def _changes(words: Ints) -> Mask:
    marks = np.ones(words.shape[1], bool)
    marks[1:] = (words[:, 1:] != words[:, :-1]).any(axis=0)
    return marks
