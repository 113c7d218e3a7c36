"""Ops that change, or read, some rows or elements of a variable."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import ANY, INDICES, NUMBERS, REALS, DType, int32
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape
from gpugraph.framework.types import InputGradients, Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.math import casts
from gpugraph.ops.state.assignments import define_update, update, variable_shape


def _rows_shape(op: Operation) -> TensorShape:
    """The shape of the rows that the indices pick."""
    batch_dims = op.attrs.get("batch_dims", 0)
    rows = variable_shape(op.inputs[0]).with_rank_at_least(batch_dims + 1)[batch_dims + 1 :]
    return op.inputs[1].shape.concatenate(rows)


def _picked_shape(op: Operation) -> TensorShape:
    """The shape of the slices that the index vectors pick."""
    indices = op.inputs[1].shape.with_rank_at_least(1)
    depth = indices[-1].value if indices else None
    if depth is None:
        return UNKNOWN
    return indices[:-1].concatenate(variable_shape(op.inputs[0]).with_rank_at_least(depth)[depth:])


def _scattered_shape(op: Operation) -> TensorShape:
    updates = op.inputs[2].shape
    if "Nd" in op.type:
        if op.inputs[1].shape.rank != 1:  # a lone vector of indices has two readings, which the kernel tells apart
            updates.merge_with(_picked_shape(op))
    elif updates.rank != 0:
        updates.merge_with(_rows_shape(op))
    return variable_shape(op.inputs[0])


def _define_scatter(op_type: str, allowed: frozenset[DType], use_locking: bool) -> None:
    attrs = {"T": allowed, "Tindices": INDICES, "use_locking": use_locking}
    define_update(op_type, f"Resource{op_type}", "ref", "indices: Tindices, updates: T", attrs, _scattered_shape)


def _overwriting(op_type: str, doc: str) -> Callable[..., Tensor]:
    def build(
        ref: TensorLike, indices: Operand, updates: Operand, use_locking: bool = True, name: str | None = None
    ) -> Tensor:
        return update(op_type, ref, indices, updates, use_locking=use_locking, name=name)

    _define_scatter(op_type, ANY, use_locking=True)
    build.__doc__ = doc
    return build


def _combining(op_type: str, doc: str, allowed: frozenset[DType] = NUMBERS) -> Callable[..., Tensor]:
    def build(
        ref: TensorLike, indices: Operand, updates: Operand, use_locking: bool = False, name: str | None = None
    ) -> Tensor:
        return update(op_type, ref, indices, updates, use_locking=use_locking, name=name)

    _define_scatter(op_type, allowed, use_locking=False)
    build.__doc__ = f"{doc} Repeated indices all count."
    return build


scatter_update = _overwriting("ScatterUpdate", "Set some rows of a variable.")
scatter_add = _combining("ScatterAdd", "Add to some rows of a variable.")
scatter_sub = _combining("ScatterSub", "Subtract from some rows of a variable.")
scatter_mul = _combining("ScatterMul", "Multiply some rows of a variable.")
scatter_div = _combining("ScatterDiv", "Divide some rows of a variable.")
scatter_min = _combining("ScatterMin", "Lower some rows of a variable to `updates`.", REALS)
scatter_max = _combining("ScatterMax", "Raise some rows of a variable to `updates`.", REALS)
scatter_nd_update = _overwriting("ScatterNdUpdate", "Set the slices of a variable that index vectors pick.")
scatter_nd_add = _combining("ScatterNdAdd", "Add to the slices of a variable that index vectors pick.")
scatter_nd_sub = _combining("ScatterNdSub", "Subtract from the slices of a variable that index vectors pick.")


def batch_scatter_update(
    ref: TensorLike, indices: Operand, updates: Operand, use_locking: bool = True, name: str | None = None
) -> Tensor:
    """Set `ref[i, ..., indices[i, ..., j]]` to `updates[i, ..., j]`: the last axis of `indices` picks in each batch."""
    with name_scope(name):
        indices = convert_to_tensor(indices, name="indices")
        if indices.shape.rank is None:
            raise ValueError("batch_scatter_update needs indices of known rank.")
        sizes = shapes.shape(indices)
        last = shapes.expand_dims(indices, -1)
        coordinates = []
        for axis in range(indices.shape.rank - 1):
            size = sizes[axis]
            positions = make_tensor("Range", 0, size, 1)
            positions = shapes.reshape(positions, [1] * axis + [size] + [1] * (indices.shape.rank - axis))
            coordinates.append(casts.cast(positions, indices.dtype) * filling.ones_like(last))
        return scatter_nd_update(ref, joining.concat([*coordinates, last], -1), updates, use_locking=use_locking)


def _gather_grad(op: Operation, grad: Tensor) -> InputGradients:
    if op.attrs["batch_dims"]:
        raise LookupError(f"ResourceGather with batch_dims has no gradient ('{op.name}').")
    handle, indices = op.inputs
    known = handle.op.attrs["shape"] if handle.op._definition.is_variable else None
    shape = (
        constant(known.as_list(), int32) if known and known.is_fully_defined() else make_tensor("VariableShape", handle)
    )
    count = shapes.expand_dims(shapes.size(indices), 0)
    values = shapes.reshape(grad, make_tensor("ConcatV2", [count, shape[1:]], 0, name="concat"))
    return [IndexedSlices(values, shapes.reshape(indices, count), shape), None]


def _gather_nd_grad(op: Operation, grad: Tensor) -> InputGradients:
    handle, indices = op.inputs
    return [make_tensor("ScatterNd", indices, grad, make_tensor("VariableShape", handle, out_type=indices.dtype)), None]


define(
    "ResourceGather",
    "resource: resource, indices: Tindices",
    "output: dtype",
    {"batch_dims": 0, "validate_indices": True, "dtype": ANY, "Tindices": INDICES},
    shape=_rows_shape,
    grad=_gather_grad,
    stateful=True,
    kernel="Gather",
)
define(
    "ResourceGatherNd",
    "resource: resource, indices: Tindices",
    "output: dtype",
    {"dtype": ANY, "Tindices": INDICES},
    shape=_picked_shape,
    grad=_gather_nd_grad,
    stateful=True,
    kernel="GatherNd",
)
