"""The ops of recurrent networks whose parameters are one vector, as cuDNN has them. Here they run on any device."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import INDICES, float16, float32, float64
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, ShapeLike

_ATTRS = {
    "T": {float16, float32, float64},
    "rnn_mode": one_of({"rnn_relu", "rnn_tanh", "lstm", "gru"}, "lstm"),
    "input_mode": one_of({"linear_input", "skip_input", "auto_select"}, "linear_input"),
    "direction": one_of({"unidirectional", "bidirectional"}, "unidirectional"),
    "dropout": 0.0,
    "seed": 0,
    "seed2": 0,
}
_SIZES = "num_layers: int32, num_units: int32, input_size: int32"


def _shapes(op: Operation) -> Sequence[ShapeLike]:
    x, h, c, params = op.inputs[:4]
    *leading, _ = sizes_of_rank(x, 3)
    state = sizes_of_rank(h, 3)
    sizes_of_rank(params, 1)
    for lengths in op.inputs[4:]:
        sizes_of_rank(lengths, 1)
    width = state[2] and state[2] * (2 if op.attrs["direction"] == "bidirectional" else 1)
    memory: ShapeLike = ()
    if op.attrs["rnn_mode"] == "lstm":
        memory = sizes_of_rank(c, 3) if "num_proj" in op.attrs else state
    return [[*leading, width], state, memory, *[None] * (len(op._definition.outputs) - 3)]


def _gradient(op: Operation, *grads: Tensor) -> InputGradients:
    if not op.attrs["is_training"]:
        raise ValueError(f"{op.name} has no gradient, since it was built with training=False.")
    attrs = {name: value for name, value in op.attrs.items() if name in op._definition.attrs and name != "is_training"}
    kind = op.type.replace("RNN", "RNNBackprop")
    results = apply_op(kind, *op.inputs, *op.outputs[:3], *grads[:3], *op.outputs[3:], **attrs)
    return results + [None] * (len(op.inputs) - 4)


for _version, _lengths, _on_host, _more in (
    ("", "", "", {}),
    ("V2", "", "host_reserved: int8", {}),
    ("V3", "sequence_lengths: int32,", "host_reserved: int8", {"num_proj": 0, "time_major": True}),
):
    _inputs = f"input: T, input_h: T, input_c: T, params: T, {_lengths}"
    _outputs = "output: T, output_h: T, output_c: T,"
    _reserved = f"reserve_space: T, {_on_host}"
    define(
        f"CudnnRNN{_version}",
        _inputs,
        f"{_outputs} {_reserved}",
        {**_ATTRS, **_more, "is_training": True},
        shape=_shapes,
        grad=_gradient,
        stateful=True,
    )
    define(
        f"CudnnRNNBackprop{_version}",
        f"{_inputs} {_outputs} {_outputs.replace(':', '_backprop:')} {_reserved}",
        "input_backprop: T, input_h_backprop: T, input_c_backprop: T, params_backprop: T",
        {**_ATTRS, **_more},
        shape=lambda op: [each.shape for each in op.inputs[:4]],
        stateful=True,
    )


def _size_shape(op: Operation) -> ShapeLike:
    for size in op.inputs:
        sizes_of_rank(size, 0)
    return [1]


def _canonical_shapes(op: Operation) -> Sequence[ShapeLike]:
    sizes_of_rank(op.inputs[3], 1)
    matrices, biases = (op.attrs[each.length_attr] for each in op._definition.outputs)
    return [[None, None]] * matrices + [[None]] * biases


define("CudnnRNNParamsSize", _SIZES, "params_size: S", {**_ATTRS, "S": INDICES, "num_proj": 0}, shape=_size_shape)
for _version, _canonical, _more in (
    ("", "weights: num_params * T, biases: num_params * T", {}),
    ("V2", "weights: num_params_weights * T, biases: num_params_biases * T", {"num_proj": 0}),
):
    _attrs = {**_ATTRS, **_more}
    define(f"CudnnRNNParamsToCanonical{_version}", f"{_SIZES}, params: T", _canonical, _attrs, shape=_canonical_shapes)
    define(
        f"CudnnRNNCanonicalToParams{_version}", f"{_SIZES}, {_canonical}", "params: T", _attrs, shape=lambda op: [None]
    )
