"""The dataset ops whose function makes datasets, and those that gather elements by a key."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from gpugraph.framework import errors
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.inputs.datasets.calls import Caller
from gpugraph.inputs.datasets.chunks import (
    MAX_CHUNK_LENGTH,
    Chunk,
    Element,
    Stream,
    boxed,
    joined,
    length,
    shapes_of,
    single,
)
from gpugraph.inputs.datasets.context import Context, Node, State
from gpugraph.inputs.datasets.definitions import (
    ELEMENT_ATTRS,
    Definition,
    Opener,
    dataset_op,
    failing,
    listed,
    require_positive,
)
from gpugraph.inputs.datasets.function_ops import CALLING, FUNCTION_ATTRS, call, tuned

_CYCLING = f"{CALLING}, cycle_length: int64, block_length: int64"
_INNER = "inner"


def _result_of(caller: Caller, captured: Element) -> Definition:
    """Whichever dataset the function makes of the arguments in a pass's state. A restored pass calls it again."""

    def stream(context: Context) -> Stream:
        outcome = call(caller, context.state["arguments"], captured)
        dataset = failing(outcome) if isinstance(outcome, Exception) else outcome[0].item()
        return dataset.open(context.nested(context.state["entropy"]))

    return Definition(stream)


def _first_state(node: Node, context: Context, arguments: Element | Exception) -> State:
    return {"arguments": arguments, "entropy": context.new_entropy(node)}


@dataset_op("FlatMapDataset", CALLING, FUNCTION_ATTRS)
def _flat_map(node: Node, source: Definition, captured: Element) -> Opener:
    def stream(context: Context) -> Stream:
        inner = _result_of(context.caller(node, "f"), captured)
        members = source.cursor(context).elements()
        if _INNER in context.state:
            yield from inner.open(context, _INNER)
        for member in members:
            context.state[_INNER] = _first_state(node, context, member)
            yield from inner.open(context, _INNER)

    return stream


def _interleaved(
    node: Node, source: Definition, inner: Definition, context: Context, cycle_length: int, block_length: int
) -> Stream:
    state = context.state
    members = source.cursor(context).elements()
    cycle = {slot: inner.cursor(context, slot) for slot in list(state) if isinstance(slot, int)}
    position, missing, has_more = state.get("turn", (0, block_length, True))
    gathered: list[Chunk] = []  # what could be had without running anything, to go on as one chunk
    while has_more or cycle:
        cursor = cycle.get(position)
        must_run = not cursor.at_hand if cursor else has_more
        if gathered and (must_run or len(gathered) == MAX_CHUNK_LENGTH):
            state["turn"] = position, missing, has_more
            yield from context.emit([joined(list(alike)) for _, alike in itertools.groupby(gathered, shapes_of)])
            gathered.clear()
        if has_more and not cursor and (has_more := (member := next(members, None)) is not None):
            state[position] = _first_state(node, context, member)
            cursor = cycle[position] = inner.cursor(context, position)
        item = cursor.take(missing) if cursor else None
        if isinstance(item, Exception):
            state["turn"] = position, missing, has_more
            yield item
            continue
        if item is not None:
            gathered.append(item)
            missing -= length(item)
        elif cursor:
            del cycle[position], state[position]
        if item is None or not missing:
            position += 1
            missing = block_length
            if position == cycle_length or not (has_more or any(later >= position for later in cycle)):
                position = 0


@dataset_op("InterleaveDataset", _CYCLING, FUNCTION_ATTRS)
@dataset_op(
    "ParallelInterleaveDatasetV2", f"{_CYCLING}, num_parallel_calls: int64", {**FUNCTION_ATTRS, "sloppy": False}
)
@dataset_op(
    "ParallelInterleaveDataset",
    f"{_CYCLING}, sloppy: bool, buffer_output_elements: int64, prefetch_input_elements: int64",
    FUNCTION_ATTRS,
    was_experimental=True,
)
def _interleave(
    node: Node, source: Definition, captured: Element, cycle_length: int, block_length: int, *_: int
) -> Opener:
    cycle_length = tuned("cycle_length", cycle_length)
    require_positive(block_length=block_length)

    def stream(context: Context) -> Stream:
        inner = _result_of(context.caller(node, "f"), captured)
        width = context.state.setdefault("cycle_length", cycle_length)  # a tuned one depends on the machine
        return _interleaved(node, source, inner, context, width, block_length)

    return stream


def _grouping_op(op_type: str, functions: tuple[str, ...]) -> Callable[[Callable[..., Opener]], Callable[..., Opener]]:
    inputs = "input_dataset: variant" + "".join(
        f", {name}_other_arguments: T{name}_other_arguments" for name in functions
    )
    captured = {f"T{name}_other_arguments": list[DType] for name in functions}
    attrs = {**dict.fromkeys(functions, FunctionName), **captured, **ELEMENT_ATTRS}
    return dataset_op(op_type, inputs, attrs, was_experimental=True)


def _bound(context: Context, node: Node, attr: str, captured: Element) -> Callable[..., list[np.ndarray]]:
    caller = context.caller(node, attr)
    return lambda *arguments: caller([*arguments, *captured])


def _scalar(results: Element, role: str) -> int:
    if results[0].ndim:
        raise ValueError(f"`{role}` must return a scalar int64, not one of shape {list(results[0].shape)}.")
    return results[0].item()


@_grouping_op("GroupByWindowDataset", ("key_func", "reduce_func", "window_size_func"))
def _group_by_window(
    node: Node, source: Definition, for_key: Element, for_reduce: Element, for_size: Element
) -> Opener:
    def stream(context: Context) -> Stream:
        key_of = _bound(context, node, "key_func", for_key)
        size_of = _bound(context, node, "window_size_func", for_size)
        inner = _result_of(context.caller(node, "reduce_func"), for_reduce)
        groups: dict[int, tuple[int, list[Element]]] = context.state.setdefault("groups", {})

        def reduced(key: int) -> Stream:
            arguments = [np.array(key, np.int64), boxed(listed(groups.pop(key)[1]))]
            context.state[_INNER] = _first_state(node, context, arguments)
            return inner.open(context, _INNER)

        members = source.cursor(context).elements()
        if _INNER in context.state:
            yield from inner.open(context, _INNER)
        for member in members:
            if isinstance(member, Exception):
                yield member
                continue
            try:
                key = _scalar(key_of(*member), "key_func")
                if key not in groups:
                    require_positive(
                        window_size=(size := _scalar(size_of(np.array(key, np.int64)), "window_size_func"))
                    )
                    groups[key] = size, []
            except (ValueError, errors.OpError) as error:
                yield error
                continue
            size, group = groups[key]
            group.append([each.copy() for each in member])  # a view would keep its whole chunk alive
            if len(group) == size:
                yield from reduced(key)
        for key in sorted(groups):
            yield from reduced(key)

    return stream


_REDUCING = ("key_func", "init_func", "reduce_func", "finalize_func")


@_grouping_op("GroupByReducerDataset", _REDUCING)
def _group_by_reducer(node: Node, source: Definition, *captures: Element) -> Opener:
    def stream(context: Context) -> Stream:
        key_of, init, reduce, finalize = (
            _bound(context, node, *each) for each in zip(_REDUCING, captures, strict=True)
        )
        totals: dict[int, Element] = context.state.setdefault("totals", {})
        for member in source.cursor(context).elements():
            if isinstance(member, Exception):
                yield member
                continue
            try:
                key = _scalar(key_of(*member), "key_func")
                totals[key] = reduce(*(totals.get(key) or init(np.array(key, np.int64))), *member)
            except (ValueError, errors.OpError) as error:
                yield error
        for key in sorted(totals):
            try:
                yield single(finalize(*totals.pop(key)))
            except errors.OpError as error:
                yield error

    return stream
