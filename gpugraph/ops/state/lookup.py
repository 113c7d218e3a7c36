"""Lookup tables, their initializers, and vocabularies built from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor, required
from gpugraph.framework.dtypes import DType, as_dtype, int64, string
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collection, get_collection, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops import strings
from gpugraph.ops.array import core, filling, selecting, shapes
from gpugraph.ops.math import casts
from gpugraph.ops.state.table_ops import LINE_NUMBER, WHOLE_LINE


class TextFileIndex:
    """What a text file's key or value can be, besides the number of a column."""

    WHOLE_LINE = WHOLE_LINE
    LINE_NUMBER = LINE_NUMBER


class HasherSpec(NamedTuple):
    """The hash that puts unknown keys into buckets. Only `FastHashSpec` is supported."""

    hasher: str
    key: Sequence[int] | None


FastHashSpec = HasherSpec("fasthash", None)


class KeyValueTensorInitializer:
    """Fills a table from a tensor of keys and one of values."""

    def __init__(
        self,
        keys: Operand,
        values: Operand,
        key_dtype: DTypeLike | None = None,
        value_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        self._keys = convert_to_tensor(keys, key_dtype, "keys")
        self._values = convert_to_tensor(values, value_dtype, "values")
        self.key_dtype = self._keys.dtype.base_dtype
        self.value_dtype = self._values.dtype.base_dtype
        self._name = name

    def initialize(self, table: StaticHashTable) -> Operation:
        """The op that fills `table`."""
        with name_scope(self._name, "key_value_init", [self._keys]):
            return apply_op("LookupTableImportV2", table.resource_handle, self._keys, self._values)


class TextFileInitializer:
    """Fills a table with an entry for each of a file's lines, or for the first `vocab_size`."""

    def __init__(
        self,
        filename: Operand,
        key_dtype: DTypeLike,
        key_index: int,
        value_dtype: DTypeLike,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
    ) -> None:
        self.key_dtype = as_dtype(key_dtype)
        self.value_dtype = as_dtype(value_dtype)
        for role, index, dtype in (("key", key_index, self.key_dtype), ("value", value_index, self.value_dtype)):
            if index < WHOLE_LINE:
                raise ValueError(f"Invalid {role} index {index}.")
            if index == LINE_NUMBER and dtype is not int64:
                raise ValueError(f"Signature mismatch. Line numbers are int64, but the {role}s are {dtype.name}.")
        if vocab_size is not None and vocab_size < 1:
            raise ValueError(f"Invalid vocab_size {vocab_size}.")
        self._filename = convert_to_tensor(filename, string, "asset_path")
        self._name = name
        self._attrs: dict[str, Any] = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
        }

    def initialize(self, table: StaticHashTable) -> Operation:
        """The op that fills `table`."""
        with name_scope(self._name, "text_file_init", [self._filename]):
            if self._filename.op.type == "Const":
                add_to_collection(GraphKeys.ASSET_FILEPATHS, self._filename)
            return apply_op("InitializeTableFromTextFileV2", table.resource_handle, self._filename, **self._attrs)


def _on_elements(function: Callable[[Operand], Tensor], keys: Operand | SparseTensor) -> Tensor | SparseTensor:
    if isinstance(keys, SparseTensor):
        return SparseTensor(keys.indices, function(keys.values), keys.dense_shape)
    return function(keys)


class _Table:
    name: str
    key_dtype: DType
    value_dtype: DType
    default_value: Tensor
    resource_handle: Tensor

    def lookup(self, keys: Operand | SparseTensor, name: str | None = None) -> Any:
        """The value of each key, in a tensor or a SparseTensor."""
        with name_scope(name, f"{self.name}_Lookup", [self.resource_handle]):
            return _on_elements(self._find, keys)

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        with name_scope(name, f"{self.name}_Size", [self.resource_handle]):
            return make_tensor("LookupTableSizeV2", self.resource_handle)

    def export(self, name: str | None = None) -> tuple[Tensor, ...]:
        """All the keys, and their values."""
        with name_scope(name, f"{self.name}_Export", [self.resource_handle]):
            return tuple(
                apply_op("LookupTableExportV2", self.resource_handle, Tkeys=self.key_dtype, Tvalues=self.value_dtype)
            )

    def _find(self, keys: Operand) -> Tensor:
        return make_tensor("LookupTableFindV2", self.resource_handle, keys, self.default_value, Tin=self.key_dtype)


class StaticHashTable(_Table):
    """A table that `initializer` fills once in each Session. Other keys give `default_value`."""

    _shared_name: str | None = None

    def __init__(
        self,
        initializer: KeyValueTensorInitializer | TextFileInitializer,
        default_value: Operand,
        name: str | None = None,
    ) -> None:
        self.key_dtype = initializer.key_dtype
        self.value_dtype = initializer.value_dtype
        self.default_value = convert_to_tensor(default_value, self.value_dtype)
        self.default_value.shape.assert_has_rank(0)
        dtypes = {"key_dtype": self.key_dtype, "value_dtype": self.value_dtype}
        self.resource_handle = make_tensor(
            "HashTableV2", shared_name=self._shared_name, name=name or "hash_table", **dtypes
        )
        self.name = self.resource_handle.op.name.rpartition("/")[2]
        self.initializer = self.init = initializer.initialize(self)
        self.initializer.graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, self.initializer)


class MutableHashTable(_Table):
    """A table that starts empty and can be changed. Values are scalars or vectors, like `default_value`.

    With `checkpoint`, a Saver that is given no variables saves and restores it too.
    """

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: Operand,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
    ) -> None:
        self.key_dtype = as_dtype(key_dtype)
        self.value_dtype = as_dtype(value_dtype)
        self.default_value = convert_to_tensor(default_value, self.value_dtype)
        shape = self.default_value.shape.with_rank_at_most(1)
        op_type = "MutableHashTableOfTensorsV2" if shape.rank else "MutableHashTableV2"
        attrs: dict[str, Any] = {"value_shape": shape} if shape.rank else {}
        attrs |= {"key_dtype": self.key_dtype, "value_dtype": self.value_dtype, "use_node_name_sharing": checkpoint}
        self.resource_handle = apply_op(op_type, name=name, **attrs)
        self.name = self.resource_handle.op.name.rpartition("/")[2]
        if checkpoint:
            keys, values = self.export(f"{self.name}_lookup_table_export_values")
            self._saved = {f"{name}-keys": keys, f"{name}-values": values}  # by checkpoint key
            add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self)

    def insert(self, keys: Operand, values: Operand, name: str | None = None) -> Operation:
        """The op that sets the value of each key."""
        with name_scope(name, f"{self.name}_lookup_table_insert", [self.resource_handle]):
            keys = convert_to_tensor(keys, self.key_dtype, "keys")
            values = convert_to_tensor(values, self.value_dtype, "values")
            return apply_op("LookupTableInsertV2", self.resource_handle, keys, values)

    def remove(self, keys: Operand, name: str | None = None) -> Operation:
        """The op that takes out those of the keys that are present."""
        with name_scope(name, f"{self.name}_lookup_table_remove", [self.resource_handle]):
            return apply_op("LookupTableRemoveV2", self.resource_handle, keys, Tin=self.key_dtype)


class HashTable(StaticHashTable):
    """A StaticHashTable that shares its entries with the others of its `shared_name`."""

    def __init__(
        self,
        initializer: KeyValueTensorInitializer | TextFileInitializer,
        default_value: Operand,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        self._shared_name = shared_name
        super().__init__(initializer, default_value, name)


class IdTableWithHashBuckets:
    """Gives the keys that `table` lacks the `num_oov_buckets` ids after its own, by their hash."""

    def __init__(
        self,
        table: StaticHashTable,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: DTypeLike | None = None,
    ) -> None:
        if hasher_spec != FastHashSpec:
            raise NotImplementedError(f"Only FastHashSpec is supported, not {hasher_spec}.")
        if table is None or num_oov_buckets < 0:
            raise ValueError("A table is needed, and num_oov_buckets must be at least 0.")
        self._table = table
        self._buckets = num_oov_buckets
        self.name = name or table.name
        self.key_dtype = as_dtype(key_dtype or table.key_dtype)
        self.value_dtype = int64
        self.initializer = self.init = table.initializer

    def lookup(self, keys: Operand | SparseTensor, name: str | None = None) -> Any:
        """The id of each key, in a tensor or a SparseTensor."""
        with name_scope(name, f"{self.name}_Lookup", [self._table.resource_handle]):
            return _on_elements(self._ids, keys)

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids."""
        with name_scope(name, f"{self.name}_Size", [self._table.resource_handle]):
            return self._table.size() + self._buckets

    def _ids(self, keys: Operand) -> Tensor:
        keys = convert_to_tensor(keys, self.key_dtype)
        ids = self._table.lookup(casts.cast(keys, self._table.key_dtype))
        if not self._buckets:
            return ids
        text = keys if self.key_dtype is string else strings.as_string(keys)
        buckets = strings.string_to_hash_bucket_fast(text, self._buckets) + self._table.size()
        return selecting.where(make_tensor("NotEqual", ids, self._table.default_value), ids, buckets)


class StaticVocabularyTable(IdTableWithHashBuckets):
    """A table of ids that `initializer` fills, with `num_oov_buckets` more ids for other keys."""

    def __init__(
        self,
        initializer: KeyValueTensorInitializer | TextFileInitializer,
        num_oov_buckets: int,
        lookup_key_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        if num_oov_buckets < 1:
            raise ValueError("oov_buckets must be > 0.")
        super().__init__(StaticHashTable(initializer, -1), num_oov_buckets, name=name, key_dtype=lookup_key_dtype)


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """The op that fills every table of the default graph."""
    return core.group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


def _stored_dtype(key_dtype: DTypeLike) -> DType:
    if not (as_dtype(key_dtype).is_integer or key_dtype == string):
        raise TypeError("Only integer and string keys are supported.")
    return string if key_dtype == string else int64


def _with_buckets(
    table: StaticHashTable, count: int, hasher_spec: HasherSpec, key_dtype: DTypeLike
) -> StaticHashTable | IdTableWithHashBuckets:
    is_plain = not count and table.key_dtype == key_dtype
    return table if is_plain else IdTableWithHashBuckets(table, count, hasher_spec, key_dtype=key_dtype)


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
) -> StaticHashTable | IdTableWithHashBuckets:
    """A table from a file's lines to their numbers. Other keys give a hash bucket, or else `default_value`."""
    with name_scope(name, "string_to_index"), name_scope("hash_table"):
        columns = _stored_dtype(key_dtype), key_column_index, int64, value_column_index
        initializer = TextFileInitializer(
            required(vocabulary_file, "vocabulary_file"), *columns, vocab_size, delimiter, "table_init"
        )
        return _with_buckets(StaticHashTable(initializer, default_value), num_oov_buckets, hasher_spec, key_dtype)


def index_table_from_tensor(
    vocabulary_list: Operand,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: DTypeLike = string,
    name: str | None = None,
) -> StaticHashTable | IdTableWithHashBuckets:
    """A table from a vector's elements to their indices. Other keys give a hash bucket, or else `default_value`."""
    with name_scope(name, "string_to_index"):
        keys = convert_to_tensor(vocabulary_list)
        if _stored_dtype(keys.dtype.base_dtype) is not _stored_dtype(dtype):
            raise ValueError(f"Expected {as_dtype(dtype).name}, got {keys.dtype.name}.")
        positions = _positions(keys)
        with name_scope("hash_table"):
            initializer = KeyValueTensorInitializer(
                casts.cast(keys, _stored_dtype(dtype)), positions, name="table_init"
            )
            return _with_buckets(StaticHashTable(initializer, default_value), num_oov_buckets, hasher_spec, dtype)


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
        columns = int64, key_column_index, string, value_column_index
        return StaticHashTable(
            TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter, "table_init"), default_value
        )


def index_to_string_table_from_tensor(
    vocabulary_list: Operand, default_value: Operand = "UNK", name: str | None = None
) -> StaticHashTable:
    """A table from positions in a vector of strings to the strings."""
    with name_scope(name, "index_to_string"):
        words = convert_to_tensor(vocabulary_list, string)
        return StaticHashTable(KeyValueTensorInitializer(_positions(words), words, name="table_init"), default_value)


def index_table_from_mapping(
    mapping: Operand,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: DTypeLike = string,
    name: str | None = None,
) -> StaticHashTable | IdTableWithHashBuckets:
    """`index_table_from_tensor`, with the keyword that tf.contrib gives its vocabulary."""
    return index_table_from_tensor(mapping, num_oov_buckets, default_value, hasher_spec, dtype, name)


def index_to_string_table_from_mapping(
    mapping: Operand, default_value: Operand = "UNK", name: str | None = None
) -> StaticHashTable:
    """`index_to_string_table_from_tensor`, with the keyword that tf.contrib gives its vocabulary."""
    return index_to_string_table_from_tensor(mapping, default_value, name)
