"""AddSign and PowerSign (Bello and others, 2017), which go further where a gradient agrees with its average."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.ops.array.core import group
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.selecting import where
from gpugraph.ops.array.shapes import shape
from gpugraph.ops.math import arithmetic, elementary
from gpugraph.ops.math.casts import cast
from gpugraph.ops.state.assignments import update
from gpugraph.training.optimizers.rules import RuleOptimizer, in_dtype_of
from gpugraph.training.types import Hyperparameter
from gpugraph.variables.variable import Variable

# From the global step to the weight of the agreement.
SignDecay = Callable[[Any], Operand]


class _SignOptimizer(RuleOptimizer):
    _rule: str
    _strength_name: str

    def __init__(
        self,
        learning_rate: Hyperparameter,
        strength: Hyperparameter,
        beta: Hyperparameter,
        sign_decay_fn: SignDecay | None,
        use_locking: bool,
        name: str,
    ) -> None:
        super().__init__(use_locking, name)
        self._lr = learning_rate
        self._strength = strength
        self._beta = beta
        self._sign_decay_fn = sign_decay_fn
        self._sign_decay: Operand = 1.0

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Operand | None, Variable]],
        global_step: TensorLike | None = None,
        name: str | None = None,
    ) -> Operation:
        if self._sign_decay_fn is not None:
            self._sign_decay = convert_to_tensor(self._sign_decay_fn(global_step), name="sign_decay")
        return super().apply_gradients(grads_and_vars, global_step, name)

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "m", self._name)

    def _prepare(self) -> None:
        named = {self._strength_name: self._strength, "sign_decay": self._sign_decay}
        self._settings = self._tensors(learning_rate=self._lr, beta=self._beta, **named)

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        rate, beta, strength, decay = in_dtype_of(var, self._settings)
        if indices is None:
            return self._apply(self._rule, grad, var, None, "m", rate, strength, decay, beta)
        [m] = self._slots_of(var, "m")
        whole = convert_to_tensor(IndexedSlices(grad, indices, shape(var)))
        average = m.assign(m * beta + whole * (1 - beta), self._use_locking)
        agreement = gather(arithmetic.sign(average), indices) * arithmetic.sign(grad)
        step = rate * self._factor(strength, decay * agreement) * grad
        return group(update("ScatterSub", var, indices, step, use_locking=self._use_locking), average)

    def _factor(self, strength: TensorLike, agreement: Tensor) -> Tensor:
        raise NotImplementedError


class AddSignOptimizer(_SignOptimizer):
    """Scales the gradient by `alpha + sign_decay * sign(gradient) * sign(average)`."""

    _rule = "AddSign"
    _strength_name = "alpha"

    def __init__(
        self,
        learning_rate: Hyperparameter = 0.1,
        alpha: Hyperparameter = 1.0,
        beta: Hyperparameter = 0.9,
        sign_decay_fn: SignDecay | None = None,
        use_locking: bool = False,
        name: str = "AddSignOptimizer",
    ) -> None:
        super().__init__(learning_rate, alpha, beta, sign_decay_fn, use_locking, name)

    def _factor(self, strength: TensorLike, agreement: Tensor) -> Tensor:
        return strength + agreement


class PowerSignOptimizer(_SignOptimizer):
    """Scales the gradient by `base ** (sign_decay * sign(gradient) * sign(average))`."""

    _rule = "PowerSign"
    _strength_name = "logbase"

    def __init__(
        self,
        learning_rate: Hyperparameter = 0.1,
        base: float = math.e,
        beta: Hyperparameter = 0.9,
        sign_decay_fn: SignDecay | None = None,
        use_locking: bool = False,
        name: str = "PowerSignOptimizer",
    ) -> None:
        super().__init__(learning_rate, math.log(base), beta, sign_decay_fn, use_locking, name)

    def _factor(self, strength: TensorLike, agreement: Tensor) -> Tensor:
        return elementary.exp(strength * agreement)


def _progress(global_step: Operand | None, decay_steps: int) -> Tensor:
    """The share of `decay_steps` that has passed, up to 1."""
    if global_step is None:
        raise ValueError("global_step is required for a sign decay.")
    return arithmetic.minimum(cast(global_step, dtypes.float32) / decay_steps, 1.0)


def _wave(fraction: Tensor) -> Tensor:
    return 0.5 * (1.0 + elementary.cos(constant(math.pi) * fraction))


def get_linear_decay_fn(decay_steps: int) -> SignDecay:
    """A `sign_decay_fn` that falls from 1 to 0 along a line."""
    return lambda global_step: 1.0 - _progress(global_step, decay_steps)


def get_cosine_decay_fn(decay_steps: int, num_periods: float = 0.5, zero_after: float | None = None) -> SignDecay:
    """A `sign_decay_fn` that follows a cosine from 1, and is 0 once `zero_after` periods have passed."""

    def decay(global_step: Operand | None) -> Tensor:
        fraction = 2.0 * num_periods * _progress(global_step, decay_steps)
        return _wave(fraction) if zero_after is None else where(fraction >= 2 * zero_after, 0.0, _wave(fraction))

    return decay


def get_restart_decay_fn(decay_steps: int, num_periods: int = 1, zero_after: float | None = None) -> SignDecay:
    """A `sign_decay_fn` that falls along half a cosine wave `num_periods` times, or only `zero_after` times."""

    def decay(global_step: Operand | None) -> Tensor:
        periods = num_periods * _progress(global_step, decay_steps)
        wave = _wave(periods % 1.0)
        return wave if zero_after is None else where(periods >= zero_after, 0.0, wave)

    return decay
