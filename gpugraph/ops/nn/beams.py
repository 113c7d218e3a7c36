"""The op that traces a beam search's sequences back from their ends."""

from __future__ import annotations

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike


def _shape(op: Operation) -> ShapeLike:
    ids, parents, lengths, end_token = op.inputs
    sizes_of_rank(end_token, 0)
    steps, batch, width = map(merged_size, sizes_of_rank(ids, 3), sizes_of_rank(parents, 3))
    return [steps, merged_size(batch, sizes_of_rank(lengths, 1)[0]), width]


define(
    "GatherTree",
    "step_ids: T, parent_ids: T, max_sequence_lengths: int32, end_token: T",
    "beams: T",
    {"T": {int32}},
    shape=_shape,
    grad=NOT_DIFFERENTIABLE,
)


def gather_tree(
    step_ids: Operand, parent_ids: Operand, max_sequence_lengths: Operand, end_token: Operand, name: str | None = None
) -> Tensor:
    """Each beam's whole sequence, from [time, batch, beam] ids and parents. After an `end_token` come only more."""
    return make_tensor("GatherTree", step_ids, parent_ids, max_sequence_lengths, end_token, name=name)
