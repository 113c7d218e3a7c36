"""Launches the kernels of library_calls.cu on the current stream. None allocates or waits, so all can be captured."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from importlib import resources

import cupy
import numpy as np

from ...kernels.host.arrays import PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS
from .pipeline import SCAN_STRETCH, SCATTER_PIECE, SCATTER_WORDS_PER_PICK
from .strided import Strided

MAX_RANK = 8
_THREADS = 256
_MAX_BLOCKS = 1 << 16
_MAX_COPIES = 32  # in one launch
_CHECKED_BY_A_THREAD = 16
_MAX_CHECKED_BY_A_BLOCK = 1 << 14  # beyond this, the whole GPU is worth a second launch
_MERGE_WAYS = 4
_LONG_RUN = 32  # from twice as many updates of one row at the latest, a block takes over from a thread
_BAND = 8  # the columns that such a block adds

_MACROS = {
    "THREADS": _THREADS,
    "MAX_COPIES": _MAX_COPIES,
    "MERGE_WAYS": _MERGE_WAYS,
    "LONG_RUN": _LONG_RUN,
    "BAND": _BAND,
    "PIECE": SCATTER_PIECE,
    "STRETCH": SCAN_STRETCH,
    "PHILOX_ROUNDS": PHILOX_ROUNDS,
    **{f"PHILOX_MULTIPLIER_{index}": f"{value}u" for index, value in enumerate(PHILOX_MULTIPLIERS)},
    **{f"PHILOX_KEY_STEP_{index}": f"{value}u" for index, value in enumerate(PHILOX_KEY_STEPS)},
}
_SCAN_KERNELS = ("scan_stretches", "add_earlier_totals")
_SCATTER_KERNELS = (
    *("sort_tiles", "merge_ranges", "scatter_last", "add_short_runs", "add_pieces", "add_long_runs"),
    *("scatter_distinct", "clear_slots", "claim_slots", "read_slots"),
)

# A kernel's argument: a View, a 64-bit number or address, or a struct of these.
_Argument = Strided | int | list["_Argument"]


@functools.cache
def _kernel(name: str) -> cupy.RawKernel:
    """One of the kernels. CuPy compiles it, caches it on disk, and loads it for each device."""
    macros = "".join(f"#define {macro} {value}\n" for macro, value in _MACROS.items())
    return cupy.RawKernel(macros + (resources.files(__package__) / "library_calls.cu").read_text(), name)


def load() -> None:
    """Load the kernels on the current device now, rather than at their first launch."""
    for name in ("require", "find_failure", "record_failure", "philox", "take", *_SCAN_KERNELS, *_SCATTER_KERNELS):
        _kernel(name).compile()


def _words(value: _Argument) -> list[int]:
    if isinstance(value, list):
        return [word for member in value for word in _words(member)]
    if not isinstance(value, Strided):
        return [value]
    axes = value.runs[::-1]
    if len(axes) > MAX_RANK:
        raise NotImplementedError(f"On a GPU, this op takes up to {MAX_RANK} dimensions that are not contiguous.")
    unused = [0] * (MAX_RANK - len(axes))
    words = [value.address, ord(value.dtype.kind), value.dtype.itemsize, len(axes)]
    return words + [length for length, _ in axes] + unused + [stride for _, stride in axes] + unused


def _struct(words: np.ndarray) -> np.ndarray:
    """What CuPy passes by value."""
    return words.ravel().view([("words", np.int64, words.size)])


def _launch(name: str, blocks: int, threads: int, *arguments: _Argument) -> None:
    if blocks:
        packed = tuple(
            _struct(np.array(_words(each), np.int64)) if isinstance(each, Strided | list) else np.int64(each)
            for each in arguments
        )
        _kernel(name)((min(blocks, _MAX_BLOCKS),), (threads,), packed)


def _launch_for_each(name: str, count: int, *arguments: _Argument) -> None:
    _launch(name, -(-count // _THREADS), _THREADS, *arguments)


def copy_all(copies: Sequence[tuple[int, int, int]]) -> None:
    """Make some copies within the device, each given as its target, source and bytes, in few launches."""
    for start in range(0, len(copies), _MAX_COPIES):
        batch = copies[start : start + _MAX_COPIES]
        words = np.zeros((_MAX_COPIES, 3), np.int64)
        words[: len(batch)] = batch
        blocks = -(-max(size for _, _, size in batch) // (16 * _THREADS))
        _kernel("copy_all")((blocks, len(batch)), (_THREADS,), (_struct(words),))


def require(failure: int, check: int, ok: Strided, values: Strided) -> None:
    """Unless there is a failure already, record the first place where `ok` is false, with its element of `values`."""
    if ok.size <= _MAX_CHECKED_BY_A_BLOCK:
        _launch("require", min(ok.size, 1), min(ok.size, 512), failure, check, ok, values, ok.size)
    else:
        _launch_for_each("find_failure", ok.size // _CHECKED_BY_A_THREAD, failure, ok, ok.size)
        _launch("record_failure", 1, 1, failure, check, values, ok.size)


def philox(out: Strided, blocks: Strided, seeds: Strided) -> None:
    """`xp.philox`."""
    _launch_for_each("philox", blocks.size, out, blocks, seeds, blocks.size)


def take(out: Strided, source: Strided, indices: Strided) -> None:
    """`xp.take` along the second of three dense axes. A bad index reads element 0; its check reports it."""
    _launch_for_each("take", out.size, out, source, indices, source.shape[1], *out.shape[1:], out.size)


def cumsum(out: Strided, source: Strided, scratch: int) -> None:
    """`xp.cumsum` along the second of three dense axes, in a fixed order. `out` may be `source`."""
    outer, length, inner = out.shape
    stretches = -(-length // SCAN_STRETCH)
    size = out.dtype.itemsize
    totals = Strided(scratch, out.dtype, (outer, stretches, inner), (stretches * inner * size, inner * size, size))
    task: _Argument = [out, totals, length, inner, stretches]
    _launch_for_each("scan_stretches", totals.size, task, source.address, totals.size)
    if stretches > 1:
        cumsum(totals, totals, scratch + totals.size * size)
        _launch_for_each("add_earlier_totals", out.size, task, out.size)


def scatter(failure: int, target: Strided, rows: Strided, updates: Strided, scratch: int, adds: bool) -> None:
    """`xp.scatter_add` or `xp.scatter_set`, in a fixed order, of dense updates that have the full shape."""
    if not (updates.size and target.size):
        return
    if target.dtype.kind == "c":
        target = target.parts()
        updates = updates.parts()
    first_row = target._replace(shape=target.shape[1:], strides=target.strides[1:])
    length = target.shape[0]
    keys = _sorted_keys(rows, length, scratch)
    piece_sums = scratch + 8 * SCATTER_WORDS_PER_PICK * rows.size
    task: _Argument = [failure, keys, first_row, length, target.strides[0], first_row.size, updates, piece_sums]
    _launch_for_each("add_short_runs" if adds else "scatter_last", updates.size, task)
    if adds:
        bands = -(-first_row.size // _BAND)
        _launch("add_pieces", rows.size // SCATTER_PIECE * bands, _THREADS, task)
        _launch("add_long_runs", (rows.size - 1) // _LONG_RUN * bands, _THREADS, task)


def scatter_distinct(failure: int, target: Strided, rows: Strided, updates: Strided) -> None:
    """`xp.scatter_distinct`, into a dense target, of dense updates that have the full shape."""
    sizes = target.shape[0], math.prod(target.shape[1:]), updates.size
    _launch_for_each("scatter_distinct", updates.size, failure, target, rows, updates, *sizes)


def first_occurrences(out: Strided, slots: Strided, ids: Strided) -> None:
    """`xp.first_occurrences`, by way of a hash table."""
    _launch_for_each("clear_slots", slots.size, slots.address, slots.size)
    _launch_for_each("claim_slots", ids.size, out.address, slots.address, slots.size.bit_length() - 1, ids, ids.size)
    _launch_for_each("read_slots", ids.size, out.address, slots.address, ids.size)


def _sorted_keys(rows: Strided, length: int, scratch: int) -> _Argument:
    """library_calls.cu's Keys, by a merge sort between two arrays at the start of the scratch memory."""
    count = rows.size
    shift = (rows.size - 1).bit_length()
    if length.bit_length() + shift > 64:
        raise NotImplementedError("On a GPU, a scatter's rows times its picks must be below 2^63.")
    keys = scratch
    spare = scratch + 8 * count
    size = _THREADS
    _launch_for_each("sort_tiles", count, keys, count, shift, rows, length)
    while size < count:
        _launch_for_each("merge_ranges", count, spare, keys, count, size)
        keys, spare = spare, keys
        size *= _MERGE_WAYS
    return [keys, count, shift]
