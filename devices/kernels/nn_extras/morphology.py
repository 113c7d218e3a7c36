"""Greyscale dilation: a convolution with the maximum in place of the sum, and the sum in place of the product."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..math.elementwise import as_dtype, widened
from ..nn.pooling import Sizes, lowest
from ..nn.windows import Window, window_dimension
from ..registry import kernel, shape_text
from ..xp import Array, Namespace


def _window(xp: Namespace, x: Array, filters: Array, strides: Sizes, rates: Sizes, padding: str) -> Window:
    if x.ndim != 4 or filters.ndim != 3 or x.shape[3] != filters.shape[2]:
        shapes = f"{shape_text(x.shape)} and {shape_text(filters.shape)}"
        raise ValueError(f"Expected 4-D images and a 3-D filter of the same depth, got {shapes}")
    axes = zip(x.shape, (1, *filters.shape[:2], 1), strides, rates, strict=True)
    return Window(xp, [window_dimension(*axis, padding) for axis in axes])


def _largest(xp: Namespace, window: Window, x: Array, filters: Array) -> tuple[Array, Array]:
    """At each position, the largest sum and the first tap that gives it. Padding and NaN never win."""
    padded = window.padded(x)
    is_inside = window.padded(xp.ones(x.shape, bool))
    best = xp.full(window.positions, lowest(x), x.dtype)
    winners = xp.zeros(window.positions, np.int32)
    for tap, index in enumerate(window.tap_indices()):
        total = padded[index] + filters[divmod(tap, filters.shape[1])]
        wins = is_inside[index] & (total > best)
        best = xp.where(wins, total, best)
        winners = xp.where(wins, tap, winners)
    return best, winners


def _shares(xp: Namespace, window: Window, x: Array, filters: Array, grad: Array) -> Iterator[Array]:
    window.check_positions(grad.shape)
    _, winners = _largest(xp, window, x, filters)
    grad = grad + 0  # TF adds it to zeros, which leaves no denormal and no -0
    return (xp.where(winners == tap, grad, 0) for tap in range(filters.shape[0] * filters.shape[1]))


@kernel("Dilation2D", passes=30)
def dilate(xp: Namespace, x: Array, filters: Array, *, strides: Sizes, rates: Sizes, padding: str) -> Array:
    return _largest(xp, _window(xp, x, filters, strides, rates, padding), x, filters)[0]


@kernel("Dilation2DBackpropInput", passes=30)
def input_gradient(
    xp: Namespace, x: Array, filters: Array, grad: Array, *, strides: Sizes, rates: Sizes, padding: str
) -> Array:
    window = _window(xp, x, filters, strides, rates, padding)
    return window.spread(_shares(xp, window, x, filters, grad))


@kernel("Dilation2DBackpropFilter", passes=30)
def filter_gradient(
    xp: Namespace, x: Array, filters: Array, grad: Array, *, strides: Sizes, rates: Sizes, padding: str
) -> Array:
    shares = _shares(xp, _window(xp, x, filters, strides, rates, padding), x, filters, grad)
    totals = xp.stack([widened(share).sum(axis=(0, 1, 2)) for share in shares])
    return as_dtype(totals.reshape(filters.shape), grad.dtype)
