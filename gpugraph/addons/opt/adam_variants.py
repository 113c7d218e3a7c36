"""Optimizers that differ from Adam in a detail."""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.ops.array.core import group, identity
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.state.assignments import update
from gpugraph.training.optimizers.algorithms import AdamOptimizer
from gpugraph.training.optimizers.rules import created, in_dtype_of
from gpugraph.training.types import Hyperparameter, Update
from gpugraph.variables.variable import ResourceVariable, Variable


class LazyAdamOptimizer(AdamOptimizer):
    """Adam whose sparse step touches only the rows of the gradient, in the averages too."""

    def _sparse_update(self, grad: Tensor, var: Variable, indices: Tensor) -> Operation:
        is_resource = isinstance(var, ResourceVariable)

        def scatter(op_type: str, target: Variable, rows: Tensor) -> Tensor:
            return update(op_type, target, indices, rows, use_locking=self._use_locking, read=not is_resource)

        rate, beta1, beta2, epsilon = self._corrected_settings(var)
        m, v = self._slots_of(var, "m v")
        first = beta1 * gather(m, indices) + (1 - beta1) * grad
        new_m = scatter("ScatterUpdate", m, first)
        second = beta2 * gather(v, indices) + (1 - beta2) * arithmetic.square(grad)
        new_v = scatter("ScatterUpdate", v, second)
        if is_resource:
            step = rate * first / (sqrt(second) + epsilon)
        else:  # the same numbers, from the nodes that TF has for references
            first = gather(new_m, indices)
            divisor = sqrt(gather(new_v, indices)) + epsilon
            step = rate * first / divisor
        return group(scatter("ScatterSub", var, step), new_m, new_v)


class NadamOptimizer(AdamOptimizer):
    """Adam with Nesterov momentum (Dozat, 2016). A sparse step moves only its own rows of the variable."""

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        if indices is None:
            return self._apply("Adam", grad, var, None, "m v", *self._settings(var), use_nesterov=True)
        rate, beta1, beta2, epsilon = self._corrected_settings(var)
        m, v = self._slots_of(var, "m v")
        share = grad * (1 - beta1)
        with control_dependencies([m.assign(m * beta1, self._use_locking)]):
            first = _scattered("ScatterAdd", m, indices, share, self._use_locking)
            ahead = share + beta1 * gather(first, indices)
        second = self._decayed_and_added(v, beta2, indices, grad * grad * (1 - beta2))
        root = sqrt(gather(second, indices))
        moved = _scattered("ScatterAdd", var, indices, -rate * ahead / (root + epsilon), self._use_locking)
        return group(moved, ahead, second)


def _scattered(op_type: str, var: Variable, indices: Tensor, rows: Tensor, use_locking: bool) -> Tensor:
    return update(op_type, var, indices, rows, use_locking=use_locking)._as_graph_element()


class AdaMaxOptimizer(AdamOptimizer):
    """Adam with the infinity norm (Kingma and Ba, 2015). A sparse step touches only its own rows."""

    def __init__(
        self,
        learning_rate: Hyperparameter = 0.001,
        beta1: Hyperparameter = 0.9,
        beta2: Hyperparameter = 0.999,
        epsilon: Hyperparameter = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)

    def _get_beta_accumulators(self) -> Variable:  # type: ignore[override]
        return created(self._get_non_slot_variable("beta1_power"))

    def _create_slots(self, var_list: list[Variable]) -> None:
        self._create_non_slot_variable(self._beta1, "beta1_power", min(var_list, key=lambda var: var.name))
        self._create_moments(var_list)

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        settings = self._get_beta_accumulators(), self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t
        if indices is None:
            return self._apply("AdaMax", grad, var, None, "m v", *settings)

        def scatter(op_type: str, target: Variable, rows: Tensor) -> Tensor:
            with control_dependencies([rows]):
                return _scattered(op_type, target, indices, rows, self._use_locking)

        power, rate, beta1, beta2, epsilon = in_dtype_of(var, settings)
        m, v = self._slots_of(var, "m v")
        first = gather(m, indices) * beta1 + grad * (1 - beta1)
        new_m = scatter("ScatterUpdate", m, first)
        largest = arithmetic.maximum(gather(v, indices) * beta2, arithmetic.abs(grad))
        new_v = scatter("ScatterUpdate", v, largest)
        return group(scatter("ScatterAdd", var, -rate / (1 - power) * (first / (largest + epsilon))), new_m, new_v)

    def _finish(self, update_ops: list[Update], name_scope: str) -> Operation:
        power = self._get_beta_accumulators()
        with control_dependencies(update_ops), colocate_with(power):
            advanced = power.assign(power * self._beta1_t, self._use_locking)
        return group(*update_ops, advanced, name=name_scope)


class AdamGSOptimizer(AdamOptimizer):
    """Adam that takes its bias correction from `global_step`, so that asynchronous updates cannot skew it."""

    def __init__(
        self,
        global_step: Operand = 0,
        learning_rate: Hyperparameter = 0.001,
        beta1: Hyperparameter = 0.9,
        beta2: Hyperparameter = 0.999,
        epsilon: Hyperparameter = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)
        self._global_step = global_step

    def _create_slots(self, var_list: list[Variable]) -> None:
        self._create_moments(var_list)

    def _prepare(self) -> None:
        super()._prepare()
        with colocate_with(self._lr_t):
            self._step_count = cast(identity(self._global_step) + 1, dtypes.float32)

    def _get_beta_accumulators(self) -> tuple[TensorLike, ...]:  # type: ignore[override]
        return tuple(arithmetic.pow(beta, self._step_count) for beta in (self._beta1_t, self._beta2_t))

    def _finish(self, update_ops: list[Update], name_scope: str) -> Operation:
        return group(*update_ops, name=name_scope)


class LazyAdamGSOptimizer(AdamGSOptimizer, LazyAdamOptimizer):
    """AdamGSOptimizer with the sparse step of LazyAdamOptimizer."""
