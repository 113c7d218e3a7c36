"""Random numbers whose stream is an input: a seed for the stateless ops, a variable for those of a generator."""

from __future__ import annotations

import os

import numpy as np

from ..random import sampling
from ..random.sampling import BLOCKS_PER_ELEMENT, Blocks, Fill, element_count
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

_MIXING_KEY = 0x02461E29_3EC8F720  # with which TF scrambles a stateless op's seed
_PHILOX = 1
_WORD = 2**64


def _seeded(xp: Namespace, seed: Array) -> Blocks:
    if seed.shape != (2,):
        raise ValueError(f"seed must have shape [2], not {shape_text(seed.shape)}")
    counter = seed.astype(np.int64).astype(np.uint64)
    key = xp.asarray(np.array([_MIXING_KEY], np.uint64))
    mixed = xp.philox(counter[:1], xp.concatenate([key, counter[1:]])).reshape(-1).astype(np.uint64)
    return Blocks(xp, mixed[0::2] | (mixed[1::2] << 32), xp.zeros(1, np.uint64))


def _register_stateless(op: str, fill: Fill) -> None:
    @kernel(op, host_inputs=("shape",))
    def draw(xp: Namespace, shape: np.ndarray, seed: Array, *, dtype: np.dtype) -> Array:
        return fill(_seeded(xp, seed), shape, dtype)


_register_stateless("StatelessRandomUniform", sampling.uniform_values)
_register_stateless("StatelessRandomNormal", sampling.normal_values)
_register_stateless("StatelessTruncatedNormal", sampling.truncated_values)


@kernel("StatelessRandomUniformInt", host_inputs=("shape", "minval", "maxval"))
def stateless_integers(xp: Namespace, shape: np.ndarray, seed: Array, minval: np.ndarray, maxval: np.ndarray) -> Array:
    return sampling.integer_values(_seeded(xp, seed), shape, minval, maxval)


@kernel("StatelessMultinomial", host_inputs=("num_samples",), passes=20)
def stateless_classes(
    xp: Namespace, logits: Array, num_samples: np.ndarray, seed: Array, *, output_dtype: np.dtype
) -> Array:
    samples = sampling.sample_count(logits, num_samples)
    return sampling.class_values(_seeded(xp, seed), logits, samples).astype(output_dtype)


class GeneratorStream(Blocks):
    """The blocks for `count` values. Making it moves on the generator's state: a counter of two words, and a key."""

    def __init__(self, xp: Namespace, state: Array, algorithm: np.ndarray | int, count: int) -> None:
        if np.ndim(algorithm) or algorithm != _PHILOX:
            raise ValueError(f"Unsupported algorithm id: {algorithm}. Philox is {_PHILOX}.")
        if state.dtype != np.int64 or state.ndim != 1 or len(state) < 3:
            raise ValueError(
                f"The state must be a vector of at least 3 int64, not {state.dtype}{shape_text(state.shape)}"
            )
        low, high, key = state[:3].tolist()

        def words(*values: int) -> np.ndarray:
            return np.array([value % _WORD for value in values], np.uint64)

        super().__init__(xp, xp.asarray(words(key, high)), xp.asarray(words(low)))
        carry, end = divmod(low % _WORD + count * BLOCKS_PER_ELEMENT % _WORD, _WORD)
        self._after_carry = xp.asarray(words(key, high + 1)) if carry else None
        state[:2] = xp.asarray(words(end, high + carry).view(np.int64))

    def blocks(self, offsets: Array) -> Array:
        plain = super().blocks(offsets)
        if self._after_carry is None:
            return plain
        numbers = self._start + offsets
        return self.xp.where((numbers < self._start)[..., None], self.xp.philox(numbers, self._after_carry), plain)

    def words(self, count: int) -> Array:
        return self.blocks(self.xp.arange(-(-count // 4), dtype=np.uint64))


def _full_integers(stream: Blocks, shape: np.ndarray, dtype: np.dtype) -> Array:
    return sampling.unsigned_values(stream, shape, dtype).astype(dtype)


def _require_dtype(dtype: np.dtype, is_integer: bool) -> None:
    if not (dtype.kind in "iu" and dtype.itemsize >= 4 if is_integer else dtype.kind in "fV"):
        raise ValueError(f"dtype must be {'an integer of 32 or 64 bits' if is_integer else 'a float'}, not {dtype}")


def _register_stateful(op: str, fill: Fill) -> None:
    @kernel(op, host_inputs=("algorithm", "shape"), opaque=True)
    def draw(xp: Namespace, state: Array, algorithm: np.ndarray, shape: np.ndarray, *, dtype: np.dtype) -> Array:
        _require_dtype(dtype, fill is _full_integers)
        return fill(GeneratorStream(xp, state, algorithm, element_count(shape)), shape, dtype)


_register_stateful("StatefulUniform", sampling.uniform_values)
_register_stateful("StatefulStandardNormalV2", sampling.normal_values)
_register_stateful("StatefulTruncatedNormal", sampling.truncated_values)
_register_stateful("StatefulUniformFullInt", _full_integers)


@kernel("StatefulStandardNormal", host_inputs=("shape",), opaque=True)
def self_described_normal(xp: Namespace, state: Array, shape: np.ndarray, *, dtype: np.dtype) -> Array:
    _require_dtype(dtype, is_integer=False)
    if state.ndim != 1 or not state.size:
        raise ValueError(f"The state must be a vector that begins with the algorithm, got {shape_text(state.shape)}")
    stream = GeneratorStream(xp, state[1:], int(state[0]), element_count(shape))
    return sampling.normal_values(stream, shape, dtype)


@kernel("StatefulUniformInt", host_inputs=(1, 2, 3, 4), opaque=True)
def stateful_integers(
    xp: Namespace, state: Array, algorithm: np.ndarray, shape: np.ndarray, minval: np.ndarray, maxval: np.ndarray
) -> Array:
    _require_dtype(minval.dtype, is_integer=True)
    return sampling.integer_values(GeneratorStream(xp, state, algorithm, element_count(shape)), shape, minval, maxval)


@kernel("RngSkip", host_inputs=("algorithm", "delta"), opaque=True)
def skip(xp: Namespace, state: Array, algorithm: np.ndarray, delta: np.ndarray) -> None:
    if delta.ndim:
        raise ValueError(f"delta must be a scalar, got shape {shape_text(delta.shape)}")
    GeneratorStream(xp, state, algorithm, int(delta))


@kernel("NonDeterministicInts", host_inputs=("shape",), opaque=True)
def entropy(xp: Namespace, shape: np.ndarray, *, dtype: np.dtype) -> Array:
    _require_dtype(dtype, is_integer=True)
    noise = bytearray(os.urandom(element_count(shape) * dtype.itemsize))
    return xp.asarray(np.frombuffer(noise, dtype).reshape(shape.tolist()))
