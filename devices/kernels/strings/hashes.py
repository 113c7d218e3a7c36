"""The hashes of strings that TF uses: FarmHash's Fingerprint64, a 64-bit MurmurHash2, and SipHash-2-4.

Each is written once, over words that are either Python ints or uint64 arrays. So the strings of a batch that take the
same path through a hash go together, and a few odd ones go alone, without the cost of NumPy's calls.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

Word: TypeAlias = Any  # an int or a uint64 array, the same throughout one call

_MASK = (1 << 64) - 1
_FEWEST_TOGETHER = 16

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_FARM_SEED = 81
_FARM_SIZE_LIMITS = (0, 3, 7, 16, 32)  # of the paths for short strings; the others go by their number of blocks
_MURMUR = 0xC6A4A7935BD1E995
_MURMUR_SEED = 0xDECAFCAFFE
_SIP_STATE = (0x736F6D6570736575, 0x646F72616E646F6D, 0x6C7967656E657261, 0x7465646279746573)


class _Text:
    """One string."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.size: Word = len(data)
        self.longest = len(data)

    def word(self, at: Word, size: Word = 8) -> Word:
        """The little-endian number in up to 8 bytes from an offset."""
        return int.from_bytes(self._data[at : at + size], "little")


class _Texts(_Text):
    """Strings in one buffer, of which `words` is the view with a uint64 at every byte."""

    def __init__(self, words: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> None:
        self._words = words
        self._starts = starts
        self.size = sizes
        self.longest = int(sizes.max())

    def word(self, at: Word, size: Word = 8) -> Word:
        whole = self._words[self._starts + at]
        return whole if isinstance(size, int) and size == 8 else whole & (1 << 8 * size) - 1


def _hashed(x: np.ndarray, function: Callable[[_Text], Word], path: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`function` of each string. `path` gives the same number for the sizes that it treats alike."""
    items = x.reshape(-1).tolist()
    if len(items) < _FEWEST_TOGETHER:
        return np.array([function(_Text(item)) for item in items], np.uint64).reshape(x.shape)
    sizes = np.fromiter(map(len, items), np.uint64, len(items))
    starts = sizes.cumsum() - sizes
    buffer = b"".join([*items, bytes(8)])
    words = np.ndarray(len(buffer) - 7, "<u8", buffer, strides=(1,))
    paths = path(sizes.astype(np.int64))
    order = np.argsort(paths, kind="stable")
    hashes = np.empty(len(items), np.uint64)
    for members in np.split(order, np.flatnonzero(np.diff(paths[order])) + 1):
        if len(members) < _FEWEST_TOGETHER:
            hashes[members] = np.array([function(_Text(items[index])) for index in members.tolist()], np.uint64)
        else:
            hashes[members] = function(_Texts(words, starts[members], sizes[members]))
    return hashes.reshape(x.shape)


def _rotated(value: Word, bits: int) -> Word:
    value = value & _MASK
    return (value >> bits | value << 64 - bits) & _MASK


def _folded(value: Word) -> Word:
    value = value & _MASK
    return value ^ value >> 47


def _mixed(u: Word, v: Word, factor: Word) -> Word:
    return _folded((v ^ _folded((u ^ v) * factor)) * factor) * factor & _MASK


def _lane(text: _Text, at: Word, a: Word, b: Word) -> tuple[Word, Word]:
    """Two words of state from 32 bytes."""
    w, x, y, z = (text.word(at + offset) for offset in range(0, 32, 8))
    a = a + w
    return (a + x + y + z) & _MASK, (_rotated(b + a + z, 21) + _rotated(a + x + y, 44) + a) & _MASK


def _farm_short(text: _Text, factor: Word) -> Word:
    size = text.size
    if text.longest >= 8:
        a, b = text.word(0) + _K2, text.word(size - 8)
        return _mixed(_rotated(b, 37) * factor + a, (_rotated(a, 25) + b) * factor, factor)
    if text.longest >= 4:
        return _mixed(size + (text.word(0, 4) << 3), text.word(size - 4, 4), factor)
    if text.longest:
        first, middle, last = (text.word(at, 1) for at in (0, size // 2, size - 1))
        return _folded((first + (middle << 8)) * _K2 ^ (size + (last << 2)) * _K0) * _K2 & _MASK
    return _K2


def _farm_medium(text: _Text, factor: Word) -> Word:
    a, b = text.word(0) * (_K1 if text.longest <= 32 else _K2), text.word(8)
    c, d = text.word(text.size - 8) * factor, text.word(text.size - 16) * _K2
    y = _rotated(a + b, 43) + _rotated(c, 30) + d
    z = _mixed(y, a + _rotated(b + _K2, 18) + c, factor)
    if text.longest <= 32:
        return z
    e, f = text.word(16) * factor, text.word(24)
    g, h = (y + text.word(text.size - 32)) * factor, (z + text.word(text.size - 24)) * factor
    return _mixed(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)


def _farm_long(text: _Text) -> Word:
    v0 = v1 = w0 = w1 = zero = text.size * 0
    y = (zero + _FARM_SEED) * _K1 + 113
    x, z = (zero + _FARM_SEED) * _K2 + text.word(0), _folded(y * _K2 + 113) * _K2
    factor, weight = _K1, 1
    # Blocks of 64 bytes; the last one ends with the data, and may overlap the one before it.
    last = (text.longest - 1) // 64
    for block in range(last + 1):
        at = 64 * block
        if block == last:
            at = text.size - 64
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            w0 = w0 + ((text.size - 1) & 63)
            v0 = v0 + w0
            w0 = w0 + v0
        x = _rotated(x + y + v0 + text.word(at + 8), 37) * factor ^ w1 * weight
        y = _rotated(y + v1 + text.word(at + 48), 42) * factor + v0 * weight + text.word(at + 40)
        z = _rotated(z + w0, 33) * factor
        v0, v1 = _lane(text, at, v1 * factor, x + w0)
        w0, w1 = _lane(text, at + 32, z + w1, y + text.word(at + 16))
        x, z = z, x
    return _mixed(_mixed(v0, w0, factor) + _folded(y) * _K0 + z, _mixed(v1, w1, factor) + x, factor)


def _farm(text: _Text) -> Word:
    if text.longest > 64:
        return _farm_long(text)
    return (_farm_short if text.longest <= 16 else _farm_medium)(text, _K2 + 2 * text.size)


def fingerprint64(x: np.ndarray) -> np.ndarray:
    """FarmHash's Fingerprint64 of each string."""
    return _hashed(x, _farm, lambda sizes: np.searchsorted(_FARM_SIZE_LIMITS, sizes) + (sizes - 1) // 64)


def chained(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One fingerprint for each pair of them."""
    mixed = (first ^ _MURMUR ^ _folded(second * _MURMUR) * _MURMUR) * _MURMUR
    return _folded(_folded(mixed) * _MURMUR)


def _murmur(text: _Text) -> Word:
    state = _MURMUR_SEED ^ text.size * _MURMUR & _MASK
    whole = text.longest // 8 * 8
    for at in range(0, whole, 8):
        state = (state ^ _folded(text.word(at) * _MURMUR) * _MURMUR) * _MURMUR & _MASK
    if text.longest > whole:
        state = (state ^ text.word(whole, text.size - whole)) * _MURMUR
    return _folded(_folded(state) * _MURMUR)


def murmur64(x: np.ndarray) -> np.ndarray:
    """MurmurHash64A of each string, with TF's seed."""
    return _hashed(x, _murmur, lambda sizes: sizes // 8 * 2 + (sizes % 8 > 0))


def _sip_rounds(count: int, v0: Word, v1: Word, v2: Word, v3: Word) -> tuple[Word, Word, Word, Word]:
    for _ in range(count):
        v0, v2 = (v0 + v1) & _MASK, (v2 + v3) & _MASK
        v1, v3 = _rotated(v1, 64 - 13) ^ v0, _rotated(v3, 64 - 16) ^ v2
        v0, v2 = (_rotated(v0, 32) + v3) & _MASK, (v2 + v1) & _MASK
        v1, v3 = _rotated(v1, 64 - 17) ^ v2, _rotated(v3, 64 - 21) ^ v0
        v2 = _rotated(v2, 32)
    return v0, v1, v2, v3


def _sip(key: Sequence[int], text: _Text) -> Word:
    v0, v1, v2, v3 = (text.size * 0 + ((start ^ key[index % 2]) & _MASK) for index, start in enumerate(_SIP_STATE))
    whole = text.longest // 8 * 8
    last = text.word(whole, text.size - whole) | text.size << 56 & _MASK
    for word in (*map(text.word, range(0, whole, 8)), last):
        v0, v1, v2, v3 = _sip_rounds(2, v0, v1, v2, v3 ^ word)
        v0 = v0 ^ word
    v0, v1, v2, v3 = _sip_rounds(4, v0, v1, v2 ^ 0xFF, v3)
    return v0 ^ v1 ^ v2 ^ v3


def siphash(x: np.ndarray, key: Sequence[int]) -> np.ndarray:
    """SipHash-2-4 of each string, under a key of two words."""
    return _hashed(x, partial(_sip, key), lambda sizes: sizes // 8)
