"""Arithmetic on sparse tensors, and the edit distance between them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor, converted
from gpugraph.framework.dispatch import override
from gpugraph.framework.dtypes import ANY, INDICES, NUMBERS, REALS, float32, float64, int64
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.sparse_tensor import SPARSE_OPERATORS, SparseLike, SparseTensor, SparseTensorValue
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import filling, gathering, joining, shapes, slicing
from gpugraph.ops.math import arithmetic, casts, reductions
from gpugraph.ops.math.elementary import sqrt, tanh
from gpugraph.ops.math.factories import conjugated
from gpugraph.ops.math.special import erf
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
    for_b = make_tensor(op.type, *op.inputs[:3], grad, adjoint_a=not adjoint_a)
    if adjoint_b:
        for_b = shapes.transpose(for_b, conjugate=True)
    for_b.set_shape(b.shape)
    outer, inner = (indices[:, 0], indices[:, 1])[:: -1 if adjoint_a else 1]
    rows = gathering.gather(grad, outer)
    columns = gathering.gather(shapes.transpose(b) if adjoint_b else conjugated(b), inner)
    total = reductions.reduce_sum(rows * columns, 1)
    return [None, conjugated(total) if adjoint_a else total, None, for_b]


def _add_grad(op: Operation, *grads: Tensor) -> InputGradients:
    for_a, for_b = apply_op("SparseAddGrad", grads[1], op.inputs[0], op.inputs[3], op.outputs[0])
    for_a.set_shape(op.inputs[1].shape)
    for_b.set_shape(op.inputs[4].shape)
    return [None, for_a, None, None, for_b, None, None]


def _add_grad_grad(op: Operation, *grads: Tensor) -> InputGradients:
    # Passing numbers from 1 through the op shows where each element came from; 0 is left for those of dropped sums.
    count = shapes.size(op.inputs[0])
    sources = joining.concat(apply_op(op.type, filling.range_(1, count + 1), *op.inputs[1:]), 0) - 1
    return [make_tensor("UnsortedSegmentSum", joining.concat(grads, 0), sources, count), None, None, None]


def _cwise_grad(op: Operation, grad: Tensor) -> InputGradients:
    indices, values, shape, dense = op.inputs
    dense_shape = casts.cast(shapes.shape(dense), int64)
    added = shapes.expand_dims(shapes.size(shape) - shapes.size(dense_shape), 0)
    # Along an axis that was broadcast, every index falls on the one element.
    stretches = shape // joining.concat([filling.ones(added, int64), dense_shape], 0)
    sources = slicing.slice_(indices // stretches, joining.concat([[0], added], 0), [-1, -1])
    others = conjugated(gathering.gather_nd(dense, sources))
    if op.type.endswith("Mul"):
        for_values, terms = grad * others, grad * conjugated(values)
    elif op.type.endswith("Div"):
        for_values, terms = grad / others, grad * (-conjugated(values) / arithmetic.square(others))
    else:
        for_values = terms = grad
    for_dense = make_tensor("SparseTensorDenseAdd", sources, terms, dense_shape, filling.zeros_like(dense))
    return [None, for_values, None, for_dense]


def _reduce_sum_grad(op: Operation, grad: Tensor) -> InputGradients:
    indices, _, shape, axes = op.inputs
    kept = reductions.kept_shape(shape, axes)
    grad = shapes.reshape(grad, kept)
    return [None, gathering.gather_nd(grad, indices // (shape // casts.cast(kept, int64))), None, None]


def dense_reduction_shape(op: Operation) -> ShapeLike:
    """The shape rule of a sparse reduction with a dense result, which needs all of the input's dense shape."""
    sizes = constant_value(op.inputs[2])
    axes = constant_value(op.inputs[3])
    if sizes is None or axes is None or ((axes < -sizes.size) | (axes >= sizes.size)).any():
        return None  # as in TF, it is the run that refuses a wrong axis
    return shapes.reduced_shape(TensorShape(sizes), op.inputs[3], op.attrs["keep_dims"])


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
    grad=lambda op, grad: [None, gathering.gather_nd(grad, op.inputs[0]), None, grad],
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
for _type in ("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"):
    define(
        _type,
        "sp_indices: int64, sp_values: T, sp_shape: int64, dense: T",
        "output: T",
        {"T": NUMBERS},
        shape=lambda op: sizes_of_rank(op.inputs[0], 2)[:1],
        grad=_cwise_grad,
    )
define(
    "SparseReduceSum",
    "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32",
    "output: T",
    {"keep_dims": False, "T": NUMBERS},
    shape=dense_reduction_shape,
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
    static = a.shape.merge_with(b.shape)
    return SparseTensor(indices, values, static.as_list() if static.is_fully_defined() else shape)


def reduced(
    op_type: str,
    sp_input: SparseLike,
    axis: Operand | None,
    keepdims: bool | None,
    reduction_axes: Operand | None,
    keep_dims: bool | None,
) -> Any:
    """The outputs of a sparse reduction, whose arguments may come under their old names."""
    x = as_sparse(sp_input)
    axis = shapes.either_keyword("axis", axis, "reduction_axes", reduction_axes)
    keep_dims = shapes.either_keyword("keepdims", keepdims, "keep_dims", keep_dims)
    return apply_op(op_type, *x._components(), shapes.all_axes(x) if axis is None else axis, keep_dims=keep_dims)


def sparse_reduce_sum(
    sp_input: SparseLike,
    axis: Operand | None = None,
    keepdims: bool | None = None,
    reduction_axes: Operand | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The dense sum over some axes, or over all."""
    return reduced("SparseReduceSum", sp_input, axis, keepdims, reduction_axes, keep_dims)


def edit_distance(
    hypothesis: SparseLike, truth: SparseLike, normalize: bool = True, name: str | None = "edit_distance"
) -> Tensor:
    """The Levenshtein distance between the sequences along the last axis; normalized, per element of the truth."""
    parts = [*as_sparse(hypothesis)._components(), *as_sparse(truth)._components()]
    return make_tensor("EditDistance", *parts, normalize=normalize, name=name)


def _with_dense(op_type: str, name: str, x: SparseTensor, dense: Operand) -> SparseTensor:
    with name_scope(None, name, [x.values, dense]) as scope:
        values = x.values
        dense = converted(dense, x.dtype, "y")
        if name == "truediv" and x.dtype.is_integer and dense.dtype.base_dtype is x.dtype:
            values, dense = (casts.cast(each, float32 if x.dtype.size < 4 else float64) for each in (values, dense))
        result = apply_op(op_type, x.indices, values, x.dense_shape, dense, name=scope)
        return SparseTensor(x.indices, result, x.dense_shape)


def sparse_dense_cwise_add(sp_t: SparseLike, dense_t: Operand) -> SparseTensor:
    """`dense_t`, broadcast, added to only those elements that `sp_t` has."""
    x = as_sparse(sp_t)
    return SparseTensor(x.indices, make_tensor("SparseDenseCwiseAdd", *x._components(), dense_t), x.dense_shape)


def _on_values(builder: Callable[..., Tensor], x: SparseTensor, name: str | None = None) -> SparseTensor:
    return SparseTensor(x.indices, builder(x.values, name=name), x.dense_shape)


# These take 0 to 0, so they apply to a sparse tensor's values.
for _builder in (arithmetic.abs, arithmetic.negative, arithmetic.sign, arithmetic.square, sqrt, tanh, erf):
    override(_builder, lambda argument: isinstance(argument, SparseTensor), partial(_on_values, _builder))

SPARSE_OPERATORS["mul"] = partial(_with_dense, "SparseDenseCwiseMul", "mul")
SPARSE_OPERATORS["div"] = partial(_with_dense, "SparseDenseCwiseDiv", "div")
SPARSE_OPERATORS["truediv"] = partial(_with_dense, "SparseDenseCwiseDiv", "truediv")
