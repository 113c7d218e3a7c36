"""Maxima, minima and softmax of sparse tensors, and the reductions that give sparse results."""

from __future__ import annotations

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import NUMBERS, REALS, float32, float64
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.sparse_tensor import SparseLike, SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.sparse.sparse_math import dense_reduction_shape, reduced, sparse_dense_cwise_add, sparse_reduce_sum
from gpugraph.ops.sparse.structure import as_sparse


def _softmax_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[0], 2)
    sizes_of_rank(op.inputs[2], 1)
    return sizes_of_rank(op.inputs[1], 1)


def _softmax_grad(op: Operation, grad: Tensor) -> InputGradients:
    indices, _, shape = op.inputs
    (y,) = op.outputs
    sums = sparse_reduce_sum(SparseTensor(indices, y * grad, shape), [-1], keepdims=True)
    return [None, sparse_dense_cwise_add(SparseTensor(indices, grad, shape), -sums).values * y, None]


_REDUCED = "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32"
define("SparseReduceMax", _REDUCED, "output: T", {"keep_dims": False, "T": REALS}, shape=dense_reduction_shape)
for _type, _dtypes in {"SparseReduceMaxSparse": REALS, "SparseReduceSumSparse": NUMBERS}.items():
    define(
        _type,
        _REDUCED,
        "output_indices: int64, output_values: T, output_shape: int64",
        {"keep_dims": False, "T": _dtypes},
        shape=lambda op: [None, None, None],
    )
for _type in ("SparseSparseMaximum", "SparseSparseMinimum"):
    define(
        _type,
        "a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64",
        "output_indices: int64, output_values: T",
        {"T": REALS},
        shape=lambda op: [[None, None], [None]],
    )
define(
    "SparseSoftmax",
    "sp_indices: int64, sp_values: T, sp_shape: int64",
    "output: T",
    {"T": {float32, float64}},
    shape=_softmax_shape,
    grad=_softmax_grad,
)


def sparse_reduce_max(
    sp_input: SparseLike,
    axis: Operand | None = None,
    keepdims: bool | None = None,
    reduction_axes: Operand | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The dense maximum of the elements that are present along some axes, or 0 where there are none."""
    return reduced("SparseReduceMax", sp_input, axis, keepdims, reduction_axes, keep_dims)


def sparse_reduce_max_sparse(
    sp_input: SparseLike,
    axis: Operand | None = None,
    keepdims: bool | None = None,
    reduction_axes: Operand | None = None,
    keep_dims: bool | None = None,
) -> SparseTensor:
    """The sparse maximum of the elements that are present along some axes."""
    return SparseTensor(*reduced("SparseReduceMaxSparse", sp_input, axis, keepdims, reduction_axes, keep_dims))


def sparse_reduce_sum_sparse(
    sp_input: SparseLike,
    axis: Operand | None = None,
    keepdims: bool | None = None,
    reduction_axes: Operand | None = None,
    keep_dims: bool | None = None,
) -> SparseTensor:
    """The sparse sum over some axes, or over all."""
    return SparseTensor(*reduced("SparseReduceSumSparse", sp_input, axis, keepdims, reduction_axes, keep_dims))


def _elementwise(op_type: str, sp_a: SparseLike, sp_b: SparseLike, name: str | None) -> SparseTensor:
    a, b = as_sparse(sp_a), as_sparse(sp_b)
    indices, values = apply_op(op_type, *a._components(), *b._components(), name=name)
    return SparseTensor(indices, values, a.dense_shape)


def sparse_maximum(sp_a: SparseLike, sp_b: SparseLike, name: str | None = None) -> SparseTensor:
    """The larger of two elements, wherever either tensor has one. One that is absent counts as 0."""
    return _elementwise("SparseSparseMaximum", sp_a, sp_b, name)


def sparse_minimum(sp_a: SparseLike, sp_b: SparseLike, name: str | None = None) -> SparseTensor:
    """The smaller of two elements, wherever either tensor has one. One that is absent counts as 0."""
    return _elementwise("SparseSparseMinimum", sp_a, sp_b, name)


def sparse_softmax(sp_input: SparseLike, name: str | None = None) -> SparseTensor:
    """The softmax of the elements that are present along the last axis. The indices must be in row-major order."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseSoftmax", x._components()):
        return SparseTensor(x.indices, make_tensor("SparseSoftmax", *x._components()), x.dense_shape)
