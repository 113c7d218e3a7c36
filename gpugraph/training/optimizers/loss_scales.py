"""Loss scaling, which keeps small float16 gradients from becoming zero."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Self

from gpugraph.framework import dtypes, nest
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient
from gpugraph.ops.array.core import group, no_op
from gpugraph.ops.control_flow.cond import cond, smart_cond
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import is_finite
from gpugraph.ops.math.reductions import reduce_all
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.wrapping import OptimizerWrapper
from gpugraph.training.types import GradsAndVars, NestedVariables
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
            _times(loss() if callable(loss) else loss, scale),
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        reciprocal = 1 / self._loss_scale()
        return [(None if grad is None else _times(grad, reciprocal), var) for grad, var in pairs]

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


def _times(value: Gradient, factor: Tensor) -> Any:
    if isinstance(value, IndexedSlices):
        return IndexedSlices(_times(value.values, factor), value.indices, value.dense_shape)
    return value * cast(factor, value.dtype.base_dtype)
