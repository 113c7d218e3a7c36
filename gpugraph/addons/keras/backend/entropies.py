"""The backend's cross-entropies, and connectionist temporal classification (CTC)."""

from __future__ import annotations

from gpugraph.addons.keras.backend.settings import epsilon
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.gathering import gather_nd
from gpugraph.ops.array.selecting import sequence_mask, where
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.clipping import clip_by_value
from gpugraph.ops.math.elementary import log
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn import cross_entropy, ctc
from gpugraph.ops.sparse.structure import sparse_tensor_to_dense


def _logits_of(output: Tensor, op_type: str, from_logits: bool) -> Tensor | None:
    """What an op of this type made the probabilities from. That is more exact than their logarithm."""
    if from_logits:
        return output
    return output.op.inputs[0] if output.op.type == op_type else None


def _inside_unit_interval(probabilities: Tensor) -> Tensor:
    margin = convert_to_tensor(epsilon(), probabilities.dtype.base_dtype)
    return clip_by_value(probabilities, margin, 1.0 - margin)


def categorical_crossentropy(target: Operand, output: Operand, from_logits: bool = False, axis: int = -1) -> Tensor:
    """The cross-entropy of distributions along `axis`."""
    output = convert_to_tensor(output)
    logits = _logits_of(output, "Softmax", from_logits)
    if logits is not None:
        return cross_entropy.softmax_cross_entropy_with_logits_v2(target, logits, axis)
    probabilities = _inside_unit_interval(output / reduce_sum(output, axis, True))
    return -reduce_sum(convert_to_tensor(target, output.dtype) * log(probabilities), axis)


def sparse_categorical_crossentropy(
    target: Operand, output: Operand, from_logits: bool = False, axis: int = -1
) -> Tensor:
    """`categorical_crossentropy` with class numbers for targets. They may have a last axis of size 1."""
    output = convert_to_tensor(output)
    logits = _logits_of(output, "Softmax", from_logits)
    logits = log(_inside_unit_interval(output)) if logits is None else logits
    rank = logits.shape.rank
    if rank is None and axis != -1:
        raise ValueError(f"The classes can lie along axis {axis} only if the rank of {output} is known.")
    if rank is not None and axis % rank != rank - 1:
        logits = shapes.transpose(logits, [*(each for each in range(rank) if each != axis % rank), axis % rank])
    labels = cast(target, dtypes.int64)
    sizes = shapes.shape(logits)
    if rank is None or labels.shape.rank == rank - 1:
        return cross_entropy.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    labels = shapes.reshape(labels, [-1])
    rows = shapes.reshape(logits, [-1, sizes[-1]])
    losses = cross_entropy.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=rows)
    return shapes.reshape(losses, sizes[:-1]) if rank > 2 else losses


def binary_crossentropy(target: Operand, output: Operand, from_logits: bool = False) -> Tensor:
    """The cross-entropy of each element, as a probability of its own."""
    output = convert_to_tensor(output)
    logits = _logits_of(output, "Sigmoid", from_logits)
    if logits is not None:
        return cross_entropy.sigmoid_cross_entropy_with_logits(labels=target, logits=logits)
    output = _inside_unit_interval(output)
    target = convert_to_tensor(target, output.dtype)
    return -(target * log(output + epsilon()) + (1 - target) * log(1 - output + epsilon()))


def ctc_label_dense_to_sparse(labels: Operand, label_lengths: Operand) -> SparseTensor:
    """The first `label_lengths[i]` labels of each row `i`."""
    sizes = shapes.shape(labels)
    indices = where(sequence_mask(shapes.reshape(label_lengths, [-1]), sizes[1]))
    return SparseTensor(indices, gather_nd(labels, indices), cast(sizes, dtypes.int64))


def _time_major_logits(y_pred: Operand) -> Tensor:
    return log(shapes.transpose(y_pred, [1, 0, 2]) + epsilon())


def ctc_batch_cost(y_true: Operand, y_pred: Operand, input_length: Operand, label_length: Operand) -> Tensor:
    """A column of CTC losses. `y_pred` is [batch, time, classes] of probabilities, and the lengths are columns."""
    labels = ctc_label_dense_to_sparse(cast(y_true, dtypes.int32), cast(label_length, dtypes.int32))
    lengths = cast(shapes.squeeze(input_length, -1), dtypes.int32)
    return shapes.expand_dims(ctc.ctc_loss(labels, _time_major_logits(y_pred), lengths), 1)


def ctc_decode(
    y_pred: Operand, input_length: Operand, greedy: bool = True, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[Tensor], Tensor]:
    """The likeliest labellings, each padded with -1, and their scores."""
    logits = _time_major_logits(y_pred)
    lengths = cast(input_length, dtypes.int32)
    if greedy:
        paths, scores = ctc.ctc_greedy_decoder(logits, lengths)
    else:
        paths, scores = ctc.ctc_beam_search_decoder(logits, lengths, beam_width, top_paths)
    return [sparse_tensor_to_dense(path, -1) for path in paths], scores
