"""Kullback-Leibler divergences, looked up by the classes of the two distributions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array.core import identity
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math.comparisons import is_nan
from gpugraph.ops.math.reductions import reduce_any

if TYPE_CHECKING:
    from gpugraph.addons.distributions.base import Distribution

Formula = TypeVar("Formula", bound=Callable[..., Tensor])

DIVERGENCES: dict[tuple[type, type], Callable[..., Tensor]] = {}


class RegisterKL:
    """Decorates the function `(a, b, name=None)` that gives the divergence for two classes and their subclasses."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._key = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Formula) -> Formula:
        """Register `kl_fn`."""
        if not callable(kl_fn):
            raise TypeError(f"kl_fn must be callable, but is {kl_fn!r}.")
        if self._key in DIVERGENCES:
            first, second = (each.__name__ for each in self._key)
            raise ValueError(f"KL({first} || {second}) has already been registered.")
        DIVERGENCES[self._key] = kl_fn
        return kl_fn


def registered_kl(type_a: type, type_b: type) -> Callable[..., Tensor] | None:
    """The function of the nearest pair of base classes. Of equally near pairs, that with the nearer first class."""
    found = [
        (steps_a + steps_b, steps_a, DIVERGENCES[base_a, base_b])
        for steps_a, base_a in enumerate(type_a.__mro__)
        for steps_b, base_b in enumerate(type_b.__mro__)
        if (base_a, base_b) in DIVERGENCES
    ]
    return min(found)[2] if found else None


def kl_divergence(
    distribution_a: Distribution, distribution_b: Distribution, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    """The Kullback-Leibler divergence of one distribution from another."""
    kinds = type(distribution_a), type(distribution_b)
    formula = registered_kl(*kinds)
    if formula is None:
        raise NotImplementedError(f"No KL divergence is registered for {kinds[0].__name__} and {kinds[1].__name__}.")
    with name_scope("KullbackLeibler"):
        result = formula(distribution_a, distribution_b, name=name)
        if allow_nan_stats:
            return result
        result = identity(result, "kl")
        problem = f"The KL divergence of {distribution_a.name} from {distribution_b.name} has NaN values."
        with control_dependencies([assertions.Assert(~reduce_any(is_nan(result)), [problem])]):
            return identity(result, "checked_kl")


def cross_entropy(
    ref: Distribution, other: Distribution, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    """The mean of `-other.log_prob` under `ref`."""
    with name_scope(name, "cross_entropy"):
        return ref.entropy() + kl_divergence(ref, other, allow_nan_stats)
