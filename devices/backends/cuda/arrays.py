"""A GPU's `xp`: CuPy, plus the functions that kernels/host/arrays.py adds to NumPy."""

from __future__ import annotations

from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.typing import DTypeLike

from ...codegen.trace import hash_slots
from ...ir.program import Instruction
from ...kernels.host.arrays import moments
from ...kernels.xp import MEMBERS, Axes, Describe, Linalg, add_taken_rows
from . import library_calls
from .checks import Check
from .matmul import matmul
from .pipeline import scatter_scratch_words
from .strided import Strided
from .transfers import Transfers

_MAX_PENDING_CHECKS = 4096  # a long loop must not pile them up
_SIGN_BIT = np.uint64(1 << 63)

_erf = cupy.ElementwiseKernel("T x", "T y", "y = erf(x)", "gpugraph_erf")


def _compare_at(ufunc: cupy.ufunc, target: cupy.ndarray, rows: cupy.ndarray, updates: cupy.ndarray) -> None:
    if target.dtype != np.float64:
        ufunc.at(target, rows, updates)
        return
    # CuPy's atomics round a float64 to float32. These keys are integers that are in the same order as the floats.
    keys, others = (cupy.ascontiguousarray(each).view(np.uint64) for each in (target, updates))
    keys, others = (cupy.where(each >= _SIGN_BIT, ~each, each ^ _SIGN_BIT) for each in (keys, others))
    ufunc.at(keys, rows, others)
    target[...] = cupy.where(keys >= _SIGN_BIT, keys ^ _SIGN_BIT, ~keys).view(np.float64)


class _Linalg:
    """`cupy.linalg`, made to raise for a singular matrix as NumPy does."""

    LinAlgError = np.linalg.LinAlgError

    def __getattr__(self, name: str) -> Any:
        return cupyx.errstate(linalg="raise")(getattr(cupy.linalg, name))


class GpuArrays:
    """The namespace of one instruction, so that a check can name its node."""

    linalg: Linalg = _Linalg()
    as_strided = staticmethod(cupy.lib.stride_tricks.as_strided)
    moments = staticmethod(moments)
    add_rows = add_taken_rows

    def __init__(self, transfers: Transfers, tf32: bool, instruction: Instruction | None = None) -> None:
        self.transfers = transfers
        self._tf32 = tf32
        self._instruction = instruction

    def __getattr__(self, name: str) -> Any:
        if name not in MEMBERS:
            raise AttributeError(f"xp has no {name!r}; kernels/xp.py lists its members.")
        return getattr(cupy, name)

    def asarray(self, array: cupy.ndarray, dtype: DTypeLike | None = None) -> cupy.ndarray:
        if isinstance(array, cupy.ndarray):
            return cupy.asarray(array, dtype)
        return self.transfers.upload(np.asarray(array, dtype))

    def matmul(self, a: cupy.ndarray, b: cupy.ndarray) -> cupy.ndarray:
        return matmul(self.transfers.gpu, a, b, self._tf32)

    def require(self, ok: cupy.ndarray, values: cupy.ndarray, describe: Describe) -> None:
        assert self._instruction is not None
        checks = self.transfers.checks
        if len(checks.pending) >= _MAX_PENDING_CHECKS:
            self.transfers.confirm_checks()
        number = next(checks.numbers)
        values = cupy.broadcast_to(values, ok.shape)
        failure = checks.record.data.ptr
        checks.pending[number] = Check(self._instruction, ok.shape, values.dtype, describe)
        library_calls.require(failure, number, Strided.of(ok), Strided.of(values))

    def scatter_add(self, target: cupy.ndarray, rows: cupy.ndarray, updates: cupy.ndarray) -> None:
        self._scatter(target, rows, updates, adds=True)

    def scatter_set(self, target: cupy.ndarray, rows: cupy.ndarray, updates: cupy.ndarray) -> None:
        self._scatter(target, rows, updates, adds=False)

    def _scatter(self, target: cupy.ndarray, rows: cupy.ndarray, updates: cupy.ndarray, adds: bool) -> None:
        updates = self._dense_updates(target, rows, updates)
        target_view, rows_view, updates_view = map(Strided.of, (target, rows, updates))
        failure = self.transfers.checks.record.data.ptr
        scratch = cupy.empty(scatter_scratch_words(rows.size, updates.nbytes), np.uint64)
        library_calls.scatter(failure, target_view, rows_view, updates_view, scratch.data.ptr, adds)

    def scatter_distinct(self, target: cupy.ndarray, rows: cupy.ndarray, updates: cupy.ndarray) -> None:
        assert target.flags.c_contiguous, "only variables and new arrays are scattered into"
        updates = self._dense_updates(target, rows, updates)
        library_calls.scatter_distinct(self.transfers.checks.record.data.ptr, *map(Strided.of, (target, rows, updates)))

    def _dense_updates(self, target: cupy.ndarray, rows: cupy.ndarray, updates: cupy.ndarray) -> cupy.ndarray:
        updates = cupy.broadcast_to(self.asarray(updates, target.dtype), rows.shape + target.shape[1:])
        return updates if updates.flags.c_contiguous and not cupy.may_share_memory(target, updates) else updates.copy()

    def first_occurrences(self, ids: cupy.ndarray) -> cupy.ndarray:
        if ids.size > np.iinfo(np.int32).max:
            raise NotImplementedError("On a GPU, a sparse update takes fewer than 2^31 ids.")
        firsts = cupy.empty(ids.size, np.int64)
        slots = cupy.empty(hash_slots(ids.size), np.int32)
        library_calls.first_occurrences(*map(Strided.of, (firsts, slots, ids)))
        return firsts

    def scatter_max(self, target: cupy.ndarray, rows: cupy.ndarray, updates: cupy.ndarray) -> None:
        _compare_at(cupy.maximum, target, rows, updates)

    def scatter_min(self, target: cupy.ndarray, rows: cupy.ndarray, updates: cupy.ndarray) -> None:
        _compare_at(cupy.minimum, target, rows, updates)

    def flush(self, x: cupy.ndarray) -> cupy.ndarray:
        return x * 1

    # `cupy.nanmax` and `cupy.nanmin` would wait for the GPU, to warn of a row of NaN.
    def largest(self, x: cupy.ndarray, axis: Axes, keepdims: bool = False) -> cupy.ndarray:
        return cupy.fmax(x, -np.inf).max(axis, keepdims=keepdims)

    def smallest(self, x: cupy.ndarray, axis: Axes, keepdims: bool = False) -> cupy.ndarray:
        return cupy.fmin(x, np.inf).min(axis, keepdims=keepdims)

    def erf(self, x: cupy.ndarray) -> cupy.ndarray:
        return _erf(x.astype(np.promote_types(x.dtype, np.float32), copy=False)).astype(x.dtype, copy=False)

    def philox(self, blocks: cupy.ndarray, seeds: cupy.ndarray) -> cupy.ndarray:
        words = cupy.empty((*blocks.shape, 4), np.uint32)
        library_calls.philox(Strided.of(words), Strided.of(blocks), Strided.of(seeds))
        return words

    def philox_range(self, start: cupy.ndarray, count: int, seeds: cupy.ndarray) -> cupy.ndarray:
        return self.philox(start + cupy.arange(count, dtype=np.uint64), seeds)
