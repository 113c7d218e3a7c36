"""The dataset ops that call a function."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gpugraph.framework import errors
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.inputs.datasets import chunks
from gpugraph.inputs.datasets.batch_ops import batched, listed
from gpugraph.inputs.datasets.calls import Caller
from gpugraph.inputs.datasets.chunks import Chunk, Cursor, Element, Outcome, Stream, elements, length, single
from gpugraph.inputs.datasets.definitions import (
    AUTOTUNE,
    ELEMENT_ATTRS,
    Context,
    Definition,
    Node,
    Opener,
    dataset_op,
    require_positive,
)
from gpugraph.inputs.datasets.threads import Producer, check_stopped

MAX_THREADS = 64
"""The most calls of one function that run at once."""

_CALLING = "input_dataset: variant, other_arguments: Targuments"
_CAPTURING = {**ELEMENT_ATTRS, "Targuments": list[DType]}
_F = {**_CAPTURING, "f": FunctionName}
_PREDICATE = {**_CAPTURING, "predicate": FunctionName}
_MAP = {**_F, "use_inter_op_parallelism": True, "preserve_cardinality": False}
_CYCLING = f"{_CALLING}, cycle_length: int64, block_length: int64"


def _call(caller: Caller, member: Element | Exception, captured: Element) -> Element | Exception:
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


def _results(source: Stream, caller: Caller, captured: Element) -> Iterator[tuple[Chunk, Outcome]]:
    """Pairs of some elements and the function's results for them."""
    cursor = Cursor(source)
    vectorized = caller.vectorized
    while (item := cursor.take(vectorized.chunk_length if vectorized else 1)) is not None:
        if isinstance(item, Exception):
            yield (), item
        elif vectorized and length(item) > 1 and (results := vectorized(item, captured)):
            yield item, results
        else:
            for index in range(length(item)):
                member = chunks.element(item, index)
                yield single(member), _as_outcome(_call(caller, member, captured))


def _as_outcome(outcome: Element | Exception) -> Outcome:
    return outcome if isinstance(outcome, Exception) else single(outcome)


def _in_threads(source: Stream, caller: Caller, captured: Element, count: int) -> Stream:
    """Thread `i` takes the elements `i`, `i + count` and so on, and their results are read in the same order."""
    inputs = Producer(source, 0)

    def share(first: int) -> Stream:
        for position in itertools.count(first, count):
            if (item := inputs.take(1, position)) is None:
                return
            yield item if isinstance(item, Exception) else _as_outcome(_call(caller, chunks.element(item, 0), captured))

    workers = [Producer(share(first), 1) for first in range(count)]
    try:
        turns = itertools.cycle(workers)
        while (item := next(turns).take()) is not None:
            yield item
    finally:
        for producer in (inputs, *workers):
            producer.stop()


def _tuned(name: str, value: int) -> int:
    value = (os.cpu_count() or 1) if value == AUTOTUNE else value
    require_positive(**{name: value})
    return value


@dataset_op("MapDataset", _CALLING, _MAP)
@dataset_op("ParallelMapDataset", f"{_CALLING}, num_parallel_calls: int32", {**_MAP, "sloppy": False})
def _map(node: Node, source: Definition, captured: Element, num_parallel_calls: int = 1) -> Definition:
    threads = min(_tuned("num_parallel_calls", num_parallel_calls), MAX_THREADS)

    def stream(context: Context) -> Stream:
        caller = context.caller(node, "f")
        if threads > 1 and caller.suits_threads:
            caller.prepare_for_threads()
            results = _in_threads(source.open(context), caller, captured, threads)
        else:
            results = (result for _, result in _results(source.open(context), caller, captured))
        # This is how a py_func ends a dataset: by raising StopIteration.
        return itertools.takewhile(lambda item: not isinstance(item, errors.OutOfRangeError), results)

    return Definition(stream)


@dataset_op(
    "MapAndBatchDataset",
    f"{_CALLING}, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool",
    {**_F, "preserve_cardinality": False},
)
def _map_and_batch(node: Node, source: Definition, captured: Element, size: int, calls: int, drop: bool) -> Opener:
    return batched(node, _map(node, source, captured, calls), size, drop)


def _verdicts(
    node: Node, source: Definition, captured: Element, context: Context
) -> Iterator[tuple[Chunk, np.ndarray | Exception]]:
    caller = context.caller(node, "predicate")
    for members, result in _results(source.open(context), caller, captured):
        if isinstance(result, Exception):
            yield members, result
        else:
            yield members, result[0] if result[0].ndim == 1 else ValueError("`predicate` must return a scalar bool.")


@dataset_op("FilterDataset", _CALLING, _PREDICATE)
def _filter(node: Node, source: Definition, captured: Element) -> Opener:
    def stream(context: Context) -> Stream:
        for members, keep in _verdicts(node, source, captured, context):
            if isinstance(keep, Exception):
                yield keep
            elif kept := np.count_nonzero(keep):
                yield members if kept == len(keep) else tuple([column[keep] for column in members])

    return stream


@dataset_op("TakeWhileDataset", _CALLING, _PREDICATE)
def _take_while(node: Node, source: Definition, captured: Element) -> Opener:
    def stream(context: Context) -> Stream:
        for members, keep in _verdicts(node, source, captured, context):
            if isinstance(keep, Exception) or keep.all():
                yield keep if isinstance(keep, Exception) else members
                continue
            if keep[0]:
                yield chunks.rows(members, 0, int(keep.argmin()))
            return

    return stream


def _opened(outcome: Element | Exception, context: Context) -> Stream:
    """The stream of the dataset that a function returned."""
    return iter([outcome]) if isinstance(outcome, Exception) else outcome[0].item().open(context.fresh())


def _inner_streams(node: Node, source: Definition, captured: Element, context: Context) -> Iterator[Stream]:
    caller = context.caller(node, "f")
    return (_opened(_call(caller, member, captured), context) for member in elements(source.open(context)))


@dataset_op("FlatMapDataset", _CALLING, _F)
def _flat_map(node: Node, source: Definition, captured: Element) -> Opener:
    return lambda context: itertools.chain.from_iterable(_inner_streams(node, source, captured, context))


def _interleaved(streams: Iterator[Stream], cycle_length: int, block_length: int) -> Stream:
    cycle: dict[int, Cursor] = {}
    gathered: list[Chunk] = []  # what could be had without running anything, to go on as one chunk
    position = 0
    has_more = True

    def flushed() -> Iterator[Chunk]:
        for _, alike in itertools.groupby(gathered, chunks.shapes_of):
            yield chunks.joined(list(alike))
        gathered.clear()

    while has_more or cycle:
        if has_more and position not in cycle:
            yield from flushed()
            if has_more := (stream := next(streams, None)) is not None:
                cycle[position] = Cursor(stream)
        missing = block_length
        while missing and (cursor := cycle.get(position)):
            if not cursor.at_hand or len(gathered) == chunks.MAX_CHUNK_LENGTH:
                yield from flushed()
            if (item := cursor.take(missing)) is None:
                del cycle[position]
            elif isinstance(item, Exception):
                yield item
            else:
                gathered.append(item)
                missing -= length(item)
        position += 1
        if position == cycle_length or not (has_more or any(later >= position for later in cycle)):
            position = 0


@dataset_op("InterleaveDataset", _CYCLING, _F)
@dataset_op("ParallelInterleaveDatasetV2", f"{_CYCLING}, num_parallel_calls: int64", {**_F, "sloppy": False})
@dataset_op(
    "ParallelInterleaveDataset",
    f"{_CYCLING}, sloppy: bool, buffer_output_elements: int64, prefetch_input_elements: int64",
    _F,
)
def _interleave(
    node: Node, source: Definition, captured: Element, cycle_length: int, block_length: int, *_: int
) -> Opener:
    cycle_length = _tuned("cycle_length", cycle_length)
    require_positive(block_length=block_length)
    return lambda context: _interleaved(_inner_streams(node, source, captured, context), cycle_length, block_length)


@dataset_op(
    "ScanDataset",
    "input_dataset: variant, initial_state: Tstate, other_arguments: Targuments",
    {**_F, "Tstate": list[DType], "preserve_cardinality": False},
)
def _scan(node: Node, source: Definition, initial_state: Element, captured: Element) -> Opener:
    def stream(context: Context) -> Stream:
        caller = context.caller(node, "f")
        state = initial_state
        for member in elements(source.open(context)):
            outcome = member if isinstance(member, Exception) else _call(caller, [*state, *member], captured)
            if not isinstance(outcome, Exception):
                state, outcome = outcome[: len(state)], outcome[len(state) :]
            yield _as_outcome(outcome)

    return stream


_GROUPING = ("key_func", "reduce_func", "window_size_func")


@dataset_op(
    "GroupByWindowDataset",
    "input_dataset: variant" + "".join(f", {name}_other_arguments: T{name}_other_arguments" for name in _GROUPING),
    {
        **ELEMENT_ATTRS,
        **dict.fromkeys(_GROUPING, FunctionName),
        **{f"T{name}_other_arguments": list[DType] for name in _GROUPING},
    },
)
def _group_by_window(node: Node, source: Definition, *captures: Element) -> Opener:
    def bound(context: Context, name: str, captured: Element) -> Callable[[Element], Sequence[np.ndarray]]:
        caller = context.caller(node, name)
        return lambda arguments: caller([*arguments, *captured])

    def stream(context: Context) -> Stream:
        key_of, reduce, size_of = map(bound, itertools.repeat(context), _GROUPING, captures)
        groups: dict[int, tuple[int, list[Element]]] = {}

        def reduced(key: int) -> Stream:
            try:
                return _opened(reduce([np.array(key, np.int64), listed(groups.pop(key)[1])]), context)
            except errors.OpError as error:
                return _opened(error, context)

        for member in elements(source.open(context)):
            if isinstance(member, Exception):
                yield member
                continue
            try:
                key = key_of(member)[0].item()
                if key not in groups:
                    require_positive(window_size=(size := size_of([np.array(key, np.int64)])[0].item()))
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
