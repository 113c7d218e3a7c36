"""A step of an LSTM or a GRU, or an LSTM over whole sequences, as a single op."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import FLOATS, float16, float32
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, ShapeLike
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.linalg.matmul import matmul

_INPUTS = "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T"
_GATES = "i: T, cs: T, f: T, o: T, ci: T, co: T"


def _sizes(op: Operation) -> tuple[int | None, int | None]:
    return sizes_of_rank(op.inputs[0], 2)[0], sizes_of_rank(op.inputs[1], 2)[1]


def _gradient_shapes(op: Operation) -> Sequence[ShapeLike]:
    batch, units = _sizes(op)
    return [[batch, units], [batch, units and 4 * units], [units], [units], [units]]


def _gradient(op: Operation, *grads: Tensor) -> InputGradients:
    x, _, h_prev, w = op.inputs[:4]
    memory, gates, *peepholes = apply_op(
        "LSTMBlockCellGrad", *op.inputs, *op.outputs[:6], grads[1], grads[6], use_peephole=op.attrs["use_peephole"]
    )
    joined = matmul(gates, w, transpose_b=True)
    batch = x.shape[0].value or -1
    depth = x.shape[1].value or shapes.shape(x)[1]
    x_grad = slice_(joined, (0, 0), (batch, depth))
    h_grad = slice_(joined, (0, depth), (batch, h_prev.shape[1].value or -1))
    weights = matmul(joining.concat([x, h_prev], 1), gates, transpose_a=True)
    return [x_grad, memory, h_grad, weights, *peepholes, make_tensor("BiasAddGrad", gates)]


define(
    "LSTMBlockCell",
    _INPUTS,
    f"{_GATES}, h: T",
    {"forget_bias": 1.0, "cell_clip": 3.0, "use_peephole": False, "T": FLOATS},
    shape=lambda op: [list(_sizes(op))] * 7,
    grad=_gradient,
)
define(
    "LSTMBlockCellGrad",
    f"{_INPUTS}, {_GATES}, cs_grad: T, h_grad: T",
    "cs_prev_grad: T, dicfo: T, wci_grad: T, wcf_grad: T, wco_grad: T",
    {"use_peephole": bool, "T": FLOATS},
    shape=_gradient_shapes,
)


def _sequence_shapes(op: Operation) -> Sequence[ShapeLike]:
    steps, batch, _ = sizes_of_rank(op.inputs[1], 3)
    (width,) = sizes_of_rank(op.inputs[8], 1)
    if width is not None and width % 4:
        raise ValueError(f"The bias is for four gates, but has {width} elements")
    return [[steps, batch, width and width // 4]] * 7


def _sequence_gradient_shapes(op: Operation) -> Sequence[ShapeLike]:
    return [sizes_of_rank(each, rank) for each, rank in zip(op.inputs[1:9], (3, 2, 2, 2, 1, 1, 1, 1), strict=True)]


def _sequence_gradient(op: Operation, *grads: Tensor) -> InputGradients:
    kind = op.type.replace("LSTM", "LSTMGrad")
    return [None, *apply_op(kind, *op.inputs, *op.outputs, grads[1], grads[6], use_peephole=op.attrs["use_peephole"])]


# The second version orders the gates as cuDNN does, and has no forget bias.
for _version, _attrs in (("", {"forget_bias": 1.0, "cell_clip": 3.0}), ("V2", {"cell_clip": 0.0})):
    define(
        f"BlockLSTM{_version}",
        f"seq_len_max: int64, {_INPUTS}",
        f"{_GATES}, h: T",
        {**_attrs, "use_peephole": False, "T": {float16, float32}},
        shape=_sequence_shapes,
        grad=_sequence_gradient,
    )
    define(
        f"BlockLSTMGrad{_version}",
        f"seq_len_max: int64, {_INPUTS}, {_GATES}, h: T, cs_grad: T, h_grad: T",
        _INPUTS.replace(":", "_grad:"),
        {"use_peephole": bool, "T": {float16, float32}},
        shape=_sequence_gradient_shapes,
    )


def _gru_gradient_shapes(op: Operation) -> Sequence[ShapeLike]:
    batch, units = _sizes(op)
    return [sizes_of_rank(op.inputs[0], 2), [batch, units], [batch, units], [batch, sizes_of_rank(op.inputs[2], 2)[1]]]


def _gru_gradient(op: Operation, *grads: Tensor) -> InputGradients:
    x, h_prev = op.inputs[:2]
    x_grad, h_grad, candidate, gates = apply_op("GRUBlockCellGrad", *op.inputs, *op.outputs[:3], grads[3])
    gate_weights = matmul(joining.concat([x, h_prev], 1), gates, transpose_a=True)
    gate_bias = make_tensor("BiasAddGrad", gates)
    candidate_weights = matmul(joining.concat([x, h_prev * op.outputs[0]], 1), candidate, transpose_a=True)
    return [x_grad, h_grad, gate_weights, candidate_weights, gate_bias, make_tensor("BiasAddGrad", candidate)]


_GRU_INPUTS = "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T"
define(
    "GRUBlockCell",
    _GRU_INPUTS,
    "r: T, u: T, c: T, h: T",
    {"T": {float32}},
    shape=lambda op: [list(_sizes(op))] * 4,
    grad=_gru_gradient,
)
define(
    "GRUBlockCellGrad",
    f"{_GRU_INPUTS}, r: T, u: T, c: T, d_h: T",
    "d_x: T, d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T",
    {"T": {float32}},
    shape=_gru_gradient_shapes,
)
