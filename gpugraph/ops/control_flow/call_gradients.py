"""The gradients of the ops that call functions. Each is made of SymbolicGradient ops, which compute a body again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import DType
from gpugraph.framework.library import Function, callee_of, callees_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, UNKNOWN
from gpugraph.framework.types import Gradient, InputGradients
from gpugraph.ops.array import shapes
from gpugraph.ops.control_flow.cases import switch_case
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math import reductions


def carries_gradient(tensor: Tensor) -> bool:
    """Whether the gradient for a function's result is of use."""
    return tensor.dtype.base_dtype in dtypes.INEXACT or tensor.dtype is dtypes.variant


def call_vjp(op: Operation, *grads: Gradient | None) -> InputGradients:
    """For a PartitionedCall, or a node whose type is a function."""
    function = callee_of(op)
    if function.python_gradient is not None:
        return function.python_gradient(op, *grads)
    return _of_use(op.inputs, _symbolic_gradient(function, op.inputs, _seeds(op, grads)))


def if_vjp(op: Operation, *grads: Gradient | None) -> InputGradients:
    """That of the branch which was taken."""
    branches = _branch_gradients(op, [callee_of(op, "then_branch"), callee_of(op, "else_branch")], grads)
    return [None, *_of_use(op.inputs[1:], cond(_truth(op.inputs[0]), branches[0], branches[1], strict=True))]


def case_vjp(op: Operation, *grads: Gradient | None) -> InputGradients:
    """That of the branch which was taken."""
    return [None, *_of_use(op.inputs[1:], switch_case(op.inputs[0], _branch_gradients(op, callees_of(op), grads)))]


def while_vjp(op: Operation, *grads: Gradient | None) -> InputGradients:
    """A loop over the gradients of the body."""

    def goes_on(count: Tensor, values: Sequence[Tensor]) -> Tensor:
        return _truth(_called(callee_of(op, "cond"), values)[0])

    return _loop_gradients(op, op.inputs, grads, goes_on, lambda count: [])


def for_vjp(op: Operation, *grads: Gradient | None) -> InputGradients:
    """As for a While, with the index as one more argument of the body."""
    start, limit, delta = (shapes.reshape(each, []) for each in op.inputs[:3])
    length = shapes.size(make_tensor("Range", start, limit, delta))
    found = _loop_gradients(op, op.inputs[3:], grads, lambda count, _: count < length, lambda k: [start + k * delta])
    return [None, None, None, *found]


def _seeds(op: Operation, grads: Sequence[Gradient | None]) -> list[Any]:
    """A gradient for each result. A handle has none, and stands for itself."""
    return [
        tensor if tensor.dtype is dtypes.resource else make_tensor("ZerosLike", tensor) if grad is None else grad
        for tensor, grad in zip(op.outputs, grads, strict=True)
    ]


def _gradient_dtype(tensor: Tensor) -> DType:
    if tensor.dtype is not dtypes.resource:
        return tensor.dtype.base_dtype
    while tensor.op.type in ("Identity", "Switch", "Enter"):
        tensor = tensor.op.inputs[0]
    readers = (op for op in tensor._consumers if op.type in ("ReadVariableOp", "ResourceGather"))
    source = tensor.op if tensor.op._definition.is_variable else next(readers, None)
    return dtypes.float32 if source is None else source.attrs["dtype"]


def _symbolic_gradient(function: Function, inputs: Sequence[Tensor], seeds: Sequence[Any]) -> list[Tensor]:
    wanted = list(map(_gradient_dtype, inputs))
    return apply_op("SymbolicGradient", [*inputs, *seeds], Tout=wanted, f=FunctionName(function.name))


def _of_use(inputs: Sequence[Tensor], found: Sequence[Tensor]) -> list[Tensor | None]:
    pairs = zip(inputs, found, strict=True)
    return [gradient if carries_gradient(x) or x.dtype is dtypes.resource else None for x, gradient in pairs]


def _called(function: Function, inputs: Sequence[Tensor]) -> list[Tensor]:
    wanted = [tensor.dtype for tensor in function.outputs]
    return apply_op("StatefulPartitionedCall", list(inputs), Tout=wanted, f=FunctionName(function.name))


def _truth(value: Tensor) -> Tensor:
    """A scalar holds unless it is zero or empty text, and any other tensor unless it has no elements."""
    if value.dtype.base_dtype is dtypes.bool and value.shape.rank == 0:
        return value
    is_set = reductions.reduce_any(make_tensor("NotEqual", value, make_tensor("ZerosLike", value)))
    return is_set | ((shapes.rank(value) > 0) & (shapes.size(value) > 0))


def _check_repeatable(op: Operation) -> None:
    pending = callees_of(op)
    seen = set(pending)
    while pending:
        for inner in pending.pop().operations():
            if inner._definition.writes or "seed2" in inner.attrs:
                raise LookupError(
                    f"No gradient defined for '{op.name}', an op of type {op.type}. It would run the functions again, "
                    f"and '{inner.name}' in them draws random numbers or changes a variable."
                )
            if inner._definition.is_call:
                pending += set(callees_of(inner)) - seen
                seen.update(pending)


def _branch_gradients(
    op: Operation, branches: Sequence[Function], grads: Sequence[Gradient | None]
) -> list[Callable[[], list[Tensor]]]:
    _check_repeatable(op)
    seeds = _seeds(op, grads)
    return [partial(_symbolic_gradient, branch, op.inputs[1:], seeds) for branch in branches]


def _loop_gradients(
    op: Operation,
    initial: Sequence[Tensor],
    grads: Sequence[Gradient | None],
    goes_on: Callable[[Tensor, Sequence[Tensor]], Tensor],
    leading: Callable[[Tensor], list[Tensor]],
) -> InputGradients:
    """Run the loop again to record each iteration's values, and then go through those backwards.

    `leading` gives the body's arguments before the values, from the number of the iteration.
    """
    _check_repeatable(op)
    body = callee_of(op, "body")
    # A loop passes each handle on as it is. Its gradient is the sum over the iterations.
    is_handle = [tensor.dtype is dtypes.resource for tensor in initial]

    def without_handles(values: Sequence[Any]) -> list[Any]:
        return [value for value, handle in zip(values, is_handle, strict=True) if not handle]

    def with_handles(values: Sequence[Tensor]) -> list[Tensor]:
        remaining = iter(values)
        return [first if handle else next(remaining) for first, handle in zip(initial, is_handle, strict=True)]

    def record(count: Tensor, values: list[Tensor], history: list[TensorArray]) -> Any:
        following = _called(body, [*leading(count), *with_handles(values)])
        return count + 1, without_handles(following), [h.write(count, v) for h, v in zip(history, values, strict=True)]

    values = without_handles(initial)
    empty = [TensorArray(each.dtype, 0, dynamic_size=True, infer_shape=False) for each in values]
    length, _, history = while_loop(
        lambda count, values, _: goes_on(count, with_handles(values)),
        record,
        [0, values, empty],
        [SCALAR, [UNKNOWN] * len(values), [None] * len(values)],
    )

    def reverse(count: Tensor, later: list[Tensor]) -> Any:
        count -= 1
        inputs = [*leading(count), *with_handles([each.read(count) for each in history])]
        found = _symbolic_gradient(body, inputs, with_handles(without_handles(later)))[len(inputs) - len(initial) :]
        return count, [old + new if handle else new for old, new, handle in zip(later, found, is_handle, strict=True)]

    finals = [
        constant(0, _gradient_dtype(first)) if handle and grad is None else grad if handle else seed
        for first, handle, grad, seed in zip(initial, is_handle, grads, _seeds(op, grads), strict=True)
    ]
    _, found = while_loop(lambda count, _: count > 0, reverse, [length, finals], [SCALAR, [UNKNOWN] * len(finals)])
    return [
        _shaped_as_variable(gradient, first) if gradient is not None and handle else gradient
        for gradient, first, handle in zip(_of_use(initial, found), initial, is_handle, strict=True)
    ]


def _shaped_as_variable(gradient: Tensor, handle: Tensor) -> Tensor:
    """After no iterations, the sum is still the scalar that it began as."""
    return gradient + make_tensor("ZerosLike", make_tensor("ReadVariableOp", handle, dtype=gradient.dtype))
