"""Moments and other statistics of activations, and the normalisations that use them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor, required
from gpugraph.framework.dtypes import FLOATS, DType, float16, float32
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, same_shape, sizes_of_rank
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import InputGradients, Numeric, Operand, Scalar, ShapeLike
from gpugraph.ops.array import core, filling, gathering, shapes
from gpugraph.ops.control_flow import cond
from gpugraph.ops.math import arithmetic, comparisons, elementary
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_mean, reduce_prod, reduce_sum
from gpugraph.ops.nn.activations import IMAGE_FORMAT

_SMALLEST_EPSILON = 1.001e-5  # TF raises a smaller one to this, for cuDNN's sake
_BATCH_NORM_ATTRS = {"epsilon": 9.999999747378752e-05, "data_format": IMAGE_FORMAT, "is_training": True}
_LRN_ATTRS = {"depth_radius": 5, "bias": 1.0, "alpha": 1.0, "beta": 0.5}


def _attrs(op: Operation, names: dict[str, Any]) -> dict[str, Any]:
    return {name: op.attrs[name] for name in names}


def _image_and_channels(op: Operation, vectors: tuple[Tensor, ...]) -> tuple[list[int | None], list[int | None]]:
    image = list(sizes_of_rank(op.inputs[0], 4))
    axis = op.attrs["data_format"].index("C")
    for vector in vectors:
        image[axis] = merged_size(image[axis], sizes_of_rank(vector, 1)[0])
    return image, [image[axis]]


def _batch_norm_shapes(op: Operation) -> Sequence[ShapeLike]:
    image, channels = _image_and_channels(op, op.inputs[1 : 3 if op.attrs["is_training"] else 5])
    return [image, *[channels] * 4]


def _batch_norm_grad_shapes(op: Operation) -> Sequence[ShapeLike]:
    image, channels = _image_and_channels(op, op.inputs[2:5])
    unused = [0] if op.attrs["is_training"] else channels
    return [image, channels, channels, unused, unused]


def _batch_norm_grad(op: Operation, grad: Tensor, *_: Tensor) -> InputGradients:
    """As in TF, no gradient flows from the batch's statistics."""
    attrs = _attrs(op, _BATCH_NORM_ATTRS)
    x, scale = op.inputs[:2]
    statistics = op.outputs[3:5] if attrs["is_training"] else op.inputs[3:]
    is_transposed = attrs["data_format"] == "NCHW" and not attrs["is_training"]
    if is_transposed:  # TF's kernel for inference takes only NHWC
        x, grad = (shapes.transpose(each, [0, 2, 3, 1]) for each in (x, grad))
        attrs["data_format"] = "NHWC"
    op_type = op.type.replace("Norm", "NormGrad")
    for_x, for_scale, for_offset, *reserves = apply_op(op_type, grad, x, scale, *statistics, *op.outputs[5:], **attrs)
    if attrs["is_training"] and all(each.shape.is_compatible_with([0]) for each in op.inputs[3:]):
        return [for_x, for_scale, for_offset, *reserves]  # the statistics that were given are empty, as these are
    return [shapes.transpose(for_x, [0, 3, 1, 2]) if is_transposed else for_x, for_scale, for_offset, None, None]


def _batch_norm_second_grad(op: Operation, *upstream: Tensor) -> InputGradients:
    is_channels_last = op.attrs["data_format"] == "NHWC"
    axes = [0, 1, 2] if is_channels_last else [0, 2, 3]
    grad, x, of_x = (cast(each, float32) for each in (*op.inputs[:2], upstream[0]))
    scale, mean, variance, of_scale, of_offset = (
        each if is_channels_last else shapes.reshape(each, [-1, 1, 1]) for each in (*op.inputs[2:5], *upstream[1:3])
    )
    if op.attrs["is_training"]:
        mean, variance = moments(x, axes, keep_dims=True)
    inverse = elementary.rsqrt(variance + op.attrs["epsilon"])
    unit = (x - mean) * inverse
    gain = scale * inverse

    def average(values: Tensor) -> Tensor:
        return reduce_mean(values, axes, keepdims=True)

    def projected(values: Tensor) -> Tensor:
        """`values` less what normalising a batch cancels: their mean, and their part along `unit`."""
        return values - average(values) - unit * average(values * unit) if op.attrs["is_training"] else values

    products = of_x * projected(grad)
    for_unit = of_scale * grad
    if op.attrs["is_training"]:
        for_unit -= gain * (of_x * average(grad * unit) + grad * average(of_x * unit))
        for_x = inverse * (projected(for_unit) - gain * unit * average(products))
    else:
        for_x = inverse * for_unit
    for_grad = gain * projected(of_x) + of_scale * unit + of_offset
    results = [cast(for_grad, op.attrs["T"]), cast(for_x, op.attrs["T"]), reduce_sum(products * inverse, axes)]
    return results + [None] * (len(op.inputs) - 3)


def _define_batch_norm(version: str, kind: str, type_attrs: dict[str, set[DType]], reserved: int) -> None:
    """`kind` is the attr for the dtype of the statistics, and `reserved` counts the outputs that the gradient takes."""

    def spaces(first: int, count: int) -> str:
        return ", ".join(f"reserve_space_{first + index}: {kind}" for index in range(count))

    define(
        f"FusedBatchNorm{version}",
        f"x: T, scale: {kind}, offset: {kind}, mean: {kind}, variance: {kind}",
        f"y: T, batch_mean: {kind}, batch_variance: {kind}, {spaces(1, reserved)}",
        {**type_attrs, **_BATCH_NORM_ATTRS},
        shape=_batch_norm_shapes,
        grad=_batch_norm_grad,
        kernel="FusedBatchNormV3" if reserved == 3 else "FusedBatchNorm",
    )
    define(
        f"FusedBatchNormGrad{version}",
        f"y_backprop: T, x: T, scale: float32, {spaces(1, reserved)}",
        f"x_backprop: T, scale_backprop: {kind}, offset_backprop: {kind}, {spaces(reserved + 1, 2)}",
        {**type_attrs, **_BATCH_NORM_ATTRS},
        shape=_batch_norm_grad_shapes,
        grad=_batch_norm_second_grad,
        kernel="FusedBatchNormGrad",
    )


_define_batch_norm("", "T", {"T": {float32}}, 2)
_define_batch_norm("V2", "U", {"T": {float16, float32}, "U": {float32}}, 2)
_define_batch_norm("V3", "U", {"T": {float16, float32}, "U": {float32}}, 3)
define(
    "LRN",
    "input: T",
    "output: T",
    {**_LRN_ATTRS, "T": one_of(FLOATS, float32)},
    shape=lambda op: sizes_of_rank(op.inputs[0], 4),
    grad=lambda op, grad: [make_tensor("LRNGrad", grad, op.inputs[0], op.outputs[0], **_attrs(op, _LRN_ATTRS))],
)
define(
    "LRNGrad",
    "input_grads: T, input_image: T, output_image: T",
    "output: T",
    {**_LRN_ATTRS, "T": one_of(FLOATS, float32)},
    shape=lambda op: same_shape(op).with_rank(4),
)


def local_response_normalization(
    input: Operand, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: str | None = None
) -> Tensor:
    """Each element divided by `(bias + alpha * s) ** beta`, where `s` sums the squares of the channels around it."""
    return make_tensor("LRN", input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name)


def _finished(
    mean: Tensor, variance: Tensor, axes: Operand, keep_dims: bool | None, dtype: DType
) -> tuple[Tensor, Tensor]:
    if not keep_dims:
        mean = shapes.squeeze(mean, axes)
        variance = shapes.squeeze(variance, axes)
    return cast(mean, dtype), cast(variance, dtype)


def _widened(x: Tensor) -> Tensor:
    return cast(x, float32) if x.dtype.base_dtype is float16 else x


def moments(
    x: Operand,
    axes: Operand,
    shift: Operand | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance along `axes`. `shift` has no bearing on them."""
    keep_dims = shapes.either_keyword("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "moments", [x, axes]):
        x = convert_to_tensor(x)
        wide = _widened(x)
        mean = reduce_mean(wide, axes, keepdims=True, name="mean")
        squares = arithmetic.squared_difference(wide, core.stop_gradient(mean))
        return _finished(mean, reduce_mean(squares, axes, keepdims=True, name="variance"), axes, keep_dims, x.dtype)


def weighted_moments(
    x: Operand,
    axes: Operand,
    frequency_weights: Operand,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance along `axes`, with each element counted as often as its weight says."""
    keep_dims = shapes.either_keyword("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x = convert_to_tensor(x, name="x")
        weights = convert_to_tensor(frequency_weights, name="frequency_weights")
        wide = _widened(x)
        weights = cast(weights, wide.dtype)
        total = reduce_sum(weights * wide, axes, keepdims=True, name="weighted_input_sum")
        count = reduce_sum(weights + filling.zeros_like(wide), axes, keepdims=True, name="sum_of_weights")
        share = arithmetic.reciprocal(count, name="inv_weight_sum")
        mean = arithmetic.multiply(total, share)
        squares = weights * arithmetic.squared_difference(wide, mean)
        variance = arithmetic.multiply(reduce_sum(squares, axes, keepdims=True, name="weighted_distsq"), share)
        return _finished(mean, variance, axes, keep_dims, x.dtype)


def sufficient_statistics(
    x: Operand,
    axes: Sequence[int],
    shift: Operand | None = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Along `axes`: the count, the sums of `x - shift` and of its squares, and `shift` itself."""
    keep_dims = bool(shapes.either_keyword("keepdims", keepdims, "keep_dims", keep_dims))
    axes = list(set(axes))
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        lengths: list[Any] = [x.shape[axis].value for axis in axes]
        if None in lengths:
            count = reduce_prod(gathering.gather(cast(shapes.shape(x), x.dtype), axes), name="count")
        else:
            count = constant(math.prod(lengths), x.dtype)
        if shift is None:
            values = x
            squares = arithmetic.square(x)
        else:
            shift = convert_to_tensor(shift, name="shift")
            values = arithmetic.subtract(x, shift)
            squares = arithmetic.squared_difference(x, shift)
        total = reduce_sum(values, axes, keepdims=keep_dims, name="mean_ss")
        return count, total, reduce_sum(squares, axes, keepdims=keep_dims, name="var_ss"), shift


def normalize_moments(
    counts: Operand, mean_ss: Operand, variance_ss: Operand, shift: Operand | None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance, from the results of `sufficient_statistics`."""
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        share = arithmetic.reciprocal(counts, name="divisor")
        shifted = arithmetic.multiply(mean_ss, share, name="mean" if shift is None else "shifted_mean")
        mean = shifted if shift is None else arithmetic.add(shifted, shift, name="mean")
        mean_square = arithmetic.multiply(variance_ss, share)
        return mean, arithmetic.subtract(mean_square, arithmetic.square(shifted), name="variance")


def batch_normalization(
    x: TensorLike | np.ndarray,
    mean: Numeric,
    variance: Numeric,
    offset: Numeric | None,
    scale: Operand | None,
    variance_epsilon: Scalar,
    name: str | None = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`; `scale` and `offset` may be None."""
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        gain = elementary.rsqrt(variance + variance_epsilon)
        if scale is not None:
            gain *= scale
        scaled = x * cast(gain, x.dtype)
        shift = -mean * gain if offset is None else offset - mean * gain
        return scaled + cast(shift, x.dtype)


def batch_norm_with_global_normalization(
    t: Operand | None = None,
    m: Operand | None = None,
    v: Operand | None = None,
    beta: Numeric | None = None,
    gamma: Operand | None = None,
    variance_epsilon: Scalar | None = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: Operand | None = None,
    mean: Operand | None = None,
    variance: Operand | None = None,
) -> Tensor:
    """`batch_normalization` with its oldest argument names."""
    return batch_normalization(
        shapes.either_keyword("input", input, "t", t),
        shapes.either_keyword("mean", mean, "m", m),
        shapes.either_keyword("variance", variance, "v", v),
        beta,
        gamma if scale_after_normalization else None,
        required(variance_epsilon, "variance_epsilon"),
        name,
    )


def fused_batch_norm(
    x: Operand,
    scale: Operand,
    offset: Operand,
    mean: Operand | None = None,
    variance: Operand | None = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Batch normalisation of images as one op: the result, the mean, and the variance with Bessel's correction.

    In training the batch's own statistics are used; otherwise `mean` and `variance` are.
    """
    x, scale, offset = map(convert_to_tensor, (x, scale, offset), (None,) * 3, ("input", "scale", "offset"))
    if is_training and not (mean is None and variance is None):
        raise ValueError(
            "In training, fused_batch_norm computes mean and variance itself. "
            "Leave them None, or pass is_training=False."
        )
    statistics = [constant([]) if each is None else each for each in (mean, variance)]
    attrs = {"epsilon": max(epsilon, _SMALLEST_EPSILON), "data_format": data_format, "is_training": is_training}
    y, mean, variance, *_ = apply_op("FusedBatchNormV3", x, scale, offset, *statistics, name=name, **attrs)
    return y, mean, variance


def zero_fraction(value: Operand, name: str | None = None) -> Tensor:
    """The share of the elements that are zero; NaN if there are none."""

    def count_nonzero(value: Tensor, dtype: DType) -> Tensor:
        with name_scope("count_nonzero"):
            is_nonzero = comparisons.not_equal(value, filling.zeros([], value.dtype))
            return reduce_sum(cast(is_nonzero, dtype), name="nonzero_count")

    with name_scope(name, "zero_fraction", [value]):
        tensor = convert_to_tensor(value, name="value")
        size = shapes.size(tensor, out_type=dtypes.int64)
        nonzero = cond.cond(
            size <= dtypes.int32.max,
            lambda: cast(count_nonzero(tensor, dtypes.int32), dtypes.int64),
            lambda: count_nonzero(tensor, dtypes.int64),
        )
        with name_scope("counts_to_fraction"):
            fraction = cast(size - nonzero, float32) / cast(size, float32)
        return core.identity(fraction, "fraction")
