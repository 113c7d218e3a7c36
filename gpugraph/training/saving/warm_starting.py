"""Starts variables from the values in a checkpoint of another model."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gpugraph.formats.checkpoints import open_checkpoint
from gpugraph.formats.errors import FilePath
from gpugraph.formats.reader import CheckpointReader
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import init_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array.core import group, placeholder
from gpugraph.ops.io.checkpoints import check_stored
from gpugraph.ops.state.assignments import assign
from gpugraph.session.session import Session
from gpugraph.training.saving.checkpoint_reading import prefix_in
from gpugraph.training.saving.saver import Saver
from gpugraph.training.saving.saver_nodes import Saveable, add_assignment, add_restore_op, checkpoint_key, saveables_of
from gpugraph.training.saving.saver_runs import keys_by_name
from gpugraph.training.types import Savable, VarList
from gpugraph.variables.collections import global_variables, local_variables, trainable_variables
from gpugraph.variables.slices import PartitionInfo
from gpugraph.variables.variable import Variable

_log = logging.getLogger("tensorflow")


def init_from_checkpoint(ckpt_dir_or_file: FilePath, assignment_map: Mapping[str, Savable | str]) -> None:
    """Make the initializers of some variables read a checkpoint. Call it before the initializing op is made.

    `assignment_map` maps a checkpoint key to a variable or its name, or a scope in the checkpoint, such as "old/" or
    "/", to a scope in the graph.
    """
    by_name = _by_key(global_variables() + local_variables())
    pairs = [pair for key in sorted(assignment_map) for pair in _assignments(key, assignment_map[key], by_name)]
    _initialize_from(ckpt_dir_or_file, pairs)


def contrib_init_from_checkpoint(checkpoint_dir: FilePath, assignment_map: Mapping[str, Savable | str]) -> None:
    """`init_from_checkpoint`, with contrib's parameter name."""
    init_from_checkpoint(checkpoint_dir, assignment_map)


class VocabInfo(NamedTuple):
    """The vocabulary files that number a variable's rows (or, with `axis=1`, its columns) now and in a checkpoint."""

    new_vocab: str
    new_vocab_size: int
    num_oov_buckets: int
    old_vocab: str
    old_vocab_size: int = -1
    backup_initializer: Callable[..., Tensor] | None = None
    axis: int = 0


def warm_start(
    ckpt_to_initialize_from: FilePath,
    vars_to_warm_start: str | Iterable[str | Variable] | None = ".*",
    var_name_to_vocab_info: Mapping[str, VocabInfo] | None = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    """As `init_from_checkpoint`, for variables that keep their names unless `var_name_to_prev_var_name` says otherwise.

    `vars_to_warm_start` is a regular expression for trainable variables, or a list of variables or of regular
    expressions for any global variables. With None, only those that have a VocabInfo are warm-started.
    """
    vocabularies = var_name_to_vocab_info or {}
    if vars_to_warm_start is None or isinstance(vars_to_warm_start, str):
        variables = trainable_variables(vars_to_warm_start)
    else:
        found = (global_variables(each) if isinstance(each, str) else [each] for each in vars_to_warm_start)
        variables = [variable for each in found for variable in each]
    by_name = _by_key(variables)
    renamed = var_name_to_prev_var_name or {}
    if unused := renamed.keys() - by_name.keys():
        raise ValueError(f"var_name_to_prev_var_name has variables that are not warm-started: {sorted(unused)}")
    if unused := vocabularies.keys() - by_name.keys():
        raise ValueError(f"var_name_to_vocab_info has variables that are not warm-started: {sorted(unused)}")
    keys = _keys_by_name(prefix_in(ckpt_to_initialize_from))
    renamed = {name: keys.get(renamed.get(name, name), renamed.get(name, name)) for name in by_name}
    plain = [] if vars_to_warm_start is None else sorted(by_name.keys() - vocabularies.keys())
    _initialize_from(ckpt_to_initialize_from, [(renamed[name], by_name[name]) for name in plain])
    for name, vocabulary in vocabularies.items():
        _remap(prefix_in(ckpt_to_initialize_from), renamed[name], by_name[name], vocabulary)


@translated_file_errors()
def _keys_by_name(prefix: str) -> dict[str, str]:
    return keys_by_name(open_checkpoint(prefix), prefix)


def _remap(prefix: str, key: str, parts: list[Variable], info: VocabInfo) -> None:
    from gpugraph.variables.remapping import load_and_remap_matrix_initializer

    if info.axis not in (0, 1):
        raise ValueError(f"A VocabInfo's axis must be 0 or 1, not {info.axis!r}.")
    for variable in parts:
        part = variable._save_slice_info
        rows, columns = part.full_shape if part else variable.shape.as_list()
        files = info.old_vocab, info.new_vocab
        layout: tuple[Any, ...]
        if info.axis == 0:
            layout = info.new_vocab_size, columns, info.old_vocab_size, *files, None, None, info.num_oov_buckets, 0
        else:
            layout = rows, info.new_vocab_size, -1, None, None, *files, 0, info.num_oov_buckets
        layout += (info.backup_initializer,)
        initialize = load_and_remap_matrix_initializer(prefix, key, *layout)
        with variable.graph.as_default(), init_scope():
            value = initialize(variable.shape, partition_info=part and PartitionInfo(part.full_shape, part.var_offset))
            _start_from(variable, value)


def _by_key(variables: Iterable[Variable]) -> dict[str, list[Variable]]:
    """The variables under their default keys; the parts of a partitioned variable share one."""
    found: dict[str, list[Variable]] = {}
    for variable in dict.fromkeys(variables):
        found.setdefault(checkpoint_key(variable), []).append(variable)
    return found


def _assignments(
    key: str, target: Savable | str, by_name: Mapping[str, list[Variable]]
) -> Iterator[tuple[str, Savable]]:
    if not isinstance(target, str):
        yield key, target
    elif target in by_name:
        yield key, by_name[target]
    elif not key.endswith("/"):
        raise ValueError(f"There is no variable named '{target}'. To map a whole scope, write '{key}/': '{target}/'.")
    else:
        old_scope = key.lstrip("/")
        new_scope = (target.rstrip("/") + "/").lstrip("/")
        for name in sorted(name for name in by_name if name.startswith(new_scope)):
            yield old_scope + name.removeprefix(new_scope), by_name[name]


@translated_file_errors()
def _initialize_from(ckpt_dir_or_file: FilePath, pairs: Iterable[tuple[str, Savable]]) -> None:
    prefix = prefix_in(ckpt_dir_or_file)
    reader = open_checkpoint(prefix)
    saveables = [each for key, variable in pairs for each in saveables_of({key: variable})]
    _check_fit(reader, prefix, saveables)
    for saveable in saveables:
        variable = saveable.variable
        with variable.graph.as_default(), init_scope():
            (value,) = add_restore_op(prefix, [saveable], name="checkpoint_initializer")
            value.set_shape(variable.shape)
            _start_from(variable, value)


def _start_from(variable: TensorLike, value: Tensor) -> None:
    initializer = add_assignment(variable, value)
    if isinstance(variable, Variable):
        variable.initializer = initializer
        variable._initial_value = value
    # So that a run initializes this variable before those that start from its value.
    variable.op._initializer = initializer


def _check_fit(reader: CheckpointReader, prefix: str, saveables: list[Saveable]) -> None:
    for entry, variable, _ in saveables:
        if entry.key not in reader.tensors:
            raise ValueError(f"{entry.key} was not found in checkpoint {prefix}")
        stored = entry.shape_in(reader)
        if not variable.shape.is_compatible_with(stored):
            raise ValueError(
                f"Cannot initialize {variable.name}, of shape {variable.shape}, from {entry.key} in {prefix}, "
                f"which has shape {list(stored)}."
            )
    check_stored(reader, prefix, [(entry, variable.dtype.base_dtype) for entry, variable, _ in saveables])


@translated_file_errors()
def assign_from_checkpoint(
    model_path: FilePath, var_list: VarList, ignore_missing_vars: bool = False
) -> tuple[Operation, dict[Tensor, np.ndarray]]:
    """An op and its feeds, which together give the variables the values that a checkpoint holds now."""
    prefix = prefix_in(model_path)
    reader = open_checkpoint(prefix)
    saveables = _present(reader, var_list) if ignore_missing_vars else saveables_of(var_list)
    _check_fit(reader, prefix, saveables)
    feeds = {}
    assignments = []
    for entry, variable, _ in saveables:
        value = placeholder(variable.dtype.base_dtype, variable.shape, f"placeholder/{variable.op.name}")
        feeds[value] = entry.read(reader)
        assignments.append(assign(variable, value, use_locking=False))
    return group(assignments), feeds


@translated_file_errors()
def assign_from_checkpoint_fn(
    model_path: FilePath, var_list: VarList, ignore_missing_vars: bool = False, reshape_variables: bool = False
) -> Callable[[Session], None] | None:
    """A function of a Session that restores the variables; None if the checkpoint has none of them."""
    if not var_list:
        raise ValueError("var_list cannot be empty")
    if ignore_missing_vars:
        by_key: dict[str, list[TensorLike]] = {}
        for entry, variable, _ in _present(open_checkpoint(prefix_in(model_path)), var_list):
            by_key.setdefault(entry.key, []).append(variable)
        if not by_key:
            return None
        var_list = by_key
    saver = Saver(var_list, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)


def _present(reader: CheckpointReader, var_list: VarList) -> list[Saveable]:
    saveables = saveables_of(var_list)
    for entry, _, _ in saveables:
        if entry.key not in reader.tensors:
            _log.warning("Variable %s is missing in the checkpoint.", entry.key)
    return [each for each in saveables if each.entry.key in reader.tensors]
