"""The base of Keras's optimizers. Its private methods have TensorFlow's names, because subclasses use them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from gpugraph.addons.keras.backend.sessions import batch_get_value, batch_set_value, get_value, set_value
from gpugraph.addons.keras.optimizers import schedules
from gpugraph.addons.keras.types import Config
from gpugraph.autodiff.gradients import gradients
from gpugraph.framework import dtypes, nest
from gpugraph.framework.conversion import is_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies, init_scope, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks.layers.context import NEW_VARIABLES
from gpugraph.networks.layers.identifiers import INITIALIZERS, Objects
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.clipping import clip_by_norm, clip_by_value
from gpugraph.ops.state.assignments import assign, assign_add
from gpugraph.training.optimizers.base import summed_rows
from gpugraph.training.optimizers.replicas import replica_count
from gpugraph.training.types import Update
from gpugraph.variables.variable import Variable


class Optimizer:
    """Takes `clipnorm`, `clipvalue`, `decay` and `lr` by keyword. Numeric settings become variables at the first step.

    A subclass defines `_create_slots`, `_resource_apply_dense`, `_resource_apply_sparse` and `get_config`.
    """

    def __init__(self, name: str, **kwargs: float) -> None:
        for key, value in kwargs.items():
            if key not in ("clipnorm", "clipvalue", "decay", "lr"):
                raise TypeError(f"{type(self).__name__} has no argument {key!r}.")
            if value < 0:
                raise ValueError(f"{key} must not be negative, but is {value}.")
        self._name = name
        self._use_locking = True
        self._hyper: dict[str, Any] = {}
        self._slots: dict[tuple[Variable, str], Variable] = {}
        self._weights: list[Variable] = []
        self._iterations: Variable | None = None
        self._initial_decay = kwargs.get("decay", 0.0)
        vars(self).update({key: kwargs[key] for key in ("clipnorm", "clipvalue") if key in kwargs})

    def __getattr__(self, name: str) -> Any:
        name = "learning_rate" if name == "lr" else name
        if name not in vars(self).get("_hyper", ()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._get_hyper(name)

    def __setattr__(self, name: str, value: Any) -> None:
        name = "learning_rate" if name == "lr" else name
        if name in vars(self).get("_hyper", ()):
            self._set_hyper(name, value)
        else:
            super().__setattr__(name, value)

    @property
    def iterations(self) -> Variable:
        """The number of steps so far. Set it to the global step to have that counted instead."""
        if self._iterations is None:
            self.iterations = self.add_weight("iter", [], dtypes.int64)
        assert self._iterations is not None
        return self._iterations

    @iterations.setter
    def iterations(self, variable: Variable) -> None:
        if self._iterations is not None:
            raise RuntimeError("The optimizer counts its steps in another variable already. Set iterations first.")
        self._iterations = variable
        self._weights.append(variable)

    def minimize(
        self, loss: Callable[[], Tensor], var_list: Any, grad_loss: Operand | None = None, name: str | None = None
    ) -> Operation:
        """The op for one step on `loss()`. `var_list` may be a function too, if `loss` creates the variables."""
        value = loss()
        variables = nest.flatten(var_list() if callable(var_list) else var_list)
        return self.apply_gradients(zip(self._gradients(value, variables, grad_loss), variables, strict=True), name)

    def get_gradients(self, loss: Tensor, params: Sequence[Variable]) -> list[Any]:
        """The clipped gradient by each variable. Raises ValueError if one has none."""
        variables = nest.flatten(params)
        found = self._gradients(loss, variables, None)
        if unused := [var.name for grad, var in zip(found, variables, strict=True) if grad is None]:
            raise ValueError(f"The loss has no gradient by {', '.join(unused)}.")
        return found

    def get_updates(self, loss: Tensor, params: Sequence[Variable]) -> list[Operation]:
        """The op for one step on `loss`, in a list."""
        return [self.apply_gradients(zip(self.get_gradients(loss, params), params, strict=True))]

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Variable]], name: str | None = None) -> Operation:
        """The op that updates each variable that has a gradient, and then counts the step."""
        if replica_count() > 1:
            raise NotImplementedError("tf.keras's optimizers work on one device. For several, use one of tf.train's.")
        pairs = [(grad, var) for grad, var in grads_and_vars if grad is not None]
        if not pairs:
            raise ValueError("No gradients provided for any variable.")
        with name_scope(self._name):
            iterations = self.iterations
            self._create_hypers()
            self._create_slots([var for _, var in pairs])
            with name_scope(name or self._name):
                updates = [self._apply(grad, var) for grad, var in pairs]
                with control_dependencies(updates):
                    return self._finish(iterations)

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: DTypeLike | None = None,
        initializer: Any = "zeros",
        trainable: bool | None = None,
        synchronization: object = None,
        aggregation: object = None,
    ) -> Variable:
        """A variable of the optimizer's. `initializer` may be its value."""
        make = INITIALIZERS.get(initializer) if isinstance(initializer, str) else initializer
        kind = dtype or dtypes.float32
        with init_scope():
            start = (lambda: make(shape, dtype=kind)) if callable(make) else make
            variable = Variable(start, bool(trainable), name=name, dtype=kind, use_resource=True)
        NEW_VARIABLES.get(variable.graph).append(variable)
        return variable

    def add_slot(self, var: Variable, slot_name: str, initializer: Any = "zeros") -> Variable:
        """The variable like `var` that the optimizer keeps under this name. It is made if there is none."""
        if (var, slot_name) not in self._slots:
            with colocate_with(var):
                slot = self.add_weight(f"{var.op.name}/{slot_name}", var.shape, var.dtype.base_dtype, initializer)
            self._slots[var, slot_name] = slot
            self._weights.append(slot)
        return self._slots[var, slot_name]

    def get_slot(self, var: Variable, slot_name: str) -> Variable:
        return self._slots[var, slot_name]

    def get_slot_names(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self._slots))

    def variables(self) -> list[Variable]:
        """The count of steps and the slots."""
        return self._weights

    weights = property(variables)

    def get_weights(self) -> list[np.ndarray]:
        return batch_get_value(self._weights)

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        """Takes back what `get_weights` gave. Nothing changes unless all the shapes fit."""
        wanted, given = [tuple(each.shape.as_list()) for each in self._weights], list(map(np.shape, weights))
        if given != wanted:
            raise ValueError(f"The weights of {self._name} have the shapes {wanted}, not {given}.")
        batch_set_value(zip(self._weights, weights, strict=True))

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes an equal optimizer."""
        return {"name": self._name} | {key: vars(self)[key] for key in ("clipnorm", "clipvalue") if key in vars(self)}

    @classmethod
    def from_config(cls, config: Config, custom_objects: Objects | None = None) -> Self:
        arguments = {"learning_rate" if key == "lr" else key: value for key, value in config.items()}
        if isinstance(arguments.get("learning_rate"), Mapping):
            arguments["learning_rate"] = schedules.deserialize(arguments["learning_rate"], custom_objects)
        return cls(**arguments)

    # For subclasses to define

    def _create_slots(self, var_list: list[Variable]) -> None:
        """Calls `add_slot` for all that the updates need."""

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Update:
        raise NotImplementedError(f"{type(self).__name__} does not define _resource_apply_dense.")

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        raise NotImplementedError(f"{type(self).__name__} does not define _resource_apply_sparse.")

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        values, rows = summed_rows(grad, indices)
        return self._resource_apply_sparse(values, handle, rows)

    def _finish(self, iterations: Variable) -> Operation:
        """What is done once all the variables are updated."""
        return assign_add(iterations, 1).op

    # For subclasses to call

    def _set_hyper(self, name: str, value: Any) -> None:
        old = self._hyper.get(name)
        if isinstance(old, Variable) and not (is_tensor(value) or callable(value)):
            set_value(old, value)
        else:
            self._hyper[name] = value

    def _get_hyper(self, name: str, dtype: DTypeLike | None = None) -> Any:
        self._create_hypers()
        value = self._hyper[name]
        if isinstance(value, schedules.LearningRateSchedule):
            return value
        value = value() if callable(value) else value
        return value if dtype is None else cast(value, dtype)

    def _decayed_lr(self, var_dtype: DTypeLike) -> Tensor:
        rate = self._get_hyper("learning_rate", var_dtype)
        if isinstance(rate, schedules.LearningRateSchedule):
            rate = cast(rate(cast(self.iterations, var_dtype)), var_dtype)
        if self._initial_decay:
            rate /= 1 + self._get_hyper("decay", var_dtype) * cast(self.iterations, var_dtype)
        return rate

    def _serialize_hyperparameter(self, hyperparameter_name: str) -> Any:
        value = self._hyper[hyperparameter_name]
        if isinstance(value, schedules.LearningRateSchedule):
            return schedules.serialize(value)
        return value() if callable(value) else get_value(value) if is_tensor(value) else value

    def _create_hypers(self) -> None:
        for name, value in sorted(self._hyper.items()):
            if not (is_tensor(value) or callable(value)):
                self._hyper[name] = self.add_weight(name, [], initializer=float(value))

    def _gradients(self, loss: Tensor, variables: list[Variable], grad_loss: Operand | None) -> list[Any]:
        with name_scope(f"{self._name}/gradients"):
            return [grad if grad is None else self._clipped(grad) for grad in gradients(loss, variables, grad_loss)]

    def _clipped(self, grad: Any) -> Any:
        if hasattr(self, "clipnorm"):
            grad = clip_by_norm(grad, self.clipnorm)
        return clip_by_value(grad, -self.clipvalue, self.clipvalue) if hasattr(self, "clipvalue") else grad

    def _apply(self, grad: Any, var: Variable) -> Update:
        with name_scope(f"update_{var.op.name}"), colocate_with(var):
            if isinstance(grad, IndexedSlices):
                if var.constraint is not None:
                    raise RuntimeError(f"{var.name} has a constraint, so its gradient must be dense.")
                return self._resource_apply_sparse_duplicate_indices(grad.values, var, grad.indices)
            update = self._resource_apply_dense(grad, var)
            if var.constraint is None:
                return update
            with control_dependencies([update]):
                return assign(var, var.constraint(var))
