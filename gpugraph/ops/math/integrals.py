"""The incomplete gamma and beta functions, the zeta function, and Bessel functions."""

from __future__ import annotations

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import broadcast_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, UNKNOWN, TensorShape
from gpugraph.framework.types import Gradient, InputGradients, Operand
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.array.selecting import where
from gpugraph.ops.math.arithmetic import abs, reciprocal, sign
from gpugraph.ops.math.elementary import exp, log
from gpugraph.ops.math.factories import Broadcast, Builder, binary, on_sparse_values, unary
from gpugraph.ops.math.special import gradient_in_second, lgamma

_WIDE = frozenset({dtypes.float32, dtypes.float64})


def _igamma_gradients(op: Operation, grad: Gradient) -> list[Tensor]:
    a, x = op.inputs
    broadcast = Broadcast.of(a, x)
    with control_dependencies([grad]):
        slopes = make_tensor("IgammaGradA", a, x), exp(-x + (a - 1) * log(x) - lgamma(a))
        return [broadcast.summed(side, slope * grad) for side, slope in enumerate(slopes)]


def _igammac_gradients(op: Operation, grad: Gradient) -> InputGradients:
    return [-each for each in _igamma_gradients(op, grad)]


def _betainc_shape(op: Operation) -> TensorShape:
    """Each input is a scalar or has the result's shape."""
    shape = SCALAR if all(each.shape.rank == 0 for each in op.inputs) else UNKNOWN
    for each in op.inputs:
        if each.shape.rank:
            shape = shape.merge_with(each.shape)
    return shape


def _betainc_gradients(op: Operation, grad: Tensor) -> InputGradients:
    a, b, x = op.inputs
    broadcast = Broadcast.of(b if a.shape.rank == 0 and b.shape.rank != 0 else a, x)
    log_beta = lgamma(a) + lgamma(b) - lgamma(a + b)
    density = exp((b - 1) * log(1 - x) + (a - 1) * log(x) - log_beta)
    return [None, None, broadcast.to_y(density * grad)]


_igamma = binary("Igamma", _WIDE, "P(a, x).", vjp=_igamma_gradients, inputs="a: T, x: T")
_igammac = binary("Igammac", _WIDE, "Q(a, x).", vjp=_igammac_gradients, inputs="a: T, x: T")
_zeta: Builder = binary(
    "Zeta", _WIDE, "Hurwitz's zeta.", vjp=gradient_in_second(lambda x, q: -x * zeta(x + 1, q)), inputs="x: T, q: T"
)
define("IgammaGradA", "a: T, x: T", "z: T", {"T": _WIDE}, shape=broadcast_shape)
define("Betainc", "a: T, b: T, x: T", "z: T", {"T": _WIDE}, shape=_betainc_shape, grad=_betainc_gradients)


def igamma(a: Operand, x: Operand, name: str | None = None) -> Tensor:
    """P(a, x): the share of the gamma function's integral that lies below `x`."""
    return _igamma(a, x, name)


def igammac(a: Operand, x: Operand, name: str | None = None) -> Tensor:
    """Q(a, x), which is `1 - igamma(a, x)`."""
    return _igammac(a, x, name)


def betainc(a: Operand, b: Operand, x: Operand, name: str | None = None) -> Tensor:
    """The regularized incomplete beta function. Only `x` gets a gradient."""
    return make_tensor("Betainc", a, b, x, name=name)


def zeta(x: Operand, q: Operand, name: str | None = None) -> Tensor:
    """Hurwitz's zeta function: the sum of `(q + n) ** -x` over n from 0. Only `q` gets a gradient."""
    return _zeta(x, q, name)


def _order_0_gradient(x: Tensor, y: Tensor, grad: Gradient) -> Tensor:
    with control_dependencies([grad]):
        return grad * (bessel_i1e(x) - sign(x) * y)


def _order_1_gradient(x: Tensor, y: Tensor, grad: Gradient) -> Tensor:
    with control_dependencies([grad]):
        epsilon = float(np.finfo(np.float32 if x.dtype.size < 4 else x.dtype.as_numpy_dtype).eps)
        zeros = zeros_like(x)
        is_far = abs(x) > epsilon  # the formula divides by x, and its limit at 0 is a half
        safe = where(is_far, x, epsilon + zeros)
        slope = bessel_i0e(safe) - y * (sign(safe) + reciprocal(safe))
        return grad * where(is_far, slope, 0.5 + zeros)


bessel_i0e: Builder = on_sparse_values(
    unary("BesselI0e", dtypes.FLOATS, "`exp(-abs(x)) * bessel_i0(x)`.", _order_0_gradient)
)
bessel_i1e: Builder = on_sparse_values(
    unary("BesselI1e", dtypes.FLOATS, "`exp(-abs(x)) * bessel_i1(x)`.", _order_1_gradient)
)


def bessel_i0(x: Operand, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    with name_scope(name, "bessel_i0", [x]):
        return exp(abs(x)) * bessel_i0e(x)


def bessel_i1(x: Operand, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
    with name_scope(name, "bessel_i1", [x]):
        return exp(abs(x)) * bessel_i1e(x)
