"""The flat values and the row splits of a padded dense tensor, or of a sparse one."""

from __future__ import annotations

import numpy as np

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.sparse_tensor import SparseLike
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.ops.array import core, filling, gathering, joining, selecting, shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import arithmetic, casts, comparisons, reductions
from gpugraph.ops.ragged import partitions
from gpugraph.ops.sparse.structure import as_sparse


def _is_vector(value: object) -> bool:
    return value.shape.rank != 0 if isinstance(value, TensorLike) else isinstance(value, list | tuple | np.ndarray)


def _whole_rows(x: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    sizes = shapes.shape(x, out_type=dtype)
    values = shapes.reshape(x, joining.concat([[sizes[0] * sizes[1]], sizes[2:]], 0))
    values.set_shape(TensorShape([x.shape[0] * x.shape[1]]).concatenate(x.shape[2:]))
    return values, filling.range_(sizes[0] + 1) * sizes[1]


def _cut_rows(x: Tensor, lengths: Operand, dtype: DType) -> tuple[Tensor, Tensor]:
    lengths = convert_to_tensor(lengths, name="lengths", preferred_dtype=dtype)
    if not lengths.dtype.is_integer:
        raise TypeError(f"lengths must be integers, not of {lengths.dtype.name}.")
    lengths.shape.assert_is_compatible_with(x.shape[:1].with_rank(1))
    width = shapes.shape(x, out_type=dtype)[1]
    lengths = arithmetic.maximum(arithmetic.minimum(casts.cast(lengths, dtype), width), 0)
    kept = selecting.where(filling.range_(width) < lengths[:, None])
    return gathering.gather_nd(x, kept), partitions.splits_of_lengths(lengths)


def _unpadded_lengths(x: Tensor, padding: Operand, dtype: DType) -> Tensor:
    padding = convert_to_tensor(padding, x.dtype, "padding")
    padding.shape.assert_is_compatible_with(x.shape[2:])
    is_content = reductions.reduce_any(comparisons.not_equal(x, padding), filling.range_(2, shapes.rank(x)))
    ends = casts.cast(is_content, dtype) * (filling.range_(shapes.shape(x, out_type=dtype)[1]) + 1)
    return shapes.reshape(arithmetic.maximum(reductions.reduce_max(ends, 1), 0), [-1])


def of_dense(
    x: Tensor, lengths: Operand | None, padding: Operand | None, ragged_rank: int, dtype: DType
) -> tuple[Tensor, list[Tensor]]:
    """The parts of `RaggedTensor.from_tensor`."""
    if lengths is not None and padding is not None:
        raise ValueError("Rows are trimmed by `lengths` or by `padding`. Give only one.")
    if not isinstance(ragged_rank, int | np.integer):
        raise TypeError(f"ragged_rank must be an int, not {ragged_rank!r}.")
    if ragged_rank < 1:
        raise ValueError(f"ragged_rank must be at least 1, not {ragged_rank}.")
    nested_lengths: list[Operand | None] = [*[None] * (ragged_rank - 1), lengths]
    if isinstance(lengths, list | tuple) and lengths and _is_vector(lengths[0]):
        if ragged_rank not in (1, len(lengths)):
            raise ValueError(f"There are lengths for {len(lengths)} dimensions, but ragged_rank is {ragged_rank}.")
        nested_lengths = list(lengths)
    x.shape.with_rank_at_least(len(nested_lengths) + 1)
    nested_splits = []
    for level, each in enumerate(nested_lengths, 1):
        if padding is not None and level == len(nested_lengths):
            each = _unpadded_lengths(x, padding, dtype)
        count = x.shape[0]
        x, splits = _whole_rows(x, dtype) if each is None else _cut_rows(x, each, dtype)
        splits.set_shape([count + 1])
        nested_splits.append(splits)
    return x, nested_splits


def of_sparse(st_input: SparseLike, dtype: DType) -> tuple[Tensor, list[Tensor]]:
    """The parts of `RaggedTensor.from_sparse`."""
    x = as_sparse(st_input)
    if 2 not in (x.dense_shape.shape.num_elements(), x.indices.shape[1].value):
        raise ValueError("Only a SparseTensor that is known to be a matrix can be made ragged.")
    rows = x.indices[:, 0]
    splits = partitions.splits_of_lengths(partitions.lengths_of_ids(rows, x.dense_shape[0]))
    places = gathering.gather(splits, rows) + x.indices[:, 1]
    message = "The SparseTensor is not right-ragged: each row's elements must fill its first columns, in order."
    check = assertions.assert_equal(places, filling.range_(partitions.length_of(rows, rows.dtype)), message=message)
    return x.values, [casts.cast(core.with_dependencies([check], splits), dtype)]
