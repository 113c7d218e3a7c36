"""An operator plus a matrix of low rank."""

from __future__ import annotations

from functools import reduce

from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shapes
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.linalg import solvers
from gpugraph.ops.linalg.diagonals import (
    matrix_diag_part,
)
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.operators import broadcasting
from gpugraph.ops.linalg.operators.base import (
    Hint,
    LinearOperator,
    parameter,
    settled,
)
from gpugraph.ops.linalg.operators.diagonal import LinearOperatorDiag
from gpugraph.ops.linalg.operators.identity import LinearOperatorIdentity
from gpugraph.ops.math import arithmetic, elementary, reductions
from gpugraph.ops.math.casts import cast


class LinearOperatorLowRankUpdate(LinearOperator):
    """`base_operator + u @ diag(diag_update) @ v.H`, where `v` is `u` and the diagonal is ones unless given.

    It is solved by the Woodbury identity, and its determinant follows from the matrix determinant lemma.
    """

    def __init__(
        self,
        base_operator: LinearOperator,
        u: Operand,
        diag_update: Operand | None = None,
        v: Operand | None = None,
        is_diag_update_positive: Hint = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowRankUpdate",
    ) -> None:
        dtype = base_operator.dtype
        if diag_update is None:
            reason = "without diag_update, the diagonal is ones"
            is_diag_update_positive = settled("is_diag_update_positive", is_diag_update_positive, True, reason)
        if base_operator.is_self_adjoint and v is None and not dtype.is_complex:
            is_self_adjoint = settled("is_self_adjoint", is_self_adjoint, True, "both terms are self-adjoint")
        self._uses_cholesky = bool(base_operator._can_use_cholesky() and v is None and is_diag_update_positive)
        if self._uses_cholesky:
            reason = "a positive semidefinite matrix is added to a positive definite one"
            is_self_adjoint = settled("is_self_adjoint", is_self_adjoint, True, reason)
            is_positive_definite = settled("is_positive_definite", is_positive_definite, True, reason)
        self._base_operator = base_operator
        self._is_diag_update_positive = is_diag_update_positive
        with name_scope(name, values=[u, diag_update, v]):
            self._u = parameter(u, "u", 2, dtype)
            self._v = self._u if v is None else parameter(v, "v", 2, dtype)
            self._diag_update = None if diag_update is None else parameter(diag_update, "diag_update", 1, dtype)
            self._diag_operator: LinearOperator
            if self._diag_update is None:
                rank: Length = self._u.shape[-1].value or shapes.shape(self._u)[-1]
                self._diag_operator = LinearOperatorIdentity(rank, dtype=dtype)
            else:
                self._diag_operator = LinearOperatorDiag(
                    self._diag_update, is_positive_definite=is_diag_update_positive
                )
        own = [each for each in (self._u, self._diag_update, self._v) if each is not None]
        super().__init__(
            dtype,
            base_operator.graph_parents + own,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        base_operator.range_dimension.assert_is_compatible_with(self._u.shape[-2])
        base_operator.domain_dimension.assert_is_compatible_with(self._v.shape[-2])
        self._diag_operator.domain_dimension.assert_is_compatible_with(self._u.shape[-1].merge_with(self._v.shape[-1]))
        self._shape()  # the batch shapes must broadcast

    @property
    def base_operator(self) -> LinearOperator:
        return self._base_operator

    @property
    def u(self) -> TensorLike:
        return self._u

    @property
    def v(self) -> TensorLike:
        return self._v

    @property
    def diag_update(self) -> TensorLike | None:
        return self._diag_update

    @property
    def diag_operator(self) -> LinearOperator:
        return self._diag_operator

    @property
    def is_diag_update_positive(self) -> Hint:
        return self._is_diag_update_positive

    def _shape(self) -> TensorShape:
        parts = (self._base_operator, self._diag_operator, self._u, self._v)
        batch = reduce(broadcast_shapes, (each.shape[:-2] for each in parts))
        return batch.concatenate(self._base_operator.shape[-2:])

    def _shape_tensor(self) -> Tensor:
        base = self._base_operator.shape_tensor()
        parts = (base, self._diag_operator.shape_tensor(), shapes.shape(self._u), shapes.shape(self._v))
        return joining.concat([reduce(shapes.broadcast_dynamic_shape, (each[:-2] for each in parts)), base[-2:]], 0)

    def _sides(self, adjoint: bool) -> tuple[TensorLike, TensorLike]:
        return (self._v, self._u) if adjoint else (self._u, self._v)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        left, right = self._sides(adjoint)
        base = self._base_operator.matmul(x, adjoint, adjoint_arg)
        projected = matmul(right, x, adjoint_a=True, adjoint_b=adjoint_arg)
        return base + matmul(left, self._diag_operator.matmul(projected, adjoint))

    def _capacitance(self) -> Tensor:
        """`inverse(D) + v.H @ inverse(base) @ u`, which has the order of the update's rank."""
        inner = matmul(self._v, self._base_operator.solve(self._u), adjoint_a=True)
        inverse = self._diag_operator.inverse()
        if not inverse.batch_shape.is_compatible_with([]) and inverse.batch_shape != inner.shape[:-2]:
            return inner + inverse.to_dense()  # only this broadcasts the inner matrix
        return inverse.add_to_tensor(inner)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        if self._base_operator.is_non_singular is False:
            raise ValueError("This operator is solved through its base operator, which is singular.")
        left, right = self._sides(adjoint)
        base = self._base_operator.solve(rhs, adjoint, adjoint_arg)
        projected = matmul(right, base, adjoint_a=True)
        if self._uses_cholesky:
            weights = broadcasting.cholesky_solve_with_broadcast(solvers.cholesky(self._capacitance()), projected)
        else:
            weights = broadcasting.matrix_solve_with_broadcast(self._capacitance(), projected, adjoint)
        return base - self._base_operator.solve(matmul(left, weights), adjoint)

    def _determinant(self) -> Tensor:
        if self._can_use_cholesky():
            return elementary.exp(self.log_abs_determinant())
        inner = solvers.matrix_determinant(self._capacitance())
        diagonal, base = self._diag_operator.determinant(), self._base_operator.determinant()
        return inner * diagonal * base

    def _log_abs_determinant(self) -> Tensor:
        diagonal, base = self._diag_operator.log_abs_determinant(), self._base_operator.log_abs_determinant()
        if self._uses_cholesky:
            pivots = matrix_diag_part(solvers.cholesky(self._capacitance()))
            inner = 2 * reductions.reduce_sum(elementary.log(pivots), [-1])
        else:
            inner = elementary.log(arithmetic.abs(solvers.matrix_determinant(self._capacitance())))
        return cast(inner, self.dtype) + diagonal + cast(base, self.dtype)
