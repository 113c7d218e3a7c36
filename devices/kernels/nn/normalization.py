"""Batch normalisation, and local response normalisation."""

from __future__ import annotations

import math

import numpy as np

from ..math.elementwise import as_dtype, widened
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .windows import Window, WindowDimension


class _Channels:
    """Sums and broadcasts for vectors that have an element for each channel of a batch of images."""

    def __init__(self, x: Array, data_format: str) -> None:
        if x.ndim != 4:
            raise ValueError(f"input must be 4-dimensional, got shape {shape_text(x.shape)}")
        axis = data_format.index("C")
        self.others = tuple(each for each in range(4) if each != axis)
        self._shape = (x.shape[axis],) + (1,) * (3 - axis)
        self.count = math.prod(x.shape[each] for each in self.others)

    def totals(self, *arrays: Array) -> list[Array]:
        # Two short sums lose less to rounding than one long one. The large ones come together, so that they fuse.
        by_image = [x.sum(axis=self.others[1:]) for x in arrays]
        return [x.sum(axis=0) for x in by_image]

    def each(self, vector: Array) -> Array:
        if vector.shape != self._shape[:1]:
            raise ValueError(f"Expected a value for each of {self._shape[0]} channels, got {shape_text(vector.shape)}")
        return vector.reshape(self._shape)


@kernel("FusedBatchNorm")
def fused_batch_norm(
    xp: Namespace,
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> tuple[Array, ...]:
    channels = _Channels(x, data_format)
    wide = widened(x)
    count = channels.count
    if is_training:
        mean, variance = (each.reshape(-1) for each in xp.moments(wide, channels.others))
    centered = wide - channels.each(mean)
    y = centered * (channels.each(scale) / xp.sqrt(channels.each(variance) + epsilon)) + channels.each(offset)
    correction = count / max(count - 1, 1) if is_training else 1.0
    return as_dtype(y, x.dtype), mean.copy(), variance * correction, mean.copy(), variance.copy()


@kernel("FusedBatchNormV3")
def fused_batch_norm_v3(
    xp: Namespace, *inputs: Array, epsilon: float, data_format: str, is_training: bool
) -> tuple[Array, ...]:
    results = fused_batch_norm(xp, *inputs, epsilon=epsilon, data_format=data_format, is_training=is_training)
    return *results, xp.zeros((), np.float32)


@kernel("FusedBatchNormGrad")
def fused_batch_norm_grad(
    xp: Namespace,
    grad: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    *reserved: Array,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> tuple[Array, ...]:
    channels = _Channels(x, data_format)
    grad = widened(grad)
    inverse_deviation = 1 / xp.sqrt(variance + epsilon)
    centered = widened(x) - channels.each(mean)
    offset_grad, scale_grad = channels.totals(grad, grad * centered)
    if channels.count:  # the variance of an empty batch is NaN
        scale_grad = scale_grad * inverse_deviation
    if is_training:
        slope = scale_grad * inverse_deviation / channels.count
        grad = grad - channels.each(offset_grad / channels.count) - centered * channels.each(slope)
    x_grad = as_dtype(grad * channels.each(scale * inverse_deviation), x.dtype)
    unused = 0 if is_training else len(scale)
    return x_grad, scale_grad, offset_grad, xp.zeros(unused, np.float32), xp.zeros(unused, np.float32)


def _neighbour_sums(xp: Namespace, x: Array, radius: int) -> Array:
    if x.ndim != 4 or radius < 0:
        raise ValueError(f"in must be 4-dimensional and depth_radius >= 0, got {shape_text(x.shape)} and {radius}")
    *others, depth = x.shape
    radius = min(radius, depth)
    window = Window(
        xp,
        [
            *(WindowDimension(size, size) for size in others),
            WindowDimension(depth, depth, 2 * radius + 1, before=radius),
        ],
    )
    return window.total(window.padded(x))


def _damping(xp: Namespace, norms: Array, beta: float) -> Array:
    """`norms ** -beta`; the usual exponents need only square roots, which are far quicker."""
    if beta == 0.5:
        return 1 / xp.sqrt(norms)
    return 1 / xp.sqrt(norms) / xp.sqrt(xp.sqrt(norms)) if beta == 0.75 else norms**-beta


@kernel("LRN")
def local_response_norm(xp: Namespace, x: Array, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Array:
    return x * _damping(xp, bias + alpha * _neighbour_sums(xp, xp.square(x), depth_radius), beta)


@kernel("LRNGrad")
def local_response_norm_grad(
    xp: Namespace, grad: Array, x: Array, y: Array, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Array:
    norms = bias + alpha * _neighbour_sums(xp, xp.square(x), depth_radius)
    through_norms = _neighbour_sums(xp, grad * y / norms, depth_radius)
    return grad * _damping(xp, norms, beta) - 2 * alpha * beta * x * through_norms
