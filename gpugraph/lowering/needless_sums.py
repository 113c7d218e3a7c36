"""Finds the sums in TF's gradients that undo a broadcast which, by the static shapes, never happens.

`simplify_gradients` would remove them from the Program. But they are most of the nodes of a large graph's gradients,
and it is cheaper not to lower them.
"""

from __future__ import annotations

from collections.abc import Set

from gpugraph.devices import is_never_stretched
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes
from gpugraph.framework.tensor import Tensor


def needless_sum(reshape: Operation, fed: Set[Tensor]) -> tuple[Tensor, Tensor, Tensor] | None:
    """If a Reshape of Sum(g, BroadcastGradientArgs(Shape(x), Shape(y))) is just g: g, x and y."""
    summed, shape = reshape.inputs
    if reshape._control_inputs or not _comes_from("Sum", summed, fed):
        return None
    gradient, axes = summed.op.inputs
    if not _comes_from("BroadcastGradientArgs", axes, fed):
        return None
    shapes = axes.op.inputs
    if shapes[axes.value_index] is not shape or not all(_comes_from("Shape", each, fed) for each in shapes):
        return None
    x, y = shapes[0].op.inputs[0], shapes[1].op.inputs[0]
    own, other = (y, x) if axes.value_index else (x, y)
    return (gradient, x, y) if is_never_stretched(sizes(own), sizes(other)) else None


def _comes_from(op_type: str, tensor: Tensor, fed: Set[Tensor]) -> bool:
    """Whether an op of this type computes `tensor`, from its inputs alone."""
    return tensor.op.type == op_type and not tensor.op._control_inputs and tensor not in fed
