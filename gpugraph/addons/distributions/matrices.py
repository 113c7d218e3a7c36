"""Matrices made from the unconstrained numbers that a network puts out."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from gpugraph.addons.distributions.axes import dimension_size, pad_axis
from gpugraph.addons.distributions.checks import as_positive
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.array.filling import range_
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.reordering import reverse
from gpugraph.ops.array.shapes import reshape
from gpugraph.ops.array.sorting import argsort
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.diagonals import matrix_band_part, matrix_diag, matrix_diag_part, matrix_set_diag
from gpugraph.ops.linalg.operators.base import LinearOperator
from gpugraph.ops.linalg.operators.dense import LinearOperatorLowerTriangular
from gpugraph.ops.linalg.operators.diagonal import LinearOperatorDiag
from gpugraph.ops.linalg.operators.identity import LinearOperatorIdentity, LinearOperatorScaledIdentity
from gpugraph.ops.linalg.operators.low_rank import LinearOperatorLowRankUpdate
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import sqrt


def triangle_side(count: Length) -> Length:
    """The side of the triangle with `count` elements."""
    if not isinstance(count, int):
        return cast(sqrt(cast(2 * count, dtypes.float64)), dtypes.int32)
    side = math.isqrt(2 * count)
    if side * (side + 1) != 2 * count:
        raise ValueError(f"A vector of {count} elements cannot fill a triangle, which holds n * (n + 1) / 2.")
    return side


def fill_triangular(x: Operand, upper: bool = False, name: str | None = None) -> Tensor:
    """Triangular matrices with the elements of the last axis, laid out in a clockwise spiral."""
    with name_scope(name, "fill_triangular", [x]):
        x = convert_to_tensor(x, name="x")
        side = triangle_side(dimension_size(x, -1))
        # The two parts fill a square, and what falls in the other triangle is dropped.
        parts = [x, reverse(x[..., side:], [-1])] if upper else [x[..., side:], reverse(x, [-1])]
        full = reshape(concat(parts, -1), concat([shapes.shape(x)[:-1], [side, side]], 0))
        result = matrix_band_part(full, 0 if upper else -1, -1 if upper else 0)
        result.set_shape(x.shape[:-1].concatenate([side if isinstance(side, int) else None] * 2))
        return result


def fill_triangular_inverse(x: Operand, upper: bool = False, name: str | None = None) -> Tensor:
    """The vectors from which `fill_triangular` makes these matrices."""
    with name_scope(name, "fill_triangular_inverse", [x]):
        x = convert_to_tensor(x, name="x")
        side = dimension_size(x, -1)
        count = side * (side + 1) // 2
        places = reshape(fill_triangular(range_(1, count + 1), upper), [-1])
        flat = reshape(x, concat([shapes.shape(x)[:-2], [side * side]], 0))
        result = gather(flat, argsort(places)[side * side - count :], axis=-1)
        result.set_shape(x.shape[:-2].concatenate([count if isinstance(count, int) else None]))
        return result


def matrix_diag_transform(
    matrix: Operand, transform: Callable[[Tensor], Tensor] | None = None, name: str | None = None
) -> Tensor:
    """`matrix` with a function applied to its diagonal."""
    with name_scope(name, "matrix_diag_transform", [matrix]):
        matrix = convert_to_tensor(matrix, name="matrix")
        return matrix if transform is None else matrix_set_diag(matrix, transform(matrix_diag_part(matrix)))


def tridiag(
    below: Operand | None = None, diag: Operand | None = None, above: Operand | None = None, name: str | None = None
) -> Tensor:
    """Matrices with these values on and beside the diagonal."""
    with name_scope(name, "tridiag", [below, diag, above]):
        bands = []
        if below is not None:
            bands.append(matrix_diag(pad_axis(below, -1, front=True, back=True))[..., :-1, 1:])
        if diag is not None:
            bands.append(matrix_diag(diag))
        if above is not None:
            bands.append(matrix_diag(pad_axis(above, -1, front=True, back=True))[..., 1:, :-1])
        if not bands:
            raise ValueError("At least one of below, diag and above must be given.")
        return reduce(operator.add, bands)


def outer_square(vectors: Tensor) -> Tensor:
    """The outer product of each vector with itself."""
    return vectors[..., None] * vectors[..., None, :]


def _checked_diagonal(diagonal: Tensor, validate_args: bool, assert_positive: bool) -> Tensor:
    if not validate_args or assert_positive:
        return as_positive(diagonal, "diagonal", validate_args)
    is_regular = assertions.assert_none_equal(
        diagonal, constant(0, diagonal.dtype), message="The diagonal must be non-zero."
    )
    return with_dependencies([is_regular], diagonal)


def make_diag_scale(
    loc: Operand | None = None,
    scale_diag: Operand | None = None,
    scale_identity_multiplier: Operand | None = None,
    shape_hint: Operand | None = None,
    validate_args: bool = False,
    assert_positive: bool = False,
    name: str | None = None,
    dtype: DTypeLike | None = None,
) -> LinearOperator:
    """The operator `diag(scale_diag) + scale_identity_multiplier`, or the identity of the size of `loc` or the hint."""
    with name_scope(name, "make_diag_scale", [loc, scale_diag, scale_identity_multiplier]):
        hints: dict[str, Any] = {
            "is_non_singular": True,
            "is_self_adjoint": True,
            "is_positive_definite": assert_positive,
        }
        if loc is not None:
            loc = convert_to_tensor(loc, name="loc")
            dtype = dtype or loc.dtype
        if scale_diag is not None:
            diagonal = convert_to_tensor(scale_diag, name="scale_diag", preferred_dtype=dtype)
            if scale_identity_multiplier is not None:
                diagonal += convert_to_tensor(scale_identity_multiplier, diagonal.dtype)[..., None]
            return LinearOperatorDiag(_checked_diagonal(diagonal, validate_args, assert_positive), **hints)
        if shape_hint is None:
            if loc is None:
                raise ValueError("The event's size is unknown. Give `loc`, or a scale that has a shape.")
            shape_hint = dimension_size(loc, -1)
        if scale_identity_multiplier is None:
            return LinearOperatorIdentity(shape_hint, dtype=dtype, assert_proper_shapes=validate_args)
        multiplier = convert_to_tensor(
            scale_identity_multiplier, name="scale_identity_multiplier", preferred_dtype=dtype
        )
        multiplier = _checked_diagonal(multiplier, validate_args, assert_positive)
        return LinearOperatorScaledIdentity(shape_hint, multiplier, assert_proper_shapes=validate_args, **hints)


def make_tril_scale(
    loc: Operand | None = None,
    scale_tril: Operand | None = None,
    scale_diag: Operand | None = None,
    scale_identity_multiplier: Operand | None = None,
    shape_hint: Operand | None = None,
    validate_args: bool = False,
    assert_positive: bool = False,
    name: str | None = None,
) -> LinearOperator:
    """As `make_diag_scale`, with the lower triangle of `scale_tril` added."""
    if scale_tril is None:
        return make_diag_scale(
            loc, scale_diag, scale_identity_multiplier, shape_hint, validate_args, assert_positive, name
        )
    with name_scope(name, "make_tril_scale", [loc, scale_tril, scale_diag, scale_identity_multiplier]):
        triangle = convert_to_tensor(scale_tril, name="scale_tril")
        diagonal = matrix_diag_part(triangle)
        if scale_diag is not None:
            diagonal += scale_diag
        if scale_identity_multiplier is not None:
            diagonal += convert_to_tensor(scale_identity_multiplier, triangle.dtype)[..., None]
        triangle = matrix_set_diag(triangle, _checked_diagonal(diagonal, validate_args, assert_positive))
        return LinearOperatorLowerTriangular(triangle, is_non_singular=True)


def with_low_rank_update(scale: LinearOperator, factor: Operand | None, diagonal: Operand | None) -> LinearOperator:
    """`scale + factor @ diag(diagonal) @ factor.T`."""
    if factor is None:
        if diagonal is not None:
            raise ValueError("scale_perturb_diag needs scale_perturb_factor.")
        return scale
    return LinearOperatorLowRankUpdate(
        scale, factor, diagonal, is_diag_update_positive=diagonal is None or None, is_non_singular=True, is_square=True
    )


def is_diagonal_scale(scale: LinearOperator) -> bool:
    """Whether an operator is of a diagonal kind."""
    return isinstance(scale, LinearOperatorDiag | LinearOperatorIdentity | LinearOperatorScaledIdentity)
