"""Scaling and shifting images with a choice of filters, which widen against aliasing when an image shrinks."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .mixing import Mixture, mixed, mixed_as_floats
from .resizing import new_size


def _lanczos(radius: int, d: np.ndarray) -> np.ndarray:
    return np.where(d <= radius, np.sinc(d) * np.sinc(d / radius), 0)


def _cubic(b: float, c: float, d: np.ndarray) -> np.ndarray:
    """Mitchell and Netravali's family."""
    near = np.polyval([12 - 9 * b - 6 * c, -18 + 12 * b + 6 * c, 0, 6 - 2 * b], d)
    far = np.polyval([-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c], d)
    return np.select([d < 1, d < 2], [near, far]) / 6


# Each filter's radius, and its weight at a distance.
FILTERS: dict[str, tuple[float, Callable[[np.ndarray], np.ndarray]]] = {
    **{f"lanczos{radius}": (radius, partial(_lanczos, radius)) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda d: np.where(d < 1.5, np.exp(-2 * d * d), 0)),
    "box": (0.5, lambda d: (1 + np.sign(0.5 - d)) / 2),
    "triangle": (1, lambda d: (1 - d).clip(0)),
    "keyscubic": (2, partial(_cubic, 0, 0.5)),
    "mitchellcubic": (2, partial(_cubic, 1 / 3, 1 / 3)),
}


def _mixture(old: int, new: int, scale: np.float32, shift: np.float32, kernel_type: str, antialias: bool) -> Mixture:
    radius, weight_at = FILTERS[kernel_type.lower()]
    step = 1 / scale
    centres = ((np.arange(new, dtype=np.float32) + 0.5) * step - step * shift)[:, None]
    width = max(step, np.float32(1)) if antialias else np.float32(1)
    count = math.ceil(min(2 * radius * float(width) + 2, old))
    first = np.floor(centres - radius * width - 0.5).clip(0, old - count)
    pixels = first.astype(np.int64) + np.arange(count)
    weights = weight_at(abs((pixels.astype(np.float32) + 0.5 - centres) * (1 / width)).astype(np.float64))
    totals = weights.sum(axis=1, keepdims=True)
    is_inside = (centres >= 0) & (centres <= old) & (totals != 0)
    weights = np.where(is_inside, weights / np.where(is_inside, totals, 1), 0)
    return Mixture.of((pixels, weights), old, skips_zeros=True)


def _check_placement(scale: np.ndarray, translation: np.ndarray) -> None:
    if scale.shape != (2,) or translation.shape != (2,):
        raise ValueError(f"scale and translation must be pairs, got {scale.tolist()} and {translation.tolist()}")
    if not ((scale > 0).all() and np.isfinite([scale, 1 / scale, translation / scale]).all()):
        raise ValueError(f"Expected positive scales and finite shifts, got {scale.tolist()}, {translation.tolist()}")


@kernel("ScaleAndTranslate", host_inputs=("size", "scale", "translation"))
def scale_and_translate(
    xp: Namespace,
    images: Array,
    size: np.ndarray,
    scale: np.ndarray,
    translation: np.ndarray,
    *,
    kernel_type: str,
    antialias: bool,
) -> Array:
    _check_placement(scale, translation)
    axes = zip(images.shape[1:3], new_size(images, size), scale, translation, strict=True)
    return mixed_as_floats(xp, images, *(_mixture(*axis, kernel_type, antialias) for axis in axes))


@kernel("ScaleAndTranslateGrad", host_inputs=("scale", "translation"))
def scale_and_translate_gradient(
    xp: Namespace,
    grad: Array,
    images: Array,
    scale: np.ndarray,
    translation: np.ndarray,
    *,
    kernel_type: str,
    antialias: bool,
) -> Array:
    _check_placement(scale, translation)
    if images.ndim != 4 or grad.shape[::3] != images.shape[::3]:
        raise ValueError(f"A gradient of {shape_text(grad.shape)} does not suit images of {shape_text(images.shape)}")
    axes = zip(new_size(grad, np.array(images.shape[1:3])), grad.shape[1:3], scale, translation, strict=True)
    return mixed(xp, grad, *(_mixture(*axis, kernel_type, antialias).transposed() for axis in axes))
