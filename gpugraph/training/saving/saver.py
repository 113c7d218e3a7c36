"""Saver, and meta graphs with their Savers."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.checkpoint_state import STATE_FILE, make_state, write_state
from gpugraph.formats.checkpoints import checkpoint_exists, delete_checkpoint, explain_absence, meta_graph_path
from gpugraph.formats.errors import FilePath
from gpugraph.formats.messages import write_message
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_io.collection_protos import prepend_name_scope, register_proto_function, strip_name_scope
from gpugraph.framework.graph_io.meta_graph import (
    add_collection,
    all_nodes,
    bare_meta_graph,
    blamed_on,
    import_with_collections,
    keep_nodes,
    narrow_to_scope,
    read_meta_graph_file,
    strip_defaults,
)
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import get_collection
from gpugraph.framework.tensor import TensorLike
from gpugraph.session.session import Session
from gpugraph.training.saving import saver_runs
from gpugraph.training.saving.checkpoint_files import get_checkpoint_mtimes
from gpugraph.training.saving.saver_nodes import add_saver_nodes, saveables_of
from gpugraph.training.types import VarList
from gpugraph.variables.collections import global_variables
from gpugraph.variables.variable import Variable

_V1 = 1
_V2 = 2
_VARIABLE_COLLECTIONS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.GLOBAL_STEP,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
)

_log = logging.getLogger("tensorflow")


class Saver:
    """Saves variables to checkpoints in TF's formats, and restores them.

    `var_list` is a list of variables or a dict from checkpoint keys to variables; by default, the global variables.
    Of its own checkpoints it keeps the newest `max_to_keep` (all, if None or 0), and one for each
    `keep_checkpoint_every_n_hours`. With `reshape`, a stored value needs only the variable's number of elements.
    With `sharded`, the variables of each device get a data file of their own. Restoring is always in sequence.
    """

    def __init__(
        self,
        var_list: VarList | None = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: protos.SaverDef | None = None,
        builder: None = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = _V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if defer_build and var_list:
            raise ValueError("defer_build=True waits for variables to be made, so it cannot go with `var_list`.")
        if builder is not None:
            raise NotImplementedError("Saver(builder=...) is not supported.")
        if write_version not in (_V1, _V2):
            raise ValueError(f"write_version must be SaverDef.V1 or SaverDef.V2, not {write_version!r}.")
        self._write_version = write_version
        self.saver_def = saver_def
        self._var_list = var_list
        self._allow_empty = allow_empty
        self._name = name
        self._filename = filename
        self._sharded = sharded
        self._reshape = reshape
        self._max_to_keep = max_to_keep
        self._keep_every_n_hours = keep_checkpoint_every_n_hours
        self._pad_step_number = pad_step_number
        self._save_relative_paths = save_relative_paths
        self._last_checkpoints: list[tuple[str, float]] = []
        self._last_preserved = time.time()
        self._saving = threading.Lock()
        self._is_built = saver_def is not None
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Add the Saver's nodes, if `defer_build` put that off."""
        if self._is_built:
            return
        if self._var_list is None:
            self._var_list = global_variables() + get_collection(GraphKeys.SAVEABLE_OBJECTS)
        saveables = saveables_of(self._var_list)
        if saveables:
            self.saver_def = add_saver_nodes(
                saveables,
                name=self._name,
                filename=self._filename,
                sharded=self._sharded,
                reshape=self._reshape,
                version=self._write_version,
            )
            self.saver_def.max_to_keep = self._max_to_keep or 0
            self.saver_def.keep_checkpoint_every_n_hours = self._keep_every_n_hours
        elif not self._allow_empty:
            raise ValueError("No variables to save")
        self._is_built = True

    def save(
        self,
        sess: Session,
        save_path: FilePath,
        global_step: TensorLike | int | np.integer | None = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Write a checkpoint, creating its directories, and return its prefix: `save_path`, then "-" and any step.

        Whenever the process dies or the disk fills, the directory restores the old state or the new, whole.
        """
        self._check_ready(sess)
        _refuse_debug_info(save_debug_info)
        state_file = latest_filename or STATE_FILE
        if os.path.dirname(state_file):
            raise ValueError("latest_filename takes a bare file name, with no directory.")
        prefix = os.fsdecode(save_path)
        if global_step is not None:
            step = int(sess.run(global_step) if isinstance(global_step, TensorLike) else global_step)
            prefix += f"-{step:08d}" if self._pad_step_number else f"-{step}"
        elif os.path.basename(prefix) == state_file and not self._sharded:
            raise ValueError(f"'latest_filename' collides with 'save_path': '{state_file}' and '{prefix}'")
        if os.path.isfile(os.path.dirname(prefix)):
            raise ValueError(f"Cannot save to {prefix}: what should be its directory is a file.")
        with self._saving:
            if self.saver_def is not None:
                prefix = saver_runs.save(sess, self.saver_def, prefix)
            if write_meta_graph:
                with sess.graph.as_default():
                    path = meta_graph_path(prefix, meta_graph_suffix)
                    self.export_meta_graph(path, strip_default_attrs=strip_default_attrs)
            if self.saver_def is not None and write_state:
                self._record(self.saver_def, prefix, state_file, meta_graph_suffix)
        return None if self.saver_def is None else prefix

    @translated_file_errors()
    def _record(self, saver_def: protos.SaverDef, prefix: str, state_file: str, meta_graph_suffix: str) -> None:
        """Name a finished checkpoint in the state file, and only then delete the one that it displaces."""
        kept = [each for each in self._last_checkpoints if _identity(each[0]) != _identity(prefix)]
        kept.append((prefix, time.time()))
        displaced = kept.pop(0) if 0 < saver_def.max_to_keep < len(kept) else None
        directory = os.path.dirname(prefix)
        state = make_state(directory, prefix, [path for path, _ in kept], relative=self._save_relative_paths)
        write_state(directory, state, state_file)
        self._last_checkpoints = kept
        if displaced is None:
            return
        path, saved_at = displaced
        interval = saver_def.keep_checkpoint_every_n_hours * 3600
        if saved_at > self._last_preserved + interval:
            self._last_preserved += interval
            return
        try:
            delete_checkpoint(path, meta_graph_suffix)
        except OSError as error:
            _log.warning("The old checkpoint %s could not be deleted: %s", path, error)

    def restore(self, sess: Session, save_path: FilePath | None) -> None:
        """Set the variables from the checkpoint with this prefix. If that fails, none of them has changed."""
        self._check_ready(sess)
        if self.saver_def is None:
            return
        if save_path is None:
            raise ValueError("save_path is None. If it came from tf.train.latest_checkpoint, that found no checkpoint.")
        prefix = os.fsdecode(save_path)
        if not checkpoint_exists(prefix):
            raise ValueError(f"There is no valid checkpoint at {prefix}\n  {explain_absence(prefix)}.")
        _log.info("Restoring parameters from %s", prefix)
        saver_runs.restore(sess, self.saver_def, prefix)

    def _check_ready(self, sess: Session) -> None:
        if not self._is_built:
            raise RuntimeError("This Saver was made with defer_build=True. Call its build() first.")
        if not isinstance(sess, Session):
            raise TypeError(f"'sess' must be a Session; {sess!r}")

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes that this Saver may yet delete, oldest first. Without a `max_to_keep` there are none."""
        if self.saver_def is not None and not self.saver_def.max_to_keep:
            return []
        return [path for path, _ in self._last_checkpoints]

    def set_last_checkpoints(self, last_checkpoints: Iterable[FilePath]) -> None:
        """Take over checkpoints of unknown age. As in TF they count as new, so they are spared when displaced."""
        self.set_last_checkpoints_with_time((path, float("inf")) for path in last_checkpoints)

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Iterable[tuple[FilePath, float]]) -> None:
        """Take over checkpoints, given as (prefix, time of saving), oldest first."""
        self._last_checkpoints = [(os.fsdecode(path), saved_at) for path, saved_at in last_checkpoints_with_time]

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[FilePath]) -> None:
        """Take over those of an earlier run's checkpoints that still exist."""
        existing = list(filter(checkpoint_exists, map(os.fsdecode, checkpoint_paths)))
        self.set_last_checkpoints_with_time(zip(existing, get_checkpoint_mtimes(existing), strict=True))

    def export_meta_graph(
        self,
        filename: FilePath | None = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> protos.MetaGraphDef:
        """The default graph and this Saver as a MetaGraphDef; see `tf.train.export_meta_graph`."""
        return export_meta_graph(
            filename,
            saver_def=self.saver_def,
            collection_list=collection_list,
            as_text=as_text,
            export_scope=export_scope,
            clear_devices=clear_devices,
            clear_extraneous_savers=clear_extraneous_savers,
            strip_default_attrs=strip_default_attrs,
            save_debug_info=save_debug_info,
        )

    def as_saver_def(self) -> protos.SaverDef | None:
        """The SaverDef."""
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> protos.SaverDef | None:
        """The SaverDef, with names relative to `export_scope`; None if the Saver lies outside that."""
        return _relative_to(export_scope, self.saver_def)

    @staticmethod
    def from_proto(saver_def: protos.SaverDef, import_scope: str | None = None) -> Saver:
        """The Saver for nodes that were imported into `import_scope`."""
        return Saver(saver_def=_renamed(saver_def, prepend_name_scope, import_scope))


register_proto_function(GraphKeys.SAVERS, "SaverDef", Saver.to_proto, Saver.from_proto)
for _key in _VARIABLE_COLLECTIONS:
    register_proto_function(_key, "VariableDef", Variable.to_proto, Variable.from_proto)


@translated_file_errors()
def export_meta_graph(
    filename: FilePath | None = None,
    meta_info_def: protos.MetaGraphDef.MetaInfoDef | None = None,
    graph_def: protos.GraphDef | None = None,
    saver_def: protos.SaverDef | None = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> protos.MetaGraphDef:
    """A graph and its collections as a MetaGraphDef, which is also written to `filename` if that is given.

    `export_scope` keeps only the nodes in one name scope. `clear_extraneous_savers` drops all Savers but `saver_def`.
    The keyword `exclude_nodes` names nodes to leave out of the collections.
    """
    excluded = set(kwargs.pop("exclude_nodes", None) or ())
    if kwargs:
        raise TypeError(f"export_meta_graph got unexpected keywords: {', '.join(kwargs)}")
    _refuse_debug_info(save_debug_info)
    graph = graph or get_default_graph()
    if graph_def is None:
        graph_def = graph.as_graph_def(add_shapes=True)
    meta_graph = bare_meta_graph(graph_def, meta_info_def)
    drop_savers = clear_extraneous_savers and saver_def is not None
    if drop_savers and saver_def is not None:
        keep_nodes(meta_graph, _without_other_savers(graph_def, saver_def))
    if export_scope:
        narrow_to_scope(meta_graph, export_scope)
    if clear_devices:
        for node in all_nodes(meta_graph.graph_def):
            node.device = ""
    if strip_default_attrs:
        strip_defaults(meta_graph)
    own_saver = _relative_to(export_scope, saver_def)
    if own_saver is not None:
        meta_graph.saver_def.CopyFrom(own_saver)
    for key in graph.get_all_collection_keys() if collection_list is None else collection_list:
        members = [Saver(saver_def=saver_def)] if drop_savers and key == GraphKeys.SAVERS else graph.get_collection(key)
        if excluded:
            members = [each for each in members if getattr(each, "name", None) not in excluded]
        add_collection(meta_graph, key, members, export_scope)
    if filename:
        write_message(os.fsdecode(filename), meta_graph, as_text=as_text)
    return meta_graph


def import_meta_graph(
    meta_graph_or_file: protos.MetaGraphDef | FilePath,
    clear_devices: bool = False,
    import_scope: str | None = None,
    **kwargs: Any,
) -> Saver | None:
    """Add a MetaGraphDef's nodes and collections to the default graph, and return a Saver, if it has variables.

    The keyword `input_map` is that of `tf.import_graph_def`, and `graph` names another graph to import into.
    """
    blame: AbstractContextManager[None]
    if isinstance(meta_graph_or_file, protos.MetaGraphDef):
        meta_graph = meta_graph_or_file
        blame = nullcontext()
    else:
        meta_graph = read_meta_graph_file(meta_graph_or_file)
        blame = blamed_on(os.fsdecode(meta_graph_or_file))
    graph = kwargs.pop("graph", None) or get_default_graph()
    with graph.as_default(), blame:
        scope = import_with_collections(meta_graph, clear_devices, import_scope, **kwargs)
        if meta_graph.HasField("saver_def"):
            return Saver.from_proto(meta_graph.saver_def, scope)
        named = {strip_name_scope(each.op.name, scope): each for each in global_variables()}
        imported = {key: each for key, each in named.items() if not scope or key != each.op.name}
        return Saver(imported) if imported else None


def _refuse_debug_info(save_debug_info: bool) -> None:
    if save_debug_info:
        raise NotImplementedError("save_debug_info is not supported.")


def _identity(prefix: str) -> str:
    """What all spellings of a prefix share."""
    return os.path.normcase(os.path.realpath(prefix + ".index"))


def _renamed(
    saver_def: protos.SaverDef, rename: Callable[[str, str | None], str], scope: str | None
) -> protos.SaverDef:
    renamed = protos.SaverDef()
    renamed.CopyFrom(saver_def)
    renamed.filename_tensor_name = rename(saver_def.filename_tensor_name, scope)
    renamed.save_tensor_name = rename(saver_def.save_tensor_name, scope)
    renamed.restore_op_name = rename(saver_def.restore_op_name, scope)
    return renamed


def _relative_to(export_scope: str | None, saver_def: protos.SaverDef | None) -> protos.SaverDef | None:
    if saver_def is None or not export_scope:
        return saver_def
    is_inside = saver_def.restore_op_name.startswith(export_scope.rstrip("/") + "/")
    return _renamed(saver_def, strip_name_scope, export_scope) if is_inside else None


def _without_other_savers(graph_def: protos.GraphDef, saver_def: protos.SaverDef) -> Iterator[protos.NodeDef]:
    scopes = {node.name.rpartition("/")[0] for node in graph_def.node if node.op == "SaveV2"}
    others = tuple(f"{scope}/" for scope in scopes - {saver_def.restore_op_name.rpartition("/")[0], ""})
    return (node for node in graph_def.node if not node.name.startswith(others))
