"""Weight decay that is decoupled from the gradient (Loshchilov and Hutter, 2019)."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from gpugraph.framework.conversion import convert_to_tensor, is_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.math.casts import cast
from gpugraph.ops.state.assignments import update
from gpugraph.training.optimizers.algorithms import AdamOptimizer, MomentumOptimizer
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.types import Hyperparameter, NestedVariables, Update
from gpugraph.variables.variable import Variable

if TYPE_CHECKING:
    _Mixin = Optimizer
else:
    _Mixin = object


class DecoupledWeightDecayExtension(_Mixin):
    """Put first among an optimizer's bases, it subtracts `weight_decay` times the variable before each update.

    The learning rate plays no part in that, so a schedule must be applied to both. `decay_var_list` limits the decay
    to some variables. A sparse step decays only its own rows.
    """

    def __init__(self, weight_decay: Hyperparameter, **kwargs: Any) -> None:
        self._weight_decay = weight_decay
        self._decay_var_list: set[Variable] = set()
        super().__init__(**kwargs)

    def minimize(
        self,
        loss: Tensor | Callable[[], Tensor],
        global_step: TensorLike | None = None,
        var_list: NestedVariables | None = None,
        gate_gradients: int = Optimizer.GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Tensor | None = None,
        decay_var_list: Iterable[Variable] | None = None,
    ) -> Operation:
        options = gate_gradients, aggregation_method, colocate_gradients_with_ops, grad_loss
        pairs = self.compute_gradients(loss, var_list, *options)
        return self.apply_gradients(pairs, global_step, name, decay_var_list)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Operand | None, Variable]],
        global_step: TensorLike | None = None,
        name: str | None = None,
        decay_var_list: Iterable[Variable] | None = None,
    ) -> Operation:
        self._decay_var_list = set(decay_var_list or ())
        return super().apply_gradients(grads_and_vars, global_step=global_step, name=name)

    def _prepare(self) -> None:
        self._decay_rate: Any = self._call_if_callable(self._weight_decay)
        self._weight_decay_tensor = convert_to_tensor(self._decay_rate, name="weight_decay")
        super()._prepare()

    def _after_decay(self, var: Variable, indices: Tensor | None = None) -> AbstractContextManager[None]:
        if self._decay_var_list and var not in self._decay_var_list:
            return nullcontext()
        rate = cast(self._decay_rate, var.dtype.base_dtype) if is_tensor(self._decay_rate) else self._decay_rate
        if indices is None:
            return control_dependencies([var.assign_sub(rate * var, self._use_locking)])
        decayed = update("ScatterAdd", var, indices, -rate * gather(var, indices), use_locking=self._use_locking)
        return control_dependencies([decayed._as_graph_element()])

    def _apply_dense(self, grad: Tensor, var: Variable) -> Update:
        with self._after_decay(var):
            return super()._apply_dense(grad, var)

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Update:
        with self._after_decay(handle):
            return super()._resource_apply_dense(grad, handle)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        with self._after_decay(var, grad.indices):
            return super()._apply_sparse(grad, var)

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        with self._after_decay(handle, indices):
            return super()._resource_apply_sparse(grad, handle, indices)


def extend_with_decoupled_weight_decay(base_optimizer: type[Optimizer]) -> type[Optimizer]:
    """A subclass that takes `weight_decay`, and then the arguments of `base_optimizer`."""

    class OptimizerWithDecoupledWeightDecay(DecoupledWeightDecayExtension, base_optimizer):  # type: ignore[valid-type, misc]
        def __init__(self, weight_decay: Hyperparameter, *args: Any, **kwargs: Any) -> None:
            self._weight_decay = weight_decay
            self._decay_var_list = set()
            base_optimizer.__init__(self, *args, **kwargs)

    return OptimizerWithDecoupledWeightDecay


class AdamWOptimizer(DecoupledWeightDecayExtension, AdamOptimizer):  # type: ignore[misc]
    """Adam with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: Hyperparameter,
        learning_rate: Hyperparameter = 0.001,
        beta1: Hyperparameter = 0.9,
        beta2: Hyperparameter = 0.999,
        epsilon: Hyperparameter = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        settings = {"learning_rate": learning_rate, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(weight_decay, **settings, use_locking=use_locking, name=name)


class MomentumWOptimizer(DecoupledWeightDecayExtension, MomentumOptimizer):  # type: ignore[misc]
    """Momentum with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: Hyperparameter,
        learning_rate: Hyperparameter,
        momentum: Hyperparameter,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        settings = {"learning_rate": learning_rate, "momentum": momentum, "use_nesterov": use_nesterov}
        super().__init__(weight_decay, **settings, use_locking=use_locking, name=name)
