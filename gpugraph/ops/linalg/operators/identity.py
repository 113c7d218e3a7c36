"""Operators that hold no elements: the identity, its multiples, and zero."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import broadcast_shapes
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.diagonals import (
    matrix_diag_part,
    matrix_set_diag,
)
from gpugraph.ops.linalg.operators.base import (
    Hint,
    KnownEigenvalues,
    maybe_adjoint,
    parameter,
    settled,
)
from gpugraph.ops.math import arithmetic, complex_numbers, elementary, reductions
from gpugraph.ops.math.casts import cast


class _Sizes:
    """An argument that gives one size (rank 0) or a batch shape (rank 1), checked as early as it can be."""

    def __init__(self, value: Operand, name: str, rank: int, checks_in_run: bool, node_name: str = "") -> None:
        is_empty = isinstance(value, list | tuple) and not value
        self.tensor = convert_to_tensor(value, dtypes.int32 if is_empty else None, node_name or name)
        if not self.tensor.dtype.is_integer:
            raise TypeError(f"{name} must be of an integer type, not {self.tensor.dtype.name}.")
        known = constant_value(self.tensor)
        wanted = f"{name} must be a {rank}-D tensor of non-negative sizes"
        if known is not None and (known.ndim != rank or (known < 0).any()):
            raise ValueError(f"{wanted}, but is {known}.")
        self.known = None if known is None else known.tolist()
        if checks_in_run:
            checks = [
                assertions.assert_rank(self.tensor, rank, message=wanted),
                assertions.assert_non_negative(self.tensor, message=wanted),
            ]
            self.tensor = with_dependencies(checks, self.tensor)


class _FromSizes(KnownEigenvalues):
    """An operator whose shape is given outright."""

    def _set_sizes(self, rows: Operand, columns: Operand | None, batch: Operand | None, checks_in_run: bool) -> None:
        self._checks_in_run = checks_in_run
        self._num_rows = _Sizes(rows, "num_rows", 0, checks_in_run)
        self._num_columns = self._num_rows if columns is None else _Sizes(columns, "num_columns", 0, checks_in_run)
        self._batch = None if batch is None else _Sizes(batch, "batch_shape", 1, checks_in_run, "batch_shape_arg")

    def _shape(self) -> TensorShape:
        batch = TensorShape([] if self._batch is None else self._batch.known)
        return batch.concatenate([self._num_rows.known, self._num_columns.known])

    def _shape_tensor(self) -> Tensor:
        sides = joining.stack([self._num_rows.tensor, self._num_columns.tensor])
        return sides if self._batch is None else joining.concat([self._batch.tensor, sides], 0)

    def _fitting(self, x: Tensor, adjoint: bool, adjoint_arg: bool) -> Tensor:
        """The right-hand factor of a product. Nothing else would notice that it has the wrong number of rows."""
        x = maybe_adjoint(x, adjoint_arg)
        if not self._checks_in_run:
            return x
        wanted = self.range_dimension_tensor() if adjoint else self.domain_dimension_tensor()
        check = assertions.assert_equal(shapes.shape(x)[-2], wanted, message="Dimensions are not compatible.")
        return with_dependencies([check], x)

    def _broadcast(self, x: Tensor) -> Tensor:
        """`x` with the batch axes that a product with the operator has."""
        if self._batch is None:
            return x
        if not self.batch_shape.is_fully_defined():
            return x + filling.zeros(joining.concat([self.batch_shape_tensor(), [1, 1]], 0), self.dtype)
        shape = self.batch_shape.concatenate([1, 1])
        is_enough = x.shape.is_fully_defined() and broadcast_shapes(x.shape, shape) == x.shape
        return x if is_enough else x + filling.zeros(shape, self.dtype)

    def _diagonal_length(self) -> Length:
        if self.shape.is_fully_defined():
            return min(self.shape[-2:].as_list())
        return reductions.reduce_min(self.shape_tensor()[-2:])

    def _diagonal_shape(self) -> Operand:
        if self.shape.is_fully_defined():
            return [*self.batch_shape.as_list(), self._diagonal_length()]
        return joining.concat([self.batch_shape_tensor(), [self._diagonal_length()]], 0)

    def _ones_trace(self, scale: Callable[[Length], Length] = lambda length: length) -> Tensor:
        ones = filling.ones(self._batch_sizes(), self.dtype)
        order = self.domain_dimension.value
        return scale(cast(self._diagonal_length(), self.dtype) if order is None else order) * ones


class LinearOperatorIdentity(_FromSizes):
    """Identity matrices. `assert_proper_shapes` checks, in each run, the sizes that were not known before."""

    def __init__(
        self,
        num_rows: Operand,
        batch_shape: Operand | None = None,
        dtype: DTypeLike | None = None,
        is_non_singular: Hint = True,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = True,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorIdentity",
    ) -> None:
        if not (is_non_singular and is_self_adjoint and is_positive_definite and is_square):
            raise ValueError("The identity is always non-singular, self-adjoint, positive-definite and square.")
        super().__init__(dtype or dtypes.float32, None, True, True, True, True, name)
        with name_scope(name):
            self._set_sizes(num_rows, None, batch_shape, assert_proper_shapes)

    def _eigenvalues(self) -> TensorLike:
        return constant(1, self.dtype)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._broadcast(self._fitting(x, adjoint, adjoint_arg))

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._matmul(rhs, adjoint, adjoint_arg)

    def _determinant(self) -> Tensor:
        return filling.ones(self.batch_shape_tensor(), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return filling.zeros(self.batch_shape_tensor(), self.dtype)

    def _diag_part(self) -> Tensor:
        return filling.ones(self._diagonal_shape(), self.dtype)

    def _trace(self) -> Tensor:
        return self._ones_trace()

    def add_to_tensor(self, mat: Operand, name: str = "add_to_tensor") -> Tensor:
        """`mat` with 1 added to its diagonals."""
        with self._name_scope(name):
            mat = convert_to_tensor(mat, name="mat")
            return matrix_set_diag(mat, 1 + matrix_diag_part(mat))


class LinearOperatorScaledIdentity(_FromSizes):
    """An identity matrix times each element of `multiplier`, whose shape is the batch shape."""

    def __init__(
        self,
        num_rows: Operand,
        multiplier: Operand,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorScaledIdentity",
    ) -> None:
        is_square = settled("is_square", is_square, True, "a multiple of the identity is square")
        with name_scope(name, values=[multiplier, num_rows]):
            self._multiplier = parameter(multiplier, "multiplier")
            if not self._multiplier.dtype.is_complex:
                is_self_adjoint = settled("is_self_adjoint", is_self_adjoint, True, "the multiplier is real")
            super().__init__(
                self._multiplier.dtype, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
            )
            self._set_sizes(num_rows, None, None, assert_proper_shapes)
            self._order = cast(self._num_rows.tensor, self.dtype)
            self._real_order = cast(self._num_rows.tensor, self.dtype.real_dtype)

    @property
    def multiplier(self) -> TensorLike:
        return self._multiplier

    def _shape(self) -> TensorShape:
        return self._multiplier.shape.concatenate(super()._shape())

    def _shape_tensor(self) -> Tensor:
        sides = super()._shape_tensor()
        return joining.concat([shapes.shape(self._multiplier), sides], 0)

    def _eigenvalues(self) -> TensorLike:
        return self._multiplier

    def _scales(self, adjoint: bool) -> Tensor:
        scales = shapes.expand_dims(shapes.expand_dims(self._multiplier, -1), -1)
        return complex_numbers.conj(scales) if adjoint else scales

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._fitting(x, adjoint, adjoint_arg) * self._scales(adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._fitting(rhs, adjoint, adjoint_arg) / self._scales(adjoint)

    def _determinant(self) -> Tensor:
        return self._multiplier**self._order

    def _log_abs_determinant(self) -> Tensor:
        return self._real_order * elementary.log(arithmetic.abs(self._multiplier))

    def _diag_part(self) -> Tensor:
        return filling.ones(self._diagonal_shape(), self.dtype) * self._multiplier[..., None]

    def _trace(self) -> Tensor:
        return self._ones_trace(lambda length: self._multiplier * length)

    def add_to_tensor(self, mat: Operand, name: str = "add_to_tensor") -> Tensor:
        """`mat` with the multiplier added to its diagonals."""
        with self._name_scope(name):
            scales = shapes.expand_dims(self._multiplier, -1)
            mat = convert_to_tensor(mat, name="mat")
            return matrix_set_diag(mat, scales + matrix_diag_part(mat))


class LinearOperatorZeros(_FromSizes):
    """Matrices of zeros, which are square unless `num_columns` says otherwise."""

    def __init__(
        self,
        num_rows: Operand,
        num_columns: Operand | None = None,
        batch_shape: Operand | None = None,
        dtype: DTypeLike | None = None,
        is_non_singular: Hint = False,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = False,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorZeros",
    ) -> None:
        if is_non_singular or is_positive_definite or (is_square and not is_self_adjoint):
            raise ValueError(
                "An operator of zeros is singular, so not positive definite. If square, it is self-adjoint."
            )
        super().__init__(
            dtype or dtypes.float32, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )
        with name_scope(name):
            self._set_sizes(num_rows, num_columns, batch_shape, assert_proper_shapes)
        rows, columns = self._num_rows.known, self._num_columns.known
        if is_square and None not in (rows, columns) and rows != columns:
            raise ValueError(f"is_square cannot be True for {rows} rows and {columns} columns.")

    def _eigenvalues(self) -> TensorLike:
        return constant(0, self.dtype)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        x = self._fitting(x, adjoint, adjoint_arg)
        rows = self._num_columns if adjoint else self._num_rows
        shape = shapes.shape(x)
        with control_dependencies([x] if self._checks_in_run else []):
            zeros = filling.zeros(joining.concat([shape[:-2], [rows.tensor, shape[-1]]], 0), self.dtype)
        zeros.set_shape(x.shape[:-2].concatenate([rows.known, x.shape[-1]]))
        return self._broadcast(zeros)

    def _determinant(self) -> Tensor:
        return filling.zeros(self._batch_sizes(), self.dtype)

    def _trace(self) -> Tensor:
        return filling.zeros(self._batch_sizes(), self.dtype)

    def _diag_part(self) -> Tensor:
        return filling.zeros(self._diagonal_shape(), self.dtype)

    def add_to_tensor(self, mat: Operand, name: str = "add_to_tensor") -> Tensor:
        """`mat`, broadcast to the operator's batch shape."""
        with self._name_scope(name):
            return self._broadcast(convert_to_tensor(mat, name="mat"))
