"""Updates to some rows or elements of a variable. A bad index fails the step and changes nothing.

A GPU reports a bad index only when the run ends, so the updates are also masked by whether all indices were good.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..array.gathering import flat_positions, require_indices
from ..math.elementwise import larger, smaller
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

# Takes xp, the variable as a table of rows, a vector of rows, their updates, and whether all the indices were good.
Combine = Callable[[Namespace, Array, Array, Array, Array], None]


def checked_rows(xp: Namespace, indices: Array, count: int) -> tuple[Array, Array]:
    """`indices` as a vector that is safe to use on `count` rows, and whether none had to be replaced for that."""
    if count == 0:
        raise ValueError("indices are not in [0, 0): the variable has no rows")
    require_indices(xp, indices, count)
    ok = (indices >= 0) & (indices < count)
    return xp.where(ok, indices, 0).reshape(-1), ok.all()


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


def _set(xp: Namespace, table: Array, rows: Array, updates: Array, ok: Array) -> None:
    xp.scatter_set(table, rows, xp.where(ok, updates, xp.take(table, rows, axis=0)))


def _add(xp: Namespace, table: Array, rows: Array, updates: Array, ok: Array) -> None:
    xp.scatter_add(table, rows, xp.where(ok, updates, 0))


def _subtract(xp: Namespace, table: Array, rows: Array, updates: Array, ok: Array) -> None:
    _add(xp, table, rows, -updates, ok)


def _in_rounds(function: Callable[[Namespace, Array, Array], Array]) -> Combine:
    def combine(xp: Namespace, table: Array, rows: Array, updates: Array, ok: Array) -> None:
        for positions in distinct_rounds(xp, rows):
            picked = rows[positions]
            _set(xp, table, picked, function(xp, table[picked], updates[positions]), ok)

    return combine


def _divide(xp: Namespace, old: Array, by: Array) -> Array:
    return (old - xp.fmod(old, by)) // by if old.dtype.kind in "iu" else old / by  # integers round towards zero


def _scatter_divide(xp: Namespace, table: Array, rows: Array, updates: Array, ok: Array) -> None:
    if table.dtype.kind in "iu" and not updates.all():
        raise ValueError("updates must not contain 0")
    _in_rounds(_divide)(xp, table, rows, updates, ok)


def _scatter_rows(combine: Combine, xp: Namespace, ref: Array, indices: Array, updates: Array) -> None:
    if ref.ndim == 0:
        raise ValueError("The variable is a scalar, of shape [], so it has no rows to update")
    if updates.ndim and updates.shape != indices.shape + ref.shape[1:]:
        raise ValueError(
            "updates needs one row of the variable for each index, unless it is a scalar: "
            + _shapes_text(ref, indices, updates)
        )
    if indices.size:
        rows, ok = checked_rows(xp, indices, ref.shape[0])
        updates = xp.broadcast_to(updates, indices.shape + ref.shape[1:]).reshape(rows.shape + ref.shape[1:])
        combine(xp, ref, rows, updates, ok)


def _scatter_elements(combine: Combine, xp: Namespace, ref: Array, indices: Array, updates: Array) -> None:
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
    ok = ((indices >= 0) & (indices < xp.asarray(np.array(outer, np.int64)))).all()
    table = ref.reshape((math.prod(outer), *inner))  # a view, since a variable's array is contiguous
    combine(xp, table, xp.where(ok, rows, 0), updates.reshape(rows.shape + inner), ok)


def _shapes_text(ref: Array, indices: Array, updates: Array) -> str:
    arrays = {"updates": updates, "indices": indices, "params": ref}
    return ", ".join(f"{name}.shape {shape_text(array.shape)}" for name, array in arrays.items())


_AT_ONCE: dict[str, Combine] = {"Update": _set, "Add": _add, "Sub": _subtract}
_IN_ROUNDS: dict[str, Combine] = {
    "Mul": _in_rounds(lambda xp, old, new: old * new),
    "Div": _scatter_divide,
    "Min": _in_rounds(smaller),
    "Max": _in_rounds(larger),
}
for _name, _combine in _AT_ONCE.items():
    kernel(f"Scatter{_name}")(partial(_scatter_rows, _combine))
    kernel(f"ScatterNd{_name}")(partial(_scatter_elements, _combine))
for _name, _combine in _IN_ROUNDS.items():
    kernel(f"Scatter{_name}", opaque=True)(partial(_scatter_rows, _combine))
