"""Operators made of blocks: direct sums and Kronecker products."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable
from functools import reduce
from operator import add, mul

from gpugraph.framework.dtypes import DType
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import broadcast_shapes
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.array.core import group
from gpugraph.ops.linalg.diagonals import (
    matrix_transpose,
)
from gpugraph.ops.linalg.operators import broadcasting
from gpugraph.ops.linalg.operators.base import (
    Hint,
    LinearOperator,
    maybe_adjoint,
)
from gpugraph.ops.linalg.operators.derived import Combination
from gpugraph.ops.math.casts import cast

Action = Callable[[LinearOperator, Tensor], Tensor]


class _Blocks(Combination):
    _INHERITED = ("is_non_singular", "is_self_adjoint", "is_positive_definite")

    @abc.abstractmethod
    def _applied(self, act: Action, x: Tensor, is_from_range: bool) -> Tensor:
        """What the whole does to `x`, given what a part does. The rows of `x` match its rows, or else its columns."""

    def _shaped(self, act: Action, x: Tensor, is_from_range: bool) -> Tensor:
        result = self._applied(act, x, is_from_range)
        rows = self.domain_dimension if is_from_range else self.range_dimension
        result.set_shape(broadcast_shapes(self.batch_shape, x.shape[:-2]).concatenate([rows, x.shape[-1]]))
        return result

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._shaped(lambda part, y: part.matmul(y, adjoint), maybe_adjoint(x, adjoint_arg), adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._shaped(lambda part, y: part.solve(y, adjoint), maybe_adjoint(rhs, adjoint_arg), not adjoint)

    def _assert_non_singular(self) -> Operation:
        return group([each.assert_non_singular() for each in self._operators])


class LinearOperatorBlockDiag(_Blocks):
    """The square `operators` along the diagonal, with zeros elsewhere."""

    _SEPARATOR = "_ds_"

    def __init__(
        self,
        operators: Iterable[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str | None = None,
    ) -> None:
        super().__init__(operators, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)
        if not (is_square and all(each.is_square for each in self._operators)):
            raise ValueError("A block diagonal operator and all of its blocks must be square, and known to be.")

    def _shape(self) -> TensorShape:
        order = reduce(add, (each.domain_dimension for each in self._operators))
        return self._common_batch_shape().concatenate([order, order])

    def _shape_tensor(self) -> Tensor:
        order = reduce(add, (each._columns() for each in self._operators))
        return self._with_batch(order, order)

    def _applied(self, act: Action, x: Tensor, is_from_range: bool) -> Tensor:
        pieces = joining.split(x, [each._columns() for each in self._operators], -2)
        results = [act(part, piece) for part, piece in zip(self._operators, pieces, strict=True)]
        return joining.concat(broadcasting.broadcast_matrix_batch_dims(results), -2)

    def _diag_part(self) -> Tensor:
        columns = [shapes.expand_dims(each.diag_part(), -1) for each in self._operators]
        return shapes.squeeze(joining.concat(broadcasting.broadcast_matrix_batch_dims(columns), -2), -1)

    def _trace(self) -> Tensor:
        return reduce(add, (each.trace() for each in self._operators))

    def _assert_positive_definite(self) -> Operation:
        return group([each.assert_positive_definite() for each in self._operators])

    def _assert_self_adjoint(self) -> Operation:
        return group([each.assert_self_adjoint() for each in self._operators])


def _with_sides(x: Tensor, rank: int, *sides: Length) -> Tensor:
    """`x` with its last `rank` axes reshaped."""
    result = shapes.reshape(x, joining.concat([shapes.shape(x)[:-rank], sides], 0))
    result.set_shape(
        x.shape[:-rank].concatenate([each if isinstance(each, int) and each >= 0 else None for each in sides])
    )
    return result


class LinearOperatorKronecker(_Blocks):
    """The Kronecker product of `operators`, which is applied without being formed."""

    _SEPARATOR = "_x_"

    def _shape(self) -> TensorShape:
        rows = reduce(mul, (each.range_dimension for each in self._operators))
        columns = reduce(mul, (each.domain_dimension for each in self._operators))
        return self._common_batch_shape().concatenate([rows, columns])

    def _shape_tensor(self) -> Tensor:
        rows = reduce(mul, (each._rows() for each in self._operators))
        return self._with_batch(rows, reduce(mul, (each._columns() for each in self._operators)))

    def _applied(self, act: Action, x: Tensor, is_from_range: bool) -> Tensor:
        # `x` is an array with an axis for each factor, and one for its columns. Each factor acts on the first axis,
        # which then moves to the end. After all of them, only the columns are out of place.
        width: Length = x.shape[-1].value or shapes.shape(x)[-1]
        sizes = [(each._rows(), each._columns()) for each in self._operators]
        before, after = zip(*(pair if is_from_range else pair[::-1] for pair in sizes), strict=True)
        for index, part in enumerate(self._operators):
            others = reduce(mul, (*before[index + 1 :], *after[:index]), width)
            x = matrix_transpose(act(part, _with_sides(x, 2, before[index], others)))
        return matrix_transpose(_with_sides(x, 2, width, reduce(mul, after)))

    def _copies_of(self, part: LinearOperator, dtype: DType) -> Tensor:
        """How often each eigenvalue of a factor is multiplied into the determinant."""
        return cast(self._columns() // part._columns(), dtype)

    def _has_square_factors(self) -> bool:
        return all(each.is_square is not False for each in self._operators)

    def _determinant(self) -> Tensor:
        if not self._has_square_factors():
            return LinearOperator._determinant(self)
        return reduce(mul, (each.determinant() ** self._copies_of(each, self.dtype) for each in self._operators))

    def _log_abs_determinant(self) -> Tensor:
        if not self._has_square_factors():
            return LinearOperator._log_abs_determinant(self)
        terms = (cast(each.log_abs_determinant(), self.dtype) for each in self._operators)
        copies = (self._copies_of(each, self.dtype) for each in self._operators)
        return reduce(add, map(mul, terms, copies))

    def _diag_part(self) -> Tensor:
        if not all(each.is_square for each in self._operators):
            return super()._diag_part()
        result, *others = (each.diag_part() for each in self._operators)
        for diagonal in others:
            result = _with_sides(result[..., None] * diagonal[..., None, :], 2, -1)
        result.set_shape(self.shape[:-1])
        return result
