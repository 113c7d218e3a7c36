"""Elementwise arithmetic and rounding, and the Python operators for them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor, converted
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import FLOATS, INEXACT, NUMBERS, REALS, STRING
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import broadcast_shape, same_shape
from gpugraph.framework.tensor import OPERATORS, Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import VJP, DTypeLike, Gradient, InputGradients, Operand, ShapeLike
from gpugraph.ops.array import filling
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.factories import (
    Broadcast,
    Builder,
    at_input,
    binary,
    conjugated,
    is_plain,
    on_sparse_values,
    operator,
    shape_of,
    unary,
)


def _add_gradients(op: Operation, grad: Gradient) -> InputGradients:
    if is_plain(op, grad):
        return [grad, grad]
    broadcast = Broadcast.folded(op.inputs[0], op.inputs[1], grad)
    return [broadcast.to_x(grad), broadcast.to_y(grad)]


def _subtract_gradients(op: Operation, grad: Gradient) -> InputGradients:
    if is_plain(op, grad):
        return [grad, -grad]
    broadcast = Broadcast.folded(op.inputs[0], op.inputs[1], grad)
    return [broadcast.to_x(grad), broadcast.to_y(-grad)]


def _multiply_gradients(op: Operation, grad: Gradient) -> InputGradients:
    x, y = op.inputs
    if is_plain(op, grad) and grad.dtype is dtypes.float32:
        return [multiply(grad, y), multiply(grad, x)]
    broadcast = Broadcast.folded(x, y, grad)
    x, y = conjugated(x), conjugated(y)
    return [broadcast.to_x(multiply(grad, y)), broadcast.to_y(multiply(x, grad))]


def _quotient_gradients(quotient: Builder) -> tuple[Builder, Builder]:
    return lambda x, y, z, g: quotient(g, y), lambda x, y, z, g: g * quotient(quotient(-x, y), y)


def _remainder_gradients(op: Operation, grad: Gradient) -> InputGradients:
    broadcast = Broadcast.of(*op.inputs)
    quotient = floor_div(*op.inputs)
    return [broadcast.to_x(grad), broadcast.to_y(grad * -quotient)]


def _power_gradients(op: Operation, grad: Gradient) -> InputGradients:
    broadcast = Broadcast.folded(op.inputs[0], op.inputs[1], grad)
    x, y = map(conjugated, op.inputs)
    for_base = broadcast.to_x(grad * y * make_tensor("Pow", x, y - 1))
    z = conjugated(op.outputs[0])
    has_log = make_tensor("NotEqual", x, 0) if x.dtype.is_complex else x > 0
    log = make_tensor("Log", make_tensor("Select", has_log, x, filling.ones_like(x)))
    log = make_tensor("Select", has_log, log, filling.zeros_like(x))
    return [for_base, broadcast.to_y(grad * z * log)]


def _squared_difference_gradients(op: Operation, grad: Gradient) -> InputGradients:
    x, y = op.inputs
    with control_dependencies([grad]):
        slope = scalar_mul(2.0, grad) * (x - y)
    if is_plain(op, grad):
        return [slope, -slope]
    broadcast = Broadcast.folded(x, y, grad)
    return [broadcast.to_x(slope), -broadcast.to_y(slope)]


def _choice_gradients(comparison: str) -> VJP:
    def vjp(op: Operation, grad: Gradient) -> InputGradients:
        shapes = [shape_of(each) for each in op.inputs]
        grad = convert_to_tensor(grad)
        zeros = filling.zeros(shape_of(grad), grad.dtype)
        is_first = make_tensor(comparison, *op.inputs)
        broadcast = Broadcast.between(*shapes)
        return [
            broadcast.to_x(make_tensor("Select", is_first, grad, zeros)),
            broadcast.to_y(make_tensor("Select", is_first, zeros, grad)),
        ]

    return vjp


add = binary("Add", NUMBERS | STRING, "`x + y`. Strings are joined.", vjp=_add_gradients)
binary("AddV2", NUMBERS, "`x + y`.", vjp=_add_gradients)
subtract = binary("Sub", NUMBERS, "`x - y`.", vjp=_subtract_gradients)
multiply: Builder = binary("Mul", NUMBERS, "`x * y`.", vjp=_multiply_gradients)
realdiv = binary("RealDiv", NUMBERS, "`x / y` for floats.", *_quotient_gradients(partial(make_tensor, "RealDiv")))
binary("Div", NUMBERS, "`x / y`, rounded towards zero for integers.", *_quotient_gradients(lambda x, y: x / y))
truncatediv = binary("TruncateDiv", NUMBERS, "`x / y`, rounded towards zero for integers.")
floor_div: Builder = binary("FloorDiv", REALS, "`x / y`, rounded down.")
floormod = binary("FloorMod", REALS, "The remainder of `x // y`.", vjp=_remainder_gradients)
truncatemod = binary("TruncateMod", REALS, "The remainder of `x / y` that has the sign of `x`.")
binary("Mod", REALS, "The remainder of `x / y` that has the sign of `x`.")
_div_no_nan: Builder = binary(
    "DivNoNan", INEXACT, "`x / y`, or 0 where `y` is 0.", *_quotient_gradients(lambda x, y: div_no_nan(x, y))
)
_mul_no_nan: Builder = binary(
    "MulNoNan",
    INEXACT,
    "`x * y`, or 0 where `y` is 0.",
    lambda x, y, z, g: _mul_no_nan(g, y),
    lambda x, y, z, g: _mul_no_nan(x, g),
)
pow = binary("Pow", NUMBERS, "`x` to the power `y`.", vjp=_power_gradients)
squared_difference = binary(
    "SquaredDifference", NUMBERS, "The square of the size of `x - y`.", vjp=_squared_difference_gradients
)
maximum = binary(
    "Maximum",
    REALS,
    "The larger of `x` and `y`. In a tie, `x` gets the gradient.",
    vjp=_choice_gradients("GreaterEqual"),
)
minimum = binary(
    "Minimum", REALS, "The smaller of `x` and `y`. In a tie, `x` gets the gradient.", vjp=_choice_gradients("LessEqual")
)

negative = on_sparse_values(unary("Neg", NUMBERS, "`-x`.", lambda x, y, g: -g))
_real_abs = unary("Abs", REALS, "The size of each element.", lambda x, y, g: g * sign(x))
sign: Builder = on_sparse_values(
    unary(
        "Sign",
        NUMBERS,
        "-1, 0 or 1 by the sign of each element; `x / abs(x)` for complex ones.",
        lambda x, y, g: filling.zeros(shape_of(x), x.dtype),
    )
)
square = on_sparse_values(
    unary("Square", NUMBERS, "`x * x`.", at_input(lambda x, g: multiply(g, multiply(x, constant(2, x.dtype)))))
)


def define_slope(op_type: str, rule: Callable[..., InputGradients]) -> None:
    """Define the op that differentiates a function from its result. Its own VJP is `rule(y, dy, z, grad)`."""

    def vjp(op: Operation, grad: Tensor) -> InputGradients:
        with control_dependencies([grad]):
            return rule(*op.inputs, op.outputs[0], grad)

    define(op_type, "y: T, dy: T", "z: T", {"T": INEXACT}, shape=broadcast_shape, grad=vjp)


def _reciprocal_gradient(x: Tensor, y: Tensor, g: Gradient) -> Tensor:
    return make_tensor("ReciprocalGrad", y, g)


def _reciprocal_curvature(y: Tensor, dy: Tensor, z: Tensor, g: Tensor) -> InputGradients:
    y = conjugated(y)
    return [conjugated(g) * -2.0 * dy * y, make_tensor("ReciprocalGrad", y, g)]


reciprocal = unary("Reciprocal", INEXACT, "`1 / x`.", _reciprocal_gradient)
unary("Inv", INEXACT, "`1 / x`.", _reciprocal_gradient)
define_slope("ReciprocalGrad", _reciprocal_curvature)
define_slope("InvGrad", _reciprocal_curvature)

floor = unary("Floor", FLOATS, "Each element rounded down.")
ceil = unary("Ceil", FLOATS, "Each element rounded up.")
rint = unary("Rint", FLOATS, "The nearest whole numbers; halves go to the even one.")
_round = unary("Round", REALS, "The nearest whole numbers; halves go to the even one.")


def _addend_gradients(op: Operation, grad: Gradient) -> InputGradients:
    return [grad] * len(op.inputs)


define(
    "AddN",
    "inputs: N*T",
    "sum: T",
    {"T": NUMBERS | {dtypes.variant}},
    shape=same_shape,
    grad=_addend_gradients,
    sparse_grad=True,
)
define(
    "AccumulateNV2",
    "inputs: N*T",
    "sum: T",
    {"T": NUMBERS, "shape": TensorShape},
    shape=lambda op: same_shape(op).merge_with(op.attrs["shape"]),
    grad=_addend_gradients,
    sparse_grad=True,
    kernel="AddN",
)


@contextmanager
def _operands(x: Operand, y: Operand, name: str) -> Iterator[tuple[Tensor, Tensor, str]]:
    """Open the scope `name`, and give `x` and `y` as tensors, with the scope. A plain value takes the other's dtype."""
    with name_scope(name, values=[x, y]) as scope:
        x = converted(x, y.dtype.base_dtype if isinstance(y, TensorLike) else None, "x")
        y = converted(y, x.dtype.base_dtype, "y")
        if x.dtype.base_dtype is not y.dtype.base_dtype:
            raise TypeError(
                f"The operands are {x.dtype.base_dtype!r} and {y.dtype.base_dtype!r}, but need the same dtype. "
                "Use tf.cast."
            )
        yield x, y, scope


@dispatching
def truediv(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x / y`. Integers of up to 16 bits give float32, and wider ones float64."""
    with _operands(x, y, name or "truediv") as (x, y, scope):
        if x.dtype.is_integer:
            dtype = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
            x = cast(x, dtype)
            y = cast(y, dtype)
        return realdiv(x, y, scope)


@dispatching
def divide(x: Any, y: Any, name: str | None = None) -> Any:
    """`x / y`, as Python's operator gives it: two plain numbers give a plain number."""
    return x / y if name is None else truediv(x, y, name)


def div(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x / y` as in Python 2: rounded down for integers."""
    with _operands(x, y, name or "div") as (x, y, scope):
        return (floor_div if x.dtype.is_integer else realdiv)(x, y, scope)


@dispatching
def floordiv(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x / y`, rounded down."""
    return floor_div(x, y, name or "floordiv")


@dispatching
def div_no_nan(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x / y`, or 0 where `y` is 0."""
    return _div_no_nan(x, y, name or "div_no_nan")


def multiply_no_nan(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x * y`, or 0 where `y` is 0, even if `x` is infinite or NaN there."""
    return _mul_no_nan(x, y, name or "multiply_no_nan")


def reciprocal_no_nan(x: Operand, name: str | None = None) -> Tensor:
    """`1 / x`, or 0 where `x` is 0."""
    with name_scope(name, "reciprocal_no_nan", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        return _div_no_nan(constant(1, x.dtype, name="one"), x, scope)


@on_sparse_values
def abs(x: Operand, name: str | None = None) -> Tensor:
    """The size of each element; a real number for a complex one."""
    with name_scope(name, "Abs", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        return (
            make_tensor("ComplexAbs", x, Tout=x.dtype.real_dtype, name=scope)
            if x.dtype.is_complex
            else _real_abs(x, scope)
        )


@dispatching
def round(x: Operand, name: str | None = None) -> Tensor:
    """The nearest whole numbers; halves go to the even one."""
    x = convert_to_tensor(x, name="x")
    return x if x.dtype.is_integer else _round(x, name)


def scalar_mul(
    scalar: Operand, x: TensorLike | IndexedSlices | np.ndarray, name: str | None = None
) -> Tensor | IndexedSlices:
    """A tensor or an IndexedSlices times a scalar."""
    scalar = convert_to_tensor(scalar, x.dtype, "scalar")
    if scalar.shape.rank != 0:
        raise ValueError(f"scalar_mul's first argument has shape {scalar.shape}, so it is not a scalar")
    if isinstance(x, IndexedSlices):
        return IndexedSlices(multiply(scalar, x.values, name), x.indices, x.dense_shape)
    return multiply(scalar, x, name)


def _addends(inputs: Sequence[Operand]) -> list[Tensor]:
    if not isinstance(inputs, list | tuple) or not inputs:
        raise ValueError("`inputs` takes the tensors or IndexedSlices to add, as a list that is not empty")
    return [convert_to_tensor(each) for each in inputs]


@dispatching
def add_n(inputs: Sequence[Operand], name: str | None = None) -> Tensor:
    """The sum of a list of tensors of one shape."""
    tensors = _addends(inputs)
    if len(tensors) > 1:
        return make_tensor("AddN", tensors, name=name)
    return make_tensor("Identity", tensors[0], name=name) if name else tensors[0]


def accumulate_n(
    inputs: Sequence[Operand], shape: ShapeLike = None, tensor_dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """As `add_n`, with a check of the shape and the dtype."""
    tensors = _addends(inputs)
    if tensor_dtype is not None and tensors[0].dtype.base_dtype != tensor_dtype:
        raise TypeError(f"The tensors to add are {tensors[0].dtype}, though tensor_dtype says {tensor_dtype}")
    known = tensors[0].shape.merge_with(shape)
    return make_tensor("AccumulateNV2", tensors, shape=known, name=name) if len(tensors) > 1 else add_n(tensors, name)


def polyval(coeffs: Sequence[Operand], x: Operand, name: str | None = None) -> Tensor:
    """The value at `x` of the polynomial with these coefficients, highest power first."""
    with name_scope(name, "polyval", [*coeffs, x]) as scope:
        x = convert_to_tensor(x, name="x")
        terms = [convert_to_tensor(each, name=f"coeff_{index}") for index, each in enumerate(coeffs)]
        if not terms:
            return make_tensor("ZerosLike", x, name=scope)
        value = terms[0]
        for term in terms[1:]:
            value = term + value * x
        return value


def _add_operator(x: Operand, y: Operand) -> Tensor:
    tensor: Any = x if isinstance(x, TensorLike) else y
    return operator("Add" if tensor.dtype.base_dtype is dtypes.string else "AddV2", "add", x, y)


OPERATORS.update(
    add=_add_operator,
    sub=partial(operator, "Sub", "sub"),
    mul=partial(operator, "Mul", "mul"),
    truediv=truediv,
    floordiv=partial(operator, "FloorDiv", "floordiv"),
    mod=partial(operator, "FloorMod", "mod"),
    pow=partial(operator, "Pow", "pow"),
    neg=negative,
    abs=abs,
)
