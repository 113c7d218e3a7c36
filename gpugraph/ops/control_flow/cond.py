"""`cond`, a choice between two branches, and `smart_cond`, which builds only one if it can. See also `cases`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, overload

from gpugraph.framework import nest
from gpugraph.framework.composite import CompositeTensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.eager import executing_eagerly
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient, Operand, Symbolic
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.control_flow.composites import alike_slices, rebuilt, symbolic, tensors_in
from gpugraph.ops.control_flow.contexts import Branches, CondContext

Branch = Callable[[], Any]


def cond(
    pred: Operand,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Branch | None = None,
    fn2: Branch | None = None,
) -> Any:
    """What `true_fn()` returns if `pred` holds, or else what `false_fn()` does. Only the chosen branch's ops run.

    Unless `strict`, a list of one result is unpacked.
    """
    true_fn = _one_spelling("true_fn", true_fn, fn1)
    false_fn = _one_spelling("false_fn", false_fn, fn2)
    if executing_eagerly():
        result = nest.map_structure(_as_result, true_fn() if convert_to_tensor(pred) else false_fn())
        return _unpacked(result, strict)
    with name_scope(name, "cond", [pred]):
        if isinstance(pred, bool):
            raise TypeError("`pred` is a Python bool, and tf.cond needs a tensor. Use `if`, or tf.constant(pred).")
        branches = Branches.on(convert_to_tensor(pred))
        true_result = _built(branches.if_true, true_fn, "true_fn", strict)
        false_result = _built(branches.if_false, false_fn, "false_fn", strict)
        try:
            nest.assert_same_structure(true_result, false_result)
        except (TypeError, ValueError) as error:
            raise type(error)(f"true_fn and false_fn return different structures: {error}") from None
        if not nest.flatten(true_result):
            raise ValueError("The branches of tf.cond return nothing. Return a tensor or an op from each.")
        if branches.if_true.outer is None:
            for context in reversed(branches):
                context.graph.add_to_collection(GraphKeys.COND_CONTEXT, context)
        return nest.map_structure(lambda yes, no: merged_results(branches, no, yes), true_result, false_result)


def _one_spelling(name: str, function: Branch | None, old_spelling: Branch | None) -> Branch:
    if (function is None) == (old_spelling is None):
        raise TypeError(f"cond(): {name} argument required, and under one name only")
    function = old_spelling if function is None else function
    if not callable(function):
        raise TypeError(f"{name} must be callable.")
    return function


def _built(context: CondContext, function: Branch, name: str, strict: bool) -> Any:
    def brought_in(value: Operand | CompositeTensor | Operation) -> Symbolic:
        if isinstance(value, Operation):
            return with_dependencies([value], context.pivot)
        value = symbolic(value)
        return rebuilt(value, map(context.capture, tensors_in(value)))

    with context.graph._context.changed(control=context):
        result = function()
        if result is None:
            raise ValueError(f"{name} must have a return value.")
        return _unpacked(nest.map_structure(brought_in, result), strict)


def _as_result(value: Operand | CompositeTensor | Operation | None) -> Symbolic | Operation | None:
    return value if value is None or isinstance(value, Operation) else symbolic(value)


def _unpacked(result: Any, strict: bool) -> Any:
    is_single = not strict and isinstance(result, list | tuple) and len(result) == 1
    return result[0] if is_single else result


@overload
def merged_results(branches: Branches, if_false: Gradient, if_true: Gradient) -> Gradient: ...
@overload
def merged_results(branches: Branches, if_false: Symbolic, if_true: Symbolic) -> Symbolic: ...
def merged_results(branches: Branches, if_false: Symbolic, if_true: Symbolic) -> Symbolic:
    """The tensor or composite from whichever branch runs."""
    sliceable = [each for each in (if_false, if_true) if isinstance(each, Tensor | IndexedSlices)]
    if len(sliceable) == 2 and any(isinstance(each, IndexedSlices) for each in sliceable):
        if_false, if_true = alike_slices(sliceable)
    if type(if_false) is not type(if_true):
        raise TypeError(f"true_fn and false_fn return different kinds of value: {if_true!r} and {if_false!r}")
    pairs = list(zip(tensors_in(if_false), tensors_in(if_true), strict=True))
    for no, yes in pairs:
        if no.dtype.base_dtype is not yes.dtype.base_dtype:
            raise ValueError(
                f"true_fn returns {yes.dtype.name} where false_fn returns {no.dtype.name}, "
                "but the branches need the same dtype"
            )
    return rebuilt(if_true, (branches.merged(no, yes) for no, yes in pairs))


def smart_constant_value(pred: Operand) -> bool | None:
    """A predicate's value if it is known without a run, or else None."""
    if isinstance(pred, TensorLike):
        value = constant_value(pred)
        return None if value is None else bool(value)
    if pred not in (0, 1):
        raise TypeError(f"`pred` is {pred!s}. Give a tensor, a bool, 0 or 1.")
    return bool(pred)


def smart_cond(
    pred: Operand, true_fn: Branch | None = None, false_fn: Branch | None = None, name: str | None = None
) -> Any:
    """As `cond`, but only one branch is built if `pred` is known without a run."""
    if not (callable(true_fn) and callable(false_fn)):
        raise TypeError("`true_fn` and `false_fn` must be callable.")
    known = smart_constant_value(pred)
    if known is None:
        return cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()
