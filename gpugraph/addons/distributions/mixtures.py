"""Distributions that choose among others."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from gpugraph.addons.distributions.axes import broadcast_together, last_axis, length_of, pick_vector, same_dynamic_shape
from gpugraph.addons.distributions.base import NOT_REPARAMETERIZED, Distribution, Stored
from gpugraph.addons.distributions.categorical import Categorical
from gpugraph.addons.distributions.counts import Poisson
from gpugraph.addons.distributions.location_scale import Normal
from gpugraph.addons.distributions.matrices import outer_square
from gpugraph.addons.distributions.seeds import gen_new_seed
from gpugraph.addons.distributions.special import ndtri
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.array.filling import one_hot, ones, range_, zeros
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.joining import concat, stack
from gpugraph.ops.array.partitions import dynamic_partition, dynamic_stitch
from gpugraph.ops.array.shapes import expand_dims, reshape
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import exp, log
from gpugraph.ops.math.reductions import reduce_all, reduce_logsumexp, reduce_prod, reduce_sum
from gpugraph.ops.nn.activations import log_softmax
from gpugraph.ops.random.sampling import random_poisson


def _require_categorical(choice: object, role: str) -> None:
    if not isinstance(choice, Categorical):
        raise TypeError(f"{role} must be a Categorical distribution, not {choice!r}.")


def _before_event(x: Tensor, event_rank: Length) -> Tensor:
    """`x` with an axis of size 1 for each axis of an event."""
    if isinstance(event_rank, int):
        return x[(..., *[None] * event_rank)]
    return reshape(x, concat([shapes.shape(x), ones([event_rank], dtypes.int32)], 0))


class Weighted(Distribution):
    """The statistics of a mixture, from those of its components, which lie on the axis before an event's."""

    _choice: Categorical
    _event_rank: Length

    def _of_components(self, quantity: str, *values: Tensor) -> Tensor:
        raise NotImplementedError

    def _batch_shape_tensor(self) -> Tensor:
        return self._choice.batch_shape_tensor()

    def _average(self, values: Tensor, event_rank: Length) -> Tensor:
        return reduce_sum(_before_event(self._choice.probs, event_rank) * values, -1 - event_rank)

    def _picked(self, samples: Tensor, choices: Tensor) -> Tensor:
        mask = one_hot(choices, self._choice.event_size, dtype=samples.dtype)
        return reduce_sum(samples * _before_event(mask, self._event_rank), -1 - self._event_rank)

    def _log_prob(self, x: Tensor) -> Tensor:
        return reduce_logsumexp(self._of_components("log_prob", x) + log_softmax(self._choice.logits), -1)

    def _log_cdf(self, x: Tensor) -> Tensor:
        return reduce_logsumexp(self._of_components("log_cdf", x) + log_softmax(self._choice.logits), -1)

    def _mean(self) -> Tensor:
        return self._average(self._of_components("mean"), self._event_rank)

    def _deviations(self) -> Tensor:
        return self._of_components("mean") - expand_dims(self._mean(), -1 - self._event_rank)

    def _variance(self) -> Tensor:
        return self._average(self._of_components("variance") + square(self._deviations()), self._event_rank)

    def _covariance(self) -> Tensor:
        if self.event_shape.rank != 1:
            raise NotImplementedError("covariance is implemented only for mixtures of vectors.")
        return self._average(self._of_components("covariance") + outer_square(self._deviations()), 2)


class Mixture(Weighted):
    """A draw from the one of `components` that `cat` chooses. All have the same batch shape.

    With `use_static_graph` every component is sampled in full, so that no shape depends on the choices.
    """

    cat = Stored[Categorical]("The distribution of the choice.")
    components = Stored[list[Distribution]]("The distributions to choose among.")
    num_components = Stored[int]("Their number.")
    _event_rank: int

    def __init__(
        self,
        cat: Categorical,
        components: Sequence[Distribution],
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        use_static_graph: bool = False,
        name: str = "Mixture",
    ) -> None:
        parameters = dict(locals())
        _require_categorical(cat, "cat")
        if not components:
            raise ValueError("A mixture needs components, and got none.")
        if not isinstance(components, list | tuple) or not all(isinstance(each, Distribution) for each in components):
            raise TypeError(f"components must be a list or tuple of distributions, not {components!r}.")
        if len({each.dtype for each in components}) > 1:
            raise TypeError(f"All components must have one dtype, but have {[each.dtype.name for each in components]}.")
        self._static_batch = reduce(TensorShape.merge_with, [each.batch_shape for each in (cat, *components)])
        self._static_event = reduce(TensorShape.merge_with, [each.event_shape for each in components])
        if self._static_event.rank is None:
            raise ValueError("The rank of the event must be known for at least one component.")
        if (class_count := constant_value(cat.event_size)) != len(components):
            raise ValueError(f"cat must be known to have {len(components)} classes, but has {class_count}.")
        self._cat = self._choice = cat
        self._components = list(components)
        self._num_components = len(components)
        self._event_rank = self._static_event.rank
        self._use_static_graph = use_static_graph
        parents = [parent for each in (cat, *components) for parent in each._graph_parents]
        super().__init__(
            components[0].dtype, NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, parents, name
        )
        self._checks = []
        if validate_args:
            with self._name_scope("validate"):
                batch = zeros(cat.batch_shape_tensor())
                agree = [same_dynamic_shape(batch, zeros(each.batch_shape_tensor())) for each in components]
                self._checks.append(
                    assertions.Assert(reduce_all(agree), ["The batch shapes of cat and components must match."])
                )

    def _batch_shape(self) -> TensorShape:
        return self._static_batch

    def _event_shape(self) -> TensorShape:
        return self._static_event

    def _event_shape_tensor(self) -> Tensor:
        return self.components[0].event_shape_tensor()

    def _of_components(self, quantity: str, *values: Tensor) -> Tensor:
        own_axes = {"mean": self._event_rank, "variance": self._event_rank, "covariance": 2}.get(quantity, 0)
        with control_dependencies(self._checks):
            return stack(
                broadcast_together(*(getattr(each, quantity)(*values) for each in self.components)), -1 - own_axes
            )

    def entropy_lower_bound(self, name: str = "entropy_lower_bound") -> Tensor:
        """The weighted mean of the components' entropies."""
        with self._name_scope(name):
            return self._average(self._of_components("entropy"), 0)

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        with control_dependencies(self._checks):
            choices = self.cat.sample(n, seed)
        seeds = [seed := gen_new_seed(seed, "mixture") for _ in self.components]
        if self._use_static_graph:
            samples = [each.sample(n, own) for each, own in zip(self.components, seeds, strict=True)]
            return self._picked(stack(samples, -1 - self._event_rank), choices)
        batch_size = reduce_prod(self.batch_shape_tensor())
        event_shape = self.event_shape_tensor()
        places = dynamic_partition(
            range_(shapes.size(choices)), cast(reshape(choices, [-1]), dtypes.int32), self.num_components
        )
        samples = []
        for component, own_places, own_seed in zip(self.components, places, seeds, strict=True):
            # Each place gets a draw of the whole batch, and keeps its own member's part.
            count = shapes.size(own_places)
            draws = reshape(component.sample(count, own_seed), concat([[count * batch_size], event_shape], 0))
            samples.append(gather(draws, batch_size * range_(count) + own_places % batch_size))
        return reshape(dynamic_stitch(places, samples), concat([shapes.shape(choices), event_shape], 0))


class MixtureSameFamily(Weighted):
    """A mixture whose components lie along the last batch axis of one distribution."""

    mixture_distribution = Stored[Categorical]("The distribution of the choice.")
    components_distribution = Stored[Distribution]("The distributions to choose among.")

    def __init__(
        self,
        mixture_distribution: Categorical,
        components_distribution: Distribution,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MixtureSameFamily",
    ) -> None:
        parameters = dict(locals())
        self._mixture_distribution = self._choice = choice = mixture_distribution
        self._components_distribution = components = components_distribution
        if not choice.dtype.is_integer or choice.event_shape.rank:
            raise ValueError("mixture_distribution must be over scalar integers.")
        last_axis(choice.logits.shape).assert_is_compatible_with(last_axis(components.batch_shape))
        if choice.batch_shape.rank != 0:
            choice.batch_shape.assert_is_compatible_with(components.batch_shape[:-1])
        parents = choice._graph_parents + components._graph_parents
        super().__init__(
            components.dtype, NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, parents, name
        )
        self._checks = []
        with self._name_scope("init"):
            rank = components.event_shape.rank
            self._event_rank = length_of(components.event_shape_tensor()) if rank is None else rank
            if validate_args:
                sizes = components.batch_shape_tensor()
                batch = pick_vector(choice.is_scalar_batch(), sizes[:-1], choice.batch_shape_tensor())
                problem = "The shape of mixture_distribution does not match the batch of components_distribution."
                self._checks.append(
                    assertions.assert_equal(concat([batch, [choice.event_size]], 0), sizes, message=problem)
                )

    def _batch_shape(self) -> TensorShape:
        return self.components_distribution.batch_shape[:-1]

    def _batch_shape_tensor(self) -> Tensor:
        return self.components_distribution.batch_shape_tensor()[:-1]

    def _event_shape(self) -> TensorShape:
        return self.components_distribution.event_shape

    def _event_shape_tensor(self) -> Tensor:
        return self.components_distribution.event_shape_tensor()

    def _of_components(self, quantity: str, *values: Tensor) -> Tensor:
        with control_dependencies(self._checks):
            spread = [expand_dims(each, -1 - self._event_rank) for each in values]
            return identity(getattr(self.components_distribution, quantity)(*spread))

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        with control_dependencies(self._checks):
            samples = self.components_distribution.sample(n, seed)
            return self._picked(samples, self._choices(n, gen_new_seed(seed, "mixture_same_family")))

    def _choices(self, n: Length, seed: int | None) -> Tensor:
        # A choice without a batch is made anew for each member of the components' batch.
        batch = self.batch_shape_tensor()
        copies = batch[: length_of(batch) - length_of(self._choice.batch_shape_tensor())]
        return self._choice.sample(concat([[n], copies], 0), seed)


Quadrature = Callable[..., tuple[Tensor, Tensor]]


def quadrature_scheme_lognormal_gauss_hermite(
    loc: Operand, scale: Operand, quadrature_size: int, validate_args: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The logarithms of Gauss-Hermite points for a log-normal distribution, on a new last axis, and their weights."""
    with name_scope(name, "vector_diffeomixture_quadrature_gauss_hermite", [loc, scale]):
        normal = Normal(loc, scale, validate_args)
        points, weights = np.polynomial.hermite.hermgauss(quadrature_size)
        grid = normal.loc[..., None] + normal.scale[..., None] * constant(math.sqrt(2) * points, normal.dtype)
        return grid, constant(weights / weights.sum(), normal.dtype, name="probs")


def quadrature_scheme_lognormal_quantiles(
    loc: Operand, scale: Operand, quadrature_size: int, validate_args: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The midpoints between even quantiles of a log-normal distribution, along a new last axis, and equal weights."""
    with name_scope(name, "quadrature_scheme_lognormal_quantiles", [loc, scale]):
        normal = Normal(loc, scale, validate_args)
        levels = constant(np.linspace(0, 1, quadrature_size + 3)[1:-1], normal.dtype)
        edges = exp(normal.loc[..., None] + normal.scale[..., None] * ndtri(levels))
        return (edges[..., :-1] + edges[..., 1:]) / 2.0, constant(1 / quadrature_size, normal.dtype, [quadrature_size])


class PoissonLogNormalQuadratureCompound(MixtureSameFamily):
    """Poisson counts with a log-normal rate, approximated by a mixture whose log rates `quadrature_fn` gives."""

    loc = Stored[Tensor]("The mean of the log rate.")
    scale = Stored[Tensor]("Its standard deviation.")
    quadrature_size = Stored[int]("The number of components.")
    distribution = Stored[Poisson]("The components.")

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        quadrature_size: int = 8,
        quadrature_fn: Quadrature = quadrature_scheme_lognormal_quantiles,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "PoissonLogNormalQuadratureCompound",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale]) as scope:
            self._loc = convert_to_tensor(loc, name="loc")
            self._scale = convert_to_tensor(scale, self.loc.dtype, "scale")
            self._quadrature_size = quadrature_size
            grid, weights = quadrature_fn(self.loc, self.scale, quadrature_size, validate_args)
            self._distribution = Poisson(log_rate=grid, validate_args=validate_args, allow_nan_stats=allow_nan_stats)
            choice = Categorical(log(weights), validate_args=validate_args, allow_nan_stats=allow_nan_stats)
        super().__init__(choice, self.distribution, validate_args, allow_nan_stats, scope)
        self._parameters = parameters

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        choices = self._choices(n, gen_new_seed(seed, "poisson_lognormal_quadrature_compound"))
        return random_poisson(self._picked(self.distribution.rate, choices), [], self.dtype, seed)
