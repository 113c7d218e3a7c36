"""Tables between words and ids, with hash buckets for the words that a vocabulary lacks."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

from gpugraph.framework.conversion import constant, convert_to_tensor, required
from gpugraph.framework.dtypes import DType, as_dtype, int64, string
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops import strings
from gpugraph.ops.array import core, filling, selecting, shapes
from gpugraph.ops.math import arithmetic, casts, comparisons
from gpugraph.ops.state.lookup import LookupInterface, StaticHashTable, on_keys
from gpugraph.ops.state.table_initializers import (
    KeyValueTensorInitializer,
    TableInitializerBase,
    TextFileIdTableInitializer,
    TextFileStringTableInitializer,
)
from gpugraph.ops.state.table_ops import LINE_NUMBER, WHOLE_LINE


class HasherSpec(NamedTuple):
    """The hash that puts unknown keys into buckets: "fasthash", "legacy", or "stronghash" with its key."""

    hasher: str
    key: Sequence[int] | None


FastHashSpec = HasherSpec("fasthash", None)


class StrongHashSpec(HasherSpec):
    """SipHash, under a key of two integers."""

    __slots__ = ()

    def __new__(cls, key: Sequence[int]) -> Self:
        """Check the key."""
        if len(key) != 2:
            raise ValueError(f"The key must be two integers, not {len(key)}.")
        if not all(isinstance(each, Integral) for each in key):
            raise TypeError(f"The key must be two integers, not {key!r}.")
        return tuple.__new__(cls, ("stronghash", key))


def _buckets(text: Tensor, count: int, spec: HasherSpec) -> Tensor:
    if spec.hasher == "fasthash":
        return strings.string_to_hash_bucket_fast(text, count, "hash_bucket")
    if spec.hasher == "legacy":
        return strings.string_to_hash_bucket(text, count, "hash_bucket")
    if spec.hasher == "stronghash":
        return strings.string_to_hash_bucket_strong(text, count, required(spec.key, "key"), "hash_bucket")
    raise ValueError(f"Unknown hasher {spec.hasher!r}: use 'fasthash', 'legacy' or 'stronghash'.")


def _stored_dtype(key_dtype: DTypeLike) -> DType:
    if not (as_dtype(key_dtype).is_integer or as_dtype(key_dtype).base_dtype is string):
        raise TypeError(f"A table's keys are strings or integers, not {as_dtype(key_dtype).name}.")
    return int64 if as_dtype(key_dtype).is_integer else string


class IdTableWithHashBuckets(LookupInterface):
    """Gives the keys that `table` lacks the `num_oov_buckets` ids after its own, by their hash. It may be None."""

    def __init__(
        self,
        table: StaticHashTable | None,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(key_dtype or (string if table is None else table.key_dtype), int64)
        stored = _stored_dtype(self.key_dtype)
        if table is not None and (table.key_dtype, table.value_dtype) != (stored, int64):
            given = f"{table.key_dtype.name} to {table.value_dtype.name}"
            raise TypeError(
                f"For keys of {self.key_dtype.name}, the table must map {stored.name} to int64, not {given}."
            )
        if num_oov_buckets < (table is None):
            raise ValueError("num_oov_buckets must be at least 0, and at least 1 if there is no table.")
        if not isinstance(hasher_spec, HasherSpec):
            raise TypeError(f"hasher_spec must be a HasherSpec, not {hasher_spec!r}.")
        self._table = table
        self._handle = None if table is None else table.resource_handle
        self._bucket_count = num_oov_buckets
        self._hasher_spec = hasher_spec
        self._name = (name or "").rstrip("/").rpartition("/")[2] or ("hash_bucket" if table is None else table.name)

    @property
    def name(self) -> str:
        return self._name

    @property
    def initializer(self) -> Operation:
        """The op that fills the table."""
        if self._table is not None:
            return self._table.initializer
        with name_scope("init"):
            return core.no_op()

    init = initializer

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The id of each key, in a tensor that is dense, sparse or ragged like `keys`."""
        return on_keys(lambda values: self._ids(values, name), keys)

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids."""
        with name_scope(name, f"{self.name}_Size", [self._handle]):
            return (constant(0, int64) if self._table is None else self._table.size()) + self._bucket_count

    def _ids(self, keys: Operand, name: str | None) -> Tensor:
        self._check_keys(keys)
        keys = convert_to_tensor(keys, self.key_dtype)
        if self._table is not None:
            keys = casts.cast(keys, self._table.key_dtype)
            if not self._bucket_count:
                return self._table.lookup(keys, name)
        with name_scope(name, f"{self.name}_Lookup", [keys]):
            text = strings.as_string(keys) if self.key_dtype.is_integer else convert_to_tensor(keys)
            buckets = _buckets(text, self._bucket_count, self._hasher_spec)
            if self._table is None:
                return buckets
            ids = self._table.lookup(keys)
            buckets = arithmetic.add(buckets, self._table.size())
            return selecting.where_v2(comparisons.not_equal(ids, self._table.default_value), ids, buckets)


class StaticVocabularyTable(IdTableWithHashBuckets):
    """A table of ids that `initializer`, if any, fills, with `num_oov_buckets` more ids for other keys."""

    def __init__(
        self,
        initializer: TableInitializerBase | None,
        num_oov_buckets: int,
        lookup_key_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        if num_oov_buckets < 1:
            raise ValueError("oov_buckets must be > 0.")
        table = None if initializer is None else StaticHashTable(initializer, -1)
        super().__init__(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)


IdTable = StaticHashTable | IdTableWithHashBuckets


def _id_table(
    initializer: TableInitializerBase, default: int, buckets: int, hasher_spec: HasherSpec, key_dtype: DTypeLike
) -> IdTable:
    table = StaticHashTable(initializer, default)
    return IdTableWithHashBuckets(table, buckets, hasher_spec, key_dtype=key_dtype) if buckets else table


def _positions(vocabulary: Tensor) -> Tensor:
    return casts.cast(filling.range_(shapes.size(vocabulary)), int64)


def index_table_from_file(
    vocabulary_file: Operand | None = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: DTypeLike = string,
    name: str | None = None,
    key_column_index: int = WHOLE_LINE,
    value_column_index: int = LINE_NUMBER,
    delimiter: str = "\t",
) -> IdTable:
    """A table from a file's lines to their numbers. Other keys give a hash bucket, or else `default_value`."""
    filename = required(vocabulary_file, "vocabulary_file")
    with name_scope(name, "string_to_index"), name_scope("hash_table"):
        initializer = TextFileIdTableInitializer(
            filename,
            key_column_index,
            value_column_index,
            vocab_size,
            delimiter,
            "table_init",
            _stored_dtype(key_dtype),
        )
        return _id_table(initializer, default_value, num_oov_buckets, hasher_spec, key_dtype)


def index_table_from_tensor(
    vocabulary_list: Operand,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: DTypeLike = string,
    name: str | None = None,
) -> IdTable:
    """A table from a vector's elements to their indices. Other keys give a hash bucket, or else `default_value`."""
    stored = _stored_dtype(dtype)
    with name_scope(name, "string_to_index"):
        keys = convert_to_tensor(required(vocabulary_list, "vocabulary_list"))
        if not (keys.dtype.is_integer if stored is int64 else keys.dtype.base_dtype is string):
            raise ValueError(f"Expected {as_dtype(dtype).name}, got {keys.dtype.name}.")
        positions = _positions(keys)
        with name_scope("hash_table"):
            initializer = KeyValueTensorInitializer(casts.cast(keys, stored), positions, name="table_init")
            return _id_table(initializer, default_value, num_oov_buckets, hasher_spec, dtype)


def index_to_string_table_from_file(
    vocabulary_file: Operand,
    vocab_size: int | None = None,
    default_value: Operand = "UNK",
    name: str | None = None,
    key_column_index: int = LINE_NUMBER,
    value_column_index: int = WHOLE_LINE,
    delimiter: str = "\t",
) -> StaticHashTable:
    """A table from the numbers of a file's lines to the lines."""
    with name_scope(name, "index_to_string"):
        initializer = TextFileStringTableInitializer(
            vocabulary_file, key_column_index, value_column_index, vocab_size, delimiter, "table_init"
        )
        return StaticHashTable(initializer, default_value)


def index_to_string_table_from_tensor(
    vocabulary_list: Operand, default_value: Operand = "UNK", name: str | None = None
) -> StaticHashTable:
    """A table from positions in a vector of strings to the strings."""
    with name_scope(name, "index_to_string"):
        words = convert_to_tensor(required(vocabulary_list, "vocabulary_list"), string)
        return StaticHashTable(KeyValueTensorInitializer(_positions(words), words, name="table_init"), default_value)
