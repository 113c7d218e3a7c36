"""Optimizers that do something before or after another's step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient, Operand, Scalar
from gpugraph.ops.array.core import group, identity, no_op
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.clipping import clip_by_global_norm, clip_by_norm
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.reductions import count_nonzero
from gpugraph.summaries.ops import scalar
from gpugraph.training.global_step import get_or_create_global_step
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.moving_averages import ExponentialMovingAverage
from gpugraph.training.optimizers.wrapping import OptimizerWrapper
from gpugraph.training.saving.saver import Saver
from gpugraph.training.saving.saver_nodes import op_list_to_dict
from gpugraph.training.types import GradsAndVars, Savable, Update, VarList
from gpugraph.variables.collections import global_variables
from gpugraph.variables.initializers import Zeros
from gpugraph.variables.partitioned import parts_of
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable


def saver_with(replacements: Mapping[Any, Variable], var_list: VarList, name: str, **options: Any) -> Saver:
    """A Saver that keeps other variables under the keys of some of `var_list`."""
    named = var_list if isinstance(var_list, Mapping) else op_list_to_dict(var_list, convert_variable_to_tensor=False)
    swapped: dict[str, Savable] = {}
    for key, value in named.items():
        parts = [replacements.get(part, part) for part in parts_of(value)]
        swapped[key] = parts[0] if len(parts) == 1 else parts
    return Saver(swapped, name=name, **options)


class MovingAverageOptimizer(OptimizerWrapper):
    """Keeps a moving average of each variable that `opt` trains; with `sequential_update`, of its new value."""

    def __init__(
        self,
        opt: Optimizer,
        average_decay: Scalar = 0.9999,
        num_updates: Operand | None = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(opt, False, opt.get_name())
        self._ema = ExponentialMovingAverage(average_decay, num_updates)
        self._sequential_update = sequential_update
        self._partners: dict[TensorLike, Variable] = {}  # each variable's average, and each average's variable

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Operand | None, Variable]],
        global_step: TensorLike | None = None,
        name: str | None = None,
    ) -> Operation:
        pairs = list(grads_and_vars)
        step = self._opt.apply_gradients(pairs, global_step=global_step, name=name)
        trained = [var for grad, var in pairs if grad is not None]
        with control_dependencies([step] if self._sequential_update else []):
            averaged = self._ema.apply(trained)
        for var in trained:
            average = self._ema._averages[var]
            self._partners |= {var: average, average: var}
        return group(step, averaged, name="train_with_avg")

    def swapping_saver(self, var_list: VarList | None = None, name: str = "swapping_saver", **kwargs: Any) -> Saver:
        """A Saver that swaps variables and averages, so that a plain one then restores the averages for evaluation."""
        if not self._partners:
            raise RuntimeError("There are no averages to swap in yet. Call minimize or apply_gradients first.")
        var_list = global_variables() if var_list is None else var_list
        given = var_list.values() if isinstance(var_list, Mapping) else var_list
        saved = {part for each in given for part in parts_of(each)}
        for var, partner in self._partners.items():
            if var in saved and partner not in saved:
                raise ValueError(
                    f"var_list lacks {partner.op.name}, though it holds the variable that this one swaps with."
                )
        return saver_with(self._partners, var_list, name, **kwargs)


class VariableClippingOptimizer(OptimizerWrapper):
    """After each step of `opt`, limits the norms of some variables, over the axes that `vars_to_clip_dims` gives."""

    def __init__(
        self,
        opt: Optimizer,
        vars_to_clip_dims: Mapping[Variable, Sequence[int]],
        max_norm: Operand,
        use_locking: bool = False,
        colocate_clip_ops_with_vars: bool = False,
        name: str = "VariableClipping",
    ) -> None:
        super().__init__(opt, use_locking, name)
        self._axes = {var: list(axes) for var, axes in vars_to_clip_dims.items()}
        self._max_norm = max_norm
        self._colocates = colocate_clip_ops_with_vars

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: TensorLike | None = None, name: str | None = None
    ) -> Operation:
        pairs = list(grads_and_vars)
        with name_scope(name, self._name) as scope:
            step = self._opt.apply_gradients(pairs, global_step=global_step)
            with control_dependencies([step]):
                clips = [self._clipped(grad, var) for grad, var in pairs if grad is not None and var in self._axes]
            return group(step, *clips, name=scope)

    def _clipped(self, grad: Gradient, var: Variable) -> Update:
        axes = self._axes[var]
        rows = grad.indices if isinstance(grad, IndexedSlices) and 0 not in axes else None
        with name_scope(f"clip_{var.op.name}"):
            with colocate_with(var) if self._colocates else nullcontext():
                value = var.read_value() if rows is None else gather(var, rows)
                excess = value - clip_by_norm(value, self._max_norm, axes)
            with colocate_with(var):
                if rows is None:
                    return var.assign_sub(excess, self._use_locking)
                return var.scatter_sub(IndexedSlices(excess, rows), self._use_locking)


class DropStaleGradientOptimizer(OptimizerWrapper):
    """Drops gradients if the global step has moved on by more than `staleness` since they were started."""

    def __init__(
        self, opt: Optimizer, staleness: int, use_locking: bool = False, name: str = "DropStaleGradient"
    ) -> None:
        super().__init__(opt, use_locking, name)
        self._staleness = staleness
        self._local_step: Tensor | None = None

    def compute_gradients(self, loss: Any, *args: Any, **kwargs: Any) -> GradsAndVars:
        with colocate_with(loss):
            self._local_step = identity(get_or_create_global_step())
        with control_dependencies([self._local_step]):
            loss = identity(loss)
        return self._opt.compute_gradients(loss, *args, **kwargs)

    def apply_gradients(  # type: ignore[override]
        self, grads_and_vars: Iterable[Any], global_step: TensorLike | None = None, name: str | None = None
    ) -> Tensor:
        """Gives 0 if the gradients are applied, and otherwise the number of steps dropped so far."""
        if self._local_step is None:
            raise ValueError("DropStaleGradientOptimizer applies only what its own compute_gradients gave.")
        pairs = list(grads_and_vars)
        step = get_or_create_global_step() if global_step is None else global_step
        dropped = get_variable("stale_counter", [], initializer=Zeros(), trainable=False)

        def accept() -> Tensor:
            with control_dependencies([self._opt.apply_gradients(pairs, global_step=global_step, name=name)]):
                return identity(0.0)

        with control_dependencies([_values(grad) for grad, _ in pairs if grad is not None]), colocate_with(step):
            staleness = identity(step) - self._local_step
        result = cond(staleness <= self._staleness, accept, lambda: identity(dropped.assign_add(1)))
        scalar("Gradient staleness percentage", dropped / cast(step + 1, dtypes.float32))
        scalar("Gradient staleness", staleness)
        return result


def _values(grad: Gradient) -> Tensor:
    return grad.values if isinstance(grad, IndexedSlices) else grad


class MultitaskOptimizerWrapper:
    """Makes `opt` skip a variable, and its slots, in a step in which its gradient is all zeros."""

    def __init__(self, opt: Optimizer) -> None:
        self._opt = opt
        for hook in ("_apply_dense", "_resource_apply_dense", "_apply_sparse", "_resource_apply_sparse"):
            setattr(opt, hook, partial(_unless_zero, getattr(opt, hook)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opt, name)


def _unless_zero(apply: Callable[..., Update], grad: Gradient, *args: Any) -> Update:
    return cond(equal(count_nonzero(grad), 0), no_op, lambda: group(apply(grad, *args), name="NoOp"))


def clip_gradients_by_global_norm(
    gradients_variables: Iterable[tuple[Gradient | None, Variable]], clip_norm: Operand = 20.0
) -> tuple[GradsAndVars, Tensor]:
    """The pairs with their gradients clipped together, and the norm that those had."""
    grads, variables = zip(*gradients_variables, strict=True)
    clipped, norm = clip_by_global_norm(grads, clip_norm)
    return list(zip(clipped, variables, strict=True)), norm
