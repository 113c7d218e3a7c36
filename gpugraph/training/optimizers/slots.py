"""Variables that accompany another, such as its momentum. Their names are checkpoint keys, so they are TF's."""

from __future__ import annotations

import copy
from contextlib import nullcontext
from typing import Any

from gpugraph.framework.scopes import colocate_with
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.ops.array import filling, shapes
from gpugraph.variables.initializers import InitializerLike, Zeros
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import ResourceVariable, Variable


def create_slot(primary: TensorLike, val: TensorLike, name: str, colocate_with_primary: bool = True) -> Variable:
    """A variable called `<primary>/<name>` that starts as the tensor `val`."""
    return _slot(primary, name, colocate_with_primary, initializer=val, validate_shape=val.shape.is_fully_defined())


def create_slot_with_initializer(
    primary: TensorLike,
    initializer: InitializerLike | None,
    shape: ShapeLike,
    dtype: DTypeLike,
    name: str,
    colocate_with_primary: bool = True,
) -> Variable:
    """A variable called `<primary>/<name>` that starts as `initializer` makes it."""
    shape = shape if callable(initializer) else None
    return _slot(primary, name, colocate_with_primary, initializer=initializer, shape=shape, dtype=dtype)


def create_zeros_slot(
    primary: TensorLike, name: str, dtype: DTypeLike | None = None, colocate_with_primary: bool = True
) -> Variable:
    """A variable called `<primary>/<name>` that starts as zeros of the primary's shape."""
    dtype = primary.dtype.base_dtype if dtype is None else dtype
    if primary.shape.is_fully_defined():
        return create_slot_with_initializer(primary, Zeros(), primary.shape, dtype, name, colocate_with_primary)
    return create_slot(primary, filling.zeros(initial_shape(primary), dtype), name, colocate_with_primary)


def initial_shape(primary: TensorLike) -> Tensor:
    """The shape of a variable or tensor, as a tensor that can be computed while variables are initialized."""
    return shapes.shape(primary.initialized_value() if isinstance(primary, Variable) else primary)


def _slot(primary: TensorLike, name: str, colocated: bool, **options: Any) -> Variable:
    use_resource = isinstance(primary, ResourceVariable) if isinstance(primary, Variable) else None
    with (
        variable_scope(None, f"{primary.op.name}/{name}") as scope,
        colocate_with(primary) if colocated else nullcontext(),
    ):
        scope.set_partitioner(None)
        slot = get_variable("", trainable=False, use_resource=use_resource, **options)
    part = getattr(primary, "_save_slice_info", None)
    if part is not None and slot.shape == primary.shape:
        # The slots of a partitioned variable's parts are saved as one tensor too.
        slot._save_slice_info = copy.copy(part)
        # TF takes the slot's name to start with the primary's, which it does not in a variable scope. Checkpoints
        # have what comes of that, such as "dnn/logits/bias/t_0/Adagrad".
        slot._save_slice_info.full_name = f"{part.full_name}/{slot.op.name[len(primary.op.name) + 1 :]}"
    return slot
