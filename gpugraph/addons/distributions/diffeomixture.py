"""The vector diffeomixture (Dillon and Langmore, 2018): a smooth relaxation of a mixture of affine distributions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from gpugraph.addons.distributions.axes import broadcast_together
from gpugraph.addons.distributions.base import FULLY_REPARAMETERIZED, Distribution, Stored
from gpugraph.addons.distributions.bijectors.affine import AffineLinearOperator
from gpugraph.addons.distributions.categorical import Categorical
from gpugraph.addons.distributions.location_scale import Normal
from gpugraph.addons.distributions.matrices import is_diagonal_scale
from gpugraph.addons.distributions.mixtures import Quadrature, Weighted
from gpugraph.addons.distributions.seeds import gen_new_seed
from gpugraph.addons.distributions.special import ndtri
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import ones, zeros, zeros_like
from gpugraph.ops.array.joining import concat, stack
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.operators.base import LinearOperator
from gpugraph.ops.linalg.operators.dense import LinearOperatorFullMatrix
from gpugraph.ops.linalg.operators.diagonal import LinearOperatorDiag
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.elementary import log
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn.activations import softmax


def _on_simplex(normal: Normal, standard_points: Tensor) -> Tensor:
    """The softmax of K - 1 logits and a zero, at some points of the logits: `[..., K, points]`."""
    logits = normal.loc[..., None] + normal.scale[..., None] * standard_points
    logits = logits[None] if logits.shape.rank == 1 else logits
    return softmax(concat([logits, zeros_like(logits[..., :1, :])], -2), -2)


def quadrature_scheme_softmaxnormal_gauss_hermite(
    normal_loc: Operand,
    normal_scale: Operand,
    quadrature_size: int,
    validate_args: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Gauss-Hermite points on the simplex, `[..., K, quadrature_size]` for K - 1 normal logits, and their weights."""
    with name_scope(name, "quadrature_scheme_softmaxnormal_gauss_hermite", [normal_loc, normal_scale]):
        normal = Normal(normal_loc, normal_scale, validate_args)
        points, weights = np.polynomial.hermite.hermgauss(quadrature_size)
        grid = _on_simplex(normal, constant(math.sqrt(2) * points, normal.dtype))
        return grid, constant(weights / weights.sum(), normal.dtype, name="probs")


def quadrature_scheme_softmaxnormal_quantiles(
    normal_loc: Operand,
    normal_scale: Operand,
    quadrature_size: int,
    validate_args: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """As the Gauss-Hermite scheme, with the midpoints between even quantiles, and equal weights."""
    with name_scope(name, "softmax_normal_grid_and_probs", [normal_loc, normal_scale]):
        normal = Normal(normal_loc, normal_scale, validate_args)
        edges = _on_simplex(normal, ndtri(constant(np.linspace(0, 1, quadrature_size + 3)[1:-1], normal.dtype)))
        return (edges[..., :-1] + edges[..., 1:]) / 2.0, constant(1 / quadrature_size, normal.dtype, [quadrature_size])


def _interpolated(ends: Sequence[AffineLinearOperator], weights: Tensor) -> AffineLinearOperator:
    """The average of some affine maps, by the weights along the last axis."""
    shifts = [weights[..., at, None] * end.shift for at, end in enumerate(ends) if end.shift is not None]
    scales = [end.scale for end in ends if isinstance(end.scale, LinearOperator)]
    scale: LinearOperator
    if all(map(is_diagonal_scale, scales)):
        diagonal = reduce(add, [weights[..., at, None] * each.diag_part() for at, each in enumerate(scales)])
        scale = LinearOperatorDiag(diagonal, is_positive_definite=True)
    else:
        matrix = reduce(add, [weights[..., at, None, None] * each.to_dense() for at, each in enumerate(scales)])
        scale = LinearOperatorFullMatrix(matrix, is_non_singular=True)
    return AffineLinearOperator(reduce(add, shifts) if shifts else None, scale)


class VectorDiffeomixture(Weighted):
    """`loc + scale @ x` for independent draws x of `distribution`, with a random average of K locations and scales.

    The weights are the softmax of a zero and K - 1 logits, `(mix_loc + noise) / temperature`. `quadrature_fn` replaces
    the noise with a few points. Each scale must be positive definite; a location of None is zero.
    """

    mixture_distribution = Stored[Categorical]("The distribution over the quadrature's points.")
    distribution = Stored[Distribution]("The distribution of each element before the affine map.")
    grid = Stored[Tensor]("The weights at each point: `[..., K, quadrature_size]`.")
    endpoint_affine = Stored[list[AffineLinearOperator]]("The K maps that are averaged.")
    interpolated_affine = Stored[list[AffineLinearOperator]]("The average at each point.")
    _event_rank = 1

    def __init__(
        self,
        mix_loc: Operand,
        temperature: Operand,
        distribution: Distribution,
        loc: Sequence[Operand | None] | None = None,
        scale: Sequence[LinearOperator] | None = None,
        quadrature_size: int = 8,
        quadrature_fn: Quadrature = quadrature_scheme_softmaxnormal_quantiles,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "VectorDiffeomixture",
    ) -> None:
        parameters = dict(locals())
        if not scale or len(scale) < 2 or (loc is not None and len(loc) != len(scale)):
            raise ValueError("scale must list at least two operators, and loc, if it is given, as many locations.")
        if validate_args and not all(each.is_positive_definite for each in scale):
            raise ValueError("Each scale must be declared positive definite.")
        if distribution.batch_shape.rank or distribution.event_shape.rank:
            raise ValueError("distribution must be a single distribution of scalars.")
        with name_scope(name, values=[mix_loc, temperature]) as scope:
            dtype = scale[0].dtype.base_dtype
            mix_loc = convert_to_tensor(mix_loc, dtype, "mix_loc")
            temperature = convert_to_tensor(temperature, dtype, "temperature")
            self._grid, weights = quadrature_fn(mix_loc / temperature, 1 / temperature, quadrature_size, validate_args)
            self.grid.shape[-2:-1].assert_is_compatible_with([len(scale)])
            self._mixture_distribution = self._choice = Categorical(log(weights), validate_args=validate_args)
            self._distribution = distribution
            self._endpoint_affine = list(map(AffineLinearOperator, loc or [None] * len(scale), scale))
            self._interpolated_affine = [
                _interpolated(self.endpoint_affine, self.grid[..., at]) for at in range(quadrature_size)
            ]
            self._origin = self.interpolated_affine[0].forward(zeros([scale[0].domain_dimension_tensor()], dtype))
        super().__init__(
            dtype, FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, distribution._graph_parents, scope
        )

    def _batch_shape(self) -> TensorShape:
        return self._origin.shape[:-1]

    def _batch_shape_tensor(self) -> Tensor:
        return shapes.shape(self._origin)[:-1]

    def _event_shape(self) -> TensorShape:
        return self._origin.shape[-1:]

    def _event_shape_tensor(self) -> Tensor:
        return shapes.shape(self._origin)[-1:]

    def _of_components(self, quantity: str, *values: Tensor) -> Tensor:
        results = [self._of_component(each, quantity, *values) for each in self.interpolated_affine]
        return stack(broadcast_together(*results), {"log_prob": -1, "covariance": -3}.get(quantity, -2))

    def _of_component(self, affine: AffineLinearOperator, quantity: str, *values: Tensor) -> Tensor:
        scale = affine.scale
        assert isinstance(scale, LinearOperator)
        if quantity == "log_prob":
            return reduce_sum(self.distribution.log_prob(affine.inverse(values[0])), -1) - scale.log_abs_determinant()
        if quantity == "mean":
            return affine.forward(self.distribution.mean() * ones(self.event_shape_tensor(), self.dtype))
        if quantity == "variance":
            spread = square(scale.diag_part()) if is_diagonal_scale(scale) else reduce_sum(square(scale.to_dense()), -1)
            return self.distribution.variance() * spread
        if quantity == "covariance":
            return self.distribution.variance() * matmul(scale.to_dense(), scale.to_dense(), transpose_b=True)
        raise NotImplementedError(f"{quantity} is not implemented for a VectorDiffeomixture.")

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        leading = concat([[n], self.batch_shape_tensor()], 0)
        draws = self.distribution.sample(concat([leading, self.event_shape_tensor()], 0), seed)
        choices = self._choice.sample(leading, gen_new_seed(seed, "vector_diffeomixture"))
        return self._picked(stack([each.forward(draws) for each in self.interpolated_affine], -2), choices)
