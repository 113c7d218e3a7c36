"""The element of a given rank."""

from __future__ import annotations

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.dtypes import (
    REALS,
)
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.math import arithmetic, reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal


def _nth_shape(op: Operation) -> ShapeLike:
    x, n = op.inputs
    sizes_of_rank(n, 0)
    length = x.shape.with_rank_at_least(1)[-1].value
    known = constant_value(n)
    if known is not None and (known < 0 or (length is not None and known >= length)):
        raise ValueError(f"n must be a position along the last axis, of size {length}, not {known}")
    return x.shape[:-1]


def _nth_grad(op: Operation, grad: Tensor) -> InputGradients:
    """Equal elements share the gradient."""
    is_chosen = cast(equal(shapes.expand_dims(op.outputs[0], -1), op.inputs[0]), grad.dtype)
    grad = shapes.expand_dims(grad, -1)
    ties = shapes.expand_dims(reductions.reduce_sum(is_chosen, -1), -1)
    return [arithmetic.div(is_chosen, ties) * grad, None]


define(
    "NthElement", "input: T, n: int32", "values: T", {"reverse": False, "T": REALS}, shape=_nth_shape, grad=_nth_grad
)


def nth_element(input: Operand, n: Operand, reverse: bool = False, name: str | None = None) -> Tensor:
    """The element at position `n` once the last axis is sorted, in descending order if `reverse`."""
    return make_tensor("NthElement", input, n, reverse=reverse, name=name)
