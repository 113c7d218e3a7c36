"""Choices among many branches, built from `cond`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from gpugraph.framework import dtypes, nest
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import joining
from gpugraph.ops.control_flow.assertions import Assert
from gpugraph.ops.control_flow.cond import Branch, cond
from gpugraph.ops.math import casts, reductions


def case(
    pred_fn_pairs: Mapping[Tensor, Branch] | Sequence[tuple[Operand, Branch]],
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """The result of the first function whose predicate holds, or else of `default`.

    The run fails if none holds and there is no default, or if several hold and `exclusive` is set.
    """
    pairs = _checked_pairs(pred_fn_pairs)
    with name_scope(name, "case", [pred for pred, _ in pairs]):
        if default is None:
            default, pairs = _asserting_default(pairs)
        elif not callable(default):
            raise TypeError("default must be callable.")
        checks = [_at_most(1, pairs, "Input error: exclusive=True")] if exclusive and pairs else []
        with control_dependencies(checks):
            return _chained(pairs, default, strict)()


def switch_case(
    branch_index: Tensor,
    branch_fns: Mapping[int, Branch] | Sequence[Branch] | Sequence[tuple[int, Branch]],
    default: Branch | None = None,
    name: str = "switch_case",
) -> Any:
    """The result of the function at `branch_index`. Out of range, that of `default`, or else of the last function."""
    if not isinstance(branch_index, Tensor) or not branch_index.dtype.is_integer:
        raise TypeError(f"branch_index must be an integer Tensor, not {branch_index!r}")
    items: list[Any] = list(branch_fns.items() if isinstance(branch_fns, dict) else branch_fns)
    numbered: dict[int, Any] = dict(enumerate(items) if all(map(callable, items)) else items)
    if not all(isinstance(index, int) for index in numbered):
        raise TypeError(f"The index of each branch must be a Python int: {list(numbered)}")
    if not items or set(numbered) != set(range(len(items))):
        raise ValueError(f"branch indices must form a contiguous range from 0, without repeats: {list(numbered)}")
    if not all(map(callable, numbered.values())):
        raise TypeError("Each of branch_fns must be callable.")
    with name_scope(name, "case", [branch_index]):
        functions = [numbered[index] for index in range(len(items))] + ([] if default is None else [default])
        with name_scope("indexed_case"):
            return nest.map_structure(_named_as_in_tf, _bisected(branch_index, functions))


def _named_as_in_tf(result: Any) -> Any:
    return make_tensor("Identity", result) if isinstance(result, Tensor) else result


def _bisected(index: Tensor, functions: list[Branch]) -> Any:
    """Halving keeps the nesting shallow however many branches there are."""
    last = len(functions) - 1
    index = make_tensor("Select", index < 0, constant(last, index.dtype), index)

    def among(low: int, high: int) -> Any:
        middle = (low + high) // 2
        if low == high:
            return functions[low]()
        return cond(index <= middle, partial(among, low, middle), partial(among, middle + 1, high), strict=True)

    return among(0, last)


def _checked_pairs(given: Mapping[Tensor, Branch] | Sequence[tuple[Operand, Branch]]) -> list[tuple[Tensor, Branch]]:
    if type(given) is dict:
        given = sorted(given.items(), key=lambda pair: pair[0].name)
    elif isinstance(given, dict):
        given = list(given.items())
    if not isinstance(given, list | tuple) or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in given):
        raise TypeError("pred_fn_pairs must be a dict, or a list of (predicate, function) tuples")
    pairs = [(convert_to_tensor(pred), function) for pred, function in given]
    for pred, function in pairs:
        if pred.dtype.base_dtype is not dtypes.bool or not callable(function):
            raise TypeError(f"Each pair must be a bool tensor and a callable, not {pred!r} and {function!r}")
    return pairs


def _chained(pairs: list[tuple[Tensor, Branch]], default: Branch, strict: bool) -> Branch:
    for pred, function in reversed(pairs):
        default = partial(cond, pred, function, default, strict)
    return default


def _asserting_default(pairs: list[tuple[Tensor, Branch]]) -> tuple[Branch, list[tuple[Tensor, Branch]]]:
    """The last branch as a default that checks its own predicate, and the other pairs."""
    if not pairs:
        raise ValueError("case needs at least one branch, or a default.")
    *others, (pred, function) = pairs

    def default() -> Any:
        preds = joining.stack([each for each, _ in pairs], name="preds_c")
        checks = [_at_most(0, others, "The last branch was taken")] if others else []
        checks.append(Assert(pred, ["tf.case has no default, and none of its conditions holds:", preds]))
        with control_dependencies(checks):
            return function()

    return default, others


def _at_most(count: int, pairs: list[tuple[Tensor, Branch]], problem: str) -> Operation:
    preds = joining.stack([pred for pred, _ in pairs], name="preds_c")
    holding = reductions.reduce_sum(casts.cast(preds, dtypes.int32), name="num_true_conds")
    names = ", ".join(pred.name for pred, _ in pairs)
    condition = make_tensor("LessEqual", holding, constant(count, name="n_true_conds"))
    return Assert(condition, [f"{problem}: of the conditions ({names}), more than {count} hold:", preds], len(pairs))
