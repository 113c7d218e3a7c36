"""Zero gradients, and the sum of the gradients that reach one tensor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import groupby

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN
from gpugraph.framework.types import Gradient
from gpugraph.ops.array import filling, joining
from gpugraph.ops.control_flow.composites import alike_slices
from gpugraph.ops.math.arithmetic import accumulate_n, add_n


class AggregationMethod:
    """Ways to add up gradients: with one op on each device, in pairs, or with `accumulate_n`."""

    ADD_N = 0
    DEFAULT = ADD_N
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


def measured(tensor: Tensor) -> Tensor:
    """The shape that a gradient for `tensor` has in a run. For a handle, that is its variable's."""
    return make_tensor("VariableShape" if tensor.dtype is dtypes.resource else "Shape", tensor)


def _variable_behind(handle: Tensor) -> Operation | None:
    op = handle.op
    while op.inputs:
        op = op.inputs[0].op
    return op if op._definition.is_variable else None


def gradient_dtype(tensor: Tensor) -> DType:
    """The dtype of a gradient for `tensor`. For a handle, that is its variable's."""
    if tensor.dtype is not dtypes.resource:
        return tensor.dtype.base_dtype
    variable = _variable_behind(tensor)
    return dtypes.float32 if variable is None else variable.attrs["dtype"]


def zeros_for(tensor: Tensor) -> Tensor:
    """A gradient of zeros for `tensor`."""
    if tensor.dtype is not dtypes.resource:
        return filling.zeros_like(tensor)
    variable = _variable_behind(tensor)
    shape = UNKNOWN if variable is None else variable.attrs["shape"]
    sizes = constant(shape.as_list(), dtypes.int32) if shape.is_fully_defined() else measured(tensor)
    return filling.zeros(sizes, gradient_dtype(tensor))


def summed(terms: Sequence[Gradient], op: Operation, method: int) -> Gradient:
    """The sum of the gradients for an output of `op`; sparse only if all of them are, as in TF 1.15."""
    tensors = [term for term in terms if isinstance(term, Tensor)]
    if not tensors:
        return _joined(terms)
    if len(tensors) < len(terms):
        return make_tensor("AddN", list(terms))
    if method == AggregationMethod.ADD_N:
        return _summed_by_device(tensors)
    shape = reduce(lambda known, each: known.merge_with(each.shape), tensors, tensors[0].shape)
    if method == AggregationMethod.EXPERIMENTAL_ACCUMULATE_N and len(tensors) > 2 and shape.is_fully_defined():
        return accumulate_n(tensors)
    with name_scope(f"{op.name}_gradient_sum"):
        return reduce(lambda total, term: add_n([total, term]), tensors)


def _summed_by_device(terms: list[Tensor]) -> Tensor:
    sums = []
    for _, group in groupby(sorted(terms, key=lambda term: term.device), lambda term: term.device):
        local = list(group)
        with colocate_with(local[0], ignore_existing=True):
            sums.append(add_n(local))
    return add_n(sums)


def _joined(terms: Sequence[Gradient]) -> IndexedSlices:
    known = [term.dense_shape for term in terms if isinstance(term, IndexedSlices) and term.dense_shape is not None]
    slices = alike_slices(terms)
    values = joining.concat([each.values for each in slices], 0)
    return IndexedSlices(values, joining.concat([each.indices for each in slices], 0), known[0] if known else None)


def dense(gradient: Gradient) -> Tensor:
    """`gradient` as a Tensor."""
    return convert_to_tensor(gradient) if isinstance(gradient, IndexedSlices) else gradient
