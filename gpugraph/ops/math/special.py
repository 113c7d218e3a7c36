"""The error function, and the logarithm of the gamma function with its derivatives."""

from __future__ import annotations

import math

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import FLOATS
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array.filling import ones
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.elementary import exp
from gpugraph.ops.math.factories import Builder, binary, unary
from gpugraph.ops.math.reductions import reduce_sum

_ERF_SLOPE = 2 / math.sqrt(math.pi)

erf = unary("Erf", FLOATS, "The error function.", lambda x, y, g: g * _ERF_SLOPE * exp(-square(x)))
erfc = unary("Erfc", FLOATS, "`1 - erf(x)`, accurate for large `x`.", lambda x, y, g: g * -_ERF_SLOPE * exp(-square(x)))
lgamma = unary("Lgamma", FLOATS, "The logarithm of the size of the gamma function.", lambda x, y, g: g * digamma(x))
digamma: Builder = unary(
    "Digamma", FLOATS, "The derivative of `lgamma`.", lambda x, y, g: g * polygamma(ones([], x.dtype), x)
)
_polygamma = binary(
    "Polygamma",
    FLOATS,
    "A derivative of `digamma`.",
    None,
    lambda a, x, z, g: g * polygamma(a + 1, x),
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
