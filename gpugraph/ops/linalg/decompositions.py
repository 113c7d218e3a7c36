"""Eigenvalue, LU, QR and singular value decompositions, for batches of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, overload

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import INDICES, INEXACT, int32
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.array.shapes import expand_dims, shape
from gpugraph.ops.linalg.diagonals import (
    eye,
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
    matrix_transpose,
)
from gpugraph.ops.linalg.matmul import matmul, matrix_sizes
from gpugraph.ops.linalg.solvers import adjoint, matrix_triangular_solve, square_sizes
from gpugraph.ops.math import complex_numbers
from gpugraph.ops.math.arithmetic import reciprocal, square


def _eigen_shapes(op: Operation) -> Sequence[ShapeLike]:
    batch, order = square_sizes(op.inputs[0])
    return [batch.concatenate([order]), batch.concatenate([order, order]) if op.attrs["compute_v"] else [0]]


def _factor_shapes(op: Operation) -> Sequence[ShapeLike]:
    batch, rows, columns = matrix_sizes(op.inputs[0])
    least = None if rows is None or columns is None else min(rows, columns)
    left, right = (rows, columns) if op.attrs["full_matrices"] else (least, least)
    if op.type == "Qr":
        return [batch.concatenate([rows, left]), batch.concatenate([left, columns])]
    vectors = [batch.concatenate(each) if op.attrs["compute_uv"] else [0] for each in ([rows, left], [columns, right])]
    return [batch.concatenate([least]), *vectors]


def _lu_shapes(op: Operation) -> Sequence[ShapeLike]:
    batch, order = square_sizes(op.inputs[0])
    return [batch.concatenate([order, order]), batch.concatenate([order])]


def _gaps(values: Tensor) -> Tensor:
    """`values[j] - values[i]` at (i, j)."""
    return expand_dims(values, -2) - expand_dims(values, -1)


def _eigen_gradient(op: Operation, for_values: Tensor, for_vectors: Tensor) -> list[Tensor]:
    # Giles, "An extended collection of matrix derivative results" (2008).
    with control_dependencies([for_values, for_vectors]):
        values, vectors = op.outputs if op.attrs["compute_v"] else self_adjoint_eig(op.inputs[0])
        if op.attrs["compute_v"]:
            coupling = matrix_set_diag(reciprocal(_gaps(values)), zeros_like(values))
            inner = matrix_diag(for_values) + coupling * matmul(vectors, for_vectors, adjoint_a=True)
        else:
            inner = matrix_diag(for_values)
        full = matmul(vectors, matmul(inner, vectors, adjoint_b=True))
        lower = matrix_band_part(full + adjoint(full), -1, 0)  # the only part that is read
        return [matrix_set_diag(lower, 0.5 * matrix_diag_part(lower))]


def _require_gradient(op: Operation, spare_vectors: int) -> None:
    """Of the vectors that only fill out a basis, more than one are not determined by the matrix."""
    _, rows, columns = matrix_sizes(op.inputs[0])
    is_near_square = rows is not None and columns is not None and abs(rows - columns) <= spare_vectors
    if op.inputs[0].dtype.is_complex or (op.attrs["full_matrices"] and not is_near_square):
        raise NotImplementedError(
            f"{op.type} has no gradient for complex matrices, or with full_matrices unless square."
        )


def _qr_gradient(op: Operation, for_q: Tensor, for_r: Tensor) -> list[Tensor]:
    _require_gradient(op, 0)
    q, r = op.outputs
    if not r.shape[-2].is_compatible_with(r.shape[-1]):
        raise NotImplementedError("Qr has no gradient for a matrix with more columns than rows.")

    def skew(x: Tensor) -> Tensor:
        return x - adjoint(x)

    def over_r(x: Tensor) -> Tensor:
        return adjoint(matrix_triangular_solve(r, adjoint(x), lower=False))

    along_q = matmul(q, for_q, adjoint_a=True)
    turning = matrix_band_part(skew(along_q) + skew(matmul(r, for_r, adjoint_b=True)), -1, 0)
    return [matmul(q, for_r + over_r(turning)) + over_r(for_q - matmul(q, along_q))]


def _out_of_span(v: Tensor, for_v: Tensor) -> Tensor:
    """The transpose of the part of `for_v` that is orthogonal to the columns of `v`."""
    rows = matrix_transpose(for_v)
    return rows - matmul(matmul(rows, v), v, adjoint_b=True)


def _svd_gradient(op: Operation, for_s: Tensor, for_u: Tensor, for_v: Tensor) -> list[Tensor]:
    # Townsend, "Differentiating the singular value decomposition" (2016), for a matrix that is not tall.
    inner = matrix_diag(for_s)
    if not op.attrs["compute_uv"]:
        _, u, v = svd(op.inputs[0])
        return [matmul(u, matmul(inner, v, adjoint_b=True))]
    _require_gradient(op, 1)
    _, rows, columns = matrix_sizes(op.inputs[0])
    s, u, v = op.outputs
    is_tall = rows is not None and columns is not None and rows > columns
    if is_tall:
        rows, columns, u, v, for_u, for_v = columns, rows, v, u, for_v, for_u

    def symmetric(x: Tensor) -> Tensor:
        return x + adjoint(x)

    with control_dependencies([for_s, for_u, for_v]):
        scales, squares = matrix_diag(s), square(s)
        sizes = shape(s)
        identity = eye(sizes[-1], batch_shape=sizes[:-1], dtype=s.dtype)
        coupling = matrix_set_diag(reciprocal(_gaps(squares) + identity), zeros_like(s))
        inverse_scales = matrix_diag(reciprocal(s))
        thin, for_thin = v[..., :, :rows], for_v[..., :, :rows]
        along_u, along_v = matmul(u, for_u, adjoint_a=True), matmul(thin, for_thin, adjoint_a=True)
        turning_u, turning_v = coupling * along_u, coupling * along_v
        inner = inner + matmul(symmetric(turning_u), scales) + matmul(scales, symmetric(turning_v))
        result = matmul(u, matmul(inner, thin, adjoint_b=True))
        if rows is None or rows != columns:
            outside = _out_of_span(thin, for_thin)
            if op.attrs["full_matrices"]:
                spare, for_spare = v[..., :, rows:columns], for_v[..., :, rows:columns]
                outside -= matmul(matmul(thin, for_spare, adjoint_a=True), spare, adjoint_b=True)
            result += matmul(matmul(u, inverse_scales), outside)
        if rows is None or columns is None:  # it may be tall after all
            result += matrix_transpose(matmul(matmul(thin, inverse_scales), _out_of_span(u, for_u)))
        return [matrix_transpose(result) if is_tall else result]


define(
    "Lu",
    "input: T",
    "lu: T, p: output_idx_type",
    {"T": INEXACT, "output_idx_type": one_of(INDICES, int32)},
    shape=_lu_shapes,
)
define(
    "SelfAdjointEigV2",
    "input: T",
    "e: T, v: T",
    {"compute_v": True, "T": INEXACT},
    shape=_eigen_shapes,
    grad=_eigen_gradient,
)
define("Qr", "input: T", "q: T, r: T", {"full_matrices": False, "T": INEXACT}, shape=_factor_shapes, grad=_qr_gradient)
define(
    "Svd",
    "input: T",
    "s: T, u: T, v: T",
    {"compute_uv": True, "full_matrices": False, "T": INEXACT},
    shape=_factor_shapes,
    grad=_svd_gradient,
)


def self_adjoint_eig(tensor: Operand, name: str | None = None) -> tuple[Tensor, ...]:
    """Rising eigenvalues, and the eigenvectors as columns, each up to its sign. Reads the lower triangle."""
    return tuple(apply_op("SelfAdjointEigV2", tensor, name=name))


def self_adjoint_eigvals(tensor: Operand, name: str | None = None) -> Tensor:
    """The eigenvalues in rising order. Reads the lower triangle."""
    return apply_op("SelfAdjointEigV2", tensor, compute_v=False, name=name)[0]


class Lu(NamedTuple):
    """Both triangular factors in one matrix, and the order of the rows that they multiply to."""

    lu: Tensor
    p: Tensor


def lu(input: Operand, output_idx_type: DTypeLike = int32, name: str | None = None) -> Lu:
    """The LU decomposition of each matrix, with partial pivoting. The lower factor's diagonal of ones is left out."""
    return Lu(*apply_op("Lu", input, output_idx_type=output_idx_type, name=name))


class Qr(NamedTuple):
    """An orthonormal and an upper triangular factor."""

    q: Tensor
    r: Tensor


def qr(input: Operand, full_matrices: bool = False, name: str | None = None) -> Qr:
    """The QR decomposition of each matrix."""
    return Qr(*apply_op("Qr", input, full_matrices=full_matrices, name=name))


@overload
def svd(
    tensor: Operand, full_matrices: bool = ..., *, compute_uv: Literal[False], name: str | None = ...
) -> Tensor: ...
@overload
def svd(
    tensor: Operand, full_matrices: bool = ..., compute_uv: bool = ..., name: str | None = ...
) -> tuple[Tensor, Tensor, Tensor] | Tensor: ...
def svd(
    tensor: Operand, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor] | Tensor:
    """Falling singular values; with `compute_uv`, also the left and right vectors, each pair up to its sign."""
    s, u, v = apply_op("Svd", tensor, full_matrices=full_matrices, compute_uv=compute_uv, name=name)
    return (complex_numbers.real(s), u, v) if compute_uv else complex_numbers.real(s)
