"""Copies of a tensor with some rows or a slice changed.

TF's `Inplace` ops also write into their input's memory, which races with its other readers. Here inputs never change.
"""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import ANY, INDICES, NUMBERS
from gpugraph.framework.op_def import define
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import unchanged_shape
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.gathering import checked_target, gather_nd
from gpugraph.ops.array.slicing import STRIDED_ATTRS
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.factories import Builder, documented

define(
    "Empty",
    "shape: int32",
    "output: dtype",
    {"dtype": ANY, "init": False},
    shape=lambda op: constant_value_as_shape(op.inputs[0]),
    stateful=True,
)
define("DeepCopy", "x: T", "y: T", {"T": ANY}, shape=unchanged_shape, grad=lambda op, grad: [grad], stateful=True)
define("InplaceUpdate", "x: T, i: int32, v: T", "y: T", {"T": ANY}, shape=unchanged_shape)
define("InplaceAdd", "x: T, i: int32, v: T", "y: T", {"T": NUMBERS}, shape=unchanged_shape)
define("InplaceSub", "x: T, i: int32, v: T", "y: T", {"T": NUMBERS}, shape=unchanged_shape)
define(
    "TensorStridedSliceUpdate",
    "input: T, begin: Index, end: Index, strides: Index, value: T",
    "output: T",
    STRIDED_ATTRS,
    shape=unchanged_shape,
)
define(
    "ScatterNdNonAliasingAdd",
    "input: T, indices: Tindices, updates: T",
    "output: T",
    {"T": NUMBERS | dtypes.BOOL, "Tindices": INDICES},
    shape=lambda op: checked_target(op.inputs[0].shape, *op.inputs[1:]),
    grad=lambda op, grad: [grad, None, gather_nd(grad, op.inputs[1])],
)


def empty(shape: Operand, dtype: DTypeLike, init: bool | None = False, name: str | None = None) -> Tensor:
    """A tensor to be filled in. It holds zeros even without `init`."""
    return make_tensor("Empty", shape, dtype=dtype, init=init, name=name)


def empty_like(x: Operand, init: bool | None = None) -> Tensor:
    """`empty`, with the shape and dtype of `x`."""
    x = convert_to_tensor(x)
    return empty(shapes.shape(x), x.dtype, init)


def _row_update(op_type: str, doc: str) -> Builder:
    def builder(x: Operand, i: Operand | None, v: Operand) -> Tensor:
        x = convert_to_tensor(x)
        v = convert_to_tensor(v, x.dtype)
        if i is None:
            as_rows = shapes.reshape(x, [1, -1]), [0], shapes.reshape(v, [1, -1])
            return shapes.reshape(make_tensor(op_type, *as_rows), shapes.shape(x))
        rows = cast(i, dtypes.int32)
        if rows.shape.rank == 0:
            with name_scope(None, op_type, [x]):
                rows, v = shapes.reshape(rows, [1]), shapes.expand_dims(v, 0)
        return make_tensor(op_type, x, rows, v)

    return documented(builder, op_type, f"{doc} `i` is one row, several, or None for all of `x`.")


inplace_update = _row_update("InplaceUpdate", "`x` with `v` in the rows `i`.")
inplace_add = _row_update("InplaceAdd", "`x` with `v` added to the rows `i`.")
inplace_sub = _row_update("InplaceSub", "`x` with `v` subtracted from the rows `i`.")
