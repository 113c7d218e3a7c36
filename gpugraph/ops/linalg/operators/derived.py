"""Operators that other operators define: adjoints, inverses and products."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from operator import mul

from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shapes
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.operators.base import (
    Hint,
    LinearOperator,
    maybe_adjoint,
    settled,
)
from gpugraph.ops.math import complex_numbers
from gpugraph.ops.math.casts import cast


def hints_of(operator: LinearOperator) -> dict[str, Hint]:
    """An operator's hints, as the keyword arguments that would give them to another."""
    names = ("is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square")
    return {name: getattr(operator, name) for name in names}


def _shared_hints(operator: LinearOperator, *given: Hint) -> list[Hint]:
    """Adjoints and inverses have all the properties of their operator."""
    return [
        settled(name, hint, fact, f"it is {fact} for {operator.name}")
        for (name, fact), hint in zip(hints_of(operator).items(), given, strict=True)
    ]


class LinearOperatorAdjoint(LinearOperator):
    """The conjugate transpose of `operator`."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self._operator = operator
        non_singular, self_adjoint, definite, square = _shared_hints(
            operator, is_non_singular, is_self_adjoint, is_positive_definite, is_square
        )
        name = name or f"{operator.name}_adjoint"
        with name_scope(name):
            super().__init__(operator.dtype, operator.graph_parents, non_singular, self_adjoint, definite, square, name)

    @property
    def operator(self) -> LinearOperator:
        return self._operator

    def _shape(self) -> TensorShape:
        inner = self._operator
        return inner.batch_shape.concatenate([inner.domain_dimension, inner.range_dimension])

    def _shape_tensor(self) -> Tensor:
        shape = self._operator.shape_tensor()
        return joining.concat([shape[:-2], [shape[-1], shape[-2]]], 0)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._operator.matmul(x, not adjoint, adjoint_arg)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._operator.solve(rhs, not adjoint, adjoint_arg)

    def _matvec(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return self._operator.matvec(x, not adjoint)

    def _solvevec(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return self._operator.solvevec(rhs, not adjoint)

    def _determinant(self) -> Tensor:
        return complex_numbers.conj(self._operator.determinant())

    def _log_abs_determinant(self) -> Tensor:
        return self._operator.log_abs_determinant()

    def _trace(self) -> Tensor:
        return complex_numbers.conj(self._operator.trace())

    def _to_dense(self) -> Tensor:
        return maybe_adjoint(self._operator.to_dense(), not self.is_self_adjoint)

    def _assert_non_singular(self) -> Operation:
        return self._operator.assert_non_singular()

    def _assert_positive_definite(self) -> Operation:
        return self._operator.assert_positive_definite()

    def _assert_self_adjoint(self) -> Operation:
        return self._operator.assert_self_adjoint()


class LinearOperatorInversion(LinearOperator):
    """The inverse of `operator`, which multiplies by solving and solves by multiplying."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self._operator = operator
        non_singular, self_adjoint, definite, square = _shared_hints(
            operator, is_non_singular, is_self_adjoint, is_positive_definite, is_square
        )
        if non_singular is False or square is False:
            raise ValueError(f"{operator.name} has no inverse, since it is singular or not square.")
        name = name or f"{operator.name}_inv"
        with name_scope(name):
            super().__init__(operator.dtype, operator.graph_parents, non_singular, self_adjoint, definite, square, name)

    @property
    def operator(self) -> LinearOperator:
        return self._operator

    def _shape(self) -> TensorShape:
        return self._operator.shape

    def _shape_tensor(self) -> Tensor:
        return self._operator.shape_tensor()

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._operator.solve(x, adjoint, adjoint_arg)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._operator.matmul(rhs, adjoint, adjoint_arg)

    def _determinant(self) -> Tensor:
        return 1.0 / self._operator.determinant()

    def _log_abs_determinant(self) -> Tensor:
        return -1.0 * self._operator.log_abs_determinant()

    def _assert_non_singular(self) -> Operation:
        return self._operator.assert_non_singular()

    def _assert_positive_definite(self) -> Operation:
        return self._operator.assert_positive_definite()

    def _assert_self_adjoint(self) -> Operation:
        return self._operator.assert_self_adjoint()


class Combination(LinearOperator):
    """An operator made of several of one dtype, whose batch shapes broadcast."""

    _SEPARATOR: str  # between their names, in its own
    _INHERITED: tuple[str, ...]  # the hints that hold for it if they hold for all of them

    def __init__(
        self,
        operators: Iterable[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        assertions.assert_proper_iterable(operators)
        self._operators = parts = list(operators)
        if not parts:
            raise ValueError(f"{type(self).__name__} needs a non-empty list of operators.")
        if len({each.dtype for each in parts}) > 1:
            found = ", ".join(f"{each.name}: {each.dtype.name}" for each in parts)
            raise TypeError(f"The operators must all have the same dtype. These are {found}.")
        hints = dict(
            zip(hints_of(parts[0]), (is_non_singular, is_self_adjoint, is_positive_definite, is_square), strict=True)
        )
        for key in self._INHERITED:
            if all(getattr(each, key) for each in parts):
                hints[key] = settled(key, hints[key], True, "it is True for all the operators")
        name = name or self._SEPARATOR.join(each.name for each in parts)
        parents = [parent for each in parts for parent in each.graph_parents]
        with name_scope(name):
            super().__init__(parts[0].dtype, parents, name=name, **hints)

    @property
    def operators(self) -> list[LinearOperator]:
        return self._operators

    def _common_batch_shape(self) -> TensorShape:
        return reduce(broadcast_shapes, (each.batch_shape for each in self._operators))

    def _with_batch(self, rows: Length, columns: Length) -> Tensor:
        batch = reduce(shapes.broadcast_dynamic_shape, (each.batch_shape_tensor() for each in self._operators))
        return joining.concat([batch, [rows, columns]], 0)

    def _determinant(self) -> Tensor:
        return reduce(mul, (each.determinant() for each in self._operators))

    def _log_abs_determinant(self) -> Tensor:
        # Of complex operators, some give this as a real number and some as a complex one.
        terms = (each.log_abs_determinant() for each in self._operators)
        return reduce(lambda total, term: total + cast(term, total.dtype), terms)


class LinearOperatorComposition(Combination):
    """The product of `operators`, of which the last is applied first."""

    _SEPARATOR = "_o_"
    _INHERITED = ("is_non_singular",)

    def _shape(self) -> TensorShape:
        parts = self._operators
        for left, right in pairwise(parts):
            left.domain_dimension.assert_is_compatible_with(right.range_dimension)
        return self._common_batch_shape().concatenate([parts[0].range_dimension, parts[-1].domain_dimension])

    def _shape_tensor(self) -> Tensor:
        return self._with_batch(self._operators[0]._rows(), self._operators[-1]._columns())

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        for index, each in enumerate(self._operators if adjoint else self._operators[::-1]):
            x = each.matmul(x, adjoint, adjoint_arg and not index)
        return x

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        for index, each in enumerate(self._operators[::-1] if adjoint else self._operators):
            rhs = each.solve(rhs, adjoint, adjoint_arg and not index)
        return rhs
