"""The CPU's `xp`: NumPy's part of kernels/xp.py, and the functions that every namespace adds to it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ..xp import MEMBERS, Axes, Describe, Either, Shape
from .blas import linalg as linalg
from .blas import matmul as matmul
from .twins import twinned
from .workers import current

PHILOX_ROUNDS = 10
PHILOX_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
PHILOX_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
FEW_BLOCKS = 4  # so many are quickest in Python's own integers
_LOW = 0xFFFFFFFF
_BLOCKS_IN_CACHE = 8192
_TERMS_IN_CACHE = 1 << 15
_MIN_BLENDED = 8192
_SAMPLED = 128  # elements of a condition
# A minimax fit to atanh(erf x) / x up to 4, in powers of x squared. From there on, erf rounds to 1.
_ERF_SLOPE = (1.12837927, 0.102769052, -1.91817109e-4, -6.19802256e-4, 8.76464537e-5, -5.67045256e-6, 1.41999346e-7)

_Words = TypeVar("_Words", int, np.ndarray)

as_strided = np.lib.stride_tricks.as_strided


def __getattr__(name: str) -> object:
    if name not in MEMBERS:
        raise AttributeError(f"xp has no {name!r}; kernels/xp.py lists its members.")
    return globals().setdefault(name, getattr(np, name))


def require(ok: np.ndarray, values: np.ndarray, describe: Describe) -> None:
    """Fail the run with `describe(position, value)` for the first element of `values` at which `ok` is false.

    A GPU may report this at the end of the run, so what follows must not crash on the bad values. The scatters that
    add or set then do nothing.
    """
    if not ok.all():
        position = tuple(map(int, np.unravel_index(np.argmin(ok), ok.shape)))
        raise ValueError(describe(position, values[position].item()))


def scatter_add(target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> None:
    """`target[rows] += updates` in place, for a vector of rows that may repeat."""
    current.scattered += rows.size * math.prod(target.shape[1:])
    combine_rows(np.add, target, rows, updates)


def add_rows(
    target: np.ndarray, rows: np.ndarray, source: np.ndarray, picks: np.ndarray, weights: np.ndarray | None = None
) -> None:
    """`scatter_add` of `source[picks]`, each row perhaps times a weight, all of one dtype. The indices are in range."""
    step = max(_TERMS_IN_CACHE // max(math.prod(target.shape[1:]), 1), 1)
    for start in range(0, rows.size, step):
        part = slice(start, start + step)
        terms = source[picks[part]]
        scatter_add(target, rows[part], terms if weights is None else (weights[part] * terms.T).T)


def scatter_set(target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> None:
    """`target[rows] = updates` in place, for a vector of rows. Of a row's updates, the last one stays."""
    target[rows] = updates


def scatter_distinct(target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> None:
    """As `scatter_set`, for rows that do not repeat. Those that are negative are left out."""
    is_kept = rows >= 0
    if is_kept.all():
        target[rows] = updates
    else:
        target[rows[is_kept]] = updates[is_kept]


def scatter_max(target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> None:
    """Raise `target[rows]` to `updates` in place, for a vector of rows that may repeat. Neither holds a NaN."""
    combine_rows(np.maximum, target, rows, updates)


def scatter_min(target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> None:
    """Lower them, in the manner of `scatter_max`."""
    combine_rows(np.minimum, target, rows, updates)


@twinned
def combine_rows(ufunc: np.ufunc, target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> None:
    """`ufunc.at`, for a vector of rows. The updates of a maximum or minimum hold no NaN."""
    width = math.prod(target.shape[1:])
    if target.ndim == 1 or not target.flags.c_contiguous:
        ufunc.at(target, rows, updates)
        return
    # NumPy's quick path is for vectors only.
    elements = rows.astype(np.intp)[:, None] * width + np.arange(width)
    ufunc.at(
        target.reshape(-1), elements.reshape(-1), np.broadcast_to(updates, rows.shape + target.shape[1:]).reshape(-1)
    )


def first_occurrences(ids: np.ndarray) -> np.ndarray:
    """For each of a vector of integers, the first position that holds it, as int64."""
    firsts = np.empty(ids.size, np.int64)
    if ids.size:
        order = ids.argsort()  # much quicker than a stable sort
        ordered = ids[order]
        is_new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
        firsts[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[is_new.cumsum() - 1]
    return firsts


def where(condition: np.ndarray, a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    """NumPy's. That branches on each element, so floats are blended by their bits if the condition often changes."""
    if getattr(condition, "size", 0) < _MIN_BLENDED or not _blending_pays(condition, a, b):
        return np.where(condition, a, b)
    dtype = np.result_type(a, b)
    first, second = (np.asarray(each, dtype).view(f"i{dtype.itemsize}") for each in (a, b))
    return ((first ^ second) * condition ^ second).view(dtype)


def _blending_pays(condition: np.ndarray, *choices: np.ndarray | float) -> bool:
    kinds = {np.asarray(each).dtype.kind for each in choices}
    if condition.dtype != bool or kinds not in ({"f"}, {"f", "i"}):
        return False
    sample = condition.flat[:_SAMPLED]
    return bool(np.count_nonzero(sample[1:] != sample[:-1]) >= _SAMPLED // 8)


def flush(x: np.ndarray) -> np.ndarray:
    """Floats with each denormal as a zero of its sign, for results that no arithmetic has touched."""
    return x * 1


def largest(x: np.ndarray, axis: Axes, keepdims: bool = False) -> np.ndarray:
    """The maximum of the floats that are not NaN, or -inf if there is none."""
    return np.fmax.reduce(x, axis, keepdims=keepdims, initial=-math.inf)  # type: ignore[call-overload]


def smallest(x: np.ndarray, axis: Axes, keepdims: bool = False) -> np.ndarray:
    """The minimum, in the manner of `largest`."""
    return np.fmin.reduce(x, axis, keepdims=keepdims, initial=math.inf)  # type: ignore[call-overload]


def erf(x: np.ndarray) -> np.ndarray:
    """The error function, which NumPy lacks. Below float64 it is within 5 units in float32's last place."""
    flat = x.reshape(-1)
    if x.dtype == np.float64:
        return np.fromiter(map(math.erf, flat.tolist()), x.dtype, x.size).reshape(x.shape)
    result = np.empty(x.size, x.dtype)
    for start in range(0, x.size, _TERMS_IN_CACHE):
        part = slice(start, start + _TERMS_IN_CACHE)
        near = flat[part].astype(np.float32).clip(-5, 5)
        result[part] = np.tanh(near * polynomial(near * near, _ERF_SLOPE))
    return result.reshape(x.shape)


def polynomial(x: Either, coefficients: Sequence[float]) -> Either:
    """By Horner's rule, from two coefficients or more, the constant first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def moments(x: Either, axes: Shape) -> tuple[Either, Either]:
    """The mean and the variance of floats over some axes, the first of which is axis 0."""

    def average(terms: Either) -> Either:
        # Two short sums lose less to rounding than one long one.
        totals = terms.sum(axis=axes[1:], keepdims=True).sum(axis=0, keepdims=True)
        return totals / math.prod(x.shape[axis] for axis in axes)

    mean = average(x)
    return mean, average((x - mean) ** 2)


def power(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """NumPy's, but a square or a cube is a product, as in compiled code: NumPy is very slow on negative bases."""
    if np.ndim(y) == 0 and y in (2, 3) and np.result_type(x, y) == np.result_type(x) != np.float16:
        return x * x if y == 2 else x * x * x
    return np.power(x, y)


def philox(blocks: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The four uint32 words of Philox4x32-10 for each uint64 block number, along a new last axis.

    See Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3" (2011).
    `seeds` is two uint64: the key, and the high half of the counter.
    """
    flat = blocks.reshape(-1)
    if flat.size <= FEW_BLOCKS:
        few = [_philox_words(block, *seeds.tolist()) for block in flat.tolist()]
        return np.array(few, np.uint32).reshape(*blocks.shape, 4)
    words = np.empty((blocks.size, 4), np.uint32)
    for start in range(0, flat.size, _BLOCKS_IN_CACHE):
        part = slice(start, start + _BLOCKS_IN_CACHE)
        words[part].T[...] = _philox_words(flat[part], *map(int, seeds))
    return words.reshape(*blocks.shape, 4)


def philox_range(start: np.ndarray, count: int, seeds: np.ndarray) -> np.ndarray:
    """The words of some consecutive blocks. `start` has one element."""
    return philox(start + np.arange(count, dtype=np.uint64), seeds)


def _philox_words(flat: _Words, key: int, stream: int) -> tuple[_Words, ...]:
    k0 = key & _LOW
    k1 = key >> 32
    c0 = flat & _LOW
    c1 = flat >> 32
    c2 = flat * 0 + (stream & _LOW)
    c3 = flat * 0 + (stream >> 32)
    for _ in range(PHILOX_ROUNDS):
        p = c0 * PHILOX_MULTIPLIERS[0]
        q = c2 * PHILOX_MULTIPLIERS[1]
        c0 = (q >> 32) ^ c1 ^ k0
        c1 = q & _LOW
        c2 = (p >> 32) ^ c3 ^ k1
        c3 = p & _LOW
        k0 = (k0 + PHILOX_KEY_STEPS[0]) & _LOW
        k1 = (k1 + PHILOX_KEY_STEPS[1]) & _LOW
    return c0, c1, c2, c3
