"""The dataset ops that choose, repeat and join elements without looking at them."""

from __future__ import annotations

import numpy as np

from gpugraph.framework.op_def import Attr
from gpugraph.inputs.datasets.chunks import (
    Chunk,
    Cursor,
    Stream,
    length,
    rows,
)
from gpugraph.inputs.datasets.context import INPUT, Context, Node
from gpugraph.inputs.datasets.definitions import (
    AUTOTUNE,
    ELEMENT_ATTRS,
    Definition,
    Opener,
    dataset_op,
    require_positive,
)

_TUNED_PREFETCH = 2
_COUNTED = "input_dataset: variant, count: int64"


@dataset_op("RepeatDataset", _COUNTED)
def repeated(node: Node, source: Definition, count: int) -> Definition | Opener:
    """`count` passes over `source`, or for -1 endless ones, unless it is empty."""
    if count == 1:
        return source

    def stream(context: Context) -> Stream:
        state = context.state
        one_pass = (context.fuses and source.before_repeat) or source
        while state.setdefault("passes", 0) < count or count < 0:
            is_empty = INPUT not in state
            for item in one_pass.open(context):
                is_empty = False
                yield item
            if is_empty and count < 0:
                return
            del state[INPUT]
            state["passes"] += 1

    return stream


@dataset_op("TakeDataset", _COUNTED)
def _take(node: Node, source: Definition, count: int) -> Definition | Opener:
    def stream(context: Context) -> Stream:
        cursor = source.cursor(context)
        state = context.state
        while state.setdefault("left", count) and (item := cursor.take(state["left"])) is not None:
            state["left"] -= 0 if isinstance(item, Exception) else length(item)
            yield item

    return source if count < 0 else stream


@dataset_op("SkipDataset", _COUNTED)
def _skip(node: Node, source: Definition, count: int) -> Opener:
    return _from_position(source, count, 1) if count >= 0 else lambda context: iter(())


@dataset_op(
    "ShardDataset",
    "input_dataset: variant, num_shards: int64, index: int64",
    {**ELEMENT_ATTRS, "require_non_empty": Attr(bool, False, frozenset({False}))},
)
def _shard(node: Node, source: Definition, num_shards: int, index: int) -> Opener:
    require_positive(num_shards=num_shards)
    if not 0 <= index < num_shards:
        raise ValueError(f"There is no shard {index}: the shards are numbered 0 to {num_shards - 1}.")
    return _from_position(source, index, num_shards)


def _from_position(source: Definition, first: int, step: int) -> Opener:
    def stream(context: Context) -> Stream:
        state = context.state
        for item in source.open(context):
            gap = state.setdefault("gap", first)
            if isinstance(item, Exception):
                yield item
            elif gap >= length(item):
                state["gap"] -= length(item)
            else:
                state["gap"] = (gap - length(item)) % step
                yield rows(item, gap, None, step)

    return stream


@dataset_op("ConcatenateDataset", "input_dataset: variant, another_dataset: variant")
def _concatenate(node: Node, *sources: Definition) -> Opener:
    def stream(context: Context) -> Stream:
        for index, source in enumerate(sources):
            yield from source.open(context.branch(node, index), index)

    return stream


def _cursors(node: Node, sources: list[Definition], context: Context) -> list[Cursor]:
    return [source.cursor(context.branch(node, index), index) for index, source in enumerate(sources)]


@dataset_op("ZipDataset", "input_datasets: N*variant")
def _zip(node: Node, sources: list[np.ndarray]) -> Opener:
    def stream(context: Context) -> Stream:
        cursors = _cursors(node, [each.item() for each in sources], context)
        while True:
            count = max(min(cursor.at_hand for cursor in cursors), 1)
            columns: Chunk = ()
            for cursor in cursors:
                if (item := cursor.take(count)) is None:
                    return
                if isinstance(item, Exception):
                    yield item
                    break
                columns += item
            else:
                yield columns

    return stream


@dataset_op(
    "DirectedInterleaveDataset",
    "selector_input_dataset: variant, data_input_datasets: N*variant",
    was_experimental=True,
)
def _directed(node: Node, selector: Definition, sources: list[np.ndarray]) -> Opener:
    def stream(context: Context) -> Stream:
        choices, *cursors = _cursors(node, [selector, *(each.item() for each in sources)], context)
        exhausted = context.state.setdefault("exhausted", {})
        while len(exhausted) < len(cursors) and (choice := choices.take(1)) is not None:
            if isinstance(choice, Exception):
                yield choice
            elif not 0 <= (index := choice[0].item()) < len(cursors):
                yield ValueError(f"The selector chose dataset {index}, but there are {len(cursors)}.")
            elif (item := cursors[index].take(1)) is None:
                exhausted[index] = True
            else:
                yield item

    return stream


@dataset_op("UniqueDataset", "input_dataset: variant", was_experimental=True)
def _unique(node: Node, source: Definition) -> Opener:
    def stream(context: Context) -> Stream:
        seen = context.state.setdefault("seen", {})
        for item in source.open(context):
            if isinstance(item, Exception):
                yield item
                continue
            (column,) = item
            fresh = []
            for index, value in enumerate(column.reshape(len(column), -1).tolist()):
                if (key := (column.shape[1:], *value)) not in seen:
                    seen[key] = None
                    fresh.append(index)
            if fresh:
                yield (column[fresh],)

    return stream


@dataset_op("IgnoreErrorsDataset", "input_dataset: variant", was_experimental=True)
def _ignore_errors(node: Node, source: Definition) -> Opener:
    return lambda context: (item for item in source.open(context) if not isinstance(item, Exception))


@dataset_op(
    "PrefetchDataset",
    "input_dataset: variant, buffer_size: int64",
    {**ELEMENT_ATTRS, "slack_period": 0, "legacy_autotune": True},
)
def _prefetch(node: Node, source: Definition, buffer_size: int) -> Definition:
    if buffer_size < AUTOTUNE:
        raise ValueError(f"buffer_size must be at least 0, or AUTOTUNE, not {buffer_size}.")
    return Definition(source.stream, source.ahead + (_TUNED_PREFETCH if buffer_size == AUTOTUNE else buffer_size))
