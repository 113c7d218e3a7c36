"""Which pixels belong together, and which rows of a matrix of distances go with which columns."""

from __future__ import annotations

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .ranking import ascending_order

_PAIRS_AT_ONCE = 4096


@kernel("ImageConnectedComponents", opaque=True)
def connected_components(xp: Namespace, images: Array) -> Array:
    """One more than the number of each component's first pixel, or 0: union-find by hooking and pointer jumping."""
    if images.ndim != 3:
        raise ValueError(f"images must be 3-dimensional, got shape {shape_text(images.shape)}")
    is_set = images != (b"" if images.dtype.hasobject else 0)
    numbers = xp.arange(images.size).reshape(images.shape)
    above = numbers[:, :-1][is_set[:, 1:] & (images[:, 1:] == images[:, :-1])]
    beside = numbers[:, :, :-1][is_set[:, :, 1:] & (images[:, :, 1:] == images[:, :, :-1])]
    edges = xp.concatenate([xp.stack([above, above + images.shape[2]]), xp.stack([beside, beside + 1])], 1)
    roots = xp.arange(images.size)
    while (edges[0] != edges[1]).any():
        xp.scatter_min(roots, edges.max(axis=0), edges.min(axis=0))
        while ((further := roots[roots]) != roots).any():
            roots = further
        edges = roots[edges]
    return xp.where(is_set, roots.reshape(images.shape) + 1, 0)


@kernel("BipartiteMatch", host_only=True)
def bipartite_match(
    xp: Namespace, distances: np.ndarray, valid_rows: np.ndarray, *, top_k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Greedily, the nearest pair whose row and column are both still free."""
    if distances.ndim != 2 or valid_rows.size != 1 or not valid_rows.item() <= len(distances):
        found = f"{shape_text(distances.shape)} and {valid_rows.tolist()}"
        raise ValueError(f"Expected a matrix, and a count of its rows or a negative number, got {found}")
    columns_of, rows_of = (np.full(size, -1, np.int32) for size in distances.shape)
    valid = distances if valid_rows.item() < 0 else distances[: int(valid_rows.item())]
    order = ascending_order(valid.reshape(-1))
    missing = min(*valid.shape, top_k if top_k > 0 else len(valid))
    while missing:
        rows, columns = np.divmod(order[:_PAIRS_AT_ONCE], valid.shape[1])
        order = order[_PAIRS_AT_ONCE:]
        is_free = (columns_of[rows] < 0) & (rows_of[columns] < 0)
        while missing and (rows := rows[is_free]).size:
            columns = columns[is_free]
            columns_of[rows[0]] = columns[0]
            rows_of[columns[0]] = rows[0]
            is_free = (rows != rows[0]) & (columns != columns[0])
            missing -= 1
    return columns_of, rows_of
