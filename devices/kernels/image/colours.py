"""Colour spaces, and adjustments of contrast, hue and saturation."""

from __future__ import annotations

import math

import numpy as np

from ..math.elementwise import as_dtype, widened
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

# NTSC's luma and its two chroma axes, from red, green and blue.
_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


def _channels(images: Array) -> list[Array]:
    if images.shape[-1:] != (3,):
        raise ValueError(f"input must have 3 channels, got shape {shape_text(images.shape)}")
    return [widened(images[..., index]) for index in range(3)]


def _hue_chroma_value(xp: Namespace, images: Array, skips_nan: bool = False) -> tuple[Array, Array, Array]:
    red, green, blue = _channels(images)
    larger, smaller = (xp.fmax, xp.fmin) if skips_nan else (xp.maximum, xp.minimum)
    value = xp.flush(larger(larger(larger(-math.inf, red), green), blue))
    chroma = value - smaller(smaller(smaller(math.inf, red), green), blue)
    sixth = 1 / (6 * chroma)
    unless_red = xp.where(green == value, (blue - red) * sixth + 1 / 3, (red - green) * sixth + 2 / 3)
    hue = xp.where(chroma > 0, xp.where(red == value, (green - blue) * sixth, unless_red), 0)
    return xp.where(hue < 0, hue + 1, hue), chroma, value


def _unit_range(xp: Namespace, x: Array) -> Array:
    return xp.minimum(xp.maximum(x, 0), 1)


def _pure_colour(xp: Namespace, hue: Array) -> list[Array]:
    sector = hue * 6
    return [_unit_range(xp, share) for share in (abs(sector - 3) - 1, 2 - abs(sector - 2), 2 - abs(sector - 4))]


def _rgb(xp: Namespace, hue: Array, chroma: Array, value: Array, like: Array) -> Array:
    return as_dtype(xp.stack([value - chroma * (1 - share) for share in _pure_colour(xp, hue)], axis=-1), like.dtype)


def _saturation(xp: Namespace, chroma: Array, value: Array) -> Array:
    return xp.where(value > 0, chroma / value, 0)


def _scalar(x: Array) -> Array:
    if x.ndim:
        raise ValueError(f"The amount of an adjustment must be scalar, got shape {shape_text(x.shape)}")
    return x


@kernel("RGBToHSV")
def rgb_to_hsv(xp: Namespace, images: Array) -> Array:
    hue, chroma, value = _hue_chroma_value(xp, images, skips_nan=True)
    return as_dtype(xp.stack([hue, _saturation(xp, chroma, value), value], axis=-1), images.dtype)


@kernel("HSVToRGB")
def hsv_to_rgb(xp: Namespace, images: Array) -> Array:
    hue, saturation, value = _channels(images)
    channels = [(1 - saturation + saturation * share) * value for share in _pure_colour(xp, hue)]
    return as_dtype(xp.stack(channels, axis=-1), images.dtype)


@kernel("AdjustHue")
def adjust_hue(xp: Namespace, images: Array, delta: Array) -> Array:
    hue, chroma, value = _hue_chroma_value(xp, images)
    turned = hue + _scalar(delta)
    return _rgb(xp, turned - xp.floor(turned), chroma, value, images)


@kernel("AdjustSaturation")
def adjust_saturation(xp: Namespace, images: Array, scale: Array) -> Array:
    """At one hue and value, each channel's distance from the largest is in proportion to the saturation."""
    red, green, blue = channels = _channels(images)
    value = xp.maximum(xp.maximum(red, green), blue)
    chroma = value - xp.minimum(xp.minimum(red, green), blue)
    factor = xp.where(value > 0, xp.minimum(xp.maximum(_scalar(scale), 0), value / chroma), 0)
    return as_dtype(xp.stack([value + (each - value) * factor for each in channels], axis=-1), images.dtype)


@kernel("AdjustContrastv2")
def adjust_contrast(xp: Namespace, images: Array, factor: Array) -> Array:
    if images.ndim < 3:
        raise ValueError(f"Images need height, width and channel axes, but the shape is {shape_text(images.shape)}")
    height, width = images.shape[-3:-1]
    mean = widened(images).sum(axis=-3, keepdims=True).sum(axis=-2, keepdims=True) / (height * width)
    return as_dtype((images - mean) * _scalar(factor) + mean, images.dtype)


@kernel("AdjustContrast")
def adjust_contrast_within(xp: Namespace, images: Array, factor: Array, least: Array, most: Array) -> Array:
    adjusted = adjust_contrast(xp, images.astype(np.float32), factor)
    return xp.maximum(xp.minimum(adjusted, _scalar(most)), _scalar(least))


@kernel("AdjustHsvInYiq")
def adjust_hsv_in_yiq(xp: Namespace, images: Array, angle: Array, saturation: Array, value: Array) -> Array:
    """In YIQ, the hue is the chroma's angle and the saturation its length."""
    if images.ndim < 3:
        raise ValueError(f"Images need height, width and channel axes, but the shape is {shape_text(images.shape)}")

    def mixed(matrix: np.ndarray, channels: list[Array]) -> list[Array]:
        return [a * channels[0] + b * channels[1] + c * channels[2] for a, b, c in matrix.tolist()]

    luma, i, q = mixed(_TO_YIQ, _channels(images.astype(np.float32)))
    cosine, sine = (function(_scalar(angle)) * _scalar(saturation) for function in (xp.cos, xp.sin))
    rgb = mixed(np.linalg.inv(_TO_YIQ), [luma, cosine * i - sine * q, sine * i + cosine * q])
    return as_dtype(xp.stack(rgb, axis=-1) * _scalar(value), images.dtype)
