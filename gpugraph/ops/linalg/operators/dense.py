"""Operators that hold their matrices."""

from __future__ import annotations

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.linalg.diagonals import (
    matrix_band_part,
    matrix_diag_part,
)
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.operators import broadcasting
from gpugraph.ops.linalg.operators.base import (
    Hint,
    LinearOperator,
    assert_nonzero,
    inexact,
    maybe_adjoint,
    parameter,
    settled,
)
from gpugraph.ops.linalg.operators.diagonal import log_abs_product
from gpugraph.ops.math import reductions


class LinearOperatorFullMatrix(LinearOperator):
    """Any batch of matrices."""

    def __init__(
        self,
        matrix: Operand,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        with name_scope(name, values=[matrix]):
            self._matrix = inexact(parameter(matrix, "matrix", 2), "matrix")
        super().__init__(
            self._matrix.dtype, [self._matrix], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _shape(self) -> TensorShape:
        return self._matrix.shape

    def _shape_tensor(self) -> Tensor:
        return shapes.shape(self._matrix)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return matmul(self._matrix, x, adjoint_a=adjoint, adjoint_b=adjoint_arg)

    def _to_dense(self) -> Tensor:
        return convert_to_tensor(self._matrix)


class LinearOperatorLowerTriangular(LinearOperator):
    """The lower triangles of the square matrices `tril`, whose other elements are not read."""

    def __init__(
        self,
        tril: Operand,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        is_square = settled("is_square", is_square, True, "triangular operators are square")
        with name_scope(name, values=[tril]):
            self._tril = parameter(tril, "tril", 2)
        super().__init__(
            self._tril.dtype, [self._tril], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _shape(self) -> TensorShape:
        return self._tril.shape

    def _shape_tensor(self) -> Tensor:
        return shapes.shape(self._tril)

    def _to_dense(self) -> Tensor:
        return matrix_band_part(self._tril, -1, 0)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return matmul(self._to_dense(), x, adjoint_a=adjoint, adjoint_b=adjoint_arg)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        rhs = maybe_adjoint(rhs, adjoint_arg)
        return broadcasting.matrix_triangular_solve_with_broadcast(self._to_dense(), rhs, adjoint=adjoint)

    def _determinant(self) -> Tensor:
        return reductions.reduce_prod(matrix_diag_part(self._tril), [-1])

    def _log_abs_determinant(self) -> Tensor:
        return log_abs_product(matrix_diag_part(self._tril), self.dtype.real_dtype)

    def _assert_non_singular(self) -> Operation:
        return assert_nonzero(matrix_diag_part(self._tril), "Singular operator: its diagonal has a zero.")
