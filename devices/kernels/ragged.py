"""Kernels on ragged tensors, each given as its row splits, from the outermost in, and its flat values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .array.gathering import require_indices
from .array.shapes import int_scalar
from .host.twins import twinned
from .registry import kernel, shape_text
from .xp import Array, Namespace

_MAX_ELEMENTS = 1 << 40


def check_splits(splits: Array | np.ndarray, count: int) -> None:
    """Refuse splits that do not cut `count` values into rows. What follows takes its sizes from them."""
    if splits.ndim != 1 or not splits.size:
        raise ValueError(f"Ragged splits must be a vector that is not empty, but have shape {shape_text(splits.shape)}")
    if int(splits[0]) < 0 or bool((splits[1:] < splits[:-1]).any()):
        raise ValueError("Ragged splits must be sorted, and not negative")
    if int(splits[-1]) > count:
        raise ValueError(f"The ragged splits end at {int(splits[-1])}, though there are only {count} values")


def _checked(parts: Sequence[Array]) -> tuple[Sequence[Array], Array]:
    *nested_splits, values = parts
    if not values.ndim:
        raise ValueError("The values of a ragged tensor need at least one dimension")
    counts = [each.size - 1 for each in nested_splits[1:]] + [len(values)]
    for splits, count in zip(nested_splits, counts, strict=True):
        check_splits(splits, count)
    return nested_splits, values


def _splits_of(xp: Namespace, lengths: Array, dtype: np.dtype) -> Array:
    return xp.concatenate([xp.zeros(1, dtype), xp.cumsum(lengths, 0, dtype)])


@twinned
def ragged_indices(lengths: np.ndarray) -> np.ndarray:
    """A matrix with the row and the column of each value, for rows of some lengths, none of which is negative."""
    rows = np.arange(len(lengths)).repeat(lengths)
    columns = np.arange(len(rows)) - (lengths.cumsum() - lengths).repeat(lengths)
    return np.stack([rows, columns], 1, dtype=np.int64)


def _places(xp: Namespace, splits: Array) -> Array:
    """`ragged_indices`, from splits that start at 0."""
    if isinstance(splits, np.ndarray):
        return xp.asarray(ragged_indices(np.diff(splits)))
    positions = xp.arange(int(splits[-1]), dtype=np.int64)
    rows = xp.searchsorted(splits[1:], positions, "right")
    return xp.stack([rows, positions - splits[rows]], axis=1)


@twinned
def joined_ranges(xp: Namespace, starts: Array, deltas: Array, splits: Array) -> Array:
    """A range for each row, one after the other. The splits start at 0."""
    rows, columns = _places(xp, splits).T
    return starts[rows] + columns.astype(starts.dtype) * deltas[rows]


@kernel("RaggedRange")
def ragged_range(xp: Namespace, *bounds: Array, Tsplits: np.dtype) -> tuple[Array, Array]:
    shapes = {each.shape for each in bounds if each.ndim} or {(1,)}
    if len(shapes) > 1 or len(shape := shapes.pop()) > 1:
        raise ValueError("starts, limits and deltas must be scalars, or vectors of one length")
    starts, limits, deltas = (xp.broadcast_to(each, shape) for each in bounds)
    if bool((deltas == 0).any()):
        raise ValueError("Requires delta != 0")
    if starts.dtype.kind == "f":
        counts = xp.ceil((limits - starts) / deltas)
    else:
        counts = -((starts.astype(np.int64) - limits) // deltas)
    counts = xp.maximum(counts, 0)
    if not float(counts.sum(dtype=np.float64)) <= min(_MAX_ELEMENTS, np.iinfo(Tsplits).max):
        raise ValueError("The ranges have too many elements, or a bound that is not finite")
    splits = _splits_of(xp, counts.astype(Tsplits), Tsplits)
    return splits, joined_ranges(xp, starts, deltas, splits)


@kernel("RaggedGather")
def ragged_gather(xp: Namespace, *inputs: Array, Tsplits: np.dtype) -> list[Array]:
    nested_splits, values = _checked(inputs[:-1])
    indices = inputs[-1]
    row_count = nested_splits[0].size - 1
    require_indices(xp, indices, row_count)
    # Each axis of the indices but the first becomes a level whose rows have one length.
    counts = np.cumprod(indices.shape).tolist()
    results = [
        xp.arange(count + 1, dtype=Tsplits) * size for count, size in zip(counts, indices.shape[1:], strict=False)
    ]
    picked = xp.where((indices >= 0) & (indices < row_count), indices, -1).reshape(-1)
    for splits in nested_splits:
        starts = splits[picked]
        results.append(_splits_of(xp, xp.where(picked < 0, 0, splits[picked + 1] - starts), Tsplits))
        picked = joined_ranges(xp, starts, xp.full_like(starts, 1), results[-1])
    return [*results[0 if indices.ndim else 1 :], xp.take(values, picked, axis=0)]


def _coordinates(xp: Namespace, nested_splits: Sequence[Array]) -> tuple[Array, list[int]]:
    """The indices of each of the flat values, and the smallest shape that holds them."""
    sizes = [nested_splits[0].size - 1]
    indices = xp.arange(sizes[0], dtype=np.int64)[:, None]
    for splits in nested_splits:
        if int(splits[0]) or splits.size - 1 != len(indices):
            raise ValueError("Ragged splits must start at 0, and end at the number of rows of the next level")
        places = _places(xp, splits)
        if len(sizes) > 1:
            places = xp.concatenate([xp.take(indices, places[:, 0], axis=0), places[:, 1:]], axis=1)
        indices = places
        sizes.append(int((splits[1:] - splits[:-1]).max()) if len(places) else 0)
    return indices, sizes


def _check_count(indices: Array, values: Array) -> None:
    if len(indices) != len(values):
        raise ValueError(f"The ragged splits end at {len(indices)}, but there are {len(values)} values")


@kernel("RaggedTensorToSparse")
def ragged_to_sparse(xp: Namespace, *parts: Array) -> tuple[Array, ...]:
    nested_splits, values = _checked(parts)
    indices, sizes = _coordinates(xp, nested_splits)
    _check_count(indices, values)
    if values.ndim > 1:
        inner = xp.argwhere(xp.ones(values.shape[1:], bool))
        columns = [*(each[:, None] for each in indices.T), *inner.T]
        spread = [xp.broadcast_to(each, (len(indices), len(inner))) for each in columns]
        indices = xp.stack(spread, axis=2).reshape(values.size, len(columns))
    return indices, values.reshape(-1).copy(), xp.asarray(np.array([*sizes, *values.shape[1:]], np.int64))


def _as_splits(xp: Namespace, partitions: Sequence[Array], kinds: Sequence[str]) -> list[Array]:
    """Row splits for each level, from row splits, or from row ids that follow the number of rows."""
    nested_splits: list[Array] = []
    count = None
    for partition, kind in zip(partitions, kinds, strict=True):
        if kind == "FIRST_DIM_SIZE" and count is None:
            count = int_scalar(np.array(partition.tolist()), kind)
        elif kind == "ROW_SPLITS":
            nested_splits.append(partition)
            count = int(partition.reshape(-1)[-1]) if partition.size else 0
        elif kind == "VALUE_ROWIDS" and count is not None and partition.ndim == 1:
            if bool((partition[1:] < partition[:-1]).any()):
                raise ValueError("Row ids must be sorted")
            nested_splits.append(xp.searchsorted(partition, xp.arange(count + 1, dtype=partition.dtype)))
            count = partition.size
        else:
            raise ValueError(
                f"Expected ROW_SPLITS, or FIRST_DIM_SIZE and then vectors of VALUE_ROWIDS, not {list(kinds)}"
            )
    if not nested_splits:
        raise ValueError("A ragged tensor needs at least one row partition")
    return nested_splits


@kernel("RaggedTensorToTensor", host_inputs=("shape",))
def ragged_to_tensor(
    xp: Namespace,
    shape: np.ndarray,
    values: Array,
    default: Array,
    *partitions: Array,
    row_partition_types: tuple[str, ...],
) -> Array:
    nested_splits, _ = _checked([*_as_splits(xp, partitions, row_partition_types), values])
    indices, bounds = _coordinates(xp, nested_splits)
    _check_count(indices, values)
    inner = values.shape[1:]
    rank = len(bounds) + len(inner)
    wanted = shape.tolist() if shape.ndim else [-1] * rank
    given_inner = wanted[len(bounds) :]
    if len(wanted) != rank or any(a not in (-1, b) for a, b in zip(given_inner, inner, strict=True)):
        raise ValueError(
            f"The shape {shape_text(wanted)} does not fit a ragged tensor of {shape_text([*bounds, *inner])}"
        )
    if default.ndim > len(inner) or np.broadcast_shapes(default.shape, inner) != inner:
        raise ValueError(f"A default_value of shape {shape_text(default.shape)} cannot fill {shape_text(inner)}")
    sizes = [size if given < 0 else given for size, given in zip(bounds, wanted, strict=False)]
    dense = xp.broadcast_to(default, (*sizes, *inner)).copy()
    if any(size < needed for size, needed in zip(sizes, bounds, strict=True)):
        kept = xp.flatnonzero((indices < xp.asarray(np.array(sizes, np.int64))).all(axis=1))
        indices, values = indices[kept], values[kept]
    dense[tuple(indices.T)] = values
    return dense
