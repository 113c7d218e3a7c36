"""Bijectors that scale and shift."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.addons.distributions.axes import dimension_size
from gpugraph.addons.distributions.base import Stored
from gpugraph.addons.distributions.bijectors.base import Bijector
from gpugraph.addons.distributions.matrices import is_diagonal_scale, make_tril_scale, with_low_rank_update
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.array.shapes import reshape
from gpugraph.ops.linalg.diagonals import matrix_transpose
from gpugraph.ops.linalg.operators.base import LinearOperator
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import log


def _optional(value: Operand | None, name: str, dtype: DType | None = None) -> Tensor | None:
    return None if value is None else convert_to_tensor(value, name=name, preferred_dtype=dtype)


class _Affine(Bijector):
    """`scale @ x + shift`, where `scale` is an operator, or else a tensor that multiplies each element."""

    shift = Stored[Tensor | None]("What is added.")
    scale = Stored[Tensor | LinearOperator | None]("What multiplies.")

    def __init__(
        self, shift: Tensor | None, scale: Tensor | LinearOperator | None, rank: int, validate_args: bool, name: str
    ) -> None:
        given = {each.dtype.base_dtype for each in (shift, scale) if each is not None}
        if len(given) > 1:
            raise TypeError(f"shift and scale must have one dtype, but have {sorted(each.name for each in given)}.")
        parents = [shift, *(scale.graph_parents if isinstance(scale, LinearOperator) else [scale])]
        super().__init__(
            [each for each in parents if each is not None],
            True,
            validate_args,
            next(iter(given), None),
            rank,
            name=name,
        )
        self._shift = shift
        if isinstance(scale, Tensor):
            scale = self._checked(scale, lambda scale: abs(scale) > 0, "scale must be non-zero.")
        self._scale = scale

    def _forward(self, x: Tensor) -> Tensor:
        if isinstance(self.scale, LinearOperator):
            x = (
                x * self.scale.diag_part()
                if is_diagonal_scale(self.scale)
                else _on_vectors(self.scale, self.scale.matmul, x)
            )
        elif self.scale is not None:
            x = x * self.scale
        return identity(x) if self.shift is None else x + self.shift

    def _inverse(self, y: Tensor) -> Tensor:
        y = identity(y) if self.shift is None else y - self.shift
        if isinstance(self.scale, LinearOperator):
            return (
                y / self.scale.diag_part()
                if is_diagonal_scale(self.scale)
                else _on_vectors(self.scale, self.scale.solve, y)
            )
        return y if self.scale is None else y / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        if self.scale is None:
            return constant(0, x.dtype.base_dtype)
        if isinstance(self.scale, LinearOperator):
            return self.scale.log_abs_determinant()
        each = log(abs(self.scale))
        return each * cast(dimension_size(x, -1), each.dtype) if self.forward_min_event_ndims else each

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -self._forward_log_det_jacobian(y)


def _on_vectors(scale: LinearOperator, action: Callable[..., Tensor], x: Tensor) -> Tensor:
    if scale.batch_shape.rank != 0:
        return action(x[..., None])[..., 0]
    # One matrix serves all the vectors as columns, and need not be copied for each.
    columns = action(reshape(x, [-1, dimension_size(x, -1)]), adjoint_arg=True)
    result = reshape(matrix_transpose(columns), shapes.shape(x))
    result.set_shape(x.shape)
    return result


class AffineScalar(_Affine):
    """`scale * x + shift`, for each number."""

    def __init__(
        self,
        shift: Operand | None = None,
        scale: Operand | None = None,
        validate_args: bool = False,
        name: str = "affine_scalar",
    ) -> None:
        with name_scope(name, values=[shift, scale]):
            super().__init__(_optional(shift, "shift"), _optional(scale, "scale"), 0, validate_args, name)


class AffineLinearOperator(_Affine):
    """`scale @ x + shift`, for each vector."""

    def __init__(
        self,
        shift: Operand | None = None,
        scale: LinearOperator | None = None,
        validate_args: bool = False,
        name: str = "affine_linear_operator",
    ) -> None:
        if scale is not None and not isinstance(scale, LinearOperator):
            raise TypeError(f"scale must be a LinearOperator, not {scale!r}.")
        if validate_args and scale is not None and not scale.is_non_singular:
            raise ValueError("scale must be declared non-singular.")
        with name_scope(name, values=[shift]):
            super().__init__(
                _optional(shift, "shift", None if scale is None else scale.dtype), scale, 1, validate_args, name
            )


class Affine(_Affine):
    """`scale @ x + shift`, for each vector. The scale is the sum of the parts that are given, or the identity.

    The perturbation is `scale_perturb_factor @ diag(scale_perturb_diag) @ scale_perturb_factor.T`.
    """

    def __init__(
        self,
        shift: Operand | None = None,
        scale_identity_multiplier: Operand | None = None,
        scale_diag: Operand | None = None,
        scale_tril: Operand | None = None,
        scale_perturb_factor: Operand | None = None,
        scale_perturb_diag: Operand | None = None,
        validate_args: bool = False,
        name: str = "affine",
    ) -> None:
        shaped = [scale_diag, scale_tril, scale_perturb_factor, scale_perturb_diag]
        with name_scope(name, values=[shift, scale_identity_multiplier, *shaped]):
            shift = _optional(shift, "shift")
            scale: Tensor | LinearOperator
            if all(each is None for each in shaped):
                multiplier = 1.0 if scale_identity_multiplier is None else scale_identity_multiplier
                scale = convert_to_tensor(
                    multiplier, name="scale", preferred_dtype=None if shift is None else shift.dtype
                )
            else:
                factor = _optional(scale_perturb_factor, "scale_perturb_factor")
                # Without a diagonal or a triangle, the factor's columns tell the size.
                like = shift if factor is None else matrix_transpose(factor)
                base = make_tril_scale(like, scale_tril, scale_diag, scale_identity_multiplier, None, validate_args)
                scale = with_low_rank_update(base, factor, scale_perturb_diag)
            super().__init__(shift, scale, 1, validate_args, name)
