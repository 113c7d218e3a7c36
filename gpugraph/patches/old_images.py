"""The image functions that `scipy.misc` had until SciPy 1.2, over Pillow.

They stretch any array that is not uint8 to the range 0 to 255, which programs came to rely on.
"""

from __future__ import annotations

import numbers
import os
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING

import numpy as np

try:
    from PIL import Image, ImageFilter
except ImportError:
    raise ImportError("The image functions of scipy.misc need Pillow: pip install 'gpugraph[image]'") from None

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

File = str | os.PathLike[str] | IO[bytes]

_RESAMPLING = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3, "cubic": 3}
_CHANNELS = {"RGB": 3, "YCbCr": 3, "RGBA": 4, "CMYK": 4}


def bytescale(
    data: np.ndarray, cmin: float | None = None, cmax: float | None = None, high: int = 255, low: int = 0
) -> np.ndarray:
    """`data` as uint8, with `cmin` to `cmax`, by default its own range, stretched over `low` to `high`."""
    if data.dtype == np.uint8:
        return data
    if not 0 <= low <= high <= 255:
        raise ValueError(f"Expected 0 <= low <= high <= 255, but low is {low} and high is {high}.")
    least = data.min() if cmin is None else cmin
    span = (data.max() if cmax is None else cmax) - least
    if span < 0:
        raise ValueError(f"cmax must not be below cmin, which is {least}.")
    # Python's numbers leave an array of float32 as it is, as all scalars did in NumPy 1.
    scaled = (data - np.asarray(least).item()) * ((high - low) / float(span or 1)) + low
    return (scaled.clip(low, high) + 0.5).astype(np.uint8)


def toimage(
    arr: ArrayLike,
    high: int = 255,
    low: int = 0,
    cmin: float | None = None,
    cmax: float | None = None,
    pal: ArrayLike | None = None,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    """A matrix as a grey image, or an array with an axis of three or four channels as a colour one."""
    data = np.asarray(arr)
    if np.iscomplexobj(data):
        raise ValueError("An image cannot be made of complex numbers.")
    if data.ndim == 3 and {3, 4} & set(data.shape):
        axis = data.shape.index(3 if 3 in data.shape else 4) if channel_axis is None else channel_axis
        return _coloured(np.moveaxis(bytescale(data, cmin, cmax, high, low), axis, -1), mode)
    if data.ndim != 2:
        raise ValueError(f"An array of shape {data.shape} is no image: it needs two axes, or a third of length 3 or 4.")
    if mode == "F":
        return _image(mode, data.astype(np.float32))
    if mode == "1":
        return Image.fromarray(data > high)
    if mode == "I":
        least = float(data.min() if cmin is None else cmin)
        span = float(data.max() if cmax is None else cmax) - least
        return _image(mode, ((data * 1.0 - least) * (high - low) / span + low).astype(np.uint32))
    if mode not in (None, "L", "P"):
        raise ValueError(f"The mode {mode!r} does not suit an array with two axes.")
    image = _image("L", bytescale(data, cmin, cmax, high, low))
    if pal is not None or mode == "P":
        image.putpalette(np.asarray(np.arange(256).repeat(3) if pal is None else pal, np.uint8).tobytes())
    return image


def _coloured(pixels: np.ndarray, mode: str | None) -> Image.Image:
    channels = pixels.shape[-1]
    mode = mode or ("RGB" if channels == 3 else "RGBA")
    if _CHANNELS.get(mode) != channels:
        raise ValueError(f"The mode {mode!r} does not suit an image with {channels} channels.")
    return _image(mode, pixels)


def _image(mode: str, pixels: np.ndarray) -> Image.Image:
    return Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())


def fromimage(im: Image.Image, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    """An image's pixels, with a palette looked up. With `flatten`, grey levels as floats."""
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    if mode not in (None, im.mode):
        im = im.convert(mode)
    if flatten or im.mode == "1":
        im = im.convert("F" if flatten else "L")
    return np.array(im)


def imread(name: File, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    """`fromimage` of a file."""
    with Image.open(name) as image:
        return fromimage(image, flatten, mode)


def imsave(name: File, arr: ArrayLike, format: str | None = None) -> None:
    """Writes `toimage` of an array, whose channels come last."""
    toimage(arr, channel_axis=2).save(name, format)


def imresize(
    arr: ArrayLike, size: float | Sequence[int], interp: str = "bilinear", mode: str | None = None
) -> np.ndarray:
    """Resizes to (height, width), by a percentage if `size` is an integer, or by a factor if it is a float."""
    image = toimage(arr, mode=mode)
    if isinstance(size, numbers.Real):
        factor = size / 100 if isinstance(size, numbers.Integral) else float(size)
        width, height = (int(each * factor) for each in image.size)
    else:
        height, width = size[:2]  # type: ignore[index]
    resampling = _RESAMPLING[interp]
    mode = image.mode
    if mode == "RGBA" and resampling and image.size != (width, height):
        image = image.convert("RGBa")
    # Each pass rounds. Pillow used to take the rows first, and now chooses by the sizes.
    image = image.resize((width, image.height), resampling).resize((width, height), resampling)
    return fromimage(image if image.mode == mode else image.convert(mode))


def imrotate(arr: ArrayLike, angle: float, interp: str = "bilinear") -> np.ndarray:
    """Turns an image anticlockwise by `angle` degrees, in a frame of the same size."""
    return fromimage(toimage(arr).rotate(angle, Image.Resampling(_RESAMPLING[interp])))


def imfilter(arr: ArrayLike, ftype: str) -> np.ndarray:
    """Applies one of Pillow's fixed filters, such as "blur" or "find_edges"."""
    if not (ftype.islower() and hasattr(ImageFilter, ftype.upper())):
        raise ValueError(f"Pillow has no filter {ftype!r}.")
    return fromimage(toimage(arr).filter(getattr(ImageFilter, ftype.upper())))
