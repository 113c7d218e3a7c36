"""A source of random tensors whose state is a variable, so that checkpoints hold it."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.array.joining import concat, stack
from gpugraph.ops.array.shapes import reshape
from gpugraph.ops.random.sampling import Draw, scaled_normal, scaled_uniform, shape_tensor
from gpugraph.variables.variable import ResourceVariable

RNG_ALG_PHILOX = 1
RNG_ALG_THREEFRY = 2  # its states can be made, but TF draws from it only under XLA
DEFAULT_ALGORITHM = RNG_ALG_PHILOX
PHILOX_STATE_SIZE = 3
THREEFRY_STATE_SIZE = 2

Seed = int | Sequence[int] | np.ndarray


def _state_size(algorithm: int) -> int:
    if algorithm not in (RNG_ALG_PHILOX, RNG_ALG_THREEFRY):
        raise ValueError(f"Unsupported algorithm id: {algorithm}. Philox is {RNG_ALG_PHILOX}.")
    return PHILOX_STATE_SIZE if algorithm == RNG_ALG_PHILOX else THREEFRY_STATE_SIZE


def _signed(words: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array([operator.index(word) % 2**64 for word in words], np.uint64).view(np.int64)


def _state_tensor(words: Operand) -> Tensor:
    return convert_to_tensor(_signed(words) if isinstance(words, list | tuple) else words, dtypes.int64)


def _key_and_counter(key: Operand, counter: Operand, algorithm: int) -> Tensor:
    counter = _state_tensor(counter)
    key = _state_tensor(key)
    counter.shape.assert_is_compatible_with([_state_size(algorithm) - 1])
    key.shape.assert_is_compatible_with([])
    return concat([counter, reshape(key, [1])], 0)


def create_rng_state(seed: Seed, algorithm: int) -> np.ndarray:
    """A generator's state. An integer is split into words, lowest first; too short a list gets zeros in front."""
    size = _state_size(algorithm)
    if isinstance(seed, int):
        seed = [seed >> 64 * place for place in range(size)]
    words = _signed(seed)[:size]
    return np.pad(words, (size - len(words), 0))


def non_deterministic_ints(shape: Operand, dtype: DTypeLike = dtypes.int64) -> Tensor:
    """Integers from the operating system's entropy."""
    return make_tensor("NonDeterministicInts", shape, dtype=dtype)


class Generator:
    """Draws random tensors, each of which moves `state` on. Make one with a `from_` method, or as a copy of another."""

    def __init__(
        self, copy_from: Generator | None = None, state: Operand | None = None, alg: int | None = None
    ) -> None:
        if copy_from is not None and state is None and alg is None:
            self._algorithm: int = copy_from.algorithm
            state = copy_from.state
        elif copy_from is None and state is not None and alg is not None:
            self._algorithm = alg
            state = _state_tensor(state)
            state.shape.assert_is_compatible_with([_state_size(alg)])
        else:
            raise ValueError("A Generator takes either copy_from, or both state and alg.")
        self._state: ResourceVariable = ResourceVariable(state, dtype=dtypes.int64, trainable=False)

    @classmethod
    def from_state(cls, state: Operand, alg: int) -> Generator:
        """A generator that starts at `state`."""
        return cls(alg=alg, state=state)

    @classmethod
    def from_seed(cls, seed: Seed, alg: int | None = None) -> Generator:
        """A generator that starts at `create_rng_state(seed, alg)`."""
        alg = DEFAULT_ALGORITHM if alg is None else alg
        return cls(state=create_rng_state(seed, alg), alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: int | None = None) -> Generator:
        """A generator that starts somewhere else each time its variable is initialized."""
        alg = DEFAULT_ALGORITHM if alg is None else alg
        return cls(state=non_deterministic_ints([_state_size(alg)]), alg=alg)

    @classmethod
    def from_key_counter(cls, key: Operand, counter: Operand, alg: int) -> Generator:
        """A generator that starts at a place in the stream that `key` selects."""
        return cls(state=_key_and_counter(key, counter, alg), alg=alg)

    @property
    def state(self) -> ResourceVariable:
        """The counter's words, and then the key."""
        return self._state

    @property
    def algorithm(self) -> int:
        """1 for Philox."""
        return self._algorithm

    @property
    def key(self) -> Tensor:
        """The word of the state that selects the stream."""
        return self._state[-1]

    def reset(self, state: Operand) -> TensorLike:
        """An assignment that, when it is run, starts the generator again at `state`."""
        state = _state_tensor(state)
        state.shape.assert_is_compatible_with([_state_size(self.algorithm)])
        return self._state.assign(state)

    def reset_from_seed(self, seed: Seed) -> TensorLike:
        """As `reset`, from a seed."""
        return self.reset(create_rng_state(seed, self.algorithm))

    def reset_from_key_counter(self, key: Operand, counter: Operand) -> TensorLike:
        """As `reset`, from a key and a counter."""
        return self.reset(_key_and_counter(key, counter, self.algorithm))

    def skip(self, delta: Operand) -> Operation:
        """An op that moves the state on as drawing `delta` values would."""
        return apply_op("RngSkip", self._state.handle, self.algorithm, delta)

    def _drawing(self, op_type: str) -> Draw:
        return lambda *inputs, **attrs: make_tensor(op_type, self._state.handle, self.algorithm, *inputs, **attrs)

    def normal(
        self,
        shape: Operand,
        mean: Operand = 0.0,
        stddev: Operand = 1.0,
        dtype: DTypeLike = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        """Normally distributed values."""
        draw = self._drawing("StatefulStandardNormalV2")
        return scaled_normal(draw, shape, mean, stddev, dtype, name or "stateful_normal")

    def truncated_normal(
        self,
        shape: Operand,
        mean: Operand = 0.0,
        stddev: Operand = 1.0,
        dtype: DTypeLike = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        """Normally distributed values within two standard deviations of the mean."""
        draw = self._drawing("StatefulTruncatedNormal")
        return scaled_normal(draw, shape, mean, stddev, dtype, name or "truncated_normal")

    def uniform(
        self,
        shape: Operand,
        minval: Operand = 0,
        maxval: Operand | None = None,
        dtype: DTypeLike = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        """Values spread evenly over `[minval, maxval)`. For floats, `maxval` is 1 unless given."""
        draw = self._drawing("StatefulUniformInt" if dtypes.as_dtype(dtype).is_integer else "StatefulUniform")
        return scaled_uniform(draw, shape, minval, maxval, dtype, name or "stateful_uniform")

    def uniform_full_int(self, shape: Operand, dtype: DTypeLike = dtypes.uint64, name: str | None = None) -> Tensor:
        """Integers spread evenly over all of `dtype`."""
        with name_scope(name, "stateful_uniform_full_int", [shape]) as scope:
            return self._drawing("StatefulUniformFullInt")(shape_tensor(shape), dtype=dtype, name=scope)

    def binomial(
        self, shape: Operand, counts: Operand, probs: Operand, dtype: DTypeLike = dtypes.int32, name: str | None = None
    ) -> Tensor:
        """The successes in `counts` trials of chance `probs`. Each is a scalar, or has one value for each row."""
        with name_scope(name, "binomial", [shape, counts, probs]) as scope:
            counts = convert_to_tensor(counts, name="counts")
            probs = convert_to_tensor(probs, name="probs")
            return self._drawing("StatefulRandomBinomial")(shape_tensor(shape), counts, probs, dtype=dtype, name=scope)

    def make_seeds(self, count: int = 1) -> Tensor:
        """Seeds for the stateless ops, one in each of `count` columns."""
        keys = self.uniform_full_int([count], dtypes.int64)
        return stack([keys, zeros_like(keys)])

    def split(self, count: int = 1) -> list[Generator]:
        """New generators, whose keys are drawn from this one when their variables are initialized."""
        keys = self.uniform_full_int([count], dtypes.int64)
        counter = [0] * (_state_size(self.algorithm) - 1)
        return [self.from_key_counter(keys[index], counter, self.algorithm) for index in range(count)]


_global: list[Generator] = []


def get_global_generator() -> Generator:
    """The generator that was last set, or else one with an unpredictable state that is made on the first call."""
    if not _global:
        _global.append(Generator.from_non_deterministic_state())
    return _global[0]


def set_global_generator(generator: Generator) -> None:
    """Replace the generator that `get_global_generator` gives."""
    _global[:] = [generator]
