"""Launches the kernels of routines.cu on the current stream. None allocates or waits, so all can be captured."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from importlib import resources
from typing import Any

import cupy
import numpy as np

from ..cpu.arrays import PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS
from .strided import Strided

MAX_RANK = 8
_VIEW = np.dtype([("words", np.int64, 4 + 2 * MAX_RANK)])
_THREADS = 256
_MAX_BLOCKS = 1 << 16
_MAX_COPIES = 32  # in one launch
_COPIES = np.dtype([("words", np.int64, 3 * _MAX_COPIES)])


@functools.cache
def _kernel(name: str) -> Any:
    """One of the kernels. CuPy compiles it, caches it on disk, and loads it for each device."""
    constants = {
        "ROUNDS": PHILOX_ROUNDS,
        **{f"MULTIPLIER_{index}": f"{value}u" for index, value in enumerate(PHILOX_MULTIPLIERS)},
        **{f"KEY_STEP_{index}": f"{value}u" for index, value in enumerate(PHILOX_KEY_STEPS)},
    }
    macros = "".join(f"#define PHILOX_{macro} {value}\n" for macro, value in constants.items())
    macros += f"#define MAX_COPIES {_MAX_COPIES}\n"
    return cupy.RawKernel(macros + (resources.files(__package__) / "routines.cu").read_text(), name)


def load() -> None:
    """Load the kernels on the current device now, rather than at their first launch."""
    for name in ("require", "philox", "take", "scatter", "scatter_in_order"):
        _kernel(name).compile()


def _argument(value: Strided | int) -> Any:
    if not isinstance(value, Strided):
        return np.int64(value)
    axes = value.runs[::-1]
    if len(axes) > MAX_RANK:
        raise NotImplementedError(f"On a GPU, this op takes up to {MAX_RANK} dimensions that are not contiguous.")
    unused = [0] * (MAX_RANK - len(axes))
    words = [value.address, ord(value.dtype.kind), value.dtype.itemsize, len(axes)]
    words += [length for length, _ in axes] + unused + [stride for _, stride in axes] + unused
    return np.array(words, np.int64).view(_VIEW)


def _launch(name: str, blocks: int, threads: int, *arguments: Strided | int) -> None:
    if blocks:
        _kernel(name)((min(blocks, _MAX_BLOCKS),), (threads,), tuple(map(_argument, arguments)))


def _launch_for_each(name: str, count: int, *arguments: Strided | int) -> None:
    _launch(name, -(-count // _THREADS), _THREADS, *arguments)


def copy_all(copies: Sequence[tuple[int, int, int]]) -> None:
    """Make some copies within the device, each given as its target, source and bytes, in few launches."""
    for start in range(0, len(copies), _MAX_COPIES):
        batch = copies[start : start + _MAX_COPIES]
        words = np.zeros((_MAX_COPIES, 3), np.int64)
        words[: len(batch)] = batch
        blocks = -(-max(size for _, _, size in batch) // (16 * _THREADS))
        _kernel("copy_all")((blocks, len(batch)), (_THREADS,), (words.ravel().view(_COPIES),))


def require(failure: int, check: int, ok: Strided, values: Strided) -> None:
    """Unless there is a failure already, record the first place where `ok` is false, with its item of `values`."""
    _launch("require", min(ok.size, 1), min(ok.size, 512), failure, check, ok, values, ok.size)


def philox(out: Strided, blocks: Strided, seeds: Strided) -> None:
    """`xp.philox`."""
    _launch_for_each("philox", blocks.size, out, blocks, seeds, blocks.size)


def take(out: Strided, source: Strided, indices: Strided) -> None:
    """`xp.take` along the second of three dense axes. A bad index reads item 0; its check reports it."""
    _launch_for_each("take", out.size, out, source, indices, source.shape[1], *out.shape[1:], out.size)


def scatter(failure: int, target: Strided, rows: Strided, updates: Strided, adds: bool, warps: int | None) -> None:
    """`xp.scatter_add` or `xp.scatter_set`, of updates that have the full shape; float16 cannot be added.

    With `warps`, that many go through the updates in order. Otherwise atomics add them in any order, if they can.
    """
    row, length = target._replace(shape=target.shape[1:], strides=target.strides[1:]), target.shape[0]
    arguments = (failure, row, length, target.strides[0], rows, updates, rows.size, row.size, adds)
    has_atomics = target.dtype.kind in "fiu" and target.dtype.itemsize >= 4
    if warps is None and (has_atomics or not adds):
        _launch_for_each("scatter", updates.size, *arguments)
    else:
        _launch("scatter_in_order", min(warps or _THREADS, length, updates.size), 32, *arguments)
