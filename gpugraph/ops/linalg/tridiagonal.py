"""Products and linear systems with tridiagonal matrices.

The format "compact" stacks the diagonal above the main one, the main one and the one below along the axis -2. Their
last and first elements respectively lie outside the matrix, and are not read. "sequence" lists the three instead, and
"matrix" gives the whole matrices.
"""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.array.joining import concat, stack
from gpugraph.ops.linalg.diagonals import matrix_diag_part, matrix_transpose
from gpugraph.ops.linalg.matmul import matrix_sizes
from gpugraph.ops.linalg.solvers import square_sizes
from gpugraph.ops.math.complex_numbers import conj
from gpugraph.ops.math.factories import conjugated
from gpugraph.ops.math.reductions import reduce_sum

_T = {"T": {dtypes.float32, dtypes.float64, *dtypes.COMPLEX}}


def _result_shape(op: Operation) -> TensorShape:
    *packed, rhs = op.inputs
    batch, order, _ = matrix_sizes(rhs)
    for each in packed:
        own_batch, count, length = matrix_sizes(each)
        batch.merge_with(own_batch)
        merged_size(order, length)
        merged_size(count, 3 // len(packed))
    return rhs.shape


def _next_rows(x: Tensor) -> Tensor:
    """In the place of each row the one below it, and zeros for the last."""
    return concat([x[..., 1:, :], zeros_like(x[..., :1, :])], -2)


def _previous_rows(x: Tensor) -> Tensor:
    return concat([zeros_like(x[..., :1, :]), x[..., :-1, :]], -2)


def _adjoint(above: Tensor, main: Tensor, below: Tensor) -> list[Tensor]:
    """The diagonals of the adjoint. Each is a matrix of one row."""
    above, main, below = map(conjugated, (above, main, below))
    zero = zeros_like(main[..., :1])
    return [concat([below[..., 1:], zero], -1), main, concat([zero, above[..., :-1]], -1)]


def _outer_diagonals(left: Tensor, right: Tensor) -> list[Tensor]:
    """The diagonals of `left @ right.H`."""
    right = conjugated(right)
    return [reduce_sum(left * rows, -1)[..., None, :] for rows in (_next_rows(right), right, _previous_rows(right))]


def _matmul_gradients(op: Operation, grad: Tensor) -> list[Tensor]:
    above, main, below, rhs = op.inputs
    return [*_outer_diagonals(grad, rhs), make_tensor(op.type, *_adjoint(above, main, below), grad)]


def _solve_gradients(op: Operation, grad: Tensor) -> list[Tensor]:
    adjoint = concat(_adjoint(*(op.inputs[0][..., row : row + 1, :] for row in range(3))), -2)
    for_rhs = make_tensor(op.type, adjoint, grad, partial_pivoting=op.attrs["partial_pivoting"])
    return [-concat(_outer_diagonals(for_rhs, op.outputs[0]), -2), for_rhs]


define(
    "TridiagonalMatMul",
    "superdiag: T, maindiag: T, subdiag: T, rhs: T",
    "output: T",
    _T,
    shape=_result_shape,
    grad=_matmul_gradients,
)
define(
    "TridiagonalSolve",
    "diagonals: T, rhs: T",
    "output: T",
    {"partial_pivoting": True, **_T},
    shape=_result_shape,
    grad=_solve_gradients,
)


def _listed(diagonals: Operand, diagonals_format: str) -> list[Tensor]:
    """The three diagonals, at their full length."""
    if diagonals_format == "sequence":
        if not isinstance(diagonals, Sequence) or len(diagonals) != 3:
            raise ValueError("In the format 'sequence', diagonals must be a list of three tensors.")
        above, main, below = map(convert_to_tensor, diagonals)
        order = main.shape[-1].value
        is_short = [order is not None and each.shape[-1].value == order - 1 for each in (above, below)]
    elif diagonals_format == "matrix":
        matrices = convert_to_tensor(diagonals)
        square_sizes(matrices)
        above, main, below = map(matrix_diag_part, (matrices[..., :-1, 1:], matrices, matrices[..., 1:, :-1]))
        is_short = [True, True]
    elif diagonals_format == "compact":
        packed = convert_to_tensor(diagonals)
        merged_size(matrix_sizes(packed)[1], 3)
        return [packed[..., row, :] for row in range(3)]
    else:
        raise ValueError(f"diagonals_format must be 'compact', 'sequence' or 'matrix', not {diagonals_format!r}.")
    above = concat([above, zeros_like(main[..., :1])], -1) if is_short[0] else above
    below = concat([zeros_like(main[..., :1]), below], -1) if is_short[1] else below
    return [above, main, below]


def tridiagonal_matmul(
    diagonals: Operand, rhs: Operand, diagonals_format: str = "compact", name: str | None = None
) -> Tensor:
    """The product of tridiagonal matrices and the matrices `rhs`."""
    rows = [shapes.expand_dims(each, -2) for each in _listed(diagonals, diagonals_format)]
    return make_tensor("TridiagonalMatMul", *rows, rhs, name=name)


def tridiagonal_solve(
    diagonals: Operand,
    rhs: Operand,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
) -> Tensor:
    """Solves tridiagonal systems for matrices or vectors `rhs`. With `transpose_rhs`, the result is transposed too."""
    is_packed = diagonals_format == "compact"
    packed = convert_to_tensor(diagonals) if is_packed else stack(_listed(diagonals, diagonals_format), -2)
    rhs = convert_to_tensor(rhs, dtype_hint=packed.dtype)
    has_vectors = rhs.shape.rank is not None and rhs.shape.rank + 1 == packed.shape.rank
    if transpose_rhs and not has_vectors:
        rhs = matrix_transpose(rhs, conjugate=conjugate_rhs)
    elif conjugate_rhs:
        rhs = conj(rhs)
    rhs = shapes.expand_dims(rhs, -1) if has_vectors else rhs
    solution = make_tensor("TridiagonalSolve", packed, rhs, partial_pivoting=partial_pivoting, name=name)
    if has_vectors:
        return shapes.squeeze(solution, -1)
    return matrix_transpose(solution) if transpose_rhs else solution
