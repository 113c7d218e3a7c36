"""The built-in optimizers. Their private attributes have TF's names, because subclasses and programs use them."""

from __future__ import annotations

from gpugraph.framework.conversion import constant, is_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array.core import group
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.state import assignments
from gpugraph.training.optimizers.rules import RuleOptimizer, created, in_dtype_of
from gpugraph.training.types import Hyperparameter, Update
from gpugraph.variables.initializers import Constant, Ones
from gpugraph.variables.variable import ResourceVariable, Variable


class _Additive(RuleOptimizer):
    """An optimizer whose sparse update adds up repeated rows itself, so that its shapes do not depend on the data."""

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Update:
        if type(self)._apply_sparse is RuleOptimizer._apply_sparse:
            return self._apply_sparse(grad, var)
        return super()._apply_sparse_duplicate_indices(grad, var)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        if type(self)._resource_apply_sparse is RuleOptimizer._resource_apply_sparse:
            return self._resource_apply_sparse(grad, handle, indices)
        return super()._resource_apply_sparse_duplicate_indices(grad, handle, indices)


class GradientDescentOptimizer(_Additive):
    """Subtracts `learning_rate` times the gradient."""

    def __init__(self, learning_rate: Hyperparameter, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate

    def _prepare(self) -> None:
        [self._learning_rate_tensor] = self._tensors(learning_rate=self._learning_rate)

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        if indices is None:
            return self._apply("GradientDescent", grad, var, None, "", self._learning_rate_tensor)
        if isinstance(var, ResourceVariable):
            rate = self._call_if_callable(self._learning_rate)
            step = -grad * (cast(rate, var.dtype) if is_tensor(rate) else rate)
            return assignments.update("ScatterAdd", var, indices, step, read=False)
        step = grad * cast(self._learning_rate_tensor, var.dtype.base_dtype)
        return assignments.update("ScatterSub", var, indices, step, use_locking=self._use_locking, read=False)


class MomentumOptimizer(RuleOptimizer):
    """Descends along a sum of past gradients that decays by `momentum`. A sparse step touches only its own rows."""

    def __init__(
        self,
        learning_rate: Hyperparameter,
        momentum: Hyperparameter,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._momentum = momentum
        self._use_nesterov = use_nesterov

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "momentum", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor, self._momentum_tensor = self._tensors(
            learning_rate=self._learning_rate, momentum=self._momentum
        )

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        scalars = self._learning_rate_tensor, self._momentum_tensor
        return self._apply("Momentum", grad, var, indices, "momentum", *scalars, use_nesterov=self._use_nesterov)


class AdamOptimizer(RuleOptimizer):
    """Adam (Kingma and Ba, 2015), with `epsilon` added before the bias correction. A sparse step moves every row."""

    def __init__(
        self,
        learning_rate: Hyperparameter = 0.001,
        beta1: Hyperparameter = 0.9,
        beta2: Hyperparameter = 0.999,
        epsilon: Hyperparameter = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr = learning_rate
        self._beta1 = beta1
        self._beta2 = beta2
        self._epsilon = epsilon

    def _get_beta_accumulators(self) -> tuple[Variable | None, Variable | None]:
        return self._get_non_slot_variable("beta1_power"), self._get_non_slot_variable("beta2_power")

    def _create_slots(self, var_list: list[Variable]) -> None:
        first = min(var_list, key=lambda var: var.name)
        self._create_non_slot_variable(self._beta1, "beta1_power", first)
        self._create_non_slot_variable(self._beta2, "beta2_power", first)
        self._create_moments(var_list)

    def _create_moments(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "m", self._name)
            self._zeros_slot(var, "v", self._name)

    def _prepare(self) -> None:
        self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t = self._tensors(
            learning_rate=self._lr, beta1=self._beta1, beta2=self._beta2, epsilon=self._epsilon
        )

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        if indices is not None:
            return self._sparse_update(grad, var, indices)
        return self._apply("Adam", grad, var, None, "m v", *self._settings(var))

    def _settings(self, var: Variable) -> list[TensorLike]:
        """The powers of the betas, the learning rate, the betas and epsilon."""
        powers = map(created, self._get_beta_accumulators())
        return in_dtype_of(var, [*powers, self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t])

    def _corrected_settings(self, var: Variable) -> list[TensorLike]:
        """The learning rate with its bias correction, the betas and epsilon."""
        power1, power2, rate, *others = self._settings(var)
        return [rate * sqrt(1 - power2) / (1 - power1), *others]

    def _decayed_and_added(self, slot: Variable, decay: TensorLike, indices: Tensor, rows: Tensor) -> Tensor:
        with control_dependencies([slot.assign(slot * decay, self._use_locking)]):
            added = assignments.update("ScatterAdd", slot, indices, rows, use_locking=self._use_locking)
            return added._as_graph_element()

    def _sparse_update(self, grad: Tensor, var: Variable, indices: Tensor) -> Operation:
        """From plain ops, as in TF. A pass makes the additions dense."""
        rate, beta1, beta2, epsilon = self._corrected_settings(var)
        m, v = self._slots_of(var, "m v")
        first = self._decayed_and_added(m, beta1, indices, grad * (1 - beta1))
        second = self._decayed_and_added(v, beta2, indices, grad * grad * (1 - beta2))
        root = sqrt(second)
        return group(var.assign_sub(rate * first / (root + epsilon), self._use_locking), first, second)

    def _finish(self, update_ops: list[Update], name_scope: str) -> Operation:
        powers = [created(power) for power in self._get_beta_accumulators()]
        with control_dependencies(update_ops), colocate_with(powers[0]):
            advanced = [
                power.assign(power * beta, self._use_locking)
                for power, beta in zip(powers, (self._beta1_t, self._beta2_t), strict=True)
            ]
        return group(*update_ops, *advanced, name=name_scope)


class RMSPropOptimizer(RuleOptimizer):
    """Divides the gradient by its running root mean square, or, if `centered`, by its running standard deviation."""

    def __init__(
        self,
        learning_rate: Hyperparameter,
        decay: Hyperparameter = 0.9,
        momentum: Hyperparameter = 0.0,
        epsilon: Hyperparameter = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._decay = decay
        self._momentum = momentum
        self._epsilon = epsilon
        self._centered = centered

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, Ones(), 1.0, "rms", self._name)
            if self._centered:
                self._zeros_slot(var, "mg", self._name)
            self._zeros_slot(var, "momentum", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor, self._decay_tensor, self._momentum_tensor, self._epsilon_tensor = self._tensors(
            learning_rate=self._learning_rate, decay=self._decay, momentum=self._momentum, epsilon=self._epsilon
        )

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        rule, slots = ("CenteredRMSProp", "mg rms momentum") if self._centered else ("RMSProp", "rms momentum")
        scalars = self._learning_rate_tensor, self._decay_tensor, self._momentum_tensor, self._epsilon_tensor
        return self._apply(rule, grad, var, indices, slots, *scalars)


class AdagradOptimizer(RuleOptimizer):
    """Divides the gradient by the root of the sum of its past squares (Duchi, Hazan and Singer, 2011)."""

    def __init__(
        self,
        learning_rate: Hyperparameter,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        _check_positive(initial_accumulator_value)
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._initial_accumulator_value = initial_accumulator_value

    def _create_slots(self, var_list: list[Variable]) -> None:
        start = self._initial_accumulator_value
        for var in var_list:
            self._filled_slot(var, Constant(start), start, "accumulator", self._name)

    def _prepare(self) -> None:
        [self._learning_rate_tensor] = self._tensors(learning_rate=self._learning_rate)

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        return self._apply("Adagrad", grad, var, indices, "accumulator", self._learning_rate_tensor)


class AdadeltaOptimizer(RuleOptimizer):
    """Scales the gradient by the ratio of the running sizes of the updates and the gradients (Zeiler, 2012)."""

    def __init__(
        self,
        learning_rate: Hyperparameter = 0.001,
        rho: Hyperparameter = 0.95,
        epsilon: Hyperparameter = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr = learning_rate
        self._rho = rho
        self._epsilon = epsilon

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "accum", self._name)
            self._zeros_slot(var, "accum_update", self._name)

    def _prepare(self) -> None:
        self._lr_t, self._rho_t, self._epsilon_t = self._tensors(lr=self._lr, rho=self._rho, epsilon=self._epsilon)

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        scalars = self._lr_t, self._rho_t, self._epsilon_t
        return self._apply("Adadelta", grad, var, indices, "accum accum_update", *scalars)


class _Regularized(RuleOptimizer):
    """An optimizer that applies L1 and L2 penalties itself, and so drives weights to exactly zero."""

    def __init__(
        self, learning_rate: Hyperparameter, l1: Hyperparameter, l2: Hyperparameter, use_locking: bool, name: str
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._l1_regularization_strength = l1
        self._l2_regularization_strength = l2

    def _prepare(self) -> None:
        self._scalars = self._tensors(
            learning_rate=self._learning_rate,
            l1_regularization_strength=self._l1_regularization_strength,
            l2_regularization_strength=self._l2_regularization_strength,
        )

    def _accumulator(self, var: Variable, start: float, slot_name: str, op_name: str) -> None:
        with colocate_with(var):
            filled = constant(start, var.dtype, var.shape) if var.shape.is_fully_defined() else None
        self._filled_slot(var, filled, start, slot_name, op_name)


class ProximalGradientDescentOptimizer(_Regularized):
    """Gradient descent, with each step shrunk by the L1 and L2 penalties (Duchi and Singer, 2009)."""

    def __init__(
        self,
        learning_rate: Hyperparameter,
        l1_regularization_strength: Hyperparameter = 0.0,
        l2_regularization_strength: Hyperparameter = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(learning_rate, l1_regularization_strength, l2_regularization_strength, use_locking, name)

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        return self._apply("ProximalGradientDescent", grad, var, indices, "", *self._scalars)


class ProximalAdagradOptimizer(_Regularized):
    """Adagrad, with each step shrunk by the L1 and L2 penalties."""

    def __init__(
        self,
        learning_rate: Hyperparameter,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Hyperparameter = 0.0,
        l2_regularization_strength: Hyperparameter = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        _check_positive(initial_accumulator_value)
        super().__init__(learning_rate, l1_regularization_strength, l2_regularization_strength, use_locking, name)
        self._initial_accumulator_value = initial_accumulator_value

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._accumulator(var, self._initial_accumulator_value, "accumulator", self._name)

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        return self._apply("ProximalAdagrad", grad, var, indices, "accumulator", *self._scalars)


class FtrlOptimizer(_Regularized):
    """Follow the regularized leader (McMahan and others, 2013). The shrinkage is an L2 penalty added to the loss."""

    def __init__(
        self,
        learning_rate: Hyperparameter,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power is {learning_rate_power}, but cannot be positive.")
        for setting, value in {
            "initial_accumulator_value": initial_accumulator_value,
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
            "l2_shrinkage_regularization_strength": l2_shrinkage_regularization_strength,
        }.items():
            if value < 0:
                raise ValueError(f"{setting} is {value}, but cannot be negative.")
        super().__init__(learning_rate, l1_regularization_strength, l2_regularization_strength, use_locking, name)
        self._learning_rate_power = learning_rate_power
        self._initial_accumulator_value = initial_accumulator_value
        self._accum_name = accum_name
        self._linear_name = linear_name
        self._l2_shrinkage_regularization_strength = l2_shrinkage_regularization_strength

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._accumulator(var, self._initial_accumulator_value, "accum", self._accum_name or self._name)
            self._zeros_slot(var, "linear", self._linear_name or self._name)

    def _prepare(self) -> None:
        super()._prepare()
        self._shrinkage_tensor, self._learning_rate_power_tensor = self._tensors(
            l2_shrinkage_regularization_strength=self._l2_shrinkage_regularization_strength,
            learning_rate_power=self._learning_rate_power,
        )

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        rule, extra = (
            ("FtrlV2", [self._shrinkage_tensor]) if self._l2_shrinkage_regularization_strength else ("Ftrl", [])
        )
        scalars = *self._scalars, *extra, self._learning_rate_power_tensor
        return self._apply(rule, grad, var, indices, "accum linear", *scalars)


def _check_positive(initial_accumulator_value: float) -> None:
    if initial_accumulator_value <= 0:
        raise ValueError(f"initial_accumulator_value must be positive: {initial_accumulator_value}")
