"""Activations, biases, softmax and dropout."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import FLOATS, NUMBERS, REALS, DType
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import (
    merged_size,
    normalized_axis,
    same_shape,
    scalar_shape,
    sizes,
    sizes_of_rank,
    unchanged_shape,
)
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import Dimension, TensorShape
from gpugraph.framework.types import InputGradients, Length, Operand, Scalar, ShapeLike
from gpugraph.ops.array import filling, joining, selecting, shapes
from gpugraph.ops.linalg import matmul
from gpugraph.ops.math import arithmetic, casts, elementary, reductions
from gpugraph.ops.math.factories import Builder, documented
from gpugraph.ops.nn.windows import filled_zeros
from gpugraph.ops.random.sampling import random_uniform

IMAGE_FORMAT = one_of({"NHWC", "NCHW"}, "NHWC")


def _activation(
    op_type: str,
    allowed: frozenset[DType],
    doc: str,
    curvature: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None,
    slope_from: str = "features",
    attrs: dict[str, Any] | None = None,
) -> Builder:
    """Define an activation and its `Grad` op, which finds the slope from its features or its outputs.

    `curvature(at, first, g)` is the gradient for `at` of the `Grad` op of `first`. Without it, the slope is constant in
    pieces.
    """
    extra = attrs or {}

    def times_slope(op: Operation, grad: Tensor, at: Tensor) -> Tensor:
        return apply_op(f"{op_type}Grad", grad, at, **{key: op.attrs[key] for key in extra})

    def gradient(op: Operation, grad: Tensor) -> list[Tensor]:
        if op_type == "Softplus":
            return [grad * elementary.sigmoid(op.inputs[0])]
        # A rectifier's output tells the slope as well as its features do, which then need not be kept.
        uses_output = slope_from == "outputs" or op_type in ("Relu", "Relu6")
        return [times_slope(op, grad, op.outputs[0] if uses_output else op.inputs[0])]

    def second_gradient(op: Operation, grad: Tensor) -> InputGradients:
        first, at = op.inputs
        with control_dependencies([grad] if op_type == "Softplus" else []):
            return [times_slope(op, grad, at), curvature(at, first, grad) if curvature else filled_zeros(at)]

    def builder(features: Operand, name: str | None = None) -> Tensor:
        return apply_op(op_type, features, name=name)

    declared = {"T": allowed, **extra}
    define(op_type, "features: T", "activations: T", declared, shape=unchanged_shape, grad=gradient)
    inputs = f"gradients: T, {slope_from}: T"
    define(f"{op_type}Grad", inputs, "backprops: T", declared, shape=same_shape, grad=second_gradient)
    return documented(builder, op_type, doc)


def _exponential_curvature(y: Tensor, first: Tensor, g: Tensor) -> Tensor:
    return selecting.where(y < 0, g * first, filling.zeros_like(y))


def _softplus_curvature(x: Tensor, first: Tensor, g: Tensor) -> Tensor:
    return g * first / (elementary.exp(-x) + 2.0 + elementary.exp(x))


def _softsign_curvature(x: Tensor, first: Tensor, g: Tensor) -> Tensor:
    return -2 * g * first * arithmetic.sign(x) / (abs(x) + 1) ** 3


relu = _activation("Relu", REALS, "`max(features, 0)`.")
relu6 = _activation("Relu6", REALS, "`min(max(features, 0), 6)`.")
elu = _activation("Elu", FLOATS, "`exp(features) - 1` where negative.", _exponential_curvature, "outputs")
selu = _activation("Selu", FLOATS, "`elu`, scaled to keep a variance of 1.", _exponential_curvature, "outputs")
softplus = _activation("Softplus", FLOATS, "`log(exp(features) + 1)`.", _softplus_curvature)
softsign = _activation("Softsign", FLOATS, "`features / (abs(features) + 1)`.", _softsign_curvature)
_activation("LeakyRelu", FLOATS, "", attrs={"alpha": 0.20000000298023224})


def _channel_axis(op: Operation) -> int:
    return 1 if op.attrs.get("data_format") == "NCHW" else -1


def _bias_add_shape(op: Operation) -> ShapeLike:
    value, bias = op.inputs
    (count,) = sizes_of_rank(bias, 1)
    if not value.shape.with_rank_at_least(2):
        return None
    result = value.shape.as_list()
    result[_channel_axis(op)] = merged_size(result[_channel_axis(op)], count)
    return result


def _bias_add_grad(op: Operation, grad: Tensor) -> InputGradients:
    return [grad, make_tensor("BiasAddGrad", grad, data_format=op.attrs["data_format"])]


def _bias_add_v1_grad(op: Operation, grad: Tensor) -> InputGradients:
    return [grad, reductions.reduce_sum(grad, filling.range_(shapes.rank(grad) - 1))]


def _bias_add_second_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    shape = shapes.shape(op.inputs[0])
    channels = shapes.shape(grad)
    before, *after = [slice(None, 1), slice(2, None)] if _channel_axis(op) == 1 else [slice(None, -1)]
    ones = [filling.ones_like(shape[part]) for part in (before, *after)]
    thin = joining.concat([ones[0], channels, *ones[1:]], 0)
    multiples = joining.concat([shape[before], [1], *(shape[part] for part in after)], 0)
    return [filling.tile(shapes.reshape(grad, thin), multiples)]


def _softmax_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    y = op.outputs[0]
    return [(grad - reductions.reduce_sum(grad * y, -1, keepdims=True)) * y]


def _log_softmax_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    probabilities = elementary.exp(op.outputs[0])
    return [grad - reductions.reduce_sum(grad, -1, keepdims=True) * probabilities]


_BIAS_ATTRS = {"T": NUMBERS, "data_format": IMAGE_FORMAT}
define(
    "BiasAdd",
    "value: T, bias: T",
    "output: T",
    _BIAS_ATTRS,
    shape=_bias_add_shape,
    grad=_bias_add_grad,
    sparse_grad=True,
)
define(
    "BiasAddV1",
    "value: T, bias: T",
    "output: T",
    {"T": NUMBERS},
    shape=_bias_add_shape,
    grad=_bias_add_v1_grad,
    kernel="BiasAdd",
)
define(
    "BiasAddGrad",
    "out_backprop: T",
    "output: T",
    _BIAS_ATTRS,
    shape=lambda op: [op.inputs[0].shape.with_rank_at_least(2)[_channel_axis(op)]],
    grad=_bias_add_second_grad,
)
define("L2Loss", "t: T", "output: T", {"T": FLOATS}, shape=scalar_shape, grad=lambda op, g: [op.inputs[0] * g])
for _op_type, _rule in (("Softmax", _softmax_grad), ("LogSoftmax", _log_softmax_grad)):
    define(
        _op_type,
        "logits: T",
        f"{_op_type.lower()}: T",
        {"T": FLOATS},
        shape=lambda op: op.inputs[0].shape.with_rank_at_least(1),
        grad=_rule,
    )


def leaky_relu(features: Operand, alpha: Scalar = 0.2, name: str | None = None) -> Tensor:
    """`features`, times `alpha` where negative."""
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        features = convert_to_tensor(features, name="features")
        if features.dtype.is_integer:
            features = casts.cast(features, dtypes.float32)
        if isinstance(alpha, TensorLike):
            return arithmetic.maximum(alpha * features, features, name=scope)
        return make_tensor("LeakyRelu", features, alpha=float(alpha), name=scope)


def crelu(features: Operand, name: str | None = None, axis: int = -1) -> Tensor:
    """The positive parts of `features`, followed along `axis` by those of `-features`."""
    with name_scope(name, "CRelu", [features]) as scope:
        features = convert_to_tensor(features, name="features")
        return relu(joining.concat([features, -features], axis, name=scope))


@dispatching
def log_sigmoid(x: Operand, name: str | None = None) -> Tensor:
    """`log(sigmoid(x))`, without underflow."""
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return arithmetic.negative(softplus(-convert_to_tensor(x, name="x")), name=scope)


def bias_add(value: Operand, bias: Operand, data_format: str | None = None, name: str | None = None) -> Tensor:
    """`value` plus a vector along its channels: its last axis, or its second if `data_format` begins with "NC"."""
    if data_format is not None:
        if not (data_format.startswith("NC") or (data_format.startswith("N") and data_format.endswith("C"))):
            raise ValueError(f"Unknown data_format {data_format!r}: it starts with N, and has C second or last")
        data_format = "NCHW" if data_format.startswith("NC") else "NHWC"
    return make_tensor("BiasAdd", value, bias, data_format=data_format, name=name)


def _affine(x: Operand, weights: Operand, biases: Operand, name: str | None = None) -> Tensor:
    x, weights, biases = map(convert_to_tensor, (x, weights, biases), (None,) * 3, ("x", "weights", "biases"))
    return bias_add(matmul.matmul(x, weights), biases, name=name)


def xw_plus_b(x: Operand, weights: Operand, biases: Operand, name: str | None = None) -> Tensor:
    """`matmul(x, weights) + biases`."""
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return _affine(x, weights, biases, scope)


def relu_layer(x: Operand, weights: Operand, biases: Operand, name: str | None = None) -> Tensor:
    """`relu(matmul(x, weights) + biases)`."""
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return relu(_affine(x, weights, biases), name=scope)


def l2_loss(t: Operand, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    return make_tensor("L2Loss", t, name=name)


def l2_normalize(
    x: Operand,
    axis: Operand | None = None,
    epsilon: Operand = 1e-12,
    name: str | None = None,
    dim: Operand | None = None,
) -> Tensor:
    """`x` divided by its Euclidean norm along `axis`, or by `sqrt(epsilon)` if that is larger."""
    axis = shapes.either_keyword("axis", axis, "dim", dim)
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        squares = reductions.reduce_sum(arithmetic.square(x), axis, keepdims=True)
        return arithmetic.multiply(x, elementary.rsqrt(arithmetic.maximum(squares, epsilon)), name=scope)


def _along_axis(op_type: str, logits: Operand, axis: Length | None, name: str | None) -> Tensor:
    """An op that works along the last axis, applied along any."""
    logits = convert_to_tensor(logits)
    rank = logits.shape.rank
    if axis is None or (not isinstance(axis, TensorLike) and axis in (-1, rank and rank - 1)):
        return apply_op(op_type, logits, name=name)
    if rank is not None and not isinstance(axis, TensorLike):
        normalized_axis(axis, rank)
    count = shapes.rank(logits)
    if isinstance(axis, TensorLike):
        axis = selecting.where(axis < 0, axis + count, axis)
    elif axis < 0:
        axis += count
    count = shapes.rank(logits)
    if rank is not None:
        axis %= rank

    def swapped(x: Tensor, name: str | None = None) -> Tensor:
        last = arithmetic.subtract(count, 1)
        order = joining.concat([filling.range_(axis), [last], filling.range_(axis + 1, last), [axis]], 0)
        return shapes.transpose(x, order, name=name or "transpose")

    result = swapped(apply_op(op_type, swapped(logits)), name)
    result.set_shape(logits.shape)
    return result


def softmax(logits: Operand, axis: Length | None = None, name: str | None = None, dim: Length | None = None) -> Tensor:
    """`exp(logits)`, scaled to sum to 1 along `axis`, which is the last unless given."""
    return _along_axis("Softmax", logits, shapes.either_keyword("axis", axis, "dim", dim), name)


def log_softmax(
    logits: Operand, axis: Length | None = None, name: str | None = None, dim: Length | None = None
) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    return _along_axis("LogSoftmax", logits, shapes.either_keyword("axis", axis, "dim", dim), name)


def _noise_shape(x: Tensor, noise_shape: TensorLike | TensorShape | Sequence[Any] | np.ndarray | None) -> Operand:
    if noise_shape is None:
        return shapes.shape(x)
    if isinstance(noise_shape, TensorLike) or len(noise_shape) != x.shape.rank:
        return noise_shape
    wanted: list[Any] = [size.value if isinstance(size, Dimension) else size for size in noise_shape]
    filled = [own if size is None else size for size, own in zip(wanted, sizes(x) or (), strict=True)]
    return [shapes.shape(x)[axis] if size is None else size for axis, size in enumerate(filled)]


def dropout(
    x: Operand,
    keep_prob: Scalar | None = None,
    noise_shape: TensorLike | TensorShape | Sequence[Any] | np.ndarray | None = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Scalar | None = None,
) -> Tensor:
    """`x` with a random share `rate` (or `1 - keep_prob`) of its elements zeroed, and the rest scaled up to make up.

    Elements along an axis where `noise_shape` has a 1 are kept or dropped together.
    """
    if isinstance(keep_prob, Sequence):
        raise ValueError(f"keep_prob must be one number, not {keep_prob!r}.")
    rate = shapes.either_keyword("rate", rate, "keep_prob", None if keep_prob is None else 1.0 - keep_prob)
    if rate is None:
        raise ValueError("dropout needs `rate` or `keep_prob`.")
    with name_scope(name, "dropout", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_floating:
            raise ValueError(f"dropout scales what it keeps, so it needs floating point values, not {x.dtype.name}.")
        if isinstance(rate, numbers.Real):
            if not 0 <= float(rate) < 1:
                raise ValueError(f"The dropout rate, {rate:g}, lies outside [0, 1)")
            if rate == 0:
                return x
        rate = convert_to_tensor(rate, x.dtype, "rate")
        rate.shape.assert_has_rank(0)
        noise = random_uniform(_noise_shape(x, noise_shape), dtype=x.dtype, seed=seed)
        scale = 1 / (1 - rate)
        kept = noise >= rate
        result = x * scale * casts.cast(kept, x.dtype)
        result.set_shape(x.shape)
        return result
