"""The backend's convolutions, pooling, normalization and dropout."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpugraph.addons.keras.backend import arrays
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Ints, Length, Operand, Scalar
from gpugraph.networks.layers.arguments import channel_order, one_word, op_format, per_spatial_axis
from gpugraph.ops.array import filling, joining, shapes, sorting
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.nn import activations, convolution, normalization, pooling, transposed_convolution


def _padding(padding: str) -> str:
    return one_word(padding, ("valid", "same"), "padding").upper()


def _format(data_format: str | None, rank: int) -> str:
    return op_format(channel_order(data_format), rank)


def _per_axis(sizes: Ints, data_format: str | None) -> list[int]:
    """A window's sizes along each axis of a batch of images."""
    spatial = per_spatial_axis(sizes, 2, "strides")
    return [1, 1, *spatial] if channel_order(data_format) == "channels_first" else [1, *spatial, 1]


def _convolved(
    rank: int, x: Operand, kernel: Operand, strides: Ints, padding: str, data_format: str | None, rates: Ints
) -> Tensor:
    steps = per_spatial_axis(strides, rank, "strides")
    gaps = per_spatial_axis(rates, rank, "dilation_rate")
    return convolution.convolution(x, kernel, _padding(padding), steps, gaps, data_format=_format(data_format, rank))


def conv1d(
    x: Operand,
    kernel: TensorLike,
    strides: Ints = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Ints = 1,
) -> Tensor:
    """A convolution over sequences. With "causal" padding, no output depends on a later input."""
    if padding == "causal":
        (rate,) = per_spatial_axis(dilation_rate, 1, "dilation_rate")
        x = arrays.spatially_padded(x, [(rate * (int(kernel.shape[0]) - 1), 0)], 1, data_format)
        padding = "valid"
    return _convolved(1, x, kernel, strides, padding, data_format, dilation_rate)


def conv2d(
    x: Operand,
    kernel: Operand,
    strides: Ints = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Ints = (1, 1),
) -> Tensor:
    """A convolution over images."""
    return _convolved(2, x, kernel, strides, padding, data_format, dilation_rate)


def conv3d(
    x: Operand,
    kernel: Operand,
    strides: Ints = (1, 1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Ints = (1, 1, 1),
) -> Tensor:
    """A convolution over volumes."""
    return _convolved(3, x, kernel, strides, padding, data_format, dilation_rate)


def conv2d_transpose(
    x: Tensor,
    kernel: Operand,
    output_shape: Any,
    strides: Ints = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Ints = (1, 1),
) -> Tensor:
    """The transpose of `conv2d`. A batch size of None in `output_shape` stands for that of `x`."""
    rate, other_rate = per_spatial_axis(dilation_rate, 2, "dilation_rate")
    if rate != other_rate or (rate > 1 and max(per_spatial_axis(strides, 2, "strides")) > 1):
        raise ValueError(f"A dilated transpose needs equal rates and strides of 1, not {dilation_rate} and {strides}.")
    batch, *sizes = joining.unstack(output_shape, 4) if isinstance(output_shape, Tensor) else output_shape
    if channel_order(data_format) == "channels_first":
        sizes = [*sizes[1:], sizes[0]]
    wanted = joining.stack([shapes.shape(x)[0] if batch is None else batch, *sizes])
    images = arrays.channels_last(x, data_format)
    if rate == 1:
        outputs = transposed_convolution.conv2d_transpose(images, kernel, wanted, strides, _padding(padding))
    else:
        outputs = transposed_convolution.atrous_conv2d_transpose(images, kernel, wanted, rate, _padding(padding))
    return arrays.channels_back(outputs, data_format)


def separable_conv2d(
    x: Operand,
    depthwise_kernel: Operand,
    pointwise_kernel: Operand,
    strides: Ints = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Ints = (1, 1),
) -> Tensor:
    """Convolves each channel alone, and then mixes the channels."""
    window = _per_axis(strides, data_format), _padding(padding), dilation_rate
    return convolution.separable_conv2d(
        x, depthwise_kernel, pointwise_kernel, *window, data_format=_format(data_format, 2)
    )


def depthwise_conv2d(
    x: Operand,
    depthwise_kernel: Operand,
    strides: Ints = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Ints = (1, 1),
) -> Tensor:
    """Convolves each channel alone."""
    window = _per_axis(strides, data_format), _padding(padding), dilation_rate
    return convolution.depthwise_conv2d(x, depthwise_kernel, *window, data_format=_format(data_format, 2))


def local_conv2d(
    inputs: Tensor,
    kernel: TensorLike,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    output_shape: Sequence[int],
    data_format: str | None = None,
) -> Tensor:
    """A convolution with other weights at each place. `kernel` is [places, window * channels, filters]."""
    places, depth, filters = kernel.shape.as_list()
    before = [slice(None)] * arrays.spatial_axes(len(strides), data_format).start
    windows = []
    for place in itertools.product(*map(range, output_shape)):
        spans = [slice(at * step, at * step + size) for at, step, size in zip(place, strides, kernel_size, strict=True)]
        windows.append(shapes.reshape(inputs[(*before, *spans)], (1, -1, depth)))
    if len(windows) != places:
        raise ValueError(f"The kernel has weights for {places} places, but the output's shape is {output_shape}.")
    outputs = shapes.reshape(matmul(joining.concat(windows, 0), kernel), [*output_shape, -1, filters])
    spatial = range(len(output_shape))
    if channel_order(data_format) == "channels_first":
        return shapes.transpose(outputs, [len(spatial), len(spatial) + 1, *spatial])
    return shapes.transpose(outputs, [len(spatial), *spatial, len(spatial) + 1])


def local_conv1d(
    inputs: Tensor,
    kernel: TensorLike,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    data_format: str | None = None,
) -> Tensor:
    """`local_conv2d` over sequences."""
    return local_conv2d(inputs, kernel, kernel_size, strides, [int(kernel.shape[0])], data_format)


def pool2d(
    x: Operand,
    pool_size: Ints,
    strides: Ints = (1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Tensor:
    """The largest element ("max") or the mean ("avg") of each window of an image."""
    pool = pooling.max_pool if one_word(pool_mode, ("max", "avg"), "pool_mode") == "max" else pooling.avg_pool
    return pool(x, pool_size, strides, _padding(padding), _format(data_format, 2))


def pool3d(
    x: Operand,
    pool_size: Ints,
    strides: Ints = (1, 1, 1),
    padding: str = "valid",
    data_format: str | None = None,
    pool_mode: str = "max",
) -> Tensor:
    """`pool2d` over volumes."""
    pool = pooling.max_pool3d if one_word(pool_mode, ("max", "avg"), "pool_mode") == "max" else pooling.avg_pool3d
    return pool(x, pool_size, strides, _padding(padding), _format(data_format, 3))


def bias_add(x: Tensor, bias: TensorLike, data_format: str | None = None) -> Tensor:
    """`x` plus a bias for each channel, or for each element of an example. The bias has its channels last."""
    rank = len(x.shape)
    *places, depth = bias.shape.as_list()
    if len(places) not in (0, rank - 2):
        raise ValueError(f"The bias of inputs of shape {x.shape} must have 1 or {rank - 1} axes, unlike {bias.shape}.")
    is_first = channel_order(data_format) == "channels_first" and rank > 2
    if not places and (rank <= 2 or rank == 4):
        return activations.bias_add(x, bias, "NCHW" if is_first else "NHWC")
    places = places or [1] * (rank - 2)
    return x + shapes.reshape(bias, [1, depth, *places] if is_first else [1, *places, depth])


def _vector(x: TensorLike) -> TensorLike:
    return x if x.shape.rank == 1 else shapes.reshape(x, [-1])


def batch_normalization(
    x: Tensor,
    mean: TensorLike,
    var: TensorLike,
    beta: TensorLike | None,
    gamma: TensorLike | None,
    axis: int = -1,
    epsilon: float = 0.001,
) -> Tensor:
    """`(x - mean) / sqrt(var + epsilon) * gamma + beta`. For images, vectors lie along `axis`."""
    if x.shape.rank == 4 and axis in (1, -3, 3, -1):
        mean, var = _vector(mean), _vector(var)
        beta = filling.zeros_like(mean) if beta is None else _vector(beta)
        gamma = filling.ones_like(mean) if gamma is None else _vector(gamma)
        data_format = "NCHW" if axis in (1, -3) else "NHWC"
        return normalization.fused_batch_norm(x, gamma, beta, mean, var, epsilon, data_format, is_training=False)[0]
    return normalization.batch_normalization(x, mean, var, beta, gamma, epsilon)


def normalize_batch_in_training(
    x: Tensor, gamma: TensorLike | None, beta: TensorLike | None, reduction_axes: Sequence[int], epsilon: float = 0.001
) -> tuple[Tensor, Tensor, Tensor]:
    """`x` normalized by its own statistics, with their mean and variance."""
    axes = sorted(axis % len(x.shape) for axis in reduction_axes)
    if x.shape.rank == 4 and axes == [0, 1, 2]:
        gamma = filling.ones([x.shape[3]], x.dtype) if gamma is None else gamma
        beta = filling.zeros([x.shape[3]], x.dtype) if beta is None else beta
        return normalization.fused_batch_norm(x, gamma, beta, epsilon=epsilon)
    mean, variance = normalization.moments(x, axes)
    parts: list[Any] = [mean, variance, beta, gamma]
    if axes != list(range(len(axes))):
        sizes = [1 if axis in axes else shapes.shape(x)[axis] for axis in range(len(x.shape))]
        parts = [None if each is None else shapes.reshape(each, sizes) for each in parts]
    return normalization.batch_normalization(x, parts[0], parts[1], parts[2], parts[3], epsilon), mean, variance


def softmax(x: Operand, axis: int = -1) -> Tensor:
    """Probabilities along `axis`."""
    return activations.softmax(x, axis)


def dropout(
    x: Operand, level: Scalar, noise_shape: Tensor | Sequence[Length | None] | None = None, seed: int | None = None
) -> Tensor:
    """Zeroes a random share `level` of the elements, and scales up the rest."""
    seed = int(np.random.randint(10**7)) if seed is None else seed
    return activations.dropout(x, noise_shape=noise_shape, seed=seed, rate=level)


def l2_normalize(x: Operand, axis: Operand | None = None) -> Tensor:
    """`x` scaled to length 1 along `axis`."""
    return activations.l2_normalize(x, axis)


def in_top_k(predictions: Operand, targets: Operand, k: Operand) -> Tensor:
    """Whether each target is among its row's `k` largest predictions."""
    return sorting.in_top_k(predictions, targets, k)
