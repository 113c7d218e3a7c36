"""Columns of sequences. Their features are sparse, `[batch, time, ...]`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gpugraph.addons.feature_column import categorical, numeric
from gpugraph.addons.feature_column.base import (
    CategoricalColumn,
    FeatureColumn,
    FeatureTransformationCache,
    IdWeightPair,
    SequenceDenseColumn,
    StateManager,
    TensorSequenceLengthPair,
    Word,
    described,
)
from gpugraph.framework.dtypes import DType, float32, int64, string
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Ints
from gpugraph.inputs.parsing.examples import Feature, VarLenFeature
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.math.arithmetic import ceil
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_prod
from gpugraph.ops.math.segments import segment_max
from gpugraph.ops.sparse.structure import sparse_reshape, sparse_tensor_to_dense


def sequence_length_from_sparse_tensor(sp_tensor: SparseTensor, num_elements: int = 1) -> Tensor:
    """The number of steps in each row, where a step takes `num_elements` places of the second axis."""
    with name_scope(None, "sequence_length") as scope:
        rows = sp_tensor.indices[:, 0]
        places = sp_tensor.indices[:, 1]
        lengths = cast(ceil(segment_max(places + filling.ones_like(places), rows) / num_elements), int64)
        empty_at_end = shapes.shape(sp_tensor)[:1] - shapes.shape(lengths)[:1]
        return joining.concat([lengths, filling.zeros(empty_at_end, int64)], 0, scope)


@dataclass(frozen=True)
class SequenceCategoricalColumn(CategoricalColumn):
    """A categorical column whose feature has an axis for time."""

    categorical_column: CategoricalColumn

    @property
    def name(self) -> str:
        return self.categorical_column.name

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return [self.categorical_column]

    @property
    def num_buckets(self) -> int:
        return self.categorical_column.num_buckets

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Any:
        return self.categorical_column.transform_feature(cache, state_manager)

    def get_sparse_tensors(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> IdWeightPair:
        ids, weights = self.categorical_column.get_sparse_tensors(cache, state_manager)
        sizes = shapes.shape(ids)
        by_step = [sizes[0], sizes[1], reduce_prod(sizes[2:])]  # embeddings are combined along the last axis
        return IdWeightPair(sparse_reshape(ids, by_step), None if weights is None else sparse_reshape(weights, by_step))


@dataclass(frozen=True)
class SequenceNumericColumn(SequenceDenseColumn):
    """See `sequence_numeric_column`."""

    key: str
    shape: tuple[int, ...]
    default_value: float
    dtype: DType
    normalizer_fn: numeric.Normalizer | None

    @property
    def name(self) -> str:
        return self.key

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return [self.key]

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        return {self.key: VarLenFeature(self.dtype)}

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape(self.shape)

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> SparseTensor:
        x = cache.get(self.key)
        if not isinstance(x, SparseTensor):
            raise TypeError(f"{described(self)} needs a SparseTensor, but the feature {self.key!r} is dense.")
        return x if self.normalizer_fn is None else self.normalizer_fn(x)

    def get_sequence_dense_tensor(
        self, cache: FeatureTransformationCache, state_manager: StateManager
    ) -> TensorSequenceLengthPair:
        x = cache.get(self)
        padded = sparse_tensor_to_dense(x, self.default_value)
        steps = shapes.reshape(padded, joining.concat([shapes.shape(padded)[:1], [-1], self.shape], 0))
        places_per_step = math.prod(self.shape) if x.shape.rank == 2 else 1
        return TensorSequenceLengthPair(steps, sequence_length_from_sparse_tensor(x, places_per_step))


def sequence_numeric_column(
    key: str,
    shape: Ints = (1,),
    default_value: float = 0.0,
    dtype: DTypeLike = float32,
    normalizer_fn: numeric.Normalizer | None = None,
) -> SequenceNumericColumn:
    """Sequences of numbers of a `shape`, padded with `default_value`."""
    sizes = numeric.checked_shape(shape, numeric.checked_key(key))
    dtype = numeric.checked_numbers(dtype, key)
    return SequenceNumericColumn(key, sizes, default_value, dtype, numeric.checked_function(normalizer_fn, key))


def sequence_categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> SequenceCategoricalColumn:
    """`categorical_column_with_identity` for sequences."""
    return SequenceCategoricalColumn(categorical.categorical_column_with_identity(key, num_buckets, default_value))


def sequence_categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: DTypeLike = string
) -> SequenceCategoricalColumn:
    """`categorical_column_with_hash_bucket` for sequences."""
    return SequenceCategoricalColumn(categorical.categorical_column_with_hash_bucket(key, hash_bucket_size, dtype))


def sequence_categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: str,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: DTypeLike = string,
) -> SequenceCategoricalColumn:
    """`categorical_column_with_vocabulary_file` for sequences."""
    options = vocabulary_size, num_oov_buckets, default_value, dtype
    return SequenceCategoricalColumn(
        categorical.categorical_column_with_vocabulary_file(key, vocabulary_file, *options)
    )


def sequence_categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Iterable[Word],
    dtype: DTypeLike | None = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> SequenceCategoricalColumn:
    """`categorical_column_with_vocabulary_list` for sequences."""
    options = dtype, default_value, num_oov_buckets
    return SequenceCategoricalColumn(
        categorical.categorical_column_with_vocabulary_list(key, vocabulary_list, *options)
    )
