"""The dataset ops that call a function."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np

from gpugraph.devices import usable_cores
from gpugraph.framework import errors
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.inputs.datasets import chunks
from gpugraph.inputs.datasets.batch_ops import batched
from gpugraph.inputs.datasets.calls import Caller
from gpugraph.inputs.datasets.chunks import (
    Chunk,
    Element,
    Outcome,
    Stream,
    length,
    rows,
    single,
)
from gpugraph.inputs.datasets.context import ENDED, INPUT, Context, Node
from gpugraph.inputs.datasets.definitions import (
    AUTOTUNE,
    ELEMENT_ATTRS,
    Definition,
    Opener,
    dataset_op,
    require_positive,
)
from gpugraph.inputs.datasets.parallel import in_threads
from gpugraph.inputs.datasets.threads import check_stopped

MAX_THREADS = 64
"""The most calls of one function that run at once."""

_SPARE_RESULTS = 8  # that threads may keep beyond one each, so as to go on during a slow element or a batch's copy

CALLING = "input_dataset: variant, other_arguments: Targuments"
_CAPTURING = {**ELEMENT_ATTRS, "Targuments": list[DType]}
FUNCTION_ATTRS = {**_CAPTURING, "f": FunctionName}
_PREDICATE = {**_CAPTURING, "predicate": FunctionName}
_MAP = {**FUNCTION_ATTRS, "use_inter_op_parallelism": True, "preserve_cardinality": False}


def call(caller: Caller, member: Element | Exception, captured: Element) -> Element | Exception:
    """The function's results for one element, or the error that takes their place."""
    if isinstance(member, Exception):
        return member
    check_stopped()
    try:
        return caller([*member, *captured])
    except errors.OpError as error:
        if getattr(error, "record", None) is None:  # what the iterator looks for in text files, to name the line
            texts = (each.item() for each in member if not each.ndim and isinstance(each.item(), bytes))
            vars(error)["record"] = next(texts, None)
        return error


def _results(
    source: Definition, context: Context, caller: Caller, captured: Element
) -> Iterator[tuple[Chunk, Outcome]]:
    """Pairs of some elements and the function's results for them."""
    cursor = source.cursor(context)
    singles = deque[Chunk]()
    context.hold(INPUT, lambda pauses: singles)
    vectorized = caller.vectorized
    while (item := cursor.take(vectorized.chunk_length if vectorized else 1)) is not None:
        if isinstance(item, Exception):
            yield (), item
        elif length(item) == 1:
            yield item, _outcome_of(caller, captured, chunks.element(item, 0))
        elif vectorized and (results := vectorized(item, captured)):
            yield item, results
        else:
            singles.extend(rows(item, index, index + 1) for index in range(length(item)))
            while singles:
                member = singles.popleft()
                yield member, _outcome_of(caller, captured, chunks.element(member, 0))


def _as_outcome(outcome: Element | Exception) -> Outcome:
    return outcome if isinstance(outcome, Exception) else single(outcome)


def _outcome_of(caller: Caller, captured: Element, member: Element | Exception) -> Outcome:
    return _as_outcome(call(caller, member, captured))


def _until_stopped(node: Node, results: Stream) -> Stream:
    """A py_func ends a dataset by raising StopIteration, unless the op must give an element for each one."""
    for item in results:
        if not isinstance(item, errors.OutOfRangeError):
            yield item
        elif node.attrs["preserve_cardinality"]:
            yield ValueError(f"The function may not end the dataset: {item.message}")
        else:
            return


def tuned(name: str, value: int) -> int:
    """A positive setting, which for AUTOTUNE is the number of cores that the process may use."""
    value = len(usable_cores()) if value == AUTOTUNE else value
    require_positive(**{name: value})
    return value


@dataset_op("MapDataset", CALLING, _MAP, was_experimental=True)
@dataset_op("ParallelMapDataset", f"{CALLING}, num_parallel_calls: int32", {**_MAP, "sloppy": False})
def _map(node: Node, source: Definition, captured: Element, num_parallel_calls: int = 1) -> Definition:
    threads = min(tuned("num_parallel_calls", num_parallel_calls), MAX_THREADS)

    def stream(context: Context) -> Stream:
        caller = context.caller(node, "f")
        # Passes that take turns with one seeded stream cannot work ahead on it.
        if threads > 1 and caller.suits_threads and not (caller.is_seeded and context.may_have_siblings):
            # A thread more than there are cores keeps them busy while one waits for the GIL.
            count = min(threads + (num_parallel_calls == AUTOTUNE and caller.is_pure), MAX_THREADS)
            depth = 1 + math.ceil(_SPARE_RESULTS / count) if caller.is_pure else 1
            function = partial(_outcome_of, caller, captured)
            results = in_threads(source, context, function, count, depth, orders_draws=caller.is_seeded)
        else:
            results = (result for _, result in _results(source, context, caller, captured))
        return _until_stopped(node, results)

    return Definition(stream)


@dataset_op(
    "MapAndBatchDataset",
    f"{CALLING}, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool",
    {**FUNCTION_ATTRS, "preserve_cardinality": False},
    was_experimental=True,
)
def _map_and_batch(node: Node, source: Definition, captured: Element, size: int, calls: int, drop: bool) -> Opener:
    return batched(node, _map(node, source, captured, calls), size, drop)


def _verdicts(
    node: Node, source: Definition, captured: Element, context: Context
) -> Iterator[tuple[Chunk, np.ndarray | Exception]]:
    caller = context.caller(node, "predicate")
    for members, result in _results(source, context, caller, captured):
        if isinstance(result, Exception):
            yield members, result
        else:
            yield members, result[0] if result[0].ndim == 1 else ValueError("`predicate` must return a scalar bool.")


@dataset_op("FilterDataset", CALLING, _PREDICATE)
def _filter(node: Node, source: Definition, captured: Element) -> Opener:
    def stream(context: Context) -> Stream:
        for members, keep in _verdicts(node, source, captured, context):
            if isinstance(keep, Exception):
                yield keep
            elif kept := np.count_nonzero(keep):
                yield members if kept == len(keep) else tuple([column[keep] for column in members])

    return stream


@dataset_op("TakeWhileDataset", CALLING, _PREDICATE, was_experimental=True)
def _take_while(node: Node, source: Definition, captured: Element) -> Opener:
    def stream(context: Context) -> Stream:
        for members, keep in _verdicts(node, source, captured, context):
            if isinstance(keep, Exception) or keep.all():
                yield keep if isinstance(keep, Exception) else members
                continue
            context.state[ENDED] = True
            if keep[0]:
                yield chunks.rows(members, 0, int(keep.argmin()))
            return

    return stream


@dataset_op(
    "ScanDataset",
    "input_dataset: variant, initial_state: Tstate, other_arguments: Targuments",
    {**FUNCTION_ATTRS, "Tstate": list[DType], "preserve_cardinality": False},
    was_experimental=True,
)
def _scan(node: Node, source: Definition, initial_state: Element, captured: Element) -> Opener:
    count = len(initial_state)

    def stream(context: Context) -> Stream:
        caller = context.caller(node, "f")
        state = context.state
        state.setdefault("value", initial_state)
        for member in source.cursor(context).elements():
            outcome = member if isinstance(member, Exception) else call(caller, [*state["value"], *member], captured)
            if not isinstance(outcome, Exception):
                state["value"], outcome = outcome[:count], outcome[count:]
            yield _as_outcome(outcome)

    return lambda context: _until_stopped(node, stream(context))


_GENERATING = ("init_func", "next_func", "finalize_func")


@dataset_op(
    "GeneratorDataset",
    ", ".join(f"{name}_other_args: T{name}_args" for name in _GENERATING),
    {
        **dict.fromkeys(_GENERATING, FunctionName),
        **{f"T{name}_args": list[DType] for name in _GENERATING},
        **ELEMENT_ATTRS,
    },
)
def _generated(node: Node, for_init: Element, for_next: Element, for_finalize: Element) -> Opener:
    def stream(context: Context) -> Stream:
        init, following, finalize = (context.caller(node, name) for name in _GENERATING)
        if isinstance(handle := call(init, (), for_init), Exception):
            yield handle
            return
        while not isinstance(outcome := call(following, handle, for_next), errors.OutOfRangeError):
            yield _as_outcome(outcome)
        if isinstance(outcome := call(finalize, handle, for_finalize), Exception):
            yield outcome

    return stream
