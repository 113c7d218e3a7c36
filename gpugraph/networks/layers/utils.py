"""The helpers of `tensorflow.python.layers.utils`, with which programs write layers of their own."""

from __future__ import annotations

from typing import Any

from gpugraph.framework import static_values
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.networks.layers import arguments, calls
from gpugraph.networks.types import Condition, Nested, WindowSizes


def convert_data_format(data_format: str, ndim: int) -> str:
    """A layer's `data_format` as the ops spell it for inputs of `ndim` axes."""
    if ndim not in (3, 4, 5):
        raise ValueError(f"A data format is for inputs of 3, 4 or 5 axes, not {ndim}.")
    return arguments.op_format(normalize_data_format(data_format), ndim - 2)


def normalize_tuple(value: WindowSizes, n: int, name: str) -> tuple[int, ...]:
    """`n` integers, from one or from `n`."""
    return arguments.per_spatial_axis(value, n, name, least=0)


def normalize_data_format(value: str) -> str:
    """A `data_format` in lower case, checked."""
    return arguments.one_word(value, ("channels_last", "channels_first"), "data_format")


def normalize_padding(value: str) -> str:
    """A `padding` in lower case, checked."""
    return arguments.one_word(value, ("valid", "same"), "padding")


def _margin(filter_size: int, padding: str) -> int:
    """The padding on each side of an axis."""
    padding = arguments.one_word(padding, ("valid", "same", "full"), "padding")
    return {"valid": 0, "same": filter_size // 2, "full": filter_size - 1}[padding]


def conv_output_length(
    input_length: int | None, filter_size: int, padding: str, stride: int, dilation: int = 1
) -> int | None:
    """The length of a convolution's output. `padding` may also be "full"."""
    if input_length is None:
        return None
    span = (filter_size - 1) * dilation + 1
    places = input_length if padding == "same" else input_length + 2 * _margin(span, padding) - span + 1
    return (places + stride - 1) // stride


def conv_input_length(output_length: int | None, filter_size: int, padding: str, stride: int) -> int | None:
    """The length of the input that a convolution's windows cover."""
    if output_length is None:
        return None
    return (output_length - 1) * stride + filter_size - 2 * _margin(filter_size, padding)


def deconv_output_length(input_length: int | None, filter_size: int, padding: str, stride: int) -> int | None:
    """The length of a transposed convolution's output."""
    if input_length is None:
        return None
    extra = {"valid": max(filter_size - stride, 0), "full": 2 - stride - filter_size}.get(padding, 0)
    return input_length * stride + extra


def constant_value(pred: Condition) -> Any:
    """A bool, or a tensor's value if that is known without a run, or else None."""
    if isinstance(pred, TensorLike):
        return static_values.constant_value(pred) if isinstance(pred, Tensor) else None
    if pred not in (0, 1):
        raise TypeError(f"`pred` is {pred!r}. Give a bool, a tensor or a variable.")
    return bool(pred)


def get_reachable_from_inputs(inputs: Nested) -> set[Tensor]:
    """The tensors among `inputs`, and those that are computed from them."""
    return {each for each in calls.get_reachable_from_inputs(inputs) if isinstance(each, Tensor)}
