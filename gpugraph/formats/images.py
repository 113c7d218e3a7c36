"""PNG, JPEG, GIF and BMP images, through Pillow."""

from __future__ import annotations

import io
from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from gpugraph.devices import twinned
from gpugraph.formats import jpeg

if TYPE_CHECKING:
    from numpy.typing import DTypeLike
    from PIL.Image import Image

_FORMATS = ("JPEG", "PNG", "GIF", "BMP")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_JPEG_START = b"\xff\xd8"
_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_BIT_DEPTH = 24  # where it lies in the file
_WIDE_GREY = ("I", "I;16")


def _pillow() -> ModuleType:
    try:
        from PIL import Image
    except ImportError:
        raise NotImplementedError("Images need Pillow: install it with `pip install pillow`.") from None
    return Image


def _own_mode(image: Image) -> str:
    if image.format == "GIF":
        return "RGB"
    is_grey = image.mode in ("1", "L", "LA", *_WIDE_GREY)
    return ("L" if is_grey else "RGB") + ("A" if image.has_transparency_data else "")


def _pixels(image: Image, mode: str, dtype: DTypeLike) -> np.ndarray:
    if image.mode in _WIDE_GREY:
        if dtype == np.uint16 and mode == "L":
            return np.array(image, np.uint16)[..., None]
        image = _pillow().fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return _widened(np.atleast_3d(np.array(image if image.mode == mode else image.convert(mode))), dtype)


def _widened(pixels: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    return pixels if dtype == np.uint8 else pixels.astype(np.uint16) * 257


def decode_frames(
    contents: bytes,
    channels: int = 0,
    dtype: DTypeLike = np.uint8,
    ratio: int = 1,
    fast_dct: bool = True,
    interpolate: bool = True,
) -> np.ndarray:
    """The pixels as `[frames, height, width, channels]`; 0 channels means the file's own.

    Only a GIF has several frames, and the last three arguments apply to a JPEG alone.
    Pillow's limit on pixels applies to all frames together.
    """
    pillow = _pillow()
    try:
        with pillow.open(io.BytesIO(contents), formats=_FORMATS) as image:
            mode = _MODES[channels] if channels else _own_mode(image)
            is_wide = image.format == "PNG" and contents[_PNG_BIT_DEPTH] == 16
            if is_wide and dtype == np.uint16 and not (image.mode in _WIDE_GREY and mode == "L"):
                raise NotImplementedError("Only grey PNG images can be decoded to 16 bits.")
            count = image.n_frames if image.format == "GIF" else 1
            if pillow.MAX_IMAGE_PIXELS and count * image.width * image.height > 2 * pillow.MAX_IMAGE_PIXELS:
                raise ValueError(f"The image is too large: {count} frames of {image.width} by {image.height} pixels.")
            if image.format in ("JPEG", "MPO"):
                return _widened(jpeg.decode(image, mode, ratio, fast_dct, interpolate), dtype)[None]
            frames = []
            for index in range(count):
                image.seek(index)
                frames.append(_pixels(image, mode, dtype))
            return np.stack(frames) if count > 1 else frames[0][None]
    except pillow.UnidentifiedImageError:
        raise ValueError(f"Expected image (JPEG, PNG, GIF or BMP), got data starting with {contents[:16]!r}") from None
    except (OSError, SyntaxError, pillow.DecompressionBombError) as error:
        raise ValueError(f"Invalid image data of {len(contents)} bytes: {error}") from None


def decode_still(
    contents: bytes,
    channels: int,
    dtype: DTypeLike,
    ratio: int,
    fast_dct: bool,
    interpolate: bool,
    window: Sequence[int] | None,
) -> np.ndarray:
    """As `decode_frames`, for a file of one frame. A `window` is the top, left, height and width of a part of it."""
    _pillow()
    if contents.startswith(_PNG_START) and dtype == np.uint8:
        return _cropped(png_pixels(contents, channels), window)
    if contents.startswith(_JPEG_START):
        if fast_dct:
            jpeg.require_fast_mode()
        return _widened(jpeg_pixels(contents, channels, ratio, fast_dct, interpolate, window), dtype)
    frames = decode_frames(contents, channels, dtype)
    if len(frames) > 1:
        raise ValueError(f"This GIF is animated, with {len(frames)} frames. Use decode_gif to read it.")
    return _cropped(frames[0], window)


@twinned
def jpeg_pixels(
    contents: bytes, channels: int, ratio: int, fast_dct: bool, interpolate: bool, window: Sequence[int] | None
) -> np.ndarray:
    """As `decode_still`, for a file that starts as a JPEG does."""
    return _cropped(decode_frames(contents, channels, np.uint8, ratio, fast_dct, interpolate)[0], window)


@twinned
def png_pixels(contents: bytes, channels: int) -> np.ndarray:
    """The pixels, in 8 bits, of a file that starts as a PNG does."""
    return decode_frames(contents, channels)[0]


def _cropped(pixels: np.ndarray, window: Sequence[int] | None) -> np.ndarray:
    if window is None:
        return pixels
    top, left, height, width = window
    if not (0 <= top < top + height <= pixels.shape[0] and 0 <= left < left + width <= pixels.shape[1]):
        raise ValueError(f"The crop window {list(window)} is empty, or leaves an image of {list(pixels.shape)}")
    return pixels[top : top + height, left : left + width].copy()


@twinned
def jpeg_shape(contents: bytes) -> tuple[int, int, int]:
    """The height, width and stored channels that a JPEG file's header gives."""
    _pillow()
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        with JpegImageFile(io.BytesIO(contents)) as image:
            return image.height, image.width, len(image.getbands())
    except (OSError, SyntaxError) as error:
        raise ValueError(f"Invalid JPEG data of {len(contents)} bytes: {error}") from None


def encode(pixels: np.ndarray, image_format: str, **options: Any) -> bytes:
    """A file's contents for `[height, width, channels]` pixels, with Pillow's options for the format."""
    allowed = (1, 3) if image_format == "JPEG" else tuple(_MODES)
    if pixels.ndim != 3 or not pixels.size or pixels.shape[2] not in allowed:
        raise ValueError(f"image must be 3-dimensional, not empty, with channels in {allowed}, got {pixels.shape}")
    if pixels.dtype == np.uint16 and pixels.shape[2] != 1:
        raise NotImplementedError("Only grey images can be encoded with 16 bits.")
    file = io.BytesIO()
    _pillow().fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, image_format, **options)
    return file.getvalue()
