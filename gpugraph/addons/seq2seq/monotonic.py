"""Monotonic attention (Raffel et al., 2017): from where it last stopped, it moves on until it chooses an entry."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from gpugraph.addons.seq2seq.mechanisms import (
    BaseAttentionMechanism,
    additive_scores,
    multiplicative_scores,
    projection,
)
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks.rnn.cells import size_along
from gpugraph.networks.types import ExampleSize
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.control_flow.functional import scan
from gpugraph.ops.math import casts
from gpugraph.ops.math.clipping import clip_by_value
from gpugraph.ops.math.elementary import exp, log, sigmoid
from gpugraph.ops.math.scans import cumprod, cumsum
from gpugraph.ops.random.sampling import random_normal
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable

_SMALLEST_DIVISOR = 1e-10


def safe_cumprod(x: Operand, *args: Any, **kwargs: Any) -> Tensor:
    """`cumprod` of values from 0 to 1, taken in log space, so that its gradient stays finite."""
    with name_scope(None, "SafeCumprod", [x]):
        x = convert_to_tensor(x, name="x")
        return exp(cumsum(log(clip_by_value(x, np.finfo(x.dtype.as_numpy_dtype).tiny, 1)), *args, **kwargs))


def _by_recursion(chosen: Tensor, previous: Tensor) -> Tensor:
    batch_size = size_along(chosen, 0)
    passed = joining.concat([filling.ones((batch_size, 1), chosen.dtype), 1 - chosen[:, :-1]], 1)
    reached = scan(
        lambda before, entry: shapes.reshape(entry[0] * before + entry[1], (batch_size,)),
        [shapes.transpose(passed), shapes.transpose(previous)],
        filling.zeros((batch_size,), chosen.dtype),
    )
    return chosen * shapes.transpose(reached)


def _in_closed_form(chosen: Tensor, previous: Tensor) -> Tensor:
    passed = safe_cumprod(1 - chosen, axis=1, exclusive=True)
    return chosen * passed * cumsum(previous / clip_by_value(passed, _SMALLEST_DIVISOR, 1.0), axis=1)


def _first_chosen(chosen: Tensor, previous: Tensor) -> Tensor:
    ahead = chosen * cumsum(previous, axis=1)
    return ahead * cumprod(1 - ahead, axis=1, exclusive=True)


_MODES = {"recursive": _by_recursion, "parallel": _in_closed_form, "hard": _first_chosen}


def monotonic_attention(p_choose_i: Operand, previous_attention: Operand, mode: str) -> Tensor:
    """The probability of stopping at each entry, from those of choosing it and of having stopped there last.

    "recursive" is exact, and "parallel" is faster but less so on long memories. "hard" needs zeros and ones.
    """
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {mode!r}.")
    chosen = convert_to_tensor(p_choose_i, name="p_choose_i")
    return _MODES[mode](chosen, convert_to_tensor(previous_attention, name="previous_attention"))


def monotonic_probability(
    score: Tensor, previous_alignments: Tensor, sigmoid_noise: float, mode: str, seed: int | None = None
) -> Tensor:
    """`monotonic_attention` from scores. Noise in training drives the choices towards 0 and 1."""
    if sigmoid_noise > 0:
        score += sigmoid_noise * random_normal(shapes.shape(score), dtype=score.dtype, seed=seed)
    chosen = casts.cast(score > 0, score.dtype) if mode == "hard" else sigmoid(score)
    return monotonic_attention(chosen, previous_alignments, mode)


class BaseMonotonicAttentionMechanism(BaseAttentionMechanism):
    """A mechanism whose first weights are all on the first entry."""

    _score_bias_init: Operand

    def initial_alignments(self, batch_size: ExampleSize, dtype: DTypeLike) -> Tensor:
        return filling.one_hot(filling.zeros((batch_size,), int32), self._alignments_size, dtype=dtype)

    def _biased(self, scores: Tensor) -> Tensor:
        return scores + get_variable("attention_score_bias", dtype=scores.dtype, initializer=self._score_bias_init)


class BahdanauMonotonicAttention(BaseMonotonicAttentionMechanism):
    """Monotonic attention on the scores of `BahdanauAttention`, plus a learned bias."""

    def __init__(
        self,
        num_units: int,
        memory: Operand,
        memory_sequence_length: Operand | None = None,
        normalize: bool = False,
        score_mask_value: Operand | None = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: Operand = 0.0,
        mode: str = "parallel",
        dtype: DTypeLike | None = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        super().__init__(
            projection(num_units, "query_layer", dtype),
            memory,
            partial(monotonic_probability, sigmoid_noise=sigmoid_noise, mode=mode, seed=sigmoid_noise_seed),
            memory_sequence_length,
            projection(num_units, "memory_layer", dtype),
            score_mask_value=score_mask_value,
            name=name,
        )
        self._num_units = num_units
        self._normalize = normalize
        self._score_bias_init = score_bias_init

    def __call__(self, query: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "bahdanau_monotonic_attention", [query]):
            projected = self._query_layer(query) if self._query_layer else query
            scores = self._biased(additive_scores(projected, self._keys, self._num_units, self._normalize))
        weights = self._probability_fn(scores, state)
        return weights, weights


class LuongMonotonicAttention(BaseMonotonicAttentionMechanism):
    """Monotonic attention on the scores of `LuongAttention`, plus a learned bias."""

    def __init__(
        self,
        num_units: int,
        memory: Operand,
        memory_sequence_length: Operand | None = None,
        scale: bool = False,
        score_mask_value: Operand | None = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: Operand = 0.0,
        mode: str = "parallel",
        dtype: DTypeLike | None = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        super().__init__(
            None,
            memory,
            partial(monotonic_probability, sigmoid_noise=sigmoid_noise, mode=mode, seed=sigmoid_noise_seed),
            memory_sequence_length,
            projection(num_units, "memory_layer", dtype),
            score_mask_value=score_mask_value,
            name=name,
        )
        self._num_units = num_units
        self._scale = scale
        self._score_bias_init = score_bias_init

    def __call__(self, query: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        with variable_scope(None, "luong_monotonic_attention", [query]):
            scores = self._biased(multiplicative_scores(query, self._keys, self._scale))
        weights = self._probability_fn(scores, state)
        return weights, weights
