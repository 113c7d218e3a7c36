"""Histograms of equal bins, and the coordinates of flat indices."""

from __future__ import annotations

from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import INDICES, REALS, int32
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape

define(
    "HistogramFixedWidth",
    "values: T, value_range: T, nbins: int32",
    "out: dtype",
    {"T": REALS, "dtype": one_of(INDICES, int32)},
    shape=lambda op: [constant_value(op.inputs[2])],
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
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = int32, name: str | None = None
) -> Tensor:
    """How many values fall into each of `nbins` equal parts of the range. The outer bins take those beyond it."""
    return apply_op(
        "HistogramFixedWidth", values, value_range, nbins, dtype=dtype, name=name or "histogram_fixed_width"
    )


def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    """A row of coordinates for each axis of the shape `dims`, from indices into the flattened tensor."""
    return apply_op("UnravelIndex", indices, dims, name=name)
