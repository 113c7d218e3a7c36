"""The base of the optimizers that apply one of the `Apply...` ops."""

from __future__ import annotations

from collections.abc import Iterable

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array import filling
from gpugraph.ops.math.casts import cast
from gpugraph.ops.state.optimizers import apply_rule
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.lineage import SharedBase
from gpugraph.training.optimizers.slots import initial_shape
from gpugraph.training.types import Hyperparameter
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.variable import Variable


def created(variable: Variable | None) -> Variable:
    """A slot, or another variable of an optimizer, which must exist by now."""
    if variable is None:
        raise ValueError("The optimizer lacks one of its variables. A subclass's _create_slots must make them all.")
    return variable


def in_dtype_of(var: Variable, scalars: Iterable[TensorLike]) -> list[TensorLike]:
    """The settings of an update, cast where they must be."""
    dtype = var.dtype.base_dtype
    return [each if each.dtype.base_dtype is dtype else cast(each, dtype) for each in scalars]


class RuleOptimizer(Optimizer, metaclass=SharedBase):
    """An optimizer whose four kinds of update all come from `_update`."""

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        raise NotImplementedError

    def _apply_dense(self, grad: Tensor, var: Variable) -> Operation:
        return self._update(grad, var, None)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Operation:
        return self._update(grad.values, var, grad.indices)

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Operation:
        return self._update(grad, handle, None)

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Operation:
        return self._update(grad, handle, indices)

    def _tensors(self, **settings: Hyperparameter) -> list[Tensor]:
        """Each setting, which may be a function that gives it, as a tensor of that name."""
        return [convert_to_tensor(self._call_if_callable(value), name=name) for name, value in settings.items()]

    def _slots_of(self, var: Variable, names: str) -> list[Variable]:
        return [created(self.get_slot(var, name)) for name in names.split()]

    def _apply(
        self,
        rule: str,
        grad: Tensor,
        var: Variable,
        indices: Tensor | None,
        slots: str,
        *scalars: TensorLike,
        **attrs: bool,
    ) -> Operation:
        variables = [var, *self._slots_of(var, slots)]
        typed = in_dtype_of(var, scalars)
        return apply_rule(rule, variables, typed, grad, indices, use_locking=self._use_locking, **attrs)

    def _filled_slot(
        self, var: Variable, initializer: InitializerLike | None, value: float, slot_name: str, op_name: str
    ) -> None:
        dtype = var.dtype.base_dtype
        if not var.shape.is_fully_defined():
            initializer = filling.fill(initial_shape(var), constant(value, dtype))
        if isinstance(initializer, Tensor):
            self._get_or_make_slot(var, initializer, slot_name, op_name)
        else:
            self._get_or_make_slot_with_initializer(var, initializer, var.shape, dtype, slot_name, op_name)
