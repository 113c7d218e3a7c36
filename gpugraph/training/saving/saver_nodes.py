"""Adds a Saver's nodes to the graph. They are TF's, so that TF can save and restore through our meta graphs."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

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
from gpugraph.training.saving.saveable_object import SaveableObject, SaveSpec
from gpugraph.training.types import Savable, VarList
from gpugraph.variables.partitioned import parts_of
from gpugraph.variables.variable import Variable


class Saveable(NamedTuple):
    """A variable, a variable op's output, or a SaveableObject's tensor, and its place in a checkpoint."""

    entry: Entry
    variable: TensorLike
    owner: SaveableObject | None = None  # what restores it, if it is one of that object's tensors


class TableSaveable(SaveableObject):
    """A table, as the tensors `<name>-keys` and `<name>-values`."""

    def __init__(self, table: MutableHashTable, name: str) -> None:
        keys, values = table._saved
        super().__init__(table, [SaveSpec(keys, "", f"{name}-keys"), SaveSpec(values, "", f"{name}-values")], name)
        self._handle = keys.op.inputs[0]

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: object) -> Operation:
        return apply_op("LookupTableImportV2", self._handle, *restored_tensors)


class BaseSaverBuilder:
    """Where programs find the classes to save state of their own. A Saver here takes no builder."""

    SaveSpec = SaveSpec
    SaveableObject = SaveableObject

    @staticmethod
    def OpListToDict(op_list: Iterable[Savable], convert_variable_to_tensor: bool = True) -> dict[str, Any]:
        """See `op_list_to_dict`."""
        return op_list_to_dict(op_list, convert_variable_to_tensor)


def checkpoint_key(variable: TensorLike) -> str:
    """The name that a variable is saved under by default."""
    part = getattr(variable, "_save_slice_info", None)
    return variable.op.name if part is None else part.full_name


def op_list_to_dict(op_list: Iterable[Savable], convert_variable_to_tensor: bool = True) -> dict[str, Any]:
    """A Saver's list as the dict that it stands for. The parts of a partitioned variable share a key, in a list."""
    if isinstance(op_list, Variable | Tensor | str) or not isinstance(op_list, Iterable):
        raise TypeError(f"var_list is {op_list!r}. Put the variables in a dict or a list.")
    named: dict[str, Any] = {}
    for each in dict.fromkeys(part for value in op_list for part in parts_of(value)):
        is_part = getattr(each, "_save_slice_info", None) is not None
        if isinstance(each, MutableHashTable):
            key = each._saved_name
        else:
            key = each.name if isinstance(each, SaveableObject) else checkpoint_key(_checked(each))
        if key not in named:
            named[key] = [each] if is_part else each
        elif is_part and isinstance(named[key], list):
            named[key].append(each)
        elif not (isinstance(each, TensorLike) and getattr(named[key], "op", None) is each.op):
            raise ValueError(f"Several variables would be saved under the same name, {key}.")
    if not convert_variable_to_tensor:
        return named
    return {key: each._ref() if type(each) is Variable else each for key, each in named.items()}


def saveables_of(var_list: VarList) -> list[Saveable]:
    """What a Saver's `var_list` names, sorted by key."""
    named = var_list if isinstance(var_list, Mapping) else op_list_to_dict(var_list, convert_variable_to_tensor=False)
    saveables = []
    for key, value in named.items():
        if not isinstance(key, str):
            raise TypeError(f"A checkpoint key must be a string, not {key!r}")
        for each in parts_of(value):
            if isinstance(each, MutableHashTable):
                each = TableSaveable(each, key)
            if isinstance(each, SaveableObject):
                saveables += [Saveable(Entry(spec.name, spec.slice_spec), spec.tensor, each) for spec in each.specs]
            elif isinstance(value, list | tuple) and len(value) > 1 and not _slice_spec(_checked(each)):
                raise ValueError(
                    f"Several variables would be saved under the same name, {key}. "
                    "Only the slices of a partitioned variable can share one."
                )
            else:
                saveables.append(Saveable(Entry(key, _slice_spec(_checked(each))), each))
    saveables.sort(key=lambda each: each.owner.name if each.owner else each.entry.key)
    seen: set[Entry | str] = set()
    for entry, variable, _ in saveables:
        if variable.name in seen:
            raise ValueError(
                f"var_list has the variable {variable.op.name} under two names, so a restore would set it twice."
            )
        if entry in seen:
            raise ValueError(f"Several variables would be saved under the same name, {entry.key}.")
        seen |= {entry, variable.name}
    return saveables


def _checked(variable: Savable) -> TensorLike:
    if isinstance(variable, Variable):
        return variable
    if isinstance(variable, Tensor) and variable.op._definition.is_variable and variable.dtype._is_ref_dtype:
        return variable
    raise TypeError(f"var_list holds {variable!r}, which is not a Variable.")


def _slice_spec(variable: TensorLike) -> str:
    part = getattr(variable, "_save_slice_info", None)
    if part is None:
        return ""
    extents = ":".join(f"{start},{length}" for start, length in zip(part.var_offset, part.var_shape, strict=True))
    return " ".join([*map(str, part.full_shape), extents])


def add_saver_nodes(
    saveables: Sequence[Saveable], *, name: str | None, filename: str | None, sharded: bool, reshape: bool, version: int
) -> protos.SaverDef:
    """Add the ops that save and restore, and return a SaverDef that names them."""
    is_v2 = version == protos.SaverDef.V2
    with name_scope(name, "save", [each.variable for each in saveables]):
        default = placeholder_with_default(filename or "model", (), name="filename")
        prefix = placeholder_with_default(default, (), name="Const")
        if sharded:
            shards = _by_device(saveables)
            saved = (_sharded_save if is_v2 else _sharded_v1_save)(prefix, shards)
            restores = []
            for where, members in shards.items():
                with device(where):
                    restores.append(_restore(prefix, members, reshape, "restore_shard"))
            restore = group(restores, name="restore_all")
        else:
            saved = _save(prefix, saveables, is_v2)
            restore = _restore(prefix, saveables, reshape, "restore_all")
    return protos.SaverDef(
        filename_tensor_name=prefix.name,
        save_tensor_name=saved.name,
        restore_op_name=restore.name,
        sharded=sharded,
        version=version,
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


def _save(prefix: Tensor, saveables: Sequence[Saveable], is_v2: bool = True) -> Tensor:
    values = [each.variable._as_graph_element() for each in saveables]
    op_type, name = ("SaveV2", None) if is_v2 else ("SaveSlices", "save")
    return with_dependencies([apply_op(op_type, prefix, *_keys_and_specs(saveables), values, name=name)], prefix)


def _restore(prefix: Tensor, saveables: Sequence[Saveable], reshape: bool, name: str) -> Operation:
    assignments: list[Operation | Tensor] = []
    restored = dict(zip((each.variable for each in saveables), add_restore_op(prefix, saveables), strict=True))
    for _, variable, owner in saveables:
        value = restored[variable]
        if owner is not None:
            if variable is owner.specs[0].tensor:
                assignments.append(owner.restore([restored[spec.tensor] for spec in owner.specs], None))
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


def _sharded_v1_save(prefix: Tensor, shards: Mapping[str, Sequence[Saveable]]) -> Tensor:
    count = constant(len(shards), name="num_shards")
    saves = [
        _save(apply_op("ShardedFilename", prefix, index, count), members, is_v2=False)
        for index, members in enumerate(shards.values())
    ]
    with control_dependencies(saves):
        return apply_op("ShardedFilespec", prefix, count)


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
