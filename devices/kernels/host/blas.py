"""NumPy's BLAS and LAPACK, kept to the calling thread. Threads of our own share large matmuls and stacks.

BLAS's threads spin as they wait for each other, which takes many times longer on a busy machine. They also keep
denormals, and their number changes the rounding. Here the pieces of a matmul depend on its shape alone.
"""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np

from .workers import current, in_parallel

if TYPE_CHECKING:
    from threadpoolctl import LibController

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Work counts multiplications.
_NEVER_THREADED_WORK = 1 << 13  # OpenBLAS starts no threads below this, even for vectors
_SHARED_WORK = 1 << 23  # enough to pay for waking a thread
# What a thread must get of a stack to factor. NumPy keeps the GIL for most stacks of determinants.
_STACKED_WORK = {"cholesky": 1 << 21, "inv": 1 << 19, "solve": 1 << 19}
_STACKED_WORK |= dict.fromkeys(["eig", "eigh", "eigvalsh", "qr", "svd"], 1 << 17)
_WORK_PER_MATRIX = 1 << 9  # that takes as long as a call of LAPACK
_MAX_PIECES = 64
_MIN_EDGE = 64  # of a piece; each one packs its operands again

_lock = threading.RLock()  # re-entrant, for signal handlers and finalizers
_callers: set[object] = set()
_own_counts: list[tuple[LibController, int]] = []  # while there are callers: the threads that each BLAS had before


@cache
def _libraries() -> list[LibController]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def note_new_blas() -> None:
    """Let `single_threaded` find the BLAS of a package that has just been imported."""
    _libraries.cache_clear()


def single_threaded(
    function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Result:
    """Call `function` with BLAS kept to one thread. That setting is the whole process's, so it lasts no longer."""
    caller = object()
    try:
        with _lock:
            _callers.add(caller)
            if not _own_counts:
                _own_counts.extend([(library, library.num_threads) for library in _libraries()])
                for library, _ in _own_counts:
                    library.set_num_threads(1)
        return function(*args, **kwargs)
    finally:
        _callers.discard(caller)
        _restore_if_idle()


def _restore_if_idle() -> None:
    with _lock:
        while _own_counts and not _callers:
            library, count = _own_counts[-1]
            library.set_num_threads(count)
            _own_counts.pop()


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.RLock()
    _callers.clear()
    _restore_if_idle()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


class _Linalg:
    """`numpy.linalg` with each matrix on one thread, as in TensorFlow. The threads share a large stack."""

    def __getattr__(self, name: str) -> Any:
        found = getattr(np.linalg, name)
        if name in _STACKED_WORK:
            found = partial(_by_stacks, found, _STACKED_WORK[name])
        return found if isinstance(found, type) else partial(single_threaded, found)


linalg = _Linalg()


def _by_stacks(function: Callable[..., Any], least_work: int, a: np.ndarray, *arguments: Any, **options: Any) -> Any:
    """Call a function of `numpy.linalg`, whose array arguments are stacks of one shape."""
    stack = a.shape[:-2]
    work = a.size * min(a.shape[-2:]) + math.prod(stack) * _WORK_PER_MATRIX
    count = min(current.threads, max(stack, default=1), work // least_work)
    if count < 2:
        return function(a, *arguments, **options)
    axis = stack.index(max(stack))
    columns = [
        np.array_split(each, count, axis) if isinstance(each, np.ndarray) else [each] * count
        for each in (a, *arguments)
    ]
    parts: list[Any] = list(zip(*columns, strict=True))

    def call(index: int) -> None:
        parts[index] = function(*parts[index], **options)

    in_parallel([partial(call, index) for index in range(count)])
    if isinstance(parts[0], tuple):
        return tuple(np.concatenate(each, axis) for each in zip(*parts, strict=True))
    return np.concatenate(parts, axis)


def matmul(a: np.ndarray, b: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`np.matmul` of matrices, or of stacks of them."""
    m, k = a.shape[-2:]
    n = b.shape[-1]
    work = max(a.size * n, b.size * m)
    current.multiplications += work
    if work >= _SHARED_WORK and k == b.shape[-2]:
        return single_threaded(_in_pieces, a, b, out)
    return np.matmul(a, b, out) if m * k * n < _NEVER_THREADED_WORK else single_threaded(partial(np.matmul, a, b, out))


def _in_pieces(a: np.ndarray, b: np.ndarray, out: np.ndarray | None) -> np.ndarray:
    m, k = a.shape[-2:]
    n = b.shape[-1]
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if out is None:
        out = np.empty((*stack, m, n), np.result_type(a, b))
    # Their number grows with the root of the work, so that the pieces grow too.
    count = min(2 << int(math.log(max(out.size * k // _SHARED_WORK, 1), 4)), _MAX_PIECES)
    if not stack and max(m, n) < count * _MIN_EDGE and k >= count * max(m, n):
        terms = np.empty((count, m, n), out.dtype)
        depths = [slice(k * index // count, k * (index + 1) // count) for index in range(count)]
        in_parallel([partial(np.matmul, a[:, each], b[each], term) for each, term in zip(depths, terms, strict=True)])
        return terms.sum(axis=0, dtype=out.dtype, out=out)
    a = np.broadcast_to(a, (*stack, m, k))
    b = np.broadcast_to(b, (*stack, k, n))
    in_parallel(list(_pieces(a, b, out, count)))
    return out


def _pieces(a: np.ndarray, b: np.ndarray, out: np.ndarray, count: int) -> Iterator[Callable[[], object]]:
    """Halve the stack, or else the longer edge of the result, until there are `count` matmuls."""
    *stack, m, n = out.shape
    if count == 1 or (math.prod(stack) == 1 and max(m, n) < 2 * _MIN_EDGE):
        yield partial(np.matmul, a, b, out)
        return
    rows = len(stack)
    columns = len(stack) + 1
    axis = stack.index(max(stack)) if math.prod(stack) > 1 else rows if m >= n else columns
    middle = out.shape[axis] // 2
    for half in (slice(middle), slice(middle, None)):
        key = (*[slice(None)] * axis, half)
        yield from _pieces(a if axis == columns else a[key], b if axis == rows else b[key], out[key], count // 2)
