"""Rounds floats to the levels that a quantized type would have. Gradients pass straight through the rounding."""

from __future__ import annotations

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import FLOATS
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import unchanged_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import InputGradients, Operand

_LEVELS = {"num_bits": 8, "narrow_range": False}
_FIXED = {"min": -6.0, "max": 6.0, **_LEVELS}


def _gradient(op: Operation, grad: Tensor) -> InputGradients:
    attrs = {name: op.attrs[name] for name in op._definition.attrs}
    return apply_op(f"{op.type}Gradient", grad, *op.inputs, **attrs)


def _shapes(x: Tensor, low: Tensor, high: Tensor, per_channel: bool) -> list[TensorShape]:
    ends = low.shape.with_rank(int(per_channel)).merge_with(high.shape)
    if per_channel:
        ends = ends.merge_with(x.shape.with_rank_at_least(1)[-1:] if x.shape.rank else None)
    return [x.shape, ends, ends]


def _define_learned(op_type: str, per_channel: bool) -> None:
    ends = "inputs: float32, min: float32, max: float32"
    define(
        op_type,
        ends,
        "outputs: float32",
        _LEVELS,
        shape=lambda op: _shapes(op.inputs[0], op.inputs[1], op.inputs[2], per_channel)[0],
        grad=_gradient,
    )
    define(
        f"{op_type}Gradient",
        f"gradients: float32, {ends}",
        "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32",
        _LEVELS,
        shape=lambda op: _shapes(op.inputs[1], op.inputs[2], op.inputs[3], per_channel),
    )


_define_learned("FakeQuantWithMinMaxVars", per_channel=False)
_define_learned("FakeQuantWithMinMaxVarsPerChannel", per_channel=True)
define("FakeQuantWithMinMaxArgs", "inputs: float32", "outputs: float32", _FIXED, shape=unchanged_shape, grad=_gradient)
define(
    "FakeQuantWithMinMaxArgsGradient",
    "gradients: float32, inputs: float32",
    "backprops: float32",
    _FIXED,
    shape=unchanged_shape,
)

_ROUND_MODE = one_of({"HALF_TO_EVEN", "HALF_UP"}, "HALF_TO_EVEN")
for _version, _inputs, _attrs in (
    ("", "", {"num_bits": 8, "range_given": False, "input_min": 0.0, "input_max": 0.0}),
    (
        "V2",
        "input_min: T, input_max: T",
        {"num_bits": 8, "range_given": False, "round_mode": _ROUND_MODE, "narrow_range": False},
    ),
    ("V3", "input_min: T, input_max: T, num_bits: int32", {"range_given": True, "narrow_range": False}),
):
    define(
        f"QuantizeAndDequantize{_version}",
        f"input: T, {_inputs}",
        "output: T",
        {"signed_input": True, **_attrs, "T": FLOATS},
        shape=unchanged_shape,
        grad=lambda op, grad: [grad] + [None] * (len(op.inputs) - 1),
    )


def fake_quant_with_min_max_args(
    inputs: Operand,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """`inputs`, rounded to `2 ** num_bits` levels in a fixed range, which is shifted so that zero is one of them."""
    return make_tensor(
        "FakeQuantWithMinMaxArgs", inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def fake_quant_with_min_max_args_gradient(
    gradients: Operand,
    inputs: Operand,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """`gradients` where `inputs` lie in the range, and zero elsewhere."""
    return make_tensor(
        "FakeQuantWithMinMaxArgsGradient",
        gradients,
        inputs,
        min=min,
        max=max,
        num_bits=num_bits,
        narrow_range=narrow_range,
        name=name,
    )


def fake_quant_with_min_max_vars(
    inputs: Operand, min: Operand, max: Operand, num_bits: int = 8, narrow_range: bool = False, name: str | None = None
) -> Tensor:
    """As `fake_quant_with_min_max_args`, with a range that can be learned."""
    return make_tensor(
        "FakeQuantWithMinMaxVars", inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def fake_quant_with_min_max_vars_gradient(
    gradients: Operand,
    inputs: Operand,
    min: Operand,
    max: Operand,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> list[Tensor]:
    """The gradients for the inputs and for the two ends of the range."""
    return apply_op(
        "FakeQuantWithMinMaxVarsGradient",
        gradients,
        inputs,
        min,
        max,
        num_bits=num_bits,
        narrow_range=narrow_range,
        name=name,
    )


def fake_quant_with_min_max_vars_per_channel(
    inputs: Operand, min: Operand, max: Operand, num_bits: int = 8, narrow_range: bool = False, name: str | None = None
) -> Tensor:
    """As `fake_quant_with_min_max_vars`, with a range for each index of the last axis."""
    return make_tensor(
        "FakeQuantWithMinMaxVarsPerChannel", inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def fake_quant_with_min_max_vars_per_channel_gradient(
    gradients: Operand,
    inputs: Operand,
    min: Operand,
    max: Operand,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> list[Tensor]:
    """The gradients for the inputs and for the two ends of each channel's range."""
    return apply_op(
        "FakeQuantWithMinMaxVarsPerChannelGradient",
        gradients,
        inputs,
        min,
        max,
        num_bits=num_bits,
        narrow_range=narrow_range,
        name=name,
    )


def quantize_and_dequantize(
    input: Operand,
    input_min: Operand,
    input_max: Operand,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    name: str | None = None,
    narrow_range: bool = False,
) -> Tensor:
    """`input`, rounded to multiples of a step that just covers its own range, or with `range_given` the given one."""
    return make_tensor(
        "QuantizeAndDequantizeV2",
        input,
        input_min,
        input_max,
        signed_input=signed_input,
        num_bits=num_bits,
        range_given=range_given,
        round_mode=round_mode,
        narrow_range=narrow_range,
        name=name,
    )
