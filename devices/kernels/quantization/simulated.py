"""Floats rounded to the levels that a quantized type would have, for training that allows for quantization."""

from __future__ import annotations

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace


def _nudged(xp: Namespace, low: Array, high: Array, num_bits: int, narrow_range: bool) -> tuple[Array, Array, Array]:
    """The range, shifted so that zero is one of its levels, and the step between levels."""
    if not 2 <= num_bits <= 16:
        raise ValueError(f"num_bits must be from 2 to 16, not {num_bits}.")
    first = float(narrow_range)
    last = float(2**num_bits - 1)
    step = (high - low) / (last - first)
    exact = first - low / step
    zero = xp.where(exact >= first, xp.where(exact > last, last, xp.floor(exact + 0.5)), first)
    return (first - zero) * step, (last - zero) * step, step


def _clamped(xp: Namespace, x: Array, low: Array, high: Array) -> Array:
    below_high = xp.where(x > high, high, x)
    return xp.where(below_high < low, low, below_high)


def _fixed_range(xp: Namespace, low: float, high: float) -> tuple[Array, Array]:
    if low >= high:
        raise ValueError(f"min must be smaller than max, but they are {low} and {high}.")
    return xp.full((), low, np.float32), xp.full((), high, np.float32)


def _check_range(x: Array, low: Array, high: Array) -> None:
    if low.shape != high.shape or low.shape not in ((), x.shape[-1:]):
        shapes = ", ".join(shape_text(each.shape) for each in (x, low, high))
        raise ValueError(f"min and max must be scalars, or have a value for each channel. The shapes are {shapes}.")


@kernel("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(xp: Namespace, x: Array, low: Array, high: Array, *, num_bits: int, narrow_range: bool) -> Array:
    _check_range(x, low, high)
    first, last, step = _nudged(xp, low, high, num_bits, narrow_range)
    rounded = xp.floor((_clamped(xp, x, first, last) - first) / step + 0.5) * step + first
    return xp.where((low == 0) & (high == 0), 0, rounded)


@kernel("FakeQuantWithMinMaxVarsGradient", "FakeQuantWithMinMaxVarsPerChannelGradient")
def fake_quant_gradient(
    xp: Namespace, grad: Array, x: Array, low: Array, high: Array, *, num_bits: int, narrow_range: bool
) -> list[Array]:
    _check_range(x, low, high)
    if grad.shape != x.shape:
        raise ValueError(f"The gradient has shape {shape_text(grad.shape)}, but the input {shape_text(x.shape)}.")
    first, last, _ = _nudged(xp, low, high, num_bits, narrow_range)
    is_set = (low != 0) | (high != 0)
    others = tuple(range(x.ndim - low.ndim))
    inside, below, above = (
        grad * each.astype(grad.dtype) for each in ((x >= first) & (x <= last), x < first, x > last)
    )
    return [xp.where(is_set, inside, grad), *(xp.where(is_set, each.sum(others), 0) for each in (below, above))]


@kernel("FakeQuantWithMinMaxArgs")
def fake_quant_fixed(xp: Namespace, x: Array, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Array:
    return fake_quant(xp, x, *_fixed_range(xp, min, max), num_bits=num_bits, narrow_range=narrow_range)


@kernel("FakeQuantWithMinMaxArgsGradient")
def fake_quant_fixed_gradient(
    xp: Namespace, grad: Array, x: Array, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Array:
    low, high = _fixed_range(xp, min, max)
    return fake_quant_gradient(xp, grad, x, low, high, num_bits=num_bits, narrow_range=narrow_range)[0]


@kernel("QuantizeAndDequantizeV2")
def quantize_and_dequantize(
    xp: Namespace,
    x: Array,
    low: Array,
    high: Array,
    *,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
) -> Array:
    if not 0 < num_bits < (62 if signed_input else 63):
        raise ValueError(f"num_bits is out of range: {num_bits}.")
    if not x.size:
        return x.copy()
    if range_given:
        low, high = low.reshape(()), high.reshape(())
        xp.require(~(low > high), low, lambda _, value: f"Invalid range: input_min {value} is above input_max.")
    else:
        low, high = xp.smallest(x, None), xp.largest(x, None)
    first = float(narrow_range - 2 ** (num_bits - 1)) if signed_input else 0.0
    last = float(2 ** (num_bits - signed_input) - 1)
    unlimited = float(np.finfo(x.dtype).max)
    for_low = xp.where(first * low > 0, first / low, unlimited)
    for_high = xp.where(last * high > 0, last / high, unlimited)
    # Whichever end needs the coarser step fixes it, and the other end moves out to its last level.
    low_decides = for_low < for_high
    step = xp.where(low_decides, low / first, high / last)
    if range_given:
        x = _clamped(xp, x, xp.where(low_decides, low, first * step), xp.where(low_decides, last * step, high))
    levels = x * xp.where(low_decides, for_low, for_high)
    return (xp.rint(levels) if round_mode == "HALF_TO_EVEN" else xp.floor(levels + 0.5)) * step


@kernel("QuantizeAndDequantize")
def quantize_and_dequantize_fixed(
    xp: Namespace, x: Array, *, signed_input: bool, num_bits: int, range_given: bool, input_min: float, input_max: float
) -> Array:
    low, high = xp.full((), input_min, x.dtype), xp.full((), input_max, x.dtype)
    return quantize_and_dequantize(
        xp, x, low, high, signed_input=signed_input, num_bits=num_bits, range_given=range_given
    )


@kernel("QuantizeAndDequantizeV3", host_inputs=("num_bits",))
def quantize_and_dequantize_fed(
    xp: Namespace,
    x: Array,
    low: Array,
    high: Array,
    num_bits: np.ndarray,
    *,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool,
) -> Array:
    return quantize_and_dequantize(
        xp,
        x,
        low,
        high,
        signed_input=signed_input,
        num_bits=num_bits.item(),
        range_given=range_given,
        narrow_range=narrow_range,
    )
