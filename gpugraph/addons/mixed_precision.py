"""`tf.contrib.mixed_precision`: the older classes for loss scaling."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array.core import group, no_op
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.arithmetic import maximum, reciprocal
from gpugraph.ops.math.comparisons import is_finite
from gpugraph.ops.math.reductions import reduce_all
from gpugraph.ops.state.assignments import assign, assign_add
from gpugraph.training.optimizers import automatic_scaling
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.loss_scales import times
from gpugraph.training.optimizers.wrapping import OptimizerWrapper
from gpugraph.training.types import GradsAndVars, NestedVariables
from gpugraph.variables.variable import Variable


class LossScaleManager(abc.ABC):
    """Keeps the factor for the loss."""

    @abc.abstractmethod
    def get_loss_scale(self) -> TensorLike:
        """The factor, as a float32 scalar."""

    @abc.abstractmethod
    def update_loss_scale(self, finite_grads: Tensor) -> Operation | Tensor:
        """An op that adapts the factor, given whether a step's gradients were all finite."""


class FixedLossScaleManager(LossScaleManager):
    """A factor that never changes."""

    def __init__(self, loss_scale: float) -> None:
        if loss_scale < 1:
            raise ValueError(f"loss_scale must be at least 1, not {loss_scale!r}.")
        self._loss_scale = convert_to_tensor(loss_scale, dtypes.float32)

    def get_loss_scale(self) -> Tensor:
        return self._loss_scale

    def update_loss_scale(self, finite_grads: Tensor) -> Operation:
        return no_op()


class ExponentialUpdateLossScaleManager(LossScaleManager):
    """A factor that grows after some finite steps in a row, and shrinks towards 1 after some that are not."""

    def __init__(
        self,
        init_loss_scale: float,
        incr_every_n_steps: int,
        decr_every_n_nan_or_inf: int = 2,
        incr_ratio: float = 2,
        decr_ratio: float = 0.8,
    ) -> None:
        self._incr_every_n_steps = incr_every_n_steps
        self._decr_every_n_nan_or_inf = decr_every_n_nan_or_inf
        self._incr_ratio = incr_ratio
        self._decr_ratio = decr_ratio
        self._loss_scale = Variable(convert_to_tensor(init_loss_scale, dtypes.float32), False, name="loss_scale")
        self._num_good_steps = Variable(0, False, name="good_steps", dtype=dtypes.int32)
        self._num_bad_steps = Variable(0, False, name="bad_steps", dtype=dtypes.int32)

    def get_loss_scale(self) -> Variable:
        return self._loss_scale

    def update_loss_scale(self, finite_grads: Tensor) -> Tensor:
        scale = self._loss_scale
        good = self._num_good_steps
        bad = self._num_bad_steps

        def restart(new_scale: Tensor) -> Operation:
            return group(assign(scale, new_scale), group(assign(good, 0), assign(bad, 0)))

        def grow() -> Operation:
            return restart(cond(is_finite(scale * self._incr_ratio), lambda: scale * self._incr_ratio, lambda: scale))

        def shrink() -> Operation:
            return restart(maximum(1.0, scale * self._decr_ratio))

        def count_good() -> Tensor:
            return cond(good + 1 >= self._incr_every_n_steps, grow, lambda: assign_add(good, 1).op)

        def count_bad() -> Tensor:
            is_due = bad + 1 >= self._decr_every_n_nan_or_inf
            return cond(is_due, shrink, lambda: group(assign_add(bad, 1), assign(good, 0)))

        return cond(finite_grads, count_good, count_bad)


class LossScaleOptimizer(OptimizerWrapper):
    """Differentiates the scaled loss, and scales the gradients back. It skips the steps that overflow."""

    def __init__(self, opt: Optimizer, loss_scale_manager: LossScaleManager) -> None:
        super().__init__(opt, False, "LossScaleOptimizer")
        self._loss_scale_manager = loss_scale_manager

    @automatic_scaling.suspended()
    def compute_gradients(
        self,
        loss: Any,
        var_list: NestedVariables | None = None,
        gate_gradients: int = Optimizer.GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Tensor | None = None,
    ) -> GradsAndVars:
        scale = convert_to_tensor(self._loss_scale_manager.get_loss_scale())
        pairs = self._opt.compute_gradients(
            times(loss() if callable(loss) else loss, scale),
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        inverse = reciprocal(scale)
        return [(None if grad is None else times(grad, inverse), var) for grad, var in pairs]

    @automatic_scaling.suspended()
    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: TensorLike | None = None, name: str | None = None
    ) -> Operation:
        pairs = list(grads_and_vars)
        are_finite = reduce_all([reduce_all(is_finite(grad)) for grad, _ in pairs if grad is not None])
        taken = cond(are_finite, lambda: self._opt.apply_gradients(pairs, global_step, name), no_op)
        return group(taken, self._loss_scale_manager.update_loss_scale(are_finite))
