"""Tensors and composite tensors treated alike, for branches, loops and their gradients."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeVar, overload

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.composite import CompositeTensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int64
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient, Operand, Symbolic
from gpugraph.ops.array.filling import range_

Composite = TypeVar("Composite", bound=CompositeTensor)


@overload
def symbolic(value: Gradient) -> Gradient: ...
@overload
def symbolic(value: Operand | CompositeTensor) -> Symbolic: ...
def symbolic(value: Operand | CompositeTensor) -> Symbolic:
    """`value` as a tensor, unless it is a composite."""
    return value if isinstance(value, CompositeTensor) else convert_to_tensor(value)


def tensors_in(value: Symbolic) -> list[Tensor]:
    """The tensors that make up a tensor or a composite."""
    if isinstance(value, Tensor):
        return [value]
    return [convert_to_tensor(each) for each in value._components()]  # an IndexedSlices keeps what it was given


@overload
def rebuilt(template: Tensor, tensors: Iterator[Tensor]) -> Tensor: ...
@overload
def rebuilt(template: Composite, tensors: Iterator[Tensor]) -> Composite: ...
def rebuilt(template: Symbolic, tensors: Iterator[Tensor]) -> Symbolic:
    """A value like `template`, made of the next few `tensors`."""
    if isinstance(template, Tensor):
        return next(tensors)
    return template._with_components([next(tensors) for _ in template._components()])


def as_slices(value: Gradient) -> IndexedSlices:
    """`value` as an IndexedSlices; a dense tensor becomes all of its rows."""
    if isinstance(value, IndexedSlices):
        return value
    shape = make_tensor("Shape", value)
    return IndexedSlices(value, range_(shape[0]), shape)


def alike_slices(gradients: Sequence[Gradient]) -> list[IndexedSlices]:
    """`gradients` as IndexedSlices whose parts agree in dtype, so that they can be joined."""
    slices = [as_slices(gradient) for gradient in gradients]
    indices = _widened([each.indices for each in slices])
    values = [each.values for each in slices]
    shapes = [each.dense_shape for each in slices if each.dense_shape is not None]
    if len(shapes) < len(slices):
        return list(map(IndexedSlices, values, indices))
    return list(map(IndexedSlices, values, indices, _widened(shapes)))


def _widened(values: Sequence[Operand]) -> list[Tensor]:
    tensors = [convert_to_tensor(value) for value in values]
    if len({tensor.dtype.base_dtype for tensor in tensors}) == 1:
        return tensors
    return [tensor if tensor.dtype is int64 else make_tensor("Cast", tensor, DstT=int64) for tensor in tensors]
