"""Zero gradients, and the sum of the gradients that reach one tensor."""

from __future__ import annotations

from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.control_flow.composites import alike_slices


def shape_of(tensor: Tensor) -> Tensor:
    """The shape of `tensor`, as a constant if it is known."""
    if tensor.shape.is_fully_defined():
        return constant(tensor.shape.as_list(), dtypes.int32, name="Shape")
    return apply_op("Shape", tensor)


def filled_like(tensor: Tensor, value: int, dtype: DType | None = None) -> Tensor:
    """A gradient for `tensor` with `value` everywhere. For a variable's handle, `dtype` is the variable's."""
    if tensor.dtype is dtypes.resource:
        tensor = apply_op("ReadVariableOp", tensor, dtype=dtype or tensor.op.attrs["dtype"])
    item = constant(value, tensor.dtype)
    if tensor.shape.rank == 0:
        return item
    filled = apply_op("Fill", shape_of(tensor), item)
    filled.set_shape(tensor.shape)
    return filled


def summed(terms: list[Any]) -> Any:
    """The sum of some gradients; sparse only if all of them are, as in TF 1.15."""
    if len(terms) == 1:
        return terms[0]
    if not all(isinstance(term, IndexedSlices) for term in terms):
        return apply_op("AddN", [dense(term) for term in terms])
    dense_shape = next((term.dense_shape for term in terms if term.dense_shape is not None), None)
    slices = alike_slices(terms)
    values = apply_op("ConcatV2", [each.values for each in slices], 0)
    return IndexedSlices(values, apply_op("ConcatV2", [each.indices for each in slices], 0), dense_shape)


def dense(gradient: Any) -> Any:
    """`gradient` as a Tensor, unless it is None."""
    return convert_to_tensor(gradient) if isinstance(gradient, IndexedSlices) else gradient
