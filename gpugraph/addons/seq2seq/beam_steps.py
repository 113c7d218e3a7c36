"""One step of a beam search, with the penalties of Wu et al. (2016). Tensors here are [batch, beam, ...]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from gpugraph.addons.seq2seq.attention import AttentionWrapperState
from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import float32, int32, int64
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, Operand, Scalar
from gpugraph.networks.rnn.cells import size_along
from gpugraph.networks.types import Nested
from gpugraph.ops.array import filling, gathering, joining, shapes, sorting
from gpugraph.ops.array.selecting import where
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math import arithmetic, reductions
from gpugraph.ops.math.casts import cast, to_int64
from gpugraph.ops.math.comparisons import equal, logical_not, logical_or
from gpugraph.ops.math.elementary import log
from gpugraph.ops.nn.activations import log_softmax


class BeamSearchDecoderState(NamedTuple):
    """What each beam has reached. The attention is summed only for a coverage penalty, and is otherwise `()`."""

    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    """For each beam after a step: its score, its last id, and the beam that it continues."""

    scores: Any
    predicted_ids: Any
    parent_ids: Any


def has_beams(value: Tensor | TensorArray, rank: int) -> bool:
    """Whether a part of a state has at least `rank` axes. Others, such as a counter, are the same for all beams."""
    if isinstance(value, TensorArray):
        return False
    if value.shape.rank is None:
        raise ValueError(f"A beam search must know the rank of each part of the state, but not that of {value.name}.")
    return value.shape.rank >= rank


def gather_beams(
    gather_indices: Tensor,
    gather_from: Tensor,
    batch_size: Tensor,
    range_size: Length,
    gather_shape: Sequence[Length],
    name: str | None = None,
) -> Tensor:
    """For each example, the indexed ones of its `range_size` rows in `gather_from` reshaped to `gather_shape`."""
    with name_scope(name, "tensor_gather_helper"):
        starts = shapes.expand_dims(filling.range_(batch_size) * range_size, 1)
        rows = shapes.reshape(gather_indices + starts, [-1])
        picked = gathering.gather(shapes.reshape(gather_from, gather_shape), rows)
        rank = 1 + len(gather_shape)
        picked = shapes.reshape(picked, shapes.shape(gather_from)[:rank], name="output")
        picked.set_shape(TensorShape([constant_value(batch_size)]).concatenate(gather_from.shape[1:rank]))
        return picked


def gather_beams_of_state(
    gather_indices: Tensor, gather_from: Any, batch_size: Tensor, range_size: Length, gather_shape: Sequence[Length]
) -> Any:
    """`gather_beams` for a part of a state that has beams, and otherwise the part as it is."""
    if not has_beams(gather_from, len(gather_shape)):
        return gather_from
    return gather_beams(gather_indices, gather_from, batch_size, range_size, gather_shape)


def mask_finished(probs: Tensor, eos_token: Operand, finished: Tensor) -> Tensor:
    """The log probabilities, where a finished beam is sure to emit `eos_token` again."""
    count = shapes.shape(probs)[2]
    certain = convert_to_tensor(0.0, probs.dtype)
    ended = filling.one_hot(eos_token, count, certain, probs.dtype.min, dtype=probs.dtype)
    ended = filling.tile(shapes.reshape(ended, [1, 1, -1]), joining.concat([shapes.shape(finished), [1]], 0))
    return where(filling.tile(shapes.expand_dims(finished, 2), [1, 1, count]), ended, probs)


def length_penalty(sequence_lengths: Tensor, penalty_factor: Scalar) -> Tensor | float:
    """`((5 + length) / 6) ** penalty_factor`, by which log probabilities are divided."""
    factor = convert_to_tensor(penalty_factor, name="penalty_factor")
    factor.set_shape(())
    if constant_value(factor) == 0:
        return 1.0
    return arithmetic.div((5.0 + cast(sequence_lengths, float32)) ** factor, 6.0**factor)


def beam_scores(
    log_probs: Tensor,
    sequence_lengths: Tensor,
    length_penalty_weight: Scalar,
    coverage_penalty_weight: Scalar,
    finished: Tensor,
    accumulated_attention_probs: Tensor | None,
) -> Tensor:
    """The score of each continuation. Only a finished beam pays for the entries that it has not attended to."""
    divisor = cast(length_penalty(sequence_lengths, length_penalty_weight), log_probs.dtype)
    scores = log_probs / divisor
    weight = convert_to_tensor(coverage_penalty_weight, name="coverage_penalty_weight")
    if weight.shape.rank != 0:
        raise ValueError(f"coverage_penalty_weight must be a scalar, but has shape {weight.shape}.")
    if constant_value(weight) == 0:
        return scores
    if accumulated_attention_probs is None:
        raise ValueError("A coverage penalty needs a cell with an AttentionWrapper.")
    # Padding gets exactly no attention, and does not count.
    covered = where(
        equal(accumulated_attention_probs, 0.0),
        filling.ones_like(accumulated_attention_probs),
        accumulated_attention_probs,
    )
    penalty = reductions.reduce_sum(log(arithmetic.minimum(covered, 1.0)), 2) * cast(finished, float32)
    return scores + shapes.expand_dims(penalty * weight, 2)


def _mean_of(tensors: Sequence[Tensor]) -> Tensor:
    return reductions.reduce_mean(joining.concat([shapes.expand_dims(each, -1) for each in tensors], -1), -1)


def attention_of(next_cell_state: Nested, coverage_penalty_weight: Scalar) -> Tensor | None:
    """The mean attention weights in a state, or in a tuple of layers' states; None if unneeded or absent."""
    if not isinstance(coverage_penalty_weight, Tensor) and coverage_penalty_weight == 0:
        return None
    is_stack = isinstance(next_cell_state, tuple) and not isinstance(next_cell_state, AttentionWrapperState)
    layers: Any = next_cell_state if is_stack else [next_cell_state]
    weights = [
        _mean_of(each.alignments) if isinstance(each.alignments, tuple) else each.alignments
        for each in layers
        if isinstance(each, AttentionWrapperState)
    ]
    if not weights:
        raise ValueError("A coverage penalty needs a cell with an AttentionWrapper.")
    return weights[0] if len(weights) == 1 else _mean_of(weights)


def _continued_lengths(state: BeamSearchDecoderState, running: Tensor, ends: Tensor, count: Length) -> Tensor:
    """The length of each continuation, in which `end_token` does not count."""
    added = filling.one_hot(ends, count, to_int64(0), to_int64(1), dtype=int64)
    added *= shapes.expand_dims(cast(running, int64), 2)
    return added + shapes.expand_dims(state.lengths, 2)


def beam_search_step(
    time: Operand,
    logits: Tensor,
    next_cell_state: Nested,
    beam_state: BeamSearchDecoderState,
    batch_size: Tensor,
    beam_width: int,
    end_token: Operand,
    length_penalty_weight: Scalar,
    coverage_penalty_weight: Scalar,
) -> tuple[BeamSearchDecoderOutput, BeamSearchDecoderState]:
    """Continue each beam with each id, and keep the best `beam_width` for each example."""
    running = logical_not(beam_state.finished)
    step_log_probs = mask_finished(log_softmax(logits), end_token, beam_state.finished)
    log_probs = shapes.expand_dims(beam_state.log_probs, 2) + step_log_probs
    count = size_along(logits, -1)
    lengths = _continued_lengths(beam_state, running, filling.fill([batch_size, beam_width], end_token), count)
    attended = attention_of(next_cell_state, coverage_penalty_weight)
    if attended is not None:
        attended *= shapes.expand_dims(cast(running, float32), 2)
        attended = beam_state.accumulated_attention_probs + attended
    scores = beam_scores(
        log_probs, lengths, length_penalty_weight, coverage_penalty_weight, beam_state.finished, attended
    )

    convert_to_tensor(time, name="time")
    scores = shapes.reshape(scores, [batch_size, -1])
    scores, best = sorting.top_k(scores, convert_to_tensor(beam_width, int32, "beam_width"))
    for each in (scores, best):
        each.set_shape([constant_value(batch_size), beam_width])
    log_probs = gather_beams(best, log_probs, batch_size, beam_width * count, [-1], "next_beam_probs")
    ids = cast(arithmetic.floormod(best, count, name="next_beam_word_ids"), int32)
    parents = cast(best / count, int32, name="next_beam_parent_ids")

    def inherited(value: Tensor, *rest: int) -> Tensor:
        shape: list[Length] = [batch_size * beam_width, *rest] if rest else [-1]
        return gather_beams_of_state(parents, value, batch_size, beam_width, shape)

    was_finished = inherited(beam_state.finished)
    finished = logical_or(was_finished, equal(ids, end_token), name="next_beam_finished")
    added = cast(logical_not(was_finished), int64)
    lengths = inherited(beam_state.lengths) + added
    coverage: Any = ()
    if attended is not None:
        shape: list[Length] = [batch_size * beam_width, -1]
        coverage = gather_beams(parents, attended, batch_size, beam_width, shape, "next_accumulated_attention_probs")
    cell_state = nest.map_structure(lambda value: inherited(value, -1), next_cell_state)
    return (
        BeamSearchDecoderOutput(scores, ids, parents),
        BeamSearchDecoderState(cell_state, log_probs, finished, lengths, coverage),
    )
