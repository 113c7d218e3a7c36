"""Moving the elements of sparse tensors about, and making them dense."""

from __future__ import annotations

import math

import numpy as np

from ..array.filling import scalar
from ..array.gathering import gather
from ..array.shapes import axis_within, reshaped_sizes, size_vector
from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .positions import check_parts, dense_positions, indices_at, require_sorted, row_keys, values_at


@kernel("SparseToDense", host_inputs=("shape",))
def sparse_to_dense(
    xp: Namespace, indices: Array, shape: np.ndarray, values: Array, default: Array, *, validate_indices: bool
) -> Array:
    sizes = size_vector(shape, "output_shape")
    indices = indices.reshape(-1, 1) if indices.ndim < 2 else indices
    values = values if values.ndim else xp.broadcast_to(values, indices.shape[:1])
    positions = dense_positions(xp, indices, sizes, values)
    if validate_indices:
        require_sorted(xp, positions)
    if default.ndim:
        raise ValueError(f"default_value must be a scalar, but has shape {shape_text(default.shape)}")
    dense = xp.broadcast_to(default, (math.prod(sizes),)).copy()
    xp.scatter_set(dense, positions, values)
    return dense.reshape(sizes)


@kernel("SparseReorder", host_inputs=("shape",))
def sparse_reorder(xp: Namespace, indices: Array, values: Array, shape: np.ndarray) -> tuple[Array, Array]:
    check_parts(indices, len(size_vector(shape, "shape")), values)
    order = xp.argsort(row_keys(xp, indices), kind="stable")
    return xp.take(indices, order, axis=0), values[order]


@kernel("SparseReshape", host_inputs=("shape", "new_shape"))
def sparse_reshape(xp: Namespace, indices: Array, shape: np.ndarray, new_shape: np.ndarray) -> tuple[Array, Array]:
    sizes = size_vector(shape, "shape")
    new_sizes = reshaped_sizes(sizes, new_shape)
    return indices_at(xp, dense_positions(xp, indices, sizes), new_sizes), xp.asarray(np.array(new_sizes, np.int64))


@kernel("SparseConcat")
def sparse_concat(xp: Namespace, *inputs: Array, concat_dim: int, N: int) -> tuple[Array, ...]:
    shapes = np.array([shape.tolist() for shape in inputs[2 * N :]], np.int64)
    joined = np.arange(shapes.shape[1]) == axis_within(concat_dim, shapes.shape[1])
    if (shapes != shapes[0])[:, ~joined].any():
        raise ValueError(f"Input shapes must match but for dimension {concat_dim}: {shapes.tolist()}")
    offsets = (shapes.cumsum(0) - shapes) * joined
    indices = xp.concatenate([each + xp.asarray(offset) for each, offset in zip(inputs[:N], offsets, strict=True)])
    shape = offsets[-1] + shapes[-1]
    return (*sparse_reorder(xp, indices, xp.concatenate(inputs[N : 2 * N]), shape), xp.asarray(shape))


@twinned
def rows_in_box(xp: Namespace, indices: Array, start: np.ndarray, size: np.ndarray) -> tuple[Array, Array]:
    """The indices that lie in a box, counted from its start, and which of all the indices they are."""
    moved = xp.ascontiguousarray(indices.T) - xp.asarray(start[:, None])  # NumPy is slow along short rows
    kept = xp.flatnonzero(((moved >= 0) & (moved < xp.asarray(size[:, None]))).all(axis=0))
    return xp.take(moved, kept, axis=1).T.copy(), kept


def _box(xp: Namespace, indices: Array, values: Array, start: np.ndarray, size: np.ndarray) -> tuple[Array, ...]:
    moved, kept = rows_in_box(xp, indices, start, size)
    return moved, values[kept], xp.asarray(size)


@kernel("SparseSlice", host_inputs=("shape", "start", "size"))
def sparse_slice(
    xp: Namespace, indices: Array, values: Array, shape: np.ndarray, start: np.ndarray, size: np.ndarray
) -> tuple[Array, ...]:
    check_parts(indices, len(size_vector(shape, "shape")), values)
    if not start.shape == size.shape == shape.shape:
        raise ValueError(f"start and size must each have an element for each dimension of {shape_text(shape)}")
    return _box(xp, indices, values, start, np.maximum(np.minimum(size, shape - start), 0))


@kernel("SparseSliceGrad")
def sparse_slice_grad(xp: Namespace, grad: Array, indices: Array, start: Array, sliced_indices: Array) -> Array:
    check_parts(indices, start.size)
    check_parts(sliced_indices, start.size, grad)
    return values_at(xp, sliced_indices + start, grad, [indices])[0]


@kernel("SparseSplit", host_inputs=("dimension", "shape"))
def sparse_split(
    xp: Namespace, dimension: np.ndarray, indices: Array, values: Array, shape: np.ndarray, *, num_split: int
) -> list[Array]:
    sizes = size_vector(shape, "shape")
    check_parts(indices, len(sizes), values)
    axis = axis_within(dimension, len(sizes))
    if not 1 <= num_split <= sizes[axis]:
        raise ValueError(f"Cannot split a dimension of size {sizes[axis]} into {num_split} parts")
    length, longer = divmod(sizes[axis], num_split)
    is_split = np.arange(len(sizes)) == axis
    parts = []
    for part in range(num_split):
        start = np.where(is_split, part * length + min(part, longer), 0)
        parts.append(_box(xp, indices, values, start, np.where(is_split, length + (part < longer), shape)))
    return [each for components in zip(*parts, strict=True) for each in components]


@kernel("SparseFillEmptyRows", host_inputs=("shape",))
def sparse_fill_empty_rows(
    xp: Namespace, indices: Array, values: Array, shape: np.ndarray, default: Array
) -> tuple[Array, ...]:
    sizes = size_vector(shape, "dense_shape")
    dense_positions(xp, indices, sizes, values)
    is_empty = xp.ones(sizes[0], bool)
    is_empty[indices[:, 0]] = False
    rows = xp.flatnonzero(is_empty)
    added = xp.zeros((rows.size, len(sizes)), np.int64)
    added[:, 0] = rows
    all_indices = xp.concatenate([indices, added])
    all_values = xp.concatenate([values, xp.broadcast_to(scalar(default, "default_value"), rows.shape)])
    order = xp.argsort(all_indices[:, 0], kind="stable")
    places = xp.empty(order.size, np.int64)
    places[order] = xp.arange(order.size)
    return xp.take(all_indices, order, axis=0), all_values[order], is_empty, places[: values.size]


@kernel("SparseFillEmptyRowsGrad")
def sparse_fill_empty_rows_grad(xp: Namespace, places: Array, grad: Array) -> tuple[Array, Array]:
    picked = gather(xp, grad, places)
    fillers = grad.copy()
    xp.scatter_set(fillers, xp.where((places >= 0) & (places < len(grad)), places, 0), xp.zeros_like(picked))
    return picked, fillers.sum(dtype=grad.dtype)
