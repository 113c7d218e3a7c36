"""Kernels that reduce groups of rows."""

from __future__ import annotations

import numpy as np

from ..array.gathering import require_indices
from ..host.arrays import combine_rows
from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..state.scatter import distinct_rounds
from ..xp import Array, Namespace
from .elementwise import as_dtype, truncated_quotient, widened


def _require_below(xp: Namespace, name: str, ids: Array, ok: Array, count: int) -> None:
    xp.require(ok, ids, lambda position, value: f"{name}{shape_text(position)} = {value} is out of range [0, {count})")


def _extremes(
    xp: Namespace, kind: str, elements: Array, rows: Array, shape: tuple[int, ...], dtype: np.dtype, is_sorted: bool
) -> Array:
    """The "Max" or "Min" of each row's elements. Only where the rows are sorted is NaN simply passed over."""
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    scatter, start, far = (
        (xp.scatter_max, limits.min, -np.inf) if kind == "Max" else (xp.scatter_min, limits.max, np.inf)
    )
    result = xp.full(shape, far if is_sorted and dtype.kind == "f" else start, elements.dtype)
    if dtype.kind != "f":
        scatter(result, rows, elements)
        return result
    is_nan = xp.isnan(elements)
    if isinstance(elements, np.ndarray) and not is_nan.any():
        scatter(result, rows, elements)
        return result
    if is_sorted:
        scatter(result, rows, xp.where(is_nan, far, elements))
        return result
    # TF keeps the total only where it beats the next element. So a NaN replaces it, and is then replaced itself.
    order = xp.broadcast_to(
        xp.arange(rows.size, dtype=np.int32).reshape(-1, *[1] * (elements.ndim - 1)), elements.shape
    )
    last_nan = xp.full(shape, -1, np.int32)
    last = xp.full(shape, -1, np.int32)
    xp.scatter_max(last_nan, rows, xp.where(is_nan, order, -1))
    xp.scatter_max(last, rows, order)
    result = xp.where(last_nan < 0, result, far)
    scatter(result, rows, xp.where(order > xp.take(last_nan, rows, axis=0), elements, far))
    return xp.where((last_nan == last) & (last >= 0), np.nan, result)


def _reduced(xp: Namespace, kind: str, data: Array, ids: Array, count: int, is_sorted: bool = False) -> Array:
    if data.shape[: ids.ndim] != ids.shape:
        raise ValueError(
            f"segment_ids has shape {shape_text(ids.shape)}, which is not a prefix of the data's, "
            f"{shape_text(data.shape)}"
        )
    if count < 0:
        raise ValueError(f"Input num_segments == {count} must not be negative.")
    _require_below(xp, "segment_ids", ids, ids < count, count)
    rows = xp.where((ids >= 0) & (ids < count), ids, count).reshape(ids.size)  # a spare row takes those left out
    elements = widened(data).reshape(ids.size, *data.shape[ids.ndim :])
    shape = (count + 1, *elements.shape[1:])
    if kind == "Sum":
        result = xp.zeros(shape, elements.dtype)
        xp.scatter_add(result, rows, elements)
    elif kind == "Prod" and isinstance(elements, np.ndarray):
        result = xp.ones(shape, elements.dtype)
        combine_rows(np.multiply, np.asarray(result), np.asarray(rows), elements)
    elif kind == "Prod":  # CuPy has no `multiply.at`
        result = xp.ones(shape, elements.dtype)
        for positions in distinct_rounds(xp, rows) if rows.size else ():
            result[rows[positions]] *= elements[positions]
    else:
        result = _extremes(xp, kind, elements, rows, shape, data.dtype, is_sorted)
    return as_dtype(result[:count], data.dtype)


def _sorted_count(ids: np.ndarray) -> int:
    if ids.ndim != 1:
        raise ValueError("segment_ids should be a vector.")
    if (ids[1:] < ids[:-1]).any():
        raise ValueError("segment ids are not increasing")
    if ids.size and ids[0] < 0:
        raise ValueError(f"Segment id {ids[0]} out of range: it must not be negative")
    return int(ids[-1]) + 1 if ids.size else 0


def _sizes(xp: Namespace, ids: np.ndarray, count: int, like: Array) -> Array:
    """The number of rows in each segment, made to broadcast against `like`."""
    return xp.asarray(np.bincount(ids, minlength=count).astype(like.dtype).reshape(-1, *[1] * (like.ndim - 1)))


def _averaged(xp: Namespace, kind: str, sums: Array, ids: np.ndarray) -> Array:
    sizes = xp.maximum(_sizes(xp, ids, sums.shape[0], sums), 1)
    if sums.dtype.kind in "iu":
        return truncated_quotient(xp, sums, sizes)
    return sums / (sizes if kind == "Mean" else xp.sqrt(sizes))


def _sorted_reduction(xp: Namespace, kind: str, data: Array, ids: np.ndarray, count: int) -> Array:
    if kind in ("Mean", "SqrtN"):
        return _averaged(xp, kind, _reduced(xp, "Sum", data, xp.asarray(ids), count), ids)
    if kind in ("Max", "Min"):
        return sorted_extremes(xp, kind, data, ids, count)
    return _reduced(xp, kind, data, xp.asarray(ids), count)


@twinned
def sorted_extremes(xp: Namespace, kind: str, data: Array, ids: np.ndarray, count: int) -> Array:
    """The "Max" or "Min" of each segment, or 0 if it is empty. The ids ascend, and are in [0, count)."""
    result = _reduced(xp, kind, data, xp.asarray(ids), count, is_sorted=True)
    sizes = np.bincount(ids, minlength=count)
    if data.dtype.kind == "f":  # a row that is alone is copied, NaN and all
        lone = np.flatnonzero(sizes == 1)
        result[xp.asarray(lone)] = xp.take(data, xp.asarray(np.searchsorted(ids, lone)), axis=0)
    result[xp.asarray(np.flatnonzero(sizes == 0))] = 0
    return result


def _register_unsorted(kind: str) -> None:
    @kernel(f"UnsortedSegment{kind}", host_inputs=("count",))
    def reduce(xp: Namespace, data: Array, ids: Array, count: np.ndarray) -> Array:
        return _reduced(xp, kind, data, ids, count.item())


def _register_sorted(kind: str) -> None:
    @kernel(f"Segment{kind}", host_inputs=("ids",))
    def reduce(xp: Namespace, data: Array, ids: np.ndarray) -> Array:
        return _sorted_reduction(xp, kind, data, ids, _sorted_count(ids))


def _register_gathered(kind: str) -> None:
    @kernel(f"SparseSegment{kind}", f"SparseSegment{kind}WithNumSegments", host_inputs=("ids", -1), picks=True)
    def reduce(xp: Namespace, data: Array, indices: Array, ids: np.ndarray, count: np.ndarray | None = None) -> Array:
        ok = (indices >= 0) & (indices < data.shape[0])
        needed = _sorted_count(ids)
        _require_below(xp, "indices", indices, ok, data.shape[0])
        picks = xp.where(ok, indices, 0)
        segments = needed if count is None else count.item()
        if data.dtype not in (np.float32, np.float64) or segments < needed or picks.shape != ids.shape:
            return _sorted_reduction(xp, kind, xp.take(data, picks, axis=0), ids, segments)
        sums = xp.zeros((segments, *data.shape[1:]), data.dtype)
        xp.add_rows(sums, xp.asarray(ids), data, picks)
        return sums if kind == "Sum" else _averaged(xp, kind, sums, ids)


def _register_gathered_gradient(kind: str) -> None:
    @kernel(f"SparseSegment{kind}Grad", host_inputs=("ids", "count"))
    def spread(xp: Namespace, grad: Array, indices: Array, ids: np.ndarray, count: np.ndarray) -> Array:
        if _sorted_count(ids) > grad.shape[0]:
            raise ValueError("Invalid number of segments")
        require_indices(xp, indices, count.item())
        rows = xp.take(_averaged(xp, kind, grad, ids), xp.asarray(ids), axis=0)
        return _reduced(xp, "Sum", rows, indices, count.item())


for _register, _kinds in (
    (_register_unsorted, "Sum Prod Max Min"),
    (_register_sorted, "Sum Mean Prod Max Min"),
    (_register_gathered, "Sum Mean SqrtN"),
    (_register_gathered_gradient, "Mean SqrtN"),
):
    for _kind in _kinds.split():
        _register(_kind)


@kernel("Bincount", host_inputs=("size",))
def bincount(xp: Namespace, arr: Array, size: np.ndarray, weights: Array) -> Array:
    xp.require(arr >= 0, arr, lambda position, value: "bincount has no bin for a negative value in `arr`")
    counted = weights if weights.size else xp.ones(arr.shape, weights.dtype)
    return _reduced(xp, "Sum", counted, xp.where(arr < int(size), arr, -1), int(size))
