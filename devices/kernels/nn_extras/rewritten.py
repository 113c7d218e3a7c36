"""Ops that only early graphs have, and those that TensorFlow's graph tools write."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..array.padding import mirror_pad
from ..image.resizing import resize_bilinear
from ..nn.convolution import SCRATCH_BYTES, Geometry, convolve, filter_gradient, input_gradient
from ..registry import kernel, shape_text
from ..xp import Array, Namespace


def _geometry(strides: Sequence[int], dilations: Sequence[int], padding: str, data_format: str) -> Geometry:
    return Geometry(strides, dilations, padding, (), data_format, SCRATCH_BYTES, False)


@kernel("Conv3DBackpropInput")
def conv3d_input_gradient(
    xp: Namespace,
    x: Array,
    filters: Array,
    grad: Array,
    *,
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: str,
) -> Array:
    return input_gradient(xp, _geometry(strides, dilations, padding, "NDHWC"), np.array(x.shape), filters, grad)


@kernel("Conv3DBackpropFilter")
def conv3d_filter_gradient(
    xp: Namespace,
    x: Array,
    filters: Array,
    grad: Array,
    *,
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: str,
) -> Array:
    return filter_gradient(xp, _geometry(strides, dilations, padding, "NDHWC"), x, np.array(filters.shape), grad)


@kernel("FusedPadConv2D", host_inputs=("paddings",))
def pad_and_convolve(
    xp: Namespace, x: Array, paddings: np.ndarray, filters: Array, *, mode: str, strides: Sequence[int], padding: str
) -> Array:
    padded = mirror_pad(xp, x, paddings, mode=mode)
    return convolve(xp, _geometry(strides, (1,) * 4, padding, "NHWC"), padded, filters)


@kernel("FusedResizeAndPadConv2D", host_inputs=("size", "paddings"))
def resize_pad_and_convolve(
    xp: Namespace,
    x: Array,
    size: np.ndarray,
    paddings: np.ndarray,
    filters: Array,
    *,
    resize_align_corners: bool,
    mode: str,
    strides: Sequence[int],
    padding: str,
) -> Array:
    resized = resize_bilinear(xp, x, size, align_corners=resize_align_corners).astype(x.dtype)
    return pad_and_convolve(xp, resized, paddings, filters, mode=mode, strides=strides, padding=padding)


def _check_channels(x: Array, *vectors: Array) -> None:
    if x.ndim != 4 or any(vector.shape != x.shape[3:] for vector in vectors):
        shapes = ", ".join(shape_text(each.shape) for each in (x, *vectors))
        raise ValueError(f"Expected 4-D images and vectors with a value for each channel, got {shapes}")


@kernel("BatchNormWithGlobalNormalization")
def global_normalization(
    xp: Namespace,
    x: Array,
    mean: Array,
    variance: Array,
    offset: Array,
    scale: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Array:
    _check_channels(x, mean, variance, offset, scale)
    inverse = 1 / xp.sqrt(variance + variance_epsilon)
    return (x - mean) * (inverse * scale if scale_after_normalization else inverse) + offset


@kernel("BatchNormWithGlobalNormalizationGrad")
def global_normalization_gradient(
    xp: Namespace,
    x: Array,
    mean: Array,
    variance: Array,
    scale: Array,
    grad: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> tuple[Array, ...]:
    _check_channels(x, mean, variance, scale)
    if grad.shape != x.shape:
        raise ValueError(f"Expected a gradient of shape {shape_text(x.shape)}, got {shape_text(grad.shape)}")
    inverse = 1 / xp.sqrt(variance + variance_epsilon)
    gain = inverse * scale if scale_after_normalization else inverse
    for_offset = grad.sum(axis=(0, 1, 2))
    for_gain = (grad * (x - mean)).sum(axis=(0, 1, 2))
    for_variance = for_gain * gain * -0.5 / (variance + variance_epsilon)
    for_scale = for_gain * inverse if scale_after_normalization else xp.zeros_like(scale)
    return grad * gain, -for_offset * gain, for_variance, for_offset, for_scale


def _positions(formats: str, among: str) -> np.ndarray:
    if len(formats) != 4 or len(set(formats)) != 4 or sorted(formats) != sorted(among):
        raise ValueError(f"The formats must be two orders of the same four letters, got {formats!r} and {among!r}")
    return np.array([among.index(letter) for letter in formats])


@kernel("DataFormatDimMap")
def axes_in_format(xp: Namespace, axes: Array, *, src_format: str, dst_format: str) -> Array:
    return xp.take(xp.asarray(_positions(src_format, dst_format).astype(axes.dtype)), axes % 4, axis=0)


@kernel("DataFormatVecPermute")
def sizes_in_format(xp: Namespace, x: Array, *, src_format: str, dst_format: str) -> Array:
    if x.shape not in ((4,), (4, 2)):
        raise ValueError(f"input must have the shape [4] or [4,2], got {shape_text(x.shape)}")
    return xp.take(x, xp.asarray(_positions(dst_format, src_format)), axis=0)
