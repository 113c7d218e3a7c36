"""Twins that resize images."""

from __future__ import annotations

import numpy as np

from .calls import TwinCode, twin

CODE = TwinCode("images.c")
_PIXELS = (np.dtype(np.float32), np.dtype(np.uint8))
_TAP_WORDS = 6  # the size of the C's `Tap`, in floats


@twin
def bilinear(xp: object, images: np.ndarray, height: int, width: int, aligned: bool, centred: bool) -> np.ndarray:
    """See kernels/image/resizing.py."""
    fits = isinstance(images, np.ndarray) and images.dtype in _PIXELS and images.size and not (aligned and centred)
    if not (fits and CODE.is_ready_for(images.size)):
        return NotImplemented
    if not (images[0, 0].flags.c_contiguous and images.flags.aligned):
        images = images.copy()
    count, _, old_width, depth = images.shape
    result = np.empty((count, height, width, depth), np.float32)
    scratch = np.empty(_TAP_WORDS * width + 2 * (width * depth + 1) + old_width * depth, np.float32)
    described = *images.shape, *images.strides[:2], images.dtype.kind == "f"
    CODE.call("bilinear", result, height, width, images, *described, aligned, centred, scratch)
    return result
