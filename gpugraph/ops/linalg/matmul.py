"""Matmul: matrix multiplication, one pair at a time or in batches."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import INDICES, INEXACT
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shapes, merged_size, sizes, sizes_of_rank
from gpugraph.framework.tensor import OPERATORS, Tensor, TensorLike
from gpugraph.framework.tensor_shape import Sizes, TensorShape
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.factories import conjugated

# From two matrices, and whether each is to be transposed.
Product = Callable[[Tensor, Tensor, bool, bool], Tensor]


def matrix_sizes(x: Tensor) -> tuple[TensorShape, int | None, int | None]:
    """The static batch shape, rows and columns of a batch of matrices."""
    known = sizes(x)
    if known is None:
        return x.shape, None, None
    if len(known) < 2:
        raise ValueError(f"A matrix needs at least rank 2, but the input has rank {len(known)}")
    return TensorShape(known[:-2]), known[-2], known[-1]


def _matmul_sizes(a: Sizes, b: Sizes, transpose_a: bool, transpose_b: bool) -> list[int | None]:
    merged_size(a[not transpose_a], b[transpose_b])
    return [a[transpose_a], b[not transpose_b]]


def _matmul_shape(op: Operation) -> ShapeLike:
    a, b = (sizes_of_rank(each, 2) for each in op.inputs)
    return _matmul_sizes(a, b, op.attrs["transpose_a"], op.attrs["transpose_b"])


def _batch_matmul_shape(op: Operation) -> TensorShape:
    a, b = map(matrix_sizes, op.inputs)
    batch = broadcast_shapes(a[0], b[0]) if op.type == "BatchMatMulV2" else a[0].merge_with(b[0])
    return batch.concatenate(_matmul_sizes(a[1:], b[1:], op.attrs["adj_x"], op.attrs["adj_y"]))


def _factor_gradients(multiply: Product, a: Tensor, b: Tensor, grad: Tensor, ta: bool, tb: bool) -> list[Tensor]:
    return [
        multiply(b, grad, tb, True) if ta else multiply(grad, b, False, not tb),
        multiply(grad, a, True, ta) if tb else multiply(a, grad, not ta, False),
    ]


def _matmul_gradients(op: Operation, grad: Tensor) -> list[Tensor]:
    def multiply(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> Tensor:
        return make_tensor("MatMul", a, b, transpose_a=transpose_a, transpose_b=transpose_b)

    a, b = map(conjugated, op.inputs)
    return _factor_gradients(multiply, a, b, grad, op.attrs["transpose_a"], op.attrs["transpose_b"])


def _sparse_matmul_gradients(op: Operation, grad: Tensor) -> list[Tensor]:
    a, b = op.inputs
    is_sparse = {a: op.attrs["a_is_sparse"], b: op.attrs["b_is_sparse"], grad: grad.op.type == "ReluGrad"}

    def multiply(x: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
        right = shapes.transpose(y) if transpose_y else y
        return matmul(x, right, transpose_x, a_is_sparse=is_sparse[x], b_is_sparse=is_sparse[y])

    for_a, for_b = _factor_gradients(multiply, a, b, grad, op.attrs["transpose_a"], op.attrs["transpose_b"])
    return [cast(for_a, a.dtype), cast(for_b, b.dtype)]


def _batch_matmul_gradients(op: Operation, grad: Tensor) -> list[Tensor]:
    def multiply(a: Tensor, b: Tensor, adjoint_a: bool, adjoint_b: bool) -> Tensor:
        return matmul(a, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)

    a, b = op.inputs
    gradients = _factor_gradients(multiply, a, b, grad, op.attrs["adj_x"], op.attrs["adj_y"])
    if op.type == "BatchMatMul" or (a.shape.is_fully_defined() and a.shape == b.shape):
        return gradients
    wholes = [shapes.shape(a), shapes.shape(b)]
    stretched = apply_op("BroadcastGradientArgs", *[each[:-2] for each in wholes])
    return [
        shapes.reshape(make_tensor("Sum", gradient, axes), whole)
        for gradient, axes, whole in zip(gradients, stretched, wholes, strict=True)
    ]


_SPARSE_TYPES = {dtypes.float32, dtypes.bfloat16}
_TRANSPOSES = {"transpose_a": False, "transpose_b": False}
_FLOAT = one_of(_SPARSE_TYPES, dtypes.float32)

define(
    "MatMul",
    "a: T, b: T",
    "product: T",
    {**_TRANSPOSES, "T": INEXACT | INDICES},
    shape=_matmul_shape,
    grad=_matmul_gradients,
)
define(
    "SparseMatMul",
    "a: Ta, b: Tb",
    "product: float",
    {**_TRANSPOSES, "a_is_sparse": False, "b_is_sparse": False, "Ta": _FLOAT, "Tb": _FLOAT},
    shape=_matmul_shape,
    grad=_sparse_matmul_gradients,
)
for _op_type in ("BatchMatMul", "BatchMatMulV2"):
    define(
        _op_type,
        "x: T, y: T",
        "output: T",
        {"T": INEXACT | INDICES, "adj_x": False, "adj_y": False},
        shape=_batch_matmul_shape,
        grad=_batch_matmul_gradients,
    )


@dispatching
def matmul(
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product over the last two axes; the others broadcast. The sparsity hints do not change the result."""
    for side, is_both in (("a", transpose_a and adjoint_a), ("b", transpose_b and adjoint_b)):
        if is_both:
            raise ValueError(f"Only one of transpose_{side} and adjoint_{side} can be True.")
    flip_a = bool(transpose_a or adjoint_a)
    flip_b = bool(transpose_b or adjoint_b)
    with name_scope(name, "MatMul", [a, b]) as scope:
        a = convert_to_tensor(a, name="a")
        b = convert_to_tensor(b, name="b")
        if any(each.shape.rank is None or each.shape.rank > 2 for each in (a, b)):
            a = conjugated(a) if transpose_a else a
            b = conjugated(b) if transpose_b else b
            return make_tensor("BatchMatMulV2", a, b, adj_x=flip_a, adj_y=flip_b, name=scope)
        a = conjugated(a) if adjoint_a else a
        b = conjugated(b) if adjoint_b else b
        types = {a.dtype.base_dtype, b.dtype.base_dtype}
        if types == _SPARSE_TYPES or ((a_is_sparse or b_is_sparse) and types <= _SPARSE_TYPES):
            return sparse_matmul(a, b, flip_a, flip_b, a_is_sparse, b_is_sparse, scope)
        return apply_op("MatMul", a, b, transpose_a=flip_a, transpose_b=flip_b, name=scope)


def sparse_matmul(
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of two dense matrices, with hints that many of their elements are zero. These change nothing."""
    hints = {"a_is_sparse": a_is_sparse, "b_is_sparse": b_is_sparse}
    return apply_op("SparseMatMul", a, b, transpose_a=transpose_a, transpose_b=transpose_b, name=name, **hints)


def matvec(
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of matrices `a` and vectors `b`."""
    with name_scope(name, "MatVec", [a, b]):
        columns = make_tensor("ExpandDims", b, -1)
        product = matmul(a, columns, transpose_a, False, adjoint_a, False, a_is_sparse, b_is_sparse)
        return make_tensor("Squeeze", product, squeeze_dims=[-1])


def _matmul_operator(a: Operand, b: Operand) -> Tensor:
    dtype = next(each for each in (a, b) if isinstance(each, TensorLike)).dtype
    with name_scope("matmul", values=[a, b]) as scope:
        return matmul(convert_to_tensor(a, dtype, "x"), convert_to_tensor(b, dtype, "y"), name=scope)


OPERATORS["matmul"] = _matmul_operator
