"""Reading a batch of images at points that may lie outside them."""

from __future__ import annotations

from typing import Any

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import (
    FLOATS,
)
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike


def _glimpse_shape(op: Operation) -> ShapeLike:
    images, size, offsets = op.inputs
    noise = op.attrs["noise"]
    if noise not in (("", "uniform") if op.attrs["uniform_noise"] else ("", "uniform", "gaussian", "zero")):
        raise ValueError(f"noise must be 'uniform' or, without uniform_noise, 'gaussian' or 'zero', not {noise!r}")
    batch, _, _, depth = sizes_of_rank(images, 4)
    count, pair = sizes_of_rank(offsets, 2)
    merged_size(pair, 2)
    return [merged_size(batch, count), *constant_value_as_shape(size).with_rank(2), depth]


def _resampled_shape(op: Operation) -> ShapeLike:
    data, warp = op.inputs
    return warp.shape.with_rank_at_least(2)[:-1].concatenate(sizes_of_rank(data, 4)[3:])


define(
    "ExtractGlimpse",
    "input: float32, size: int32, offsets: float32",
    "glimpse: float32",
    {"centered": True, "normalized": True, "uniform_noise": True, "noise": "uniform"},
    shape=_glimpse_shape,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)
define(
    "Resampler",
    "data: T, warp: T",
    "output: T",
    {"T": FLOATS},
    shape=_resampled_shape,
    grad=lambda op, grad: apply_op("ResamplerGrad", *op.inputs, grad),
)
define(
    "ResamplerGrad",
    "data: T, warp: T, grad_output: T",
    "grad_data: T, grad_warp: T",
    {"T": FLOATS},
    shape=lambda op: [each.shape for each in op.inputs[:2]],
    grad=NOT_DIFFERENTIABLE,
)


def extract_glimpse(
    input: Operand,
    size: Operand,
    offsets: Operand,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    """From each image, a window of `size` about its `[y, x]` offset. Noise fills what lies outside the image.

    Offsets that are `normalized` count in the image's size. Those that are `centered` count halves from its middle.
    """
    attrs: dict[str, Any] = {"centered": centered, "normalized": normalized, "uniform_noise": uniform_noise}
    noise = None if uniform_noise else "gaussian"
    return make_tensor("ExtractGlimpse", input, size, offsets, noise=noise, name=name, **attrs)


def resampler(data: Operand, warp: Operand, name: str = "resampler") -> Tensor:
    """The images, interpolated linearly at the `[x, y]` points of `warp`. Zeros surround them."""
    with name_scope(name, "resampler", [data, warp]):
        return make_tensor("Resampler", convert_to_tensor(data, name="data"), convert_to_tensor(warp, name="warp"))
