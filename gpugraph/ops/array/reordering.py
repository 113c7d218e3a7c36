"""Reversing and rotating axes."""

from __future__ import annotations

from gpugraph.devices.kernels.array.reordering import reversed_axes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import ANY, INDICES, int64
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, normalized_axis, sizes, sizes_of_rank, unchanged_shape
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes


def _reverse_shape(op: Operation) -> TensorShape:
    x, axis = op.inputs
    sizes_of_rank(axis, 1)
    if x.shape and (axes := constant_value(axis)) is not None:
        reversed_axes(axes, len(x.shape))
    return x.shape


def _reverse_sequence_shape(op: Operation) -> ShapeLike:
    known = sizes(op.inputs[0])
    (batch,) = sizes_of_rank(op.inputs[1], 1)
    if known is None:
        return None
    normalized_axis(op.attrs["seq_dim"], len(known))
    axis = normalized_axis(op.attrs["batch_dim"], len(known))
    return (*known[:axis], merged_size(known[axis], batch), *known[axis + 1 :])


def _roll_shape(op: Operation) -> TensorShape:
    x, shift, axis = op.inputs
    shift.shape.with_rank_at_most(1).merge_with(axis.shape.with_rank_at_most(1))
    return x.shape.with_rank_at_least(1)


def _reversed_again(op: Operation, grad: Tensor) -> InputGradients:
    axes = {name: op.attrs[name] for name in ("seq_dim", "batch_dim") if name in op.attrs}
    return [apply_op(op.type, grad, op.inputs[1], **axes), None]


define("Reverse", "tensor: T, dims: bool", "output: T", {"T": ANY}, shape=unchanged_shape, grad=_reversed_again)
define(
    "ReverseV2",
    "tensor: T, axis: Tidx",
    "output: T",
    {"T": ANY, "Tidx": shapes.INDEX_TYPE},
    shape=_reverse_shape,
    grad=_reversed_again,
)
define(
    "ReverseSequence",
    "input: T, seq_lengths: Tlen",
    "output: T",
    {"seq_dim": int, "batch_dim": 0, "T": ANY, "Tlen": one_of(INDICES, int64)},
    shape=_reverse_sequence_shape,
    grad=_reversed_again,
)
define(
    "Roll",
    "input: T, shift: Tshift, axis: Taxis",
    "output: T",
    {"T": ANY, "Tshift": INDICES, "Taxis": INDICES},
    shape=_roll_shape,
    grad=lambda op, grad: [roll(grad, -op.inputs[1], op.inputs[2]), None, None],
)


def reverse(tensor: Operand, axis: Operand, name: str | None = None) -> Tensor:
    """`tensor` backwards along each axis in the vector `axis`."""
    return make_tensor("ReverseV2", tensor, axis, name=name)


def reverse_sequence(
    input: Operand,
    seq_lengths: Operand,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """`input` with the first `seq_lengths[i]` steps of each sequence i reversed."""
    seq_dim = shapes.either_keyword("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch_dim = shapes.either_keyword("batch_axis", batch_axis, "batch_dim", batch_dim)
    return make_tensor("ReverseSequence", input, seq_lengths, seq_dim=seq_dim, batch_dim=batch_dim, name=name)


def roll(input: Operand, shift: Operand, axis: Operand, name: str | None = None) -> Tensor:
    """`input` moved `shift` places along `axis`, with what falls off the end coming round to the start."""
    return make_tensor("Roll", input, shift, axis, name=name)
