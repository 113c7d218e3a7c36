"""The dataset ops that choose, repeat and join elements without looking at them."""

from __future__ import annotations

import itertools

import numpy as np

from gpugraph.framework.op_def import Attr
from gpugraph.inputs.datasets.chunks import Chunk, Cursor, Stream, length, rows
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

_TUNED_PREFETCH = 2
_COUNTED = "input_dataset: variant, count: int64"


@dataset_op("RepeatDataset", _COUNTED)
def repeated(node: Node, source: Definition, count: int) -> Definition | Opener:
    """`count` passes over `source`, or for -1 endless ones, unless it is empty."""
    if count == 1:
        return source

    def stream(context: Context) -> Stream:
        for _ in itertools.count() if count < 0 else range(count):
            item = None
            for item in (source.before_repeat or source).open(context):
                yield item
            if item is None and count < 0:
                return

    return stream


@dataset_op("TakeDataset", _COUNTED)
def _take(node: Node, source: Definition, count: int) -> Definition | Opener:
    def stream(context: Context) -> Stream:
        cursor = Cursor(source.open(context))
        left = count
        while left and (item := cursor.take(left)) is not None:
            left -= 0 if isinstance(item, Exception) else length(item)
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
        raise ValueError(f"Index must be between 0 and {num_shards - 1} (currently index = {index}).")
    return _from_position(source, index, num_shards)


def _from_position(source: Definition, first: int, step: int) -> Opener:
    def stream(context: Context) -> Stream:
        gap = first
        for item in source.open(context):
            if isinstance(item, Exception):
                yield item
            elif gap >= length(item):
                gap -= length(item)
            else:
                yield rows(item, gap, None, step)
                gap = (gap - length(item)) % step

    return stream


@dataset_op("ConcatenateDataset", "input_dataset: variant, another_dataset: variant")
def _concatenate(node: Node, *sources: Definition) -> Opener:
    def stream(context: Context) -> Stream:
        for index, source in enumerate(sources):
            yield from source.open(context.branch(node, index))

    return stream


@dataset_op("ZipDataset", "input_datasets: N*variant")
def _zip(node: Node, sources: list[np.ndarray]) -> Opener:
    def stream(context: Context) -> Stream:
        cursors = [Cursor(source.item().open(context.branch(node, index))) for index, source in enumerate(sources)]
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


@dataset_op("IgnoreErrorsDataset", "input_dataset: variant")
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


# TF puts these two before every iterator. They are here for its node names and its exported graphs.
@dataset_op(
    "OptimizeDataset",
    "input_dataset: variant, optimizations: string",
    {**ELEMENT_ATTRS, "optimization_configs": Attr(list[str], [])},
    vectors=("optimizations",),
)
@dataset_op("ModelDataset", "input_dataset: variant", {**ELEMENT_ATTRS, "algorithm": 0, "cpu_budget": 0})
def _unchanged(node: Node, source: Definition, *_: list[bytes]) -> Definition:
    return source
