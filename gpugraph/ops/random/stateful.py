"""The ops that draw from a generator whose state is a variable, and move that state on."""

from __future__ import annotations

from functools import partial
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.dtypes import ANY, INDICES, REALS
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.types import ShapeLike
from gpugraph.ops.random.sampling import requested_shape, shape_of_batches

_ADVANCES: dict[str, Any] = {"stateful": True, "writes": ("resource",), "grad": NOT_DIFFERENTIABLE}
_STATE = "resource: resource, algorithm: int64"


def _attrs(dtype: dtypes.DType) -> dict[str, Any]:
    return {"dtype": one_of(ANY, dtype), "shape_dtype": one_of(INDICES, dtypes.int64)}


def _filled_shape(op: Operation) -> ShapeLike:
    for scalar in [op.inputs[1], *op.inputs[3:]]:
        sizes_of_rank(scalar, 0)
    return constant_value_as_shape(op.inputs[2])


def _skip_shapes(op: Operation) -> list[ShapeLike]:
    for scalar in op.inputs[1:]:
        sizes_of_rank(scalar, 0)
    return []


for _op_type, _dtype, _bounds in [
    ("StatefulUniform", dtypes.float32, ""),
    ("StatefulStandardNormalV2", dtypes.float32, ""),
    ("StatefulTruncatedNormal", dtypes.float32, ""),
    ("StatefulUniformFullInt", dtypes.uint64, ""),
    ("StatefulUniformInt", dtypes.int64, ", minval: dtype, maxval: dtype"),
]:
    define(
        _op_type,
        f"{_STATE}, shape: shape_dtype{_bounds}",
        "output: dtype",
        _attrs(_dtype),
        shape=_filled_shape,
        **_ADVANCES,
    )
define(
    "StatefulStandardNormal",
    "resource: resource, shape: shape_dtype",
    "output: dtype",
    _attrs(dtypes.float32),
    shape=lambda op: constant_value_as_shape(op.inputs[1]),
    **_ADVANCES,
)
define(
    "StatefulRandomBinomial",
    f"{_STATE}, shape: S, counts: T, probs: T",
    "output: dtype",
    {"S": INDICES, "T": one_of(REALS, dtypes.float64), "dtype": one_of(REALS, dtypes.int64)},
    shape=partial(shape_of_batches, position=2),
    **_ADVANCES,
)
define("RngSkip", f"{_STATE}, delta: int64", shape=_skip_shapes, **_ADVANCES)
define(
    "NonDeterministicInts",
    "shape: shape_dtype",
    "output: dtype",
    _attrs(dtypes.int64),
    shape=requested_shape,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)
