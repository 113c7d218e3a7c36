"""The columns of `tf.contrib.layers`, which came before `tf.feature_column`. They also work wherever its columns do."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple

from gpugraph.addons.feature_column import categorical, encodings, numeric
from gpugraph.addons.feature_column.base import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    FeatureTransformationCache,
    IdWeightPair,
    StateManager,
    Word,
    described,
)
from gpugraph.addons.feature_column.categorical import with_values
from gpugraph.addons.feature_column.ranks import dense_of_rank, flattened
from gpugraph.framework.dtypes import DType, float32, int32, int64
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.parsing.examples import Feature, FixedLenFeature, VarLenFeature
from gpugraph.networks.embeddings import safe_embedding_lookup_sparse
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.math.arithmetic import floormod
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.thresholds import bucketize
from gpugraph.ops.sparse.crosses import sparse_feature_cross
from gpugraph.ops.sparse.structure import sparse_concat, sparse_merge, sparse_slice, sparse_tensor_to_dense
from gpugraph.ops.state.vocabularies import index_table_from_file, index_table_from_tensor
from gpugraph.ops.strings import as_string, string_to_hash_bucket_strong
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.variable import Variable

if TYPE_CHECKING:
    from gpugraph.variables.partitioned import PartitionedVariable

_SPARSE_SCOPE = "DenseToSparseTensor"


class ContribColumn(FeatureColumn):
    """These columns are ordered by `key`, and so by kind before name."""

    @property
    def key(self) -> str:
        """A description that tells the column from any other."""
        shown = [each.name for each in fields(self) if each.repr]  # type: ignore[arg-type]
        return f"_{type(self).__name__}({', '.join(f'{name}={getattr(self, name)}' for name in shown)})"

    @property
    def config(self) -> dict[str, Feature]:
        """How `parse_example` is to parse the raw features."""
        return self.parse_example_spec

    @property
    def _is_v2_column(self) -> bool:
        return False


class ContribDenseColumn(ContribColumn, DenseColumn):
    """A column that can be the input of a network."""

    def network_input(self, transformed: Any, rank: int, state: StateManager) -> Tensor:
        """The transformed feature as `[batch, width]` or, with a `rank` of 3, as `[batch, time, width]`."""
        return dense_of_rank(transformed, rank, self)

    def get_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager) -> Tensor:
        return self.network_input(cache.get(self), 2, state_manager)


class ContribIdColumn(ContribColumn, CategoricalColumn):
    """A column of ids, with its own way to combine their weights in a linear model."""

    combiner: str

    @property
    def length(self) -> int:
        """The number of categories."""
        return self.num_buckets

    def ids_and_weights(self, transformed: Any) -> IdWeightPair:
        """What the transformed feature holds."""
        return IdWeightPair(transformed, None)

    def get_sparse_tensors(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> IdWeightPair:
        return self.ids_and_weights(cache.get(self))


@dataclass(frozen=True)
class RealValuedColumn(ContribDenseColumn):
    """See `real_valued_column`."""

    column_name: str
    dimension: int
    default_value: tuple[float, ...] | None
    dtype: DType
    normalizer: numeric.Normalizer | None = field(repr=False)

    @property
    def name(self) -> str:
        return self.column_name

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        default = None if self.default_value is None else list(self.default_value)
        return {self.name: FixedLenFeature([self.dimension], self.dtype, default)}

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Tensor:
        return numeric.as_floats(self, cache.get(self.name), self.normalizer)

    def get_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager) -> Tensor:
        return cache.get(self)


@dataclass(frozen=True)
class BucketizedColumn(ContribDenseColumn, ContribIdColumn):
    """See `bucketized_column`."""

    source_column: RealValuedColumn
    boundaries: tuple[float, ...]
    combiner = "sum"

    @property
    def name(self) -> str:
        return f"{self.source_column.name}_bucketized"

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return [self.source_column]

    @property
    def length(self) -> int:
        return len(self.boundaries) + 1

    @property
    def num_buckets(self) -> int:
        return self.length * self.source_column.dimension

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.num_buckets])

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Tensor:
        return bucketize(cache.get(self.source_column), self.boundaries, "bucketize")

    def network_input(self, transformed: Tensor, rank: int, state: StateManager) -> Tensor:
        if rank != 2:
            raise ValueError(f"{described(self)} cannot encode sequences.")
        vectors = filling.one_hot(cast(transformed, int64), self.length, 1.0, 0.0)
        return shapes.reshape(vectors, [-1, self.num_buckets], "reshape")

    def ids_and_weights(self, transformed: Tensor) -> IdWeightPair:
        if self.source_column.dimension > 1:
            return IdWeightPair(numeric.bucket_ids(transformed, self.source_column.dimension, self.length), None)
        batch = shapes.shape(transformed, "shape")[0]
        coordinates = filling.range_(0, batch), filling.zeros([batch], int32)
        ids = shapes.reshape(transformed, [-1], "reshape")
        return IdWeightPair(numeric.sparse_matrix(*coordinates, ids, batch, 1), None)


class LookupConfig(NamedTuple):
    """A vocabulary, and what becomes of other words."""

    vocabulary_file: str | None
    keys: tuple[Word, ...] | None
    num_oov_buckets: int
    vocab_size: int
    default_value: int


@dataclass(frozen=True)
class SparseColumn(ContribIdColumn):
    """A column that maps each string or integer of a feature to an id."""

    column_name: str
    bucket_size: int | None
    lookup_config: Any  # a LookupConfig, unless there is a bucket_size
    combiner: str
    dtype: DType

    @property
    def name(self) -> str:
        return self.column_name

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        return {self.name: VarLenFeature(self.dtype)}

    @property
    def num_buckets(self) -> int:
        return self.bucket_size or self.lookup_config.vocab_size + self.lookup_config.num_oov_buckets

    def _feature(self, cache: FeatureTransformationCache) -> SparseTensor:
        x = cache.get(self.name)
        categorical.check_feature_dtype(self, self.name, x.dtype, self.dtype)
        if isinstance(x, SparseTensor):
            return x
        return categorical.as_sparse_feature(dense_of_rank(x, 2, self), _SPARSE_SCOPE)


class SparseColumnIntegerized(SparseColumn):
    """See `sparse_column_with_integerized_feature`."""

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> SparseTensor:
        x = self._feature(cache)
        return with_values(x, floormod(x.values, self.num_buckets, "mod"))


@dataclass(frozen=True)
class SparseColumnHashed(SparseColumn):
    """See `sparse_column_with_hash_bucket`."""

    hash_keys: tuple[tuple[int, ...], ...] | None = field(repr=False)

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> SparseTensor:
        x = self._feature(cache)
        if not self.hash_keys:
            return with_values(x, categorical.hashed(x.values, self.num_buckets))
        text = as_string(x.values) if x.dtype.is_integer else x.values
        hashes = [with_values(x, string_to_hash_bucket_strong(text, self.num_buckets, key)) for key in self.hash_keys]
        return sparse_concat(1, hashes, "lookup")


class SparseColumnKeys(SparseColumn):
    """See `sparse_column_with_keys`."""

    def transform_feature(
        self, cache: FeatureTransformationCache, state_manager: StateManager | None
    ) -> Tensor | SparseTensor:
        x = self._feature(cache)
        words = self.lookup_config
        return index_table_from_tensor(words.keys, 0, words.default_value, dtype=self.dtype, name="lookup").lookup(x)


class SparseColumnVocabulary(SparseColumn):
    """See `sparse_column_with_vocabulary_file`."""

    def transform_feature(
        self, cache: FeatureTransformationCache, state_manager: StateManager | None
    ) -> Tensor | SparseTensor:
        x = self._feature(cache)
        if x.dtype.is_integer:
            x = with_values(x, as_string(x.values))
        words = self.lookup_config
        layout = words.num_oov_buckets, words.vocab_size, words.default_value
        return index_table_from_file(words.vocabulary_file, *layout, name=f"{self.name}_lookup").lookup(x)


@dataclass(frozen=True)
class WeightedSparseColumn(ContribIdColumn):
    """See `weighted_sparse_column`."""

    sparse_id_column: ContribIdColumn
    weight_column_name: str
    dtype: DType

    @property
    def name(self) -> str:
        return f"{self.sparse_id_column.name}_weighted_by_{self.weight_column_name}"

    @property
    def combiner(self) -> str:  # type: ignore[override]
        return self.sparse_id_column.combiner

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        return self.sparse_id_column.parse_example_spec | {self.weight_column_name: VarLenFeature(self.dtype)}

    @property
    def num_buckets(self) -> int:
        return self.sparse_id_column.num_buckets

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> IdWeightPair:
        ids = cache.get(self.sparse_id_column)
        weights = categorical.as_sparse_feature(cache.get(self.weight_column_name), _SPARSE_SCOPE)
        if not weights.dtype.is_floating:
            weights = with_values(weights, cast(weights.values, float32))
        return IdWeightPair(ids, weights)

    def ids_and_weights(self, transformed: IdWeightPair) -> IdWeightPair:
        return IdWeightPair(*transformed)


@dataclass(frozen=True)
class CrossedColumn(ContribIdColumn):
    """See `crossed_column`."""

    columns: tuple[ContribIdColumn, ...]
    hash_bucket_size: int
    hash_key: int | None
    combiner: str
    ckpt_to_load_from: str | None
    tensor_name_in_ckpt: str | None

    @property
    def name(self) -> str:
        return "_X_".join(column.name for column in self.columns)

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return list(self.columns)

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def _inputs(self, cache: FeatureTransformationCache) -> Iterable[Tensor | SparseTensor]:
        for column in self.columns:
            if isinstance(column, CrossedColumn):
                yield from column._inputs(cache)
            elif isinstance(column, SparseColumn):
                yield cache.get(column.name)  # the raw feature, and not its ids
            else:
                yield column.get_sparse_tensors(cache, None).id_tensor

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> SparseTensor:
        return sparse_feature_cross(list(self._inputs(cache)), True, self.hash_bucket_size, "cross", self.hash_key)


class _Encoding(ContribDenseColumn):
    sparse_id_column: ContribIdColumn

    @property
    def parents(self) -> list[FeatureColumn | str]:
        return [self.sparse_id_column]

    @property
    def length(self) -> int:
        """The number of categories."""
        return self.sparse_id_column.num_buckets

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Any:
        return cache.get(self.sparse_id_column)


@dataclass(frozen=True)
class OneHotColumn(_Encoding):
    """See `one_hot_column`."""

    sparse_id_column: ContribIdColumn

    @property
    def name(self) -> str:
        return f"{self.sparse_id_column.name}_one_hot"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.length])

    def network_input(self, transformed: Any, rank: int, state: StateManager) -> Tensor:
        ids, weights = self.sparse_id_column.ids_and_weights(transformed)
        ids = flattened(ids, rank, self)
        if weights is None:
            return encodings.multi_hot(ids, self.length, rank - 1)
        merged = sparse_merge(ids, weights, self.length)
        known = sparse_slice(merged, filling.zeros_like(merged.dense_shape), merged.dense_shape)  # drops the id -1
        dense = sparse_tensor_to_dense(known)
        return shapes.reshape(dense, joining.concat([shapes.shape(dense)[:-1], [self.length]], 0))


@dataclass(frozen=True)
class EmbeddingColumn(_Encoding):
    """See `embedding_column` and `shared_embedding_columns`."""

    sparse_id_column: ContribIdColumn
    dimension: int
    combiner: str
    initializer: InitializerLike = field(repr=False)
    ckpt_to_load_from: str | None
    tensor_name_in_ckpt: str | None
    max_norm: float | None
    trainable: bool
    shared_embedding_name: str | None = None

    @property
    def name(self) -> str:
        return f"{self.sparse_id_column.name}{'_shared' if self.shared_embedding_name else ''}_embedding"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    def network_input(self, transformed: Any, rank: int, state: StateManager) -> Tensor:
        ids, weights = self.sparse_id_column.ids_and_weights(transformed)
        ids = flattened(ids, rank, self)
        weights = None if weights is None else flattened(weights, rank, self)
        table = self._table(state)
        encodings.start_from_checkpoint(table, self.ckpt_to_load_from, self.tensor_name_in_ckpt)
        name = f"{self.name}weights"
        return safe_embedding_lookup_sparse(table, ids, weights, self.combiner, name=name, max_norm=self.max_norm)

    def _table(self, state: StateManager) -> Variable | PartitionedVariable:
        shape = [self.length, self.dimension]

        def made() -> Variable | PartitionedVariable:
            name = self.shared_embedding_name or "weights"
            return state.create_variable(self, name, shape, trainable=self.trainable, initializer=self.initializer)

        if not self.shared_embedding_name:
            return made()
        collection = f"SHARED_EMBEDDING_COLLECTION_{self.shared_embedding_name.upper()}"
        return encodings.shared_table(self, collection, shape, made)
