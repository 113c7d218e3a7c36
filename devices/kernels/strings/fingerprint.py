"""FarmHash's Fingerprint64, by which TF puts strings into hash buckets."""

from __future__ import annotations

_MASK = (1 << 64) - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_SEED = 81


def _word(data: bytes, at: int, size: int = 8) -> int:
    """The little-endian number at an offset, which may count from the end."""
    return int.from_bytes(data[at : at + size or None], "little")


def _rotated(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << 64 - bits) & _MASK


def _folded(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _mixed(u: int, v: int, factor: int) -> int:
    return _folded((v ^ _folded((u ^ v) * factor)) * factor) * factor & _MASK


def _lane(data: bytes, at: int, a: int, b: int) -> tuple[int, int]:
    """Two words of state from 32 bytes."""
    w, x, y, z = (_word(data, at + offset) for offset in range(0, 32, 8))
    a += w
    return (a + x + y + z) & _MASK, (_rotated(b + a + z, 21) + _rotated(a + x + y, 44) + a) & _MASK


def _short(data: bytes, factor: int) -> int:
    size = len(data)
    if size >= 8:
        a, b = _word(data, 0) + _K2, _word(data, -8)
        return _mixed(_rotated(b, 37) * factor + a, (_rotated(a, 25) + b) * factor, factor)
    if size >= 4:
        return _mixed(size + (_word(data, 0, 4) << 3), _word(data, -4, 4), factor)
    if size:
        return _folded((data[0] + (data[size // 2] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2 & _MASK
    return _K2


def _medium(data: bytes, factor: int) -> int:
    a, b = _word(data, 0) * (_K1 if len(data) <= 32 else _K2), _word(data, 8)
    c, d = _word(data, -8) * factor, _word(data, -16) * _K2
    y = _rotated(a + b, 43) + _rotated(c, 30) + d
    z = _mixed(y, a + _rotated(b + _K2, 18) + c, factor)
    if len(data) <= 32:
        return z
    e, f = _word(data, 16) * factor, _word(data, 24)
    g, h = (y + _word(data, -32)) * factor, (z + _word(data, -24)) * factor
    return _mixed(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)


def _long(data: bytes) -> int:
    y = (_SEED * _K1 + 113) & _MASK
    x, z = _SEED * _K2 + _word(data, 0), _folded(y * _K2 + 113) * _K2
    v0 = v1 = w0 = w1 = 0
    factor, weight, last = _K1, 1, len(data) - 64
    # Blocks of 64 bytes; the last one ends with the data, and may overlap the one before it.
    for at in (*range(0, last, 64), last):
        if at == last:
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            w0 += (len(data) - 1) & 63
            v0 += w0
            w0 += v0
        x = _rotated(x + y + v0 + _word(data, at + 8), 37) * factor ^ w1 * weight
        y = _rotated(y + v1 + _word(data, at + 48), 42) * factor + v0 * weight + _word(data, at + 40)
        z = _rotated(z + w0, 33) * factor
        v0, v1 = _lane(data, at, v1 * factor, x + w0)
        w0, w1 = _lane(data, at + 32, z + w1, y + _word(data, at + 16))
        x, z = z, x
    return _mixed(_mixed(v0, w0, factor) + _folded(y) * _K0 + z, _mixed(v1, w1, factor) + x, factor)


def fingerprint64(data: bytes) -> int:
    """A 64-bit hash that is the same on every machine."""
    if len(data) > 64:
        return _long(data)
    return (_short if len(data) <= 16 else _medium)(data, _K2 + 2 * len(data))
