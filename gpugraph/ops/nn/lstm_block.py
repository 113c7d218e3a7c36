"""One step of an LSTM as a single op, which `LSTMBlockCell` builds."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import FLOATS
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, ShapeLike
from gpugraph.ops.array import filling, joining
from gpugraph.ops.linalg.matmul import matmul

_INPUTS = "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T"
_GATES = "i: T, cs: T, f: T, o: T, ci: T, co: T"


def _sizes(op: Operation) -> tuple[int | None, int | None]:
    return sizes_of_rank(op.inputs[0], 2)[0], sizes_of_rank(op.inputs[1], 2)[1]


def _gradient_shapes(op: Operation) -> Sequence[ShapeLike]:
    batch, units = _sizes(op)
    return [[batch, units], [batch, units and 4 * units], [units], [units], [units]]


def _gradient(op: Operation, *grads: Tensor | None) -> InputGradients:
    x, _, h_prev, w = op.inputs[:4]
    incoming = [filling.zeros_like(op.outputs[at]) if grads[at] is None else grads[at] for at in (1, 6)]
    memory, gates, *peepholes = apply_op(
        "LSTMBlockCellGrad", *op.inputs, *op.outputs[:6], *incoming, use_peephole=op.attrs["use_peephole"]
    )
    joined = matmul(gates, w, transpose_b=True)
    depth = x.shape[1].value
    weights = matmul(joining.concat([x, h_prev], 1), gates, transpose_a=True)
    return [joined[:, :depth], memory, joined[:, depth:], weights, *peepholes, make_tensor("BiasAddGrad", gates)]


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
