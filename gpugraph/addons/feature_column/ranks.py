"""How the columns of `tf.contrib.layers` bring a feature to the rank that a model needs."""

from __future__ import annotations

import math

from gpugraph.addons.feature_column.base import FeatureColumn, described
from gpugraph.framework import scopes
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array import joining, shapes, slicing
from gpugraph.ops.control_flow.assertions import assert_rank_at_least
from gpugraph.ops.math.reductions import reduce_prod
from gpugraph.ops.sparse.structure import sparse_reshape


def _too_few_axes(column: FeatureColumn, wanted: int, actual: int) -> ValueError:
    return ValueError(f"{described(column)} needs a feature of rank {wanted} or more, but has one of rank {actual}.")


def flattened(x: SparseTensor, rank: int, column: FeatureColumn) -> SparseTensor:
    """`x` with its last axes joined, so that it has `rank`."""
    if x.shape.rank is not None and x.shape.rank < rank:
        raise _too_few_axes(column, rank, x.shape.rank)
    with scopes.name_scope(None, "InnerFlatten"):
        outer = x.dense_shape[: rank - 1]
        return sparse_reshape(x, joining.concat([outer, [reduce_prod(x.dense_shape[rank - 1 :])]], 0))


def dense_of_rank(x: Tensor, rank: int, column: FeatureColumn) -> Tensor:
    """`x` with one more axis, or with its last axes joined, so that it has `rank`."""
    actual = x.shape.rank
    if actual == rank:
        return x
    if actual == rank - 1:
        return shapes.expand_dims(x, -1, "expand_dims")
    if actual is not None and actual < rank:
        raise _too_few_axes(column, rank - 1, actual)
    with scopes.name_scope(None, "InnerFlatten"):
        check = assert_rank_at_least(x, rank, message=f"The feature of {described(column)} has too few axes.")
        with scopes.control_dependencies([check]):
            sizes = shapes.shape(x)
        result = shapes.reshape(x, joining.concat([slicing.strided_slice(sizes, [0], [rank - 1]), [-1]], 0))
    if actual is not None:
        known = x.shape.as_list()
        inner = known[rank - 1 :]
        result.set_shape([*known[: rank - 1], None if None in inner else math.prod(inner)])
    return result


def with_steps(x: Tensor | SparseTensor) -> Tensor | SparseTensor:
    """A feature of sequences, with an axis for the values of each step if it is only `[batch, time]`."""
    if x.shape.rank != 2:
        return x
    if isinstance(x, SparseTensor):
        return sparse_reshape(x, joining.concat([x.dense_shape, [1]], 0))
    return shapes.expand_dims(x, -1)
