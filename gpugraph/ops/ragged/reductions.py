"""Reductions of ragged tensors, along axes and over segments."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gpugraph.framework.dtypes import bool as bool_
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops import strings
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.math import arithmetic, casts, elementary, reductions, segments
from gpugraph.ops.ragged import partitions
from gpugraph.ops.ragged.alignment import same_rows
from gpugraph.ops.ragged.tensor import (
    RaggedOperand,
    RaggedOrDense,
    RaggedTensor,
    convert_to_tensor_or_ragged_tensor,
    from_parts,
    positive_axis,
)


class Reduction(NamedTuple):
    """A way to combine elements, as the builders that do so for dense tensors."""

    along_axes: Callable[[Tensor, Operand | None], Tensor]
    over_segments: Callable[[Tensor, Tensor, Operand], Tensor]


SUM = Reduction(reductions.reduce_sum, segments.unsorted_segment_sum)
PRODUCT = Reduction(reductions.reduce_prod, segments.unsorted_segment_prod)
MINIMUM = Reduction(reductions.reduce_min, segments.unsorted_segment_min)
MAXIMUM = Reduction(reductions.reduce_max, segments.unsorted_segment_max)


def _columns(x: RaggedTensor) -> Tensor:
    """The place of each value in its row."""
    return filling.range_(x.row_splits[-1]) - gather(x.row_splits, x.value_rowids())


def _segmented(how: Reduction, x: RaggedOrDense, ids: RaggedOrDense, count: Operand) -> RaggedOrDense:
    if isinstance(x, Tensor) and isinstance(ids, Tensor):
        return how.over_segments(x, ids, count)
    if isinstance(ids, RaggedTensor) or (ids.shape.rank or 0) > 1:
        id_rows, rows = same_rows(ids, x)
        return _segmented(how, rows.values, id_rows.values, count)
    assert isinstance(x, RaggedTensor)
    # A segment is as long as the longest of its rows, and each of its columns is a segment of the values.
    ids = casts.cast(ids, x.row_splits.dtype)
    splits = partitions.splits_of_lengths(arithmetic.maximum(MAXIMUM.over_segments(x.row_lengths(), ids, count), 0))
    value_ids = gather(gather(splits, ids), x.value_rowids()) + _columns(x)
    return from_parts(_segmented(how, x.values, value_ids, splits[-1]), [splits])


def _along(how: Reduction, x: RaggedOrDense, axis: int) -> RaggedOrDense:
    if not isinstance(x, RaggedTensor):
        return how.along_axes(x, axis)
    if axis == 0:
        return _segmented(how, x.values, _columns(x), partitions.largest(x.row_lengths()))
    if axis == 1:
        return _segmented(how, x.values, x.value_rowids(), x.nrows())
    return x.with_values(_along(how, x.values, axis - 1))


def _reduced(how: Reduction, x: RaggedOrDense, axis: Operand | None) -> RaggedOrDense:
    if axis is None:
        return how.along_axes(x.flat_values if isinstance(x, RaggedTensor) else x, None)
    known = constant_value(axis)
    if known is None:
        raise ValueError("The axes of a ragged reduction must be known while the graph is built.")
    for each in sorted({positive_axis(each, x.shape.rank) for each in np.ravel(known)}, reverse=True):
        x = _along(how, x, each)
    return x


def _on_values(function: Callable[..., Tensor], *operands: RaggedOrDense) -> RaggedOrDense:
    """An elementwise function of tensors that have the same rows, if they have any."""
    result = function(*(getattr(each, "flat_values", each) for each in operands))
    return operands[0].with_flat_values(result) if isinstance(operands[0], RaggedTensor) else result


def _mean(total: Callable[[RaggedOrDense], RaggedOrDense], x: RaggedOrDense, root: bool = False) -> RaggedOrDense:
    counts = total(_on_values(filling.ones_like, x))
    return _on_values(arithmetic.truediv, total(x), _on_values(elementary.sqrt, counts) if root else counts)


def _logical(how: Reduction, x: RaggedOrDense, axis: Operand | None) -> RaggedOrDense:
    counts = _reduced(how, _on_values(partial(casts.cast, dtype=int32), x), axis)
    return _on_values(partial(casts.cast, dtype=bool_), counts)


def _reducer(
    default_name: str, reduce: Callable[[RaggedOrDense, Operand | None], RaggedOrDense]
) -> Callable[..., RaggedOrDense]:
    def builder(
        input_tensor: RaggedOperand,
        axis: Operand | None = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Operand | None = None,
        keep_dims: bool | None = None,
    ) -> RaggedOrDense:
        if keepdims or keep_dims:
            raise ValueError("A ragged reduction cannot keep its axes (keepdims). Use tf.expand_dims on the result.")
        axis = shapes.either_keyword("axis", axis, "reduction_indices", reduction_indices)
        with name_scope(name, default_name, [input_tensor, axis]):
            return reduce(convert_to_tensor_or_ragged_tensor(input_tensor), axis)

    return builder


reduce_sum = _reducer("RaggedReduceSum", partial(_reduced, SUM))
reduce_prod = _reducer("RaggedReduceProd", partial(_reduced, PRODUCT))
reduce_min = _reducer("RaggedReduceMin", partial(_reduced, MINIMUM))
reduce_max = _reducer("RaggedReduceMax", partial(_reduced, MAXIMUM))
reduce_mean = _reducer("RaggedReduceMean", lambda x, axis: _mean(partial(_reduced, SUM, axis=axis), x))
reduce_all = _reducer("RaggedReduceAll", partial(_logical, PRODUCT))
reduce_any = _reducer("RaggedReduceAny", partial(_logical, SUM))


def reduce_join(
    inputs: RaggedOperand,
    axis: Operand | None = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Operand | None = None,
    keepdims: bool | None = None,
) -> RaggedOrDense:
    """The strings along some axes, joined."""
    how = Reduction(
        partial(strings.reduce_join, separator=separator), partial(strings.unsorted_segment_join, separator=separator)
    )
    return _reducer("RaggedSegmentJoin", partial(_reduced, how))(
        inputs, axis, keepdims, name, reduction_indices, keep_dims
    )


def _segment_reducer(default_name: str, reduce: Callable[..., RaggedOrDense]) -> Callable[..., RaggedOrDense]:
    def builder(
        data: RaggedOperand, segment_ids: RaggedOperand, num_segments: Operand, name: str | None = None
    ) -> RaggedOrDense:
        with name_scope(name, default_name, [data, segment_ids, num_segments]):
            return reduce(*map(convert_to_tensor_or_ragged_tensor, (data, segment_ids)), num_segments)

    return builder


def _segment_mean(root: bool, x: RaggedOrDense, ids: RaggedOrDense, count: Operand) -> RaggedOrDense:
    return _mean(partial(_segmented, SUM, ids=ids, count=count), x, root)


segment_sum = _segment_reducer("RaggedSegmentSum", partial(_segmented, SUM))
segment_prod = _segment_reducer("RaggedSegmentProd", partial(_segmented, PRODUCT))
segment_min = _segment_reducer("RaggedSegmentMin", partial(_segmented, MINIMUM))
segment_max = _segment_reducer("RaggedSegmentMax", partial(_segmented, MAXIMUM))
segment_mean = _segment_reducer("RaggedSegmentMean", partial(_segment_mean, False))
segment_sqrt_n = _segment_reducer("RaggedSegmentSqrtN", partial(_segment_mean, True))
