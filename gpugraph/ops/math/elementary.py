"""Roots, exponentials, logarithms, and the trigonometric and hyperbolic functions."""

from __future__ import annotations

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import FLOATS, INEXACT
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.shape_rules import sizes
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import VJP, Gradient, InputGradients, Operand
from gpugraph.ops.math.arithmetic import add, define_slope, reciprocal, square, subtract
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import not_equal
from gpugraph.ops.math.factories import (
    Broadcast,
    Builder,
    at_input,
    at_output,
    binary,
    conjugated,
    on_sparse_values,
    unary,
)


def _sqrt_curvature(y: Tensor, dy: Tensor, z: Tensor, g: Tensor) -> InputGradients:
    ratio = g / y
    return [-conjugated(ratio) * z, 0.5 * ratio]


def _rsqrt_curvature(y: Tensor, dy: Tensor, z: Tensor, g: Tensor) -> InputGradients:
    y = conjugated(y)
    return [-1.5 * conjugated(g) * dy * square(y), make_tensor("RsqrtGrad", y, g)]


def _tanh_curvature(y: Tensor, dy: Tensor, z: Tensor, g: Tensor) -> InputGradients:
    y, dy = conjugated(y), conjugated(dy)
    return [g * -2.0 * dy * y, make_tensor("TanhGrad", y, g)]


def _sigmoid_curvature(y: Tensor, dy: Tensor, z: Tensor, g: Tensor) -> InputGradients:
    y, dy = conjugated(y), conjugated(dy)
    product = g * dy
    return [product - 2.0 * product * y, make_tensor("SigmoidGrad", y, g)]


# The kernels for the roots conjugate the result themselves.
define_slope("SqrtGrad", _sqrt_curvature)
define_slope("RsqrtGrad", _rsqrt_curvature)
define_slope("TanhGrad", _tanh_curvature)
define_slope("SigmoidGrad", _sigmoid_curvature)


def _one_and_square(combine: Builder, x: Tensor) -> Tensor:
    squared = square(x)
    return combine(constant(1, x.dtype), squared)


def _arcsine_slope(x: Tensor) -> Tensor:
    return reciprocal(sqrt(_one_and_square(subtract, x)))


def _arccosine_gradient(x: Tensor, g: Tensor) -> Tensor:
    slope = _arcsine_slope(x)
    return -g * slope


def _function(op_type: str, doc: str, rule: Builder) -> Builder:
    return unary(op_type, INEXACT, doc, rule)


sqrt: Builder = on_sparse_values(_function("Sqrt", "The square root.", lambda x, y, g: make_tensor("SqrtGrad", y, g)))
rsqrt = _function("Rsqrt", "One over the square root.", lambda x, y, g: make_tensor("RsqrtGrad", y, g))
exp = _function("Exp", "e to the power `x`.", at_output(lambda y, g: g * y))
expm1 = _function("Expm1", "`exp(x) - 1`, accurate near 0.", at_input(lambda x, g: g * exp(x)))
log = _function("Log", "The natural logarithm.", at_input(lambda x, g: g * reciprocal(x)))
log1p = _function("Log1p", "`log(1 + x)`, accurate near 0.", at_input(lambda x, g: g * reciprocal(1 + x)))
sigmoid = _function("Sigmoid", "`1 / (1 + exp(-x))`.", at_output(lambda y, g: make_tensor("SigmoidGrad", y, g)))

sin = _function("Sin", "The sine.", at_input(lambda x, g: g * cos(x)))
cos: Builder = _function("Cos", "The cosine.", at_input(lambda x, g: -g * sin(x)))
tan = _function("Tan", "The tangent.", at_input(lambda x, g: square(reciprocal(cos(x))) * g))
asin = _function("Asin", "The inverse sine.", at_input(lambda x, g: g * _arcsine_slope(x)))
acos = _function("Acos", "The inverse cosine.", at_input(_arccosine_gradient))
atan = _function("Atan", "The inverse tangent.", at_input(lambda x, g: g * reciprocal(_one_and_square(add, x))))
sinh = _function("Sinh", "The hyperbolic sine.", at_input(lambda x, g: g * cosh(x)))
cosh: Builder = _function("Cosh", "The hyperbolic cosine.", at_input(lambda x, g: g * sinh(x)))
tanh = on_sparse_values(
    _function("Tanh", "The hyperbolic tangent.", at_output(lambda y, g: make_tensor("TanhGrad", y, g)))
)
asinh = _function("Asinh", "The inverse hyperbolic sine.", at_output(lambda y, g: g / cosh(y)))
acosh = _function("Acosh", "The inverse hyperbolic cosine.", at_output(lambda y, g: g / sinh(y)))
atanh = _function(
    "Atanh", "The inverse hyperbolic tangent.", at_input(lambda x, g: g * reciprocal(_one_and_square(subtract, x)))
)


def _angle_gradients(op: Operation, grad: Gradient) -> InputGradients:
    y, x = op.inputs
    with control_dependencies([grad]):
        scaled = grad / (square(x) + square(y))
        for_y, for_x = x * scaled, -y * scaled
    if sizes(x) == sizes(y):  # TF never sums these, and so cannot differentiate what it has broadcast
        return [for_y, for_x]
    broadcast = Broadcast.of(y, x)
    return [broadcast.to_x(for_y), broadcast.to_y(for_x)]


_atan2 = binary("Atan2", FLOATS, "The angle of a point.", vjp=_angle_gradients, inputs="y: T, x: T")


@dispatching
def atan2(y: Operand, x: Operand, name: str | None = None) -> Tensor:
    """The angle of the point (x, y), from -pi to pi."""
    return _atan2(y, x, name)


def _guarded_gradients(slope_in_y: Builder) -> VJP:
    """The VJP of an op that is linear in `x`, and 0 where `x` is."""

    def vjp(op: Operation, grad: Gradient) -> InputGradients:
        x, y = op.inputs
        broadcast = Broadcast.of(x, y)
        with control_dependencies([grad]):
            is_used = cast(not_equal(x, cast(0.0, x.dtype)), x.dtype)
            slopes = make_tensor(op.type, is_used, y), slope_in_y(x, y)
            return [broadcast.summed(side, slope * grad) for side, slope in enumerate(slopes)]

    return vjp


xdivy: Builder = binary(
    "Xdivy", INEXACT, "`x / y`, or 0 where `x` is 0.", vjp=_guarded_gradients(lambda x, y: xdivy(-x, y**2))
)
xlogy = binary("Xlogy", INEXACT, "`x * log(y)`, or 0 where `x` is 0.", vjp=_guarded_gradients(xdivy))
