"""The `xp` of the CPU's interpreter: kernels/host/arrays.py, with C for large scatters and draws once that is ready."""

from __future__ import annotations

import ctypes
import math

import numpy as np

from ...codegen.trace import hash_slots
from ...kernels.host import arrays
from ...kernels.host.workers import current
from ...kernels.xp import MEMBERS
from . import table
from .fixed import FixedCode

CODE = FixedCode("runtime.c", "rows.c")
RANDOM_CODE = FixedCode("runtime.c", "philox.c")
_MIN_ELEMENTS = 2048  # with fewer, NumPy is done before the call has been set up
_MIN_SHARED_ELEMENTS = 1 << 20  # the threads spin after a job, which holds up those that share NumPy's work
_SECONDS_PER_ELEMENT = 5e-9  # in NumPy, nominal
_SECONDS_PER_DRAW = 8e-5  # likewise, beside its elements
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_ADDED = (*_FLOATS, np.dtype(np.int32), np.dtype(np.int64))
_LAUNCH = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)


def __getattr__(name: str) -> object:
    if name not in MEMBERS:
        raise AttributeError(f"xp has no {name!r}; kernels/xp.py lists its members.")
    return globals().setdefault(name, getattr(arrays, name))


def scatter_add(target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> None:
    """`xp.scatter_add`."""
    if (
        target.dtype in _ADDED
        and _fits(target, rows, updates)
        and _are_within(rows, target)
        and _is_ready(updates.size)
    ):
        current.scattered += updates.size
        _call("scatter_add", updates.size, _matrix(target), _indices(rows), _matrix(updates))
    else:
        arrays.scatter_add(target, rows, updates)


def scatter_distinct(target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> None:
    """`xp.scatter_distinct`."""
    if target.dtype in _ADDED and _fits(target, rows, updates) and _is_ready(updates.size):
        _call("scatter_distinct", updates.size, _matrix(target), _indices(rows), _matrix(updates))
    else:
        arrays.scatter_distinct(target, rows, updates)


def add_rows(
    target: np.ndarray, rows: np.ndarray, source: np.ndarray, picks: np.ndarray, weights: np.ndarray | None = None
) -> None:
    """`xp.add_rows`."""
    size = rows.size * math.prod(target.shape[1:])
    is_dense = target.flags.c_contiguous and source.flags.c_contiguous  # a copy of the source could cost too much
    if target.dtype in _FLOATS and is_dense and _is_ready(size):
        current.scattered += size
        operands = [_matrix(target), _indices(rows), _matrix(source)[None], _indices(picks)]
        if weights is None:
            _call("add_rows", size, *operands)
        else:
            _call("add_weighted_rows", size, *operands, weights)
    else:
        arrays.add_rows(target, rows, source, picks, weights)


def first_occurrences(ids: np.ndarray) -> np.ndarray:
    """`xp.first_occurrences`."""
    if not (ids.size <= np.iinfo(np.int32).max and _is_ready(ids.size)):
        return arrays.first_occurrences(ids)
    firsts = np.empty(ids.size, np.int64)
    _call("first_occurrences", ids.size, firsts, np.empty(hash_slots(ids.size), np.int32), _indices(ids))
    return firsts


def philox(blocks: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """`xp.philox`."""
    words = _drawn("philox", blocks.size, blocks.reshape(-1), seeds)
    return arrays.philox(blocks, seeds) if words is None else words.reshape(*blocks.shape, 4)


def philox_range(start: np.ndarray, count: int, seeds: np.ndarray) -> np.ndarray:
    """`xp.philox_range`."""
    words = _drawn("philox_range", count, start, seeds)
    return arrays.philox_range(start, count, seeds) if words is None else words


def _drawn(name: str, count: int, *operands: np.ndarray) -> np.ndarray | None:
    if count <= arrays.FEW_BLOCKS or not RANDOM_CODE.is_ready(_SECONDS_PER_DRAW + 4 * _SECONDS_PER_ELEMENT * count):
        return None
    words = np.empty((count, 4), np.uint32)
    _call(name, words.size, words, *(each.astype(np.uint64, copy=False) for each in operands), code=RANDOM_CODE)
    return words


def _is_ready(elements: int) -> bool:
    return elements >= _MIN_ELEMENTS and CODE.is_ready(_SECONDS_PER_ELEMENT * elements)


def _fits(target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> bool:
    """Whether a scatter is large, and needs no cast, no broadcast and no copy of its target."""
    return (
        np.size(updates) >= _MIN_ELEMENTS
        and (updates.dtype, updates.shape) == (target.dtype, (rows.size, *target.shape[1:]))
        and target.flags.c_contiguous
        and target.flags.aligned
        and target.flags.writeable
        and not np.may_share_memory(target, updates)
    )


def _are_within(rows: np.ndarray, target: np.ndarray) -> bool:
    return rows.min() >= 0 and rows.max() < len(target)


def _matrix(array: np.ndarray) -> np.ndarray:
    return array.reshape(len(array), -1)


def _indices(vector: np.ndarray) -> np.ndarray:
    return vector.astype(np.int64, copy=False)


def _call(name: str, elements: int, *operands: np.ndarray, code: FixedCode | None = None) -> None:
    """Launch a table of one library call. Operands are copied if they are not dense, so written ones must be."""
    runtime, library = (code or CODE).loaded
    dense = [each if each.flags.c_contiguous and each.flags.aligned else each.copy() for each in operands]
    arguments: list[int] = []
    for slot, array in enumerate(dense, table.FIRST_ARRAY):
        _, m, n = shape = (*array.shape, 1, 1)[: table.OPERAND_AXES]
        operand = table.Operand(slot, 0, array.itemsize, array.dtype.kind == "f", shape, (m * n, n, 1))
        arguments += table.words_of(operand)
    entry = table.Entry(ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0, len(arguments), arguments)
    is_long = elements >= _MIN_SHARED_ELEMENTS
    whole = table.Table(
        entry_count=1,
        arena_size=0,
        threads=current.threads if is_long else 1,
        is_long=is_long,
        timings=0,
        thread_search=0,
        entries=[entry],
    )
    words = np.array(table.words_of(whole), np.int64)
    if _LAUNCH(("launch", runtime))(words.ctypes.data, dense) != table.DONE:
        raise MemoryError("Out of memory when starting compiled code")
