"""Operators that one vector describes: diagonal matrices and reflections."""

from __future__ import annotations

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.linalg.diagonals import (
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
)
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.operators.base import (
    Hint,
    KnownEigenvalues,
    maybe_adjoint,
    parameter,
    settled,
)
from gpugraph.ops.math import arithmetic, complex_numbers, elementary, reductions
from gpugraph.ops.math.casts import cast


def square_shape(vectors: TensorLike) -> TensorShape:
    """The static shape of square matrices that each of the vectors would fit as a row."""
    return vectors.shape.concatenate(vectors.shape[-1:])


def square_shape_tensor(vectors: TensorLike) -> Tensor:
    """`square_shape`, as a vector."""
    shape = shapes.shape(vectors)
    return joining.concat([shape, [shape[-1]]], 0)


def log_abs_product(factors: Operand, dtype: DType) -> Tensor:
    """The logarithm of the size of the product along the last axis."""
    return cast(reductions.reduce_sum(elementary.log(arithmetic.abs(factors)), [-1]), dtype)


class LinearOperatorDiag(KnownEigenvalues):
    """Square matrices with the vectors `diag` on their diagonals."""

    def __init__(
        self,
        diag: Operand,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        with name_scope(name, values=[diag]):
            self._diag = parameter(diag, "diag", 1)
        if not self._diag.dtype.is_complex:
            is_self_adjoint = settled("is_self_adjoint", is_self_adjoint, True, "the diagonal is real")
        is_square = settled("is_square", is_square, True, "diagonal operators are square")
        super().__init__(
            self._diag.dtype, [self._diag], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    @property
    def diag(self) -> TensorLike:
        return self._diag

    def _shape(self) -> TensorShape:
        return square_shape(self._diag)

    def _shape_tensor(self) -> Tensor:
        return square_shape_tensor(self._diag)

    def _eigenvalues(self) -> TensorLike:
        return self._diag

    def _scales(self, adjoint: bool) -> TensorLike:
        return complex_numbers.conj(self._diag) if adjoint else self._diag

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        scales = self._scales(adjoint)
        x = maybe_adjoint(x, adjoint_arg)
        return shapes.expand_dims(scales, -1) * x

    def _matvec(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return self._scales(adjoint) * x

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        scales = self._scales(adjoint)
        return maybe_adjoint(rhs, adjoint_arg) * shapes.expand_dims(1.0 / scales, -1)

    def _determinant(self) -> Tensor:
        return reductions.reduce_prod(self._diag, [-1])

    def _log_abs_determinant(self) -> Tensor:
        return log_abs_product(self._diag, self.dtype)

    def _to_dense(self) -> Tensor:
        return matrix_diag(self._diag)

    def _diag_part(self) -> Tensor:
        return convert_to_tensor(self._diag)

    def _add_to_tensor(self, x: Tensor) -> Tensor:
        return matrix_set_diag(x, self._diag + matrix_diag_part(x))


class LinearOperatorHouseholder(KnownEigenvalues):
    """Reflections in the hyperplanes that are orthogonal to the vectors `reflection_axis`."""

    def __init__(
        self,
        reflection_axis: Operand,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorHouseholder",
    ) -> None:
        with name_scope(name, values=[reflection_axis]):
            self._axis = parameter(reflection_axis, "reflection_axis", 1)
        is_self_adjoint = settled("is_self_adjoint", is_self_adjoint, True, "a reflection is its own adjoint")
        is_positive_definite = settled("is_positive_definite", is_positive_definite, False, "an eigenvalue is -1")
        super().__init__(
            self._axis.dtype, [self._axis], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    @property
    def reflection_axis(self) -> TensorLike:
        return self._axis

    def _shape(self) -> TensorShape:
        return square_shape(self._axis)

    def _shape_tensor(self) -> Tensor:
        return square_shape_tensor(self._axis)

    def _eigenvalues(self) -> TensorLike:
        return constant([-1, 1], self.dtype)

    def _unit_axis(self) -> Tensor:
        squares = self._axis * complex_numbers.conj(self._axis)
        return self._axis / elementary.sqrt(reductions.reduce_sum(squares, -1, keepdims=True))

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        x = maybe_adjoint(x, adjoint_arg)
        column = shapes.expand_dims(self._unit_axis(), -1)
        return x - 2 * column * matmul(column, x, adjoint_a=True)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._matmul(rhs, adjoint, adjoint_arg)

    def _determinant(self) -> Tensor:
        return -filling.ones(self.batch_shape_tensor(), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return filling.zeros(self.batch_shape_tensor(), self.dtype)

    def _diag_part(self) -> Tensor:
        unit = self._unit_axis()
        return 1 - 2 * unit * complex_numbers.conj(unit)
