"""Values made of several tensors, which pass through branches and loops one tensor at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int64
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.tensor import Tensor


def is_composite(value: Any) -> bool:
    """Whether `value` is an IndexedSlices, a SparseTensor or a TensorArray."""
    return hasattr(value, "_components") or hasattr(value, "_with_flow")


def symbolic(value: Any) -> Any:
    """`value` as a tensor, unless it is a composite."""
    return value if is_composite(value) else convert_to_tensor(value)


def tensors_in(value: Any) -> list[Tensor]:
    """The tensors that make up a tensor or a composite."""
    if isinstance(value, Tensor):
        return [value]
    if hasattr(value, "_with_flow"):
        return [value.flow]
    return [convert_to_tensor(each) for each in value._components() if each is not None]


def rebuilt(template: Any, tensors: Iterator[Tensor]) -> Any:
    """A value like `template`, made of the next few `tensors`."""
    if isinstance(template, Tensor):
        return next(tensors)
    if hasattr(template, "_with_flow"):
        return template._with_flow(next(tensors))
    return type(template)(*(None if each is None else next(tensors) for each in template._components()))


def as_slices(value: Any) -> IndexedSlices:
    """`value` as an IndexedSlices; a dense tensor becomes all of its rows."""
    if isinstance(value, IndexedSlices):
        return value
    shape = apply_op("Shape", value)
    return IndexedSlices(value, apply_op("Range", 0, shape[0], 1), shape)


def alike_slices(values: list[Any]) -> list[IndexedSlices]:
    """`values` as IndexedSlices whose parts agree in dtype, so that they can be joined."""
    slices = [as_slices(value) for value in values]
    indices = _widened([each.indices for each in slices])
    shapes = [each.dense_shape for each in slices]
    shapes = [None] * len(shapes) if any(shape is None for shape in shapes) else _widened(shapes)
    return [IndexedSlices(each.values, *rest) for each, *rest in zip(slices, indices, shapes, strict=True)]


def _widened(values: list[Any]) -> list[Any]:
    tensors = [convert_to_tensor(value) for value in values]
    if len({tensor.dtype.base_dtype for tensor in tensors}) == 1:
        return tensors
    return [tensor if tensor.dtype is int64 else apply_op("Cast", tensor, DstT=int64) for tensor in tensors]
