"""Moving blocks of an image into the batch or the channels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpugraph.devices.kernels.array.blocks import batched_sizes, deepened_sizes, shallow_sizes, unbatched_sizes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import ANY
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import unknown_shape
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.nn import windows


def _define_batch_op(op_type: str, inverse: str, margins: str, result_sizes: Callable[..., ShapeLike]) -> None:
    def shape(op: Operation) -> ShapeLike:
        known = sizes(op.inputs[0])
        block = constant_value(op.inputs[1])
        (count,) = sizes_of_rank(op.inputs[1], 1)
        op.inputs[2].shape.assert_is_compatible_with([count, 2])
        if known is None or count is None:
            return unknown_shape(op.inputs[0].shape.rank)
        if block is None:
            return unknown_shape(count + 1).concatenate(op.inputs[0].shape.with_rank_at_least(count + 1)[count + 1 :])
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


def _of_rank_4(images: Tensor) -> Tensor:
    images.set_shape(unknown_shape(4))
    return images


def space_to_batch(
    input: Operand,
    paddings: Operand,
    block_size: int | None = None,
    name: str | None = None,
    block_shape: Operand | None = None,
) -> Tensor:
    """`space_to_batch_nd` for square blocks of images."""
    size = shapes.either_keyword("block_shape", block_shape, "block_size", block_size)
    return _of_rank_4(space_to_batch_nd(input, np.array([size, size], np.int64), paddings, name))


def batch_to_space(
    input: Operand, crops: Operand, block_size: int, name: str | None = None, block_shape: Operand | None = None
) -> Tensor:
    """The inverse of `space_to_batch`."""
    size = shapes.either_keyword("block_shape", block_shape, "block_size", block_size)
    return _of_rank_4(batch_to_space_nd(input, np.array([size, size], np.int64), crops, name))


def space_to_depth(input: Operand, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """Images with each square block of pixels made into the channels of one pixel."""
    return make_tensor("SpaceToDepth", input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(input: Operand, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """The inverse of `space_to_depth`."""
    return make_tensor("DepthToSpace", input, block_size=block_size, data_format=data_format, name=name)
