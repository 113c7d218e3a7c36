"""What fills a static table: two tensors, or a text file."""

from __future__ import annotations

import os
from typing import Any, Protocol

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype, int64, string
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.state.table_ops import LINE_NUMBER, WHOLE_LINE


class _Fillable(Protocol):
    @property
    def key_dtype(self) -> DType: ...
    @property
    def value_dtype(self) -> DType: ...
    @property
    def resource_handle(self) -> Any: ...


class TextFileIndex:
    """What a text file's key or value can be, besides the number of a column."""

    WHOLE_LINE = WHOLE_LINE
    LINE_NUMBER = LINE_NUMBER


class TableInitializerBase:
    """Gives a table its entries. A subclass implements `initialize`."""

    _shared_name = ""  # tables whose initializers have the same one are one table

    def __init__(self, key_dtype: DTypeLike, value_dtype: DTypeLike) -> None:
        self._key_dtype = as_dtype(key_dtype).base_dtype
        self._value_dtype = as_dtype(value_dtype).base_dtype

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype

    def initialize(self, table: _Fillable) -> Operation:
        """The op that fills `table`, which it also adds to the graph's table initializers."""
        raise NotImplementedError(f"{type(self).__name__} must implement initialize.")

    def _filling(self, op_type: str, table: _Fillable, name: str, *inputs: Operand, **attrs: Any) -> Operation:
        if (table.key_dtype, table.value_dtype) != (self.key_dtype, self.value_dtype):
            mine, theirs = (f"{each.key_dtype.name} to {each.value_dtype.name}" for each in (self, table))
            raise TypeError(f"The initializer maps {mine}, but the table {theirs}.")
        with name_scope(name, values=[table.resource_handle, *inputs]):
            op = apply_op(op_type, table.resource_handle, *inputs, **attrs)
        op.graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, op)
        return op


class KeyValueTensorInitializer(TableInitializerBase):
    """Fills a table from a tensor of keys and one of values."""

    def __init__(
        self,
        keys: Operand,
        values: Operand,
        key_dtype: DTypeLike | None = None,
        value_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        with control_dependencies(None):
            self._keys = convert_to_tensor(keys, key_dtype, "keys")
            self._values = convert_to_tensor(values, value_dtype, "values")
        self._name = name or "key_value_init"
        super().__init__(self._keys.dtype, self._values.dtype)

    def initialize(self, table: _Fillable) -> Operation:
        """The op that fills `table`."""
        return self._filling("LookupTableImportV2", table, self._name, self._keys, self._values)


class TextFileInitializer(TableInitializerBase):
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
        super().__init__(key_dtype, value_dtype)
        if filename is None or (isinstance(filename, str | bytes) and not filename):
            raise ValueError("A filename is required.")
        for role, index, dtype in (("key", key_index, self.key_dtype), ("value", value_index, self.value_dtype)):
            if index < WHOLE_LINE:
                raise ValueError(f"Invalid {role} index {index}.")
            if index == LINE_NUMBER and dtype is not int64:
                raise ValueError(f"Signature mismatch. Line numbers are int64, but the {role}s are {dtype.name}.")
            if index == WHOLE_LINE and dtype is not string and not (role == "key" and dtype.is_integer):
                raise ValueError(f"Signature mismatch. Whole lines cannot be {role}s of {dtype.name}.")
        if vocab_size is not None and vocab_size < 1:
            raise ValueError(f"Invalid vocab_size {vocab_size}.")
        if isinstance(filename, str | bytes | os.PathLike):
            parts = os.fsdecode(filename), vocab_size, key_index, value_index
            self._shared_name = "_".join(["hash_table", *(str(part) for part in parts if part is not None)])
        with control_dependencies(None):
            self._filename = convert_to_tensor(filename, string, "asset_path")
        self._name = name or "text_file_init"
        self._attrs: dict[str, Any] = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
        }

    def initialize(self, table: _Fillable) -> Operation:
        """The op that fills `table`."""
        op = self._filling("InitializeTableFromTextFileV2", table, self._name, self._filename, **self._attrs)
        if self._filename.op.type == "Const":
            op.graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, self._filename)
        return op


class TextFileIdTableInitializer(TextFileInitializer):
    """Fills a table of ids, by default from each line of a file to its number."""

    def __init__(
        self,
        filename: Operand,
        key_column_index: int = WHOLE_LINE,
        value_column_index: int = LINE_NUMBER,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = "text_file_id_table_init",
        key_dtype: DTypeLike = string,
    ) -> None:
        super().__init__(filename, key_dtype, key_column_index, int64, value_column_index, vocab_size, delimiter, name)


class TextFileStringTableInitializer(TextFileInitializer):
    """Fills a table of strings, by default from the number of each line of a file to the line."""

    def __init__(
        self,
        filename: Operand,
        key_column_index: int = LINE_NUMBER,
        value_column_index: int = WHOLE_LINE,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = "text_file_string_table_init",
    ) -> None:
        super().__init__(filename, int64, key_column_index, string, value_column_index, vocab_size, delimiter, name)
