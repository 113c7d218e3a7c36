"""Ranking scores and distances on the host."""

from __future__ import annotations

import numpy as np


def ascending_order(values: np.ndarray) -> np.ndarray:
    """The stable argsort of a vector of floats no wider than float32.

    Each becomes an integer with its position in the low half, since NumPy sorts those several times as fast.
    """
    if len(values) >> 32:
        return np.argsort(values, kind="stable")
    canonical = values + np.float32(0)  # -0 equals 0
    canonical[np.isnan(canonical)] = np.nan  # whatever its sign, a NaN comes last
    bits = canonical.view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(values))
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys
