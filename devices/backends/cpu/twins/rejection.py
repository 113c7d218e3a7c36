"""Twins that draw gamma and Poisson numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .calls import TwinCode, dense, twin

if TYPE_CHECKING:
    from ....kernels.random.sampling import Stream

CODE = TwinCode("rejection.c")
_MIN_ELEMENTS = 5000  # NumPy's calls take as long as so many


@twin
def uniform_pairs(stream: Stream, offsets: np.ndarray) -> np.ndarray:
    """See kernels/random/rejection.py."""
    if not CODE.is_ready_for(max(offsets.size, _MIN_ELEMENTS)):
        return NotImplemented
    pairs = np.empty((offsets.size, 2))
    CODE.call("uniform_pairs", pairs, np.asarray(stream.origin), dense(offsets, np.uint64), offsets.size)
    return pairs


@twin
def poisson_values(stream: Stream, rate: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """See kernels/random/rejection.py."""
    if not CODE.is_ready_for(max(rate.size, _MIN_ELEMENTS)):
        return NotImplemented
    values = np.empty(rate.size)
    inputs = np.asarray(stream.origin), dense(rate, np.float64), dense(offsets, np.uint64)
    return values if CODE.call("poisson_values", values, *inputs, rate.size) else NotImplemented
