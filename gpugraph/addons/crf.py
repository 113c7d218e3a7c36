"""Linear-chain conditional random fields, over [batch, time, tag] scores and a [tag, tag] matrix of transitions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import int32, int64
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Length, Operand
from gpugraph.networks.rnn.cells import RNNCell, depth_of, size_along
from gpugraph.networks.rnn.recurrence import dynamic_rnn
from gpugraph.networks.types import ScopeLike
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.gathering import gather, gather_nd
from gpugraph.ops.array.reordering import reverse_sequence
from gpugraph.ops.array.selecting import sequence_mask, where
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.control_flow.cond import smart_cond
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, less_equal
from gpugraph.ops.math.reductions import argmax, reduce_logsumexp, reduce_max, reduce_sum
from gpugraph.variables.sharing import get_variable


def _by_length(scores: TensorLike, one_step: Callable[[], Any], several: Callable[[], Any]) -> Any:
    """A single step has no transitions, and so nothing to loop over."""
    return smart_cond(equal(size_along(scores, 1), 1), one_step, several)


def _zero_if_empty(values: Tensor, lengths: Operand) -> Tensor:
    return where(less_equal(lengths, 0), filling.zeros_like(values), values)


def crf_unary_score(tag_indices: TensorLike, sequence_lengths: Operand, inputs: TensorLike) -> Tensor:
    """For each sequence, the sum of its tags' own scores."""
    batch_size, steps, tags = (shapes.shape(inputs)[axis] for axis in range(3))
    flat = shapes.reshape(inputs, [-1])
    starts = shapes.expand_dims(filling.range_(batch_size) * steps * tags, 1)
    starts += shapes.expand_dims(filling.range_(steps) * tags, 0)
    if tag_indices.dtype == int64:
        starts = cast(starts, int64)
    scores = shapes.reshape(gather(flat, shapes.reshape(starts + tag_indices, [-1])), [batch_size, steps])
    return reduce_sum(scores * sequence_mask(sequence_lengths, shapes.shape(tag_indices)[1], scores.dtype), 1)


def crf_binary_score(tag_indices: TensorLike, sequence_lengths: Operand, transition_params: TensorLike) -> Tensor:
    """For each sequence, the sum of the scores of its transitions."""
    tags = transition_params.shape[0]
    count = shapes.shape(tag_indices)[1] - 1
    sources = slice_(tag_indices, [0, 0], [-1, count])
    targets = slice_(tag_indices, [0, 1], [-1, count])
    places = sources * tags + targets
    scores = gather(shapes.reshape(transition_params, [-1]), places)
    mask = sequence_mask(sequence_lengths, shapes.shape(tag_indices)[1], scores.dtype)
    return reduce_sum(scores * slice_(mask, [0, 1], [-1, -1]), 1)


def crf_sequence_score(
    inputs: TensorLike, tag_indices: TensorLike, sequence_lengths: Operand, transition_params: TensorLike
) -> Tensor:
    """The unnormalized log probability of each sequence of tags."""

    def one_step() -> Tensor:
        batch_size = shapes.shape(inputs, out_type=tag_indices.dtype)[0]
        rows = shapes.reshape(filling.range_(batch_size, dtype=tag_indices.dtype), [-1, 1])
        scores = shapes.squeeze(inputs, [1])
        # Where the number of steps is decided in a run, this branch is built for tags of any width.
        first = tag_indices if tag_indices.shape[1].value in (None, 1) else tag_indices[:, :1]
        return _zero_if_empty(gather_nd(scores, joining.concat([rows, first], 1)), sequence_lengths)

    def several() -> Tensor:
        unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
        return unary + crf_binary_score(tag_indices, sequence_lengths, transition_params)

    return _by_length(inputs, one_step, several)


def crf_multitag_sequence_score(
    inputs: TensorLike, tag_bitmap: Operand, sequence_lengths: Operand, transition_params: Operand
) -> Tensor:
    """The unnormalized log probability of all the sequences whose every tag is true in `tag_bitmap`."""

    def allowed() -> Tensor:
        return where(tag_bitmap, inputs, filling.fill(shapes.shape(inputs), np.array(-math.inf, dtype)))

    dtype = inputs.dtype.as_numpy_dtype
    return _by_length(
        inputs,
        lambda: reduce_logsumexp(allowed(), [1, 2]),
        lambda: crf_log_norm(allowed(), sequence_lengths, transition_params),
    )


def crf_log_norm(inputs: TensorLike, sequence_lengths: Any, transition_params: Operand) -> Tensor:
    """The log of the partition function, by the forward algorithm."""
    first = shapes.squeeze(slice_(inputs, [0, 0, 0], [-1, 1, -1]), [1])

    def several() -> Tensor:
        rest = slice_(inputs, [0, 1, 0], [-1, -1, -1])
        cell = CrfForwardRnnCell(transition_params)
        transitions = maximum(constant(0, sequence_lengths.dtype), sequence_lengths - 1)
        _, alphas = dynamic_rnn(cell, rest, transitions, first, first.dtype)
        return _zero_if_empty(reduce_logsumexp(alphas, [1]), sequence_lengths)

    return _by_length(inputs, lambda: _zero_if_empty(reduce_logsumexp(first, [1]), sequence_lengths), several)


def crf_log_likelihood(
    inputs: TensorLike, tag_indices: TensorLike, sequence_lengths: Operand, transition_params: TensorLike | None = None
) -> tuple[Tensor, TensorLike]:
    """The log probability of each sequence of tags, and the transitions: by default the variable "transitions"."""
    if transition_params is None:
        tags = depth_of(inputs.shape)
        transition_params = get_variable("transitions", [tags, tags])
    scores = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return scores - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


class _TransitionCell(RNNCell):
    def __init__(self, transition_params: Any) -> None:
        super().__init__()
        self._transition_params = shapes.expand_dims(transition_params, 0)
        self._num_tags = self._transition_params.shape[1].value

    @property
    def state_size(self) -> int | None:
        return self._num_tags

    @property
    def output_size(self) -> int | None:
        return self._num_tags

    def _arrivals(self, state: Tensor) -> Tensor:
        """As [batch, from, to]."""
        return shapes.expand_dims(state, 2) + self._transition_params


class CrfForwardRnnCell(_TransitionCell):
    """One step of the forward algorithm. The state and the output are the log alphas."""

    def __call__(self, inputs: Any, state: Any, scope: ScopeLike | None = None) -> tuple[Tensor, Tensor]:
        alphas = inputs + reduce_logsumexp(self._arrivals(state), [1])
        return alphas, alphas


class CrfDecodeForwardRnnCell(_TransitionCell):
    """One step of Viterbi's algorithm. The output is each tag's best predecessor, and the state its best score."""

    def __call__(self, inputs: Any, state: Any, scope: ScopeLike | None = None) -> tuple[Tensor, Tensor]:
        arrivals = self._arrivals(state)
        scores = inputs + reduce_max(arrivals, [1])
        return cast(argmax(arrivals, 1), int32), scores


class CrfDecodeBackwardRnnCell(RNNCell):
    """One step back along the best predecessors. The state and the output are the tag, as [batch, 1]."""

    def __init__(self, num_tags: Length | None) -> None:
        super().__init__()
        self._num_tags = num_tags

    @property
    def state_size(self) -> int:
        return 1

    @property
    def output_size(self) -> int:
        return 1

    def __call__(self, inputs: Any, state: Any, scope: ScopeLike | None = None) -> tuple[Tensor, Tensor]:
        tags = shapes.squeeze(state, [1])
        rows = filling.range_(shapes.shape(inputs)[0])
        previous = shapes.expand_dims(gather_nd(inputs, joining.stack([rows, tags], 1)), -1)
        return previous, previous


def crf_decode(potentials: TensorLike, transition_params: Operand, sequence_length: Any) -> tuple[Tensor, Tensor]:
    """The best sequence of tags for each example, with zeros past its length, and its score."""

    def one_step() -> tuple[Tensor, Tensor]:
        scores = shapes.squeeze(potentials, [1])
        tags = shapes.expand_dims(argmax(scores, 1), 1)
        best = reduce_max(scores, 1)
        return cast(tags, int32), best

    def several() -> tuple[Tensor, Tensor]:
        forward = CrfDecodeForwardRnnCell(transition_params)
        first = shapes.squeeze(slice_(potentials, [0, 0, 0], [-1, 1, -1]), [1])
        rest = slice_(potentials, [0, 1, 0], [-1, -1, -1])
        transitions = maximum(constant(0, sequence_length.dtype), sequence_length - 1)
        pointers, scores = dynamic_rnn(forward, rest, transitions, first, int32)
        pointers = reverse_sequence(pointers, transitions, 1)
        last = shapes.expand_dims(cast(argmax(scores, 1), int32), -1)
        backward = CrfDecodeBackwardRnnCell(potentials.shape[2].value)
        earlier, _ = dynamic_rnn(backward, pointers, transitions, last, int32)
        tags = joining.concat([last, shapes.squeeze(earlier, [2])], 1)
        return reverse_sequence(tags, sequence_length, 1), reduce_max(scores, 1)

    return _by_length(potentials, one_step, several)


def viterbi_decode(score: ArrayLike, transition_params: ArrayLike) -> tuple[list[int], np.floating]:
    """The best sequence of tags and its score, for one [time, tag] array of scores. It runs at once, in NumPy."""
    scores = np.asarray(score)
    best = scores[0]
    pointers = []
    for step in scores[1:]:
        arrivals = best[:, None] + transition_params
        pointers.append(arrivals.argmax(0))
        best = (step + arrivals.max(0)).astype(scores.dtype)
    tags = [int(best.argmax())]
    for predecessors in reversed(pointers):
        tags.append(int(predecessors[tags[-1]]))
    return tags[::-1], best.max()
