"""Ops that stop a run when a condition fails. What is known to fail already raises while the graph is built."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable

import numpy as np

from gpugraph.framework import dtypes, errors
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.eager import executing_eagerly
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies, name_scope
from gpugraph.framework.shape_rules import unchanged_shape
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import group, no_op, with_dependencies
from gpugraph.ops.array.slicing import strided_slice
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math import reductions

Assertion = Callable[..., Operation]

define("Assert", "condition: bool, data: T", "", {"T": list[DType], "summarize": 3}, stateful=True)
# It fails the run, where TF would end the process.
define("Abort", attrs={"error_msg": "", "exit_without_error": False}, stateful=True)
define(
    "CheckNumerics",
    "tensor: T",
    "output: T",
    {"T": dtypes.FLOATS, "message": str},
    shape=unchanged_shape,
    grad=lambda op, grad: [check_numerics(grad, f"NaN or Inf in the gradient. {op.attrs['message']}")],
    stateful=True,
)


def Assert(
    condition: Operand, data: Iterable[Operand], summarize: int | None = None, name: str | None = None
) -> Operation:
    """An op that fails the run unless `condition` holds, showing `summarize` elements of each of `data`."""
    data = list(data)
    with name_scope(name, "Assert", [condition, *data]):
        on_host = all(tensor.dtype in (dtypes.int32, dtypes.string) for tensor in [convert_to_tensor(x) for x in data])
        if on_host or executing_eagerly():
            return apply_op("Assert", condition, data, summarize=summarize, name="Assert")
        # Other data may be on a GPU, and is fetched from there only if it is to be shown.
        condition = convert_to_tensor(condition, name="Condition")
        return cond(
            condition, no_op, lambda: apply_op("Assert", condition, data, summarize=summarize), name="AssertGuard"
        ).op


def check_numerics(tensor: Operand, message: str, name: str | None = None) -> Tensor:
    """`tensor`, after a check that it holds no NaN and no infinity."""
    return make_tensor("CheckNumerics", tensor, message=message, name=name)


def verify_tensor_all_finite(
    t: Operand | None = None,
    msg: str | None = None,
    name: str | None = None,
    x: Operand | None = None,
    message: str | None = None,
) -> Tensor:
    """As `check_numerics`. `x` and `message` are newer names for `t` and `msg`."""
    t = shapes.either_keyword("x", x, "t", t)
    msg = shapes.either_keyword("message", message, "msg", msg)
    with name_scope(name, "VerifyFinite", [t]):
        t = convert_to_tensor(t, name="x")
        with colocate_with(t):
            check = check_numerics(t, msg or "")
        return with_dependencies([check], t)


def _operands(x: Tensor, y: Tensor) -> list[Operand]:
    return [f"x ({x.name}) = ", x, f"y ({y.name}) = ", y]


def _comparing(
    default_name: str, op_type: str, symbol: str, holds: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Assertion:
    def assertion(
        x: Operand,
        y: Operand,
        data: Iterable[Operand] | None = None,
        summarize: int | None = None,
        message: str | None = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x, y, data]):
            x = convert_to_tensor(x, name="x")
            y = convert_to_tensor(y, name="y")
            if data is None:
                data = [f"x {symbol} y did not hold for every element:", *_operands(x, y)]
            data = list(data) if message is None else [message, *data]
            condition = reductions.reduce_all(apply_op(op_type, x, y))
            known_x = constant_value(x)
            known_y = constant_value(y)
            if known_x is not None and known_y is not None and not np.all(holds(known_x, known_y)):
                shown = (each if (value := constant_value(each)) is None else value for each in data)
                raise errors.InvalidArgumentError(None, None, "\n".join(map(str, shown)))
            return Assert(condition, data, summarize)

    assertion.__name__ = assertion.__qualname__ = default_name
    assertion.__doc__ = f"An op that fails the run unless `x {symbol} y` for every element."
    return assertion


_assert_equal = _comparing("assert_equal", "Equal", "==", operator.eq)
assert_none_equal = _comparing("assert_none_equal", "NotEqual", "!=", operator.ne)
assert_less = _comparing("assert_less", "Less", "<", operator.lt)
assert_less_equal = _comparing("assert_less_equal", "LessEqual", "<=", operator.le)
assert_greater = _comparing("assert_greater", "Greater", ">", operator.gt)
assert_greater_equal = _comparing("assert_greater_equal", "GreaterEqual", ">=", operator.ge)


def assert_equal(
    x: Operand,
    y: Operand,
    data: Iterable[Operand] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails the run unless `x == y` for every element."""
    with name_scope(name, "assert_equal", [x, y, data]):  # TF uses up this scope, and builds in the next
        if x is y:
            return no_op()
    return _assert_equal(x, y, data, summarize, message, name)


def _signed(default_name: str, symbol: str) -> Assertion:
    compare = assert_less_equal if "=" in symbol else assert_less

    def assertion(
        x: Operand,
        data: Iterable[Operand] | None = None,
        summarize: int | None = None,
        message: str | None = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x, data]):
            x = convert_to_tensor(x, name="x")
            if data is None:
                parts = [f"x {symbol} 0 did not hold for every element:", f"x ({x.name}) = "]
                data = [message or "", *(["".join(parts)] if symbol == "<=" else parts), x]  # as many nodes as in TF
            zero = convert_to_tensor(0, x.dtype)
            return compare(*((x, zero) if "<" in symbol else (zero, x)), data=data, summarize=summarize)

    assertion.__name__ = assertion.__qualname__ = default_name
    assertion.__doc__ = f"An op that fails the run unless `x {symbol} 0` for every element."
    return assertion


assert_positive = _signed("assert_positive", ">")
assert_negative = _signed("assert_negative", "<")
assert_non_negative = _signed("assert_non_negative", ">=")
assert_non_positive = _signed("assert_non_positive", "<=")


def assert_near(
    x: Operand,
    y: Operand,
    rtol: Operand | None = None,
    atol: Operand | None = None,
    data: Iterable[Operand] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails the run unless `|x - y| < atol + rtol * |y|`. Both default to ten times the dtype's epsilon."""
    with name_scope(name, "assert_near", [x, y, rtol, atol, data]):
        x = convert_to_tensor(x, name="x")
        y = convert_to_tensor(y, x.dtype, name="y")
        default = 10 * np.finfo(x.dtype.as_numpy_dtype).eps
        rtol = convert_to_tensor(default if rtol is None else rtol, x.dtype.real_dtype, name="rtol")
        atol = convert_to_tensor(default if atol is None else atol, x.dtype.real_dtype, name="atol")
        if data is None:
            data = [message or "", f"x is further from y than rtol = {rtol} and atol = {atol} allow", *_operands(x, y)]
        tolerance = atol + rtol * abs(y)
        return Assert(reductions.reduce_all(make_tensor("Less", abs(x - y), tolerance)), data, summarize)


def _assert_ranks(
    x: Operand | SparseTensor,
    ranks: Iterable[Operand],
    op_type: str,
    wording: str,
    data: Iterable[Operand] | None,
    summarize: int | None,
    message: str | None,
) -> Operation:
    x = x if isinstance(x, SparseTensor) else convert_to_tensor(x, name="x")
    ranks = [convert_to_tensor(rank, name="rank") for rank in ranks]
    if data is None:
        data = [message or "", f"Tensor {getattr(x, 'name', '')} must have {wording}", *ranks]
        data += ["Received shape: ", shapes.shape(x)]
    data = list(data)
    for rank in ranks:
        assert_type(rank, dtypes.int32)
        if rank.shape.rank not in (0, None):
            raise ValueError("Rank must be a scalar.")
    known = [constant_value(rank) for rank in ranks]
    actual = x.shape.rank
    if actual is not None and all(rank is not None for rank in known):
        if not any(actual == rank if op_type == "Equal" else actual >= rank for rank in known):
            wanted = ", ".join(map(str, known))
            raise ValueError(f"{message or ''}.  {data[1]!s} {wanted}.  Received rank {actual}, shape {x.shape}")
        return no_op("static_checks_determined_all_ok")
    measured = shapes.rank(x)
    condition = apply_op(op_type, measured, ranks[0]) if len(ranks) == 1 else apply_op(op_type, ranks[0], measured)
    for rank in ranks[1:]:
        condition = make_tensor("LogicalOr", condition, apply_op(op_type, rank, measured))
    for rank, value in zip(ranks, known, strict=True):
        if value is None:
            condition = with_dependencies([assert_rank(rank, 0, ["A rank must be a scalar, not", rank])], condition)
    return Assert(condition, data, summarize)


def assert_rank(
    x: Operand | SparseTensor,
    rank: Operand,
    data: Iterable[Operand] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails the run unless `x` has `rank` dimensions."""
    with name_scope(name, "assert_rank", [x, rank]):
        return _assert_ranks(x, [rank], "Equal", "rank", data, summarize, message)


def assert_rank_at_least(
    x: Operand | SparseTensor,
    rank: Operand,
    data: Iterable[Operand] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails the run unless `x` has `rank` dimensions or more."""
    with name_scope(name, "assert_rank_at_least", [x, rank]):
        return _assert_ranks(x, [rank], "GreaterEqual", "rank at least", data, summarize, message)


def assert_rank_in(
    x: Operand | SparseTensor,
    ranks: Iterable[Operand],
    data: Iterable[Operand] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails the run unless the number of dimensions of `x` is one of `ranks`."""
    with name_scope(name, "assert_rank_in", [x]):
        return _assert_ranks(x, list(ranks), "Equal", "rank in", data, summarize, message)


def assert_type(tensor: Operand, tf_type: DTypeLike, message: str | None = None, name: str | None = None) -> Operation:
    """Raise TypeError unless `tensor` has the dtype; gives an op that does nothing."""
    with name_scope(name, "assert_type", [tensor]):
        tensor = convert_to_tensor(tensor, name="tensor")
        if tensor.dtype != tf_type:
            raise TypeError(f"{message or ''}  {tensor.name} must be of type {tf_type}")
        return no_op("statically_determined_correct_type")


def assert_integer(x: Operand, message: str | None = None, name: str | None = None) -> Operation:
    """Raise TypeError unless `x` has an integer dtype; gives an op that does nothing."""
    with name_scope(name, "assert_integer", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_integer:
            raise TypeError(f"{message or ''}  Expected {x.name} to be integer type.  Found: {x.dtype}")
        return no_op("statically_determined_was_integer")


def assert_scalar(tensor: Operand, name: str | None = None, message: str | None = None) -> Tensor:
    """`tensor`, or a ValueError unless it is known to be a scalar."""
    with name_scope(name, "assert_scalar", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name=scope)
        if tensor.shape.rank != 0:
            raise ValueError(f"{message or ''}{tensor.name} has shape {tensor.shape}, so it is not a scalar.")
        return tensor


def assert_same_float_dtype(
    tensors: Iterable[TensorLike | None] | None = None, dtype: DTypeLike | None = None
) -> DType:
    """The one floating dtype of `tensors` and `dtype`, float32 if there are none, or else a ValueError."""
    found = {each.dtype.base_dtype for each in tensors or () if each is not None}
    found |= set() if dtype is None else {dtypes.as_dtype(dtype)}
    if len(found) > 1 or not found <= dtypes.FLOATS:
        raise ValueError(f"Expected one floating point type, got {sorted(each.name for each in found)}.")
    return found.pop() if found else dtypes.float32


def assert_proper_iterable(values: object) -> None:
    """Raise TypeError unless `values` is a collection of elements, as opposed to a tensor, an array or a string."""
    if isinstance(values, TensorLike | SparseTensor | np.ndarray | str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"`values` is a {type(values)}, where a list or another iterable of tensors is needed.")


def is_numeric_tensor(tensor: object) -> bool:
    """Whether `tensor` is a Tensor of numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype in dtypes.NUMBERS


def _is_ordered(x: Operand, op_type: str) -> Tensor:
    elements = shapes.reshape(x, [-1])
    if not is_numeric_tensor(elements):
        raise TypeError(f"Only numbers have an order, and not {elements!r}.")
    is_short = make_tensor("Less", shapes.size(elements), 2)
    length = shapes.shape(elements) - 1

    def steps() -> Tensor:
        # TF subtracts neighbours. So do these nodes, though unsigned and extreme integers wrap around.
        later = strided_slice(elements, [1], [1] + length)  # noqa: RUF005 (a tensor's addition)
        earlier = strided_slice(elements, [0], length)
        if (count := elements.shape[0].value) and count > 1:
            later.set_shape([count - 1])
            earlier.set_shape([count - 1])
        return later - earlier

    differences = cond(is_short, lambda: convert_to_tensor([], elements.dtype), steps)
    return reductions.reduce_all(apply_op(op_type, convert_to_tensor(0, elements.dtype), differences))


def is_non_decreasing(x: Operand, name: str | None = None) -> Tensor:
    """Whether no element of `x`, in row-major order, is less than the one before."""
    with name_scope(name, "is_non_decreasing", [x]):
        return _is_ordered(x, "LessEqual")


def is_strictly_increasing(x: Operand, name: str | None = None) -> Tensor:
    """Whether each element of `x`, in row-major order, is greater than the one before."""
    with name_scope(name, "is_strictly_increasing", [x]):
        return _is_ordered(x, "Less")


def add_check_numerics_ops() -> Operation:
    """An op that checks every floating tensor of the default graph, so that a run fails at the first NaN or Inf."""
    checks: list[Tensor] = []
    for op in get_default_graph().get_operations():
        for output in op.outputs:
            if output.dtype.is_floating and not output.dtype._is_ref_dtype:
                if op._control_context is not None:
                    raise ValueError(f"add_check_numerics_ops cannot check {op.name}, which is in a branch or a loop.")
                with control_dependencies(checks):
                    checks = [check_numerics(output, output.name)]
    return group(checks)
