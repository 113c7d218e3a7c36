"""Bijectors of lower triangular matrices, which stand for covariances."""

from __future__ import annotations

import math

from gpugraph.addons.distributions.axes import dimension_size, last_axis
from gpugraph.addons.distributions.bijectors.affine import AffineScalar
from gpugraph.addons.distributions.bijectors.base import Bijector, VolumePreserving
from gpugraph.addons.distributions.bijectors.composite import Chain
from gpugraph.addons.distributions.bijectors.elementwise import Softplus
from gpugraph.addons.distributions.checks import as_positive
from gpugraph.addons.distributions.matrices import (
    fill_triangular,
    fill_triangular_inverse,
    matrix_diag_transform,
    triangle_side,
)
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import ones_like, range_, zeros_like
from gpugraph.ops.array.joining import concat
from gpugraph.ops.linalg.diagonals import matrix_band_part, matrix_diag, matrix_diag_part
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.solvers import cholesky, matrix_triangular_solve
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import log
from gpugraph.ops.math.reductions import reduce_sum


class FillTriangular(VolumePreserving):
    """`fill_triangular`, from vectors to matrices."""

    def __init__(self, upper: bool = False, validate_args: bool = False, name: str = "fill_triangular") -> None:
        super().__init__(None, False, validate_args, None, 1, 2, name)
        self._upper = upper

    def _forward(self, x: Tensor) -> Tensor:
        return fill_triangular(x, self._upper)

    def _inverse(self, y: Tensor) -> Tensor:
        return fill_triangular_inverse(y, self._upper)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return zeros_like(x[..., 0])

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return zeros_like(y[..., 0, 0])

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        count = last_axis(shape).num_elements()
        side = None if count is None else triangle_side(count)
        return shape[:-1].concatenate([side if isinstance(side, int) else None] * 2)

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        side = last_axis(shape).merge_with(last_axis(shape[:-1])).num_elements()
        return shape[:-2].concatenate([None if side is None else side * (side + 1) // 2])

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        count = self._checked(
            shape[-1],
            lambda count: equal(_triangle_size(triangle_side(count)), count),
            "The length is no triangular number.",
        )
        return concat([shape[:-1], [triangle_side(count)] * 2], 0)

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        side = self._checked(shape[-1], lambda side: equal(side, shape[-2]), "The matrix must be square.")
        return concat([shape[:-2], [_triangle_size(side)]], 0)


def _triangle_size(side: Length) -> Length:
    return side * (side + 1) // 2


class TransformDiagonal(Bijector):
    """Maps each matrix's diagonal through a bijector, and leaves the other elements as they are."""

    def __init__(self, diag_bijector: Bijector, validate_args: bool = False, name: str = "transform_diagonal") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=2, name=name)
        self._diag_bijector = diag_bijector

    def _forward(self, x: Tensor) -> Tensor:
        return matrix_diag_transform(x, self._diag_bijector.forward)

    def _inverse(self, y: Tensor) -> Tensor:
        return matrix_diag_transform(y, self._diag_bijector.inverse)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._diag_bijector.forward_log_det_jacobian(matrix_diag_part(x), 1)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return self._diag_bijector.inverse_log_det_jacobian(matrix_diag_part(y), 1)


class ScaleTriL(Chain):
    """Maps any vector to a lower triangle whose diagonal is `diag_bijector`, or softplus, plus `diag_shift`."""

    def __init__(
        self,
        diag_bijector: Bijector | None = None,
        diag_shift: Operand | None = 1e-5,
        validate_args: bool = False,
        name: str = "scale_tril",
    ) -> None:
        diagonal = diag_bijector or Softplus(validate_args=validate_args)
        if diag_shift is not None:
            diagonal = Chain([AffineScalar(diag_shift), diagonal])
        super().__init__([TransformDiagonal(diagonal), FillTriangular()], validate_args, name)


class _OfTriangles(Bijector):
    def __init__(self, validate_args: bool, name: str) -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=2, name=name)

    def _square(self, x: Tensor) -> Tensor:
        x.shape.with_rank_at_least(2)
        return self._checked(x, lambda x: equal(shapes.shape(x)[-1], shapes.shape(x)[-2]), "The matrix must be square.")


class CholeskyOuterProduct(_OfTriangles):
    """`x @ x.T`, for a lower triangular `x` with a positive diagonal."""

    def __init__(self, validate_args: bool = False, name: str = "cholesky_outer_product") -> None:
        super().__init__(validate_args, name)

    def _forward(self, x: Tensor) -> Tensor:
        x = matrix_band_part(self._square(x), -1, 0)
        return matmul(x, x, adjoint_b=True)

    def _inverse(self, y: Tensor) -> Tensor:
        return cholesky(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        diagonal = as_positive(matrix_diag_part(self._square(x)), "diagonal", self.validate_args)
        powers = cast(range_(dimension_size(x, -1), 0, -1), x.dtype)
        return reduce_sum(math.log(2) + powers * log(diagonal), -1)


class MatrixInverseTriL(_OfTriangles):
    """The inverse of a lower triangular matrix."""

    def __init__(self, validate_args: bool = False, name: str = "matrix_inverse_tril") -> None:
        super().__init__(validate_args, name)

    def _invertible(self, x: Tensor) -> Tensor:
        x = self._checked(
            self._square(x), lambda x: equal(x, matrix_band_part(x, -1, 0)), "The matrix must be lower triangular."
        )
        return self._checked(x, lambda x: abs(matrix_diag_part(x)) > 0, "The diagonal must be non-zero.")

    def _forward(self, x: Tensor) -> Tensor:
        unit = matrix_diag(ones_like(matrix_diag_part(x)))
        return matrix_triangular_solve(self._invertible(x), unit)

    _inverse = _forward

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        log_det = reduce_sum(log(abs(matrix_diag_part(self._invertible(x)))), -1)
        # As in TF, this is the determinant for inverting a full matrix.
        return -2.0 * cast(dimension_size(x, -1), x.dtype) * log_det
