"""Decodes a JPEG to the pixels that TensorFlow gets.

Pillow pairs the accurate inverse DCT with interpolated chroma, and the fast one with repeated chroma. TensorFlow's
default is the fast one with interpolation, so for that the chroma is taken at its stored size and enlarged here.
"""

from __future__ import annotations

import functools
import io
from contextlib import suppress
from typing import Any

import numpy as np

_BLOCK = 8
_CENTRED = np.arange(256) - 128


def _times(weight: float) -> np.ndarray:
    return round(weight * 65536) * _CENTRED


# JFIF's conversion to RGB in 16-bit fixed point: what each chroma value adds to the luma.
_RED = ((_times(1.402) + 32768) >> 16).astype(np.int16)
_BLUE = ((_times(1.772) + 32768) >> 16).astype(np.int16)
_GREEN = ((32768 - _times(0.34414)[:, None] - _times(0.71414)) >> 16).astype(np.int16).ravel()


def _chroma_steps(image: Any, scale: int) -> tuple[int, int]:
    """The pixels down and across that share a chroma sample, or (1, 1) if libjpeg never interpolates between them."""
    if image.mode != "RGB" or scale == _BLOCK or image.info.get("adobe_transform") == 0:
        return 1, 1
    luma, blue, red = ((down, across) for _, across, down, _ in image.layer)
    down, across = luma[0] / blue[0], luma[1] / blue[1]
    is_narrow = image.width <= 4 * scale
    # When it shrinks an image, the decoder shrinks the chroma less rather than enlarge it afterwards.
    while scale > 1 and down % 2 == across % 2 == 0:
        down, across, scale = down / 2, across / 2, scale // 2
    if blue != red or not {down, across} <= {1, 2} or (across == 2 and is_narrow):
        return 1, 1
    return int(down), int(across)


def _doubled(planes: np.ndarray, axis: int, biases: tuple[int, int], shift: int) -> np.ndarray:
    """Twice the samples along `axis`: three parts of the nearest sample to one of the next, rounded by turns."""
    doubled = np.empty((*planes.shape[:axis], 2 * planes.shape[axis], *planes.shape[axis + 1 :]), np.int16)
    samples, result = planes.swapaxes(0, axis), doubled.swapaxes(0, axis)
    for order, bias in zip((1, -1), biases, strict=True):
        ordered = samples[::order]
        mixed = 3 * ordered + bias
        mixed[1:] += ordered[:-1]
        mixed[0] += ordered[0]
        result[::order][::2] = mixed
    doubled >>= shift
    return doubled


def _interpolated(planes: np.ndarray, down: int, across: int) -> np.ndarray:
    if down == across:
        return _doubled(_doubled(planes, 1, (0, 0), 0), 2, (8, 7), 4)
    return _doubled(planes, 1 if down == 2 else 2, (1, 2), 2)


def _to_rgb(luma: np.ndarray, blue: np.ndarray, red: np.ndarray) -> np.ndarray:
    pixels = np.empty((*luma.shape, 3), np.uint8)
    both = blue.view(np.uint16) << 8 | red.view(np.uint16)
    for channel, added in enumerate((_RED.take(red), _GREEN.take(both), _BLUE.take(blue))):
        added += luma
        pixels[..., channel] = added.clip(0, 255, out=added)
    return pixels


def _choose_fast_mode(image: Any, ratio: int) -> None:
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


def decode(image: Any, mode: str, ratio: int, fast_dct: bool, interpolate: bool) -> np.ndarray:
    """The pixels of a JPEG that Pillow has opened and not yet read, in one of its modes, made smaller by `ratio`."""
    down, across = _chroma_steps(image, ratio) if mode == "RGB" else (1, 1)
    enlarge_here = down * across > 1 and fast_dct == interpolate
    if enlarge_here and not fast_dct:
        raise NotImplementedError("fancy_upscaling=False needs dct_method='INTEGER_FAST' where chroma is subsampled.")
    image.draft("YCbCr" if enlarge_here else mode, (image.width / ratio, image.height / ratio))
    if fast_dct:
        if not _has_fast_mode():
            raise NotImplementedError("This Pillow has no fast DCT. Pass dct_method='INTEGER_ACCURATE'.")
        _choose_fast_mode(image, ratio)
    if not enlarge_here:
        return np.atleast_3d(np.array(image.convert(mode)))
    luma, *chroma = (np.asarray(plane) for plane in image.split())
    stored = np.array([plane[::down, ::across] for plane in chroma], np.int16)
    return _to_rgb(luma, *_interpolated(stored, down, across)[:, : image.height, : image.width])
