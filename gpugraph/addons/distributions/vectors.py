"""Distributions of vectors that are a linear map of independent standard numbers, plus a shift."""

from __future__ import annotations

import math

from gpugraph.addons.distributions.axes import last_axis
from gpugraph.addons.distributions.base import Distribution, Stored
from gpugraph.addons.distributions.bijectors.affine import Affine, AffineLinearOperator
from gpugraph.addons.distributions.bijectors.composite import Chain
from gpugraph.addons.distributions.divergence import RegisterKL
from gpugraph.addons.distributions.gamma import Exponential
from gpugraph.addons.distributions.location_scale import Laplace
from gpugraph.addons.distributions.matrices import (
    is_diagonal_scale,
    make_diag_scale,
    make_tril_scale,
    with_low_rank_update,
)
from gpugraph.addons.distributions.transformed import Skewed, TransformedDistribution, standard_normal
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity, with_dependencies
from gpugraph.ops.array.filling import ones, zeros
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.shapes import broadcast_dynamic_shape, broadcast_static_shape
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.diagonals import matrix_diag, matrix_transpose
from gpugraph.ops.linalg.operators.base import LinearOperator
from gpugraph.ops.linalg.solvers import cholesky
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.math.reductions import reduce_sum


def _shapes_of(loc: Tensor | None, scale: LinearOperator) -> tuple[TensorShape, Tensor, Tensor]:
    """The static shape of `loc + scale @ x`, and the shapes of its batch and of one vector."""
    static = scale.shape[:-1]
    sizes = scale.shape_tensor()[:-1]
    if loc is not None:
        size = last_axis(loc.shape).num_elements()
        if size is not None and size != 1 and not last_axis(static).is_compatible_with([size]):
            raise ValueError(f"loc has {size} elements, which does not suit a scale of shape {scale.shape}.")
        static = broadcast_static_shape(static, loc.shape)
        sizes = broadcast_dynamic_shape(sizes, shapes.shape(loc))
    if static.rank is not None:
        sizes.set_shape([static.rank])
    batch, event = (
        constant(known.as_list(), dtypes.int32) if known.is_fully_defined() else sizes[part]
        for known, part in [(static[:-1], slice(-1)), (last_axis(static), slice(-1, None))]
    )
    return static, batch, event


class _LinearVector(TransformedDistribution):
    """`loc + scale @ x`. The elements of `x` are standard normal, unless a subclass says otherwise."""

    loc = Stored[Tensor | None]("The shift.")
    scale = Stored[LinearOperator]("The linear map.")
    _element_variance = 1.0

    def __init__(
        self, loc: Operand | None, scale: LinearOperator | None, validate_args: bool, allow_nan_stats: bool, name: str
    ) -> None:
        parameters = dict(locals())
        if scale is None:
            raise ValueError("scale must be given.")
        if not scale.dtype.is_floating:
            raise TypeError(f"scale must be of floats, not {scale.dtype.name}.")
        with name_scope(name, values=[loc, *scale.graph_parents]) as scope:
            self._loc = None if loc is None else convert_to_tensor(loc, name="loc", preferred_dtype=scale.dtype)
            self._scale = scale
            self._static_shape, batch, event = _shapes_of(self.loc, scale)
            element = self._element(scale.dtype, allow_nan_stats)
            bijector = AffineLinearOperator(self.loc, scale, validate_args)
            super().__init__(element, bijector, batch, event, validate_args, scope)
        self._parameters = parameters

    _element = staticmethod(standard_normal)

    def _batch_shape(self) -> TensorShape:
        return self._static_shape[:-1]

    def _event_shape(self) -> TensorShape:
        return last_axis(self._static_shape)

    def _mode(self) -> Tensor:
        if self.loc is not None and self._static_shape.is_fully_defined() and self.loc.shape == self._static_shape:
            return identity(self.loc)
        origin = zeros(concat([self.batch_shape_tensor(), self.event_shape_tensor()], 0), self.dtype)
        origin.set_shape(self._static_shape)
        return origin if self.loc is None else origin + self.loc

    def _mean(self) -> Tensor:
        return self._mode()

    def _covariance(self) -> Tensor:
        if is_diagonal_scale(self.scale):
            return matrix_diag(self._variance())
        return self._element_variance * self.scale.matmul(self.scale.to_dense(), adjoint_arg=True)

    def _variance(self) -> Tensor:
        if is_diagonal_scale(self.scale):
            return self._element_variance * square(self.scale.diag_part())
        return self._element_variance * reduce_sum(square(self.scale.to_dense()), -1)

    def _stddev(self) -> Tensor:
        if is_diagonal_scale(self.scale):
            return math.sqrt(self._element_variance) * abs(self.scale.diag_part())
        return sqrt(self._variance())


class MultivariateNormalLinearOperator(_LinearVector):
    """Normal vectors of mean `loc` and covariance `scale @ scale.T`."""

    def __init__(
        self,
        loc: Operand | None = None,
        scale: LinearOperator | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalLinearOperator",
    ) -> None:
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)


@RegisterKL(MultivariateNormalLinearOperator, MultivariateNormalLinearOperator)
def _normal_divergence(a: _LinearVector, b: _LinearVector, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_mvn", [a.loc, b.loc, *a.scale.graph_parents, *b.scale.graph_parents]):
        if is_diagonal_scale(a.scale) and is_diagonal_scale(b.scale):
            trace = reduce_sum(square(a.stddev() / b.stddev()), -1)
        else:
            trace = reduce_sum(square(b.scale.solve(a.scale.to_dense())), [-2, -1])
        distance = reduce_sum(square(b.bijector.inverse(a.mean())), -1)
        size = cast(a.scale.domain_dimension_tensor(), a.dtype)
        return b.scale.log_abs_determinant() - a.scale.log_abs_determinant() + 0.5 * (trace + distance - size)


class MultivariateNormalDiag(MultivariateNormalLinearOperator):
    """Vectors of independent normal elements, of standard deviation `scale_diag + scale_identity_multiplier`, or 1."""

    def __init__(
        self,
        loc: Operand | None = None,
        scale_diag: Operand | None = None,
        scale_identity_multiplier: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale_diag, scale_identity_multiplier]) as scope:
            scale = make_diag_scale(loc, scale_diag, scale_identity_multiplier, validate_args=validate_args)
        super().__init__(loc, scale, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class MultivariateNormalDiagPlusLowRank(MultivariateNormalLinearOperator):
    """Normal vectors whose scale is a diagonal plus `scale_perturb_factor @ diag(scale_perturb_diag) @ factor.T`."""

    def __init__(
        self,
        loc: Operand | None = None,
        scale_diag: Operand | None = None,
        scale_identity_multiplier: Operand | None = None,
        scale_perturb_factor: Operand | None = None,
        scale_perturb_diag: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiagPlusLowRank",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale_diag, scale_identity_multiplier, scale_perturb_factor]) as scope:
            is_updated = scale_perturb_factor is not None
            scale = make_diag_scale(loc, scale_diag, scale_identity_multiplier, None, validate_args, is_updated)
            scale = with_low_rank_update(scale, scale_perturb_factor, scale_perturb_diag)
        super().__init__(loc, scale, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class MultivariateNormalTriL(MultivariateNormalLinearOperator):
    """Normal vectors whose covariance has the Cholesky factor `scale_tril`. Its upper triangle is not read."""

    def __init__(
        self,
        loc: Operand | None = None,
        scale_tril: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalTriL",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale_tril]) as scope:
            scale = make_tril_scale(loc, scale_tril, validate_args=validate_args)
        super().__init__(loc, scale, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class MultivariateNormalFullCovariance(MultivariateNormalTriL):
    """Normal vectors with a covariance matrix, which must be symmetric and positive definite."""

    def __init__(
        self,
        loc: Operand | None = None,
        covariance_matrix: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalFullCovariance",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, covariance_matrix]) as scope:
            factor = None
            if covariance_matrix is not None:
                matrix = convert_to_tensor(covariance_matrix, name="covariance_matrix")
                if validate_args:
                    is_symmetric = assertions.assert_near(
                        matrix, matrix_transpose(matrix), message="The matrix is not symmetric."
                    )
                    matrix = with_dependencies([is_symmetric], matrix)
                factor = cholesky(matrix)
        super().__init__(loc, factor, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class _DiagonalVector(_LinearVector):
    def __init__(
        self,
        loc: Operand | None,
        scale_diag: Operand | None,
        scale_identity_multiplier: Operand | None,
        validate_args: bool,
        allow_nan_stats: bool,
        name: str,
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale_diag, scale_identity_multiplier]) as scope:
            scale = make_diag_scale(loc, scale_diag, scale_identity_multiplier, validate_args=validate_args)
        super().__init__(loc, scale, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class VectorLaplaceDiag(_DiagonalVector):
    """Vectors of independent Laplace elements, of scale `scale_diag + scale_identity_multiplier`, or 1."""

    _element_variance = 2.0

    def __init__(
        self,
        loc: Operand | None = None,
        scale_diag: Operand | None = None,
        scale_identity_multiplier: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "VectorLaplaceDiag",
    ) -> None:
        super().__init__(loc, scale_diag, scale_identity_multiplier, validate_args, allow_nan_stats, name)

    @staticmethod
    def _element(dtype: DType, allow_nan_stats: bool) -> Distribution:
        return Laplace(zeros([], dtype), ones([], dtype), allow_nan_stats=allow_nan_stats)


class VectorExponentialDiag(_DiagonalVector):
    """`loc` plus independent exponential elements, of mean `scale_diag + scale_identity_multiplier`, or 1."""

    def __init__(
        self,
        loc: Operand | None = None,
        scale_diag: Operand | None = None,
        scale_identity_multiplier: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "VectorExponentialDiag",
    ) -> None:
        super().__init__(loc, scale_diag, scale_identity_multiplier, validate_args, allow_nan_stats, name)

    @staticmethod
    def _element(dtype: DType, allow_nan_stats: bool) -> Distribution:
        return Exponential(ones([], dtype), allow_nan_stats=allow_nan_stats)

    def _mean(self) -> Tensor:
        return self._mode() + self.scale.diag_part()


class VectorSinhArcsinhDiag(Skewed):
    """Vectors of independent `SinhArcsinh` elements."""

    def __init__(
        self,
        loc: Operand | None = None,
        scale_diag: Operand | None = None,
        scale_identity_multiplier: Operand | None = None,
        skewness: Operand | None = None,
        tailweight: Operand | None = None,
        distribution: Distribution | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalLinearOperator",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale_diag, scale_identity_multiplier, skewness, tailweight]) as scope:
            self._loc = None if loc is None else convert_to_tensor(loc, name="loc")
            self._scale = scale = make_diag_scale(
                self.loc, scale_diag, scale_identity_multiplier, validate_args=validate_args
            )
            _, batch, event = _shapes_of(self.loc, scale)
            warp, factor = self._warp(scale.diag_part(), skewness, tailweight)
            bijector = Chain([Affine(self.loc, scale_diag=factor, validate_args=validate_args), warp])
            base = distribution or standard_normal(scale.dtype, allow_nan_stats)
            super().__init__(base, bijector, batch, event, validate_args, scope)
        self._parameters = parameters
