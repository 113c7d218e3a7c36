"""Lookup tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collection, control_dependencies, get_collection, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import core
from gpugraph.ops.state import table_ops  # noqa: F401  (defines the ops)

if TYPE_CHECKING:
    from gpugraph.ops.state.table_initializers import TableInitializerBase


def on_keys(function: Callable[[Any], Tensor], keys: Any) -> Any:
    """`function` of a tensor of keys, or of the values of a sparse or a ragged one."""
    if isinstance(keys, SparseTensor):
        return SparseTensor(keys.indices, function(keys.values), keys.dense_shape)
    return keys.with_flat_values(function(keys.flat_values)) if hasattr(keys, "flat_values") else function(keys)


class LookupInterface:
    """A map from keys of one dtype to values of another. A subclass implements `lookup` and `size`."""

    _handle: Any = None

    def __init__(self, key_dtype: DTypeLike, value_dtype: DTypeLike) -> None:
        self._key_dtype = as_dtype(key_dtype)
        self._value_dtype = as_dtype(value_dtype)

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype

    @property
    def resource_handle(self) -> Any:
        """The tensor that stands for the table, if it has one."""
        return self._handle

    @property
    def name(self) -> str:
        """The name of the table's node, without its scope."""
        return self._handle.op.name.rpartition("/")[2]

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key."""
        raise NotImplementedError(f"{type(self).__name__} must implement lookup.")

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        with name_scope(name, f"{self.name}_Size", [self._handle]):
            return make_tensor("LookupTableSizeV2", self._handle)

    def _check_keys(self, keys: Any) -> None:
        if isinstance(keys, TensorLike) and keys.dtype.base_dtype is not self.key_dtype:
            raise TypeError(f"Signature mismatch. The keys must be of {self.key_dtype.name}, not {keys.dtype.name}.")

    def _exported(self, name: str) -> tuple[Tensor, ...]:
        with name_scope(name, values=[self._handle]):
            return tuple(apply_op("LookupTableExportV2", self._handle, Tkeys=self.key_dtype, Tvalues=self.value_dtype))


class InitializableLookupTableBase(LookupInterface):
    """A table that `initializer` fills once in each Session. Other keys give `default_value`."""

    _shared_name: str | None = None
    _node_name: str | None = None

    def __init__(self, default_value: Operand, initializer: TableInitializerBase) -> None:
        super().__init__(initializer.key_dtype, initializer.value_dtype)
        with control_dependencies(None):  # a table that is made inside a loop or a branch is still filled from outside
            self._default_value = convert_to_tensor(default_value, self.value_dtype)
            self._default_value.shape.assert_has_rank(0)
            self._handle = make_tensor(
                "HashTableV2",
                shared_name=self._shared_name or getattr(initializer, "_shared_name", ""),
                key_dtype=self.key_dtype,
                value_dtype=self.value_dtype,
                name=self._node_name or "hash_table",
            )
            self._init_op = initializer.initialize(self)

    @property
    def default_value(self) -> Tensor:
        return self._default_value

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key, in a tensor that is dense, sparse or ragged like `keys`."""

        def find(keys: Operand) -> Tensor:
            self._check_keys(keys)
            with name_scope(name, f"{self.name}_Lookup", [self._handle]):
                return make_tensor("LookupTableFindV2", self._handle, keys, self._default_value, Tin=self.key_dtype)

        return on_keys(find, keys)


class StaticHashTable(InitializableLookupTableBase):
    """A table that `initializer` fills once in each Session. Other keys give `default_value`."""

    def __init__(self, initializer: TableInitializerBase, default_value: Operand, name: str | None = None) -> None:
        self._node_name = name
        super().__init__(default_value, initializer)

    @property
    def initializer(self) -> Operation:
        """The op that fills the table."""
        return self._init_op

    init = initializer

    def export(self, name: str | None = None) -> tuple[Tensor, ...]:
        """All the keys, and their values."""
        return self._exported(name or f"{self.name}_Export")


class HashTable(StaticHashTable):
    """A StaticHashTable that shares its entries with the others of its `shared_name`."""

    def __init__(
        self,
        initializer: TableInitializerBase,
        default_value: Operand,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        self._shared_name = shared_name
        super().__init__(initializer, default_value, name)


class MutableHashTable(LookupInterface):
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
        super().__init__(key_dtype, value_dtype)
        self.default_value = convert_to_tensor(default_value, self.value_dtype)
        shape = self.default_value.shape
        op_type = "MutableHashTableOfTensorsV2" if shape.rank else "MutableHashTableV2"
        attrs: dict[str, Any] = {"value_shape": shape} if shape.rank else {}
        attrs |= {"key_dtype": self.key_dtype, "value_dtype": self.value_dtype, "use_node_name_sharing": checkpoint}
        self._adopt(make_tensor(op_type, name=name, **attrs), name, checkpoint)

    def _adopt(self, handle: Tensor, name: str, checkpoint: bool) -> None:
        self._handle = handle
        if checkpoint:
            self._saved = self.export()
            self._saved_name = name
            add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key, or the default."""

        def find(keys: Operand) -> Tensor:
            keys = convert_to_tensor(keys, self.key_dtype, "keys")
            return make_tensor("LookupTableFindV2", self._handle, keys, self.default_value)

        with name_scope(name, f"{self.name}_lookup_table_find", [self._handle]):
            return on_keys(find, keys)

    def insert(self, keys: Operand, values: Operand, name: str | None = None) -> Operation:
        """The op that sets the value of each key."""
        with name_scope(name, f"{self.name}_lookup_table_insert", [self._handle]):
            keys = convert_to_tensor(keys, self.key_dtype, "keys")
            values = convert_to_tensor(values, self.value_dtype, "values")
            return apply_op("LookupTableInsertV2", self._handle, keys, values)

    def remove(self, keys: Operand, name: str | None = None) -> Operation:
        """The op that takes out those of the keys that are present."""
        self._check_keys(keys)
        with name_scope(name, f"{self.name}_lookup_table_remove", [self._handle]):
            return apply_op("LookupTableRemoveV2", self._handle, keys, Tin=self.key_dtype)

    def export(self, name: str | None = None) -> tuple[Tensor, ...]:
        """All the keys, and their values."""
        return self._exported(name or f"{self.name}_lookup_table_export_values")


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """The op that fills every table of the default graph."""
    return core.group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)
