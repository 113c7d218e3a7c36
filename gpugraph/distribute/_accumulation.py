"""Adds up the gradients of several backward passes on each rank, so that they travel and are applied once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient
from gpugraph.ops.array.core import group, identity
from gpugraph.ops.array.filling import zeros, zeros_like
from gpugraph.ops.array.selecting import where
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.comparisons import equal
from gpugraph.training.types import GradsAndVars
from gpugraph.variables.variable import Variable


class Accumulated(NamedTuple):
    """The results of one pass."""

    pairs: GradsAndVars  # with the combined gradients on a step's last pass, and otherwise this rank's sums so far
    is_last: Tensor


def accumulate(
    pairs: GradsAndVars, passes: int, combine: Callable[[list[Tensor]], list[Gradient | None]]
) -> Accumulated:
    """Add each gradient to a local variable. Each `passes`-th run calls for `combine` of the sums, and clears them."""
    present = [(grad, variable) for grad, variable in pairs if grad is not None]
    counter = Variable(0, False, [GraphKeys.LOCAL_VARIABLES], name="passes", dtype=dtypes.int32)
    count = (counter + 1) % passes
    is_last = equal(count, 0)
    updates = [counter.assign(count, read_value=False)]
    totals: dict[int, Tensor] = {}
    # In the order of the backward pass, which decides the buckets.
    for at, (grad, variable) in sorted(enumerate(present), key=lambda each: each[1][0].op._id):
        with colocate_with(variable):
            so_far = _accumulator(variable)
            total = totals[at] = so_far + convert_to_tensor(grad)
            updates.append(so_far.assign(where(is_last, zeros_like(total), total), read_value=False))
    sums = [totals[at] for at in range(len(present))]
    combined = cond(is_last, lambda: combine(sums), lambda: sums, strict=True)
    with control_dependencies([group(*updates)]):
        results = iter([identity(each) for each in combined])
    return Accumulated([(None if grad is None else next(results), variable) for grad, variable in pairs], is_last)


def _accumulator(variable: Variable) -> Variable:
    """It is local, since each rank's differs, and neither a broadcast nor a checkpoint may touch it."""
    dtype = variable.dtype.base_dtype
    return Variable(lambda: zeros(variable.shape, dtype), False, [GraphKeys.LOCAL_VARIABLES], name="gradient_sum")


def conditions_behind(grads: Iterable[object], conditions: Collection[Tensor]) -> list[Tensor]:
    """Those of some `is_last` tensors that the gradients depend on, however they were clipped or scaled since."""
    pending = [grad.op for grad in grads if isinstance(grad, Tensor | IndexedSlices)]
    seen: set[Operation] = set()
    while pending:
        if (op := pending.pop()) not in seen:
            seen.add(op)
            pending += [tensor.op for tensor in op.inputs]
    return [condition for condition in conditions if condition.op in seen]
