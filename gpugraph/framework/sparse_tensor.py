"""A tensor given by the positions and values of the elements that are present."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.composite import CompositeValue
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.defaults import SessionLike, session_for
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, with_any_length
from gpugraph.framework.types import FeedDict, Operand, ShapeLike

# The builder behind each operator between a sparse and a dense tensor. `ops.sparse` fills this in.
SPARSE_OPERATORS: dict[str, Callable[[SparseTensor, Operand], SparseTensor]] = {}


class SparseTensorValue(NamedTuple):
    """A SparseTensor's value, as it is fed and fetched."""

    # Fetched as arrays; a feed may hold lists.
    indices: Any
    values: Any
    dense_shape: Any


class SparseTensor(CompositeValue):
    """A tensor of `dense_shape` that holds `values[i]` at `indices[i]`, and nothing elsewhere."""

    def __init__(self, indices: Operand, values: Operand, dense_shape: Operand) -> None:
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, dtypes.int64, "indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64, "dense_shape")
        count, rank = self.indices.shape.with_rank(2)
        count.assert_is_compatible_with(self.values.shape.with_rank(1)[0])
        rank.assert_is_compatible_with(self.dense_shape.shape.with_rank(1)[0])

    @classmethod
    def from_value(cls, sparse_tensor_value: SparseLike) -> SparseTensor:
        """A SparseTensor with the parts of another, or of a SparseTensorValue."""
        if not isinstance(sparse_tensor_value, SparseTensor | SparseTensorValue):
            raise TypeError(f"Neither a SparseTensor nor SparseTensorValue: {sparse_tensor_value}.")
        return cls(sparse_tensor_value.indices, sparse_tensor_value.values, sparse_tensor_value.dense_shape)

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def graph(self) -> Graph:
        return self.indices.graph

    def get_shape(self) -> TensorShape:
        """The static shape of the dense tensor."""
        return constant_value_as_shape(self.dense_shape)

    shape = property(get_shape)

    def eval(self, feed_dict: FeedDict | None = None, session: SessionLike | None = None) -> SparseTensorValue:
        """Compute this tensor in `session`, or else in the default Session."""
        return session_for(self.graph, session, "evaluate tensor using `eval()`").run(self, feed_dict)

    def _components(self) -> list[Tensor]:
        return [self.indices, self.values, self.dense_shape]

    def _with_components(self, components: Sequence[Tensor]) -> Self:
        return type(self)(*components)

    def _loop_shapes(self, invariant: ShapeLike) -> list[TensorShape]:
        # The number of elements may change. An invariant that is a shape is that of `dense_shape`.
        if isinstance(invariant, TensorShape):
            invariant.assert_is_compatible_with(self.dense_shape.shape)
            rank = invariant.with_rank(1)
            return [TensorShape([None]).concatenate(rank), TensorShape([None]), rank]
        return [with_any_length(self.indices.shape), with_any_length(self.values.shape), self.dense_shape.shape]

    def _fetched(self, arrays: Sequence[np.ndarray]) -> SparseTensorValue:
        return SparseTensorValue(*arrays)

    def __mul__(self, dense: Operand) -> SparseTensor:
        return SPARSE_OPERATORS["mul"](self, dense)

    __rmul__ = __mul__
    _reflected_operators = ("mul",)

    def __div__(self, dense: Operand) -> SparseTensor:
        return SPARSE_OPERATORS["div"](self, dense)

    def __truediv__(self, dense: Operand) -> SparseTensor:
        return SPARSE_OPERATORS["truediv"](self, dense)

    def __str__(self) -> str:
        return f"SparseTensor(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"


def is_sparse(x: object) -> bool:
    """Whether `x` is a SparseTensor or the value of one."""
    return isinstance(x, SparseTensor | SparseTensorValue)


SparseLike: TypeAlias = SparseTensor | SparseTensorValue
