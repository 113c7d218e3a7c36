"""Twins that decode and resize images."""

from __future__ import annotations

import numpy as np

from .calls import TwinCode, dense, twin

CODE = TwinCode("images.c")


@twin
def interpolated_rgb(ycc: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """See gpugraph/formats/jpeg.py."""
    if not CODE.is_ready_for(ycc.size):
        return NotImplemented
    height, width, _ = ycc.shape
    rgb = np.empty(ycc.shape, np.uint8)
    CODE.call("interpolated_rgb", rgb, dense(ycc), height, width, rows, columns, np.empty((3, width + 2), np.int16))
    return rgb


@twin
def bilinear(xp: object, images: np.ndarray, *samples: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """See kernels/image/resizing.py."""
    fits = isinstance(images, np.ndarray) and images.dtype in (np.float32, np.uint8)
    if not (fits and CODE.is_ready_for(images.size)):
        return NotImplemented
    if not (images[0, 0].flags.c_contiguous and images.flags.aligned):
        images = images.copy()
    taps = [each for pixels, weights in samples for each in (dense(pixels, np.int64), weights[:, 1].astype(np.float32))]
    result = np.empty((len(images), len(taps[0]), len(taps[2]), images.shape[3]), np.float32)
    scratch = np.empty((2, *result.shape[2:]), np.float32)
    CODE.call("bilinear", result, *result.shape, images, images.dtype.kind == "f", *images.strides[:2], *taps, scratch)
    return result
