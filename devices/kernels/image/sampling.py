"""Reading images at computed points, which may lie outside them: projective maps, warps and glimpses."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ..math.elementwise import as_dtype, widened
from ..random.sampling import RandomState, Stream, normals, uniforms
from ..registry import kernel, shape_text
from ..xp import Array, Namespace


class _Pixels:
    """Whole-numbered points, given as floats with the batch for their first axis."""

    def __init__(self, xp: Namespace, images: Array, y: Array, x: Array) -> None:
        batch, height, width, self._depth = images.shape
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        rows, columns = (xp.where(inside, each, 0).astype(np.int64) for each in (y, x))
        owners = xp.arange(batch).reshape((batch,) + (1,) * (inside.ndim - 1))
        self._xp = xp
        self._images = images
        self._numbers = (owners * height + rows) * width + columns
        self._inside = inside[..., None]

    def values(self, outside: Array | int = 0) -> Array:
        """The images' channels at each point."""
        if not self._images.size:
            found = self._xp.zeros((*self._numbers.shape, self._depth), self._images.dtype)
        else:
            found = self._xp.take(self._images.reshape(-1, self._depth), self._numbers, axis=0)
        return self._xp.where(self._inside, found, outside)

    def add_to(self, totals: Array, shares: Array) -> None:
        """The transpose of `values`, into a matrix with a row for each pixel."""
        if totals.size:
            shares = self._xp.where(self._inside, shares, 0).reshape(self._numbers.size, self._depth)
            self._xp.scatter_add(totals, self._numbers.reshape(-1), shares)


def _is_near(images: Array, y: Array, x: Array) -> Array:
    return (y > -1) & (y < images.shape[1]) & (x > -1) & (x < images.shape[2])


def _surroundings(xp: Namespace, images: Array, y: Array, x: Array) -> tuple[list[_Pixels], Array, Array]:
    """The four pixels around each point, from top left to bottom right, and how far down and across it lies."""
    is_near = _is_near(images, y, x)
    y, x = (xp.where(is_near, each, -2) for each in (y, x))
    top = xp.floor(y)
    left = xp.floor(x)
    corners = [_Pixels(xp, images, top + dy, left + dx) for dy in (0, 1) for dx in (0, 1)]
    return corners, (y - top)[..., None], (x - left)[..., None]


def _bilinear(xp: Namespace, images: Array, y: Array, x: Array) -> Array:
    corners, down, across = _surroundings(xp, images, y, x)
    top_left, top_right, bottom_left, bottom_right = (each.values().astype(y.dtype) for each in corners)
    top = (1 - across) * top_left + across * top_right
    bottom = (1 - across) * bottom_left + across * bottom_right
    return as_dtype((1 - down) * top + down * bottom, images.dtype)


@kernel("ImageProjectiveTransformV2", host_inputs=("size",))
def project(xp: Namespace, images: Array, transforms: Array, size: np.ndarray, *, interpolation: str) -> Array:
    if images.ndim != 4 or transforms.shape not in ((1, 8), (len(images), 8)):
        shapes = f"{shape_text(images.shape)} and {shape_text(transforms.shape)}"
        raise ValueError(f"Expected 4-D images, and 8 numbers for each or for all, got {shapes}")
    if size.shape != (2,) or size.min() < 1:
        raise ValueError(f"output dimensions must be two positive sizes, got {size.tolist()}")
    rows = xp.arange(int(size[0]), dtype=np.float32)[:, None]
    columns = xp.arange(int(size[1]), dtype=np.float32)
    t = [transforms[:, index, None, None] for index in range(8)]
    depth = t[6] * columns + t[7] * rows + 1
    x = (t[0] * columns + t[1] * rows + t[2]) / depth
    y = (t[3] * columns + t[4] * rows + t[5]) / depth
    if interpolation == "BILINEAR":
        return _bilinear(xp, images, y, x)
    y, x = (xp.sign(each) * xp.floor(abs(each) + 0.5) for each in (y, x))  # halves round away from zero
    return _Pixels(xp, images, y, x).values()


@kernel("ImageProjectiveTransform")
def project_at_same_size(xp: Namespace, images: Array, transforms: Array, *, interpolation: str) -> Array:
    if not images.size:
        return images.copy()
    return project(xp, images, transforms, np.array(images.shape[1:3]), interpolation=interpolation)


def _points(images: Array, warp: Array) -> tuple[Array, Array]:
    if images.ndim != 4 or warp.ndim < 2 or warp.shape[-1] != 2 or len(warp) != len(images):
        shapes = f"{shape_text(images.shape)} and {shape_text(warp.shape)}"
        raise ValueError(f"Expected 4-D data and a warp of shape [batch, ..., 2], got {shapes}")
    return widened(warp[..., 1]), widened(warp[..., 0])


@kernel("Resampler")
def resample(xp: Namespace, images: Array, warp: Array) -> Array:
    return _bilinear(xp, images, *_points(images, warp))


@kernel("ResamplerGrad")
def resample_gradient(xp: Namespace, images: Array, warp: Array, grad: Array) -> tuple[Array, Array]:
    corners, down, across = _surroundings(xp, widened(images), *_points(images, warp))
    if grad.shape != (*warp.shape[:-1], images.shape[3]):
        raise ValueError(f"A gradient of {shape_text(grad.shape)} does not suit a warp of {shape_text(warp.shape)}")
    grad = widened(grad)
    totals = xp.zeros((math.prod(images.shape[:3]), images.shape[3]), grad.dtype)
    for corner, (row, column) in zip(corners, itertools.product((1 - down, down), (1 - across, across)), strict=True):
        corner.add_to(totals, grad * row * column)
    top_left, top_right, bottom_left, bottom_right = (each.values() for each in corners)
    by_x = (1 - down) * (top_right - top_left) + down * (bottom_right - bottom_left)
    by_y = (1 - across) * (bottom_left - top_left) + across * (bottom_right - top_right)
    is_near = _is_near(images, *_points(images, warp))
    for_warp = xp.stack([xp.where(is_near, (grad * slope).sum(axis=-1), 0) for slope in (by_x, by_y)], axis=-1)
    return as_dtype(totals.reshape(images.shape), images.dtype), as_dtype(for_warp, warp.dtype)


def _noise(xp: Namespace, images: Array, shape: tuple[int, ...], kind: str, state: RandomState) -> Array | int:
    """Values within the range of each image's channel. Gaussian ones have its mean and deviation."""
    if kind == "zero" or not images.size:
        return 0
    count = math.prod(shape)
    words = Stream(xp, state, 0, 0, count).words(count)
    # Rows first, as they are long where a pixel is short.
    least = images.min(axis=1, keepdims=True).min(axis=2, keepdims=True)
    most = images.max(axis=1, keepdims=True).max(axis=2, keepdims=True)
    if kind == "uniform":
        return least + uniforms(words, images.dtype).reshape(-1)[:count].reshape(shape) * (most - least)
    area = math.prod(images.shape[1:3])
    mean = images.sum(axis=1, keepdims=True).sum(axis=2, keepdims=True) / area
    deviation = xp.sqrt(xp.square(images - mean).sum(axis=1, keepdims=True).sum(axis=2, keepdims=True) / area)
    draws = normals(xp, words, images.dtype).reshape(-1)[:count].reshape(shape)
    return xp.minimum(xp.maximum(mean + draws * deviation, least), most)


@kernel("ExtractGlimpse", host_inputs=("size",), state=RandomState)
def extract_glimpse(
    xp: Namespace,
    images: Array,
    size: np.ndarray,
    offsets: Array,
    *,
    centered: bool,
    normalized: bool,
    uniform_noise: bool,
    noise: str,
    state: RandomState,
) -> Array:
    if images.ndim != 4 or offsets.shape != (len(images), 2) or size.shape != (2,) or size.min() < 0:
        found = f"{shape_text(images.shape)}, {shape_text(offsets.shape)} and {size.tolist()}"
        raise ValueError(f"Expected 4-D images, a pair of offsets for each, and a height and a width, got {found}")

    def along(axis: int) -> Array:
        length = images.shape[axis + 1]
        centre = offsets[:, axis] * length if normalized else offsets[:, axis]
        start = (centre / 2 + length / 2 if centered else centre) - int(size[axis]) / 2
        return (xp.sign(start) * xp.floor(abs(start)))[:, None] + xp.arange(int(size[axis]), dtype=np.float32)

    shape = (len(images), *size.tolist(), images.shape[3])
    outside = _noise(xp, images, shape, noise or ("uniform" if uniform_noise else "gaussian"), state)
    return _Pixels(xp, images, along(0)[:, :, None], along(1)[:, None, :]).values(outside)
