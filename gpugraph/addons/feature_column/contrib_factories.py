"""The functions of `tf.contrib.layers` that check their arguments and make columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from gpugraph.addons.feature_column import contrib_columns as kinds
from gpugraph.addons.feature_column import encodings, numeric
from gpugraph.addons.feature_column.base import Word, checked, described
from gpugraph.addons.feature_column.categorical import checked_count, checked_key_dtype
from gpugraph.addons.feature_column.contrib_columns import ContribIdColumn, LookupConfig
from gpugraph.framework.dtypes import as_dtype, float32, int64, string
from gpugraph.framework.types import DTypeLike
from gpugraph.variables.initializers import InitializerLike

_NAMES_IN_SHARED_NAME = 3


def _combiner(combiner: str | None, key: str) -> str:
    if combiner not in (None, "sum", "mean", "sqrtn"):
        raise ValueError(f'The combiner of {key!r} must be "sum", "mean" or "sqrtn", not {combiner!r}.')
    return combiner or "sum"


def real_valued_column(
    column_name: str,
    dimension: int = 1,
    default_value: ArrayLike | None = None,
    dtype: DTypeLike = float32,
    normalizer: numeric.Normalizer | None = None,
) -> kinds.RealValuedColumn:
    """`dimension` numbers for each example, through `normalizer`, as floats. `default_value` is for parsing."""
    column = numeric.numeric_column(column_name, [dimension], default_value, dtype, normalizer)
    return kinds.RealValuedColumn(column_name, column.shape[0], column.default_value, column.dtype, normalizer)


def bucketized_column(source_column: kinds.RealValuedColumn, boundaries: Sequence[float]) -> kinds.BucketizedColumn:
    """The range that each number falls in. A boundary belongs to the range above it."""
    if not isinstance(source_column, kinds.RealValuedColumn):
        raise TypeError(f"bucketized_column takes a real_valued_column, which {described(source_column)} is not.")
    distinct = [edge for index, edge in enumerate(boundaries) if not index or edge != boundaries[index - 1]]
    return kinds.BucketizedColumn(source_column, numeric.checked_boundaries(distinct, source_column.name))


def sparse_column_with_integerized_feature(
    column_name: str, bucket_size: int, combiner: str = "sum", dtype: DTypeLike = int64
) -> kinds.SparseColumnIntegerized:
    """A feature's integers, modulo `bucket_size`."""
    dtype = as_dtype(dtype)
    if not dtype.is_integer:
        raise ValueError(f"The column {column_name!r} must have an integer dtype, not {dtype.name}.")
    size = checked_count(bucket_size, "bucket_size", column_name)
    return kinds.SparseColumnIntegerized(column_name, size, None, _combiner(combiner, column_name), dtype)


def sparse_column_with_hash_bucket(
    column_name: str,
    hash_bucket_size: int,
    combiner: str = "sum",
    dtype: DTypeLike = string,
    hash_keys: Sequence[Sequence[int]] | None = None,
) -> kinds.SparseColumnHashed:
    """The hashes of a feature's values. With `hash_keys`, a value has a keyed hash for each pair of integers."""
    if hash_keys is not None and not (hash_keys and all(isinstance(k, Sequence) and len(k) == 2 for k in hash_keys)):
        raise ValueError(f"The hash_keys of {column_name!r} must be a list of pairs of integers, not {hash_keys!r}.")
    size = checked_count(hash_bucket_size, "hash_bucket_size", column_name)
    options = _combiner(combiner, column_name), checked_key_dtype(dtype, column_name)
    keys = None if hash_keys is None else tuple(map(tuple, hash_keys))
    return kinds.SparseColumnHashed(column_name, size, None, *options, keys)


def sparse_column_with_keys(
    column_name: str, keys: Iterable[Word], default_value: int = -1, combiner: str = "sum", dtype: DTypeLike = string
) -> kinds.SparseColumnKeys:
    """Each word's place in `keys`. Others become `default_value`; -1 drops them."""
    words = tuple(keys)
    config = LookupConfig(None, words, 0, checked_count(len(words), "number of keys", column_name), default_value)
    options = _combiner(combiner, column_name), checked_key_dtype(dtype, column_name)
    return kinds.SparseColumnKeys(column_name, None, config, *options)


def sparse_column_with_vocabulary_file(
    column_name: str,
    vocabulary_file: str,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    combiner: str = "sum",
    dtype: DTypeLike = string,
) -> kinds.SparseColumnVocabulary:
    """Each word's line number in a file of `vocab_size` lines. Others go to a hash bucket or to `default_value`."""
    size = checked_count(vocab_size, "vocab_size", column_name)
    config = LookupConfig(vocabulary_file, None, num_oov_buckets, size, default_value)
    options = _combiner(combiner, column_name), checked_key_dtype(dtype, column_name)
    return kinds.SparseColumnVocabulary(column_name, None, config, *options)


def weighted_sparse_column(
    sparse_id_column: ContribIdColumn, weight_column_name: str, dtype: DTypeLike = float32
) -> kinds.WeightedSparseColumn:
    """A column's ids, each weighted by the number in the same place of another feature."""
    checked(sparse_id_column, ContribIdColumn, "weighted_sparse_column")
    dtype = numeric.checked_numbers(dtype, weight_column_name)
    return kinds.WeightedSparseColumn(sparse_id_column, weight_column_name, dtype)


def crossed_column(
    columns: Iterable[ContribIdColumn],
    hash_bucket_size: int,
    combiner: str = "sum",
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    hash_key: int | None = None,
) -> kinds.CrossedColumn:
    """The hash of each combination of one value from each column. No `hash_key` selects TF's first, weaker hash."""
    columns = list(columns)
    for column in columns:
        if not isinstance(column, kinds.SparseColumn | kinds.CrossedColumn | kinds.BucketizedColumn):
            raise TypeError(f"Only sparse, bucketized and crossed columns can be crossed, not {described(column)}.")
    if len(columns) < 2:
        raise ValueError(f"A cross needs at least two columns, but was given {len(columns)}.")
    ordered = tuple(sorted(columns, key=lambda column: column.name))
    name = "_X_".join(column.name for column in ordered)
    encodings.check_checkpoint(ckpt_to_load_from, tensor_name_in_ckpt, name)
    size = checked_count(hash_bucket_size, "hash_bucket_size", name)
    return kinds.CrossedColumn(
        ordered, size, hash_key, _combiner(combiner, name), ckpt_to_load_from, tensor_name_in_ckpt
    )


def one_hot_column(sparse_id_column: ContribIdColumn) -> kinds.OneHotColumn:
    """A vector with the count of each id, or with its weight."""
    return kinds.OneHotColumn(checked(sparse_id_column, ContribIdColumn, "one_hot_column"))


def embedding_column(
    sparse_id_column: ContribIdColumn,
    dimension: int,
    combiner: str = "mean",
    initializer: InitializerLike | None = None,
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> kinds.EmbeddingColumn:
    """The "mean", "sum" or "sqrtn" of the rows that an example's ids have in a table."""
    key = checked(sparse_id_column, ContribIdColumn, "embedding_column").name
    encodings.check_checkpoint(ckpt_to_load_from, tensor_name_in_ckpt, key)
    return kinds.EmbeddingColumn(
        sparse_id_column,
        checked_count(dimension, "dimension", key),
        _combiner(combiner or "mean", key),
        encodings.checked_initializer(initializer, sparse_id_column.length, key),
        ckpt_to_load_from,
        tensor_name_in_ckpt,
        max_norm,
        trainable,
    )


def shared_embedding_columns(
    sparse_id_columns: Sequence[ContribIdColumn],
    dimension: int,
    combiner: str = "mean",
    shared_embedding_name: str | None = None,
    initializer: InitializerLike | None = None,
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> Sequence[kinds.EmbeddingColumn]:
    """An `embedding_column` for each of some columns of one size, all with the same table."""
    options = combiner, initializer, ckpt_to_load_from, tensor_name_in_ckpt, max_norm, trainable
    separate = [embedding_column(column, dimension, *options) for column in sparse_id_columns]
    if len({column.length for column in separate}) != 1:
        sizes = {column.name: column.length for column in sparse_id_columns}
        raise ValueError(f"Sharing a table needs one or more columns of the same size, unlike {sizes}.")
    if shared_embedding_name is None and len(separate) > 1:
        names = sorted(column.name for column in sparse_id_columns)
        if len(names) > _NAMES_IN_SHARED_NAME:
            names[_NAMES_IN_SHARED_NAME:] = [f"plus_{len(names) - _NAMES_IN_SHARED_NAME}_others"]
        shared_embedding_name = encodings.shared_name(names)
    return tuple(column._replace(shared_embedding_name=shared_embedding_name) for column in separate)
