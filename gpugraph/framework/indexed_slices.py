"""Some rows of a tensor: the form that the gradient of a gather takes."""

from __future__ import annotations

from typing import Any, NamedTuple

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor, register_tensor_conversion_function
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape


class IndexedSlicesValue(NamedTuple):
    """A fetched IndexedSlices."""

    values: Any
    indices: Any
    dense_shape: Any


class IndexedSlices:
    """A tensor that is zero but for the rows `indices`, which hold `values`. Repeated rows add up."""

    _is_symbolic = True

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values, self.indices, self.dense_shape = values, indices, dense_shape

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

    def _components(self) -> list[Any]:
        """The tensors that a Session fetches or feeds in this object's place; None for an absent one."""
        return [self.values, self.indices, self.dense_shape]

    _fetched = IndexedSlicesValue

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __str__(self) -> str:
        shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{shape})"


def _dense(value: IndexedSlices, dtype: Any = None, name: str | None = None, as_ref: bool = False) -> Tensor:
    if value.dense_shape is None:
        raise ValueError(f"Tensor conversion requested for IndexedSlices without dense_shape: {value}")
    return apply_op("UnsortedSegmentSum", value.values, value.indices, value.dense_shape[0], name=name)


register_tensor_conversion_function(IndexedSlices, _dense)


def convert_to_tensor_or_indexed_slices(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """IndexedSlices as they are, and anything else as a Tensor."""
    if not isinstance(value, IndexedSlices):
        return convert_to_tensor(value, dtype, name)
    convert_to_tensor(value.values, dtype)  # checks the dtype
    return value
