"""Ops on the order and the bits of numbers: neighbours, near equality, buckets and packed comparisons."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import broadcast_shape, same_shape, sizes, sizes_of_rank, unchanged_shape
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, InputGradients, Operand, ShapeLike
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.math.arithmetic import floor, truediv
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.clipping import clip_by_value
from gpugraph.ops.math.factories import Broadcast


def _next_after_gradients(op: Operation, grad: Tensor) -> InputGradients:
    broadcast = Broadcast.of(*op.inputs)
    with control_dependencies([grad]):
        slopes = filling.ones(broadcast.shapes[0], grad.dtype), filling.zeros(broadcast.shapes[1], grad.dtype)
        return [broadcast.summed(side, slope * grad) for side, slope in enumerate(slopes)]


def _packed_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[1], 0)
    op.inputs[0].shape.with_rank_at_least(1)
    known = sizes(op.inputs[0])
    if known is not None and (known[-1] or 0) % 8:
        raise ValueError(f"The last dimension must be evenly divisible by 8 but is {known[-1]}")
    return known and (*known[:-1], known[-1] and known[-1] // 8)


define(
    "NextAfter",
    "x1: T, x2: T",
    "output: T",
    {"T": one_of({dtypes.float32, dtypes.float64}, dtypes.float32)},
    shape=broadcast_shape,
    grad=_next_after_gradients,
)
define(
    "ApproximateEqual",
    "x: T, y: T",
    "z: bool",
    {"T": dtypes.NUMBERS, "tolerance": 1e-5},
    shape=same_shape,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "Bucketize",
    "input: T",
    "output: int32",
    {"T": dtypes.INDICES | {dtypes.float32, dtypes.float64}, "boundaries": list[float]},
    shape=unchanged_shape,
)
define(
    "CompareAndBitpack",
    "input: T, threshold: T",
    "output: uint8",
    {"T": dtypes.REALS | dtypes.BOOL},
    shape=_packed_shape,
)
define("PopulationCount", "x: T", "y: uint8", {"T": dtypes.INTEGERS}, shape=unchanged_shape, grad=NOT_DIFFERENTIABLE)


def nextafter(x1: Operand, x2: Operand, name: str | None = None) -> Tensor:
    """The next float after `x1` in the direction of `x2`."""
    return make_tensor("NextAfter", x1, x2, name=name)


def bucketize(input: Operand, boundaries: Sequence[float], name: str | None = None) -> Tensor:
    """For each element, how many of the ascending `boundaries` do not exceed it."""
    return make_tensor("Bucketize", input, boundaries=boundaries, name=name)


def histogram_fixed_width_bins(
    values: Operand,
    value_range: Operand,
    nbins: Operand = 100,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """The bin that `histogram_fixed_width` counts each value in. As in TF, the result is int32 whatever `dtype` is."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range, nbins]):
        values = convert_to_tensor(values, name="values")
        shape = shapes.shape(values)
        flat = shapes.reshape(values, [-1])
        limits = convert_to_tensor(value_range, name="value_range")
        nbins = convert_to_tensor(nbins, dtypes.int32, "nbins")
        if (known := constant_value(nbins)) is not None and known < 1:
            raise ValueError(f"nbins must be positive, not {known}")
        count = cast(nbins, dtypes.float64 if values.dtype.is_integer else values.dtype)
        fractions = truediv(flat - limits[0], limits[1] - limits[0], "scaled_values")
        bins = floor(count * cast(fractions, count.dtype), "indices")
        return shapes.reshape(cast(clip_by_value(bins, 0, count - 1), dtypes.int32), shape)
