"""The factories that declare an elementwise op in one line, and the gradient of broadcasting."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import GraphLocal
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.shape_rules import broadcast_shape, sizes, unchanged_shape
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import Sizes, vector_shape
from gpugraph.framework.types import VJP, Gradient, InputGradients, Operand

Builder = Callable[..., Tensor]
# The VJP for one input, from the op's inputs, its output and the output's gradient.
Rule = Callable[..., Tensor]

Function = TypeVar("Function", bound=Callable[..., Any])

define(
    "BroadcastGradientArgs",
    "s0: T, s1: T",
    "r0: T, r1: T",
    {"T": one_of(dtypes.INDICES, dtypes.int32)},
    shape=lambda op: [vector_shape(None)] * 2,
    grad=NOT_DIFFERENTIABLE,
)


def documented(builder: Function, op_type: str, doc: str) -> Function:
    """A factory's builder, with the name and the docstring that `help` shows."""
    # Programs name scopes and log directories after their activation, so the spelling is TF's: `relu`, `is_nan`.
    builder.__name__ = builder.__qualname__ = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", op_type).lower()
    builder.__doc__ = doc
    return builder


def unary(op_type: str, allowed: frozenset[DType], doc: str, grad: Rule | None = None, result: str = "T") -> Builder:
    """Define an op of one tensor and give its builder. With no VJP, no gradient flows."""

    def gradient(op: Operation, upstream: Gradient) -> list[Tensor | None]:
        return [grad(*op.inputs, *op.outputs, upstream) if grad else None]

    def builder(x: Operand, name: str | None = None) -> Tensor:
        return apply_op(op_type, x, name=name)

    define(op_type, "x: T", f"y: {result}", {"T": allowed}, shape=unchanged_shape, grad=gradient, sparse_grad=True)
    return dispatching(documented(builder, op_type, doc))


def on_sparse_values(builder: Builder) -> Builder:
    """A unary builder that also takes a SparseTensor, and then applies to its listed values."""

    @functools.wraps(builder)
    def either(x: Operand | SparseTensor, name: str | None = None) -> Any:
        if isinstance(x, SparseTensor):
            return SparseTensor(x.indices, builder(x.values, name), x.dense_shape)
        return builder(x, name)

    return dispatching(either)


def at_input(rule: Rule) -> Rule:
    """A unary op's VJP from `rule(x, grad)`. `x` comes conjugated, so a rule for real numbers serves complex ones."""

    def vjp(x: Tensor, y: Tensor, grad: Gradient) -> Tensor:
        with control_dependencies([grad]):  # TF does not work out the slope before it is needed
            return rule(conjugated(x), grad)

    return vjp


def at_output(rule: Rule) -> Rule:
    """As `at_input`, for `rule(y, grad)` of the op's result."""
    return lambda x, y, grad: at_input(rule)(y, x, grad)


def binary(
    op_type: str,
    allowed: frozenset[DType],
    doc: str,
    *grads: Rule | None,
    vjp: VJP | None = None,
    inputs: str = "x: T, y: T",
    result: str = "T",
    attrs: dict[str, Any] | None = None,
) -> Builder:
    """Define an op of two tensors that broadcast, and give its builder. With no VJP, no gradient flows.

    Each of `grads` gets the inputs conjugated, and its result is summed to its input's shape. A `vjp` does all itself.
    """

    def gradient(op: Operation, upstream: Gradient) -> InputGradients:
        broadcast = Broadcast.of(*op.inputs)
        operands = *map(conjugated, op.inputs), op.outputs[0], upstream
        return [rule and broadcast.summed(side, rule(*operands)) for side, rule in enumerate(grads)]

    def builder(x: Operand, y: Operand, name: str | None = None) -> Tensor:
        return apply_op(op_type, x, y, name=name)

    define(
        op_type,
        inputs,
        f"z: {result}",
        {"T": allowed, **(attrs or {})},
        shape=broadcast_shape,
        grad=vjp or (gradient if grads else NOT_DIFFERENTIABLE),
        sparse_grad=True,
    )
    return dispatching(documented(builder, op_type, doc))


def operator(op_type: str, name: str, x: Operand, y: Operand) -> Tensor:
    """The op behind a Python operator, where a plain value on either side takes the tensor's dtype."""
    is_reflected = not isinstance(x, TensorLike)
    return make_tensor(op_type, x, y, name=name, T=y.dtype if is_reflected and isinstance(y, TensorLike) else None)


def conjugated(x: Tensor) -> Tensor:
    """The conjugate of a complex tensor; any other as it is."""
    return make_tensor("Conj", x) if x.dtype.is_complex else x


def masked(condition: Tensor, x: Tensor) -> Tensor:
    """`x` where `condition` holds and zero elsewhere, even if `x` is NaN there. The two have one shape."""
    return make_tensor("Select", condition, x, make_tensor("ZerosLike", x))


def shape_of(x: Tensor) -> Tensor:
    """The shape of `x` as a tensor: a constant if it is known."""
    if x.shape.is_fully_defined():
        return constant(x.shape.as_list(), dtypes.int32, name="Shape")
    return make_tensor("Shape", x)


# TF builds the node for each pair of static shapes once in a graph.
_STATIC_AXES = GraphLocal[dict[tuple[Sizes | None, ...], list[Operand]]](dict)


class Broadcast(NamedTuple):
    """How two operands were broadcast against each other, as their gradients must undo it."""

    shapes: Sequence[Operand]
    axes: Sequence[Operand | None]  # to sum over; None for an operand that has the result's shape

    @classmethod
    def between(cls, x_shape: Tensor, y_shape: Tensor) -> Broadcast:
        """For operands of these shapes."""
        return cls((x_shape, y_shape), apply_op("BroadcastGradientArgs", x_shape, y_shape))

    @classmethod
    def of(cls, x: Tensor, y: Tensor) -> Broadcast:
        """For these operands."""
        return cls.between(shape_of(x), shape_of(y))

    @classmethod
    def folded(cls, x: Tensor, y: Tensor, grad: Gradient) -> Broadcast:
        """As `of`, but worked out now if the static shapes allow. TF does so for the commonest ops only."""
        if not isinstance(grad, Tensor):
            return cls.of(x, y)
        if not (x.shape.is_fully_defined() and y.shape.is_fully_defined()):
            return cls.between(make_tensor("Shape", x), make_tensor("Shape", y))
        known = _STATIC_AXES.get(x.graph)
        key = sizes(x), sizes(y)
        shapes = x.shape.as_list(), y.shape.as_list()
        if key not in known:
            known[key] = [constant_value(each) for each in apply_op("BroadcastGradientArgs", *shapes)]
        return cls(shapes, [None if own == sizes(grad) else axes for own, axes in zip(key, known[key], strict=True)])

    def summed(self, side: int, grad: Any) -> Tensor:
        """A gradient in the result's shape, summed to that of operand 0 or 1."""
        if self.axes[side] is None:
            return grad
        return make_tensor("Reshape", make_tensor("Sum", grad, self.axes[side]), self.shapes[side])

    def to_x(self, grad: Gradient) -> Tensor:
        """`grad`, summed to the first operand's shape."""
        return self.summed(0, grad)

    def to_y(self, grad: Gradient) -> Tensor:
        """`grad`, summed to the second operand's shape."""
        return self.summed(1, grad)


def is_plain(op: Operation, grad: Gradient) -> bool:
    """Whether a binary op's inputs and its dense gradient all have one known shape."""
    x, y = op.inputs
    return isinstance(grad, Tensor) and grad.shape.is_fully_defined() and sizes(x) == sizes(y) == sizes(grad)


def unbroadcast(grad: Tensor, x: Tensor, other: Tensor, core_rank: int = 0) -> Tensor:
    """`grad`, summed over the axes along which `x` was broadcast against `other`; their last `core_rank` never are."""
    shape = shape_of(x)
    batches = [each[:-core_rank] if core_rank else each for each in (shape, shape_of(other))]
    return make_tensor("Reshape", make_tensor("Sum", grad, apply_op("BroadcastGradientArgs", *batches)[0]), shape)
