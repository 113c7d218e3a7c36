"""Eigenvalue, QR and singular value decompositions, for batches of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import INEXACT
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.ops.array.filling import ones_like, zeros_like
from gpugraph.ops.linalg.diagonals import matrix_band_part, matrix_diag, matrix_diag_part, matrix_set_diag
from gpugraph.ops.linalg.matmul import matmul, matrix_sizes
from gpugraph.ops.linalg.solvers import adjoint, matrix_triangular_solve, square_sizes
from gpugraph.ops.math import complex_numbers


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


def _inverse_gaps(values: Tensor) -> Tensor:
    """`1 / (values[j] - values[i])` at (i, j), and zeros on the diagonal."""
    gaps = matrix_set_diag(values[..., None, :] - values[..., None], ones_like(values))
    return matrix_set_diag(1 / gaps, zeros_like(values))


def _eigen_gradient(op: Operation, for_values: Tensor, for_vectors: Tensor) -> list[Tensor]:
    values, vectors = op.outputs if op.attrs["compute_v"] else self_adjoint_eig(op.inputs[0])
    inner = matrix_diag(for_values)
    if op.attrs["compute_v"]:
        inner += _inverse_gaps(values) * matmul(vectors, for_vectors, adjoint_a=True)
    full = matmul(vectors, matmul(inner, vectors, adjoint_b=True))
    lower = matrix_band_part(full + adjoint(full), -1, 0)  # the only part that is read
    return [matrix_set_diag(lower, 0.5 * matrix_diag_part(lower))]


def _require_real_and_thin(op: Operation) -> None:
    _, rows, columns = matrix_sizes(op.inputs[0])
    if op.inputs[0].dtype.is_complex or (op.attrs["full_matrices"] and (rows is None or rows != columns)):
        raise NotImplementedError(
            f"{op.type} has no gradient for complex matrices, or with full_matrices unless square."
        )


def _qr_gradient(op: Operation, for_q: Tensor, for_r: Tensor) -> list[Tensor]:
    _require_real_and_thin(op)
    q, r = op.outputs
    if not r.shape[-2].is_compatible_with(r.shape[-1]):
        raise NotImplementedError("Qr has no gradient for a matrix with more columns than rows.")
    inner = matmul(r, for_r, adjoint_b=True) - matmul(for_q, q, adjoint_a=True)
    lower = matrix_band_part(inner, -1, 0)
    symmetric = matrix_set_diag(lower + adjoint(lower), matrix_diag_part(inner))
    return [adjoint(matrix_triangular_solve(r, adjoint(for_q + matmul(q, symmetric)), lower=False))]


def _svd_gradient(op: Operation, for_s: Tensor, for_u: Tensor, for_v: Tensor) -> list[Tensor]:
    if not op.attrs["compute_uv"]:
        _, u, v = svd(op.inputs[0])
        return [matmul(u * for_s[..., None, :], v, adjoint_b=True)]
    _require_real_and_thin(op)
    s, u, v = op.outputs
    row = s[..., None, :]
    along_u = matmul(u, for_u, adjoint_a=True)
    along_v = matmul(v, for_v, adjoint_a=True)
    turning = (along_u - adjoint(along_u)) * row + s[..., None] * (along_v - adjoint(along_v))
    left = matmul(u, matrix_diag(for_s) + _inverse_gaps(s * s) * turning) + (for_u - matmul(u, along_u)) / row
    return [matmul(left, v, adjoint_b=True) + matmul(u, (for_v - matmul(v, along_v)) / row, adjoint_b=True)]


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


class Qr(NamedTuple):
    """An orthonormal and an upper triangular factor."""

    q: Tensor
    r: Tensor


def qr(input: Operand, full_matrices: bool = False, name: str | None = None) -> Qr:
    """The QR decomposition of each matrix."""
    return Qr(*apply_op("Qr", input, full_matrices=full_matrices, name=name))


def svd(
    tensor: Operand, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor] | Tensor:
    """Falling singular values; with `compute_uv`, also the left and right vectors, each pair up to its sign."""
    s, u, v = apply_op("Svd", tensor, full_matrices=full_matrices, compute_uv=compute_uv, name=name)
    return (complex_numbers.real(s), u, v) if compute_uv else complex_numbers.real(s)
