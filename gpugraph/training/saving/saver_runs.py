"""Does what a SaverDef's nodes describe, whether they were built here or imported.

Running the nodes would hold a copy of every variable at once, and a failed restore would leave some variables changed.
So where they only move variables, as any ordinary Saver's do, the arrays go straight between the Session and the files.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.checkpoints import open_checkpoint
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.messages import parse_binary
from gpugraph.formats.reader import CheckpointReader
from gpugraph.framework import errors
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.operation import Operation
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape, bracketed
from gpugraph.ops.io.checkpoints import Entry, check_stored, constant_entries, listed, write_entries
from gpugraph.session.session import Session

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"

_READING_THREADS = 2  # so that one variable's checksum overlaps the reading of another

# The ops that a Saver has around its SaveV2 ops.
_SAVE_PLUMBING = frozenset(
    {"Const", "Identity", "MergeV2Checkpoints", "NoOp", "Pack", "Placeholder", "PlaceholderWithDefault"}
    | {"Select", "ShardedFilename", "StaticRegexFullMatch", "StringJoin"}
)


class Target(NamedTuple):
    """A variable to restore."""

    variable: Operation
    entry: Entry
    shape: TensorShape
    reshape: bool


@translated_file_errors()
def save(sess: Session, saver_def: protos.SaverDef, prefix: str) -> str:
    """Write the variables as they are at one moment. Gives what names the files: for V1's shards, a pattern."""
    shards = _sources(sess.graph._as_operation(saver_def.save_tensor_name))
    if shards is None:
        written = sess.run(saver_def.save_tensor_name, {saver_def.filename_tensor_name: prefix})
        return os.fsdecode(written) if isinstance(written, bytes) else prefix
    entries = [sorted(shard) for shard in shards]
    variables = [shard[entry] for shard in shards for entry in sorted(shard)]
    sess._visit(variables, lambda arrays: write_entries(prefix, entries, arrays))
    return prefix


@translated_file_errors()
def restore(sess: Session, saver_def: protos.SaverDef, prefix: str) -> None:
    """Set all of the variables or, if anything is missing, unfit or damaged, none."""
    targets = _targets(sess.graph._as_operation(saver_def.restore_op_name))
    if targets is None:
        sess.run(saver_def.restore_op_name, {saver_def.filename_tensor_name: prefix})
        return
    reader = open_checkpoint(prefix)
    if any(each.entry.key not in reader.tensors for each in targets):
        keys = keys_by_name(reader, prefix) | _first_format_slot_keys(reader, targets)
        targets = [
            each._replace(entry=Entry(keys.get(each.entry.key, each.entry.key), each.entry.spec)) for each in targets
        ]
    set_variables(sess, reader, prefix, targets)


def _first_format_slot_keys(reader: CheckpointReader, targets: Sequence[Target]) -> dict[str, str]:
    """In format version 1, the key of a partitioned variable's slot was always its name without the part's number."""
    earlier = {each.entry.key: re.sub(r"/part_\d+/", "/", each.variable.name) for each in targets if each.entry.spec}
    return {key: old for key, old in earlier.items() if key not in reader.tensors and old in reader.tensors}


def keys_by_name(reader: CheckpointReader, prefix: str) -> dict[str, str]:
    """The key under which a `tf.train.Checkpoint` wrote each variable, by its name. Empty for a Saver's checkpoint."""
    objects = read_object_graph(reader, prefix)
    nodes = objects.nodes if objects else ()
    return {each.full_name: each.checkpoint_key for node in nodes for each in node.attributes}


def read_object_graph(reader: CheckpointReader, prefix: str) -> protos.TrackableObjectGraph | None:
    """The objects of what a `tf.train.Checkpoint` wrote; None for a Saver's checkpoint."""
    if OBJECT_GRAPH_KEY not in reader.tensors:
        return None
    content = reader.read(OBJECT_GRAPH_KEY)
    if content.shape or not content.dtype.hasobject:
        raise DamagedFileError(prefix, "its object graph is not a string")
    objects = parse_binary(prefix, content.item(), protos.TrackableObjectGraph)
    ids = [0, *(child.node_id for node in objects.nodes for child in node.children)]
    for slot in (slot for node in objects.nodes for slot in node.slot_variables):
        ids += slot.original_variable_node_id, slot.slot_variable_node_id
    if min(ids) < 0 or max(ids) >= len(objects.nodes):
        raise DamagedFileError(prefix, "its object graph refers to an object that it does not have")
    return objects


def set_variables(sess: Session, reader: CheckpointReader, prefix: str, targets: Sequence[Target]) -> None:
    """Read the targets' values, and then set them all."""
    check_stored(reader, prefix, [(each.entry, each.variable.attrs["dtype"]) for each in targets])
    if problems := list(_shape_problems(reader, targets)):
        opening = f"Cannot restore {prefix}: its shapes differ from those of the variables."
        raise errors.InvalidArgumentError(None, None, listed([opening, *problems], "\n  "))
    with ThreadPoolExecutor(_READING_THREADS) as pool:
        values = dict(pool.map(lambda each: (each.variable, _read(reader, each)), targets))
    sess._adopt(values)


def _read(reader: CheckpointReader, target: Target) -> np.ndarray:
    array = target.entry.read(reader)
    return array.reshape(target.shape.as_list()) if target.reshape else array


def _shape_problems(reader: CheckpointReader, targets: Sequence[Target]) -> Iterator[str]:
    for variable, entry, shape, reshape in targets:
        stored = entry.shape_in(reader)
        if not (math.prod(stored) == shape.num_elements() if reshape else shape.is_compatible_with(stored)):
            yield (
                f"variable '{variable.name}': lhs shape= {bracketed(shape)} "
                f"rhs shape= {bracketed(TensorShape(stored))} (key '{entry.key}')"
            )


def _behind(tensor: Tensor) -> Tensor:
    """The tensor that `tensor` is a mere copy or read of."""
    while tensor.op.type in ("Identity", "ReadVariableOp") and not tensor.op._control_inputs:
        tensor = tensor.op.inputs[0]
    return tensor


def _sources(root: Operation) -> list[dict[Entry, Operation]] | None:
    """For each shard, the variable that `root` saves in each entry; None if it does anything else."""
    shards: dict[Operation, dict[Entry, Operation]] = {}
    pending = [root]
    seen = {root}
    while pending:
        op = pending.pop()
        earlier = set(op._control_inputs)
        if op.type in _SAVE_PLUMBING:
            earlier.update(tensor.op for tensor in op.inputs)
        elif op.type == "SaveV2" and (entries := constant_entries(op)):
            shards[op] = dict(zip(entries, (_behind(tensor).op for tensor in op.inputs[3:]), strict=True))
        else:
            return None
        pending += earlier - seen
        seen |= earlier
    if not shards or not all(op._definition.is_variable for shard in shards.values() for op in shard.values()):
        return None
    return [shards[op] for op in sorted(shards, key=lambda op: op._id)]


def _targets(root: Operation) -> list[Target] | None:
    """The variables that `root` restores; None if it does anything else."""
    targets: list[Target] = []
    entries: dict[Operation, list[Entry] | None] = {}
    pending = [root]
    seen = {root}
    for op in pending:
        if op.type in ("Assign", "AssignVariableOp"):
            target = _target(op, entries)
            if target is None:
                return None
            targets.append(target)
        elif op.type != "NoOp":
            return None
        pending += [each for each in op._control_inputs if each not in seen]
        seen.update(op._control_inputs)
    return targets


def _target(assign: Operation, entries: dict[Operation, list[Entry] | None]) -> Target | None:
    """`entries` remembers those of each RestoreV2 op."""
    variable = assign.inputs[0].op
    value = _behind(assign.inputs[1])
    if not variable._definition.is_variable:
        return None
    if assign.type == "AssignVariableOp":
        shape = variable.attrs["shape"]
    else:
        shape = variable.outputs[0].shape if assign.attrs["validate_shape"] else UNKNOWN
    reshape = value.op.type == "Reshape"
    if reshape:
        if constant_value(value.op.inputs[1]) is None or not value.shape.is_fully_defined():
            return None
        shape = value.shape
        value = _behind(value.op.inputs[0])
    if value.op.type != "RestoreV2":
        return None
    if value.op not in entries:
        entries[value.op] = constant_entries(value.op)
    known = entries[value.op]
    return None if known is None else Target(variable, known[value.value_index], shape, reshape)
