"""Loss scaling, which keeps small float16 gradients from becoming zero."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import Any, Self

from gpugraph.framework import dtypes, nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient
from gpugraph.ops.array.core import group, no_op
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import is_finite
from gpugraph.ops.math.reductions import reduce_all
from gpugraph.variables.variable import Variable


class LossScale(abc.ABC):
    """Calling it gives the factor for the loss, as a float32 scalar."""

    def __init__(self) -> None:
        self._weights: dict[str, Variable] = {}

    @abc.abstractmethod
    def __call__(self) -> Tensor: ...

    @abc.abstractmethod
    def update(self, grads: Any) -> tuple[Operation | Tensor, Tensor | bool]:
        """An op that adapts the scale to the unscaled gradients, and whether those are fit to apply."""

    @abc.abstractmethod
    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments."""

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """The loss scale that `get_config` described."""
        return cls(**config)

    def _add_weight(self, name: str, initial_value: float, dtype: dtypes.DType | None = None) -> Variable:
        self._weights[name] = Variable(initial_value, False, name=name, dtype=dtype, use_resource=True)
        return self._weights[name]

    def _tracked_children(self) -> Mapping[str, object]:
        return dict(sorted(self._weights.items()))


class FixedLossScale(LossScale):
    """A scale that never changes."""

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        if not isinstance(loss_scale_value, int | float) or loss_scale_value < 1:
            raise ValueError(f"loss_scale_value must be a Python number of at least 1, not {loss_scale_value!r}.")
        self._value = float(loss_scale_value)

    def __call__(self) -> Tensor:
        return convert_to_tensor(self._value)

    def update(self, grads: Any) -> tuple[Operation, bool]:
        return no_op(), True

    def get_config(self) -> dict[str, Any]:
        return {"loss_scale_value": self._value}


class DynamicLossScale(LossScale):
    """Grows by `multiplier` after `increment_period` steps with finite gradients, and shrinks after any other step."""

    def __init__(
        self, initial_loss_scale: float = 2**15, increment_period: int = 2000, multiplier: float = 2.0
    ) -> None:
        super().__init__()
        self._initial_loss_scale = float(initial_loss_scale)
        self._increment_period = int(increment_period)
        self._multiplier = float(multiplier)
        self._current_loss_scale = self._add_weight("current_loss_scale", self._initial_loss_scale, dtypes.float32)
        self._num_good_steps = self._add_weight("good_steps", 0, dtypes.int64)

    @property
    def initial_loss_scale(self) -> float:
        return self._initial_loss_scale

    @property
    def increment_period(self) -> int:
        return self._increment_period

    @property
    def multiplier(self) -> float:
        return self._multiplier

    def __call__(self) -> Tensor:
        return convert_to_tensor(self._current_loss_scale)

    def update(self, grads: Any) -> tuple[Operation | Tensor, Tensor]:
        scale = self._current_loss_scale
        count = self._num_good_steps

        def grow() -> Operation:
            larger = scale * self._multiplier
            return group(cond(is_finite(larger), lambda: scale.assign(larger).op, no_op), count.assign(0))

        def go_on() -> Operation:
            return cond(count + 1 >= self._increment_period, grow, lambda: count.assign_add(1).op)

        def shrink() -> Operation:
            smaller = maximum(scale / self._multiplier, 1)
            return group(count.assign(0), scale.assign(smaller))

        all_finite = reduce_all([reduce_all(is_finite(grad)) for grad in nest.flatten(grads) if grad is not None])
        return cond(all_finite, go_on, shrink), all_finite

    def get_config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("initial_loss_scale", "increment_period", "multiplier")}


def get(identifier: LossScale | float | str | None) -> LossScale | None:
    """The LossScale that a number or "dynamic" stands for."""
    if isinstance(identifier, int | float):
        return FixedLossScale(identifier)
    if identifier == "dynamic":
        return DynamicLossScale()
    if isinstance(identifier, str) or not (identifier is None or isinstance(identifier, LossScale)):
        raise ValueError(f'A loss scale is a number, "dynamic" or a LossScale, not {identifier!r}.')
    return identifier


def times(value: Gradient, factor: Tensor) -> Any:
    """A loss or a gradient of any float type, multiplied by a float32 scalar."""
    if isinstance(value, IndexedSlices):
        return IndexedSlices(times(value.values, factor), value.indices, value.dense_shape)
    return value * cast(factor, value.dtype.base_dtype)
