"""Zero gradients, and the sum of the gradients that reach one tensor."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient
from gpugraph.ops.control_flow.composites import alike_slices


def shape_of(tensor: Tensor) -> Tensor:
    """The shape of `tensor`, as a constant if it is known."""
    if tensor.shape.is_fully_defined():
        return constant(tensor.shape.as_list(), dtypes.int32, name="Shape")
    return make_tensor("Shape", tensor)


def filled_like(tensor: Tensor, value: int, dtype: DType | None = None) -> Tensor:
    """A gradient for `tensor` with `value` everywhere. For a variable's handle, `dtype` is the variable's."""
    if tensor.dtype is dtypes.resource:
        tensor = make_tensor("ReadVariableOp", tensor, dtype=dtype or tensor.op.attrs["dtype"])
    element = constant(value, tensor.dtype)
    if tensor.shape.rank == 0:
        return element
    filled = make_tensor("Fill", shape_of(tensor), element)
    filled.set_shape(tensor.shape)
    return filled


def summed(terms: Sequence[Gradient]) -> Gradient:
    """The sum of some gradients; sparse only if all of them are, as in TF 1.15."""
    if len(terms) == 1:
        return terms[0]
    sparse = [term for term in terms if isinstance(term, IndexedSlices)]
    if len(sparse) < len(terms):
        return make_tensor("AddN", [dense(term) for term in terms])
    dense_shape = next((term.dense_shape for term in sparse if term.dense_shape is not None), None)
    slices = alike_slices(terms)
    values = make_tensor("ConcatV2", [each.values for each in slices], 0)
    return IndexedSlices(values, make_tensor("ConcatV2", [each.indices for each in slices], 0), dense_shape)


def dense(gradient: Gradient) -> Tensor:
    """`gradient` as a Tensor."""
    return convert_to_tensor(gradient) if isinstance(gradient, IndexedSlices) else gradient
