"""The interface of linear operators, with defaults that go through the dense matrix."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import TypeAlias, overload

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor, is_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.module import Module
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import Dimension, TensorShape
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg import solvers
from gpugraph.ops.linalg.decompositions import svd
from gpugraph.ops.linalg.diagonals import eye, matrix_diag_part
from gpugraph.ops.linalg.operators import broadcasting
from gpugraph.ops.math import arithmetic, complex_numbers, elementary, reductions
from gpugraph.ops.math.casts import cast

# What the maker of an operator promises about it, unchecked. None promises nothing.
Hint: TypeAlias = bool | None


def parameter(value: Operand, name: str, least_rank: int = 0, dtype: DType | None = None) -> TensorLike:
    """An operator's argument as a tensor. A variable stays one, so that each use reads it and `variables` has it."""
    result = value if isinstance(value, TensorLike) else convert_to_tensor(value, dtype, name)
    if result.shape.rank is not None and result.shape.rank < least_rank:
        raise ValueError(f"'{name}' must have at least {least_rank} dimensions, but has shape {result.shape}.")
    if dtype is not None and result.dtype.base_dtype is not dtype.base_dtype:
        raise TypeError(f"'{name}' must have dtype {dtype.base_dtype.name}, not {result.dtype.base_dtype.name}.")
    return result


def inexact(value: TensorLike, name: str) -> TensorLike:
    """`value`, which must hold floats or complex numbers."""
    if value.dtype.base_dtype not in dtypes.INEXACT:
        raise TypeError(f"'{name}' must have a floating or complex dtype, not {value.dtype.name}.")
    return value


def settled(name: str, hint: Hint, fact: Hint, reason: str) -> Hint:
    """A hint, given what is known for `reason`. They must not disagree."""
    if fact is None:
        return hint
    if hint is not None and bool(hint) != fact:
        raise ValueError(f"{name} cannot be {hint}: {reason}.")
    return fact


def maybe_adjoint(x: Tensor, is_wanted: bool) -> Tensor:
    """The conjugate transpose of `x` if it is wanted, or else `x`."""
    return solvers.adjoint(x) if is_wanted else x


def assert_nonzero(values: Operand, message: str) -> Operation:
    """An op that fails the run if any of the real or complex `values` is zero."""
    return assertions.assert_positive(arithmetic.abs(values), message=message)


def assert_real(values: TensorLike, message: str) -> Operation:
    """An op that fails the run if any of `values` has an imaginary part."""
    return assertions.assert_non_positive(arithmetic.abs(complex_numbers.imag(values)), message=message)


def _algebra() -> ModuleType:
    from gpugraph.ops.linalg.operators import algebra  # it builds subclasses

    return algebra


class LinearOperator(Module, abc.ABC):
    """A batch of matrices of shape `batch_shape + [range_dimension, domain_dimension]`, known by how it acts.

    A subclass defines `_shape`, `_shape_tensor` and `_matmul`. It may replace the other methods that begin with an
    underscore, each of which does the work of the public one of that name.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        graph_parents: Iterable[TensorLike] | None = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        if is_positive_definite:
            reason = "being positive definite rules out being singular"
            is_non_singular = settled("is_non_singular", is_non_singular, True, reason)
        if is_non_singular or is_self_adjoint:
            is_square = settled(
                "is_square", is_square, True, "only a square matrix can be non-singular or self-adjoint"
            )
        self._graph_parents = list(graph_parents or ())
        for index, parent in enumerate(self._graph_parents):
            if not is_tensor(parent):
                raise ValueError(f"graph_parents[{index}] is not a Tensor: {parent!r}")
        self._dtype = dtype if dtype is None else as_dtype(dtype).base_dtype
        self._is_non_singular = is_non_singular
        self._is_self_adjoint = is_self_adjoint
        self._is_positive_definite = is_positive_definite
        self._is_square = is_square
        self._name = name or type(self).__name__
        self._scope_name = self._name.rstrip("/") + "/"

    def _name_scope(self, name: str | None = None) -> name_scope:
        return name_scope(self.name if name is None else f"{self.name}/{name}")

    # What is known of it.

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def graph_parents(self) -> list[TensorLike]:
        """The tensors that it was made from."""
        return self._graph_parents

    @property
    def is_non_singular(self) -> Hint:
        return self._is_non_singular

    @property
    def is_self_adjoint(self) -> Hint:
        return self._is_self_adjoint

    @property
    def is_positive_definite(self) -> Hint:
        """Whether `x^H A x` has a positive real part for every nonzero `x`. That does not make it self-adjoint."""
        return self._is_positive_definite

    @property
    def is_square(self) -> Hint:
        rows, columns = self.range_dimension.value, self.domain_dimension.value
        if rows is None or columns is None:
            return self._is_square
        if rows == columns:
            return settled("is_square", self._is_square, True, f"the operator has shape {self.shape}")
        return False if self._is_square is None else self._is_square

    # Its shape.

    @abc.abstractmethod
    def _shape(self) -> TensorShape: ...

    def _shape_tensor(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no static shape, so it must define _shape_tensor.")

    @property
    def shape(self) -> TensorShape:
        return self._shape()

    @property
    def batch_shape(self) -> TensorShape:
        return self.shape[:-2]

    @property
    def tensor_rank(self) -> int | None:
        """The number of axes, those of the batch included."""
        return self.shape.rank

    @property
    def domain_dimension(self) -> Dimension:
        """The number of columns."""
        return self.shape[-1]

    @property
    def range_dimension(self) -> Dimension:
        """The number of rows."""
        return self.shape[-2]

    def shape_tensor(self, name: str = "shape_tensor") -> Tensor:
        """The shape, as a vector."""
        with self._name_scope(name):
            if self.shape.is_fully_defined():
                return convert_to_tensor(self.shape.as_list(), dtypes.int32)
            return self._shape_tensor()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        """The shape without its last two sizes, as a vector."""
        with self._name_scope(name):
            if self.batch_shape.is_fully_defined():
                return convert_to_tensor(self.batch_shape.as_list(), dtypes.int32, "batch_shape")
            return self.shape_tensor()[:-2]

    def _measured(self, name: str, known: int | None, measure: Callable[[Tensor], Tensor]) -> Tensor:
        with self._name_scope(name):
            return measure(self.shape_tensor()) if known is None else convert_to_tensor(known)

    def tensor_rank_tensor(self, name: str = "tensor_rank_tensor") -> Tensor:
        """The number of axes, as a scalar."""
        return self._measured(name, self.tensor_rank, shapes.size)

    def domain_dimension_tensor(self, name: str = "domain_dimension_tensor") -> Tensor:
        """The number of columns, as a scalar."""
        return self._measured(name, self.domain_dimension.value, lambda shape: shape[-1])

    def range_dimension_tensor(self, name: str = "range_dimension_tensor") -> Tensor:
        """The number of rows, as a scalar."""
        return self._measured(name, self.range_dimension.value, lambda shape: shape[-2])

    def _batch_sizes(self) -> Tensor | list[int]:
        return self.batch_shape.as_list() if self.batch_shape.is_fully_defined() else self.batch_shape_tensor()

    def _columns(self) -> Length:
        known = self.domain_dimension.value
        return self.domain_dimension_tensor() if known is None else known

    def _rows(self) -> Length:
        known = self.range_dimension.value
        return self.range_dimension_tensor() if known is None else known

    # Products and solutions.

    def _check_input_dtype(self, arg: Tensor) -> None:
        if arg.dtype.base_dtype is not self.dtype:
            raise TypeError(f"{self.name} takes tensors of dtype {self.dtype.name}, not {arg.dtype.name}: {arg}")

    def _operand(self, value: Operand, name: str, axis: int, own_axis: int) -> Tensor:
        x = convert_to_tensor(value, name=name)
        self._check_input_dtype(x)
        self.shape[own_axis].assert_is_compatible_with(x.shape[axis])
        return x

    def _can_use_cholesky(self) -> bool:
        return bool(self.is_self_adjoint and self.is_positive_definite)

    @abc.abstractmethod
    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor: ...

    @overload
    def matmul(
        self, x: LinearOperator, adjoint: bool = ..., adjoint_arg: bool = ..., name: str = ...
    ) -> LinearOperator: ...
    @overload
    def matmul(self, x: Operand, adjoint: bool = ..., adjoint_arg: bool = ..., name: str = ...) -> Tensor: ...
    def matmul(
        self, x: Operand | LinearOperator, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul"
    ) -> Tensor | LinearOperator:
        """`A @ x`, with the adjoint of `A` or of `x` if asked. With an operator for `x`, the result is one too."""
        if isinstance(x, LinearOperator):
            left, right = self.H if adjoint else self, x.H if adjoint_arg else x
            left.domain_dimension.assert_is_compatible_with(right.range_dimension)
            with self._name_scope(name), name_scope("Matmul"):
                return _algebra().product(left, right)
        with self._name_scope(name):
            x = self._operand(x, "x", -1 if adjoint_arg else -2, -2 if adjoint else -1)
            return self._matmul(x, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def _matvec(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return shapes.squeeze(self.matmul(shapes.expand_dims(x, -1), adjoint=adjoint), -1)

    def matvec(self, x: Operand, adjoint: bool = False, name: str = "matvec") -> Tensor:
        """`matmul` for a batch of vectors."""
        with self._name_scope(name):
            return self._matvec(self._operand(x, "x", -1, -2 if adjoint else -1), adjoint=adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        rhs = maybe_adjoint(rhs, adjoint_arg)
        if self._can_use_cholesky():
            return broadcasting.cholesky_solve_with_broadcast(solvers.cholesky(self.to_dense()), rhs)
        return broadcasting.matrix_solve_with_broadcast(self.to_dense(), rhs, adjoint)

    @overload
    def solve(
        self, rhs: LinearOperator, adjoint: bool = ..., adjoint_arg: bool = ..., name: str = ...
    ) -> LinearOperator: ...
    @overload
    def solve(self, rhs: Operand, adjoint: bool = ..., adjoint_arg: bool = ..., name: str = ...) -> Tensor: ...
    def solve(
        self, rhs: Operand | LinearOperator, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve"
    ) -> Tensor | LinearOperator:
        """The `x` for which `A @ x` is `rhs`, with adjoints and operators as in `matmul`."""
        if self.is_non_singular is False or self.is_square is False:
            raise NotImplementedError(f"{self.name} has no exact solutions, since it is singular or not square.")
        if isinstance(rhs, LinearOperator):
            left, right = self.H if adjoint else self, rhs.H if adjoint_arg else rhs
            left.range_dimension.assert_is_compatible_with(right.range_dimension)
            with self._name_scope(name), name_scope("Solve"):
                return _algebra().solution(left, right)
        with self._name_scope(name):
            rhs = self._operand(rhs, "rhs", -1 if adjoint_arg else -2, -1 if adjoint else -2)
            return self._solve(rhs, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def _solvevec(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return shapes.squeeze(self.solve(shapes.expand_dims(rhs, -1), adjoint=adjoint), -1)

    def solvevec(self, rhs: Operand, adjoint: bool = False, name: str = "solve") -> Tensor:
        """`solve` for a batch of vectors."""
        with self._name_scope(name):
            return self._solvevec(self._operand(rhs, "rhs", -1, -1 if adjoint else -2), adjoint=adjoint)

    # Operators that follow from it.

    def adjoint(self, name: str = "adjoint") -> LinearOperator:
        """The conjugate transpose."""
        if self.is_self_adjoint:
            return self
        with self._name_scope(name), name_scope("Adjoint"):
            return _algebra().adjoint(self)

    @property
    def H(self) -> LinearOperator:
        """The conjugate transpose."""
        return self.adjoint()

    def inverse(self, name: str = "inverse") -> LinearOperator:
        """The inverse."""
        if self.is_non_singular is False or self.is_square is False:
            raise ValueError(f"{self.name} has no inverse, since it is singular or not square.")
        with self._name_scope(name), name_scope("Inverse"):
            return _algebra().inverse(self)

    def cholesky(self, name: str = "cholesky") -> LinearOperator:
        """The lower triangular `L` for which `A` is `L @ L.H`."""
        if not self._can_use_cholesky():
            raise ValueError("Only an operator made with is_self_adjoint and is_positive_definite has this factor.")
        with self._name_scope(name), name_scope("Cholesky"):
            return _algebra().cholesky(self)

    # Its elements and determinant.

    def _require_square(self) -> None:
        if self.is_square is False:
            raise NotImplementedError(f"{self.name} has no determinant, since it is not square.")

    def _determinant(self) -> Tensor:
        if self._can_use_cholesky():
            return elementary.exp(self.log_abs_determinant())
        return solvers.matrix_determinant(self.to_dense())

    def determinant(self, name: str = "det") -> Tensor:
        """The determinant of each matrix."""
        self._require_square()
        with self._name_scope(name):
            return self._determinant()

    def _log_abs_determinant(self) -> Tensor:
        if self._can_use_cholesky():
            return 2 * reductions.reduce_sum(elementary.log(matrix_diag_part(solvers.cholesky(self.to_dense()))), [-1])
        return solvers.slogdet(self.to_dense())[1]

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        """The logarithm of each determinant's size."""
        self._require_square()
        with self._name_scope(name):
            return self._log_abs_determinant()

    def _to_dense(self) -> Tensor:
        batch = self._batch_sizes()
        return self.matmul(eye(self._columns(), batch_shape=batch, dtype=self.dtype))

    def to_dense(self, name: str = "to_dense") -> Tensor:
        """The matrices themselves."""
        with self._name_scope(name):
            return self._to_dense()

    def _diag_part(self) -> Tensor:
        return matrix_diag_part(self.to_dense())

    def diag_part(self, name: str = "diag_part") -> Tensor:
        """The main diagonal of each matrix."""
        with self._name_scope(name):
            return self._diag_part()

    def _trace(self) -> Tensor:
        return reductions.reduce_sum(self.diag_part(), -1)

    def trace(self, name: str = "trace") -> Tensor:
        """The sum of each main diagonal."""
        with self._name_scope(name):
            return self._trace()

    def _add_to_tensor(self, x: Tensor) -> Tensor:
        return self.to_dense() + x

    def add_to_tensor(self, x: Operand, name: str = "add_to_tensor") -> Tensor:
        """`A + x`."""
        with self._name_scope(name):
            x = convert_to_tensor(x, name="x")
            self._check_input_dtype(x)
            return self._add_to_tensor(x)

    # Checks of the hints.

    def _assert_non_singular(self) -> Operation:
        if self._can_use_cholesky():
            return self.assert_positive_definite()
        values = svd(self.to_dense(), compute_uv=False)
        condition_number = reductions.reduce_max(values, -1) / reductions.reduce_min(values, -1)
        real = self.dtype.real_dtype
        order = arithmetic.maximum(arithmetic.maximum(self._rows(), self._columns()), 100)
        limit = 1 / (cast(order, real) * float(np.finfo(real.as_numpy_dtype).eps))
        return assertions.assert_less(condition_number, limit, message="Singular matrix, to within rounding.")

    def assert_non_singular(self, name: str = "assert_non_singular") -> Operation:
        """An op that fails the run if a matrix is singular, or too ill-conditioned for its dtype."""
        with self._name_scope(name):
            return self._assert_non_singular()

    def _assert_positive_definite(self) -> Operation:
        dense = self.to_dense()
        hermitian = dense if self.is_self_adjoint else dense + solvers.adjoint(dense)
        pivots = complex_numbers.real(matrix_diag_part(solvers.cholesky(hermitian)))
        return assertions.assert_positive(pivots, message="The operator is not positive definite.")

    def assert_positive_definite(self, name: str = "assert_positive_definite") -> Operation:
        """An op that fails the run unless every matrix is positive definite."""
        with self._name_scope(name):
            return self._assert_positive_definite()

    def _assert_self_adjoint(self) -> Operation:
        dense = self.to_dense()
        return assertions.assert_equal(dense, solvers.adjoint(dense), message="The operator is not self-adjoint.")

    def assert_self_adjoint(self, name: str = "assert_self_adjoint") -> Operation:
        """An op that fails the run unless every matrix is exactly its own adjoint."""
        with self._name_scope(name):
            return self._assert_self_adjoint()


class KnownEigenvalues(LinearOperator):
    """A normal operator that has its eigenvalues at hand, which decide the checks of the hints."""

    @abc.abstractmethod
    def _eigenvalues(self) -> TensorLike: ...

    def _assert_non_singular(self) -> Operation:
        return assert_nonzero(self._eigenvalues(), "Singular operator: an eigenvalue is zero.")

    def _assert_positive_definite(self) -> Operation:
        message = "The operator is not positive definite: an eigenvalue has a non-positive real part."
        return assertions.assert_positive(complex_numbers.real(self._eigenvalues()), message=message)

    def _assert_self_adjoint(self) -> Operation:
        return assert_real(self._eigenvalues(), "The operator is not self-adjoint: an eigenvalue is not real.")
