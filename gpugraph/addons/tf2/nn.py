"""The functions of `tf.nn` and `tf.image`, with TensorFlow 2's parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Ints, Operand, Scalar
from gpugraph.networks.losses import sampled
from gpugraph.networks.types import EmbeddingTable
from gpugraph.ops.linalg.norms import norm
from gpugraph.ops.math.casts import cast
from gpugraph.ops.nn import (
    activations,
    convolution,
    cross_entropy,
    fractional_pooling,
    normalization,
    pooling,
    transposed_convolution,
)
from gpugraph.ops.random.sampling import get_seed


def convolution_v2(
    input: Operand,
    filters: Operand,
    strides: Ints | None = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """`tf.nn.convolution`."""
    return convolution.convolution(input, filters, padding, strides, dilations, name, data_format)


def conv1d_v2(
    input: Operand,
    filters: Operand,
    stride: Ints,
    padding: str,
    data_format: str = "NWC",
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """`tf.nn.conv1d`."""
    return convolution.conv1d(input, filters, stride, padding, None, data_format, name, dilations=dilations)


def conv2d_v2(
    input: Operand,
    filters: Operand,
    strides: Ints,
    padding: str | Sequence[Sequence[int]],
    data_format: str = "NHWC",
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """`tf.nn.conv2d`."""
    return convolution.conv2d(input, filters, strides, padding, True, data_format, dilations or 1, name)


def conv3d_v2(
    input: Operand,
    filters: Operand,
    strides: Ints,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """`tf.nn.conv3d`."""
    return convolution.conv3d(input, filters, strides, padding, data_format, dilations or 1, name)


def conv2d_transpose_v2(
    input: Operand,
    filters: Operand,
    output_shape: Operand,
    strides: Ints,
    padding: str = "SAME",
    data_format: str = "NHWC",
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """`tf.nn.conv2d_transpose`."""
    return transposed_convolution.conv2d_transpose(
        input, filters, output_shape, strides, padding, data_format, name, dilations=dilations
    )


def conv3d_transpose_v2(
    input: Operand,
    filters: Operand,
    output_shape: Operand,
    strides: Ints,
    padding: str = "SAME",
    data_format: str = "NDHWC",
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """`tf.nn.conv3d_transpose`."""
    return transposed_convolution.conv3d_transpose(
        input, filters, output_shape, strides, padding, data_format, name, dilations=dilations
    )


def pool_v2(
    input: Operand,
    window_shape: Sequence[int],
    pooling_type: str,
    strides: Sequence[int] | None = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    """`tf.nn.pool`."""
    return pooling.pool(input, window_shape, pooling_type, padding, dilations, strides, name, data_format)


def _fractional(
    pool: Callable[..., fractional_pooling.FractionalPool],
) -> Callable[..., fractional_pooling.FractionalPool]:
    def pooled(
        value: Operand,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        seed: int = 0,
        name: str | None = None,
    ) -> fractional_pooling.FractionalPool:
        """The fractional pooling of `tf.nn`. A seed other than 0 makes it deterministic."""
        seeds = get_seed(seed) if seed else (0, 0)
        return pool(value, pooling_ratio, pseudo_random, overlapping, bool(seed), *seeds, name)

    return pooled


fractional_max_pool_v2 = _fractional(fractional_pooling.fractional_max_pool)
fractional_avg_pool_v2 = _fractional(fractional_pooling.fractional_avg_pool)


def crelu_v2(features: Operand, axis: int = -1, name: str | None = None) -> Tensor:
    """`tf.nn.crelu`."""
    return activations.crelu(features, name, axis)


def dropout_v2(
    x: Operand,
    rate: Scalar,
    noise_shape: TensorLike | Sequence[int | None] | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`tf.nn.dropout`."""
    return activations.dropout(x, None, noise_shape, seed, name, rate)


def moments_v2(
    x: Operand, axes: Operand, shift: Operand | None = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`tf.nn.moments`."""
    return normalization.moments(x, axes, shift, name, keepdims)


def normalize(
    tensor: Operand, ord: str | float = "euclidean", axis: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The tensor over its norm along `axis`, and that norm."""
    with name_scope(name, "normalize", [tensor]):
        tensor = convert_to_tensor(tensor)
        length = cast(norm(tensor, ord, axis, keepdims=True), tensor.dtype)
        return tensor / length, length


def nce_loss_v2(
    weights: EmbeddingTable,
    biases: EmbeddingTable,
    labels: Operand,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[Operand] | None = None,
    remove_accidental_hits: bool = False,
    name: str = "nce_loss",
) -> Tensor:
    """`tf.nn.nce_loss`, for tables that are partitioned by "div"."""
    sample = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    return sampled.nce_loss(weights, biases, labels, inputs, *sample, "div", name)


def sampled_softmax_loss_v2(
    weights: EmbeddingTable,
    biases: EmbeddingTable,
    labels: Operand,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[Operand] | None = None,
    remove_accidental_hits: bool = True,
    seed: int | None = None,
    name: str = "sampled_softmax_loss",
) -> Tensor:
    """`tf.nn.sampled_softmax_loss`, for tables that are partitioned by "div"."""
    sample = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    return sampled.sampled_softmax_loss(weights, biases, labels, inputs, *sample, "div", name, seed)


def sparse_softmax_cross_entropy_with_logits_v2(labels: Operand, logits: Operand, name: str | None = None) -> Tensor:
    """`tf.nn.sparse_softmax_cross_entropy_with_logits`."""
    return cross_entropy.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits, name=name)


def extract_glimpse_v2(
    input: Operand,
    size: Operand,
    offsets: Operand,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    """`tf.image.extract_glimpse`, with noise that is "uniform", "gaussian" or "zero"."""
    attrs: dict[str, Any] = {"centered": centered, "normalized": normalized, "uniform_noise": False, "noise": noise}
    return make_tensor("ExtractGlimpse", input, size, offsets, name=name, **attrs)
