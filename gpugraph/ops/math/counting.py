"""Histograms of equal bins, and the coordinates of flat indices."""

from __future__ import annotations

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.dtypes import INDICES, REALS, int32
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand


def _histogram_shape(op: Operation) -> TensorShape:
    _, value_range, nbins = op.inputs
    merged_size(sizes_of_rank(value_range, 1)[0], 2)
    sizes_of_rank(nbins, 0)
    return TensorShape([constant_value(nbins)])


define(
    "HistogramFixedWidth",
    "values: T, value_range: T, nbins: int32",
    "out: dtype",
    {"T": REALS, "dtype": one_of(INDICES, int32)},
    shape=_histogram_shape,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "UnravelIndex",
    "indices: Tidx, dims: Tidx",
    "output: Tidx",
    {"Tidx": one_of(INDICES, int32)},
    shape=lambda op: TensorShape(sizes_of_rank(op.inputs[1], 1)).concatenate(op.inputs[0].shape),
    grad=NOT_DIFFERENTIABLE,
)


def histogram_fixed_width(
    values: Operand, value_range: Operand, nbins: Operand = 100, dtype: DTypeLike = int32, name: str | None = None
) -> Tensor:
    """How many values fall into each of `nbins` equal parts of the range. The outer bins take those beyond it."""
    return make_tensor(
        "HistogramFixedWidth", values, value_range, nbins, dtype=dtype, name=name or "histogram_fixed_width"
    )


def unravel_index(indices: Operand, dims: Operand, name: str | None = None) -> Tensor:
    """A row of coordinates for each axis of the shape `dims`, from indices into the flattened tensor."""
    return make_tensor("UnravelIndex", indices, dims, name=name)
