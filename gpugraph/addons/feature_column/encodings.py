"""Dense encodings of categorical columns: multi-hot vectors and embeddings."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gpugraph.addons.feature_column.base import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    FeatureTransformationCache,
    IdWeightPair,
    SequenceDenseColumn,
    StateManager,
    TensorSequenceLengthPair,
    checked,
    described,
)
from gpugraph.addons.feature_column.categorical import WeightedCategoricalColumn, checked_count
from gpugraph.addons.feature_column.sequences import SequenceCategoricalColumn, sequence_length_from_sparse_tensor
from gpugraph.framework import scopes
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.networks.embeddings import safe_embedding_lookup_sparse
from gpugraph.ops.array.filling import one_hot
from gpugraph.ops.array.gathering import scatter_nd
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.sparse.structure import sparse_merge, sparse_slice, sparse_tensor_to_dense
from gpugraph.training.saving.warm_starting import init_from_checkpoint
from gpugraph.variables.initializers import InitializerLike, TruncatedNormal
from gpugraph.variables.partitioned import PartitionedVariable, parts_of
from gpugraph.variables.variable import Variable

_TABLE = "embedding_weights"


class _Encoding(DenseColumn, SequenceDenseColumn):
    """It encodes examples or the steps of sequences, whichever its categorical column has."""

    categorical_column: CategoricalColumn

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return [self.categorical_column]

    def _check_use(self, for_sequences: bool) -> None:
        if isinstance(self.categorical_column, SequenceCategoricalColumn) == for_sequences:
            return
        if for_sequences:
            raise ValueError(f"{described(self)} has no sequences. Make it from a sequence_categorical_column_with_*.")
        raise ValueError(f"{described(self)} has sequences. Give it to sequence_input_layer or SequenceFeatures.")


@dataclass(frozen=True)
class IndicatorColumn(_Encoding):
    """See `indicator_column`."""

    categorical_column: CategoricalColumn

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_indicator"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([1, self.categorical_column.num_buckets])

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Tensor:
        ids, weights = self.categorical_column.get_sparse_tensors(cache, state_manager)
        if weights is None:
            return multi_hot(ids, self.categorical_column.num_buckets, -2)
        merged = sparse_merge(ids, weights, self.categorical_column.num_buckets)
        known = sparse_slice(merged, [0, 0], merged.dense_shape)  # drops the id -1
        return scatter_nd(known.indices, known.values, known.dense_shape)  # which adds up repeated ids

    def get_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager) -> Tensor:
        self._check_use(for_sequences=False)
        return cache.get(self, state_manager)

    def get_sequence_dense_tensor(
        self, cache: FeatureTransformationCache, state_manager: StateManager
    ) -> TensorSequenceLengthPair:
        self._check_use(for_sequences=True)
        steps = cache.get(self, state_manager)
        ids, _ = self.categorical_column.get_sparse_tensors(cache, state_manager)
        return TensorSequenceLengthPair(steps, sequence_length_from_sparse_tensor(ids))


@dataclass(frozen=True)
class EmbeddingColumn(_Encoding):
    """See `embedding_column`."""

    categorical_column: CategoricalColumn
    dimension: int
    combiner: str
    initializer: InitializerLike
    ckpt_to_load_from: str | None
    tensor_name_in_ckpt: str | None
    max_norm: float | None
    trainable: bool

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_embedding"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    def create_state(self, state_manager: StateManager) -> None:
        shape = self.categorical_column.num_buckets, self.dimension
        state_manager.create_variable(self, _TABLE, shape, trainable=self.trainable, initializer=self.initializer)

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Any:
        return cache.get(self.categorical_column, state_manager)

    def get_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager) -> Tensor:
        self._check_use(for_sequences=False)
        return self._embedded(self.categorical_column.get_sparse_tensors(cache, state_manager), state_manager)

    def get_sequence_dense_tensor(
        self, cache: FeatureTransformationCache, state_manager: StateManager
    ) -> TensorSequenceLengthPair:
        self._check_use(for_sequences=True)
        pair = self.categorical_column.get_sparse_tensors(cache, state_manager)
        steps = self._embedded(pair, state_manager)
        return TensorSequenceLengthPair(steps, sequence_length_from_sparse_tensor(pair.id_tensor))

    def _table(self, state_manager: StateManager) -> Variable | PartitionedVariable:
        return state_manager.get_variable(self, _TABLE)

    def _embedded(self, pair: IdWeightPair, state_manager: StateManager) -> Tensor:
        table = self._table(state_manager)
        start_from_checkpoint(table, self.ckpt_to_load_from, self.tensor_name_in_ckpt)
        name = f"{self.name}_weights"
        return safe_embedding_lookup_sparse(table, *pair, self.combiner, name=name, max_norm=self.max_norm)


@dataclass(frozen=True)
class SharedEmbeddingColumn(EmbeddingColumn):
    """See `shared_embedding_columns`."""

    shared_embedding_collection_name: str

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_shared_embedding"

    @property
    def _var_scope_name(self) -> str:
        return self.shared_embedding_collection_name

    @property
    def _is_v2_column(self) -> bool:
        return False

    def _table(self, state_manager: StateManager) -> Variable | PartitionedVariable:
        shape = [self.categorical_column.num_buckets, self.dimension]
        collection = self.shared_embedding_collection_name
        return shared_table(self, collection, shape, lambda: state_manager.get_variable(self, _TABLE))

    def get_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager) -> Tensor:
        with scopes.name_scope(None, self.name):  # the variable scope has the name of the table
            return super().get_dense_tensor(cache, state_manager)

    def get_sequence_dense_tensor(
        self, cache: FeatureTransformationCache, state_manager: StateManager
    ) -> TensorSequenceLengthPair:
        self._check_use(for_sequences=True)
        with scopes.name_scope(None, self.name):
            steps = self._embedded(self.categorical_column.get_sparse_tensors(cache, state_manager), state_manager)
        ids, _ = self.categorical_column.get_sparse_tensors(cache, state_manager)
        return TensorSequenceLengthPair(steps, sequence_length_from_sparse_tensor(ids))


def multi_hot(ids: SparseTensor, count: int, axis: int) -> Tensor:
    """How often each of `count` ids occurs along the last axis of `ids`, which is `axis` of their one-hot vectors."""
    return reduce_sum(one_hot(sparse_tensor_to_dense(ids, -1), count, 1.0, 0.0), [axis])


def shared_table(
    column: FeatureColumn, collection: str, shape: list[int], make: Callable[[], Variable | PartitionedVariable]
) -> Variable | PartitionedVariable:
    """The one variable in a collection of the graph. The first column to ask makes it."""
    if not scopes.get_collection(collection):
        scopes.add_to_collection(collection, make())
    table, *others = scopes.get_collection(collection)
    if others or table.shape != shape:
        found = [table, *others]
        raise ValueError(f"{described(column)} needs one table of {shape} in the collection {collection!r}: {found}")
    return table


def shared_name(names: Sequence[str]) -> str:
    """The default name of a table that columns share."""
    return "_".join([*names, "shared_embedding"])


def start_from_checkpoint(table: Variable | PartitionedVariable, checkpoint: str | None, name: str | None) -> None:
    """Make a tensor of a checkpoint, if there is one, the table's initial value."""
    if checkpoint is not None and name is not None:
        init_from_checkpoint(checkpoint, {name: parts_of(table)})


def check_checkpoint(checkpoint: str | None, tensor_name: str | None, key: str) -> None:
    """Refuse half of a place in a checkpoint."""
    if (checkpoint is None) != (tensor_name is None):
        raise ValueError(f"The column {key!r} needs both ckpt_to_load_from and tensor_name_in_ckpt, or neither.")


def checked_initializer(initializer: InitializerLike | None, size: int, key: str) -> InitializerLike:
    """A table's initializer. The default has a variance of about 1 / `size`."""
    if not (initializer is None or callable(initializer)):
        raise ValueError(f"The initializer of {key!r} must be a function of the shape, not {initializer!r}.")
    return TruncatedNormal(0.0, 1 / math.sqrt(size)) if initializer is None else initializer


def indicator_column(categorical_column: CategoricalColumn) -> IndicatorColumn:
    """A vector with the count of each id, or with the sum of its weights."""
    return IndicatorColumn(checked(categorical_column, CategoricalColumn, "indicator_column"))


def embedding_column(
    categorical_column: CategoricalColumn,
    dimension: int,
    combiner: str = "mean",
    initializer: InitializerLike | None = None,
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> EmbeddingColumn:
    """The "mean", "sum" or "sqrtn" of the rows that an example's ids have in a table. With no ids, it is zeros."""
    key = checked(categorical_column, CategoricalColumn, "embedding_column").name
    check_checkpoint(ckpt_to_load_from, tensor_name_in_ckpt, key)
    initializer = checked_initializer(initializer, checked_count(dimension, "dimension", key), key)
    options = ckpt_to_load_from, tensor_name_in_ckpt, max_norm, trainable
    return EmbeddingColumn(categorical_column, dimension, combiner, initializer, *options)


def shared_embedding_columns(
    categorical_columns: Sequence[CategoricalColumn],
    dimension: int,
    combiner: str = "mean",
    initializer: InitializerLike | None = None,
    shared_embedding_collection_name: str | None = None,
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> list[SharedEmbeddingColumn]:
    """An `embedding_column` for each of some columns of one kind and size, all with the same table."""
    options = combiner, initializer, ckpt_to_load_from, tensor_name_in_ckpt, max_norm, trainable
    separate = [embedding_column(column, dimension, *options) for column in categorical_columns]
    if not separate:
        raise ValueError("shared_embedding_columns needs at least one column.")
    first = categorical_columns[0]
    for column in categorical_columns:
        if (_kind(column), column.num_buckets) != (_kind(first), first.num_buckets):
            raise ValueError(f"Columns that share a table must be of one kind and size, unlike {first} and {column}.")
    name = shared_embedding_collection_name or shared_name(sorted(column.name for column in categorical_columns))
    return [SharedEmbeddingColumn(**vars(each), shared_embedding_collection_name=name) for each in separate]


def _kind(column: CategoricalColumn) -> type:
    is_wrapper = isinstance(column, WeightedCategoricalColumn | SequenceCategoricalColumn)
    return _kind(vars(column)["categorical_column"]) if is_wrapper else type(column)
