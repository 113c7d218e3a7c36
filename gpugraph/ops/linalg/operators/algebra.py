"""Adjoints, inverses, factors and products of operators, which keep as much of their structure as they can."""

from __future__ import annotations

from collections.abc import Callable
from operator import mul, truediv
from typing import Any

from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array.shapes import expand_dims
from gpugraph.ops.linalg import solvers
from gpugraph.ops.linalg.operators.base import Hint, LinearOperator
from gpugraph.ops.linalg.operators.blocks import LinearOperatorBlockDiag as BlockDiag
from gpugraph.ops.linalg.operators.blocks import LinearOperatorKronecker as Kronecker
from gpugraph.ops.linalg.operators.convolutional import LinearOperatorCirculant as Circulant
from gpugraph.ops.linalg.operators.dense import LinearOperatorLowerTriangular as LowerTriangular
from gpugraph.ops.linalg.operators.derived import LinearOperatorAdjoint as Adjoint
from gpugraph.ops.linalg.operators.derived import LinearOperatorComposition as Composition
from gpugraph.ops.linalg.operators.derived import LinearOperatorInversion as Inversion
from gpugraph.ops.linalg.operators.derived import hints_of
from gpugraph.ops.linalg.operators.diagonal import LinearOperatorDiag as Diag
from gpugraph.ops.linalg.operators.diagonal import LinearOperatorHouseholder as Householder
from gpugraph.ops.linalg.operators.identity import LinearOperatorIdentity as Identity
from gpugraph.ops.linalg.operators.identity import LinearOperatorScaledIdentity as ScaledIdentity
from gpugraph.ops.linalg.operators.identity import LinearOperatorZeros as Zeros
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.complex_numbers import conj
from gpugraph.ops.math.elementary import sqrt


def _with_eigenvalues(a: LinearOperator, function: Callable[[TensorLike], Tensor]) -> LinearOperator | None:
    """An operator like `a` with a function of its eigenvalues, if they are all that it holds."""
    hints: dict[str, Any] = hints_of(a)
    match a:
        case Diag():
            return Diag(function(a.diag), **hints)
        case ScaledIdentity():
            return ScaledIdentity(a._num_rows.tensor, function(a.multiplier), **hints)
        case Circulant():
            return Circulant(function(a.spectrum), a.dtype, **hints)
    return None


def adjoint(a: LinearOperator) -> LinearOperator:
    """The adjoint of an operator that is not known to be its own."""
    hints: dict[str, Any] = hints_of(a)
    match a:
        case Adjoint():
            return a.operator
        case BlockDiag() | Kronecker():
            return type(a)([each.adjoint() for each in a.operators], **hints)
    return _with_eigenvalues(a, conj) or Adjoint(a)


def inverse(a: LinearOperator) -> LinearOperator:
    """The inverse of a non-singular operator."""
    hints: dict[str, Any] = hints_of(a)
    match a:
        case Identity() | Householder():
            return a
        case Inversion():
            return a.operator
        case BlockDiag() | Kronecker():
            return type(a)([each.inverse() for each in a.operators], **hints)
    return _with_eigenvalues(a, lambda values: 1.0 / values) or Inversion(a)


def cholesky(a: LinearOperator) -> LinearOperator:
    """The Cholesky factor of a self-adjoint, positive definite operator."""
    match a:
        case Identity():
            return a
        case BlockDiag() | Kronecker() if all(each._can_use_cholesky() for each in a.operators):
            return type(a)([each.cholesky() for each in a.operators], is_non_singular=True)
        case Diag() | ScaledIdentity() if factor := _with_eigenvalues(a, sqrt):
            return factor
    return LowerTriangular(solvers.cholesky(a.to_dense()), is_non_singular=True, is_self_adjoint=False)


def _if_both(a: Hint, b: Hint) -> Hint:
    return True if a and b else None


def _is_non_singular(a: LinearOperator, b: LinearOperator) -> Hint:
    """Of the product."""
    if a.is_square and b.is_square and False in (a.is_non_singular, b.is_non_singular):
        return False
    return _if_both(a.is_non_singular, b.is_non_singular)


def _structured(
    a: LinearOperator, b: LinearOperator, combine: Callable[[TensorLike, TensorLike], Tensor]
) -> LinearOperator | None:
    """The product or the solution, if `combine(of_b, of_a)` on the elements that they hold gives it."""
    hints: dict[str, Any] = {"is_non_singular": _is_non_singular(a, b)}
    if isinstance(a, Diag) and isinstance(b, LowerTriangular):
        return LowerTriangular(combine(b.to_dense(), expand_dims(a.diag, -1)), **hints)
    # The rest commute, so products of self-adjoint ones are self-adjoint.
    hints["is_self_adjoint"] = _if_both(a.is_self_adjoint, b.is_self_adjoint)
    hints["is_positive_definite"] = _if_both(a._can_use_cholesky(), b._can_use_cholesky())
    match a, b:
        case ScaledIdentity() as left, ScaledIdentity() as right:
            return ScaledIdentity(left._num_rows.tensor, combine(right.multiplier, left.multiplier), **hints)
        case Diag() | ScaledIdentity(), Diag() | ScaledIdentity():
            return Diag(combine(_diagonal(b), _diagonal(a)), **hints)
        case Circulant() as first, Circulant() as second:
            dtype = first.spectrum.dtype if first.spectrum.dtype.is_complex else second.spectrum.dtype
            return Circulant(combine(cast(second.spectrum, dtype), cast(first.spectrum, dtype)), a.dtype, **hints)
    return None


def _diagonal(a: LinearOperator) -> TensorLike:
    return expand_dims(a.multiplier, -1) if isinstance(a, ScaledIdentity) else a.diag_part()


def _adds_no_axes(a: LinearOperator, b: LinearOperator) -> bool:
    """Whether a product of the two is sure to have the batch shape of `b`."""
    return a.batch_shape.rank == 0 or (a.batch_shape.is_fully_defined() and a.batch_shape == b.batch_shape)


def product(a: LinearOperator, b: LinearOperator) -> LinearOperator:
    """`a @ b`."""
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Identity) and _adds_no_axes(one, other):
            return other
        if isinstance(one, Zeros) and other.is_square and _adds_no_axes(other, one):
            return one
    if isinstance(a, LowerTriangular) and isinstance(b, Diag):
        return LowerTriangular(a.to_dense() * expand_dims(b.diag, -2), _is_non_singular(a, b))
    is_square = _if_both(a.is_square, b.is_square)
    return _structured(a, b, mul) or Composition([a, b], _is_non_singular(a, b), is_square=is_square)


def solution(a: LinearOperator, b: LinearOperator) -> LinearOperator:
    """`inverse(a) @ b`."""
    if isinstance(a, Identity) and _adds_no_axes(a, b):
        return b
    is_square = _if_both(a.is_square, b.is_square)
    return _structured(a, b, truediv) or Composition([Inversion(a), b], _is_non_singular(a, b), is_square=is_square)
