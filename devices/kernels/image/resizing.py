"""Resizing images, one axis after the other, with TensorFlow 1's sampling positions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .mixing import Mixture, Samples, mixed, mixed_as_floats

Sampler = Callable[[int, int, bool, bool], Samples]

_CUBIC_STEPS = 1024  # TF rounds the position between two pixels to one of this many


def _scale(old: int, new: int, align_corners: bool) -> np.float32:
    return np.float32(old - 1) / np.float32(new - 1) if align_corners and new > 1 else np.float32(old) / np.float32(new)


def _positions(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> np.ndarray:
    if align_corners and half_pixel_centers:
        raise ValueError("align_corners and half_pixel_centers exclude each other. Set one at most.")
    shift = 0.5 if half_pixel_centers else 0.0
    return (np.arange(new, dtype=np.float32) + shift) * _scale(old, new, align_corners) - shift


def _nearest(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Samples:
    positions = _positions(old, new, align_corners, half_pixel_centers)
    pixels = np.floor(positions + (0.5 if align_corners or half_pixel_centers else 0.0))
    return pixels.clip(0, old - 1).astype(np.int64)[:, None], np.ones((new, 1))


def _linear(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Samples:
    positions = _positions(old, new, align_corners, half_pixel_centers)
    pixels = np.stack([np.floor(positions), np.ceil(positions)], 1)
    fraction = positions - np.floor(positions)
    return pixels.clip(0, old - 1).astype(np.int64), np.stack([1 - fraction, fraction], 1)


def _cubic(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Samples:
    positions = _positions(old, new, align_corners, half_pixel_centers)[:, None]
    offsets = np.arange(-1, 3)
    pixels = np.floor(positions).astype(np.int64) + offsets
    d = abs(np.rint((positions - np.floor(positions)) * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
    a = -0.5 if half_pixel_centers else -0.75  # the parameter of Keys's kernel
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    if half_pixel_centers:
        weights *= (pixels >= 0) & (pixels < old)
        weights /= weights.sum(1, keepdims=True)
    return pixels.clip(0, old - 1), weights


def _area(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Samples:
    scale = _scale(old, new, align_corners)
    edges = np.arange(new + 1, dtype=np.float32)[:, None] * scale
    pixels = np.floor(edges[:-1]).astype(np.int64) + np.arange(int(np.ceil(scale)) + 1)
    overlaps = np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1])
    return pixels.clip(0, old - 1), overlaps.clip(0) / scale


def new_size(images: Array, size: np.ndarray) -> list[int]:
    """The height and width to resize to, once both arguments are checked."""
    if images.ndim != 4 or not all(images.shape[1:3]):
        raise ValueError(f"input must be 4-dimensional and of non-zero size, got shape {shape_text(images.shape)}")
    if size.shape != (2,) or size.min() < 1:
        raise ValueError(f"output dimensions must be two positive sizes, got {size.tolist()}")
    return size.tolist()


def _along(xp: Namespace, weights: np.ndarray, axis: int, dtype: np.dtype) -> Array:
    return xp.asarray(weights.astype(dtype).reshape((-1,) + (1,) * (3 - axis)))


def _taps(xp: Namespace, images: Array, pixels: np.ndarray, axis: int) -> list[Array]:
    return [xp.take(images, xp.asarray(column.copy()), axis=axis) for column in pixels.T]


@twinned
def bilinear(xp: Namespace, images: Array, height: int, width: int, *options: bool) -> Array:
    """This form keeps an even colour exactly, which a cast to integers would show."""
    for axis, new in ((2, width), (1, height)):
        pixels, weights = _linear(images.shape[axis], new, *options)
        before, after = (tap.astype(np.float32, copy=False) for tap in _taps(xp, images, pixels, axis))
        images = before + (after - before) * _along(xp, weights[:, 1], axis, before.dtype)
    return images


def _resized(xp: Namespace, images: Array, size: np.ndarray, sampler: Sampler, *options: bool) -> Array:
    height, width = new_size(images, size)
    if sampler is _linear:
        return bilinear(xp, images, height, width, *options)
    down, across = sampler(images.shape[1], height, *options), sampler(images.shape[2], width, *options)
    if sampler is not _nearest:
        mixtures = (Mixture.of(*axis, sampler is _area) for axis in zip((down, across), images.shape[1:3], strict=True))
        return mixed_as_floats(xp, images, *mixtures)
    # Columns are picked a pixel at a time, so they have their turn while the rows are fewest.
    for axis, (pixels, _) in ((1, down), (2, across)) if height < images.shape[1] else ((2, across), (1, down)):
        (images,) = _taps(xp, images, pixels, axis)
    return images


def _transposed(xp: Namespace, grad: Array, size: np.ndarray, sampler: Sampler, *options: bool) -> Array:
    axes = zip(new_size(grad, size), grad.shape[1:3], strict=True)
    return mixed(xp, grad, *(Mixture.of(sampler(old, new, *options), old).transposed() for old, new in axes))


def _register(op: str, sampler: Sampler) -> Callable[..., Array]:
    @kernel(op, host_inputs=("size",))
    def resize(
        xp: Namespace, images: Array, size: np.ndarray, *, align_corners: bool, half_pixel_centers: bool = False
    ) -> Array:
        return _resized(xp, images, size, sampler, align_corners, half_pixel_centers)

    return resize


def _register_gradient(op: str, sampler: Sampler) -> None:
    @kernel(op)
    def gradient(xp: Namespace, grad: Array, images: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
        size = np.array(images.shape[1:3])
        return _transposed(xp, grad.astype(images.dtype), size, sampler, align_corners, half_pixel_centers)


_register("ResizeNearestNeighbor", _nearest)
resize_bilinear = _register("ResizeBilinear", _linear)
_register("ResizeBicubic", _cubic)
_register("ResizeArea", _area)
_register_gradient("ResizeBilinearGrad", _linear)
_register_gradient("ResizeBicubicGrad", _cubic)


@kernel("ResizeNearestNeighborGrad", host_inputs=("size",))
def nearest_gradient(
    xp: Namespace, grad: Array, size: np.ndarray, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    return _transposed(xp, grad, size, _nearest, align_corners, half_pixel_centers)
