"""Twins that read JPEG files. Decoding calls Pillow's own libjpeg-turbo, with no copies and without the GIL."""

from __future__ import annotations

import ctypes
import functools
import io
from collections.abc import Sequence

import numpy as np

from ....support import fallbacks
from .calls import TwinCode, twin

CODE = TwinCode("jpeg.c")
_SECONDS_PER_FILE = 2e-4  # in Pillow and NumPy, nominal
_SECONDS_PER_BYTE = 5e-8
_FUNCTIONS = """
    std_error CreateDecompress mem_src read_header start_decompress crop_scanline read_scanlines finish_decompress
    destroy_decompress
"""
_HEADER_FIELDS = 6
_REQUEST_FIELDS = _HEADER_FIELDS + 8


@functools.cache
def _library() -> np.ndarray | None:
    """The C's `Library`, if Pillow's extension is linked to a shared libjpeg-turbo."""
    from PIL import Image

    try:
        extension = ctypes.CDLL(Image.core.__file__)  # a search in it goes on in the libraries that it needs
        addresses = [ctypes.cast(extension[f"jpeg_{name}"], ctypes.c_void_p).value for name in _FUNCTIONS.split()]
    except (AttributeError, OSError) as error:
        fallbacks.report(fallbacks.Cause.NO_LIBJPEG, str(error))
        return None
    library = np.array([*addresses, 0, 0], np.int64)
    if not CODE.call("examine_library", library):
        fallbacks.report(fallbacks.Cause.NO_LIBJPEG, f"its ABI has the version {library[-2]}")
        return None
    return library


def _pillow_accepts(contents: bytes, pixel_count: int, has_metadata: bool) -> bool:
    """Pillow refuses a huge image or damaged metadata, and that must not change when the twin takes over."""
    from PIL import Image

    if Image.MAX_IMAGE_PIXELS and pixel_count > Image.MAX_IMAGE_PIXELS:
        return False
    try:
        return not has_metadata or bool(Image.open(io.BytesIO(contents), formats=["JPEG"]))
    except OSError:
        return False


@twin
def jpeg_pixels(
    contents: bytes, channels: int, ratio: int, fast_dct: bool, interpolate: bool, window: Sequence[int] | None
) -> np.ndarray:
    """See gpugraph/formats/images.py."""
    is_usual = channels in (0, 1, 3) and ratio in (1, 2, 4, 8) and (fast_dct or interpolate)
    if not (is_usual and CODE.is_ready(_SECONDS_PER_FILE + _SECONDS_PER_BYTE * len(contents))):
        return NotImplemented
    request = np.zeros(_REQUEST_FIELDS, np.int64)
    if (library := _library()) is None or not CODE.call_with_gil("read_header", request, contents, len(contents)):
        return NotImplemented
    rows, columns, own_channels, has_metadata = request[:4].tolist()
    if not _pillow_accepts(contents, rows * columns, has_metadata):
        return NotImplemented
    rows = -(-rows // ratio)
    columns = -(-columns // ratio)
    channels = channels or own_channels
    top, left, height, width = window or (0, 0, rows, columns)
    if not (0 <= top < top + height <= rows and 0 <= left < left + width <= columns):
        return NotImplemented
    request[_HEADER_FIELDS:] = channels, ratio, fast_dct, interpolate, top, left, height, width
    pixels = np.empty((height, width, channels), np.uint8)
    spare = np.empty(columns * channels, np.uint8)
    return pixels if CODE.call("decode", library, request, pixels, spare, contents, len(contents)) else NotImplemented


@twin
def jpeg_shape(contents: bytes) -> tuple[int, int, int]:
    """See gpugraph/formats/images.py."""
    header = np.zeros(_HEADER_FIELDS, np.int64)
    if not (CODE.is_ready(_SECONDS_PER_FILE) and CODE.call_with_gil("read_header", header, contents, len(contents))):
        return NotImplemented
    rows, columns, channels, has_metadata = header[:4].tolist()
    return NotImplemented if has_metadata else (rows, columns, channels)
