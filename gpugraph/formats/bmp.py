"""Uncompressed BMP images of whole bytes, read as TensorFlow reads them: with alpha, and with no palette."""

from __future__ import annotations

import struct

import numpy as np

# The pixels' offset, the width, the height, the bits of a pixel and the compression.
_HEADER = struct.Struct("<10xI4xii2xHI")
_PLAIN = (0, 3)  # no compression, without and with masks for the channels
_ORDERS = {8: [0], 24: [2, 1, 0], 32: [2, 1, 0, 3]}


def decode(contents: bytes, channels: int) -> np.ndarray | None:
    """The pixels, or None for another kind of file, or one of other channels than those asked for."""
    if len(contents) < _HEADER.size or contents[:1] != b"B":
        return None
    start, width, height, bits, compression = _HEADER.unpack_from(contents)
    depth = bits // 8
    if bits not in _ORDERS or compression not in _PLAIN or channels not in (0, depth):
        return None
    row_bytes = (width * depth + 3) // 4 * 4
    if width < 1 or not height or start + (abs(height) - 1) * row_bytes + width * depth > len(contents):
        raise ValueError(f"Invalid image data of {len(contents)} bytes: too few for {width} by {abs(height)} pixels")
    pixels = np.ndarray((abs(height), width, depth), np.uint8, contents, start, (row_bytes, depth, 1))
    return (pixels if height < 0 else pixels[::-1]).take(_ORDERS[bits], axis=2)
