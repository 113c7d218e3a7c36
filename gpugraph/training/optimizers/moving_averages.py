"""Exponential moving averages of variables and tensors."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import count

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collection, colocate_with, init_scope, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import CollectionKey, DTypeLike, Operand, Scalar, ShapeLike
from gpugraph.ops.array.core import group
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.casts import cast
from gpugraph.ops.state import assignments
from gpugraph.training.optimizers.slots import create_slot, create_zeros_slot
from gpugraph.variables.collections import global_variables, moving_average_variables, trainable_variables
from gpugraph.variables.initializers import Zeros
from gpugraph.variables.registry import registry
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable


def assign_moving_average(
    variable: TensorLike, value: Operand, decay: Scalar, zero_debias: bool = True, name: str | None = None
) -> Tensor:
    """Move `variable` towards `value` by the share `1 - decay`, and give its new value.

    `zero_debias` corrects for the start at zero, with two more variables: `<variable>/biased` and `/local_step`.
    """
    with name_scope(name, "AssignMovingAvg", [variable, value, decay]) as scope:
        share = cast(convert_to_tensor(1.0 - decay, name="decay"), variable.dtype.base_dtype)
        if not zero_debias:
            return assignments.assign_sub(variable, (variable - value) * share, name=scope)
        with variable_scope(variable.op.name), init_scope(), colocate_with(variable):
            biased = _companion("biased", variable.shape, variable.dtype)
            steps = _companion("local_step", [], variable.dtype)
        new_biased = assignments.assign_sub(biased, (biased - value) * share)
        new_steps = assignments.assign_add(steps, 1)
        return assignments.assign(variable, new_biased / (1 - arithmetic.pow(1.0 - share, new_steps)), name=scope)


def weighted_moving_average(
    value: Tensor,
    decay: Scalar,
    weight: Tensor,
    truediv: bool = True,
    collections: Collection[CollectionKey] | None = None,
    name: str | None = None,
) -> Tensor:
    """The moving average of `value * weight` over that of `weight`. Running it updates both."""
    with variable_scope(name, "WeightedMovingAvg", [value, weight, decay]) as scope:
        sums, weights = (
            get_variable(key, like.shape, like.dtype, Zeros(), trainable=False, collections=collections)
            for key, like in (("value_x_weight", value), ("weight", weight))
        )
        numerator = assign_moving_average(sums, value * weight, decay, zero_debias=False)
        denominator = assign_moving_average(weights, weight, decay, zero_debias=False)
        return (arithmetic.truediv if truediv else arithmetic.div)(numerator, denominator, name=scope.name)


def _companion(name: str, shape: ShapeLike, dtype: DTypeLike) -> Variable:
    scope = get_variable_scope()
    taken = registry().shared
    names = (f"{name}_{suffix}" if suffix else name for suffix in count())
    if not scope.reuse:
        name = next(each for each in names if scope.full_name(each) not in taken)
    return get_variable(name, shape, dtype, Zeros(), trainable=False)


class ExponentialMovingAverage:
    """Keeps a shadow variable for each of some variables or tensors, and moves it towards them.

    With `num_updates`, the decay is at most `(1 + num_updates) / (10 + num_updates)`. A variable's shadow starts at its
    initial value. A tensor's starts at zero, which `zero_debias` corrects for.
    """

    def __init__(
        self,
        decay: Scalar,
        num_updates: Operand | None = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay = decay
        self._num_updates = num_updates
        self._zero_debias = zero_debias
        self.name = name
        self._averages: dict[TensorLike, Variable] = {}

    def apply(self, var_list: Iterable[TensorLike] | None = None) -> Operation:
        """An op that updates the averages of `var_list`, by default the trainable variables."""
        members = trainable_variables() if var_list is None else list(var_list)
        for var in members:
            if not var.dtype.is_floating:
                raise TypeError(f"A moving average needs floating point values, which {var.name} does not hold.")
            if var not in self._averages:
                with init_scope():
                    self._averages[var] = self._new_shadow(var)
        with name_scope(self.name) as scope:
            decay = convert_to_tensor(self._decay, name="decay")
            if self._num_updates is not None:
                updates = cast(self._num_updates, dtypes.float32, name="num_updates")
                decay = arithmetic.minimum(decay, (1.0 + updates) / (10.0 + updates))
            moves = [
                assign_moving_average(self._averages[var], var, decay, self._zero_debias and not _is_variable(var))
                for var in members
            ]
            return group(*moves, name=scope)

    def _new_shadow(self, var: TensorLike) -> Variable:
        if not isinstance(var, Variable):
            return create_zeros_slot(var, self.name, colocate_with_primary=_is_variable(var))
        add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, var)
        return create_slot(var, var.initialized_value(), self.name)

    def average(self, var: TensorLike) -> Variable | None:
        """The shadow of `var`; None if `apply` has not seen it."""
        return self._averages.get(var)

    def average_name(self, var: TensorLike) -> str:
        """The name that the shadow of `var` has, or would get, in a checkpoint."""
        if var in self._averages:
            return self._averages[var].op.name
        return get_default_graph().unique_name(f"{var.op.name}/{self.name}", mark_as_used=False)

    def variables_to_restore(self, moving_avg_variables: Iterable[TensorLike] | None = None) -> dict[str, TensorLike]:
        """A map for a Saver that restores each averaged variable from its shadow, and the others as they were.

        The averaged variables are by default the trainable ones and those that `apply` has seen.
        """
        if moving_avg_variables is None:
            moving_avg_variables = trainable_variables() + moving_average_variables()
        averaged = dict.fromkeys(moving_avg_variables)
        names = {self.average_name(var): var for var in averaged}
        for var in global_variables():
            if var not in averaged:
                names.setdefault(var.op.name, var)
        return names


def _is_variable(var: TensorLike) -> bool:
    return var.op._definition.is_variable
