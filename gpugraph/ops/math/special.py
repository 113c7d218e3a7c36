"""The error function, and the logarithm of the gamma function with its derivatives."""

from __future__ import annotations

import math

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import FLOATS
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import VJP, Gradient, InputGradients, Operand
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.elementary import exp
from gpugraph.ops.math.factories import Broadcast, Builder, at_input, binary, on_sparse_values, unary
from gpugraph.ops.math.reductions import reduce_sum

_ERF_SLOPE = 2 / math.sqrt(math.pi)


def _bell(height: float) -> Builder:
    def rule(x: Tensor, y: Tensor, grad: Gradient) -> Tensor:
        factor = constant(height, grad.dtype)
        with control_dependencies([grad]):
            return grad * factor * exp(-square(x))

    return rule


def gradient_in_second(slope: Builder) -> VJP:
    """The VJP of a binary op that is differentiated in its second input alone, by `slope(first, second)`."""

    def vjp(op: Operation, grad: Gradient) -> InputGradients:
        broadcast = Broadcast.of(*op.inputs)
        with control_dependencies([grad]):
            return [None, broadcast.to_y(slope(*op.inputs) * grad)]

    return vjp


erf = on_sparse_values(unary("Erf", FLOATS, "The error function.", _bell(_ERF_SLOPE)))
erfc = unary("Erfc", FLOATS, "`1 - erf(x)`, accurate for large `x`.", _bell(-_ERF_SLOPE))
lgamma = unary(
    "Lgamma", FLOATS, "The logarithm of the size of the gamma function.", at_input(lambda x, g: g * digamma(x))
)
digamma: Builder = unary(
    "Digamma", FLOATS, "The derivative of `lgamma`.", at_input(lambda x, g: g * polygamma(constant(1, x.dtype), x))
)
_polygamma: Builder = binary(
    "Polygamma",
    FLOATS,
    "A derivative of `digamma`.",
    vjp=gradient_in_second(lambda a, x: polygamma(a + 1, x)),
    inputs="a: T, x: T",
)


def polygamma(a: Operand, x: Operand, name: str | None = None) -> Tensor:
    """The derivative of order `a` of `digamma` at `x`."""
    return _polygamma(a, x, name)


def lbeta(x: Operand, name: str | None = None) -> Tensor:
    """The logarithm of the size of the beta function of the last axis."""
    with name_scope(name, "lbeta", [x]):
        x = convert_to_tensor(x, name="x")
        return reduce_sum(lgamma(x), [-1]) - lgamma(reduce_sum(x, [-1]))
