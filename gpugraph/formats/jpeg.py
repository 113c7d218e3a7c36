"""Decodes a JPEG to the pixels that TensorFlow gets.

Pillow pairs the accurate inverse DCT with interpolated chroma, and the fast one with repeated chroma. TensorFlow's
default is the fast one with interpolation, so for that the chroma is taken at its stored size and enlarged here.
"""

from __future__ import annotations

import functools
import io
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.JpegImagePlugin import JpegImageFile

_BLOCK = 8
_CENTRED = np.arange(256) - 128


def _times(weight: float) -> np.ndarray:
    return round(weight * 65536) * _CENTRED


# JFIF's conversion to RGB in 16-bit fixed point: what each chroma value adds to the luma.
_RED = ((_times(1.402) + 32768) >> 16).astype(np.int16)
_BLUE = ((_times(1.772) + 32768) >> 16).astype(np.int16)
_GREEN = ((32768 - _times(0.34414)[:, None] - _times(0.71414)) >> 16).astype(np.int16).ravel()


def _chroma_steps(image: JpegImageFile, scale: int) -> tuple[int, int]:
    """The rows and columns of pixels that share a chroma sample, or (1, 1) if libjpeg never interpolates."""
    if image.mode != "RGB" or scale == _BLOCK or image.info.get("adobe_transform") == 0:
        return 1, 1
    luma, blue, red = ((rows, columns) for _, columns, rows, _ in image.layer)
    rows = luma[0] / blue[0]
    columns = luma[1] / blue[1]
    is_narrow = image.width <= 4 * scale
    # When it shrinks an image, the decoder shrinks the chroma less rather than enlarge it afterwards.
    while scale > 1 and rows % 2 == columns % 2 == 0:
        rows = rows / 2
        columns = columns / 2
        scale = scale // 2
    if blue != red or not {rows, columns} <= {1, 2} or (columns == 2 and is_narrow):
        return 1, 1
    return int(rows), int(columns)


def _doubled(planes: np.ndarray, axis: int, biases: tuple[int, int], shift: int) -> np.ndarray:
    """Twice the samples along `axis`: three parts of the nearest sample to one of the next, with alternating bias."""
    doubled = np.empty((*planes.shape[:axis], 2 * planes.shape[axis], *planes.shape[axis + 1 :]), np.int16)
    samples = planes.swapaxes(0, axis)
    result = doubled.swapaxes(0, axis)
    for order, bias in zip((1, -1), biases, strict=True):
        ordered = samples[::order]
        mixed = 3 * ordered + bias
        mixed[1:] += ordered[:-1]
        mixed[0] += ordered[0]
        result[::order][::2] = mixed
    doubled >>= shift
    return doubled


def _interpolated(planes: np.ndarray, rows: int, columns: int) -> np.ndarray:
    if rows == columns:
        return _doubled(_doubled(planes, 1, (0, 0), 0), 2, (8, 7), 4)
    return _doubled(planes, 1 if rows == 2 else 2, (1, 2), 2)


def _to_rgb(luma: np.ndarray, blue: np.ndarray, red: np.ndarray) -> np.ndarray:
    pixels = np.empty((*luma.shape, 3), np.uint8)
    both = blue.view(np.uint16) << 8 | red.view(np.uint16)
    for channel, added in enumerate((_RED.take(red), _GREEN.take(both), _BLUE.take(blue))):
        added += luma
        pixels[..., channel] = added.clip(0, 255, out=added)
    return pixels


def _interpolated_rgb(ycc: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """RGB from YCbCr pixels in which each chroma sample is repeated over some rows and columns."""
    height, width, _ = ycc.shape
    stored = np.array([ycc[::rows, ::columns, plane] for plane in (1, 2)], np.int16)
    return _to_rgb(ycc[..., 0], *_interpolated(stored, rows, columns)[:, :height, :width])


def _choose_fast_mode(image: JpegImageFile, ratio: int) -> None:
    image.decoderconfig = (ratio, 1)  # `draft` has no argument for it


@functools.cache
def _has_fast_mode() -> bool:
    """Whether Pillow still obeys that undocumented attribute: in the fast mode, chroma samples are repeated."""
    from PIL import Image

    file = io.BytesIO()
    ramp = (np.arange(16 * 16 * 3) * 5).astype(np.uint8)
    Image.frombytes("YCbCr", (16, 16), ramp.tobytes()).save(file, "JPEG", subsampling="4:2:0")
    with suppress(AttributeError, TypeError, ValueError), Image.open(file) as image:
        image.draft("YCbCr", None)
        _choose_fast_mode(image, 1)
        chroma = np.asarray(image)[..., 1:]
        return np.array_equal(chroma[:, ::2], chroma[:, 1::2])
    return False


def require_fast_mode() -> None:
    """Raise unless Pillow can use the fast inverse DCT."""
    if not _has_fast_mode():
        raise NotImplementedError("This Pillow has no fast DCT. Pass dct_method='INTEGER_ACCURATE'.")


def decode(image: JpegImageFile, mode: str, ratio: int, fast_dct: bool, interpolate: bool) -> np.ndarray:
    """The pixels of a JPEG that Pillow has opened and not yet read, in one of its modes, made smaller by `ratio`."""
    rows, columns = _chroma_steps(image, ratio) if mode == "RGB" else (1, 1)
    enlarge_here = rows * columns > 1 and fast_dct == interpolate
    if enlarge_here and not fast_dct:
        raise NotImplementedError("fancy_upscaling=False needs dct_method='INTEGER_FAST' where chroma is subsampled.")
    image.draft("YCbCr" if enlarge_here else mode, (image.width / ratio, image.height / ratio))
    if fast_dct:
        require_fast_mode()
        _choose_fast_mode(image, ratio)
    if not enlarge_here:
        return np.atleast_3d(np.array(image if image.mode == mode else image.convert(mode)))
    return _interpolated_rgb(np.asarray(image), rows, columns)
