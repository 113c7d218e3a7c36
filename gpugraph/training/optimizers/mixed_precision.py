"""The switch for automatic mixed precision, and the optimizer that scales the loss for it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from gpugraph.framework.conversion import constant
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array.core import group, no_op
from gpugraph.ops.control_flow.cond import smart_cond
from gpugraph.session.config import process_rewrites
from gpugraph.training.optimizers import automatic_scaling
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.loss_scales import FixedLossScale, LossScale, get, times
from gpugraph.training.optimizers.wrapping import OptimizerWrapper
from gpugraph.training.types import GradsAndVars, NestedVariables


class MixedPrecisionLossScaleOptimizer(OptimizerWrapper):
    """Differentiates the scaled loss, and scales the gradients back. A dynamic scale skips steps that overflow."""

    def __init__(self, opt: Optimizer, loss_scale: LossScale | float | str) -> None:
        if not isinstance(opt, Optimizer):
            raise ValueError(f"opt must be a tf.train.Optimizer, not {opt!r}.")
        super().__init__(opt, opt._use_locking, opt.get_name())
        scale = get(loss_scale)
        if scale is None:
            raise ValueError("loss_scale cannot be None.")
        self._loss_scale = scale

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
        scale = self._loss_scale()
        pairs = self._opt.compute_gradients(
            times(loss() if callable(loss) else loss, scale),
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        reciprocal = 1 / self._loss_scale()
        return [(None if grad is None else times(grad, reciprocal), var) for grad, var in pairs]

    @automatic_scaling.suspended()
    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: TensorLike | None = None, name: str | None = None
    ) -> Operation:
        if isinstance(self._loss_scale, FixedLossScale):
            return self._opt.apply_gradients(grads_and_vars, global_step, name)
        pairs = list(grads_and_vars)
        name = name or self._name
        adapted, are_fit = self._loss_scale.update([grad for grad, _ in pairs])
        return group(smart_cond(are_fit, partial(self._step, pairs, global_step, name), no_op), adapted, name=name)

    def _step(self, pairs: GradsAndVars, global_step: TensorLike | None, name: str) -> Operation:
        constant(0)  # TF adds the replica's number here, and the node count decides later seeds
        return self._opt.apply_gradients(pairs, global_step, f"{name}-wrapped")

    def _tracked_children(self) -> Mapping[str, object]:
        return {"base_optimizer": self._opt, "loss_scale": self._loss_scale}


def enable_mixed_precision_graph_rewrite(
    opt: Optimizer, loss_scale: LossScale | float | str = "dynamic"
) -> MixedPrecisionLossScaleOptimizer:
    """Make the Sessions opened from now on use float16 on GPUs. Train with the result, which scales the loss."""
    if isinstance(opt, MixedPrecisionLossScaleOptimizer):
        raise ValueError("opt scales its loss already. Pass the optimizer that it wraps, and its scale as loss_scale.")
    scaling = MixedPrecisionLossScaleOptimizer(opt, loss_scale)
    process_rewrites["auto_mixed_precision"] = True
    return scaling


def disable_mixed_precision_graph_rewrite() -> None:
    """Undo `enable_mixed_precision_graph_rewrite` for the Sessions opened from now on. Losses stay scaled."""
    process_rewrites.pop("auto_mixed_precision", None)
