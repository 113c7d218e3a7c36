"""The factories that declare an elementwise op in one line, and the gradient of broadcasting."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import DType
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import broadcast_shape, sizes, unchanged_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import InputGradients, Operand

Builder = Callable[..., Tensor]
# The VJP for one input, from the op's inputs, its output and the output's gradient. Complex inputs and outputs
# come conjugated, so that the rule for real numbers serves them too.
Rule = Callable[..., Tensor]

Function = TypeVar("Function", bound=Callable[..., Any])

define(
    "BroadcastGradientArgs",
    "s0: T, s1: T",
    "r0: T, r1: T",
    {"T": one_of(dtypes.INDICES, dtypes.int32)},
    shape=lambda op: [[None], [None]],
    grad=NOT_DIFFERENTIABLE,
)


def documented(builder: Function, op_type: str, doc: str) -> Function:
    """A factory's builder, with the name and the docstring that `help` shows."""
    # Programs name scopes and log directories after their activation, so the spelling is TF's: `relu`, `is_nan`.
    builder.__name__ = builder.__qualname__ = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", op_type).lower()
    builder.__doc__ = doc
    return builder


def unary(
    op_type: str,
    allowed: frozenset[DType],
    doc: str,
    grad: Rule | None = None,
    result: str = "T",
    sparse_grad: bool = False,
) -> Builder:
    """Define an op of one tensor and give its builder. With no VJP, no gradient flows."""

    def gradient(op: Operation, upstream: Tensor) -> list[Tensor | None]:
        return [grad(*_operands(op), upstream) if grad else None]

    def builder(x: Operand, name: str | None = None) -> Tensor:
        return apply_op(op_type, x, name=name)

    define(
        op_type, "x: T", f"y: {result}", {"T": allowed}, shape=unchanged_shape, grad=gradient, sparse_grad=sparse_grad
    )
    return documented(builder, op_type, doc)


def binary(
    op_type: str,
    allowed: frozenset[DType],
    doc: str,
    *grads: Rule | None,
    inputs: str = "x: T, y: T",
    result: str = "T",
    attrs: dict[str, Any] | None = None,
) -> Builder:
    """Define an op of two tensors that broadcast, with a VJP for each or neither, and give its builder."""

    def for_input(index: int, rule: Rule, op: Operation, upstream: Tensor) -> Tensor:
        return unbroadcast(rule(*_operands(op), upstream), op.inputs[index], op.inputs[1 - index])

    def gradient(op: Operation, upstream: Tensor) -> InputGradients:
        return [rule and partial(for_input, index, rule, op, upstream) for index, rule in enumerate(grads)]

    def builder(x: Operand, y: Operand, name: str | None = None) -> Tensor:
        return apply_op(op_type, x, y, name=name)

    define(
        op_type,
        inputs,
        f"z: {result}",
        {"T": allowed, **(attrs or {})},
        shape=broadcast_shape,
        grad=gradient if grads else NOT_DIFFERENTIABLE,
    )
    return documented(builder, op_type, doc)


def operator(op_type: str, name: str, x: Operand, y: Operand) -> Tensor:
    """The op behind a Python operator, where a plain value on either side takes the tensor's dtype."""
    is_reflected = not isinstance(x, TensorLike)
    return make_tensor(op_type, x, y, name=name, T=y.dtype if is_reflected and isinstance(y, TensorLike) else None)


def conjugated(x: Tensor) -> Tensor:
    """The conjugate of a complex tensor; any other as it is."""
    return make_tensor("Conj", x) if x.dtype.is_complex else x


def _operands(op: Operation) -> list[Tensor]:
    return [conjugated(each) for each in (*op.inputs, op.outputs[0])]


def masked(condition: Tensor, x: Tensor) -> Tensor:
    """`x` where `condition` holds and zero elsewhere, even if `x` is NaN there. The two have one shape."""
    return make_tensor("Select", condition, x, make_tensor("ZerosLike", x))


def shape_of(x: Tensor) -> Tensor:
    """The shape of `x` as a tensor: a constant if it is known."""
    return constant(x.shape.as_list(), dtypes.int32) if x.shape.is_fully_defined() else make_tensor("Shape", x)


def unbroadcast(grad: Tensor, x: Tensor, other: Tensor, core_rank: int = 0) -> Tensor:
    """`grad`, summed over the axes along which `x` was broadcast against `other`; their last `core_rank` never are."""
    axes = _broadcast_axes(x, other, core_rank)
    if axes is None:
        shape = shape_of(x)
        other_shape = shape_of(other)
        batches = [each[:-core_rank] if core_rank else each for each in (shape, other_shape)]
        summed = make_tensor("Sum", grad, apply_op("BroadcastGradientArgs", *batches)[0])
        return make_tensor("Reshape", summed, shape)
    added, stretched = axes
    if stretched:
        grad = make_tensor("Sum", grad, stretched, keep_dims=True)
    return make_tensor("Sum", grad, added) if added else grad


def _broadcast_axes(x: Tensor, other: Tensor, core_rank: int) -> tuple[list[int], list[int]] | None:
    """The result's axes that `x` lacks, and those where its size of 1 is stretched; None if only a run can tell."""
    mine = sizes(x)
    theirs = sizes(other)
    if x is other or (theirs is not None and len(theirs) == core_rank):
        return [], []
    if mine is None or theirs is None:
        return None
    added = max(len(theirs) - len(mine), 0)
    rank = len(mine) + added
    exposed = [axis for axis in range(-min(len(mine), len(theirs)), -core_rank) if theirs[axis] != 1]
    if any(mine[axis] is None for axis in exposed):
        return None
    return list(range(added)), [rank + axis for axis in exposed if mine[axis] == 1]
