"""Attention mechanisms: each turns a query into weights for the entries of a [batch, time, depth] memory.

Programs subclass these and use the underscored attributes, which therefore have TensorFlow's names.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import float32, int32
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.networks.layers.base import Layer
from gpugraph.networks.layers.core import Dense
from gpugraph.networks.rnn.cells import batched_zeros, size_along
from gpugraph.networks.types import Activation, ExampleSize, Nested
from gpugraph.ops.array import filling, joining, selecting, shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import casts, elementary
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.reductions import argmax, reduce_sum
from gpugraph.ops.nn import activations
from gpugraph.variables import initializers
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable

KeyValueFunction = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def _require_at_most_one(lengths: Operand | None, mask: Operand | None) -> None:
    if lengths is not None and mask is not None:
        raise ValueError("Give memory_sequence_length or memory_mask, but not both.")


def prepare_memory(
    memory: Nested,
    memory_sequence_length: Operand | None = None,
    memory_mask: Operand | None = None,
    check_inner_dims_defined: bool = True,
) -> Any:
    """The memory as tensors, with zeros past each sequence's length or where the [batch, time] mask is false."""
    _require_at_most_one(memory_sequence_length, memory_mask)
    tensors = nest.map_structure(lambda each: convert_to_tensor(each, name="memory"), memory)
    for each in nest.flatten(tensors) if check_inner_dims_defined else ():
        if not each.shape[2:].is_fully_defined():
            raise ValueError(f"The memory {each.name} has shape {each.shape}, but its depth must be known.")
    first = nest.flatten(tensors)[0]
    if memory_sequence_length is not None:
        lengths = convert_to_tensor(memory_sequence_length, name="memory_sequence_length")
        mask = selecting.sequence_mask(lengths, shapes.shape(first)[1], first.dtype)
    elif memory_mask is not None:
        mask = casts.cast(memory_mask, first.dtype)
    else:
        return tensors

    def masked(x: Tensor) -> Tensor:
        trailing = filling.ones((x.shape.rank or shapes.rank(x)) - 2, int32)
        return x * shapes.reshape(mask, joining.concat((shapes.shape(mask), trailing), 0))

    return nest.map_structure(masked, tensors)


def mask_scores(
    score: Tensor,
    memory_sequence_length: Operand | None = None,
    memory_mask: Operand | None = None,
    score_mask_value: Any = None,
) -> Tensor:
    """The scores, with `score_mask_value` past each sequence's length or where the mask is false."""
    _require_at_most_one(memory_sequence_length, memory_mask)
    if memory_sequence_length is not None:
        message = "memory_sequence_length holds a length below 1, which leaves nothing to attend to."
        with control_dependencies([assertions.assert_positive(memory_sequence_length, message=message)]):
            memory_mask = selecting.sequence_mask(memory_sequence_length, shapes.shape(score)[1])
    if memory_mask is None:
        return score
    return selecting.where(memory_mask, score, score_mask_value * filling.ones_like(score))


def luong_score(query: Tensor, keys: Tensor, scale: TensorLike | None) -> Tensor:
    """The dot product of a query with each key, times `scale` if there is one."""
    if query.shape[-1].value != keys.shape[-1].value:
        raise ValueError(f"The query has shape {query.shape} and the keys {keys.shape}: num_units must be its depth.")
    scores = shapes.squeeze(matmul(shapes.expand_dims(query, 1), keys, transpose_b=True), [1])
    return scores if scale is None else scale * scores


def bahdanau_score(
    processed_query: Tensor,
    keys: Tensor,
    attention_v: TensorLike,
    attention_g: TensorLike | None = None,
    attention_b: TensorLike | None = None,
) -> Tensor:
    """`v . tanh(key + query)` for each key. Given `g` and `b`, v is scaled to the length `g`, and `b` is a bias."""
    query = shapes.expand_dims(processed_query, 1)
    if attention_g is None or attention_b is None:
        return reduce_sum(attention_v * elementary.tanh(keys + query), [2])
    direction = attention_g * attention_v * elementary.rsqrt(reduce_sum(square(attention_v)))
    return reduce_sum(direction * elementary.tanh(keys + query + attention_b), [2])


def multiplicative_scores(query: Tensor, keys: Tensor, scale: bool) -> Tensor:
    """`luong_score` with its variable from the open scope."""
    gain = get_variable("attention_g", (), query.dtype, initializers.Ones()) if scale else None
    return luong_score(query, keys, gain)


def additive_scores(query: Tensor, keys: Tensor, units: int, normalize: bool) -> Tensor:
    """`bahdanau_score` with its variables from the open scope."""
    v = get_variable("attention_v", [units], query.dtype)
    if not normalize:
        return bahdanau_score(query, keys, v)
    gain = get_variable("attention_g", (), query.dtype, initializers.Constant(math.sqrt(1 / units)))
    return bahdanau_score(query, keys, v, gain, get_variable("attention_b", [units], query.dtype, initializers.Zeros()))


def projection(units: int, name: str, dtype: DTypeLike | None) -> Dense:
    """The layer that makes a mechanism's keys or its query."""
    return Dense(units, name=name, use_bias=False, dtype=dtype or float32)


def hardmax(logits: Operand, name: str | None = None) -> Tensor:
    """One at the largest element of the last axis, and zero elsewhere. It can stand for softmax in a mechanism."""
    with name_scope(name, "Hardmax", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        depth = size_along(logits, -1)
        return filling.one_hot(argmax(logits, -1), depth, dtype=logits.dtype)


class AttentionMechanism:
    """Called with a query and a state, it gives the weights for the memory's entries and its next state."""

    if TYPE_CHECKING:  # a subclass has these, as properties or as attributes

        @property
        def values(self) -> Tensor: ...
        @property
        def batch_size(self) -> Length: ...
        @property
        def alignments_size(self) -> Length: ...

    def __call__(self, query: Tensor, state: Any) -> tuple[Tensor, Nested]:
        raise NotImplementedError

    @property
    def state_size(self) -> Nested:
        return self.alignments_size

    def initial_alignments(self, batch_size: ExampleSize, dtype: DTypeLike) -> Tensor:
        """The weights before the first step: zeros."""
        return batched_zeros(self.alignments_size, batch_size, dtype)

    def initial_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> Nested:
        """The state before the first step: zeros."""
        return batched_zeros(self.state_size, batch_size, dtype)


class BaseAttentionMechanism(AttentionMechanism):
    """Holds the masked memory as `values`, and their projection by `memory_layer` as `keys`.

    A subclass scores the keys, and calls `self._probability_fn(scores, state)`, which masks the scores first.
    """

    def __init__(
        self,
        query_layer: Layer | None,
        memory: Nested,
        probability_fn: Callable[[Tensor, Any], Tensor],
        memory_sequence_length: Operand | None = None,
        memory_layer: Layer | None = None,
        check_inner_dims_defined: bool = True,
        score_mask_value: Operand | None = None,
        custom_key_value_fn: KeyValueFunction | None = None,
        name: str | None = None,
    ) -> None:
        for role, layer in (("query_layer", query_layer), ("memory_layer", memory_layer)):
            if not isinstance(layer, Layer | None):
                raise TypeError(f"{role} must be a Layer, not {type(layer).__name__}.")
        if not callable(probability_fn):
            raise TypeError(f"probability_fn must be a function, not {type(probability_fn).__name__}.")
        self._query_layer: Any = query_layer
        self._memory_layer = memory_layer
        self._name = name
        self.dtype = memory_layer and memory_layer.dtype
        hidden = -math.inf if score_mask_value is None else score_mask_value
        self._probability_fn = lambda scores, state: probability_fn(
            mask_scores(scores, memory_sequence_length, score_mask_value=hidden), state
        )
        with name_scope(name, "BaseAttentionMechanismInit", nest.flatten(memory)):
            self._values = prepare_memory(memory, memory_sequence_length, None, check_inner_dims_defined)
            self._keys = memory_layer(self._values) if memory_layer else self._values
            if custom_key_value_fn is not None:
                self._keys, self._values = custom_key_value_fn(self._keys, self._values)
            self._batch_size = size_along(self._keys, 0)
            self._alignments_size = size_along(self._keys, 1)

    @property
    def query_layer(self) -> Layer | None:
        return self._query_layer

    @property
    def memory_layer(self) -> Layer | None:
        return self._memory_layer

    @property
    def keys(self) -> Tensor:
        return self._keys

    @property
    def values(self) -> Tensor:
        return self._values

    @property
    def batch_size(self) -> Length:
        return self._batch_size

    @property
    def alignments_size(self) -> Length:
        return self._alignments_size

    def initial_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> Nested:
        """The state before the first step, which is the first weights."""
        return self.initial_alignments(batch_size, dtype)


def _stateless(probability_fn: Activation | None) -> Callable[[Tensor, Any], Tensor]:
    return lambda scores, state: (probability_fn or activations.softmax)(scores)


class LuongAttention(BaseAttentionMechanism):
    """Scores are dot products of the query and the keys (Luong et al., 2015), times a learned factor with `scale`."""

    def __init__(
        self,
        num_units: int,
        memory: Operand,
        memory_sequence_length: Operand | None = None,
        scale: bool = False,
        probability_fn: Activation | None = None,
        score_mask_value: Operand | None = None,
        dtype: DTypeLike | None = None,
        custom_key_value_fn: KeyValueFunction | None = None,
        name: str = "LuongAttention",
    ) -> None:
        super().__init__(
            None,
            memory,
            _stateless(probability_fn),
            memory_sequence_length,
            projection(num_units, "memory_layer", dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )
        self._num_units = num_units
        self._scale = scale

    def __call__(self, query: Tensor, state: Nested) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "luong_attention", [query]):
            scores = multiplicative_scores(query, self._keys, self._scale)
        weights = self._probability_fn(scores, state)
        return weights, weights


class BahdanauAttention(BaseAttentionMechanism):
    """Scores are `v . tanh(key + projected query)` (Bahdanau et al., 2015). `normalize` learns v's length apart."""

    def __init__(
        self,
        num_units: int,
        memory: Operand,
        memory_sequence_length: Operand | None = None,
        normalize: bool = False,
        probability_fn: Activation | None = None,
        score_mask_value: Operand | None = None,
        dtype: DTypeLike | None = None,
        custom_key_value_fn: KeyValueFunction | None = None,
        name: str = "BahdanauAttention",
    ) -> None:
        super().__init__(
            projection(num_units, "query_layer", dtype),
            memory,
            _stateless(probability_fn),
            memory_sequence_length,
            projection(num_units, "memory_layer", dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )
        self._num_units = num_units
        self._normalize = normalize

    def __call__(self, query: Tensor, state: Nested) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "bahdanau_attention", [query]):
            projected = self._query_layer(query) if self._query_layer else query
            scores = additive_scores(projected, self._keys, self._num_units, self._normalize)
        weights = self._probability_fn(scores, state)
        return weights, weights
