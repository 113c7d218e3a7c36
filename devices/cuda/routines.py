"""Launches the kernels of routines.cu on the current stream. None allocates or waits, so all can be captured."""

from __future__ import annotations

import functools
from importlib import resources
from typing import Any

import cupy
import numpy as np

from ..cpu.arrays import PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS
from .strided import Strided, merged_axes

MAX_RANK = 8
_VIEW = np.dtype([("words", np.int64, 4 + 2 * MAX_RANK)])
_THREADS = 256
_MAX_BLOCKS = 1 << 16


@functools.cache
def kernel(name: str) -> Any:
    """One of the kernels. CuPy compiles it, caches it on disk, and loads it for each device."""
    constants = {
        "ROUNDS": PHILOX_ROUNDS,
        **{f"MULTIPLIER_{index}": f"{value}u" for index, value in enumerate(PHILOX_MULTIPLIERS)},
        **{f"KEY_STEP_{index}": f"{value}u" for index, value in enumerate(PHILOX_KEY_STEPS)},
    }
    macros = "".join(f"#define PHILOX_{macro} {value}\n" for macro, value in constants.items())
    return cupy.RawKernel(macros + (resources.files(__package__) / "routines.cu").read_text(), name)


def _argument(value: Strided | int) -> Any:
    if not isinstance(value, Strided):
        return np.int64(value)
    axes = merged_axes(value.shape, value.strides)[::-1]
    if len(axes) > MAX_RANK:
        raise NotImplementedError(f"On a GPU, this op takes up to {MAX_RANK} dimensions that are not contiguous.")
    unused = [0] * (MAX_RANK - len(axes))
    words = [value.address, ord(value.dtype.kind), value.dtype.itemsize, len(axes)]
    words += [length for length, _ in axes] + unused + [stride for _, (stride,) in axes] + unused
    return np.array(words, np.int64).view(_VIEW)


def _launch(name: str, blocks: int, threads: int, *arguments: Strided | int) -> None:
    if blocks:
        kernel(name)((min(blocks, _MAX_BLOCKS),), (threads,), tuple(map(_argument, arguments)))


def _launch_for_each(name: str, count: int, *arguments: Strided | int) -> None:
    _launch(name, -(-count // _THREADS), _THREADS, *arguments)


def _threads_for(count: int, most: int) -> int:
    return min(max(32, 1 << (count - 1).bit_length()), most)


def require(failure: int, check: int, ok: Strided, values: Strided) -> None:
    """Unless there is a failure already, record the first place where `ok` is false, with its item of `values`."""
    _launch("require", min(ok.size, 1), _threads_for(ok.size, 512), failure, check, ok, values, ok.size)


def philox(out: Strided, blocks: Strided, seeds: Strided) -> None:
    """`xp.philox`."""
    _launch_for_each("philox", blocks.size, out, blocks, seeds, blocks.size)


def take(out: Strided, source: Strided, indices: Strided, axis: int) -> None:
    """`xp.take`. An index that is out of range reads item 0; its check reports it."""
    if out.size:
        length, stride = source.shape[axis], source.strides[axis]
        if not length:
            raise IndexError("cannot take from an empty axis")
        inner = source.with_axes(range(axis + 1, len(source.shape))).size
        rest = source.without(axis)
        _launch_for_each("take", out.size, out, rest, length, stride, indices, indices.size, inner, out.size)


def scatter(failure: int, target: Strided, rows: Strided, updates: Strided, adds: bool, warps: int | None) -> None:
    """`xp.scatter_add` or `xp.scatter_set`, of updates that have the full shape; float16 cannot be added.

    With `warps`, that many go through the updates in order. Otherwise atomics add them in any order, if they can.
    """
    row, length = target.without(0), target.shape[0]
    arguments = (failure, row, length, target.strides[0], rows, updates, rows.size, row.size, adds)
    has_atomics = target.dtype.kind in "fiu" and target.dtype.itemsize >= 4
    if warps is None and (has_atomics or not adds):
        _launch_for_each("scatter", updates.size, *arguments)
    else:
        _launch("scatter_in_order", min(warps or _THREADS, length, updates.size), 32, *arguments)


def arg_best(out: Strided, source: Strided, axis: int, largest: bool) -> None:
    """`argmax` or `argmin`."""
    rows = source.with_axes([*(other for other in range(len(source.shape)) if other != axis), axis])
    length = source.shape[axis]
    _launch("arg_best", out.size, _threads_for(length // 4, _THREADS), out, rows, out.size, length, largest)
