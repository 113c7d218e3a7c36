"""Moving blocks of an image into the batch or the channels, and dilating an op by that means."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from gpugraph.devices.kernels.array.blocks import batched_sizes, deepened_sizes, shallow_sizes, unbatched_sizes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import ANY, int32
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import unknown_shape
from gpugraph.framework.types import Length, Operand, ShapeLike
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.nn import windows

T = TypeVar("T")


def _define_batch_op(op_type: str, inverse: str, margins: str, result_sizes: Callable[..., ShapeLike]) -> None:
    def shape(op: Operation) -> ShapeLike:
        known = sizes(op.inputs[0])
        block = constant_value(op.inputs[1])
        if known is None or block is None:
            return unknown_shape(op.inputs[0].shape.rank)
        amounts = constant_value(op.inputs[2])
        return result_sizes(known, block.tolist(), None if amounts is None else amounts.tolist())

    define(
        op_type,
        f"input: T, block_shape: Tblock_shape, {margins}: T{margins}",
        "output: T",
        {"T": ANY, "Tblock_shape": shapes.INDEX_TYPE, f"T{margins}": shapes.INDEX_TYPE},
        shape=shape,
        grad=lambda op, grad: [apply_op(inverse, grad, *op.inputs[1:]), None, None],
    )


def _define_depth_op(op_type: str, inverse: str, result_sizes: Callable[..., ShapeLike]) -> None:
    def attrs(op: Operation) -> dict[str, Any]:
        return {key: op.attrs[key] for key in ("block_size", "data_format")}

    define(
        op_type,
        "input: T",
        "output: T",
        {"T": ANY, "block_size": int, "data_format": windows.format_attr(2)},
        shape=lambda op: result_sizes(sizes_of_rank(op.inputs[0], 4), **attrs(op)),
        grad=lambda op, grad: [apply_op(inverse, grad, **attrs(op))],
    )


_define_batch_op("SpaceToBatchND", "BatchToSpaceND", "paddings", batched_sizes)
_define_batch_op("BatchToSpaceND", "SpaceToBatchND", "crops", unbatched_sizes)
_define_depth_op("SpaceToDepth", "DepthToSpace", deepened_sizes)
_define_depth_op("DepthToSpace", "SpaceToDepth", shallow_sizes)


def space_to_batch_nd(input: Operand, block_shape: Operand, paddings: Operand, name: str | None = None) -> Tensor:
    """`input`, padded, with each position within a block made an image of its own."""
    return make_tensor("SpaceToBatchND", input, block_shape, paddings, name=name)


def batch_to_space_nd(input: Operand, block_shape: Operand, crops: Operand, name: str | None = None) -> Tensor:
    """The inverse of `space_to_batch_nd`."""
    return make_tensor("BatchToSpaceND", input, block_shape, crops, name=name)


def space_to_batch(
    input: Operand,
    paddings: Operand,
    block_size: int | None = None,
    name: str | None = None,
    block_shape: Operand | None = None,
) -> Tensor:
    """`space_to_batch_nd` for square blocks of images."""
    size = shapes.either_keyword("block_shape", block_shape, "block_size", block_size)
    return space_to_batch_nd(input, np.array([size, size], np.int64), paddings, name)


def batch_to_space(
    input: Operand, crops: Operand, block_size: int, name: str | None = None, block_shape: Operand | None = None
) -> Tensor:
    """The inverse of `space_to_batch`."""
    size = shapes.either_keyword("block_shape", block_shape, "block_size", block_size)
    return batch_to_space_nd(input, np.array([size, size], np.int64), crops, name)


def space_to_depth(input: Operand, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """Images with each square block of pixels made into the channels of one pixel."""
    return make_tensor("SpaceToDepth", input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(input: Operand, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """The inverse of `space_to_depth`."""
    return make_tensor("DepthToSpace", input, block_size=block_size, data_format=data_format, name=name)


def same_margins(taps: Sequence[Length], rates: Sequence[int]) -> list[list[Length]]:
    """The padding before and after that keeps each size under a dilated filter."""
    totals = [(count - 1) * rate for count, rate in zip(taps, rates, strict=True)]
    return [[total // 2, total - total // 2] for total in totals]


def whole_blocks(
    lengths: Sequence[Length], margins: Sequence[Sequence[Length]], rates: Sequence[int]
) -> tuple[list[list[Length]], list[list[Length]]]:
    """The margins, widened at the end to make a whole number of blocks, and the crops that undo the widening."""
    extras = [-(length + pair[0] + pair[1]) % rate for length, pair, rate in zip(lengths, margins, rates, strict=True)]
    paddings = [[before, after + extra] for (before, after), extra in zip(margins, extras, strict=True)]
    return paddings, [[0, extra] for extra in extras]


def with_space_to_batch(
    input: Operand,
    dilation_rate: Operand,
    padding: str,
    op: Callable[[Tensor, int, str], Tensor],
    filter_shape: Operand | None = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """`op(input, spatial_rank, padding)`, as if the taps of its window lay `dilation_rate` apart."""
    input = convert_to_tensor(input, name="input")
    rates = constant_value(convert_to_tensor(dilation_rate, int32, "dilation_rate"))
    if rates is None or rates.ndim != 1 or (rates < 1).any():
        raise ValueError(f"dilation_rate must be a constant vector of positive integers, not {dilation_rate!r}")
    rates, rank = rates.tolist(), len(rates)
    if math.prod(rates) == 1:
        return op(input, rank, padding)
    first = 2 if data_format and data_format.startswith("NC") else 1
    axes = list(range(first, first + rank) if spatial_dims is None else spatial_dims)
    paddings, crops = _paddings_and_crops(input, axes, rates, padding, filter_shape)

    def from_second_axis(elements: Sequence[T], default: T) -> list[T]:
        by_axis = dict(zip(axes, elements, strict=True))
        return [by_axis.get(axis, default) for axis in range(1, axes[-1] + 1)]

    block = from_second_axis(rates, 1)
    result = op(space_to_batch_nd(input, block, from_second_axis(paddings, [0, 0])), rank, "VALID")
    return batch_to_space_nd(result, block, from_second_axis(crops, [0, 0]))


def _paddings_and_crops(
    x: Tensor, axes: list[int], rates: list[int], padding: str, filter_shape: Operand | None
) -> tuple[list[list[Length]], list[list[Length]]]:
    """As plain numbers where the sizes are known. TF's unused constants are added too, for its seeds and names."""
    if padding == "VALID":
        margins: list[list[Length]] = [[0, 0]] * len(rates)
    elif padding == "SAME" and filter_shape is not None:
        filter_shape = convert_to_tensor(filter_shape, name="filter_shape")
        known = constant_value(filter_shape)
        margins = same_margins([filter_shape[i] if known is None else int(known[i]) for i in range(len(rates))], rates)
        joining.stack(margins)
    else:
        raise ValueError(f"padding must be VALID, or SAME with a filter_shape, not {padding!r}")
    known_sizes = {axis: x.shape[axis].value for axis in axes}
    lengths = [shapes.shape(x)[axis] if size is None else size for axis, size in known_sizes.items()]
    with name_scope("required_space_to_batch_paddings"):
        convert_to_tensor(lengths, name="input_shape")
        if padding == "VALID":
            constant(np.array(margins, np.int32), name="base_paddings")
        paddings, crops = whole_blocks(lengths, margins, rates)
        convert_to_tensor(paddings, name="paddings")
        convert_to_tensor(crops, name="crops")
    return paddings, crops
