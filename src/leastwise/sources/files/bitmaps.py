"""Where a byte occurs in a text, at one bit a byte, so that NumPy can work on 64 bytes at a time."""

import numpy as np

from leastwise.arrays import Ints

_TILE = 2**19  # bytes whose comparison stays in cache until it is packed


def bitmap(data: bytes, byte: int) -> Ints:
    codes, words = np.frombuffer(data, np.uint8), np.zeros(len(data) // 64 + 1, "<u8")
    packed = words.view(np.uint8)
    for start in range(0, len(data), _TILE):
        bits = np.packbits(codes[start : start + _TILE] == byte, bitorder="little")
        packed[start // 8 : start // 8 + len(bits)] = bits
    return words


def positions(bits: Ints) -> Ints:
    at = np.flatnonzero(bits != 0)
    words = bits[at]
    if (words & (words - np.uint64(1))).any():  # some hold more than one
        return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(bool))
    found: Ints = 64 * at + np.bitwise_count(words - np.uint64(1))
    return found


def from_each(bits: Ints, places: Ints) -> Ints:
    """The rest of the word that holds each place, with that place's own bit lowest."""
    rest: Ints = bits.take(places >> 6) >> (places & 63).view(np.uint64)
    return rest


def count(bits: Ints) -> int:
    return int(np.bitwise_count(bits).sum())


def count_before(bits: Ints, places: Ints) -> Ints:
    through = np.bitwise_count(bits).cumsum(dtype=np.int64).take(places >> 6)
    counts: Ints = through - np.bitwise_count(from_each(bits, places))
    return counts


def shifted(bits: Ints) -> Ints:
    """Each bit moved to the next byte's place."""
    moved: Ints = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved


def running_parity(bits: Ints) -> Ints:
    """Set from each odd-numbered bit up to the next one: from an opening quote to its closing one."""
    parity = bits.copy()
    for step in (1, 2, 4, 8, 16, 32):
        parity ^= parity << step
    parity[1:] ^= -np.bitwise_xor.accumulate(parity >> 63)[:-1]
    return parity
