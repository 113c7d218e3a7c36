"""Distributions with all their mass at one point."""

from __future__ import annotations

from gpugraph.addons.distributions.base import NOT_REPARAMETERIZED, Distribution, Stored
from gpugraph.addons.distributions.kinds import ScalarDistribution, VectorDistribution
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity, with_dependencies
from gpugraph.ops.array.filling import zeros, zeros_like
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.shapes import broadcast_to
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_all


class _Point(Distribution):
    loc = Stored[Tensor]("The point.")
    atol = Stored[Tensor]("How far from it a value may lie and still count as it.")
    rtol = Stored[Tensor]("The same, as a share of the point's size. The two add up.")

    def __init__(
        self,
        loc: Operand,
        atol: Operand | None,
        rtol: Operand | None,
        validate_args: bool,
        allow_nan_stats: bool,
        name: str,
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, atol, rtol]) as scope:
            self._loc = loc = convert_to_tensor(loc, name="loc")
            tolerances = [convert_to_tensor(0 if each is None else each, loc.dtype) for each in (atol, rtol)]
            if validate_args:
                checks = [
                    assertions.assert_non_negative(each, message="A tolerance must be non-negative.")
                    for each in tolerances
                ]
                tolerances = [with_dependencies(checks, each) for each in tolerances]
            self._atol, self._rtol = tolerances
            self._slack = self.atol if rtol is None else self.atol + self.rtol * abs(loc)
        super().__init__(loc.dtype, NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [loc], scope)

    def _is_near(self, x: Tensor) -> Tensor:
        return abs(x - self.loc) <= self._slack

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return broadcast_to(self.loc, concat([[n], shapes.shape(self.loc)], 0))

    def _mean(self) -> Tensor:
        return identity(self.loc)

    _mode = _mean

    def _variance(self) -> Tensor:
        return zeros_like(self.loc)

    def _entropy(self) -> Tensor:
        return zeros(self.batch_shape_tensor(), self.dtype)


class Deterministic(_Point, ScalarDistribution):
    """Always the number `loc`."""

    def __init__(
        self,
        loc: Operand,
        atol: Operand | None = None,
        rtol: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Deterministic",
    ) -> None:
        super().__init__(loc, atol, rtol, validate_args, allow_nan_stats, name)

    def _prob(self, x: Tensor) -> Tensor:
        return cast(self._is_near(x), self.dtype)

    def _cdf(self, x: Tensor) -> Tensor:
        return cast(x >= self.loc - self._slack, self.dtype)


class VectorDeterministic(_Point, VectorDistribution):
    """Always the vector `loc`."""

    def __init__(
        self,
        loc: Operand,
        atol: Operand | None = None,
        rtol: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "VectorDeterministic",
    ) -> None:
        super().__init__(loc, atol, rtol, validate_args, allow_nan_stats, name)
        if validate_args:
            self.loc.shape.with_rank_at_least(1)

    def _prob(self, x: Tensor) -> Tensor:
        if self.validate_args:
            problem = "The value must be a vector of the size of loc."
            x = with_dependencies([assertions.assert_rank_at_least(x, 1, message=problem)], x)
            x = with_dependencies(
                [assertions.assert_equal(shapes.shape(x)[-1:], self.event_shape_tensor(), message=problem)], x
            )
        return cast(reduce_all(self._is_near(x), -1), self.dtype)
