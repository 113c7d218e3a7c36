"""Comparisons, tests on floats and logic: the elementwise ops that give booleans."""

from __future__ import annotations

from functools import partial

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import BOOL, FLOATS, NUMBERS, REALS, STRING
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shape, unchanged_shape
from gpugraph.framework.tensor import OPERATORS, Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.math.factories import binary, unary

_comparison = partial(binary, result="bool")
_EQUATABLE = NUMBERS | BOOL | STRING

equal = _comparison("Equal", _EQUATABLE, "`x == y`, elementwise.", attrs={"incompatible_shape_error": True})
not_equal = _comparison("NotEqual", _EQUATABLE, "`x != y`, elementwise.", attrs={"incompatible_shape_error": True})
less = _comparison("Less", REALS, "`x < y`, elementwise.")
less_equal = _comparison("LessEqual", REALS, "`x <= y`, elementwise.")
greater = _comparison("Greater", REALS, "`x > y`, elementwise.")
greater_equal = _comparison("GreaterEqual", REALS, "`x >= y`, elementwise.")

is_nan = unary("IsNan", FLOATS, "Which elements are NaN.", result="bool")
is_inf = unary("IsInf", FLOATS, "Which elements are infinite.", result="bool")
is_finite = unary("IsFinite", FLOATS, "Which elements are neither infinite nor NaN.", result="bool")

define("LogicalAnd", "x: bool, y: bool", "z: bool", shape=broadcast_shape, grad=NOT_DIFFERENTIABLE)
define("LogicalOr", "x: bool, y: bool", "z: bool", shape=broadcast_shape, grad=NOT_DIFFERENTIABLE)
define("LogicalNot", "x: bool", "y: bool", shape=unchanged_shape, grad=NOT_DIFFERENTIABLE)


@dispatching
def logical_and(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Where both `x` and `y` hold."""
    return make_tensor("LogicalAnd", x, y, name=name)


@dispatching
def logical_or(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Where `x` or `y` holds."""
    return make_tensor("LogicalOr", x, y, name=name)


@dispatching
def logical_not(x: Operand, name: str | None = None) -> Tensor:
    """Where `x` does not hold."""
    return make_tensor("LogicalNot", x, name=name)


@dispatching
def logical_xor(x: Operand, y: Operand, name: str | None = "LogicalXor") -> Tensor:
    """Where exactly one of `x` and `y` holds."""
    return logical_and(logical_or(x, y), logical_not(logical_and(x, y)), name)


def _xor_operator(x: Operand, y: Operand) -> Tensor:
    with name_scope("xor", values=[x, y]) as scope:
        return logical_xor(convert_to_tensor(x, name="x"), convert_to_tensor(y, name="y"), scope)


OPERATORS.update(lt=less, le=less_equal, gt=greater, ge=greater_equal, invert=logical_not, xor=_xor_operator)
OPERATORS.update({"and": partial(logical_and, name="and"), "or": partial(logical_or, name="or")})
