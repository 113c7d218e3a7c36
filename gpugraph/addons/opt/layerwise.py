"""LARS, and an Adagrad whose sums can be held still."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Scalar
from gpugraph.ops.array.selecting import where
from gpugraph.ops.linalg.norms import norm
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import greater
from gpugraph.ops.state.optimizers import apply_rule
from gpugraph.training.optimizers.algorithms import AdagradOptimizer
from gpugraph.training.optimizers.rules import RuleOptimizer
from gpugraph.training.types import Hyperparameter
from gpugraph.variables.variable import Variable


class LARSOptimizer(RuleOptimizer):
    """Momentum with a rate for each variable, from its norm over its gradient's (You, Gitman and Ginsburg, 2017).

    Variables whose names hold a word of `skip_list`, and sparse gradients, get plain momentum without weight decay.
    """

    def __init__(
        self,
        learning_rate: Scalar,
        momentum: Scalar = 0.9,
        weight_decay: Scalar = 0.0001,
        eeta: Scalar = 0.001,
        epsilon: Scalar = 0.0,
        name: str = "LARSOptimizer",
        skip_list: Iterable[str] | None = None,
        use_nesterov: bool = False,
    ) -> None:
        for setting, value in {"momentum": momentum, "weight_decay": weight_decay}.items():
            if isinstance(value, int | float) and value < 0:
                raise ValueError(f"{setting} must not be negative: {value}")
        super().__init__(False, name)
        self._learning_rate = learning_rate
        self._momentum = momentum
        self._weight_decay = weight_decay
        self._eeta = eeta
        self._epsilon = epsilon
        self._skip_list = list(skip_list or ())
        self._use_nesterov = use_nesterov

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "momentum", self._name)

    def _prepare(self) -> None:
        self._settings = self._tensors(learning_rate=self._learning_rate, momentum=self._momentum)

    def compute_lr(self, grad: Tensor, var: Variable) -> tuple[Scalar, Tensor]:
        """The variable's learning rate, and its gradient with the weight decay added."""
        if any(word in var.name for word in self._skip_list):
            return self._learning_rate, grad
        size = norm(var, ord=2)
        slope = norm(grad, ord=2)
        has_size = greater(size, 0)
        has_slope = greater(slope, 0)
        trust = self._eeta * size / (slope + self._weight_decay * size + self._epsilon)
        rate = self._learning_rate * where(has_size, where(has_slope, trust, 1.0), 1.0)
        return rate, grad + self._weight_decay * var

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        if indices is not None:
            return self._apply(
                "Momentum", grad, var, indices, "momentum", *self._settings, use_nesterov=self._use_nesterov
            )
        rate, grad = self.compute_lr(grad, var)
        # The rate goes into the gradient, so that the sum of past steps keeps the rates that they had.
        scalars = cast(1.0, var.dtype.base_dtype), self._momentum
        variables = [var, *self._slots_of(var, "momentum")]
        return apply_rule("Momentum", variables, scalars, grad * rate, None, use_nesterov=self._use_nesterov)


class RegAdagradOptimizer(AdagradOptimizer):
    """Adagrad for a regularizer that is applied in a step of its own, which must not add to the sums of squares."""

    def __init__(
        self,
        learning_rate: Hyperparameter,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "RegAdagrad",
    ) -> None:
        super().__init__(learning_rate, initial_accumulator_value, use_locking, name)
        self._updates_slots = True

    @contextmanager
    def avoid_updating_slots(self) -> Iterator[None]:
        """The steps that are built in the block leave the sums as they are."""
        before = self._updates_slots
        self._updates_slots = False
        try:
            yield
        finally:
            self._updates_slots = before

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        rate = self._learning_rate_tensor
        return self._apply("Adagrad", grad, var, indices, "accumulator", rate, update_slots=self._updates_slots)
