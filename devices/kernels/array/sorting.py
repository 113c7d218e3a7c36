"""The largest elements of each row."""

from __future__ import annotations

import numpy as np

from ..host.twins import twinned
from ..math.reductions import extreme
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

_SELECTED_BELOW = 8  # a row with this many times `k` elements is not sorted whole


@kernel("TopK")
def top_k(xp: Namespace, x: Array, *, k: int) -> tuple[Array, Array]:
    if k < 0:
        raise ValueError(f"Need k >= 0, got {k}")
    if not x.ndim or x.shape[-1] < k:
        raise ValueError(f"Cannot take the top {k} along the last axis of shape {shape_text(x.shape)}")
    if k == 1:
        best = extreme(xp, "max", x, (x.ndim - 1,), keepdims=True)
        width = x.shape[-1]
        first = xp.where(x == best, xp.arange(width, dtype=np.int32), width).min(axis=-1, keepdims=True)
        return xp.where(first < width, best, x[..., :1]), first % width  # a row of NaN gives its first element
    keys = xp.fmax(x, -np.inf) if x.dtype.kind == "f" else x  # NaN is passed over while there are numbers left
    if isinstance(x, np.ndarray) and x.size and 0 < _SELECTED_BELOW * k <= x.shape[-1]:
        indices = top_columns(keys.reshape(-1, x.shape[-1]), k).reshape(*x.shape[:-1], k)
    else:
        # Sorting the mirrored rows upwards, and reading them from the end, puts the first of equal elements first.
        indices = x.shape[-1] - 1 - xp.argsort(keys[..., ::-1], axis=-1, kind="stable")[..., ::-1][..., :k]
    return xp.take_along_axis(x, indices, axis=-1), indices.astype(np.int32)


@twinned
def top_columns(matrix: np.ndarray, k: int) -> np.ndarray:
    """The same indices, by sorting only the elements that reach their row's `k`th largest. A GPU would have to wait."""
    least = np.partition(matrix, -k, axis=1)[:, -k, None]
    rows, columns = np.divmod(np.flatnonzero(matrix >= least), matrix.shape[1])
    order = np.lexsort((-columns, matrix[rows, columns], rows))
    return columns[order[np.bincount(rows).cumsum()[:, None] - 1 - np.arange(k)]]


@kernel("TopKV2", host_inputs=("k",))
def top_k_v2(xp: Namespace, x: Array, k: np.ndarray) -> tuple[Array, Array]:
    return top_k(xp, x, k=k.item())


@kernel("InTopK")
def in_top_k(xp: Namespace, predictions: Array, targets: Array, *, k: int) -> Array:
    if predictions.ndim != 2 or targets.shape != predictions.shape[:1]:
        raise ValueError(
            f"First dimension of predictions {shape_text(predictions.shape)}, a matrix, "
            f"must match length of targets {shape_text(targets.shape)}, a vector"
        )
    classes = predictions.shape[1]
    is_target = xp.arange(classes, dtype=targets.dtype) == targets[:, None]
    # The other classes add 0 to the target's score, or else NaN if they are not finite.
    scores = xp.where(is_target, predictions, predictions - predictions).sum(axis=1)
    better = (predictions > scores[:, None]).sum(axis=1, dtype=np.int32)
    return (better < min(k, classes)) & (targets >= 0) & (targets < classes) & xp.isfinite(scores)


@kernel("InTopKV2", host_inputs=("k",))
def in_top_k_v2(xp: Namespace, predictions: Array, targets: Array, k: np.ndarray) -> Array:
    return in_top_k(xp, predictions, targets, k=k.item())
