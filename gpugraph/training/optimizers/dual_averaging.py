"""`tf.train.AdagradDAOptimizer`."""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, device
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array.core import identity
from gpugraph.ops.math.casts import cast
from gpugraph.ops.state.optimizers import apply_rule
from gpugraph.training.optimizers.rules import RuleOptimizer
from gpugraph.training.types import Hyperparameter
from gpugraph.variables.variable import Variable


class AdagradDAOptimizer(RuleOptimizer):
    """Adagrad by dual averaging (Duchi, Hazan and Singer, 2011), for sparse linear models."""

    def __init__(
        self,
        learning_rate: Hyperparameter,
        global_step: TensorLike,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        self._start = initial_gradient_squared_accumulator_value
        if self._start <= 0:
            raise ValueError(f"initial_gradient_squared_accumulator_value must be positive: {self._start}")
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._global_step = global_step
        self._penalties = l1_regularization_strength, l2_regularization_strength

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            with colocate_with(var):
                sums, squares = (constant(start, var.dtype.base_dtype, var.shape) for start in (0.0, self._start))
            self._get_or_make_slot(var, sums, "gradient_accumulator", self._name)
            self._get_or_make_slot(var, squares, "gradient_squared_accumulator", self._name)

    def _prepare(self) -> None:
        [self._learning_rate_tensor] = self._tensors(learning_rate=self._learning_rate)
        with colocate_with(self._learning_rate_tensor):
            self._step_count = cast(identity(self._global_step) + 1, dtypes.int64)

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        with device(var.device):
            steps = identity(self._step_count)
        settings = [cast(each, var.dtype.base_dtype) for each in (self._learning_rate_tensor, *self._penalties)]
        variables = [var, *self._slots_of(var, "gradient_accumulator gradient_squared_accumulator")]
        return apply_rule("AdagradDA", variables, [*settings, steps], grad, indices, use_locking=self._use_locking)
