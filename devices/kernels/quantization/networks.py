"""The ops of a network that was converted to eight bits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..array.shapes import reshape
from ..nn.pooling import avg_pool, max_pool
from ..nn.windows import Window, window_dimension
from ..registry import kernel, shape_text
from ..xp import Namespace
from .levels import Quantized, Scale, levels_of, tabulated


def _product_scale(first: Scale, second: Scale, dtype: np.dtype) -> Scale:
    for scale in (first, second):
        if scale.high <= scale.low:
            raise ValueError(f"The range [{scale.low}, {scale.high}] of a factor is empty.")
    step = np.float32(first.step) * np.float32(second.step)
    limits = np.iinfo(dtype[0])
    return Scale(dtype, step * np.float32(limits.min), step * np.float32(limits.max))


def _steps(array: np.ndarray, scale: Scale, dtype: type = float) -> np.ndarray:
    """Counted from zero; by default in doubles, so that BLAS sums them exactly."""
    return np.subtract(array.view(array.dtype[0]), int(scale.level(0)), dtype=dtype)


def _factors(
    a: np.ndarray, b: np.ndarray, ends: Sequence[np.ndarray], dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray, Scale]:
    """The steps of both, and their product's scale."""
    first, second = Scale.of(a.dtype, *ends[:2]), Scale.of(b.dtype, *ends[2:])
    product = _product_scale(first, second, dtype)
    return _steps(a, first), _steps(b, second), product


@kernel("QuantizedMul", host_only=True)
def multiply(xp: Namespace, x: np.ndarray, y: np.ndarray, *ends: np.ndarray, Toutput: np.dtype) -> Quantized:
    first, second = Scale.of(x.dtype, *ends[:2]), Scale.of(y.dtype, *ends[2:])
    scale = _product_scale(first, second, Toutput)
    are_short = all(each.dtype.itemsize == 1 and each.low <= 0 <= each.high for each in (first, second))
    dtype = np.int32 if are_short else float
    return scale.mapped(lambda x, y: _steps(x, first, dtype) * _steps(y, second, dtype), x, y)


@kernel("QuantizedMatMul", host_only=True)
def matmul(
    xp: Namespace,
    a: np.ndarray,
    b: np.ndarray,
    *ends: np.ndarray,
    Toutput: np.dtype,
    transpose_a: bool,
    transpose_b: bool,
) -> Quantized:
    if not a.ndim == b.ndim == 2:
        raise ValueError(f"Expected two matrices, not {shape_text(a.shape)} and {shape_text(b.shape)}.")
    a, b, scale = _factors(a, b, ends, Toutput)
    return scale.result((a.T if transpose_a else a) @ (b.T if transpose_b else b))


@kernel("QuantizedConv2D", host_only=True)
def convolve(
    xp: Namespace,
    images: np.ndarray,
    filters: np.ndarray,
    *ends: np.ndarray,
    out_type: np.dtype,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int],
) -> Quantized:
    if not images.ndim == filters.ndim == 4 or images.shape[3] != filters.shape[2]:
        raise ValueError(f"The filter {shape_text(filters.shape)} does not fit the input {shape_text(images.shape)}.")
    images, filters, scale = _factors(images, filters, ends, out_type)
    taps = (1, *filters.shape[:2], 1)
    axes = zip(images.shape, taps, strides, dilations, strict=True)
    window = Window(xp, [window_dimension(*axis, padding) for axis in axes])
    padded: Any = window.padded(xp.asarray(images))
    by_tap = filters.reshape(-1, *filters.shape[2:])
    products = (padded[index] @ weights for index, weights in zip(window.tap_indices(), by_tap, strict=True))
    return scale.result(sum(products, np.zeros(())))


def _sum(x: np.ndarray, y: np.ndarray, ends: Sequence[np.ndarray], dtype: np.dtype, headroom_bits: int) -> Quantized:
    first, second = Scale.of(x.dtype, *ends[:2]), Scale.of(y.dtype, *ends[2:])
    largest = max(first.high, -first.low, second.high, -second.low) * np.float32(2**headroom_bits)
    scale = Scale(dtype, -largest, largest)
    of_x = tabulated(lambda x: scale.level(first.floats(x)), x.dtype)
    of_y = tabulated(lambda y: scale.level(second.floats(y)) - scale.level(0), y.dtype)
    return scale.mapped(lambda x, y: of_x(x) + of_y(y), x, y)


@kernel("QuantizedAdd", host_only=True)
def add(xp: Namespace, x: np.ndarray, y: np.ndarray, *ends: np.ndarray, Toutput: np.dtype) -> Quantized:
    return _sum(x, y, ends, Toutput, 14)


@kernel("QuantizedBiasAdd", host_only=True)
def bias_add(xp: Namespace, x: np.ndarray, bias: np.ndarray, *ends: np.ndarray, out_type: np.dtype) -> Quantized:
    if x.ndim < 2 or bias.shape != x.shape[-1:]:
        raise ValueError(f"The bias {shape_text(bias.shape)} does not fit the input {shape_text(x.shape)}.")
    return _sum(x, bias, ends, out_type, 17)


@kernel("QuantizedReluX", host_only=True)
def relu_x(
    xp: Namespace, x: np.ndarray, ceiling: np.ndarray, low: np.ndarray, high: np.ndarray, *, out_type: np.dtype
) -> Quantized:
    scale = Scale.of(x.dtype, low, high)
    levels = np.clip(levels_of(x), scale.level(0), scale.level(min(ceiling.item(), float(scale.high) + 1)))
    return scale._replace(dtype=out_type).result(levels)


@kernel("QuantizedRelu", host_only=True)
def relu(xp: Namespace, x: np.ndarray, low: np.ndarray, high: np.ndarray, *, out_type: np.dtype) -> Quantized:
    return relu_x(xp, x, np.array(np.inf), low, high, out_type=out_type)


@kernel("QuantizedRelu6", host_only=True)
def relu6(xp: Namespace, x: np.ndarray, low: np.ndarray, high: np.ndarray, *, out_type: np.dtype) -> Quantized:
    return relu_x(xp, x, np.array(6.0), low, high, out_type=out_type)


@kernel("QuantizedMaxPool", host_only=True)
def pool_maxima(
    xp: Namespace, x: np.ndarray, *ends: np.ndarray, ksize: Sequence[int], strides: Sequence[int], padding: str
) -> Quantized:
    levels = xp.asarray(x.view(x.dtype[0]))
    pooled = max_pool(xp, levels, ksize=ksize, strides=strides, padding=padding, data_format="NHWC")
    return Scale.of(x.dtype, *ends).result(np.asarray(pooled))


@kernel("QuantizedAvgPool", host_only=True)
def pool_means(
    xp: Namespace, x: np.ndarray, *ends: np.ndarray, ksize: Sequence[int], strides: Sequence[int], padding: str
) -> Quantized:
    means = np.asarray(avg_pool(xp, xp.asarray(levels_of(x), float), ksize=ksize, strides=strides, padding=padding))
    return Scale.of(x.dtype, *ends).result(np.trunc(means.round(9)))  # a whole mean may have come out just below


@kernel("QuantizedReshape", host_only=True)
def reshaped(xp: Namespace, x: np.ndarray, shape: np.ndarray, *ends: np.ndarray) -> Quantized:
    return Scale.of(x.dtype, *ends).result(np.asarray(reshape(xp, xp.asarray(levels_of(x)), shape)))


@kernel("QuantizedConcat", host_only=True)
def concatenate(xp: Namespace, axis: np.ndarray, *inputs: np.ndarray, N: int) -> Quantized:
    parts = inputs[:N]
    scales = [Scale.of(parts[0].dtype, *ends) for ends in zip(inputs[N : 2 * N], inputs[2 * N :], strict=True)]
    low = min(0.0, *(float(each.low) for each in scales))
    high = max(float(each.high) for each in scales)
    if scales[0].first:  # a signed type has zero in the middle
        high = max(-low, high)
        low = -high
    whole = Scale.of(parts[0].dtype, low, high)
    levels = [
        levels_of(part) if scale == whole else whole.level(scale.floats(part))
        for part, scale in zip(parts, scales, strict=True)
    ]
    return whole.result(np.concatenate(levels, axis.item()))
