"""The gradients of Switch and Merge, where they make a branch.

They need no context of their own: whatever takes a tensor of a branch runs only when that branch does.
"""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.autodiff.reversed_loop import ReversedLoop
from gpugraph.autodiff.sums import gradient_dtype, measured
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import variant
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient
from gpugraph.ops.array import core, filling
from gpugraph.ops.control_flow.composites import alike_slices, rebuilt, tensors_in
from gpugraph.ops.control_flow.contexts import CondContext


def branch_entered_by(switch: Operation) -> CondContext | None:
    """The branch of a `cond` that a Switch takes a tensor into."""
    context = switch._control_context
    return context if isinstance(context, CondContext) and switch.inputs[1] is context.pred else None


def zeros_if_skipped(switch: Operation, side: int, given: Gradient, backward: ReversedLoop | None) -> Tensor:
    """The gradient for the output of a Switch that nothing has used. `given` is the other output's."""
    data, pred = switch.inputs
    if backward is not None:
        if (branch := branch_entered_by(switch)) is not None:
            return backward.zeros_if_skipped(branch, data, side, given.dtype)
        return apply_op("Switch", backward.zeros_for(data, given.dtype), backward.recalled(pred))[side]
    if data.dtype is variant or (branch_entered_by(switch) is None and data.dtype.base_dtype is gradient_dtype(data)):
        return make_tensor("ZerosLike", switch.outputs[side], name="zeros_like")
    skipped = apply_op("Switch", data, pred)[side]
    pivot = core.identity(skipped)
    shape = measured(skipped)
    with control_dependencies([pivot]):  # or TF's optimizer would make a constant of it
        return filling.zeros(shape, given.dtype)


def through_switch(switch: Operation, gradients: Sequence[Gradient]) -> Gradient:
    """The gradient from whichever output has a value."""
    if branch_entered_by(switch) is not None:
        return _merged(gradients, "cond_grad")
    return _merged([_switched(each, switch.inputs[1])[side] for side, each in enumerate(gradients)], "Merge")


def through_merge(merge: Operation, gradient: Gradient, backward: ReversedLoop | None) -> list[Gradient]:
    """The gradient for each input, which has a value only if that input had."""
    contexts = [tensor.op._control_context for tensor in merge.inputs]
    if all(isinstance(context, CondContext) and context.outer is merge._control_context for context in contexts):
        pred = contexts[0].pred
        sides = _switched(gradient, pred if backward is None else backward.recalled(pred), "cond_grad")
        return [sides[context.branch] for context in contexts]
    chosen = [make_tensor("Equal", merge.outputs[1], index) for index in range(len(merge.inputs))]
    return [_switched(gradient, pred)[1] for pred in chosen]


def _switched(gradient: Gradient, pred: Tensor, name: str = "Switch") -> list[Gradient]:
    with name_scope(name) as scope:
        names = scope, "indices", "dense_shape"
        parts = [apply_op("Switch", part, pred, name=role) for part, role in zip(tensors_in(gradient), names)]  # noqa: B905
    return [rebuilt(gradient, iter(side)) for side in zip(*parts, strict=True)]


def _merged(gradients: Sequence[Gradient], name: str) -> Gradient:
    with name_scope(name) as scope:
        if not any(isinstance(each, IndexedSlices) for each in gradients):
            return apply_op("Merge", list(gradients), name=scope)[0]
        slices = alike_slices(gradients)
        parts = zip(*map(tensors_in, slices), strict=True)
        return rebuilt(slices[0], (apply_op("Merge", list(part))[0] for part in parts))
