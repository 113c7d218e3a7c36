"""Wishart distributions of positive definite matrices."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from gpugraph.addons.distributions.axes import dimension_size, last_axis
from gpugraph.addons.distributions.base import FULLY_REPARAMETERIZED, Distribution, Stored
from gpugraph.addons.distributions.checks import assert_symmetric
from gpugraph.addons.distributions.matrices import make_tril_scale, outer_square
from gpugraph.addons.distributions.seeds import gen_new_seed
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.array.filling import ones, range_
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.array.shapes import broadcast_dynamic_shape, broadcast_static_shape
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.diagonals import matrix_band_part, matrix_diag_part, matrix_set_diag
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.operators.base import LinearOperator
from gpugraph.ops.linalg.solvers import cholesky
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import log, sqrt
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.math.special import digamma, lgamma
from gpugraph.ops.random.sampling import random_gamma, random_normal


class _Wishart(Distribution):
    df = Stored[Tensor]("The degrees of freedom.")
    dimension = Stored[Tensor]("The number of a matrix's rows, as a float.")
    scale_operator = Stored[LinearOperator]("The Cholesky factor of the scale matrix.")
    cholesky_input_output_matrices = Stored[bool]("Whether each matrix that it takes or gives is a Cholesky factor.")

    def _set_up(self, df: Operand, factor: Tensor, parameters: Mapping[str, Any], scope: str) -> None:
        validate_args = parameters["validate_args"]
        self._cholesky_input_output_matrices = parameters["cholesky_input_output_matrices"]
        self._scale_operator = make_tril_scale(scale_tril=factor, validate_args=validate_args, assert_positive=True)
        self._factor = self.scale_operator.to_dense()
        size = dimension_size(factor, -1)
        self._dimension = cast(size, factor.dtype)
        df = convert_to_tensor(df, factor.dtype, "df")
        problem = "df cannot be less than the number of rows of scale."
        known = constant_value(df)
        if known is not None and isinstance(size, int) and (known < size).any():
            raise ValueError(f"{problem} It is {known}, and there are {size}.")
        if validate_args:
            df = with_dependencies([assertions.assert_less_equal(self.dimension, df, message=problem)], df)
        self._df = df
        super().__init__(
            factor.dtype,
            FULLY_REPARAMETERIZED,
            validate_args,
            parameters["allow_nan_stats"],
            parameters,
            [df, factor],
            scope,
        )

    def _batch_shape(self) -> TensorShape:
        return broadcast_static_shape(self.df.shape, self.scale_operator.batch_shape)

    def _batch_shape_tensor(self) -> Tensor:
        return broadcast_dynamic_shape(shapes.shape(self.df), self.scale_operator.batch_shape_tensor())

    def _event_shape(self) -> TensorShape:
        side = last_axis(self._factor.shape)
        return side.concatenate(side)

    def _event_shape_tensor(self) -> Tensor:
        return shapes.shape(self._factor)[-2:]

    def _in_form(self, factor: Tensor) -> Tensor:
        return factor if self.cholesky_input_output_matrices else matmul(factor, factor, adjoint_b=True)

    def scale(self) -> Tensor:
        """The scale matrix."""
        return self._in_form(self._factor)

    def _halves(self) -> Tensor:
        """The arguments of the factors of the multivariate gamma function, along a new last axis."""
        return 0.5 * (self.df[..., None] - range_(self.dimension))

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        # Bartlett's decomposition.
        batch = self.batch_shape_tensor()
        normal = random_normal(concat([[n], batch, self.event_shape_tensor()], 0), dtype=self.dtype, seed=seed)
        halves = self._halves() * ones(batch, self.dtype)[..., None]
        chi2 = random_gamma([n], halves, 0.5, self.dtype, gen_new_seed(seed, "wishart"))
        return self._in_form(self.scale_operator.matmul(matrix_set_diag(matrix_band_part(normal, -1, 0), sqrt(chi2))))

    def log_normalization(self, name: str = "log_normalization") -> Tensor:
        """The logarithm of the density's divisor."""
        with self._name_scope(name):
            size = self.dimension
            log_gamma = 0.25 * math.log(math.pi) * size * (size - 1.0) + reduce_sum(lgamma(self._halves()), -1)
            return self.df * (self.scale_operator.log_abs_determinant() + 0.5 * math.log(2) * size) + log_gamma

    def mean_log_det(self, name: str = "mean_log_det") -> Tensor:
        """The mean of the logarithm of a sample's determinant."""
        with self._name_scope(name):
            of_scale = 2.0 * self.scale_operator.log_abs_determinant()
            return reduce_sum(digamma(self._halves()), -1) + math.log(2) * self.dimension + of_scale

    def _log_prob(self, x: Tensor) -> Tensor:
        factor = x if self.cholesky_input_output_matrices else cholesky(x)
        half_log_det = reduce_sum(log(matrix_diag_part(factor)), -1)
        trace = reduce_sum(square(self.scale_operator.solve(factor)), [-2, -1])
        return (self.df - self.dimension - 1.0) * half_log_det - 0.5 * trace - self.log_normalization()

    def _entropy(self) -> Tensor:
        return self.log_normalization() + 0.5 * (
            self.df * self.dimension - (self.df - self.dimension - 1.0) * self.mean_log_det()
        )

    def _times_scale(self, multiple: Tensor) -> Tensor:
        return (sqrt(multiple) if self.cholesky_input_output_matrices else multiple)[..., None, None] * self.scale()

    def _mean(self) -> Tensor:
        return self._times_scale(self.df)

    def _mode(self) -> Tensor:
        excess = self.df - self.dimension - 1.0
        return self._times_scale(where_v2(excess < 0.0, constant(math.nan, self.dtype), excess))

    def _variance(self) -> Tensor:
        scale = matmul(self._factor, self._factor, adjoint_b=True)
        variance = self.df[..., None, None] * (square(scale) + outer_square(matrix_diag_part(scale)))
        return cholesky(variance) if self.cholesky_input_output_matrices else variance

    def _stddev(self) -> Tensor:
        # As in TF, this is the variance's Cholesky factor, and not the root of each element.
        if self.cholesky_input_output_matrices:
            raise ValueError("stddev is not defined with cholesky_input_output_matrices.")
        return cholesky(self._variance())


class WishartCholesky(_Wishart):
    """Wishart distributions, given by the Cholesky factor of the scale matrix."""

    def __init__(
        self,
        df: Operand,
        scale: Operand,
        cholesky_input_output_matrices: bool = False,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "WishartCholesky",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[df, scale]) as scope:
            self._set_up(df, convert_to_tensor(scale, name="scale"), parameters, scope)


class WishartFull(_Wishart):
    """Wishart distributions, given by the scale matrix."""

    def __init__(
        self,
        df: Operand,
        scale: Operand,
        cholesky_input_output_matrices: bool = False,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "WishartFull",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[df, scale]) as scope:
            scale = convert_to_tensor(scale, name="scale")
            self._set_up(df, cholesky(assert_symmetric(scale) if validate_args else scale), parameters, scope)
