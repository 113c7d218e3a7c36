"""Columns that give category ids: by hashing, from a vocabulary, as they are, by crossing, or with weights."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gpugraph.addons.feature_column.base import (
    CategoricalColumn,
    FeatureColumn,
    FeatureTransformationCache,
    IdWeightPair,
    StateManager,
    Word,
    checked,
    described,
)
from gpugraph.addons.feature_column.numeric import checked_key, checked_numbers
from gpugraph.framework import scopes
from gpugraph.framework.dtypes import DType, as_dtype, float32, int64, string
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike
from gpugraph.inputs.parsing.examples import Feature, VarLenFeature
from gpugraph.ops.array import core, filling, selecting, shapes
from gpugraph.ops.array.gathering import gather_nd
from gpugraph.ops.control_flow.assertions import assert_greater_equal, assert_less
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import logical_or, not_equal
from gpugraph.ops.sparse.crosses import sparse_cross_hashed
from gpugraph.ops.state.vocabularies import index_table_from_file, index_table_from_tensor
from gpugraph.ops.strings import as_string, string_to_hash_bucket_fast
from gpugraph.platform.files import GFile, exists


def as_sparse_feature(x: Tensor | SparseTensor, name: str = "to_sparse_input") -> SparseTensor:
    """A dense feature without its padding, which is "" among strings, -1 among integers and 0 among floats."""
    if isinstance(x, SparseTensor):
        return x
    with scopes.name_scope(name, values=[x]):
        dtype = x.dtype.base_dtype
        padding = "" if dtype is string else -1 if dtype.is_integer else dtype.as_numpy_dtype()
        indices = selecting.where_v2(not_equal(x, cast(padding, dtype, "ignore_value")), name="indices")
        return SparseTensor(indices, gather_nd(x, indices, "values"), shapes.shape(x, "dense_shape", int64))


def with_values(x: SparseTensor, values: Tensor) -> SparseTensor:
    """Other values in the same places."""
    return SparseTensor(x.indices, values, x.dense_shape)


def check_feature_dtype(column: FeatureColumn, key: str, actual: DType, declared: DType) -> None:
    """Refuse a feature unless it has strings or integers, whichever its column has."""
    if not (actual.is_integer if declared.is_integer else actual.base_dtype is declared):
        wanted = "integers" if declared.is_integer else "strings"
        raise ValueError(f"{described(column)} needs {wanted}, but the feature {key!r} is {actual.name}.")


def hashed(values: Tensor, buckets: int) -> Tensor:
    """The buckets of strings, or of integers written as strings."""
    return string_to_hash_bucket_fast(as_string(values) if values.dtype.is_integer else values, buckets, "lookup")


class _OfOneFeature(CategoricalColumn):
    """A column that maps each string or integer of a feature to an id."""

    key: str
    dtype: DType

    @property
    def name(self) -> str:
        return self.key

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return [self.key]

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        return {self.key: VarLenFeature(self.dtype)}

    def _feature(self, cache: FeatureTransformationCache) -> SparseTensor:
        x = cache.get(self.key)
        check_feature_dtype(self, self.key, x.dtype, self.dtype)
        return as_sparse_feature(x)

    def _table_keys(self, cache: FeatureTransformationCache) -> SparseTensor:
        x = self._feature(cache)
        return with_values(x, cast(x.values, int64)) if x.dtype.is_integer else x


@dataclass(frozen=True)
class HashedCategoricalColumn(_OfOneFeature):
    """See `categorical_column_with_hash_bucket`."""

    key: str
    hash_bucket_size: int
    dtype: DType

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> SparseTensor:
        x = self._feature(cache)
        return with_values(x, hashed(x.values, self.hash_bucket_size))


@dataclass(frozen=True)
class VocabularyFileCategoricalColumn(_OfOneFeature):
    """See `categorical_column_with_vocabulary_file`."""

    key: str
    vocabulary_file: str
    vocabulary_size: int
    num_oov_buckets: int
    dtype: DType
    default_value: int

    @property
    def num_buckets(self) -> int:
        return self.vocabulary_size + self.num_oov_buckets

    def transform_feature(
        self, cache: FeatureTransformationCache, state_manager: StateManager | None
    ) -> Tensor | SparseTensor:
        keys = self._table_keys(cache)
        layout = self.num_oov_buckets, self.vocabulary_size, self.default_value
        table = index_table_from_file(self.vocabulary_file, *layout, key_dtype=keys.dtype, name=f"{self.key}_lookup")
        return table.lookup(keys)


@dataclass(frozen=True)
class VocabularyListCategoricalColumn(_OfOneFeature):
    """See `categorical_column_with_vocabulary_list`."""

    key: str
    vocabulary_list: tuple[Word, ...]
    dtype: DType
    default_value: int
    num_oov_buckets: int

    @property
    def num_buckets(self) -> int:
        return len(self.vocabulary_list) + self.num_oov_buckets

    def transform_feature(
        self, cache: FeatureTransformationCache, state_manager: StateManager | None
    ) -> Tensor | SparseTensor:
        keys = self._table_keys(cache)
        layout = self.num_oov_buckets, self.default_value
        table = index_table_from_tensor(self.vocabulary_list, *layout, dtype=keys.dtype, name=f"{self.key}_lookup")
        return table.lookup(keys)


@dataclass(frozen=True)
class IdentityCategoricalColumn(_OfOneFeature):
    """See `categorical_column_with_identity`."""

    key: str
    number_buckets: int
    default_value: int | None
    dtype = int64

    @property
    def num_buckets(self) -> int:
        return self.number_buckets

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> SparseTensor:
        x = self._feature(cache)
        ids = cast(x.values, int64, "values")
        limit = cast(self.number_buckets, int64, "num_buckets")
        zero = cast(0, int64, "zero")
        if self.default_value is not None:
            is_outside = logical_or(ids < zero, ids >= limit, "out_of_range")
            defaults = filling.fill(shapes.shape(ids), cast(self.default_value, int64), "default_values")
            return with_values(x, selecting.where_v2(is_outside, defaults, ids))
        message = f"The identity column {self.key} has no default_value, and its feature has an id that is"
        checks = [
            assert_less(ids, limit, [f"{message} too large:", ids, limit], name="assert_less_than_num_buckets"),
            assert_greater_equal(ids, zero, [f"{message} negative:", ids], name="assert_greater_or_equal_0"),
        ]
        with scopes.control_dependencies(checks):
            return with_values(x, core.identity(ids))


@dataclass(frozen=True)
class WeightedCategoricalColumn(CategoricalColumn):
    """See `weighted_categorical_column`."""

    categorical_column: CategoricalColumn
    weight_feature_key: str
    dtype: DType

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_weighted_by_{self.weight_feature_key}"

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return [self.categorical_column, self.weight_feature_key]

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        spec = super().parse_example_spec
        if self.weight_feature_key in spec:
            raise ValueError(f"{described(self)} takes both its ids and weights from {self.weight_feature_key!r}.")
        return spec | {self.weight_feature_key: VarLenFeature(self.dtype)}

    @property
    def num_buckets(self) -> int:
        return self.categorical_column.num_buckets

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> IdWeightPair:
        weights = cache.get(self.weight_feature_key)
        if weights.dtype.base_dtype is not self.dtype:
            actual = f"the feature {self.weight_feature_key!r} is {weights.dtype.name}"
            raise ValueError(f"{described(self)} needs {self.dtype.name} weights, but {actual}.")
        weights = as_sparse_feature(weights)
        if not weights.dtype.is_floating:
            weights = with_values(weights, cast(weights.values, float32))
        return IdWeightPair(cache.get(self.categorical_column, state_manager), weights)

    def get_sparse_tensors(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> IdWeightPair:
        return cache.get(self, state_manager)


@dataclass(frozen=True)
class CrossedColumn(CategoricalColumn):
    """See `crossed_column`."""

    keys: tuple[CategoricalColumn | str, ...]
    hash_bucket_size: int
    hash_key: int | None

    @property
    def name(self) -> str:
        return "_X_".join(sorted(leaf if isinstance(leaf, str) else leaf.name for leaf in self._leaves()))

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return list(self.keys)

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        spec: dict[str, Feature] = {}
        for key in self.keys:
            spec |= {key: VarLenFeature(string)} if isinstance(key, str) else key.parse_example_spec
        return spec

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def _leaves(self) -> list[CategoricalColumn | str]:
        return [leaf for key in self.keys for leaf in (key._leaves() if isinstance(key, CrossedColumn) else [key])]

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> SparseTensor:
        inputs = []
        for leaf in self._leaves():
            if isinstance(leaf, str):
                inputs.append(cache.get(leaf))
                continue
            ids, weights = leaf.get_sparse_tensors(cache, state_manager)
            if weights is not None:
                raise ValueError(f"{described(self)} cannot cross {described(leaf)}, since that has weights.")
            inputs.append(ids)
        return sparse_cross_hashed(inputs, self.hash_bucket_size, self.hash_key)


def checked_count(count: int | None, parameter: str, key: str) -> int:
    """A number of buckets or dimensions."""
    if count is None or count < 1:
        raise ValueError(f"The {parameter} of {key!r} must be at least 1, not {count}.")
    return count


def checked_key_dtype(dtype: DTypeLike, key: str) -> DType:
    """The dtype of a feature that can be hashed or looked up."""
    dtype = as_dtype(dtype)
    if not (dtype is string or dtype.is_integer):
        raise ValueError(f"The categorical feature {key!r} must have strings or integers, not {dtype.name}.")
    return dtype


def _check_unknown_words(key: str, num_oov_buckets: int, has_default: bool) -> None:
    if num_oov_buckets < 0:
        raise ValueError(f"The num_oov_buckets of {key!r} cannot be negative, but is {num_oov_buckets}.")
    if num_oov_buckets and has_default:
        raise ValueError(f"The unknown words of {key!r} can go to num_oov_buckets or to a default_value, not to both.")


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: DTypeLike = string
) -> HashedCategoricalColumn:
    """The hashes of a feature's strings or integers, modulo `hash_bucket_size`."""
    size = checked_count(hash_bucket_size, "hash_bucket_size", checked_key(key))
    return HashedCategoricalColumn(key, size, checked_key_dtype(dtype, key))


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: str,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: DTypeLike = string,
) -> VocabularyFileCategoricalColumn:
    """Each word's line number in a file. Others go to a hash bucket or to `default_value`, or else are dropped."""
    if not vocabulary_file:
        raise ValueError(f"The column {key!r} needs a vocabulary_file.")
    if vocabulary_size is None:
        if not exists(vocabulary_file):
            raise ValueError(f"There is no file {vocabulary_file}, which the column {key!r} takes its words from.")
        with GFile(vocabulary_file, "rb") as file:
            vocabulary_size = sum(1 for _ in file)
    size = checked_count(vocabulary_size, "vocabulary_size", checked_key(key))
    _check_unknown_words(key, num_oov_buckets or 0, default_value is not None)
    default = -1 if default_value is None else default_value
    dtype = checked_key_dtype(dtype, key)
    return VocabularyFileCategoricalColumn(key, vocabulary_file, size, num_oov_buckets or 0, dtype, default)


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Iterable[Word],
    dtype: DTypeLike | None = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> VocabularyListCategoricalColumn:
    """Each word's place in a list. Others go to a hash bucket or to `default_value`; -1 drops them."""
    words = () if vocabulary_list is None else tuple(vocabulary_list)
    checked_count(len(words), "vocabulary's size", checked_key(key))
    if repeated := [word for word, count in Counter(words).items() if count > 1]:
        raise ValueError(f"The vocabulary of {key!r} has these more than once: {repeated}.")
    _check_unknown_words(key, num_oov_buckets or 0, default_value != -1)
    actual = checked_key_dtype(np.array(words).dtype, key)
    dtype = actual if dtype is None else checked_key_dtype(dtype, key)
    if dtype.is_integer != actual.is_integer:
        raise ValueError(f"The column {key!r} has the dtype {dtype.name}, but its vocabulary has {actual.name}.")
    return VocabularyListCategoricalColumn(key, words, dtype, default_value, num_oov_buckets or 0)


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> IdentityCategoricalColumn:
    """A feature's integers as ids. Those outside `[0, num_buckets)` become `default_value`, or else fail the run."""
    checked_count(num_buckets, "num_buckets", checked_key(key))
    if default_value is not None and not 0 <= default_value < num_buckets:
        raise ValueError(f"The default_value of {key!r} must be in [0, {num_buckets}), but is {default_value}.")
    return IdentityCategoricalColumn(key, num_buckets, default_value)


def weighted_categorical_column(
    categorical_column: CategoricalColumn, weight_feature_key: str, dtype: DTypeLike = float32
) -> WeightedCategoricalColumn:
    """A column's ids, each weighted by the number in the same place of another feature."""
    column = checked(categorical_column, CategoricalColumn, "weighted_categorical_column")
    return WeightedCategoricalColumn(column, weight_feature_key, checked_numbers(dtype, weight_feature_key))


def crossed_column(
    keys: Sequence[CategoricalColumn | str], hash_bucket_size: int, hash_key: int | None = None
) -> CrossedColumn:
    """The hash of each combination of one value from each of `keys`, which are columns or names of features."""
    if not keys or len(keys) < 2:
        raise ValueError(f"A cross needs at least two keys, but was given {keys!r}.")
    for key in keys:
        if isinstance(key, HashedCategoricalColumn):
            raise ValueError(f"Crossing {described(key)} would hash it twice. Cross its feature {key.key!r} instead.")
        if not isinstance(key, str):
            checked(key, CategoricalColumn, "crossed_column")
    column = CrossedColumn(tuple(keys), hash_bucket_size, hash_key)
    checked_count(hash_bucket_size, "hash_bucket_size", column.name)
    return column
