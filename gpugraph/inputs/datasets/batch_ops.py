"""The dataset ops that put elements together and take them apart."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from gpugraph.framework import errors
from gpugraph.framework.dtypes import DType
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.datasets.chunks import (
    Chunk,
    Cursor,
    Element,
    Outcome,
    Stream,
    boxed,
    joined,
    length,
    single,
)
from gpugraph.inputs.datasets.context import Context, Node
from gpugraph.inputs.datasets.definitions import (
    ELEMENT_ATTRS,
    Definition,
    Opener,
    dataset_op,
    listed,
    require_positive,
)
from gpugraph.inputs.datasets.source_ops import slices
from gpugraph.ops.io.serialization import packed

_Join = Callable[[Sequence[Chunk]], Chunk]


def _stacked(parts: Sequence[Chunk]) -> Chunk:
    for index, columns in enumerate(zip(*parts, strict=True)):
        if len(shapes := dict.fromkeys(column.shape[1:] for column in columns)) > 1:
            first, other = map(list, list(shapes)[:2])
            raise ValueError(
                f"Component {index} has the shapes {first} and {other} within one batch. "
                "Use padded_batch for elements of different shapes."
            )
    return joined(parts)


def _padded(shapes: Element, paddings: Element, parts: Sequence[Chunk]) -> Chunk:
    batch = []
    for index, (wanted, padding, *columns) in enumerate(zip(shapes, paddings, *parts, strict=True)):
        if any(column.ndim != len(wanted) + 1 for column in columns):
            raise ValueError(f"Component {index} must have the rank of its padded shape, {wanted.tolist()}.")
        largest = np.max([column.shape for column in columns], axis=0)[1:]
        if ((wanted >= 0) & (wanted < largest)).any():
            sizes = f"component {index} needs {largest.tolist()}, not {wanted.tolist()}"
            raise errors.DataLossError(
                None, None, f"An element is larger than the padded shape {sizes}, and padding cannot shorten it."
            )
        result = np.full((sum(map(len, columns)), *np.maximum(wanted, largest)), padding, padding.dtype)
        start = 0
        for column in columns:
            result[(slice(start, start + len(column)), *map(slice, column.shape[1:]))] = column
            start += len(column)
        batch.append(result)
    return tuple(batch)


def _gathered(cursor: Cursor, count: int) -> tuple[list[Chunk], Outcome | None]:
    """The next `count` elements, or those up to an error or the end; and the last that the cursor gave."""
    parts = []
    while count and isinstance(item := cursor.take(count), tuple):
        parts.append(item)
        count -= length(item)
    return parts, item


def _batches(source: Definition, context: Context, size: int, drop_remainder: bool, join: _Join) -> Stream:
    cursor = source.cursor(context)
    while True:
        count = max(cursor.at_hand // size, 1)
        parts, item = _gathered(cursor, count * size)
        if isinstance(item, Exception):
            yield item  # as in TF, the elements gathered so far go with it
        elif parts and not (item is None and drop_remainder):
            yield from context.emit(_as_batches(parts, count, join))
        if item is None:
            return


def _as_batches(parts: Sequence[Chunk], count: int, join: _Join) -> list[Outcome]:
    """Several batches come from one chunk, so they are padded alike, or fail alike."""
    try:
        return [tuple([column.reshape(count, len(column) // count, *column.shape[1:]) for column in join(parts)])]
    except (ValueError, errors.OpError) as error:
        return [error] * count


@dataset_op("BatchDataset", "input_dataset: variant, batch_size: int64")
@dataset_op(
    "BatchDatasetV2",
    "input_dataset: variant, batch_size: int64, drop_remainder: bool",
    {**ELEMENT_ATTRS, "parallel_copy": False},
)
def batched(node: Node, source: Definition, batch_size: int, drop_remainder: bool = False) -> Opener:
    """Stacks of `batch_size` consecutive elements."""
    require_positive(batch_size=batch_size)
    return lambda context: _batches(source, context, batch_size, drop_remainder, _stacked)


_PADDING = "input_dataset: variant, batch_size: int64, padded_shapes: N*int64, padding_values: Toutput_types"
_PADDED = {"Toutput_types": list[DType], "output_shapes": list[TensorShape]}


@dataset_op("PaddedBatchDataset", _PADDING, _PADDED)
@dataset_op("PaddedBatchDatasetV2", f"{_PADDING}, drop_remainder: bool", {**_PADDED, "parallel_copy": False})
def _padded_batch(
    node: Node, source: Definition, batch_size: int, shapes: Element, paddings: Element, drop_remainder: bool = False
) -> Opener:
    require_positive(batch_size=batch_size)
    if any(shape.ndim != 1 for shape in shapes) or any(padding.ndim for padding in paddings):
        raise ValueError("Each component needs a vector as its padded shape, and a scalar to pad with.")
    join = partial(_padded, shapes, paddings)
    return lambda context: _batches(source, context, batch_size, drop_remainder, join)


@dataset_op(
    "DenseToSparseBatchDataset",
    "input_dataset: variant, batch_size: int64, row_shape: int64",
    vectors=("row_shape",),
    was_experimental=True,
)
def _dense_to_sparse(node: Node, source: Definition, batch_size: int, row_shape: list[int]) -> Opener:
    require_positive(batch_size=batch_size)
    if min(row_shape, default=0) < -1:
        raise ValueError(f"row_shape must have sizes that are not negative, or -1, but is {row_shape}.")

    def as_sparse(parts: list[Chunk]) -> Outcome:
        columns = [column for (column,) in parts]
        for shape in (column.shape[1:] for column in columns):
            problem = f"An element of shape {list(shape)} does not fit into the row shape {row_shape}."
            if len(shape) != len(row_shape):
                return ValueError(problem)
            if any(0 <= most < size for most, size in zip(row_shape, shape, strict=True)):
                return errors.DataLossError(None, None, problem)
        starts = np.cumsum([0, *map(len, columns)])
        indices = [np.indices(column.shape, np.int64).reshape(column.ndim, -1).T for column in columns]
        for block, start in zip(indices, starts, strict=False):
            block[:, 0] += start
        largest = np.max([column.shape for column in columns], axis=0)[1:]
        dense_shape = np.array([starts[-1], *np.maximum(row_shape, largest)], np.int64)
        values = np.concatenate([column.reshape(-1) for column in columns])
        return (np.array([list(map(packed, (np.concatenate(indices), values, dense_shape)))], object),)

    def stream(context: Context) -> Stream:
        cursor = source.cursor(context)
        while True:
            parts, item = _gathered(cursor, batch_size)
            if isinstance(item, Exception):
                yield item
            elif parts:
                yield as_sparse(parts)
            else:
                return

    return stream


@dataset_op("UnbatchDataset", "input_dataset: variant", was_experimental=True)
def _unbatch(node: Node, source: Definition) -> Opener:
    def stream(context: Context) -> Stream:
        for batch in source.cursor(context).elements():
            try:
                yield from context.emit([batch] if isinstance(batch, Exception) else slices(batch))
            except ValueError as error:
                yield error

    return stream


def _windows(
    source: Definition, context: Context, size: int, shift: int, stride: int, drop_remainder: bool
) -> Iterator[list[Element] | Exception]:
    span = (size - 1) * stride + 1
    upstream = source.cursor(context).elements()
    state = context.state
    held = state["held"] = deque[Element](state.get("held", ()))
    state.setdefault("to_drop", 0)
    while True:
        while len(held) < span and (member := next(upstream, None)) is not None:
            if isinstance(member, Exception):
                yield member
            elif state["to_drop"]:
                state["to_drop"] -= 1
            else:
                held.append(member)
        if not held or (drop_remainder and len(held) < span):
            return
        window = list(held)[::stride]
        state["to_drop"] = max(shift - len(held), 0)
        for _ in range(shift - state["to_drop"]):
            held.popleft()
        yield window


@dataset_op("WindowDataset", "input_dataset: variant, size: int64, shift: int64, stride: int64, drop_remainder: bool")
def _window(node: Node, source: Definition, size: int, shift: int, stride: int, drop_remainder: bool) -> Opener:
    require_positive(size=size, shift=shift, stride=stride)

    def stream(context: Context) -> Stream:
        for window in _windows(source, context, size, shift, stride, drop_remainder):
            if isinstance(window, Exception):
                yield window
            else:
                yield single([boxed(listed([[value] for value in values])) for values in zip(*window, strict=True)])

    return stream


@dataset_op(
    "SlidingWindowDataset",
    "input_dataset: variant, window_size: int64, window_shift: int64, window_stride: int64",
    was_experimental=True,
)
def _sliding_window(node: Node, source: Definition, size: int, shift: int, stride: int) -> Opener:
    require_positive(window_size=size, window_shift=shift, window_stride=stride)

    def stream(context: Context) -> Stream:
        for window in _windows(source, context, size, shift, stride, drop_remainder=True):
            yield window if isinstance(window, Exception) else _as_batches(list(map(single, window)), 1, _stacked)[0]

    return stream
