"""Max and average pooling. The window slides along every axis, so the data format hardly matters."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from ..math.elementwise import as_dtype, sum_dtype, widened
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .windows import Window, WindowDimension, window_dimension

Sizes = Sequence[int]
_TIE_IN_3D = 1e-5
_MAX_RANKED_TAPS = 32  # with more, an expression with a view for each takes too long to compile


def _window(xp: Namespace, shape: Sizes, ksize: Sizes, strides: Sizes, padding: str) -> Window:
    if not len(shape) == len(ksize) == len(strides):
        raise ValueError(f"input must be {len(ksize)}-dimensional, got shape {shape_text(shape)}")
    return Window(xp, [window_dimension(*each, 1, padding) for each in zip(shape, ksize, strides, strict=True)])


def lowest(x: Array) -> float:
    return np.finfo(x.dtype).min.item() if x.dtype.kind == "f" else np.iinfo(x.dtype).min


def _padded_low(window: Window, x: Array) -> Array:
    return window.padded(x, -math.inf if x.dtype.kind == "f" else lowest(x))


@kernel("MaxPool")
def max_pool(xp: Namespace, x: Array, *, ksize: Sizes, strides: Sizes, padding: str, data_format: str) -> Array:
    window = _window(xp, x.shape, ksize, strides, padding)
    if ksize[data_format.index("C")] > 1:  # across channels TF starts from the first element, and so keeps a NaN there
        padded = _padded_low(window, x)
        first = padded[next(window.tap_indices())]
        return xp.where(first != first, first, window.largest(padded, -math.inf if x.dtype.kind == "f" else lowest(x)))
    return window.largest(_padded_low(window, x), lowest(x))


@kernel("MaxPool3D")
def max_pool_3d(xp: Namespace, x: Array, *, ksize: Sizes, strides: Sizes, padding: str) -> Array:
    window = _window(xp, x.shape, ksize, strides, padding)
    return window.largest(window.padded(x, lowest(x)), -math.inf)


def _first_taps(window: Window) -> np.ndarray:
    """The first tap that is not on padding, in a shape that broadcasts to the positions."""
    taps = np.zeros((), np.int32)
    for each in window.dimensions:
        skipped = (each.before - np.arange(each.positions if each.before > 0 else 1) * each.stride).clip(0)
        taps = taps[..., None] * each.taps + skipped.astype(np.int32)
    return taps


def _candidates(xp: Namespace, window: Window, x: Array, y: Array) -> Iterator[Array]:
    """For each tap in turn, the positions at which it takes the gradient unless an earlier tap has.

    TF starts at a window's first element and moves only to a larger one, so it never leaves a NaN there. Here -inf
    ties with the lowest finite number, as it does in the pooled values.
    """
    starts = set(_first_taps(window).ravel().tolist())
    at_start = None
    if len(starts) > 1 and x.dtype.kind == "f":
        x = xp.maximum(x, lowest(x))  # so that only padding is -inf
    padded = _padded_low(window, x)
    for tap, index in enumerate(window.tap_indices()):
        elements = padded[index]
        if tap not in starts or x.dtype.kind != "f":
            yield elements == y
        elif len(starts) == 1:
            yield ~(elements < y) | (y == lowest(x))
        else:
            yield ~(elements < y) if at_start is None else (elements == y) | (at_start & (elements != elements))
            at_start = elements == -math.inf if at_start is None else at_start & (elements == -math.inf)


def _winning_taps(xp: Namespace, window: Window, x: Array, y: Array) -> Array:
    """For each position, the first tap of the `_candidates`."""
    count = math.prod(window.taps)
    if count <= _MAX_RANKED_TAPS:
        # NumPy multiplies much faster than it selects.
        ranks = (wins * np.int32(count - tap) for tap, wins in enumerate(_candidates(xp, window, x, y)))
        return count - reduce(xp.maximum, ranks)
    elements = window.patches(_padded_low(window, x)).reshape(*window.positions, count)
    y = y[..., None]
    taps = xp.arange(count, dtype=np.int32)
    stays = (taps == xp.asarray(_first_taps(window)[..., None])) & ((elements != elements) | (y == lowest(x)))
    return xp.where((elements == y) | stays, taps, count - 1).min(axis=-1)


def _shares(xp: Namespace, candidates: Iterator[Array], grad: Array) -> Iterator[Array]:
    found = None
    for wins in candidates:
        yield xp.where(wins if found is None else wins & ~found, grad, 0)
        found = wins if found is None else found | wins


def _places(xp: Namespace, window: Window, taps: Array) -> Array:
    """Where a tap of each position lies in the flattened, padded input."""
    steps = [math.prod(window.extents[axis + 1 :]) for axis in range(len(window.dimensions))]
    axes = list(zip(window.dimensions, steps, strict=True))
    corners = _outer_sum(xp, [(each.positions, each.stride * step) for each, step in axes])
    offsets = _outer_sum(xp, [(each.taps, step) for each, step in axes])
    return corners + xp.take(offsets, taps.reshape(-1), axis=0)


def _outer_sum(xp: Namespace, counts_and_steps: list[tuple[int, int]]) -> Array:
    ranges = [xp.arange(count) * step for count, step in counts_and_steps]
    return reduce(lambda outer, inner: outer[..., None] + inner, ranges).reshape(-1)


def _picked(xp: Namespace, window: Window, x: Array, taps: Array) -> Array:
    return xp.take(window.padded(x).reshape(-1), _places(xp, window, taps), axis=0).reshape(window.positions)


def at_winners(
    xp: Namespace, x: Array, *arrays: Array, ksize: Sizes, strides: Sizes, padding: str
) -> tuple[Array, ...]:
    """Of each of `arrays`, the elements in the places to which pooling `x` sends its gradient."""
    window = _window(xp, x.shape, ksize, strides, padding)
    taps = _winning_taps(xp, window, x, window.largest(_padded_low(window, x), lowest(x)))
    return tuple(_picked(xp, window, each, taps) for each in arrays)


def _interleaved(window: Window) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Shapes for the positions and the taps of a tiling window, which broadcast to the order of its elements."""
    by_position = tuple(size for each in window.positions for size in (each, 1))
    return by_position, tuple(size for each in window.taps for size in (1, each))


@kernel("MaxPoolGrad")
def max_pool_grad(
    xp: Namespace, x: Array, y: Array, grad: Array, *, ksize: Sizes, strides: Sizes, padding: str
) -> Array:
    window = _window(xp, x.shape, ksize, strides, padding)
    window.check_positions(grad.shape)
    grad = grad + 0  # TF adds it to zeros, which leaves no denormal and no -0
    if window.has_few_taps and not window.is_tiling:
        return window.spread(_shares(xp, _candidates(xp, window, x, y), grad))
    winners = _winning_taps(xp, window, x, y)
    if window.is_tiling:  # one elementwise expression, which fuses with what follows
        by_position, by_tap = _interleaved(window)
        is_winner = winners.reshape(by_position) == xp.arange(math.prod(by_tap), dtype=np.int32).reshape(by_tap)
        return window.unpadded(xp.where(is_winner, grad.reshape(by_position), 0).reshape(window.extents))
    result = xp.zeros(math.prod(window.extents), sum_dtype(grad.dtype))
    xp.scatter_add(result, _places(xp, window, winners), widened(grad).reshape(-1))
    return as_dtype(window.unpadded(result.reshape(window.extents)), grad.dtype)


@kernel("MaxPool3DGrad")
def max_pool_3d_grad(
    xp: Namespace, x: Array, y: Array, grad: Array, *, ksize: Sizes, strides: Sizes, padding: str
) -> Array:
    """Unlike in two dimensions, TF gives the whole gradient to every element that is close to the maximum."""
    window = _window(xp, x.shape, ksize, strides, padding)
    window.check_positions(grad.shape)
    padded = window.padded(x)
    grad = grad + 0

    def share(elements: Array, y: Array, grad: Array) -> Array:
        return xp.where(abs(elements - y) < _TIE_IN_3D, grad, 0)

    if window.is_tiling:
        by_position, by_tap = _interleaved(window)
        tiles = padded.reshape(np.broadcast_shapes(by_position, by_tap))
        return window.unpadded(share(tiles, y.reshape(by_position), grad.reshape(by_position)).reshape(window.extents))
    return window.spread(share(padded[index], y, grad) for index in window.tap_indices())


@kernel("MaxPoolGradGrad", "MaxPool3DGradGrad", passes=20)
def max_pool_grad_grad(
    xp: Namespace, x: Array, y: Array, grad: Array, *, ksize: Sizes, strides: Sizes, padding: str
) -> Array:
    """`grad` at the first element of each window that equals `y`, or 0 where none does."""
    if grad.shape != x.shape:
        raise ValueError(f"Expected a gradient of shape {shape_text(x.shape)}, got {shape_text(grad.shape)}")
    window = _window(xp, x.shape, ksize, strides, padding)
    shape = (*window.positions, math.prod(window.taps))
    elements = window.patches(_padded_low(window, x)).reshape(shape)
    taps = xp.where(elements == y[..., None], xp.arange(shape[-1], dtype=np.int32), shape[-1]).min(axis=-1)
    return xp.where(taps < shape[-1], _picked(xp, window, grad, taps % shape[-1]), 0)


def _covered_counts(along: WindowDimension) -> np.ndarray:
    if not along.is_padded:
        return np.array([along.taps])
    starts = np.arange(along.positions) * along.stride - along.before
    return np.minimum(starts + along.taps, along.size) - np.maximum(starts, 0)


def _per_element(xp: Namespace, window: Window, totals: Array) -> Array:
    """Each position's value, divided by the number of elements there that are not padding."""
    counts = reduce(np.multiply.outer, map(_covered_counts, window.dimensions))
    return totals / (counts.item() if counts.size == 1 else xp.asarray(counts.astype(totals.dtype)))


@kernel("AvgPool", "AvgPool3D")
def avg_pool(xp: Namespace, x: Array, *, ksize: Sizes, strides: Sizes, padding: str) -> Array:
    window = _window(xp, x.shape, ksize, strides, padding)
    return as_dtype(_per_element(xp, window, window.total(window.padded(widened(x)))), x.dtype)


@kernel("AvgPoolGrad", "AvgPool3DGrad", host_inputs=("shape",))
def avg_pool_grad(
    xp: Namespace, shape: np.ndarray, grad: Array, *, ksize: Sizes, strides: Sizes, padding: str
) -> Array:
    window = _window(xp, shape.reshape(-1).tolist(), ksize, strides, padding)
    window.check_positions(grad.shape)
    shares = _per_element(xp, window, grad)
    if window.overlaps:
        return window.spread(itertools.repeat(shares))
    if window.is_tiling:
        by_position, by_tap = _interleaved(window)
        spread = xp.broadcast_to(shares.reshape(by_position), np.broadcast_shapes(by_position, by_tap))
        return window.unpadded(spread.copy().reshape(window.extents))
    result = xp.zeros(window.extents, grad.dtype)
    window.patches(result)[...] = shares.reshape(shares.shape + (1,) * shares.ndim)
    return window.unpadded(result)
