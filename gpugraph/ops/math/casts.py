"""Changing a tensor's dtype."""

from __future__ import annotations

from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import ANY, INEXACT, DType, as_dtype
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import unchanged_shape
from gpugraph.framework.sparse_tensor import SparseLike, SparseTensor, SparseTensorValue
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.math.factories import Builder, documented


def _cast_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    return [cast(grad, op.attrs["SrcT"]) if {op.attrs["SrcT"], op.attrs["DstT"]} <= INEXACT else None]


define(
    "Cast",
    "x: SrcT",
    "y: DstT",
    {"SrcT": ANY, "DstT": ANY, "Truncate": False},
    shape=unchanged_shape,
    grad=_cast_gradient,
    sparse_grad=True,
)


@dispatching
def cast(x: Operand | SparseLike, dtype: DTypeLike, name: str | None = None) -> Any:
    """`x` as `dtype`. Floats lose their fraction on the way to integers, and complex numbers their imaginary part."""
    dtype = as_dtype(dtype).base_dtype
    if getattr(x, "dtype", None) is dtype and isinstance(x, Tensor):
        return x
    with name_scope(name, "Cast", [x]) as scope:
        if isinstance(x, IndexedSlices):
            return IndexedSlices(cast(x.values, dtype, scope), x.indices, x.dense_shape)
        if isinstance(x, SparseTensor | SparseTensorValue):
            return type(x)(x.indices, cast(x.values, dtype, scope), x.dense_shape)
        x = convert_to_tensor(x, name="x")
        return x if x.dtype.base_dtype is dtype else make_tensor("Cast", x, DstT=dtype, name=scope)


@dispatching
def saturate_cast(value: Operand, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """`value` as `dtype`, clipped first to the range that `dtype` can hold."""
    with name_scope(name, "saturate_cast", [value]) as scope:
        value = convert_to_tensor(value, name="value")
        dtype = as_dtype(dtype)
        if float(value.dtype.min) < float(dtype.min):
            value = make_tensor("Maximum", value, constant(dtype.min, value.dtype, name="min"))
        if float(value.dtype.max) > float(dtype.max):
            value = make_tensor("Minimum", value, constant(dtype.max, value.dtype, name="max"))
        return cast(value, dtype, scope)


def _cast_to(dtype: DType, default_name: str) -> Builder:
    def builder(x: Operand, name: str | None = default_name) -> Tensor:
        return cast(x, dtype, name)

    return documented(builder, default_name, f"`x` as {dtype.name}.")


to_float = _cast_to(dtypes.float32, "ToFloat")
to_double = _cast_to(dtypes.float64, "ToDouble")
to_int32 = _cast_to(dtypes.int32, "ToInt32")
to_int64 = _cast_to(dtypes.int64, "ToInt64")
to_complex64 = _cast_to(dtypes.complex64, "ToComplex64")
to_complex128 = _cast_to(dtypes.complex128, "ToComplex128")
to_bfloat16 = _cast_to(dtypes.bfloat16, "ToBFloat16")
