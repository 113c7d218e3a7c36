"""Inverses, linear systems and determinants, for batches of matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import FLOATS, INEXACT, REALS
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, same_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.joining import concat
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.linalg import diagonals
from gpugraph.ops.linalg.matmul import matmul, matrix_sizes
from gpugraph.ops.math import complex_numbers, elementary, reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.factories import conjugated

Result = TypeVar("Result")


def square_sizes(x: Tensor) -> tuple[TensorShape, int | None]:
    """The static batch shape and order of a batch of square matrices."""
    batch, rows, columns = matrix_sizes(x)
    return batch, merged_size(rows, columns)


def square_shape(op: Operation) -> TensorShape:
    """The output is shaped as the first input, a batch of square matrices."""
    batch, order = square_sizes(op.inputs[0])
    return batch.concatenate([order, order])


def _solution_shape(op: Operation) -> TensorShape:
    (batch, rows, columns), (rhs_batch, rhs_rows, width) = map(matrix_sizes, op.inputs[:2])
    rows = merged_size(rows, rhs_rows)
    return batch.merge_with(rhs_batch).concatenate(
        [columns if "fast" in op.attrs else merged_size(rows, columns), width]
    )


def _inverse_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    inverse = op.outputs[0]
    plain = -matmul(inverse, matmul(grad, inverse, adjoint_b=True), adjoint_a=True)
    return [adjoint(plain) if op.attrs["adjoint"] else plain]


def _solve_gradients(op: Operation, grad: Tensor) -> list[Tensor]:
    is_adjoint = op.attrs["adjoint"]
    lower = op.attrs.get("lower")
    triangle = {} if lower is None else {"lower": lower}
    for_rhs = apply_op(op.type, op.inputs[0], grad, adjoint=not is_adjoint, **triangle)
    left, right = (op.outputs[0], for_rhs) if is_adjoint else (for_rhs, op.outputs[0])
    for_matrix = -matmul(left, right, adjoint_b=True)
    if triangle:
        for_matrix = diagonals.matrix_band_part(for_matrix, *((-1, 0) if lower else (0, -1)))
    return [for_matrix, for_rhs]


def _per_matrix(scales: Tensor, model: Tensor) -> Tensor:
    """One number for each matrix, in the shape of `model`, made to broadcast against the matrices."""
    return shapes.reshape(scales, concat([shapes.shape(model), [1, 1]], 0))


def _determinant_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    inverse = matrix_inverse(op.inputs[0], adjoint=True)
    return [_per_matrix(grad * conjugated(op.outputs[0]), op.outputs[0]) * inverse]


def _log_determinant_gradient(op: Operation, for_sign: Tensor, grad: Tensor) -> list[Tensor]:
    inverse = matrix_inverse(op.inputs[0], adjoint=True)
    return [_per_matrix(grad, op.outputs[1]) * inverse]


def _cholesky_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    # Murray, "Differentiation of the Cholesky decomposition" (2016).
    factor = op.outputs[0]
    identity = diagonals.eye(shapes.shape(factor)[-1], batch_shape=shapes.shape(factor)[:-2], dtype=factor.dtype)
    inverse = matrix_triangular_solve(factor, identity)
    inner = matmul(factor, grad, adjoint_a=True)
    inner = diagonals.matrix_band_part(diagonals.matrix_set_diag(inner, 0.5 * diagonals.matrix_diag_part(inner)), -1, 0)
    half = matmul(matmul(inverse, inner, adjoint_a=True), inverse)
    return [(half + adjoint(half)) * 0.5]


def _gram_factor(matrix: Tensor, ridge: Operand, is_tall: bool) -> Tensor:
    """The Cholesky factor of the smaller Gram matrix, with `ridge` added to its diagonal."""
    gram = matmul(matrix, matrix, adjoint_a=is_tall, adjoint_b=not is_tall)
    if isinstance(ridge, TensorLike) or ridge != 0:
        shape = shapes.shape(matrix)
        batch = shape[:-2]
        identity = diagonals.eye(shape[-1 if is_tall else -2], batch_shape=batch, dtype=matrix.dtype)
        gram += (cast(ridge, matrix.dtype) if isinstance(ridge, TensorLike) else ridge) * identity
    return cholesky(gram)


def _by_aspect(matrix: Tensor, tall: Callable[[], Result], wide: Callable[[], Result]) -> Result:
    _, rows, columns = matrix_sizes(matrix)
    if rows is not None and columns is not None:
        return tall() if rows >= columns else wide()
    sides = shapes.shape(matrix)[-2:]
    return cond(sides[-2] >= sides[-1], tall, wide)


def _least_squares_gradients(op: Operation, grad: Tensor) -> list[Tensor | None]:
    if not op.attrs["fast"]:
        raise ValueError("matrix_solve_ls has no gradient with fast=False.")
    a, b, ridge = op.inputs

    def tall() -> list[Tensor]:
        z = cholesky_solve(_gram_factor(a, cast(ridge, a.dtype), is_tall=True), grad)
        outer = matmul(op.outputs[0], z, adjoint_b=True)
        symmetric = outer + diagonals.matrix_transpose(outer, conjugate=True)
        return [-matmul(a, symmetric) + matmul(b, z, adjoint_b=True), matmul(a, z)]

    def wide() -> list[Tensor]:
        factor = _gram_factor(a, cast(ridge, a.dtype), is_tall=False)
        for_b = cholesky_solve(factor, matmul(a, grad))
        y = cholesky_solve(factor, b)
        inside = -matmul(for_b, matmul(y, a, adjoint_a=True))
        return [inside + matmul(y, grad - matmul(a, for_b, adjoint_a=True), adjoint_b=True), for_b]

    return [*_by_aspect(a, tall, wide), None]


def _cross_shape(op: Operation) -> TensorShape:
    shape = same_shape(op).with_rank_at_least(1)
    merged_size(shape[-1].value, 3)
    return shape


_T = {"T": INEXACT}
_SYSTEM = ("matrix: T, rhs: T", "output: T")
define("MatrixInverse", "input: T", "output: T", {"adjoint": False, **_T}, shape=square_shape, grad=_inverse_gradient)
define("MatrixSolve", *_SYSTEM, {"adjoint": False, **_T}, shape=_solution_shape, grad=_solve_gradients)
define(
    "MatrixTriangularSolve",
    *_SYSTEM,
    {"lower": True, "adjoint": False, **_T},
    shape=_solution_shape,
    grad=_solve_gradients,
)
define(
    "MatrixSolveLs",
    "matrix: T, rhs: T, l2_regularizer: double",
    "output: T",
    {**_T, "fast": True},
    shape=_solution_shape,
    grad=_least_squares_gradients,
)
define("CholeskyGrad", "l: T, grad: T", "output: T", {"T": FLOATS}, shape=square_shape)
define("Cholesky", "input: T", "output: T", _T, shape=square_shape, grad=_cholesky_gradient)
define(
    "MatrixDeterminant",
    "input: T",
    "output: T",
    _T,
    shape=lambda op: square_sizes(op.inputs[0])[0],
    grad=_determinant_gradient,
)
define(
    "LogMatrixDeterminant",
    "input: T",
    "sign: T, log_abs_determinant: T",
    _T,
    shape=lambda op: [square_sizes(op.inputs[0])[0]] * 2,
    grad=_log_determinant_gradient,
)
define(
    "Cross",
    "a: T, b: T",
    "product: T",
    {"T": REALS},
    shape=_cross_shape,
    grad=lambda op, grad: [cross(op.inputs[1], grad), cross(grad, op.inputs[0])],
)


@dispatching
def adjoint(matrix: Operand, name: str | None = None) -> Tensor:
    """The conjugate transpose of each matrix."""
    with name_scope(name, "adjoint", [matrix]):
        return diagonals.matrix_transpose(convert_to_tensor(matrix, name="matrix"), conjugate=True)


@dispatching
def matrix_inverse(input: Operand, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse of each matrix, or of its adjoint. A singular one fails the run."""
    return make_tensor("MatrixInverse", input, adjoint=adjoint, name=name)


@dispatching
def matrix_solve(matrix: Operand, rhs: Operand, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The `x` for which `matrix @ x` is `rhs`."""
    return make_tensor("MatrixSolve", matrix, rhs, adjoint=adjoint, name=name)


def matrix_triangular_solve(
    matrix: Operand, rhs: Operand, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """As `matrix_solve`, with one triangle of `matrix`."""
    return make_tensor("MatrixTriangularSolve", matrix, rhs, lower=lower, adjoint=adjoint, name=name)


@dispatching
def cholesky(input: Operand, name: str | None = None) -> Tensor:
    """The lower triangular factor of each positive definite matrix, of which only the lower triangle is read."""
    return make_tensor("Cholesky", input, name=name)


def cholesky_solve(chol: Operand, rhs: Operand, name: str | None = None) -> Tensor:
    """As `matrix_solve`, from the matrix's Cholesky factor."""
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return matrix_triangular_solve(chol, matrix_triangular_solve(chol, rhs), adjoint=True)


def matrix_solve_ls(
    matrix: Operand, rhs: Operand, l2_regularizer: Operand = 0.0, fast: bool = True, name: str | None = None
) -> Tensor:
    """The least-squares solution of least norm. Only `fast`, by the normal equations, takes the regularizer."""
    if not fast:
        return make_tensor("MatrixSolveLs", matrix, rhs, l2_regularizer, fast=False, name=name)
    with name_scope(name, "matrix_solve_ls", [matrix, rhs, l2_regularizer]):
        matrix = convert_to_tensor(matrix, name="matrix")
        rhs = convert_to_tensor(rhs, matrix.dtype, "rhs")

        def tall() -> Tensor:
            factor = _gram_factor(matrix, l2_regularizer, is_tall=True)
            return cholesky_solve(factor, matmul(matrix, rhs, adjoint_a=True))

        def wide() -> Tensor:
            factor = _gram_factor(matrix, l2_regularizer, is_tall=False)
            return matmul(matrix, cholesky_solve(factor, rhs), adjoint_a=True)

        return _by_aspect(matrix, tall, wide)


@dispatching
def matrix_determinant(input: Operand, name: str | None = None) -> Tensor:
    """The determinant of each matrix."""
    return make_tensor("MatrixDeterminant", input, name=name)


class SignAndLog(NamedTuple):
    """A determinant, in a form that does not overflow."""

    sign: Tensor
    log_abs_determinant: Tensor


def slogdet(input: Operand, name: str | None = None) -> SignAndLog:
    """The sign of each determinant, and the logarithm of its size."""
    return SignAndLog(*apply_op("LogMatrixDeterminant", input, name=name))


def logdet(matrix: Operand, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of each positive definite matrix."""
    with name_scope(name, "logdet", [matrix]):
        diagonal = complex_numbers.real(diagonals.matrix_diag_part(cholesky(matrix)))
        return 2.0 * reductions.reduce_sum(elementary.log(diagonal), [-1])


@dispatching
def trace(x: Operand, name: str | None = None) -> Tensor:
    """The sum of each matrix's diagonal."""
    with name_scope(name, "Trace", [x]) as scope:
        return reductions.reduce_sum(diagonals.matrix_diag_part(convert_to_tensor(x, name="x")), [-1], name=scope)


def cross(a: Operand, b: Operand, name: str | None = None) -> Tensor:
    """The cross products of vectors of three elements, along the last axis."""
    return make_tensor("Cross", a, b, name=name)
