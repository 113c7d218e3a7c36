"""The ops on hash tables, which live in a Session."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from gpugraph.devices import FailedPrecondition, Namespace, Need, Resources, host_kernel
from gpugraph.devices.kernels.resources import resolved
from gpugraph.devices.kernels.strings.text import encoded, parsed_number
from gpugraph.formats.text import utf8_text
from gpugraph.framework.dtypes import ANY
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeRule
from gpugraph.ops.strings import path_in

# What a text file's key or value can be, besides the number of a column.
WHOLE_LINE, LINE_NUMBER = -2, -1

Entry: TypeAlias = "bool | int | float | bytes | list[Entry]"  # a key or a value, as `tolist` gives it


class _Table:
    is_mutable = False

    def __init__(self, key_dtype: np.dtype, value_dtype: np.dtype, value_shape: tuple[int, ...]) -> None:
        self.dtypes = key_dtype, value_dtype
        self.value_shape = value_shape
        self._items: dict[Entry, Entry] | None = None

    def fill(self, pairs: Iterable[tuple[Entry, Entry]]) -> None:
        items: dict[Entry, Entry] = {}
        for key, value in pairs:
            if items.setdefault(key, value) is not value and items[key] != value:
                raise FailedPrecondition(
                    f"HashTable has different value for same key. Key {key!r} has {items[key]!r} "
                    f"and trying to add value {value!r}"
                )
        if self._items not in (None, items):
            raise FailedPrecondition("Table was already initialized with different data.")
        self._items = items

    def size(self) -> int:
        return len(self._items or ())

    def items(self) -> dict[Entry, Entry]:
        if self._items is None:
            raise FailedPrecondition("Table not initialized. Run tf.tables_initializer() first.")
        return self._items

    def check(self, keys: np.ndarray, values: np.ndarray) -> None:
        if (keys.dtype, values.dtype) != self.dtypes:
            raise ValueError("The table maps {} to {}, not {} to {}".format(*self.dtypes, keys.dtype, values.dtype))


class _MutableTable(_Table):
    is_mutable = True

    def __init__(self, key_dtype: np.dtype, value_dtype: np.dtype, value_shape: tuple[int, ...]) -> None:
        super().__init__(key_dtype, value_dtype, value_shape)
        self._items = {}

    def fill(self, pairs: Iterable[tuple[Entry, Entry]]) -> None:
        self._items = dict(pairs)


def _opener(kind: type[_Table]) -> Callable[..., np.ndarray]:
    def open_table(
        xp: Namespace,
        *,
        resources: Resources,
        node: str,
        container: str,
        shared_name: str,
        key_dtype: np.dtype,
        value_dtype: np.dtype,
        value_shape: tuple[int, ...] = (),
    ) -> np.ndarray:
        make = partial(kind, key_dtype, value_dtype, value_shape)
        return np.array(resources.find_or_make(kind, make, shared_name or node, container), object)

    return open_table


host_kernel("HashTableV2", needs=(Need.RESOURCES, Need.NODE))(_opener(_Table))
host_kernel("MutableHashTableV2", "MutableHashTableOfTensorsV2", needs=(Need.RESOURCES, Need.NODE))(
    _opener(_MutableTable)
)


def _pairs(table: _Table, keys: np.ndarray, values: np.ndarray) -> Iterable[tuple[Entry, Entry]]:
    table.check(keys, values)
    if keys.shape + table.value_shape != values.shape:
        raise ValueError(f"Expected shape {list(keys.shape + table.value_shape)} for value, got {list(values.shape)}")
    return zip(keys.reshape(-1).tolist(), values.reshape(keys.size, *table.value_shape).tolist(), strict=True)


@host_kernel("LookupTableImportV2", "InitializeTableV2")
def _import(xp: Namespace, handle: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    table = resolved(handle, _Table)
    table.fill(_pairs(table, keys, values))


@host_kernel("LookupTableInsertV2")
def _insert(xp: Namespace, handle: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    table = resolved(handle, _Table)
    table.items().update(_pairs(table, keys, values))


@host_kernel("LookupTableRemoveV2")
def _remove(xp: Namespace, handle: np.ndarray, keys: np.ndarray) -> None:
    items = resolved(handle, _Table).items()
    for key in keys.reshape(-1).tolist():
        items.pop(key, None)


@host_kernel("LookupTableSizeV2")
def _size(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return np.array(resolved(handle, _Table).size(), np.int64)


@host_kernel("InitializeTableFromTextFileV2")
def _import_file(
    xp: Namespace,
    handle: np.ndarray,
    filename: np.ndarray,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
) -> None:
    table = resolved(handle, _Table)
    table.fill(_read_pairs(table, path_in(filename), (key_index, value_index), vocab_size, encoded(delimiter)))


def _read_pairs(
    table: _Table, path: Path, columns: tuple[int, int], wanted: int, delimiter: bytes
) -> Iterator[tuple[Entry, Entry]]:
    try:
        lines = utf8_text(path.read_bytes()).rstrip(b"\r\n").splitlines()
    except UnicodeError as error:
        raise ValueError(f"{path}: {error}") from None
    if len(lines) < wanted:
        raise ValueError(f"Invalid vocab_size in {path}: expected {wanted} but got {len(lines)}")
    for number, line in enumerate(lines if wanted < 0 else lines[:wanted]):
        fields = {WHOLE_LINE: line, LINE_NUMBER: b"%d" % number, **dict(enumerate(line.split(delimiter)))}
        try:
            if not line or max(columns) not in fields:
                raise ValueError(f"it has no column {max(columns)}" if line else "it is empty")
            key, value = (
                fields[column] if dtype.kind == "O" else parsed_number(fields[column], dtype)
                for column, dtype in zip(columns, table.dtypes, strict=True)
            )
            yield key, value
        except ValueError as error:
            raise ValueError(f"Invalid content in {path} at line {number + 1}: {error}") from None


@host_kernel("LookupTableFindV2")
def _find(xp: Namespace, handle: np.ndarray, keys: np.ndarray, default: np.ndarray) -> np.ndarray:
    table = resolved(handle, _Table)
    table.check(keys, default)
    items, missing = table.items(), default.tolist()
    found = [items.get(key, missing) for key in keys.reshape(-1).tolist()]
    return np.array(found, default.dtype).reshape(keys.shape + table.value_shape)


@host_kernel("LookupTableExportV2")
def _export(xp: Namespace, handle: np.ndarray) -> list[np.ndarray]:
    table = resolved(handle, _Table)
    items = table.items()
    values = np.array(list(items.values()), table.dtypes[1]).reshape(len(items), *table.value_shape)
    return [np.array(list(items), table.dtypes[0]), values]


def _value_shape(op: Operation) -> TensorShape:
    return op.inputs[0].op.attrs.get("value_shape", TensorShape([]))


def _define(
    op_type: str, inputs: str, outputs: str, attrs: Mapping[str, object] | None, shape: ShapeRule | None = None
) -> None:
    """Define an op on a table. One without outputs changes it."""
    inputs = f"table_handle: resource, {inputs}"
    define(op_type, inputs, outputs, attrs, shape=shape, grad=NOT_DIFFERENTIABLE, stateful=True, mutates=not outputs)


_TABLE = {"container": "", "shared_name": "", "use_node_name_sharing": False, "key_dtype": ANY, "value_dtype": ANY}
for _op_type, _attrs in (
    ("HashTableV2", _TABLE),
    ("MutableHashTableV2", _TABLE),
    ("MutableHashTableOfTensorsV2", {**_TABLE, "value_shape": TensorShape([])}),
):
    define(_op_type, "", "table_handle: resource", _attrs, shape=scalar_shape, stateful=True)
_TYPES = {"Tin": ANY, "Tout": ANY}
_define("LookupTableImportV2", "keys: Tin, values: Tout", "", _TYPES)
_define(
    "LookupTableInsertV2",
    "keys: Tin, values: Tout",
    "",
    _TYPES,
)
_define("LookupTableRemoveV2", "keys: Tin", "", {"Tin": ANY})
_define("InitializeTableV2", "keys: Tkey, values: Tval", "", {"Tkey": ANY, "Tval": ANY})
_define(
    "InitializeTableFromTextFileV2",
    "filename: string",
    "",
    {"key_index": int, "value_index": int, "vocab_size": -1, "delimiter": "\t"},
)
_define(
    "LookupTableFindV2",
    "keys: Tin, default_value: Tout",
    "values: Tout",
    _TYPES,
    lambda op: op.inputs[1].shape.concatenate(_value_shape(op)),
)
_define("LookupTableSizeV2", "", "size: int64", None, scalar_shape)
_define(
    "LookupTableExportV2",
    "",
    "keys: Tkeys, values: Tvalues",
    {"Tkeys": ANY, "Tvalues": ANY},
    lambda op: [[None], [None, *_value_shape(op)]],
)
