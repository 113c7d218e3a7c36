"""Updated copies of arrays, distinct slices, and the older forms of some array ops."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

from ..array.blocks import batch_to_space, space_to_batch
from ..array.filling import blank
from ..array.gathering import tensor_scatter_add
from ..array.partitions import unique_with_counts
from ..array.shapes import axis_within, int_vector, size_vector
from ..array.slicing import MASKS, strided_index, write_slice
from ..registry import kernel, shape_text
from ..sparse.positions import row_keys
from ..xp import Array, Namespace

_FEW_COLUMNS = 4  # of integers, which are then likely to fit in one key

kernel("Empty", host_inputs=("shape",))(lambda xp, shape, *, dtype: blank(xp, size_vector(shape, "shape"), dtype))


def _row_positions(x: Array, rows: Array, updates: Array) -> Array:
    if rows.ndim != 1 or not x.ndim or updates.shape != (len(rows), *x.shape[1:]) or (len(rows) and not len(x)):
        raise ValueError(
            f"i must be a vector and v must have a row of x for each of its elements, but x, i and v have the shapes "
            f"{shape_text(x.shape)}, {shape_text(rows.shape)} and {shape_text(updates.shape)}"
        )
    return rows % max(len(x), 1)  # as in TF, indices wrap around


@kernel("InplaceUpdate")
def with_rows(xp: Namespace, x: Array, rows: Array, updates: Array) -> Array:
    positions = _row_positions(x, rows, updates)
    result = x.copy()
    xp.scatter_set(result, positions, updates)
    return result


@kernel("InplaceAdd")
def with_rows_added(xp: Namespace, x: Array, rows: Array, updates: Array) -> Array:
    positions = _row_positions(x, rows, updates)
    result = x.copy()
    xp.scatter_add(result, positions, updates)
    return result


kernel("InplaceSub")(lambda xp, x, rows, updates: with_rows_added(xp, x, rows, -updates))
kernel("ScatterNdNonAliasingAdd")(tensor_scatter_add)
kernel("DeepCopy")(lambda xp, x: x.copy())


@kernel("TensorStridedSliceUpdate", host_inputs=(1, 2, 3))
def with_slice(xp: Namespace, x: Array, *inputs: Array, **attrs: int) -> Array:
    result = x.copy()
    write_slice(result, strided_index(x.shape, inputs[:3], *(attrs[mask] for mask in MASKS)), inputs[3])
    return result


@kernel("TileGrad", host_inputs=("multiples",))
def sum_of_tiles(xp: Namespace, x: Array, multiples: np.ndarray) -> Array:
    counts = int_vector(multiples, "multiples")
    if len(counts) != x.ndim or any(count < 1 or size % count for count, size in zip(counts, x.shape, strict=True)):
        raise ValueError(f"The multiples {shape_text(counts)} do not divide the shape {shape_text(x.shape)}")
    split = [each for count, size in zip(counts, x.shape, strict=True) for each in (count, size // count)]
    return x.reshape(split).sum(tuple(range(0, len(split), 2)), dtype=x.dtype)


@kernel("ParallelConcat")
def parallel_concat(xp: Namespace, *rows: Array, shape: tuple[int, ...]) -> Array:
    for row in rows:
        if row.shape != (1, *shape[1:]):
            raise ValueError(f"Each value must be one row of {shape_text(shape)}, not of shape {shape_text(row.shape)}")
    return xp.concatenate(rows)


def _hashed_labels(rows: np.ndarray) -> np.ndarray:
    """For each row, the first one that equals it. No NaN equals another."""
    keys: Iterable[Hashable]
    if rows.dtype == object or not rows.size:
        keys = map(tuple, rows.tolist())
    else:
        plain = rows if rows.dtype.kind in "biu" else rows + 0  # -0 becomes 0
        keys = np.ascontiguousarray(plain).view(f"V{plain[0].nbytes}").reshape(-1).tolist()
    seen: dict[Hashable, int] = {}
    labels = np.fromiter(map(seen.setdefault, keys, range(len(rows))), np.int64, len(rows))
    return labels if rows.dtype.kind in "biuO" else np.where((rows == rows).all(axis=1), labels, np.arange(len(rows)))


def _sorted_labels(xp: Namespace, rows: Array) -> Array:
    """The same on a GPU. Two rows keep the same label for as long as their elements agree."""
    labels = xp.zeros(len(rows), np.int64)
    for elements in rows.T:
        _, ranks = xp.unique(elements, return_inverse=True, equal_nan=False)
        _, labels = xp.unique(labels * len(rows) + ranks, return_inverse=True)
    return xp.first_occurrences(labels)


@kernel("UniqueWithCountsV2", host_inputs=("axes",))
def unique_slices_with_counts(xp: Namespace, x: Array, axes: np.ndarray, *, out_idx: np.dtype) -> tuple[Array, ...]:
    if axes.ndim != 1 or axes.size > 1:
        raise ValueError(f"axis must be a vector of at most one element, but has shape {shape_text(axes.shape)}")
    if not axes.size:
        return unique_with_counts(xp, x, out_idx=out_idx)
    axis = axis_within(axes, x.ndim)
    count = x.shape[axis]
    slices = xp.moveaxis(x, axis, 0).reshape(count, x.size // max(count, 1))
    if x.dtype.kind == "i" and slices.shape[1] <= _FEW_COLUMNS:
        labels = xp.first_occurrences(row_keys(xp, slices.astype(np.int64, copy=False)))
    elif isinstance(slices, np.ndarray):
        labels = xp.asarray(_hashed_labels(slices))
    else:
        labels = _sorted_labels(xp, slices)
    firsts, ranks, counts = unique_with_counts(xp, labels, out_idx=out_idx)
    return xp.take(x, firsts, axis=axis), ranks, counts


@kernel("UniqueV2", host_inputs=("axes",))
def unique_slices(xp: Namespace, x: Array, axes: np.ndarray, *, out_idx: np.dtype) -> tuple[Array, ...]:
    return unique_slices_with_counts(xp, x, axes, out_idx=out_idx)[:2]


def _square(x: Array, block_size: int) -> np.ndarray:
    if x.ndim != 4:
        raise ValueError(f"The input must have 4 dimensions, but its shape is {shape_text(x.shape)}")
    return np.array([block_size] * 2)


@kernel("SpaceToBatch", host_inputs=("paddings",))
def squares_to_batch(xp: Namespace, x: Array, paddings: np.ndarray, *, block_size: int) -> Array:
    return space_to_batch(xp, x, _square(x, block_size), paddings)


@kernel("BatchToSpace", host_inputs=("crops",))
def batch_to_squares(xp: Namespace, x: Array, crops: np.ndarray, *, block_size: int) -> Array:
    return batch_to_space(xp, x, _square(x, block_size), crops)
