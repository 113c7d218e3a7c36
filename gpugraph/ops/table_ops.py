"""The ops on hash tables, which live in a Session and are filled once."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from gpugraph.devices import FailedPrecondition
from gpugraph.devices.kernels.strings import encoded, mapped, parsed_number
from gpugraph.framework.dtypes import ANY, array_dtype
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.ops.strings import path_in

# What a text file's key or value can be, besides the number of a column.
WHOLE_LINE, LINE_NUMBER = -2, -1


class _Table:
    def __init__(self, key_dtype: np.dtype, value_dtype: np.dtype) -> None:
        self.dtypes = key_dtype, value_dtype
        self._items: dict[Any, Any] | None = None

    def fill(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        items: dict[Any, Any] = {}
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

    def items(self) -> dict[Any, Any]:
        if self._items is None:
            raise FailedPrecondition("Table not initialized. Run tf.tables_initializer() first.")
        return self._items

    def check(self, keys: np.ndarray, values: np.ndarray) -> None:
        if (keys.dtype, values.dtype) != self.dtypes:
            raise ValueError("The table maps {} to {}, not {} to {}".format(*self.dtypes, keys.dtype, values.dtype))


def _open(op: Operation, resources: dict[Any, Any]) -> Callable[[], np.ndarray]:
    key = _Table, op.attrs["container"], op.attrs["shared_name"] or op.name
    dtypes = array_dtype(op.attrs["key_dtype"]), array_dtype(op.attrs["value_dtype"])
    return lambda: np.array(resources.get(key) or resources.setdefault(key, _Table(*dtypes)), object)


def _import(op: Operation, table: _Table, keys: np.ndarray, values: np.ndarray) -> None:
    table.check(keys, values)
    if keys.shape != values.shape:
        raise ValueError(f"Expected shape {list(keys.shape)} for value, got {list(values.shape)}")
    table.fill(zip(keys.reshape(-1).tolist(), values.reshape(-1).tolist(), strict=True))


def _read_pairs(op: Operation, table: _Table, filename: np.ndarray) -> Iterator[tuple[Any, ...]]:
    path, wanted = path_in(filename), op.attrs["vocab_size"]
    contents = path.read_bytes()
    if contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"{path} is in UTF-16; save it as UTF-8")
    lines = contents.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n").splitlines()
    if len(lines) < wanted:
        raise ValueError(f"Invalid vocab_size in {path}: expected {wanted} but got {len(lines)}")
    columns, delimiter = (op.attrs["key_index"], op.attrs["value_index"]), encoded(op.attrs["delimiter"])
    for number, line in enumerate(lines if wanted < 0 else lines[:wanted]):
        fields = {WHOLE_LINE: line, LINE_NUMBER: b"%d" % number, **dict(enumerate(line.split(delimiter)))}
        try:
            if not line or max(columns) not in fields:
                raise ValueError(f"it has no column {max(columns)}" if line else "it is empty")
            yield tuple(
                fields[column] if dtype.kind == "O" else parsed_number(fields[column], dtype)
                for column, dtype in zip(columns, table.dtypes, strict=True)
            )
        except ValueError as error:
            raise ValueError(f"Invalid content in {path} at line {number + 1}: {error}") from None


def _find(op: Operation, table: _Table, keys: np.ndarray, default: np.ndarray) -> np.ndarray:
    table.check(keys, default)
    items, missing = table.items(), default.item()
    return mapped(lambda key: items.get(key, missing), keys, dtype=default.dtype)


def _export(op: Operation, table: _Table) -> list[np.ndarray]:
    items = table.items()
    return [np.array(list(items), table.dtypes[0]), np.array(list(items.values()), table.dtypes[1])]


def _define(
    op_type: str, inputs: str, outputs: str, attrs: Any, function: Callable[..., Any], shape: Any = None
) -> None:
    """Define an op that is `function(op, table, *other inputs)`."""

    def run(op: Operation, handle: np.ndarray, *values: np.ndarray) -> Any:
        return function(op, handle.item(), *values)

    rules = {"shape": shape, "grad": NOT_DIFFERENTIABLE, "stateful": True}
    define(op_type, f"table_handle: resource, {inputs}", outputs, attrs, host=lambda op, _: partial(run, op), **rules)


define(
    "HashTableV2",
    "",
    "table_handle: resource",
    {"container": "", "shared_name": "", "use_node_name_sharing": False, "key_dtype": ANY, "value_dtype": ANY},
    shape=scalar_shape,
    stateful=True,
    host=_open,
)
_TYPES = {"Tin": ANY, "Tout": ANY}
_define("LookupTableImportV2", "keys: Tin, values: Tout", "", _TYPES, _import)
_define("InitializeTableV2", "keys: Tkey, values: Tval", "", {"Tkey": ANY, "Tval": ANY}, _import)
_define(
    "InitializeTableFromTextFileV2",
    "filename: string",
    "",
    {"key_index": int, "value_index": int, "vocab_size": -1, "delimiter": "\t"},
    lambda op, table, filename: table.fill(_read_pairs(op, table, filename)),
)
_define(
    "LookupTableFindV2", "keys: Tin, default_value: Tout", "values: Tout", _TYPES, _find, lambda op: op.inputs[1].shape
)
_define("LookupTableSizeV2", "", "size: int64", None, lambda op, table: np.array(table.size(), np.int64), scalar_shape)
_define(
    "LookupTableExportV2",
    "",
    "keys: Tkeys, values: Tvalues",
    {"Tkeys": ANY, "Tvalues": ANY},
    _export,
    lambda op: [[None], [None]],
)
