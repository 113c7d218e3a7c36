"""Columns of numbers, as they are or sorted into buckets."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.addons.feature_column.base import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    FeatureTransformationCache,
    IdWeightPair,
    StateManager,
    checked,
    described,
)
from gpugraph.framework.dtypes import DType, as_dtype, float32, int64, string
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Ints
from gpugraph.inputs.parsing.examples import Feature, FixedLenFeature
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.thresholds import bucketize

Normalizer = Callable[[Any], Any]


@dataclass(frozen=True)
class NumericColumn(DenseColumn):
    """See `numeric_column`."""

    key: str
    shape: tuple[int, ...]
    default_value: tuple[Any, ...] | None
    dtype: DType
    normalizer_fn: Normalizer | None

    @property
    def name(self) -> str:
        return self.key

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return [self.key]

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        return {self.key: FixedLenFeature(self.shape, self.dtype, self.default_value)}

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape(self.shape)

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Tensor:
        return as_floats(self, cache.get(self.key), self.normalizer_fn)


@dataclass(frozen=True)
class BucketizedColumn(DenseColumn, CategoricalColumn):
    """See `bucketized_column`."""

    source_column: NumericColumn
    boundaries: tuple[float, ...]

    @property
    def name(self) -> str:
        return f"{self.source_column.name}_bucketized"

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return [self.source_column]

    @property
    def variable_shape(self) -> TensorShape:
        return self.source_column.variable_shape.concatenate([len(self.boundaries) + 1])

    @property
    def num_buckets(self) -> int:
        return (len(self.boundaries) + 1) * self.source_column.shape[0]

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Tensor:
        return bucketize(cache.get(self.source_column), self.boundaries)

    def get_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager) -> Tensor:
        return filling.one_hot(cast(cache.get(self), int64), len(self.boundaries) + 1, 1.0, 0.0)

    def get_sparse_tensors(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> IdWeightPair:
        return IdWeightPair(bucket_ids(cache.get(self), self.source_column.shape[0], len(self.boundaries) + 1), None)


def as_floats(column: FeatureColumn, x: Tensor | SparseTensor, normalizer: Normalizer | None) -> Tensor:
    """The feature `x` of a numeric column, normalized."""
    if isinstance(x, SparseTensor):
        raise ValueError(f"{described(column)} needs a dense tensor, but the feature {column.name!r} is sparse.")
    if normalizer is not None:
        x = normalizer(x)
    if getattr(x, "dtype", None) is string:
        raise ValueError(f"{described(column)} needs numbers, but the feature {column.name!r} has strings.")
    return cast(x, float32)


def bucket_ids(buckets: Tensor, width: int, count: int) -> SparseTensor:
    """`[batch, width]` numbers of buckets as ids. Each of the `width` places has its own `count` ids."""
    batch = shapes.shape(buckets)[0]
    rows = shapes.reshape(filling.tile(shapes.expand_dims(filling.range_(0, batch), 1), [1, width]), [-1])
    places = filling.tile(filling.range_(0, width), [batch])
    return sparse_matrix(rows, places, shapes.reshape(buckets, [-1]) + count * places, batch, width)


def sparse_matrix(rows: Tensor, places: Tensor, values: Tensor, height: Tensor, width: int) -> SparseTensor:
    """A SparseTensor from int32 coordinates."""
    indices = cast(shapes.transpose(joining.stack([rows, places])), int64)
    return SparseTensor(indices, values, cast(joining.stack([height, width]), int64))


def checked_key(key: object) -> str:
    """The name of a feature."""
    if not isinstance(key, str):
        raise ValueError(f"The key of a feature must be a string, not {key!r}.")
    return key


def checked_shape(shape: Ints, key: str) -> tuple[int, ...]:
    """The shape of one example's feature."""
    sizes = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    if not all(isinstance(size, int | np.integer) for size in sizes):
        raise TypeError(f"The shape of the feature {key!r} must consist of integers, unlike {shape!r}.")
    if any(size < 1 for size in sizes):
        raise ValueError(f"The shape of the feature {key!r} must have positive sizes, unlike {shape!r}.")
    return tuple(map(int, sizes))


def checked_numbers(dtype: DTypeLike, key: str) -> DType:
    """An integer or floating dtype."""
    dtype = as_dtype(dtype)
    if not (dtype.is_integer or dtype.is_floating):
        raise ValueError(f"The feature {key!r} must have an integer or floating dtype, not {dtype.name}.")
    return dtype


def checked_function(function: Normalizer | None, key: str) -> Normalizer | None:
    """A normalizer, if there is one."""
    if not (function is None or callable(function)):
        raise TypeError(f"The normalizer of the feature {key!r} must be a function, not {function!r}.")
    return function


def checked_default(value: ArrayLike | None, shape: tuple[int, ...], dtype: DType, key: str) -> Any:
    """A default as nested tuples of `shape`, which are hashable."""
    if value is None:
        return None
    array = np.array(value, object)
    if array.ndim and array.shape != shape:
        raise ValueError(f"The default of the feature {key!r} must be a number or have the shape {shape}: {value!r}")
    allowed = (int, np.integer, float, np.floating) if dtype.is_floating else (int, np.integer)
    if not all(isinstance(each, allowed) for each in array.flat):
        raise TypeError(f"The default of the feature {key!r} does not suit its dtype {dtype.name}: {value!r}")
    return _tuples(np.broadcast_to(array, shape).tolist())


def _tuples(value: object) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def checked_boundaries(boundaries: Sequence[float], key: str) -> tuple[float, ...]:
    """The edges of buckets."""
    if not isinstance(boundaries, list | tuple) or not boundaries:
        raise ValueError(f"The boundaries of {key!r} must be a list or tuple of numbers, not {boundaries!r}.")
    if any(low >= high for low, high in itertools.pairwise(boundaries)):
        raise ValueError(f"The boundaries of {key!r} must be strictly increasing, unlike {boundaries!r}.")
    return tuple(boundaries)


def numeric_column(
    key: str,
    shape: Ints = (1,),
    default_value: ArrayLike | None = None,
    dtype: DTypeLike = float32,
    normalizer_fn: Normalizer | None = None,
) -> NumericColumn:
    """The numbers of the feature `key`, through `normalizer_fn`, as floats. `default_value` is for parsing."""
    sizes = checked_shape(shape, checked_key(key))
    dtype = checked_numbers(dtype, key)
    default = checked_default(default_value, sizes, dtype, key)
    return NumericColumn(key, sizes, default, dtype, checked_function(normalizer_fn, key))


def bucketized_column(source_column: NumericColumn, boundaries: Sequence[float]) -> BucketizedColumn:
    """The range that each number falls in. A boundary belongs to the range above it."""
    if len(checked(source_column, NumericColumn, "bucketized_column").shape) > 1:
        raise ValueError(f"Only a vector can be bucketized, but {described(source_column)} is {source_column.shape}.")
    return BucketizedColumn(source_column, checked_boundaries(boundaries, source_column.key))
