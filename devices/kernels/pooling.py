"""Max and average pooling. The window slides along every axis, so the data format does not matter."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from .elementwise import as_dtype, widened
from .registry import Array, Namespace, kernel, shape_text
from .windows import Slide, Window, slide

Sizes = Sequence[int]


def _window(xp: Namespace, shape: Sizes, ksize: Sizes, strides: Sizes, padding: str) -> Window:
    if not len(shape) == len(ksize) == len(strides):
        raise ValueError(f"input must be {len(ksize)}-dimensional, got shape {shape_text(shape)}")
    return Window(xp, [slide(*each, 1, padding) for each in zip(shape, ksize, strides, strict=True)])


def _padded_low(window: Window, x: Array) -> Array:
    return window.padded(x, -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)


@kernel("MaxPool", "MaxPool3D")
def max_pool(xp: Namespace, x: Array, *, ksize: Sizes, strides: Sizes, padding: str) -> Array:
    window = _window(xp, x.shape, ksize, strides, padding)
    return window.largest(_padded_low(window, x))


def _winners(xp: Namespace, window: Window, x: Array) -> Array:
    """For each position, where its first maximum lies in the flattened, padded input."""
    patches = window.patches(_padded_low(window, x)).reshape(-1, math.prod(window.taps))
    steps = [math.prod(window.extents[axis + 1 :]) for axis in range(x.ndim)]
    axes = list(zip(window.slides, steps, strict=True))
    corners = _outer_sum(xp, [(each.positions, each.stride * step) for each, step in axes])
    offsets = _outer_sum(xp, [(each.taps, step) for each, step in axes])
    return corners + xp.take(offsets, patches.argmax(1), axis=0)


def _outer_sum(xp: Namespace, counts_and_steps: list[tuple[int, int]]) -> Array:
    ranges = [xp.arange(count) * step for count, step in counts_and_steps]
    return reduce(lambda outer, inner: outer[..., None] + inner, ranges).reshape(-1)


def _first_maximum_shares(xp: Namespace, window: Window, x: Array, y: Array, grad: Array) -> Iterator[Array]:
    padded, found = _padded_low(window, x), None
    for index in window.tap_indices():
        is_maximum = padded[index] == y
        yield xp.where(is_maximum if found is None else is_maximum & ~found, grad, 0)
        found = is_maximum if found is None else found | is_maximum


def _interleaved(window: Window) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Shapes for the positions and the taps of a tiling window, which broadcast to the order of its items."""
    by_position = tuple(size for each in window.positions for size in (each, 1))
    return by_position, tuple(size for each in window.taps for size in (1, each))


def _to_first_maximum_of_tiles(xp: Namespace, window: Window, x: Array, y: Array, grad: Array) -> Array:
    """Where windows lie side by side, the gradient is one elementwise expression, which fuses with what follows."""
    padded = _padded_low(window, x)
    winners: Array = np.int32(-1)  # stays where the maximum is NaN
    for tap, index in reversed(list(enumerate(window.tap_indices()))):
        winners = xp.where(padded[index] == y, np.int32(tap), winners)
    by_position, by_tap = _interleaved(window)
    is_winner = winners.reshape(by_position) == xp.arange(math.prod(by_tap), dtype=np.int32).reshape(by_tap)
    return window.unpadded(xp.where(is_winner, grad.reshape(by_position), 0).reshape(window.extents))


@kernel("MaxPoolGrad", "MaxPool3DGrad")
def max_pool_grad(
    xp: Namespace, x: Array, y: Array, grad: Array, *, ksize: Sizes, strides: Sizes, padding: str
) -> Array:
    window = _window(xp, x.shape, ksize, strides, padding)
    window.check_positions(grad.shape)
    if window.has_few_taps and window.is_tiling:
        return _to_first_maximum_of_tiles(xp, window, x, y, grad)
    if window.has_few_taps:
        return window.spread(_first_maximum_shares(xp, window, x, y, grad), grad.dtype)
    result = xp.zeros(math.prod(window.extents), grad.dtype)
    xp.scatter_add(result, _winners(xp, window, x), grad.reshape(-1))
    return window.unpadded(result.reshape(window.extents))


@kernel("MaxPoolGradGrad", "MaxPool3DGradGrad")
def max_pool_grad_grad(
    xp: Namespace, x: Array, y: Array, grad: Array, *, ksize: Sizes, strides: Sizes, padding: str
) -> Array:
    if grad.shape != x.shape:
        raise ValueError(f"Expected a gradient of shape {shape_text(x.shape)}, got {shape_text(grad.shape)}")
    window = _window(xp, x.shape, ksize, strides, padding)
    return xp.take(window.padded(grad).reshape(-1), _winners(xp, window, x), axis=0).reshape(window.positions)


def _covered_counts(along: Slide) -> np.ndarray:
    if not along.is_padded:
        return np.array([along.taps])
    starts = np.arange(along.positions) * along.stride - along.before
    return np.minimum(starts + along.taps, along.size) - np.maximum(starts, 0)


def _per_item(xp: Namespace, window: Window, totals: Array) -> Array:
    """Each position's value, divided by the number of items there that are not padding."""
    counts = reduce(np.multiply.outer, map(_covered_counts, window.slides))
    return totals / (counts.item() if counts.size == 1 else xp.asarray(counts.astype(totals.dtype)))


@kernel("AvgPool", "AvgPool3D")
def avg_pool(xp: Namespace, x: Array, *, ksize: Sizes, strides: Sizes, padding: str) -> Array:
    window = _window(xp, x.shape, ksize, strides, padding)
    return as_dtype(_per_item(xp, window, window.total(window.padded(widened(x)))), x.dtype)


@kernel("AvgPoolGrad", "AvgPool3DGrad", host_inputs=("shape",))
def avg_pool_grad(
    xp: Namespace, shape: np.ndarray, grad: Array, *, ksize: Sizes, strides: Sizes, padding: str
) -> Array:
    window = _window(xp, shape.reshape(-1).tolist(), ksize, strides, padding)
    window.check_positions(grad.shape)
    shares = _per_item(xp, window, grad)
    if window.overlaps:
        return window.spread(itertools.repeat(shares), grad.dtype)
    if window.is_tiling:
        by_position, by_tap = _interleaved(window)
        spread = xp.broadcast_to(shares.reshape(by_position), np.broadcast_shapes(by_position, by_tap))
        return window.unpadded(spread.copy().reshape(window.extents))
    result = xp.zeros(window.extents, grad.dtype)
    window.patches(result)[...] = shares.reshape(shares.shape + (1,) * shares.ndim)
    return window.unpadded(result)
