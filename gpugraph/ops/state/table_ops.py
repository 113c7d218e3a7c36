"""The ops on hash tables, which live in a Session."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.devices.kernels.resources import resolved
from gpugraph.devices.kernels.strings.text import encoded, parsed_number
from gpugraph.formats.text import utf8_text
from gpugraph.framework.dtypes import ANY
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape, sizes_of_rank
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike, ShapeRule
from gpugraph.ops.state.tables import Entry, MutableTable, Table
from gpugraph.ops.strings import path_in

# What a text file's key or value can be, besides the number of a column.
WHOLE_LINE, LINE_NUMBER = -2, -1

TABLE_ATTRS = {"container": "", "shared_name": "", "use_node_name_sharing": False, "key_dtype": ANY, "value_dtype": ANY}
TABLE_NEEDS = (Need.RESOURCES, Need.NODE)


def opened(resources: Resources, make: Callable[[], Table], node: str, attrs: Mapping[str, Any]) -> Table:
    """The table that a node stands for. It is made on first use."""
    is_shared = attrs["shared_name"] or attrs["use_node_name_sharing"]
    home = resources.shared if is_shared else resources
    table = home.find_or_make(Table, make, attrs["shared_name"] or node, attrs["container"])
    table.check(attrs["key_dtype"], attrs["value_dtype"])
    return table


def _opener(kind: type[Table]) -> Callable[..., np.ndarray]:
    def open_table(xp: Namespace, *, resources: Resources, node: str, **attrs: Any) -> np.ndarray:
        make = partial(kind, attrs["key_dtype"], attrs["value_dtype"], attrs.get("value_shape", ()))
        return np.array(opened(resources, make, node, attrs), object)

    return open_table


host_kernel("HashTableV2", needs=TABLE_NEEDS)(_opener(Table))
host_kernel("MutableHashTableV2", "MutableHashTableOfTensorsV2", needs=TABLE_NEEDS)(_opener(MutableTable))


def _typed(handle: np.ndarray, keys: np.ndarray, values: np.ndarray) -> Table:
    table = resolved(handle, Table)
    table.check(keys.dtype, values.dtype)
    return table


@host_kernel("LookupTableImportV2", "InitializeTableV2")
def _import(xp: Namespace, handle: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    _typed(handle, keys, values).load(keys, values)


@host_kernel("LookupTableInsertV2")
def _insert(xp: Namespace, handle: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    _typed(handle, keys, values).insert(keys, values)


@host_kernel("LookupTableRemoveV2")
def _remove(xp: Namespace, handle: np.ndarray, keys: np.ndarray) -> None:
    table = resolved(handle, Table)
    table.check(keys.dtype, table.dtypes[1])
    table.remove(keys)


@host_kernel("LookupTableSizeV2")
def _size(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return np.array(resolved(handle, Table).size(), np.int64)


@host_kernel("LookupTableFindV2")
def _find(xp: Namespace, handle: np.ndarray, keys: np.ndarray, default: np.ndarray) -> np.ndarray:
    table = _typed(handle, keys, default)
    if default.shape != table.value_shape:
        raise ValueError(f"Expected shape {list(table.value_shape)} for default value, got {list(default.shape)}")
    return table.find(keys, default)


@host_kernel("LookupTableExportV2")
def _export(xp: Namespace, handle: np.ndarray) -> list[np.ndarray]:
    return resolved(handle, Table).export()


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
    table = resolved(handle, Table)
    columns = key_index, value_index
    if len(encoded(delimiter)) != 1:
        raise ValueError(f"The delimiter must be one byte, not {delimiter!r}")
    pairs = list(_read_pairs(table, path_in(filename), columns, vocab_size, encoded(delimiter)))
    table.load(*(np.array([pair[side] for pair in pairs], dtype) for side, dtype in enumerate(table.dtypes)))


def _lines(path: Path, wanted: int) -> list[bytes]:
    """The first `wanted` lines of a vocabulary file; with -1, all."""
    try:
        lines = utf8_text(path.read_bytes()).rstrip(b"\r\n").splitlines()
    except UnicodeError as error:
        raise ValueError(f"{path}: {error}") from None
    if len(lines) < wanted:
        raise ValueError(f"Invalid vocab_size in {path}: expected {wanted} but got {len(lines)}")
    return lines if wanted < 0 else lines[:wanted]


def _read_pairs(
    table: Table, path: Path, columns: tuple[int, int], wanted: int, delimiter: bytes
) -> Iterator[tuple[Entry, Entry]]:
    for number, line in enumerate(_lines(path, wanted)):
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


def _check_entries(op: Operation) -> list[ShapeLike]:
    handle, keys, values = op.inputs
    if handle.op.type == "HashTableV2":
        keys.shape.assert_is_compatible_with(values.shape)
    return []


def _check_filename(op: Operation) -> list[ShapeLike]:
    sizes_of_rank(op.inputs[1], 0)
    return []


def _find_shape(op: Operation) -> ShapeLike:
    handle, keys, default = op.inputs
    # Only a dense table has keys that are vectors. The op that makes it takes one.
    key_rank = handle.op.inputs[0].shape.rank if handle.op.type == "MutableDenseHashTableV2" else 0
    if key_rank is None or not keys.shape:
        return None
    return keys.shape[: len(keys.shape) - key_rank].concatenate(default.shape)


def _export_shapes(op: Operation) -> list[ShapeLike]:
    table = op.inputs[0].op
    value_shape = table.attrs.get("value_shape", TensorShape([]))
    if table.type == "MutableDenseHashTableV2":
        return [[None, table.inputs[0].shape.num_elements()], [None, value_shape.num_elements()]]
    return [[None], [None, *value_shape] if "key_dtype" in table.attrs else None]


def _define(
    op_type: str, inputs: str, outputs: str, attrs: Mapping[str, object] | None, shape: ShapeRule | None = None
) -> None:
    """Define an op on a table. One without outputs changes it."""
    inputs = f"table_handle: resource, {inputs}"
    define(op_type, inputs, outputs, attrs, shape=shape, grad=NOT_DIFFERENTIABLE, stateful=True, mutates=not outputs)


for _op_type, _attrs in (
    ("HashTableV2", TABLE_ATTRS),
    ("MutableHashTableV2", TABLE_ATTRS),
    ("MutableHashTableOfTensorsV2", {**TABLE_ATTRS, "value_shape": TensorShape([])}),
):
    define(_op_type, "", "table_handle: resource", _attrs, shape=scalar_shape, stateful=True)
_TYPES = {"Tin": ANY, "Tout": ANY}
_define("LookupTableImportV2", "keys: Tin, values: Tout", "", _TYPES, _check_entries)
_define("LookupTableInsertV2", "keys: Tin, values: Tout", "", _TYPES)
_define("LookupTableRemoveV2", "keys: Tin", "", {"Tin": ANY})
_define("InitializeTableV2", "keys: Tkey, values: Tval", "", {"Tkey": ANY, "Tval": ANY}, _check_entries)
_define(
    "InitializeTableFromTextFileV2",
    "filename: string",
    "",
    {"key_index": int, "value_index": int, "vocab_size": -1, "delimiter": "\t"},
    _check_filename,
)
_define("LookupTableFindV2", "keys: Tin, default_value: Tout", "values: Tout", _TYPES, _find_shape)
_define("LookupTableSizeV2", "", "size: int64", None, scalar_shape)
_define("LookupTableExportV2", "", "keys: Tkeys, values: Tvalues", {"Tkeys": ANY, "Tvalues": ANY}, _export_shapes)
