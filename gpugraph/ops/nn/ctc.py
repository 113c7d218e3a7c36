"""The loss and the decoders of connectionist temporal classification. The last class is the blank."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import float32, float64
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.sparse.structure import as_sparse


def _batch_size(op: Operation) -> int | None:
    return merged_size(sizes_of_rank(op.inputs[0], 3)[1], sizes_of_rank(op.inputs[-1], 1)[0])


def _decoded_shapes(op: Operation) -> Sequence[ShapeLike]:
    paths = op.attrs.get("top_paths", 1)
    if min(paths, op.attrs.get("beam_width", 1)) < 1:
        raise ValueError("top_paths and beam_width must be at least 1")
    return [[None, 2]] * paths + [[None]] * paths + [[2]] * paths + [[_batch_size(op), paths]]


def _loss_grad(op: Operation, grad: Tensor, _: Tensor) -> InputGradients:
    slope = make_tensor("PreventGradient", op.outputs[1], message="ctc_loss has no second derivative.")
    return [shapes.expand_dims(grad, -1) * slope, None, None, None]


_LOGITS = {"T": one_of({float32, float64}, float32)}
define(
    "CTCLoss",
    "inputs: T, labels_indices: int64, labels_values: int32, sequence_length: int32",
    "loss: T, gradient: T",
    {
        **_LOGITS,
        "preprocess_collapse_repeated": False,
        "ctc_merge_repeated": True,
        "ignore_longer_outputs_than_inputs": False,
    },
    shape=lambda op: [[_batch_size(op)], sizes_of_rank(op.inputs[0], 3)],
    grad=_loss_grad,
)
for _op_type, _count, _attrs in (
    ("CTCGreedyDecoder", "", {"merge_repeated": False}),
    ("CTCBeamSearchDecoder", "top_paths * ", {"beam_width": int, "top_paths": int, "merge_repeated": True}),
):
    define(
        _op_type,
        "inputs: T, sequence_length: int32",
        "".join(f"decoded_{part}: {_count}int64, " for part in ("indices", "values", "shape")) + "log_probability: T",
        {**_LOGITS, **_attrs},
        shape=_decoded_shapes,
        grad=NOT_DIFFERENTIABLE,
    )


def ctc_loss(
    labels: SparseTensor,
    inputs: Operand | None = None,
    sequence_length: Operand | None = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Operand | None = None,
) -> Tensor:
    """For each sequence of logits, minus the log probability of its sparse `labels`, over every alignment."""
    labels = as_sparse(labels)
    logits = shapes.either_keyword("logits", logits, "inputs", inputs)
    return apply_op(
        "CTCLoss",
        logits if time_major else shapes.transpose(logits, [1, 0, 2]),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )[0]


def ctc_greedy_decoder(
    inputs: Operand, sequence_length: Operand, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    """A list of the one labelling that takes the best class at each time, and minus the sum of its logits."""
    *decoded, scores = apply_op("CTCGreedyDecoder", inputs, sequence_length, merge_repeated=merge_repeated)
    return [SparseTensor(*decoded)], scores


def ctc_beam_search_decoder(
    inputs: Operand, sequence_length: Operand, beam_width: int = 100, top_paths: int = 1, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    """The `top_paths` likeliest labellings, and their log probabilities. `merge_repeated` merges even across blanks."""
    attrs: dict[str, Any] = {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": merge_repeated}
    *decoded, scores = apply_op("CTCBeamSearchDecoder", inputs, sequence_length, **attrs)
    return [SparseTensor(*decoded[rank::top_paths]) for rank in range(top_paths)], scores


def ctc_beam_search_decoder_v2(
    inputs: Operand, sequence_length: Operand, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """`ctc_beam_search_decoder` that keeps repeated labels."""
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, merge_repeated=False)
