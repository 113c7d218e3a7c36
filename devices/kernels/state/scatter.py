"""Updates to some rows or elements of a variable. A bad index fails the step and changes nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..array.gathering import flat_positions, require_indices
from ..host.arrays import combine_rows
from ..math.elementwise import larger, smaller
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

Scatter = Callable[[Namespace, Array, Array, Array], None]  # takes a table of rows, a vector of rows and their updates
Combine = Callable[[Namespace, Array, Array], Array]  # gives new rows, from old ones and their updates


def checked_rows(xp: Namespace, indices: Array, count: int) -> Array:
    """`indices` as a vector. The run fails unless they all point into `count` rows."""
    if count == 0:
        raise ValueError("indices are not in [0, 0): the variable has no rows")
    require_indices(xp, indices, count)
    return indices.reshape(-1)


def masked_rows(xp: Namespace, rows: Array, updates: Array, mask: Array) -> tuple[Array, Array]:
    """Rows and updates for `xp.scatter_distinct`, which leave out those where `mask` is false."""
    if isinstance(mask, np.ndarray):  # the host's interpreter has no need of a fixed size
        kept = xp.flatnonzero(mask)
        return rows[kept], xp.take(updates, kept, axis=0)
    return xp.where(mask, rows, -1).astype(np.int64, copy=False), updates


def distinct_rounds(xp: Namespace, rows: Array) -> Iterator[Array | slice]:
    """The positions in `rows`, in groups within which no row repeats. Each row's positions come in order."""
    ordered = xp.sort(rows)
    if (ordered[1:] != ordered[:-1]).all():  # as after an optimizer has added up the repeats
        yield slice(None)
        return
    order = xp.argsort(rows, kind="stable")
    repeats = xp.arange(rows.size) - xp.searchsorted(ordered, ordered)
    order = order[xp.argsort(repeats, kind="stable")]
    start = 0
    for size in xp.bincount(repeats).tolist():
        yield order[start : start + size]
        start += size


def _set(xp: Namespace, table: Array, rows: Array, updates: Array) -> None:
    xp.scatter_set(table, rows, updates)


def _add(xp: Namespace, table: Array, rows: Array, updates: Array) -> None:
    xp.scatter_add(table, rows, updates)


def _subtract(xp: Namespace, table: Array, rows: Array, updates: Array) -> None:
    xp.scatter_add(table, rows, -updates)


def _combine_distinct(combine: Combine, xp: Namespace, table: Array, rows: Array, updates: Array) -> None:
    xp.scatter_distinct(table, rows, combine(xp, xp.take(table, rows, axis=0), updates))


def _in_rounds(combine: Combine, xp: Namespace, table: Array, rows: Array, updates: Array) -> None:
    for positions in distinct_rounds(xp, rows):
        _combine_distinct(combine, xp, table, rows[positions], updates[positions])


def _in_turn(ufunc: np.ufunc, combine: Combine, xp: Namespace, table: Array, rows: Array, updates: Array) -> None:
    """As `_in_rounds`, which is slow if a row comes often. `ufunc` is `combine`, but for NaN and the signs of zeros."""
    if isinstance(table, np.ndarray) and updates.all() and (updates == updates).all():
        combine_rows(ufunc, table, np.asarray(rows), np.asarray(updates))
    else:
        _in_rounds(combine, xp, table, rows, updates)


def _divide(xp: Namespace, old: Array, by: Array) -> Array:
    return (old - xp.fmod(old, by)) // by if old.dtype.kind in "iu" else old / by  # integers round towards zero


def _scatter_divide(xp: Namespace, table: Array, rows: Array, updates: Array) -> None:
    if table.dtype.kind not in "iu":
        _in_turn(np.divide, _divide, xp, table, rows, updates)
    elif updates.all():
        _in_rounds(_divide, xp, table, rows, updates)
    else:
        raise ValueError("updates must not contain 0")


def _scatter_rows(scatter: Scatter, xp: Namespace, ref: Array, indices: Array, updates: Array) -> None:
    if ref.ndim == 0:
        raise ValueError("The variable is a scalar, of shape [], so it has no rows to update")
    if updates.ndim and updates.shape != indices.shape + ref.shape[1:]:
        raise ValueError(
            "updates needs one row of the variable for each index, unless it is a scalar: "
            + _shapes_text(ref, indices, updates)
        )
    if indices.size:
        rows = checked_rows(xp, indices, ref.shape[0])
        updates = xp.broadcast_to(updates, indices.shape + ref.shape[1:]).reshape(rows.shape + ref.shape[1:])
        scatter(xp, ref, rows, updates)


def _scatter_masked(combine: Combine, xp: Namespace, ref: Array, indices: Array, updates: Array, mask: Array) -> None:
    """Update the rows that `mask` marks, which are distinct. See passes/distinct_rows.py."""

    def scatter(xp: Namespace, table: Array, rows: Array, updates: Array) -> None:
        _combine_distinct(combine, xp, table, *masked_rows(xp, rows, updates, mask))

    _scatter_rows(scatter, xp, ref, indices, updates)


def _scatter_elements(scatter: Scatter, xp: Namespace, ref: Array, indices: Array, updates: Array) -> None:
    if indices.ndim == 1:  # as in TF, a lone vector lists rows
        indices = indices[:, None]
    depth = indices.shape[-1] if indices.ndim else ref.ndim + 1
    if depth > ref.ndim or updates.shape != indices.shape[:-1] + ref.shape[depth:]:
        raise ValueError(
            "updates needs one slice of the variable for each index: " + _shapes_text(ref, indices, updates)
        )
    if updates.size == 0:
        return
    outer = ref.shape[:depth]
    inner = ref.shape[depth:]
    if 0 in outer:
        raise ValueError(f"A variable of shape {shape_text(ref.shape)} is empty, so no index can point into it")
    rows = flat_positions(xp, indices, ref.shape)
    table = ref.reshape((math.prod(outer), *inner))  # a view, since a variable's array is contiguous
    scatter(xp, table, rows, updates.reshape(rows.shape + inner))


def _shapes_text(ref: Array, indices: Array, updates: Array) -> str:
    arrays = {"updates": updates, "indices": indices, "params": ref}
    return ", ".join(f"{name}.shape {shape_text(array.shape)}" for name, array in arrays.items())


_AT_ONCE: dict[str, Scatter] = {"Update": _set, "Add": _add, "Sub": _subtract}
_COMBINES: dict[str, Combine] = {
    "Update": lambda xp, old, new: new,
    "Add": lambda xp, old, new: old + new,
    "Sub": lambda xp, old, new: old - new,
    "Mul": lambda xp, old, new: old * new,
    "Min": smaller,
    "Max": larger,
}
for _name, _scatter in _AT_ONCE.items():
    kernel(f"Scatter{_name}")(partial(_scatter_rows, _scatter))
    kernel(f"ScatterNd{_name}")(partial(_scatter_elements, _scatter))
for _name, _combine in _COMBINES.items():
    kernel(f"MaskedScatter{_name}")(partial(_scatter_masked, _combine))
for _name, _ufunc in (("Mul", np.multiply), ("Min", np.minimum), ("Max", np.maximum)):
    kernel(f"Scatter{_name}", opaque=True)(partial(_scatter_rows, partial(_in_turn, _ufunc, _COMBINES[_name])))
kernel("ScatterDiv", opaque=True)(partial(_scatter_rows, _scatter_divide))
