"""The dataset ops that put elements together and take them apart."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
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
    elements,
    joined,
    length,
    single,
)
from gpugraph.inputs.datasets.definitions import (
    ELEMENT_ATTRS,
    Context,
    Definition,
    Node,
    Opener,
    dataset_op,
    require_positive,
)
from gpugraph.inputs.datasets.source_ops import slices

_Join = Callable[[Sequence[Chunk]], Chunk]


def _stacked(parts: Sequence[Chunk]) -> Chunk:
    for index, columns in enumerate(zip(*parts, strict=True)):
        if len(shapes := dict.fromkeys(column.shape[1:] for column in columns)) > 1:
            first, other = map(list, list(shapes)[:2])
            raise ValueError(
                f"Cannot batch tensors with different shapes in component {index}: {first} and {other}. "
                "Use padded_batch."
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
                None, None, f"Attempted to pad to a smaller size than the input element: {sizes}."
            )
        result = np.full((sum(map(len, columns)), *np.maximum(wanted, largest)), padding, padding.dtype)
        start = 0
        for column in columns:
            result[(slice(start, start + len(column)), *map(slice, column.shape[1:]))] = column
            start += len(column)
        batch.append(result)
    return tuple(batch)


def _batches(source: Stream, size: int, drop_remainder: bool, join: _Join) -> Stream:
    cursor = Cursor(source)
    while True:
        count = max(cursor.at_hand // size, 1)
        parts = []
        missing = count * size
        while missing and isinstance(item := cursor.take(missing), tuple):
            parts.append(item)
            missing -= length(item)
        if isinstance(item, Exception):
            yield item  # as in TF, the elements gathered so far go with it
        elif parts and not (missing and drop_remainder):
            yield from _as_batches(parts, count, join)
        if item is None:
            return


def _as_batches(parts: Sequence[Chunk], count: int, join: _Join) -> list[Outcome]:
    """Several batches come from one chunk, so they are padded alike, or fail alike."""
    try:
        return [tuple([column.reshape(count, len(column) // count, *column.shape[1:]) for column in join(parts)])]
    except (ValueError, errors.OpError) as error:
        return [error] * count


@dataset_op(
    "BatchDatasetV2",
    "input_dataset: variant, batch_size: int64, drop_remainder: bool",
    {**ELEMENT_ATTRS, "parallel_copy": False},
)
def batched(node: Node, source: Definition, batch_size: int, drop_remainder: bool) -> Opener:
    """Stacks of `batch_size` consecutive elements."""
    require_positive(batch_size=batch_size)
    return lambda context: _batches(source.open(context), batch_size, drop_remainder, _stacked)


@dataset_op(
    "PaddedBatchDatasetV2",
    "input_dataset: variant, batch_size: int64, padded_shapes: N*int64, padding_values: Toutput_types, "
    "drop_remainder: bool",
    {"Toutput_types": list[DType], "output_shapes": list[TensorShape], "parallel_copy": False},
)
def _padded_batch(
    node: Node, source: Definition, batch_size: int, shapes: Element, paddings: Element, drop_remainder: bool
) -> Opener:
    require_positive(batch_size=batch_size)
    if any(shape.ndim != 1 for shape in shapes) or any(padding.ndim for padding in paddings):
        raise ValueError("All padded shapes must be vectors, and all padding values scalars.")
    join = partial(_padded, shapes, paddings)
    return lambda context: _batches(source.open(context), batch_size, drop_remainder, join)


@dataset_op("UnbatchDataset", "input_dataset: variant")
def _unbatch(node: Node, source: Definition) -> Opener:
    def stream(context: Context) -> Stream:
        for batch in elements(source.open(context)):
            try:
                yield from [batch] if isinstance(batch, Exception) else slices(batch)
            except ValueError as error:
                yield error

    return stream


def listed(members: Sequence[Element]) -> np.ndarray:
    """The dataset of some elements, as a tensor's value."""
    return boxed(Definition(lambda context: map(single, members)))


@dataset_op("WindowDataset", "input_dataset: variant, size: int64, shift: int64, stride: int64, drop_remainder: bool")
def _window(node: Node, source: Definition, size: int, shift: int, stride: int, drop_remainder: bool) -> Opener:
    require_positive(size=size, shift=shift, stride=stride)
    span = (size - 1) * stride + 1

    def stream(context: Context) -> Stream:
        upstream = elements(source.open(context))
        held = deque[Element]()
        to_drop = 0
        while True:
            while len(held) < span and (member := next(upstream, None)) is not None:
                if isinstance(member, Exception):
                    yield member
                elif to_drop:
                    to_drop -= 1
                else:
                    held.append(member)
            if not held or (drop_remainder and len(held) < span):
                return
            components = zip(*list(held)[::stride], strict=True)
            yield single([listed([[value] for value in values]) for values in components])
            to_drop = max(shift - len(held), 0)
            for _ in range(shift - to_drop):
                held.popleft()

    return stream
