"""Adds a Saver's nodes to the graph. They are TF's, so that TF can save and restore through our meta graphs."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gpugraph.devices import DeviceSpec
from gpugraph.formats import protos
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies, device, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array.core import group, identity, placeholder_with_default, with_dependencies
from gpugraph.ops.io.checkpoints import Entry
from gpugraph.ops.state.assignments import handle_of
from gpugraph.ops.state.lookup import MutableHashTable
from gpugraph.training.saving.saveable_object import SaveableObject
from gpugraph.training.types import Savable, VarList
from gpugraph.variables.partitioned import parts_of
from gpugraph.variables.variable import Variable


class Saveable(NamedTuple):
    """A variable, a variable op's output, or a table's exported keys or values, and its place in a checkpoint."""

    entry: Entry
    variable: TensorLike
    owner: SaveableObject | None = None  # what restores it, if it is one of that object's tensors


def checkpoint_key(variable: TensorLike) -> str:
    """The name that a variable is saved under by default."""
    part = getattr(variable, "_save_slice_info", None)
    return variable.op.name if part is None else part.full_name


def saveables_of(var_list: VarList) -> list[Saveable]:
    """What a Saver's `var_list` names, sorted by key."""
    tables: list[MutableHashTable] = []
    if isinstance(var_list, Mapping):
        objects = [each for each in var_list.values() if isinstance(each, SaveableObject)]
        named = [
            (key, _checked(each))
            for key, value in var_list.items()
            for each in parts_of(value)
            if not isinstance(each, SaveableObject)
        ]
    elif isinstance(var_list, Variable | Tensor | str) or not isinstance(var_list, Iterable):
        raise TypeError(f"Variables to save should be passed in a dict or a list: {var_list!r}")
    else:
        members = [each for value in var_list for each in parts_of(value)]
        tables = [each for each in members if isinstance(each, MutableHashTable)]
        objects = [each for each in members if isinstance(each, SaveableObject)]
        others = [each for each in members if not isinstance(each, MutableHashTable | SaveableObject)]
        distinct = {_checked(each).op: each for each in others}
        named = [(checkpoint_key(each), each) for each in distinct.values()]
    saveables = [Saveable(Entry(key, _slice_spec(each)), each) for key, each in named]
    saveables += [Saveable(Entry(key), tensor) for table in tables for key, tensor in table._saved.items()]
    saveables += [Saveable(Entry(key, spec), tensor, each) for each in objects for tensor, spec, key in each.specs]
    saveables.sort(key=lambda each: each.owner.name if each.owner else each.entry.key)
    seen: set[Entry | str] = set()
    for entry, variable, _ in saveables:
        if variable.name in seen:
            raise ValueError(f"The same saveable will be restored with two names: {variable.op.name}")
        if entry in seen:
            raise ValueError(f"At least two variables have the same name: {entry.key}")
        seen |= {entry, variable.name}
    return saveables


def _checked(variable: Savable) -> TensorLike:
    if isinstance(variable, Variable):
        return variable
    if isinstance(variable, Tensor) and variable.op._definition.is_variable and variable.dtype._is_ref_dtype:
        return variable
    raise TypeError(f"Variable to save is not a Variable: {variable!r}")


def _slice_spec(variable: TensorLike) -> str:
    part = getattr(variable, "_save_slice_info", None)
    if part is None:
        return ""
    extents = ":".join(f"{start},{length}" for start, length in zip(part.var_offset, part.var_shape, strict=True))
    return " ".join([*map(str, part.full_shape), extents])


def add_saver_nodes(
    saveables: Sequence[Saveable], *, name: str | None, filename: str | None, sharded: bool, reshape: bool
) -> protos.SaverDef:
    """Add the ops that save and restore, and return a SaverDef that names them."""
    with name_scope(name, "save", [each.variable for each in saveables]):
        default = placeholder_with_default(filename or "model", (), name="filename")
        prefix = placeholder_with_default(default, (), name="Const")
        if sharded:
            shards = _by_device(saveables)
            saved = _sharded_save(prefix, shards)
            restores = []
            for where, members in shards.items():
                with device(where):
                    restores.append(_restore(prefix, members, reshape, "restore_shard"))
            restore = group(restores, name="restore_all")
        else:
            saved = _save(prefix, saveables)
            restore = _restore(prefix, saveables, reshape, "restore_all")
    return protos.SaverDef(
        filename_tensor_name=prefix.name,
        save_tensor_name=saved.name,
        restore_op_name=restore.name,
        sharded=sharded,
        version=protos.SaverDef.V2,
    )


def add_restore_op(prefix: Tensor | str, saveables: Sequence[Saveable], name: str | None = None) -> list[Tensor]:
    """The values that a checkpoint holds for the saveables."""
    dtypes = [each.variable.dtype.base_dtype for each in saveables]
    with device("/cpu:0"):
        return apply_op("RestoreV2", prefix, *_keys_and_specs(saveables), dtypes=dtypes, name=name)


def add_assignment(variable: TensorLike, value: Tensor, validate_shape: bool = True) -> Operation:
    """An op that gives a variable a restored value."""
    handle = handle_of(variable)
    if handle is not None:
        with device(variable.device):
            return apply_op("AssignVariableOp", handle, identity(value))
    with colocate_with(variable.op):
        validate_shape = validate_shape and variable.shape.is_fully_defined()
        return apply_op("Assign", variable, value, validate_shape=validate_shape).op


def _keys_and_specs(saveables: Sequence[Saveable]) -> tuple[list[str], list[str]]:
    return [each.entry.key for each in saveables], [each.entry.spec for each in saveables]


def _save(prefix: Tensor, saveables: Sequence[Saveable]) -> Tensor:
    values = [each.variable._as_graph_element() for each in saveables]
    return with_dependencies([apply_op("SaveV2", prefix, *_keys_and_specs(saveables), values)], prefix)


def _restore(prefix: Tensor, saveables: Sequence[Saveable], reshape: bool, name: str) -> Operation:
    assignments: list[Operation | Tensor] = []
    restored = dict(zip((each.variable for each in saveables), add_restore_op(prefix, saveables), strict=True))
    for _, variable, owner in saveables:
        value = restored[variable]
        if owner is not None:
            if variable is owner.specs[0].tensor:
                assignments.append(owner.restore([restored[spec.tensor] for spec in owner.specs], None))
            continue
        export = variable.op
        if export.type == "LookupTableExportV2":
            if variable is export.outputs[0]:
                assignments.append(
                    apply_op("LookupTableImportV2", export.inputs[0], value, restored[export.outputs[1]])
                )
            continue
        if reshape:
            shape = variable.shape
            value = apply_op("Reshape", value, shape if shape.is_fully_defined() else apply_op("Shape", variable))
        assignments.append(add_assignment(variable, value, validate_shape=not reshape))
    return group(assignments, name=name)


def _by_device(saveables: Sequence[Saveable]) -> dict[str, list[Saveable]]:
    shards: dict[str, list[Saveable]] = {}
    for each in saveables:
        placed = each.owner.specs[0].tensor if each.owner else each.variable
        shards.setdefault(DeviceSpec.from_string(placed.device).to_string(), []).append(each)
    return dict(sorted(shards.items()))


def _sharded_save(prefix: Tensor, shards: Mapping[str, Sequence[Saveable]]) -> Tensor:
    temporary = apply_op("StringJoin", [prefix, f"_temp_{uuid.uuid4().hex}/part"])
    count = constant(len(shards), name="num_shards")
    prefixes = []
    saves = []
    with device("/cpu:0"):
        for index, members in enumerate(shards.values()):
            prefixes.append(apply_op("ShardedFilename", temporary, index, count))
            saves.append(_save(prefixes[-1], members))
        with control_dependencies(saves), control_dependencies([apply_op("MergeV2Checkpoints", prefixes, prefix)]):
            return identity(prefix)
