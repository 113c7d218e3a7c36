"""The twin that samples a distorted bounding box."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .calls import TwinCode, dense, twin

if TYPE_CHECKING:
    from ....kernels.random.sampling import Stream

CODE = TwinCode("crops.c")

# Within these limits no integer overflows, and a call is short.
_MAX_SIDE, _MAX_RATIO, _MAX_COMPARISONS = 1 << 24, 1000, 1 << 26
_COMPARISONS_PER_ATTEMPT = 32  # about what drawing a box costs
_ELEMENTS_PER_CALL = 2000  # nominal


@twin
def sampled_crop(
    stream: Stream,
    whole: Sequence[int],
    ratios: Sequence[float],
    areas: Sequence[float],
    boxes: np.ndarray,
    least: float,
    attempts: int,
) -> Sequence[int]:
    """See kernels/image/boxes.py."""
    seeds, start = stream.position
    if not (
        isinstance(seeds, np.ndarray)
        and max(whole) <= _MAX_SIDE
        and 1 / _MAX_RATIO <= ratios[0] <= ratios[1] <= _MAX_RATIO
        and 0 <= areas[0] <= areas[1] <= _MAX_SIDE**2
        and attempts * (len(boxes) + _COMPARISONS_PER_ATTEMPT) <= _MAX_COMPARISONS
        and CODE.is_ready_for(_ELEMENTS_PER_CALL + boxes.size)
    ):
        return NotImplemented
    crop = np.array(whole, np.int64)
    position = struct.pack("3Q", *seeds.tolist(), start.item())
    limits = struct.pack("5f", *ratios, *areas, least)
    CODE.call_with_gil("sampled_crop", crop, dense(boxes, np.float32), len(boxes), position, limits, attempts)
    return crop.tolist()
