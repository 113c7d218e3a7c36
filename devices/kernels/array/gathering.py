"""Reading and writing elements at computed positions."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...support.sizes import size_array
from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .filling import blank
from .shapes import axis_within, size_vector


def require_indices(xp: Namespace, indices: Array, size: int, role: str = "indices") -> None:
    """Fail the run unless every index is in [0, size)."""
    xp.require(
        (indices >= 0) & (indices < size),
        indices,
        lambda at, index: f"{role}{shape_text(at) if at else ''} = {index} is not in [0, {size})",
    )


@kernel("Gather", picks=True)
def gather(xp: Namespace, params: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    axis = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    return gather_v2(xp, params, indices, np.array(axis), batch_dims=batch_dims)


@kernel("GatherV2", host_inputs=("dimension",), picks=True)
def gather_v2(xp: Namespace, params: Array, indices: Array, dimension: np.ndarray, *, batch_dims: int) -> Array:
    if not params.ndim:
        raise ValueError("params is a scalar, so it has no axis to gather from")
    axis = axis_within(dimension, params.ndim)
    batch_dims += indices.ndim if batch_dims < 0 else 0
    if not 0 <= batch_dims <= axis or params.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise ValueError(
            f"params {shape_text(params.shape)} and indices {shape_text(indices.shape)} must begin with the same "
            f"{batch_dims} batch dimensions, all before axis {axis}"
        )
    before = params.shape[:axis]
    size = params.shape[axis]
    after = params.shape[axis + 1 :]
    picked = indices.shape[batch_dims:]
    require_indices(xp, indices, size)
    if not batch_dims:
        return xp.take(params, indices.reshape(-1), axis=axis).reshape(before + picked + after)
    batch = math.prod(before[:batch_dims])
    outer = math.prod(before[batch_dims:])
    rows = xp.arange(batch * outer).reshape(batch, outer, 1) * size + indices.reshape(batch, 1, math.prod(picked))
    table = params.reshape((batch * outer * size, *after))
    return xp.take(table, rows.reshape(-1), axis=0).reshape(before + picked + after)


def flat_positions(xp: Namespace, indices: Array, shape: tuple[int, ...]) -> Array:
    """For each tuple along the last axis of `indices`, its row in an array of `shape` whose indexed axes are merged."""
    if not indices.ndim or indices.shape[-1] > len(shape):
        raise ValueError(f"indices of shape {shape_text(indices.shape)} cannot index into shape {shape_text(shape)}")
    return checked_positions(xp, indices, shape)


@twinned
def checked_positions(xp: Namespace, indices: Array, shape: tuple[int, ...]) -> Array:
    """`flat_positions`, for tuples that are no longer than `shape`."""
    indexed = shape[: indices.shape[-1]]
    xp.require(
        (indices >= 0) & (indices < xp.asarray(size_array(indexed, np.int64))),
        indices,
        lambda at, index: f"indices{shape_text(at)} = {index} does not index into shape {shape_text(shape)}",
    )
    rows = xp.zeros(indices.shape[:-1], np.int64)
    for axis, size in enumerate(indexed):
        rows = rows * size + indices[..., axis]
    return rows.reshape(-1)


def _as_table(x: Array, depth: int) -> Array:
    return x.reshape((math.prod(x.shape[:depth]), *x.shape[depth:]))


@kernel("GatherNd", picks=True)
def gather_nd(xp: Namespace, params: Array, indices: Array) -> Array:
    rows = flat_positions(xp, indices, params.shape)
    table = _as_table(params, indices.shape[-1])
    return xp.take(table, rows, axis=0).reshape(indices.shape[:-1] + table.shape[1:])


def _scattered(xp: Namespace, target: Array, indices: Array, updates: Array, scatter: Callable[..., None]) -> Array:
    """`target`, which must be new, after `scatter` has put `updates` into it."""
    if indices.ndim == 1:  # TF takes a vector as so many indices into the first axis
        indices = indices.reshape(-1, 1)
    rows = flat_positions(xp, indices, target.shape)
    table = _as_table(target, indices.shape[-1])
    if updates.shape != indices.shape[:-1] + table.shape[1:]:
        raise ValueError(
            f"updates of shape {shape_text(updates.shape)} do not give one slice of a {shape_text(target.shape)} "
            f"tensor for each index in indices of shape {shape_text(indices.shape)}"
        )
    scatter(table, rows, _as_table(updates, indices.ndim - 1))
    return table.reshape(target.shape)


@kernel("ScatterNd", host_inputs=("shape",))
def scatter_nd(xp: Namespace, indices: Array, updates: Array, shape: np.ndarray) -> Array:
    return _scattered(xp, blank(xp, size_vector(shape, "shape"), updates.dtype), indices, updates, xp.scatter_add)


@kernel("TensorScatterUpdate")
def tensor_scatter_update(xp: Namespace, x: Array, indices: Array, updates: Array) -> Array:
    return _scattered(xp, x.copy(), indices, updates, xp.scatter_set)


@kernel("TensorScatterAdd")
def tensor_scatter_add(xp: Namespace, x: Array, indices: Array, updates: Array) -> Array:
    return _scattered(xp, x.copy(), indices, updates, xp.scatter_add)


@kernel("TensorScatterSub")
def tensor_scatter_sub(xp: Namespace, x: Array, indices: Array, updates: Array) -> Array:
    return tensor_scatter_add(xp, x, indices, -updates)
