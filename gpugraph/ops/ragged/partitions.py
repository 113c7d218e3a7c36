"""The ways to say how values are cut into rows: splits, lengths, and a row id for each value."""

from __future__ import annotations

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import INDICES, int64
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.partitions import searchsorted
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import arithmetic, casts, reductions, scans, segments


def as_partition(value: Operand, name: str) -> Tensor:
    """A vector of int32 or int64; plain values become the latter."""
    keeps_int32 = getattr(value, "dtype", None) == "int32"
    partition = convert_to_tensor(value, name=name, preferred_dtype=None if keeps_int32 else int64)
    if partition.dtype.base_dtype not in INDICES:
        raise ValueError(f"{name} must have dtype int32 or int64, not {partition.dtype.name}.")
    partition.shape.assert_has_rank(1)
    return partition if partition.shape else shapes.ensure_shape(partition, [None])


def length_of(x: Tensor, dtype: DTypeLike) -> Tensor:
    """The size of the first dimension."""
    return shapes.shape(x, out_type=dtype)[0]


def assert_ascending(vector: Tensor, name: str) -> Operation:
    """An op that fails unless the elements are sorted and not negative."""
    before = joining.concat([filling.zeros([1], vector.dtype), vector], 0)[:-1]
    return assertions.assert_less_equal(before, vector, message=f"{name} must be sorted, and not negative.")


def splits_of_lengths(lengths: Tensor) -> Tensor:
    """Where each row starts, and then where the last one ends."""
    return joining.concat([filling.zeros([1], lengths.dtype), scans.cumsum(lengths)], 0)


def lengths_of_ids(ids: Tensor, count: Operand) -> Tensor:
    """How many values each of `count` rows has."""
    return segments.unsorted_segment_sum(filling.ones_like(ids), ids, count)


def largest(vector: Tensor) -> Tensor:
    """The largest element, but at least 0."""
    return arithmetic.maximum(reductions.reduce_max(vector), 0)


def row_splits_to_segment_ids(splits: Operand, name: str | None = None, out_type: DTypeLike | None = None) -> Tensor:
    """The row of each value."""
    with name_scope(name, "RaggedSplitsToSegmentIds", [splits]):
        splits = as_partition(splits, "splits")
        if splits.shape.num_elements() == 0:
            raise ValueError("Invalid row_splits: they need at least one element.")
        # The first split stays, so that there is something to search even if there are no rows.
        ids = searchsorted(splits, filling.range_(splits[-1]), "right", splits.dtype.base_dtype) - 1
        return casts.cast(shapes.reshape(ids, [-1]), out_type or splits.dtype)


def segment_ids_to_row_splits(
    segment_ids: Operand,
    num_segments: Operand | None = None,
    out_type: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The splits of rows that are given by sorted ids. By default the last id's row is the last."""
    tensors = [each for each in (segment_ids, num_segments) if isinstance(each, Tensor)]
    dtype = out_type or (tensors[0].dtype if tensors else int64)
    with name_scope(name, "SegmentIdsToRaggedSplits", [segment_ids]):
        ids = convert_to_tensor(segment_ids, name="segment_ids", preferred_dtype=int64)
        if not ids.dtype.is_integer:
            raise TypeError(f"segment_ids must be integers, not of {ids.dtype.name}.")
        ids.shape.assert_has_rank(1)
        ids = casts.cast(ids, dtype)
        count = largest(ids + 1) if num_segments is None else casts.cast(num_segments, dtype)
        count.shape.assert_has_rank(0)
        return splits_of_lengths(lengths_of_ids(ids, count))
