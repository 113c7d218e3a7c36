"""Some rows of a tensor: the form that the gradient of a gather takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.composite import CompositeValue
from gpugraph.framework.conversion import convert_to_tensor, register_tensor_conversion_function
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape, with_any_length
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike


class IndexedSlicesValue(NamedTuple):
    """A fetched IndexedSlices."""

    values: np.ndarray
    indices: np.ndarray
    dense_shape: np.ndarray | None


class IndexedSlices(CompositeValue):
    """A tensor that is zero but for the rows `indices`, which hold `values`. Repeated rows add up."""

    def __init__(self, values: Tensor, indices: Tensor, dense_shape: Tensor | None = None) -> None:
        self.values = values
        self.indices = indices
        self.dense_shape = dense_shape

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def device(self) -> str:
        return self.values.device

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def graph(self) -> Graph:
        return self.values.graph

    @property
    def shape(self) -> TensorShape:
        """The static shape of the dense tensor."""
        return UNKNOWN if self.dense_shape is None else constant_value_as_shape(self.dense_shape)

    def _components(self) -> list[Tensor]:
        if self.dense_shape is None:
            return [self.values, self.indices]
        return [self.values, self.indices, self.dense_shape]

    def _with_components(self, components: Sequence[Tensor]) -> Self:
        return type(self)(*components)

    def _loop_shapes(self, invariant: ShapeLike) -> list[TensorShape]:
        values, indices, *dense_shape = (convert_to_tensor(each).shape for each in self._components())
        if invariant is None:
            return [values, indices, *dense_shape]
        if not isinstance(invariant, TensorShape):
            return [with_any_length(values), with_any_length(indices), *dense_shape]
        invariant.assert_is_compatible_with(values)  # an invariant that is a shape is that of `values`
        rows = TensorShape([None]) if invariant.rank is None else invariant[:1]
        return [invariant, rows, *(TensorShape([invariant.rank]) for _ in dense_shape)]

    def _fetched(self, arrays: Sequence[np.ndarray]) -> IndexedSlicesValue:
        return IndexedSlicesValue(arrays[0], arrays[1], None if self.dense_shape is None else arrays[2])

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __str__(self) -> str:
        shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{shape})"


def _dense(
    value: IndexedSlices, dtype: DTypeLike | None = None, name: str | None = None, as_ref: bool = False
) -> Tensor:
    if value.dense_shape is None:
        raise ValueError(f"These IndexedSlices have no dense_shape, so they cannot be made dense: {value}")
    return make_tensor("UnsortedSegmentSum", value.values, value.indices, value.dense_shape[0], name=name)


register_tensor_conversion_function(IndexedSlices, _dense)


def convert_to_tensor_or_indexed_slices(
    value: Operand, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor | IndexedSlices:
    """IndexedSlices as they are, and anything else as a Tensor."""
    if not isinstance(value, IndexedSlices):
        return convert_to_tensor(value, dtype, name)
    convert_to_tensor(value.values, dtype)  # checks the dtype
    return value
