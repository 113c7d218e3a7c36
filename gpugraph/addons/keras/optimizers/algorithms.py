"""Keras's optimizers. Each is a formula for the next value of a variable and of its slots."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from gpugraph.addons.keras.optimizers.base import Optimizer
from gpugraph.addons.keras.optimizers.schedules import LearningRateSchedule
from gpugraph.addons.keras.types import Config
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.layers.identifiers import Family, Objects, serialize_keras_object
from gpugraph.ops.array.core import group
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.shapes import shape
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.clipping import clip_by_value
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.state.assignments import assign
from gpugraph.ops.state.scatter import scatter_update
from gpugraph.training.optimizers.base import Optimizer as GraphOptimizer
from gpugraph.training.types import Hyperparameter
from gpugraph.variables.initializers import Constant
from gpugraph.variables.variable import Variable

Rate: TypeAlias = "Hyperparameter | LearningRateSchedule"


def _average(old: Tensor, new: Tensor, keep: Tensor) -> Tensor:
    return keep * old + (1 - keep) * new


def _densified(rows: Tensor, var: Variable, indices: Tensor) -> Tensor:
    return convert_to_tensor(IndexedSlices(rows, indices, shape(var)))


def _is_used(momentum: Hyperparameter) -> bool:
    if isinstance(momentum, int | float) and not 0 <= momentum <= 1:
        raise ValueError(f"momentum must lie between 0 and 1, but is {momentum}.")
    return not isinstance(momentum, int | float) or momentum > 0


class _Formula(Optimizer):
    """`settings` can change between steps; `constants` cannot. `slots` has the value at which each one starts."""

    _moves_every_row = False  # whether a sparse gradient counts as a dense one with zeros

    def __init__(
        self, name: str, options: dict[str, Any], slots: dict[str, float], constants: dict[str, Any], **settings: Any
    ) -> None:
        super().__init__(name, **options)
        self._starts = slots
        self._constants = list(constants)
        vars(self).update(constants)
        self._hyper = settings | {"decay": self._initial_decay}
        self._hyper["learning_rate"] = options.get("lr", settings["learning_rate"])

    def get_config(self) -> dict[str, Any]:
        settings = {name: self._serialize_hyperparameter(name) for name in self._hyper}
        return super().get_config() | settings | {name: getattr(self, name) for name in self._constants}

    def _next(self, grad: Tensor, value: Tensor, *slots: Tensor) -> list[Tensor]:
        """The variable's next value, and then that of each slot."""
        raise NotImplementedError

    def _settings(self, dtype: DType, names: str) -> list[Tensor]:
        return [self._decayed_lr(dtype), *(self._get_hyper(name, dtype) for name in names.split())]

    def _step(self, dtype: DType) -> Tensor:
        """The number of this step, from 1."""
        return cast(self.iterations + 1, dtype)

    def _create_slots(self, var_list: list[Variable]) -> None:
        for name, start in self._starts.items():
            for var in var_list:
                self.add_slot(var, name, Constant(start))

    def _state(self, var: Variable) -> list[Variable]:
        return [var, *(self.get_slot(var, name) for name in self._starts)]

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Operation:
        state = self._state(handle)
        values = self._next(convert_to_tensor(grad), *map(convert_to_tensor, state))
        with control_dependencies(values):
            return group(*map(assign, state, values))

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Operation:
        if self._moves_every_row:
            return self._resource_apply_dense(_densified(grad, handle, indices), handle)
        state = self._state(handle)
        values = self._next(grad, *(gather(each, indices) for each in state))
        with control_dependencies(values):
            return group(*(scatter_update(each, indices, rows) for each, rows in zip(state, values, strict=True)))


class SGD(_Formula):
    """Gradient descent, with a velocity that includes the learning rate."""

    def __init__(
        self,
        learning_rate: Rate = 0.01,
        momentum: Hyperparameter = 0.0,
        nesterov: bool = False,
        name: str = "SGD",
        **kwargs: float,
    ) -> None:
        slots = {"momentum": 0.0} if _is_used(momentum) else {}
        super().__init__(name, kwargs, slots, {"nesterov": nesterov}, learning_rate=learning_rate, momentum=momentum)

    def _next(self, grad: Tensor, value: Tensor, *slots: Tensor) -> list[Tensor]:
        rate, momentum = self._settings(grad.dtype, "momentum")
        if not slots:
            return [value - rate * grad]
        velocity = momentum * slots[0] - rate * grad
        return [value + (momentum * velocity - rate * grad if self.nesterov else velocity), velocity]


class RMSprop(_Formula):
    """Divides the gradient by its recent root mean square, or with `centered` by its standard deviation."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        rho: Hyperparameter = 0.9,
        momentum: Hyperparameter = 0.0,
        epsilon: float = 1e-7,
        centered: bool = False,
        name: str = "RMSprop",
        **kwargs: float,
    ) -> None:
        self._moves_every_row = not _is_used(momentum)
        slots = {
            key: 0.0 for key, is_kept in (("rms", True), ("momentum", _is_used(momentum)), ("mg", centered)) if is_kept
        }
        constants = {"epsilon": epsilon or 1e-7, "centered": centered}
        super().__init__(name, kwargs, slots, constants, learning_rate=learning_rate, rho=rho, momentum=momentum)

    def _next(self, grad: Tensor, value: Tensor, *slots: Tensor) -> list[Tensor]:
        rate, rho, momentum = self._settings(grad.dtype, "rho momentum")
        square = _average(slots[0], grad * grad, rho)
        mean = [_average(slots[-1], grad, rho)] if self.centered else []
        spread = square - mean[0] * mean[0] if self.centered else square
        if "momentum" not in self._starts:
            return [value - rate * grad / (sqrt(spread) + self.epsilon), square, *mean]
        velocity = momentum * slots[1] + rate * grad / sqrt(spread + self.epsilon)
        return [value - velocity, square, velocity, *mean]


class Adagrad(_Formula):
    """Divides the gradient by the root of the sum of its past squares."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float = 1e-7,
        name: str = "Adagrad",
        **kwargs: float,
    ) -> None:
        if initial_accumulator_value < 0:
            raise ValueError(f"initial_accumulator_value must not be negative, but is {initial_accumulator_value}.")
        constants = {"initial_accumulator_value": initial_accumulator_value, "epsilon": epsilon or 1e-7}
        slots = {"accumulator": initial_accumulator_value}
        super().__init__(name, kwargs, slots, constants, learning_rate=learning_rate)

    def _next(self, grad: Tensor, value: Tensor, *slots: Tensor) -> list[Tensor]:
        total = slots[0] + grad * grad
        return [value - self._decayed_lr(grad.dtype) * grad / (sqrt(total) + self.epsilon), total]


class Adadelta(_Formula):
    """Scales the gradient by the ratio of recent steps to recent gradients (Zeiler, 2012)."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        rho: Hyperparameter = 0.95,
        epsilon: float = 1e-7,
        name: str = "Adadelta",
        **kwargs: float,
    ) -> None:
        slots = {"accum_grad": 0.0, "accum_var": 0.0}
        super().__init__(name, kwargs, slots, {"epsilon": epsilon or 1e-7}, learning_rate=learning_rate, rho=rho)

    def _next(self, grad: Tensor, value: Tensor, *slots: Tensor) -> list[Tensor]:
        rate, rho = self._settings(grad.dtype, "rho")
        square = _average(slots[0], grad * grad, rho)
        change = sqrt(slots[1] + self.epsilon) / sqrt(square + self.epsilon) * grad
        return [value - rate * change, square, _average(slots[1], change * change, rho)]


class Adam(_Formula):
    """Adam (Kingma and Ba, 2015). With `amsgrad`, it divides by the largest second moment so far."""

    _moves_every_row = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: Hyperparameter = 0.9,
        beta_2: Hyperparameter = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        name: str = "Adam",
        **kwargs: float,
    ) -> None:
        slots = dict.fromkeys(["m", "v", "vhat"] if amsgrad else ["m", "v"], 0.0)
        constants = {"epsilon": epsilon or 1e-7, "amsgrad": amsgrad}
        super().__init__(name, kwargs, slots, constants, learning_rate=learning_rate, beta_1=beta_1, beta_2=beta_2)

    def _next(self, grad: Tensor, value: Tensor, *slots: Tensor) -> list[Tensor]:
        rate, beta_1, beta_2 = self._settings(grad.dtype, "beta_1 beta_2")
        step = self._step(grad.dtype)
        moments = [_average(slots[0], grad, beta_1), _average(slots[1], grad * grad, beta_2)]
        moments += [maximum(slots[2], moments[1])] if self.amsgrad else []
        rate *= sqrt(1 - beta_2**step) / (1 - beta_1**step)
        return [value - rate * moments[0] / (sqrt(moments[-1]) + self.epsilon), *moments]


class Adamax(_Formula):
    """Adam with the infinity norm in place of the second moment."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: Hyperparameter = 0.9,
        beta_2: Hyperparameter = 0.999,
        epsilon: float = 1e-7,
        name: str = "Adamax",
        **kwargs: float,
    ) -> None:
        slots, constants = {"m": 0.0, "v": 0.0}, {"epsilon": epsilon or 1e-7}
        super().__init__(name, kwargs, slots, constants, learning_rate=learning_rate, beta_1=beta_1, beta_2=beta_2)

    def _next(self, grad: Tensor, value: Tensor, *slots: Tensor) -> list[Tensor]:
        rate, beta_1, beta_2 = self._settings(grad.dtype, "beta_1 beta_2")
        mean, peak = _average(slots[0], grad, beta_1), maximum(beta_2 * slots[1], abs(grad))
        return [value - rate / (1 - beta_1 ** self._step(grad.dtype)) * mean / (peak + self.epsilon), mean, peak]


class Nadam(_Formula):
    """Adam with Nesterov's momentum (Dozat, 2016). `schedule_decay` is how fast the momentum warms up."""

    def __init__(
        self,
        learning_rate: Hyperparameter = 0.001,
        beta_1: Hyperparameter = 0.9,
        beta_2: Hyperparameter = 0.999,
        epsilon: float = 1e-7,
        name: str = "Nadam",
        **kwargs: float,
    ) -> None:
        if isinstance(kwargs.get("lr", learning_rate), LearningRateSchedule):
            raise ValueError("Nadam takes no LearningRateSchedule.")
        kwargs["decay"] = kwargs.pop("schedule_decay", 0.004)
        slots, constants = {"m": 0.0, "v": 0.0}, {"epsilon": epsilon or 1e-7}
        super().__init__(name, kwargs, slots, constants, learning_rate=learning_rate, beta_1=beta_1, beta_2=beta_2)

    def _create_slots(self, var_list: list[Variable]) -> None:
        if not self._slots:
            self._product = self.add_weight("momentum_cache", [], var_list[0].dtype.base_dtype, "ones")
            self._weights.append(self._product)
        super()._create_slots(var_list)

    def _momentum(self, step: Tensor) -> Tensor:
        beta_1, decay = (self._get_hyper(name, step.dtype) for name in ("beta_1", "decay"))
        return beta_1 * (1 - 0.5 * 0.96 ** (decay * step))

    def _next(self, grad: Tensor, value: Tensor, *slots: Tensor) -> list[Tensor]:
        rate, beta_1, beta_2 = (self._get_hyper(name, grad.dtype) for name in ("learning_rate", "beta_1", "beta_2"))
        step = self._step(grad.dtype)
        now, later = self._momentum(step), self._momentum(step + 1)
        product = cast(self._product, grad.dtype) * now
        mean, square = _average(slots[0], grad, beta_1), _average(slots[1], grad * grad, beta_2)
        direction = (1 - now) * grad / (1 - product) + later * mean / (1 - product * later)
        return [value - rate * direction / (sqrt(square / (1 - beta_2**step)) + self.epsilon), mean, square]

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Operation:
        """Every row's moments decay, but only the given rows move."""
        state = self._state(handle)
        values = self._next(_densified(grad, handle, indices), *map(convert_to_tensor, state))
        with control_dependencies(values):
            moved = scatter_update(handle, indices, gather(values[0], indices))
            return group(moved, *map(assign, state[1:], values[1:]))

    def _finish(self, iterations: Variable) -> Operation:
        product = self._product * self._momentum(self._step(self._product.dtype))
        with control_dependencies([assign(self._product, product)]):
            return super()._finish(iterations)


class Ftrl(_Formula):
    """Follow the regularized leader (McMahan and others, 2013)."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        name: str = "Ftrl",
        l2_shrinkage_regularization_strength: float = 0.0,
        **kwargs: float,
    ) -> None:
        constants = {
            "initial_accumulator_value": initial_accumulator_value,
            "l2_shrinkage_regularization_strength": l2_shrinkage_regularization_strength,
        }
        penalties = {
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
        }
        if learning_rate_power > 0 or min((constants | penalties).values()) < 0:
            raise ValueError("Ftrl's learning_rate_power must not be positive, nor its other settings negative.")
        slots = {"accumulator": initial_accumulator_value, "linear": 0.0}
        rates = {"learning_rate": learning_rate, "learning_rate_power": learning_rate_power}
        super().__init__(name, kwargs, slots, constants, **rates, **penalties)

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:  # TensorFlow has this one's weights by variable, and not by slot
            super()._create_slots([var])

    def _next(self, grad: Tensor, value: Tensor, *slots: Tensor) -> list[Tensor]:
        names = "learning_rate_power l1_regularization_strength l2_regularization_strength"
        rate, power, l1, l2 = self._settings(grad.dtype, names)
        total = slots[0] + grad * grad
        shrunk = grad + 2 * self.l2_shrinkage_regularization_strength * value
        linear = slots[1] + shrunk - (total**-power - slots[0] ** -power) / rate * value
        return [(clip_by_value(linear, -l1, l1) - linear) / (total**-power / rate + 2 * l2), total, linear]


_KINDS = (SGD, Adadelta, Adagrad, Adam, Adamax, Ftrl, Nadam, RMSprop)
_OPTIMIZERS = Family("optimizer", {name: kind for kind in _KINDS for name in (kind.__name__, kind.__name__.lower())})


def serialize(optimizer: Optimizer) -> Config:
    """The optimizer's class name and config."""
    return serialize_keras_object(optimizer)


def deserialize(config: Config, custom_objects: Objects | None = None) -> Optimizer:
    """The optimizer that `serialize` described."""
    return _OPTIMIZERS.deserialize(config, custom_objects)


def get(identifier: str | Config | Optimizer | GraphOptimizer) -> Optimizer | GraphOptimizer:
    """An optimizer from its name, in either case, or from its config. An optimizer stays as it is."""
    if isinstance(identifier, str):
        return deserialize({"class_name": identifier.lower(), "config": {}})
    if isinstance(identifier, Mapping):
        return deserialize(identifier)
    if not isinstance(identifier, Optimizer | GraphOptimizer):
        raise ValueError(f"{identifier!r} is neither an optimizer, nor the name or the config of one.")
    return identifier
