"""Picking elements of ragged tensors: by indices, by masks, and with square brackets."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import bool as bool_
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Index, Operand
from gpugraph.ops.array import core, filling, gathering, joining, selecting, shapes, sorting
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import arithmetic, casts, reductions, segments
from gpugraph.ops.ragged import shaping
from gpugraph.ops.ragged.alignment import as_rows, same_rows, splits_dtype
from gpugraph.ops.ragged.factories import ragged_range
from gpugraph.ops.ragged.tensor import (
    RaggedOperand,
    RaggedOrDense,
    RaggedTensor,
    convert_to_tensor_or_ragged_tensor,
    row_count,
    with_checks,
)

_WHOLE = slice(None)


def _known_rank(x: RaggedOrDense, role: str) -> int:
    if x.shape.rank is None:
        raise ValueError(f"The rank of {role} must be known while the graph is built.")
    return x.shape.rank


def gather(
    params: RaggedOperand,
    indices: RaggedOperand,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: Operand | None = None,
    batch_dims: int = 0,
) -> RaggedOrDense:
    """The rows of `params` at `indices`, of which either may be ragged."""
    if axis not in (0, None) or batch_dims:
        raise ValueError("With ragged tensors, gather works only along axis 0 and without batch_dims.")
    with name_scope(name, "RaggedGather", [params, indices]):
        source, at = map(convert_to_tensor_or_ragged_tensor, (params, indices))
        if isinstance(at, RaggedTensor):
            return at.with_flat_values(shaping.take_rows(source, at.flat_values))
        return shaping.take_rows(source, at)


def _positions(x: RaggedTensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Where some elements of `x` lie among its values."""
    columns = casts.cast(columns, x.row_splits.dtype)
    is_inside = (columns >= 0) & (columns < gathering.gather(x.row_lengths(), rows))
    check = assertions.Assert(reductions.reduce_all(is_inside), ["An index lies outside its ragged row:", columns])
    return core.with_dependencies([check], gathering.gather(x.row_splits, rows) + columns)


def gather_nd(
    params: RaggedOperand, indices: RaggedOperand, name: str | None = None, batch_dims: int = 0
) -> RaggedOrDense:
    """The elements or slices of `params` at the index tuples along the last axis of `indices`, which is not ragged."""
    if batch_dims:
        raise ValueError("With ragged tensors, gather_nd does not take batch_dims.")
    with name_scope(name, "RaggedGatherNd", [params, indices]):
        source, at = map(convert_to_tensor_or_ragged_tensor, (params, indices))
        rank = _known_rank(at, "indices")
        depth = at.shape[-1].value if rank else None
        if depth is None:
            raise ValueError("The last dimension of indices must be uniform, and known while the graph is built.")
        if isinstance(at, RaggedTensor) or (rank > 2 and isinstance(source, RaggedTensor)):
            rows = as_rows(at, splits_dtype(source, at))
            return rows.with_values(gather_nd(source, rows.values))
        if not isinstance(source, RaggedTensor):
            return gathering.gather_nd(source, at)
        if rank == 1:
            return gather_nd(source, at[None])[0]
        if depth == 0:
            return shaping.take_rows(shaping.expand_dims(source, 0), filling.zeros(shapes.shape(at)[:1], at.dtype))
        which = at[:, 0]
        for axis in range(1, depth):
            if not isinstance(source, RaggedTensor):
                rest = casts.cast(at[:, axis:], which.dtype)
                return gathering.gather_nd(source, joining.concat([which[:, None], rest], 1))
            source, which = source.values, _positions(source, which, at[:, axis])
        return shaping.take_rows(source, which)


def batch_gather(params: RaggedOperand, indices: RaggedOperand, name: str | None = None) -> RaggedOrDense:
    """`gather` within each row, along the axis that is the last of `indices`."""
    with name_scope(name, "RaggedBatchGather", [params, indices]):
        source, at = map(convert_to_tensor_or_ragged_tensor, (params, indices))
        rank = _known_rank(at, "indices")
        if rank < 2:
            at.shape.assert_has_rank(1)
            return shaping.take_rows(source, at)
        if rank > 2:
            at, source = same_rows(at, source)
            return at.with_values(batch_gather(source.values, at.values))
        source = as_rows(source, splits_dtype(source, at))
        source.shape[:1].assert_is_compatible_with(at.shape[:1])
        counts = source.nrows(), row_count(at, source.row_splits.dtype)
        source = with_checks(
            source, [assertions.assert_equal(*counts, message="params and indices need the same rows.")]
        )
        if isinstance(at, RaggedTensor):
            return at.with_values(shaping.take_rows(source.values, _positions(source, at.value_rowids(), at.values)))
        return shaping.take_rows(source.values, _positions(source, filling.range_(source.nrows())[:, None], at))


def boolean_mask(data: RaggedOperand, mask: RaggedOperand, name: str | None = None) -> RaggedOrDense:
    """The elements of `data` where `mask` holds. Unlike `tf.boolean_mask`, it keeps the dimensions of the mask."""
    with name_scope(name, "RaggedMask", [data, mask]):
        source = convert_to_tensor_or_ragged_tensor(data, name="data")
        is_kept = convert_to_tensor_or_ragged_tensor(mask, bool_, name="mask")
        rank = _known_rank(is_kept, "mask")
        if rank == 0:
            raise ValueError("mask cannot be a scalar.")
        if rank == 1:
            source.shape[:1].assert_is_compatible_with(is_kept.shape)
            return shaping.take_rows(source, selecting.where(is_kept)[:, 0])
        source, is_kept = same_rows(source, is_kept)
        values = boolean_mask(source.values, is_kept.values)
        if rank > 2:
            return source.with_values(values)
        counts = casts.cast(is_kept.values, source.row_splits.dtype)
        lengths = segments.unsorted_segment_sum(counts, source.value_rowids(), source.nrows())
        return RaggedTensor.from_row_lengths(values, lengths, validate=False)


def _coordinates(condition: RaggedOrDense) -> Tensor:
    if not isinstance(condition, RaggedTensor):
        return selecting.where(condition)
    inner = _coordinates(condition.values)
    condition = condition.with_row_splits_dtype(inner.dtype)
    rows = gathering.gather(condition.value_rowids(), inner[:, 0])
    columns = inner[:, 0] - gathering.gather(condition.row_splits, rows)
    return joining.concat([rows[:, None], columns[:, None], inner[:, 1:]], 1)


def _chosen(condition: RaggedOrDense, x: RaggedOrDense, y: RaggedOrDense) -> RaggedOrDense:
    if isinstance(condition, Tensor) and isinstance(x, Tensor) and isinstance(y, Tensor):
        return selecting.where(condition, x, y)
    if isinstance(condition, Tensor) and _known_rank(condition, "condition") == 1:
        count = row_count(x, splits_dtype())
        rows = filling.range_(count)
        return shaping.take_rows(shaping.concat([x, y], 0), selecting.where(condition, rows, rows + count))
    operands = same_rows(condition, x, y)
    return operands[0].with_values(_chosen(*(each.values for each in operands)))


def where(
    condition: RaggedOperand, x: RaggedOperand | None = None, y: RaggedOperand | None = None, name: str | None = None
) -> RaggedOrDense:
    """The indices at which `condition` holds; or the elements, or for a vector the rows, of `x` there and else `y`."""
    if (x is None) != (y is None):
        raise ValueError("x and y must both be given, or neither.")
    with name_scope(name, "RaggedWhere", [condition, x, y]):
        operands = [convert_to_tensor_or_ragged_tensor(each) for each in (condition, x, y) if each is not None]
        return _coordinates(*operands) if x is None else _chosen(*operands)


def stack_dynamic_partitions(
    data: RaggedOperand, partitions: RaggedOperand, num_partitions: Operand, name: str | None = None
) -> RaggedTensor:
    """A row for each partition, with the slices of `data` that have its number, in their order."""
    with name_scope(name, "SegmentStack", [data, partitions, num_partitions]):
        source, ids = map(convert_to_tensor_or_ragged_tensor, (data, partitions))
        if _known_rank(ids, "partitions") == 0:
            source, ids = shaping.expand_dims(source, 0), ids[None]
        while len(ids.shape) > 1:
            ids, source = (each.values for each in same_rows(ids, source))
        source.shape[:1].assert_is_compatible_with(ids.shape)
        order = sorting.argsort(ids, stable=True)
        dtype = splits_dtype(source)
        rows = casts.cast(gathering.gather(ids, order), dtype)
        return RaggedTensor.from_value_rowids(shaping.take_rows(source, order), rows, casts.cast(num_partitions, dtype))


def dynamic_partition(
    data: RaggedOperand, partitions: RaggedOperand, num_partitions: int, name: str | None = None
) -> list[RaggedOrDense]:
    """The rows of `stack_dynamic_partitions`, as a list."""
    stacked = stack_dynamic_partitions(data, partitions, num_partitions, name)
    return [stacked[index] for index in range(num_partitions)]


def _without_ellipsis(keys: Sequence[Index], rank: int | None) -> list[Index]:
    """`keys` with the ellipsis that they start with spelt out."""
    rest = list(keys[1:])
    named = sum(key is not None for key in rest)
    if any(key is Ellipsis for key in rest) or (rest and rank is None):
        raise ValueError("An index may have one ellipsis, and the rank must be known for anything to follow it.")
    return [_WHOLE] * (0 if rank is None else rank - named) + rest


def _within_rows(x: RaggedTensor, key: slice) -> RaggedTensor:
    """Each row, sliced as Python slices a list."""
    dtype = x.row_splits.dtype
    lengths = x.row_lengths()

    def integer(bound: Operand) -> Tensor:
        tensor = convert_to_tensor(bound, preferred_dtype=dtype)
        if not tensor.dtype.is_integer:
            raise TypeError(f"The bounds of a slice must be integers, not {bound!r}.")
        return casts.cast(tensor, dtype)

    step = integer(1 if key.step is None else key.step)
    is_backwards = casts.cast(step < 0, dtype)
    low = -is_backwards

    def clipped(bound: Operand | None, is_high: Tensor) -> Tensor:
        if bound is None:
            return low + is_high * lengths
        place = integer(bound)
        place += casts.cast(place < 0, dtype) * lengths
        return arithmetic.minimum(arithmetic.maximum(place, low), low + lengths)

    starts = x.row_starts()
    bounds = starts + clipped(key.start, is_backwards), starts + clipped(key.stop, 1 - is_backwards)
    positions = ragged_range(*bounds, step, row_splits_dtype=dtype)
    return positions.with_values(shaping.take_rows(x.values, positions.values))


def _is_whole(key: slice) -> bool:
    return key.start is None and key.stop is None and key.step is None


def _indexed_rows(x: RaggedOrDense, keys: Sequence[Index]) -> RaggedOrDense:
    """`x[:, *keys]`."""
    if not keys:
        return x
    if not isinstance(x, RaggedTensor):
        return x[(_WHOLE, *keys)]
    key, *rest = keys
    if key is Ellipsis:
        return _indexed_rows(x, _without_ellipsis(keys, x.shape[1:].rank))
    if key is None:
        return shaping.expand_dims(_indexed_rows(x, rest), 1)
    if not isinstance(key, slice):
        raise ValueError(
            "An inner ragged dimension takes only slices, since some rows may lack the element at an index."
        )
    x = x if _is_whole(key) else _within_rows(x, key)
    return x.with_values(_indexed_rows(x.values, rest))


def _indexed(x: RaggedOrDense, keys: Sequence[Index]) -> RaggedOrDense:
    if not keys:
        return x
    if not isinstance(x, RaggedTensor):
        return x[tuple(keys)]
    key, *rest = keys
    if key is Ellipsis:
        return _indexed(x, _without_ellipsis(keys, x.shape.rank))
    if key is None:
        return shaping.expand_dims(_indexed(x, rest), 0)
    if isinstance(key, slice) and _is_whole(key):
        return _indexed_rows(x, rest)
    # For one row, the scalar index drops the dimension.
    picked = shaping.take_rows(x, filling.range_(x.nrows())[key])
    return _indexed_rows(picked, rest) if isinstance(key, slice) else _indexed(picked, rest)


def getitem(x: RaggedTensor, key: Index) -> RaggedOrDense:
    """`x[key]`. A ragged dimension can be sliced, but indexed only within one row."""
    keys = list(key) if isinstance(key, list | tuple) else [key]
    if x.shape and sum(each is not None and each is not Ellipsis for each in keys) > len(x.shape):
        raise IndexError(f"Too many indices for a RaggedTensor of {len(x.shape)} dimensions.")
    with name_scope("RaggedGetItem", values=[x.row_splits]):
        return _indexed(x, keys)
