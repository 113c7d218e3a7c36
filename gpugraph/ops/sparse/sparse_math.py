"""Arithmetic on sparse tensors, and the edit distance between them."""

from __future__ import annotations

from functools import partial

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import ANY, INDICES, INEXACT, NUMBERS, REALS, int64
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.sparse_tensor import SPARSE_OPERATORS, SparseLike, SparseTensor, SparseTensorValue
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import filling, gathering, joining, shapes
from gpugraph.ops.math.factories import conjugated
from gpugraph.ops.sparse.structure import as_sparse


def _matmul_shape(op: Operation) -> ShapeLike:
    a = constant_value_as_shape(op.inputs[2]).with_rank(2).as_list()
    b = sizes_of_rank(op.inputs[3], 2)
    (rows, inner) = a[:: -1 if op.attrs["adjoint_a"] else 1]
    (depth, columns) = b[:: -1 if op.attrs["adjoint_b"] else 1]
    merged_size(inner, depth)
    return [rows, columns]


def _edit_distance_shape(op: Operation) -> ShapeLike:
    hypothesis = constant_value(op.inputs[2])
    truth = constant_value(op.inputs[5])
    if hypothesis is None or truth is None:
        return None
    merged_size(hypothesis.size, truth.size)
    return list(map(max, hypothesis, truth))[:-1]


def _matmul_grad(op: Operation, grad: Tensor) -> InputGradients:
    indices, _, _, b = op.inputs
    adjoint_a = op.attrs["adjoint_a"]
    adjoint_b = op.attrs["adjoint_b"]

    def for_values() -> Tensor:
        rows = gathering.gather(grad, indices[:, int(adjoint_a)])
        columns = gathering.gather(shapes.transpose(b) if adjoint_b else conjugated(b), indices[:, int(not adjoint_a)])
        total = make_tensor("Sum", rows * columns, 1)
        return conjugated(total) if adjoint_a else total

    def for_b() -> Tensor:
        product = apply_op(op.type, *op.inputs[:3], grad, adjoint_a=not adjoint_a)
        return shapes.transpose(product, conjugate=True) if adjoint_b else product

    return [None, for_values, None, for_b]


def _add_grad(op: Operation, *grads: Tensor) -> InputGradients:
    for_a, for_b = apply_op("SparseAddGrad", grads[1], op.inputs[0], op.inputs[3], op.outputs[0])
    return [None, for_a, None, None, for_b, None, None]


def _add_grad_grad(op: Operation, *grads: Tensor) -> InputGradients:
    # Passing numbers from 1 through the op shows where each element came from; 0 is left for those of dropped sums.
    count = shapes.size(op.inputs[0])
    sources = joining.concat(apply_op(op.type, filling.range_(1, count + 1), *op.inputs[1:]), 0) - 1
    return [make_tensor("UnsortedSegmentSum", joining.concat(grads, 0), sources, count), None, None, None]


def _cwise_grad(op: Operation, grad: Tensor) -> InputGradients:
    indices, values, shape, dense = op.inputs
    for_values = apply_op(op.type, indices, grad, shape, conjugated(dense))

    def for_dense() -> Tensor:
        terms = grad * conjugated(values) if op.type.endswith("Mul") else -for_values * conjugated(op.outputs[0])
        dense_shape = shapes.shape(dense, out_type=int64)
        # Along an axis that was broadcast, every index falls on the one element.
        sources = indices[:, shapes.size(shape) - shapes.rank(dense) :] % dense_shape
        return gathering.scatter_nd(sources, terms, dense_shape)

    return [None, for_values, None, for_dense]


def _reduce_sum_grad(op: Operation, grad: Tensor) -> InputGradients:
    indices, _, shape, axes = op.inputs
    rank = shapes.size(shape)
    is_reduced = make_tensor("Any", filling.one_hot(shapes.reshape(axes, [-1]) % rank, rank, True, False), 0)
    kept = make_tensor("Select", is_reduced, filling.ones_like(shape), shape)
    return [None, gathering.gather_nd(shapes.reshape(grad, kept), indices % kept), None, None]


define(
    "SparseTensorDenseMatMul",
    "a_indices: Tindices, a_values: T, a_shape: int64, b: T",
    "product: T",
    {"T": NUMBERS, "Tindices": one_of(INDICES, int64), "adjoint_a": False, "adjoint_b": False},
    shape=_matmul_shape,
    grad=_matmul_grad,
)
define(
    "SparseTensorDenseAdd",
    "a_indices: Tindices, a_values: T, a_shape: Tindices, b: T",
    "output: T",
    {"T": NUMBERS, "Tindices": INDICES},
    shape=lambda op: op.inputs[3].shape,
    grad=lambda op, grad: [None, lambda: gathering.gather_nd(grad, op.inputs[0]), None, grad],
)
define(
    "SparseAdd",
    "a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64, thresh: Treal",
    "sum_indices: int64, sum_values: T, sum_shape: int64",
    {"T": NUMBERS, "Treal": REALS},
    shape=lambda op: [[None, *sizes_of_rank(op.inputs[2], 1)], [None], op.inputs[2].shape],
    grad=_add_grad,
)
define(
    "SparseAddGrad",
    "backprop_val_grad: T, a_indices: int64, b_indices: int64, sum_indices: int64",
    "a_val_grad: T, b_val_grad: T",
    {"T": NUMBERS},
    shape=lambda op: [sizes_of_rank(each, 2)[:1] for each in op.inputs[1:3]],
    grad=_add_grad_grad,
)
for _type, _dtypes in {"SparseDenseCwiseMul": NUMBERS, "SparseDenseCwiseDiv": INEXACT}.items():
    define(
        _type,
        "sp_indices: int64, sp_values: T, sp_shape: int64, dense: T",
        "output: T",
        {"T": _dtypes},
        shape=lambda op: sizes_of_rank(op.inputs[0], 2)[:1],
        grad=_cwise_grad,
    )
define(
    "SparseReduceSum",
    "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32",
    "output: T",
    {"keep_dims": False, "T": NUMBERS},
    shape=lambda op: shapes.reduced_shape(constant_value_as_shape(op.inputs[2]), op.inputs[3], op.attrs["keep_dims"]),
    grad=_reduce_sum_grad,
)
define(
    "EditDistance",
    "hypothesis_indices: int64, hypothesis_values: T, hypothesis_shape: int64, "
    "truth_indices: int64, truth_values: T, truth_shape: int64",
    "output: float32",
    {"normalize": True, "T": ANY},
    shape=_edit_distance_shape,
    grad=NOT_DIFFERENTIABLE,
)


def sparse_tensor_dense_matmul(
    sp_a: SparseLike, b: Operand, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The product of a sparse matrix and a dense one."""
    parts = as_sparse(sp_a)._components()
    with name_scope(name, "SparseTensorDenseMatMul", [*parts, b]):
        b = convert_to_tensor(b, name="b")
        return make_tensor("SparseTensorDenseMatMul", *parts, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


def sparse_add(
    a: Operand | SparseLike, b: Operand | SparseLike, threshold: Operand | None = None, thresh: Operand | None = None
) -> Tensor | SparseTensor:
    """The sum of two tensors: sparse if both are, without the sums whose magnitude is below `threshold`."""
    threshold = shapes.either_keyword("threshold", threshold, "thresh", thresh)
    if not isinstance(a, SparseTensor | SparseTensorValue):
        a, b = b, a
    a = as_sparse(a)
    if not isinstance(b, SparseTensor | SparseTensorValue):
        return make_tensor("SparseTensorDenseAdd", *a._components(), b)
    b = as_sparse(b)
    threshold = convert_to_tensor(0 if threshold is None else threshold, a.dtype.real_dtype, "threshold")
    indices, values, shape = apply_op("SparseAdd", *a._components(), *b._components(), threshold)
    return SparseTensor(indices, values, a.shape.as_list() if a.shape.merge_with(b.shape) == a.shape else shape)


def sparse_reduce_sum(
    sp_input: SparseLike,
    axis: Operand | None = None,
    keepdims: bool | None = None,
    reduction_axes: Operand | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The dense sum over some axes, or over all."""
    x = as_sparse(sp_input)
    axis = shapes.either_keyword("axis", axis, "reduction_axes", reduction_axes)
    keep_dims = shapes.either_keyword("keepdims", keepdims, "keep_dims", keep_dims)
    axis = shapes.all_axes(x) if axis is None else axis
    return make_tensor("SparseReduceSum", *x._components(), axis, keep_dims=keep_dims)


def edit_distance(
    hypothesis: SparseLike, truth: SparseLike, normalize: bool = True, name: str | None = "edit_distance"
) -> Tensor:
    """The Levenshtein distance between the sequences along the last axis; normalized, per element of the truth."""
    parts = [*as_sparse(hypothesis)._components(), *as_sparse(truth)._components()]
    return make_tensor("EditDistance", *parts, normalize=normalize, name=name)


def _with_dense(op_type: str, name: str, x: SparseTensor, dense: Operand) -> SparseTensor:
    with name_scope(None, name, [x.values, dense]) as scope:
        return SparseTensor(x.indices, apply_op(op_type, *x._components(), dense, name=scope), x.dense_shape)


SPARSE_OPERATORS["mul"] = partial(_with_dense, "SparseDenseCwiseMul", "mul")
SPARSE_OPERATORS["truediv"] = partial(_with_dense, "SparseDenseCwiseDiv", "truediv")
