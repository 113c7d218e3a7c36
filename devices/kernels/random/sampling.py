"""Random numbers, from the same Philox streams as TensorFlow's CPU kernels."""

from __future__ import annotations

import math
import operator
import os
import threading
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from ...ir.dtypes import is_bfloat16
from ...support.sizes import bound
from ..host.twins import twinned
from ..host.workers import in_parallel
from ..registry import kernel, shape_text
from ..xp import Array, Either, Namespace

BLOCKS_PER_ELEMENT = 256  # how far a run moves the stream on, whatever it reads
_TRUNCATION = 2.0
_PIECE = 1 << 17  # elements, which fill whole blocks
_MAX_COUNTED_SAMPLES = 4  # of a row of logits; with more, bisection takes less than a pass for each


class _Reservations(threading.local):
    # Reserves in place of this thread's random ops, for threads that must draw in a set order.
    delegate: Callable[[RandomState, int], Array] | None = None


reservations = _Reservations()


class RandomState:
    """A node's state in one Session: two seeds for when it was given none, and its next block number."""

    lock = threading.RLock()  # runs that write no variable overlap

    def __init__(self, xp: Namespace) -> None:
        self.words = xp.asarray(np.frombuffer(os.urandom(16) + bytes(8), np.uint64).copy())

    def reserve(self, blocks: int) -> Array:
        """The first of some block numbers that no other run gets."""
        return delegate(self, blocks) if (delegate := reservations.delegate) else self.advance(blocks)

    def ahead(self, blocks: int) -> Array:
        """The block number that the stream will have after some more blocks."""
        return self.words[2:] + blocks

    def advance(self, blocks: int) -> Array:
        """Move the stream on, and give its block number before that."""
        with self.lock:
            first = self.words[2:].copy()
            if isinstance(first, np.ndarray):  # a ufunc would take a fifth of a small run
                self.words[2] = (first.item() + blocks) % 2**64
            else:
                self.words[2:] += blocks
        return first


class Blocks:
    """A Philox stream from the block number `start` on. `seeds` are the key and the high half of the counter."""

    def __init__(self, xp: Namespace, seeds: Array, start: Array) -> None:
        self.xp = xp
        self._seeds = seeds
        self._start = start

    @property
    def position(self) -> tuple[Array, Array]:
        """The seeds and the start, for a twin that draws its own words."""
        return self._seeds, self._start

    def blocks(self, offsets: Array) -> Array:
        """The four words at each offset from the start."""
        return self.xp.philox(self._start + offsets, self._seeds)

    def after(self, blocks: int) -> Blocks:
        """The rest of the stream."""
        return Blocks(self.xp, self._seeds, self._start + blocks)

    def words(self, count: int) -> Array:
        """The first blocks, enough for `count` words."""
        return self.xp.philox_range(self._start, -(-count // 4), self._seeds)


class Stream(Blocks):
    """The blocks that one run of a random op reserves for itself."""

    def __init__(self, xp: Namespace, state: RandomState, seed: int, seed2: int, reserved: int) -> None:
        given = np.array([seed, seed2], np.int64).view(np.uint64)
        super().__init__(xp, xp.asarray(given) if seed or seed2 else state.words[:2], state.reserve(reserved))

    @property
    def origin(self) -> Array:
        """The key, and the high and low halves of the first block's counter."""
        return self.xp.concatenate([self._seeds, self._start])


Fill = Callable[[Blocks, np.ndarray, np.dtype], Array]  # makes an array of a shape and a dtype


def uniforms(words: Either, dtype: np.dtype) -> Either:
    """Values in [0, 1) from blocks of words, four to a block, or two if they are float64."""
    if dtype == np.float64:
        return ((words[:, 0::2] & 0xFFFFF).astype(dtype) * 2.0**32 + words[:, 1::2].astype(dtype)) * 2.0**-52
    if is_bfloat16(dtype):
        return ((words & 0x7F).astype(np.float32) * 2.0**-7).astype(dtype)
    bits = np.finfo(dtype).nmant
    return (words & (1 << bits) - 1).astype(dtype) * 2.0**-bits


def polar(xp: Namespace, pairs: Array) -> tuple[Array, Array]:
    """The radius and the angle of a normal point in the plane, for each pair of uniform values."""
    radius = xp.sqrt(-2.0 * xp.log(xp.maximum(pairs[:, 0], 1e-7)))
    return radius, (pairs[:, 1].astype(np.float64) * math.tau).astype(pairs.dtype)


def normals(xp: Namespace, words: Array, dtype: np.dtype) -> Array:
    """Box and Muller's transform of each pair of uniform values."""
    working = np.dtype(np.float64 if dtype == np.float64 else np.float32)
    values = uniforms(words, working)
    radius, angle = polar(xp, values.reshape(-1, 2))
    return xp.stack([xp.sin(angle) * radius, xp.cos(angle) * radius], axis=1).reshape(values.shape)


def element_count(shape: np.ndarray) -> int:
    if shape.ndim != 1 or (shape < 0).any():
        raise ValueError(f"shape must be a vector of sizes that are not negative, got {shape.tolist()}")
    return math.prod(shape.tolist())


def _first_words(stream: Blocks, shape: np.ndarray, dtype: np.dtype) -> Array:
    return stream.words(element_count(shape) * (2 if dtype.itemsize == 8 else 1))


def _shaped(values: Array, shape: np.ndarray) -> Array:
    return values.reshape(-1)[: element_count(shape)].reshape(tuple(shape.tolist()))


def uniform_values(stream: Blocks, shape: np.ndarray, dtype: np.dtype) -> Array:
    return _shaped(uniforms(_first_words(stream, shape, dtype), dtype), shape)


def normal_values(stream: Blocks, shape: np.ndarray, dtype: np.dtype) -> Array:
    return _shaped(normals(stream.xp, _first_words(stream, shape, dtype), dtype), shape).astype(dtype)


def unsigned_values(stream: Blocks, shape: np.ndarray, dtype: np.dtype) -> Array:
    """Unsigned integers as wide as `dtype`, with every bit random."""
    words = _first_words(stream, shape, dtype)
    if dtype.itemsize == 8:
        words = words[:, 0::2].astype(np.uint64) | (words[:, 1::2].astype(np.uint64) << 32)
    return _shaped(words, shape)


def integer_values(stream: Blocks, shape: np.ndarray, minval: np.ndarray, maxval: np.ndarray) -> Array:
    if minval.ndim or maxval.ndim:
        raise ValueError(f"minval and maxval must be 0-D, got {shape_text(minval.shape)}, {shape_text(maxval.shape)}")
    low = int(minval)
    high = int(maxval)
    count = element_count(shape)
    if low >= high and count:
        raise ValueError(f"Need minval < maxval, got {low} >= {high}")
    words = unsigned_values(stream, np.array([count]), minval.dtype)
    return _shaped((words % max(high - low, 1)).astype(minval.dtype) + low, shape)


def truncated_values(stream: Blocks, shape: np.ndarray, dtype: np.dtype) -> Array:
    xp = stream.xp
    width = 2 if dtype == np.float64 else 4
    # Each group of outputs has its own stretch of the stream, and reads on there until it is full.
    offsets = xp.arange(-(-element_count(shape) // width), dtype=np.uint64) * (width * BLOCKS_PER_ELEMENT // 4)
    groups = normals(xp, stream.blocks(offsets), dtype)
    short = xp.flatnonzero(reduce(operator.or_, (abs(groups) >= _TRUNCATION).T))  # quicker than `any` on short rows
    draws = xp.take(groups, short, axis=0)
    while short.size:
        draws = xp.concatenate([draws, normals(xp, stream.blocks(offsets[short] + draws.shape[1] // width), dtype)], 1)
        inside = abs(draws) < _TRUNCATION
        kept = inside.cumsum(axis=1)
        full = kept[:, -1] >= width
        groups[short[full]] = draws[inside & (kept <= width) & full[:, None]].reshape(-1, width)
        short = short[~full]
        draws = draws[~full]
    return _shaped(groups, shape).astype(dtype, copy=False)


def _in_pieces(fill: Fill, stream: Blocks, shape: np.ndarray, dtype: np.dtype) -> Array:
    """`fill`, whose temporaries take five times the memory of its result, on a part of the elements at a time."""
    count = element_count(shape)
    words_per_element = BLOCKS_PER_ELEMENT if fill is truncated_values else 2 if dtype.itemsize == 8 else 1
    values = stream.xp.empty(count, dtype)

    def fill_piece(start: int) -> None:
        size = np.array([min(_PIECE, count - start)])
        values[start : start + _PIECE] = fill(stream.after(start * words_per_element // 4), size, dtype)

    in_parallel([partial(fill_piece, start) for start in range(0, count, _PIECE)])
    return _shaped(values, shape)


def _filling(fill: Fill) -> Callable[..., Array]:
    def draw(xp: Namespace, shape: np.ndarray, *, dtype: np.dtype, state: RandomState, seed: int, seed2: int) -> Array:
        count = element_count(shape)
        stream = Stream(xp, state, seed, seed2, count * BLOCKS_PER_ELEMENT)
        if isinstance(state.words, np.ndarray) and count > _PIECE:  # the host's interpreter
            return _in_pieces(fill, stream, shape, dtype)
        return fill(stream, shape, dtype)

    return draw


random_uniform = kernel("RandomUniform", host_inputs=("shape",), state=RandomState)(_filling(uniform_values))
kernel("RandomStandardNormal", host_inputs=("shape",), state=RandomState)(_filling(normal_values))
kernel("TruncatedNormal", host_inputs=("shape",), state=RandomState)(_filling(truncated_values))


@kernel("RandomUniformInt", host_inputs=("shape", "minval", "maxval"), state=RandomState)
def random_uniform_int(
    xp: Namespace,
    shape: np.ndarray,
    minval: np.ndarray,
    maxval: np.ndarray,
    *,
    state: RandomState,
    seed: int,
    seed2: int,
) -> Array:
    stream = Stream(xp, state, seed, seed2, element_count(shape) * BLOCKS_PER_ELEMENT)
    return integer_values(stream, shape, minval, maxval)


@kernel("RandomShuffle", state=RandomState)
def random_shuffle(xp: Namespace, value: Array, *, state: RandomState, seed: int, seed2: int) -> Array:
    if value.size <= 1 or len(value) == 1:
        return value.copy()
    swaps = len(value) - 1
    words = Stream(xp, state, seed, seed2, -(-swaps // 4)).words(swaps).reshape(-1)[:swaps]
    order = shuffled_order(words if isinstance(words, np.ndarray) else np.array(words.tolist()))
    return xp.take(value, xp.asarray(order), axis=0)


@twinned
def shuffled_order(words: np.ndarray) -> np.ndarray:
    """Fisher and Yates's shuffle, with a random word for each place but the last."""
    order = list(range(len(words) + 1))
    places = np.arange(len(words))
    for index, other in enumerate((places + words % (len(order) - places)).tolist()):
        order[index], order[other] = order[other], order[index]
    return np.array(order)


@kernel("Multinomial", host_inputs=("num_samples",), state=RandomState, passes=20)
def multinomial(
    xp: Namespace,
    logits: Array,
    num_samples: np.ndarray,
    *,
    output_dtype: np.dtype,
    state: RandomState,
    seed: int,
    seed2: int,
) -> Array:
    samples = sample_count(logits, num_samples)
    reserved = logits.shape[0] * -(-samples // 4) * 4 * 2 * BLOCKS_PER_ELEMENT
    return class_values(Stream(xp, state, seed, seed2, reserved), logits, samples).astype(output_dtype)


def sample_count(logits: Array, num_samples: np.ndarray) -> int:
    """`num_samples`, once both inputs of a multinomial op have been checked."""
    if logits.ndim != 2 or not logits.shape[1]:
        raise ValueError(f"logits should be a matrix with at least one class, got shape {shape_text(logits.shape)}")
    if num_samples.ndim or num_samples < 0:
        raise ValueError(f"num_samples should be a nonnegative scalar, got {num_samples}")
    return int(num_samples)


def class_values(stream: Blocks, logits: Array, samples: int) -> Array:
    """Some classes for each row of logits, by inverting its cumulative distribution."""
    xp = stream.xp
    rows = logits.shape[0]
    words = stream.words(2 * rows * samples)
    chances = _shaped(uniforms(words, np.dtype(np.float64)), np.array([rows, samples]))
    finite = xp.where(xp.isfinite(logits), logits.astype(np.float64), -math.inf)
    largest = xp.maximum(finite.max(axis=1, keepdims=True), np.finfo(np.float64).min)
    totals = xp.cumsum(xp.exp(finite - largest), 1, np.float64)
    return _count_at_most(xp, totals, chances * totals[:, -1:])


def _count_at_most(xp: Namespace, ascending: Array, bounds: Array) -> Array:
    """How many elements of each sorted row are at most each of that row's bounds."""
    rows, width = ascending.shape
    if bounds.shape[1] <= _MAX_COUNTED_SAMPLES:
        return (ascending[:, None] <= bounds[:, :, None]).sum(axis=2)
    row_starts = xp.arange(rows)[:, None] * width
    counts = xp.zeros(bounds.shape, np.int64)
    for bit in reversed(range(bound(width).bit_length())):
        tried = xp.minimum(counts + (1 << bit), width)
        counts = xp.where(xp.take(ascending.reshape(-1), row_starts + tried - 1, axis=0) <= bounds, tried, counts)
    return counts
