"""Learning rates that depend on the step."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

from gpugraph.addons.keras.types import Config
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.layers.identifiers import Family, serialize_keras_object
from gpugraph.ops.math.casts import cast
from gpugraph.training.optimizers import schedules


class LearningRateSchedule:
    """A subclass defines `__call__` and `get_config`."""

    def __call__(self, step: Operand) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define __call__.")

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes an equal schedule."""
        if not dataclasses.is_dataclass(self):
            raise NotImplementedError(f"{type(self).__name__} does not define get_config.")
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(**config)


@dataclasses.dataclass(eq=False)
class _ByRate(LearningRateSchedule):
    initial_learning_rate: float
    decay_steps: int
    decay_rate: float
    staircase: bool = False
    name: str | None = None


class ExponentialDecay(_ByRate):
    """`tf.train.exponential_decay`."""

    def __call__(self, step: Any) -> Tensor:
        settings = self.decay_steps, self.decay_rate, self.staircase, self.name
        return schedules.exponential_decay(self.initial_learning_rate, step, *settings)


class InverseTimeDecay(_ByRate):
    """`tf.train.inverse_time_decay`."""

    def __call__(self, step: Any) -> Tensor:
        settings = self.decay_steps, self.decay_rate, self.staircase, self.name
        return schedules.inverse_time_decay(self.initial_learning_rate, step, *settings)


@dataclasses.dataclass(eq=False)
class PolynomialDecay(LearningRateSchedule):
    """`tf.train.polynomial_decay`."""

    initial_learning_rate: float
    decay_steps: int
    end_learning_rate: float = 0.0001
    power: float = 1.0
    cycle: bool = False
    name: str | None = None

    def __call__(self, step: Any) -> Tensor:
        settings = self.decay_steps, self.end_learning_rate, self.power, self.cycle, self.name
        return schedules.polynomial_decay(self.initial_learning_rate, step, *settings)


@dataclasses.dataclass(eq=False)
class PiecewiseConstantDecay(LearningRateSchedule):
    """`tf.train.piecewise_constant`."""

    boundaries: Sequence[float]
    values: Sequence[float]
    name: str | None = None

    def __call__(self, step: Any) -> Tensor:
        step = convert_to_tensor(step)
        boundaries = [cast(each, step.dtype.base_dtype) for each in self.boundaries]
        return schedules.piecewise_constant(step, boundaries, self.values, self.name)


_KINDS = (ExponentialDecay, InverseTimeDecay, PiecewiseConstantDecay, PolynomialDecay)
deserialize = Family("schedule", {each.__name__: each for each in _KINDS}).deserialize


def serialize(learning_rate_schedule: LearningRateSchedule) -> Config:
    """The schedule's class name and config."""
    return serialize_keras_object(learning_rate_schedule)
