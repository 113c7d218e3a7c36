"""The first versions of the table ops, which files of 2016 and 2017 hold.

Their handle is a pair of strings, the container and the name. Otherwise each is its second version.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.devices.kernels import KERNELS
from gpugraph.devices.kernels.strings.text import decoded, encoded
from gpugraph.framework.dtypes import string
from gpugraph.framework.op_def import OP_DEFS, Arg
from gpugraph.framework.types import ShapeRule
from gpugraph.ops.state import dense_table, table_ops  # noqa: F401  (these define the second versions)
from gpugraph.ops.state.tables import Table

_DEFAULT_CONTAINER = "localhost"  # as a handle spells it
_HANDLE = Arg("table_handle", string, "", "", is_ref=True, is_list=False)


def _define_table(op_type: str) -> None:
    second = OP_DEFS[f"{op_type}V2"]
    first = replace(second, name=op_type, inputs=second.inputs[:1], outputs=(_HANDLE,), shape=lambda op: [2])
    OP_DEFS.registered[op_type] = first

    @host_kernel(op_type, needs=table_ops.TABLE_NEEDS)
    def open_table(xp: Namespace, *inputs: np.ndarray, resources: Resources, node: str, **attrs: Any) -> np.ndarray:
        KERNELS[second.name].function(xp, *inputs, resources=resources, node=node, **attrs)
        return np.array(
            [encoded(attrs["container"] or _DEFAULT_CONTAINER), encoded(attrs["shared_name"] or node)], object
        )


def _table(handle: np.ndarray, resources: Resources) -> Table:
    if handle.shape != (2,):
        raise ValueError(f"A table's handle is two strings, but this has shape {list(handle.shape)}")
    container, name = map(decoded, handle.tolist())
    for home in (resources, resources.shared):
        for spelling in (container, "") if container == _DEFAULT_CONTAINER else (container,):
            if table := home.find(Table, name, spelling):
                return table
    raise ValueError(f"There is no table {name!r} in the container {container!r}")


def _define_method(op_type: str, shape: ShapeRule | None = None) -> None:
    second = OP_DEFS[f"{op_type}V2"]
    OP_DEFS.registered[op_type] = replace(second, name=op_type, inputs=(_HANDLE, *second.inputs[1:]), shape=shape)

    @host_kernel(op_type, needs=(Need.RESOURCES,))
    def call(xp: Namespace, handle: np.ndarray, *inputs: np.ndarray, resources: Resources, **attrs: Any) -> Any:
        return KERNELS[second.name].bind(xp, attrs)(np.array(_table(handle, resources), object), *inputs)


for _type in ("HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable"):
    _define_table(_type)
for _type in ("InitializeTable", "InitializeTableFromTextFile", "LookupTableImport", "LookupTableInsert"):
    _define_method(_type)
_define_method("LookupTableFind", lambda op: None)
_define_method("LookupTableSize", lambda op: [])
_define_method("LookupTableExport", lambda op: [[None], None])
