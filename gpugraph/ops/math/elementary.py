"""Roots, exponentials, logarithms, and the trigonometric and hyperbolic functions."""

from __future__ import annotations

from functools import partial

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import FLOATS, INEXACT
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.math.arithmetic import reciprocal, square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import not_equal
from gpugraph.ops.math.factories import Builder, binary, conjugated, unary

# These take a function's result and that result's gradient. The kernels for the roots conjugate the result themselves.
_from_result = partial(binary, inputs="y: T, dy: T")
_sqrt_grad = _from_result(
    "SqrtGrad",
    INEXACT,
    "The gradient of `sqrt`.",
    lambda y, dy, z, g: -conjugated(g * z) / y,
    lambda y, dy, z, g: 0.5 * g / conjugated(y),
)
_rsqrt_grad = _from_result(
    "RsqrtGrad",
    INEXACT,
    "The gradient of `rsqrt`.",
    lambda y, dy, z, g: -1.5 * conjugated(g * dy) * square(y),
    lambda y, dy, z, g: apply_op("RsqrtGrad", y, g),
)
_tanh_grad = _from_result(
    "TanhGrad",
    INEXACT,
    "The gradient of `tanh`.",
    lambda y, dy, z, g: -2 * g * dy * y,
    lambda y, dy, z, g: apply_op("TanhGrad", y, g),
)
_sigmoid_grad = _from_result(
    "SigmoidGrad",
    INEXACT,
    "The gradient of `sigmoid`.",
    lambda y, dy, z, g: (product := g * dy) - 2 * product * y,
    lambda y, dy, z, g: apply_op("SigmoidGrad", y, g),
)

sqrt = unary("Sqrt", INEXACT, "The square root.", lambda x, y, g: _sqrt_grad(conjugated(y), g))
rsqrt = unary("Rsqrt", INEXACT, "One over the square root.", lambda x, y, g: _rsqrt_grad(conjugated(y), g))
exp = unary("Exp", INEXACT, "e to the power `x`.", lambda x, y, g: g * y)
expm1 = unary("Expm1", INEXACT, "`exp(x) - 1`, accurate near 0.", lambda x, y, g: g * exp(x))
log = unary("Log", INEXACT, "The natural logarithm.", lambda x, y, g: g * reciprocal(x))
log1p = unary("Log1p", INEXACT, "`log(1 + x)`, accurate near 0.", lambda x, y, g: g * reciprocal(1 + x))
sigmoid = unary("Sigmoid", INEXACT, "`1 / (1 + exp(-x))`.", lambda x, y, g: _sigmoid_grad(y, g))

sin = unary("Sin", INEXACT, "The sine.", lambda x, y, g: g * cos(x))
cos: Builder = unary("Cos", INEXACT, "The cosine.", lambda x, y, g: -g * sin(x))
tan = unary("Tan", INEXACT, "The tangent.", lambda x, y, g: g / square(cos(x)))
asin = unary("Asin", INEXACT, "The inverse sine.", lambda x, y, g: g * rsqrt(1 - square(x)))
acos = unary("Acos", INEXACT, "The inverse cosine.", lambda x, y, g: -g * rsqrt(1 - square(x)))
atan = unary("Atan", INEXACT, "The inverse tangent.", lambda x, y, g: g / (1 + square(x)))
sinh = unary("Sinh", INEXACT, "The hyperbolic sine.", lambda x, y, g: g * cosh(x))
cosh: Builder = unary("Cosh", INEXACT, "The hyperbolic cosine.", lambda x, y, g: g * sinh(x))
tanh = unary("Tanh", INEXACT, "The hyperbolic tangent.", lambda x, y, g: _tanh_grad(y, g))
asinh = unary("Asinh", INEXACT, "The inverse hyperbolic sine.", lambda x, y, g: g / cosh(y))
acosh = unary("Acosh", INEXACT, "The inverse hyperbolic cosine.", lambda x, y, g: g / sinh(y))
atanh = unary("Atanh", INEXACT, "The inverse hyperbolic tangent.", lambda x, y, g: g / (1 - square(x)))

_atan2 = binary(
    "Atan2",
    FLOATS,
    "The angle of a point.",
    lambda y, x, z, g: x * (g / (square(x) + square(y))),
    lambda y, x, z, g: -y * (g / (square(x) + square(y))),
    inputs="y: T, x: T",
)


def atan2(y: Operand, x: Operand, name: str | None = None) -> Tensor:
    """The angle of the point (x, y), from -pi to pi."""
    return _atan2(y, x, name)


def _one_unless_zero(x: Tensor) -> Tensor:
    return cast(not_equal(x, 0), x.dtype)


xlogy: Builder = binary(
    "Xlogy",
    INEXACT,
    "`x * log(y)`, or 0 where `x` is 0.",
    lambda x, y, z, g: g * xlogy(_one_unless_zero(x), y),
    lambda x, y, z, g: g * xdivy(x, y),
)
xdivy: Builder = binary(
    "Xdivy",
    INEXACT,
    "`x / y`, or 0 where `x` is 0.",
    lambda x, y, z, g: g * xdivy(_one_unless_zero(x), y),
    lambda x, y, z, g: g * xdivy(-x, square(y)),
)
