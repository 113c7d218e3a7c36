"""The patches under a sliding window, the places of their maxima, and max pooling whose window is a tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import required
from gpugraph.framework.dtypes import INDICES, REALS, float32, int64
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import VJP, DTypeLike, InputGradients, Ints, Operand, ShapeLike
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.math import segments
from gpugraph.ops.nn import windows


def _positions(
    op: Operation, taps: Sequence[int], strides: Sequence[int], rates: Sequence[int] = (1,) * 4
) -> list[int | None]:
    rank = 5 if op.type == "ExtractVolumePatches" else 4
    if not len(taps) == len(strides) == len(rates) == rank:
        raise ValueError(f"{op.type} requires {rank} window sizes, strides and rates")
    axes = zip(sizes_of_rank(op.inputs[0], rank), taps, strides, rates, strict=True)
    return [windows.output_size(*axis, op.attrs["padding"]) for axis in axes]


def _pooled_shape(op: Operation) -> ShapeLike:
    taps, strides = map(constant_value, op.inputs[-2:])
    return None if taps is None or strides is None else _positions(op, taps.tolist(), strides.tolist())


def _input_shape(op: Operation) -> ShapeLike:
    return sizes_of_rank(op.inputs[0], 4)


def _transposed_by(op_type: str) -> VJP:
    return lambda op, grad: [
        *map(windows.filled_zeros, op.inputs[:2]),
        windows.same_attrs(op, op_type, *op.inputs[:2], grad, *op.inputs[3:]),
        None,
        None,
    ]


def _max_pool_grad(op: Operation, grad: Tensor) -> InputGradients:
    return [windows.same_attrs(op, "MaxPoolGradV2", op.inputs[0], op.outputs[0], grad, *op.inputs[1:]), None, None]


def _argmax_grad(op: Operation, grad: Tensor, _: Tensor) -> list[Tensor]:
    return [
        make_tensor("MaxPoolGradWithArgmax", op.inputs[0], grad, op.outputs[1], **{k: op.attrs[k] for k in _ARGMAX})
    ]


def _patches_shape(op: Operation) -> ShapeLike:
    taps = op.attrs["ksizes"]
    window = taps, op.attrs["strides"], op.attrs.get("rates", [1] * 5)
    *positions, channels = _positions(op, *window)
    if any(each[0] != 1 or each[-1] != 1 for each in window):
        raise ValueError("ksizes, strides and rates must be 1 for the batch and the channels")
    return [*positions, channels and channels * math.prod(taps)]


def _patches_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    """Patches of the elements' numbers say where each element of `grad` belongs. Padding gets -1, and is dropped."""
    shape = shapes.shape(op.inputs[0])
    size = shapes.size(op.inputs[0])
    numbers = shapes.reshape(filling.range_(1, size + 1), shape)
    places = apply_op(op.type, numbers, **{name: op.attrs[name] for name in _PATCHES if name in op.attrs}) - 1
    return [shapes.reshape(segments.unsorted_segment_sum(grad, places, size), shape)]


_WINDOW_INPUTS = "ksize: int32, strides: int32"
_GRAD_INPUTS = f"orig_input: T, orig_output: T, grad: T, {_WINDOW_INPUTS}"
_POOL = {"T": one_of(REALS, float32), "padding": windows.PADDING, "data_format": windows.format_attr(2)}
_ARGMAX = {"ksize": list[int], "strides": list[int], "padding": windows.PADDING, "include_batch_in_index": False}
_PATCHES = {"ksizes": list[int], "strides": list[int], "rates": list[int], "padding": windows.PADDING}

define("MaxPoolV2", f"input: T, {_WINDOW_INPUTS}", "output: T", _POOL, shape=_pooled_shape, grad=_max_pool_grad)
define("MaxPoolGradV2", _GRAD_INPUTS, "output: T", _POOL, shape=_input_shape, grad=_transposed_by("MaxPoolGradGradV2"))
define("MaxPoolGradGradV2", _GRAD_INPUTS, "output: T", _POOL, shape=_pooled_shape, grad=_transposed_by("MaxPoolGradV2"))
define(
    "MaxPoolWithArgmax",
    "input: T",
    "output: T, argmax: Targmax",
    {**_ARGMAX, "T": REALS, "Targmax": one_of(INDICES, int64)},
    shape=lambda op: [_positions(op, op.attrs["ksize"], op.attrs["strides"])] * 2,
    grad=_argmax_grad,
)
define(
    "MaxPoolGradWithArgmax",
    "input: T, grad: T, argmax: Targmax",
    "output: T",
    {**_ARGMAX, "T": REALS, "Targmax": INDICES},
    shape=_input_shape,
)
define(
    "ExtractImagePatches", "images: T", "patches: T", {**_PATCHES, "T": REALS}, shape=_patches_shape, grad=_patches_grad
)
define(
    "ExtractVolumePatches",
    "input: T",
    "patches: T",
    {"ksizes": list[int], "strides": list[int], "padding": windows.PADDING, "T": REALS},
    shape=_patches_shape,
    grad=_patches_grad,
)


def max_pool_with_argmax(
    input: Operand,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    Targmax: DTypeLike | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
    include_batch_in_index: bool = False,
) -> tuple[Tensor, Tensor]:
    """The largest element in each window, and its index in the flattened image, or in the flattened batch."""
    if data_format != "NHWC":
        raise ValueError("max_pool_with_argmax works only with data_format='NHWC'")
    output, argmax = apply_op(
        "MaxPoolWithArgmax",
        input,
        ksize=windows.per_axis(ksize, data_format, "ksize"),
        strides=windows.per_axis(strides, data_format, "strides"),
        padding=padding,
        Targmax=shapes.either_keyword("output_dtype", output_dtype, "Targmax", Targmax),
        include_batch_in_index=include_batch_in_index,
        name=name,
    )
    return output, argmax


def extract_patches(
    images: Operand, sizes: Ints, strides: Ints, rates: Ints, padding: str, name: str | None = None
) -> Tensor:
    """For each position of a window, the pixels under it, flattened into the channels."""
    return make_tensor(
        "ExtractImagePatches", images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name
    )


def extract_volume_patches(
    input: Operand, ksizes: Sequence[int], strides: Sequence[int], padding: str, name: str | None = None
) -> Tensor:
    """For each position of a window in a batch of volumes, the voxels under it, flattened into the channels."""
    return make_tensor("ExtractVolumePatches", input, ksizes=ksizes, strides=strides, padding=padding, name=name)


def extract_image_patches(
    images: Operand,
    ksizes: Ints | None = None,
    strides: Ints | None = None,
    rates: Ints | None = None,
    padding: str | None = None,
    name: str | None = None,
    sizes: Ints | None = None,
) -> Tensor:
    """`extract_patches` under its older name."""
    return extract_patches(
        images,
        shapes.either_keyword("sizes", sizes, "ksizes", ksizes),
        required(strides, "strides"),
        required(rates, "rates"),
        required(padding, "padding"),
        name,
    )
