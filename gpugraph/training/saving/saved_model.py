"""TF1's SavedModel: a directory with tagged meta graphs, their variables and the files that they use."""

from __future__ import annotations

import filecmp
import itertools
import ntpath
import os
import shutil
from collections.abc import Iterable, Mapping
from typing import Any

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.formats.messages import parse_binary, read_message, write_message
from gpugraph.framework import errors
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_io.collection_protos import prepend_name_scope
from gpugraph.framework.graph_io.meta_graph import add_collection, blamed_on
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, get_collection
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array.core import group
from gpugraph.session.session import Session
from gpugraph.training.saving.saver import Saver, import_meta_graph
from gpugraph.training.saving.signatures import DEFAULT_SERVING_SIGNATURE_DEF_KEY, predict_signature_def
from gpugraph.variables.collections import local_variables_initializer

ASSETS_DIRECTORY = "assets"
ASSETS_KEY = "saved_model_assets"
LEGACY_INIT_OP_KEY = "legacy_init_op"
MAIN_OP_KEY = "saved_model_main_op"
SAVED_MODEL_FILENAME_PB = "saved_model.pb"
SAVED_MODEL_FILENAME_PBTXT = "saved_model.pbtxt"
SAVED_MODEL_SCHEMA_VERSION = 1
VARIABLES_DIRECTORY = VARIABLES_FILENAME = "variables"

GPU = "gpu"
SERVING = "serve"
TPU = "tpu"
TRAINING = "train"

_INIT_SIGNATURE_KEY = "__saved_model_init_op"
_ASSET_TYPE_URL = "type.googleapis.com/tensorflow.AssetFileDef"


class SavedModelBuilder:
    """Writes a SavedModel to a directory that is empty or does not exist. It is not one until `save` is called."""

    @translated_file_errors()
    def __init__(self, export_dir: FilePath) -> None:
        self._directory = os.fsdecode(export_dir)
        os.makedirs(self._directory, exist_ok=True)
        if os.listdir(self._directory):
            raise AssertionError(
                f"{self._directory} already exists and isn't empty. Export the SavedModel to a new directory."
            )
        self._saved_model = protos.SavedModel(saved_model_schema_version=SAVED_MODEL_SCHEMA_VERSION)

    def add_meta_graph_and_variables(
        self,
        sess: Session,
        tags: Iterable[str],
        signature_def_map: Mapping[str, protos.SignatureDef] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Write the variables of `sess`, and add its graph as the first meta graph. See `add_meta_graph`."""
        if self._saved_model.meta_graphs:
            raise AssertionError("The variables have already been saved. Call add_meta_graph() instead.")
        _check_signatures(signature_def_map or {})
        with sess.graph.as_default():
            saver = saver or Saver(sharded=True, allow_empty=True)
            os.makedirs(os.path.join(self._directory, VARIABLES_DIRECTORY), exist_ok=True)
            saver.save(sess, variables_prefix(self._directory), write_meta_graph=False, write_state=False)
            meta_graph = saver.export_meta_graph(clear_devices=clear_devices, strip_default_attrs=strip_default_attrs)
        self._add(meta_graph, tags, signature_def_map, assets_collection, main_op or legacy_init_op)

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, protos.SignatureDef] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the default graph under `tags`, to share the variables that are written already.

        `assets_collection` holds constant paths of files to copy. `main_op` is run once the model is loaded.
        """
        if not self._saved_model.meta_graphs:
            raise AssertionError("The variables have not been saved yet. Call add_meta_graph_and_variables() first.")
        _check_signatures(signature_def_map or {})
        saver = saver or Saver(sharded=True, allow_empty=True)
        meta_graph = saver.export_meta_graph(clear_devices=clear_devices, strip_default_attrs=strip_default_attrs)
        self._add(meta_graph, tags, signature_def_map, assets_collection, main_op or legacy_init_op)

    @translated_file_errors()
    def save(self, as_text: bool = False) -> bytes:
        """Write the meta graphs, and return their file's path, as bytes like TF."""
        path = os.path.join(self._directory, SAVED_MODEL_FILENAME_PBTXT if as_text else SAVED_MODEL_FILENAME_PB)
        write_message(path, self._saved_model, as_text=as_text)
        return os.fsencode(path)

    def _add(
        self,
        meta_graph: protos.MetaGraphDef,
        tags: Iterable[str],
        signatures: Mapping[str, protos.SignatureDef] | None,
        assets: Iterable[Tensor] | None,
        init_op: Operation | None,
    ) -> None:
        meta_graph.meta_info_def.tags.extend(tags)
        for key, signature in (signatures or {}).items():
            meta_graph.signature_def[key].CopyFrom(signature)
        if init_op is not None:
            if not isinstance(init_op, Operation):
                raise TypeError(f"main_op is {init_op!r}, not an Operation. Wrap it in tf.group.")
            add_collection(meta_graph, MAIN_OP_KEY, [init_op])
        if assets:
            described = [self._copy_asset(tensor).SerializeToString() for tensor in assets]
            packed = {"value": [{"type_url": _ASSET_TYPE_URL, "value": each} for each in described]}
            meta_graph.collection_def[ASSETS_KEY].CopyFrom(protos.CollectionDef(any_list=packed))
        self._saved_model.meta_graphs.append(meta_graph)

    @translated_file_errors()
    def _copy_asset(self, tensor: Tensor) -> protos.AssetFileDef:
        value = constant_value(tensor)
        if value is None or value.shape != () or not value.dtype.hasobject:
            raise TypeError(f"An asset's path must be a constant string, not {tensor!r}.")
        source = os.fsdecode(value.item())
        directory = os.path.join(self._directory, ASSETS_DIRECTORY)
        os.makedirs(directory, exist_ok=True)
        for index in itertools.count():  # files from different directories may share a name
            name = os.path.basename(source) + (f"_{index}" if index else "")
            path = os.path.join(directory, name)
            if not os.path.exists(path):
                shutil.copyfile(source, path)
                break
            if filecmp.cmp(source, path, shallow=False):
                break
        return protos.AssetFileDef(tensor_info={"name": tensor.name}, filename=name)


def simple_save(
    session: Session,
    export_dir: FilePath,
    inputs: Mapping[str, TensorLike | SparseTensor],
    outputs: Mapping[str, TensorLike | SparseTensor],
    legacy_init_op: Operation | None = None,
) -> None:
    """Write a SavedModel for serving, with one signature."""
    signatures = {DEFAULT_SERVING_SIGNATURE_DEF_KEY: predict_signature_def(inputs, outputs)}
    assets = session.graph.get_collection(GraphKeys.ASSET_FILEPATHS)
    builder = SavedModelBuilder(export_dir)
    builder.add_meta_graph_and_variables(session, [SERVING], signatures, assets, legacy_init_op, clear_devices=True)
    builder.save()


def contains_saved_model(export_dir: FilePath) -> bool:
    """Whether a directory has a SavedModel's file."""
    return _model_file(os.fsdecode(export_dir)) is not None


def load(
    sess: Session, tags: Iterable[str], export_dir: FilePath, import_scope: str | None = None, **saver_kwargs: Any
) -> protos.MetaGraphDef:
    """Import the meta graph with exactly these tags into `sess`, restore it, run its main op, and return it."""
    directory = os.fsdecode(export_dir)
    path = _model_file(directory)
    if path is None:
        raise OSError(f"The SavedModel does not exist: {directory} holds neither saved_model.pb nor saved_model.pbtxt.")
    meta_graph = _tagged(path, set(tags))
    assets = _asset_paths(meta_graph, directory, path)
    with sess.graph.as_default(), blamed_on(path):
        scope = sess.graph._scope_named(import_scope)
        saver = import_meta_graph(meta_graph, import_scope=scope and scope + "/", **saver_kwargs)
    if saver is not None:
        saver.restore(sess, variables_prefix(directory))
    if name := _init_op_name(meta_graph):
        feeds = {prepend_name_scope(tensor, scope): asset for tensor, asset in assets.items()}
        sess.run(prepend_name_scope(name, scope), feeds)
    return meta_graph


def main_op() -> Operation:
    """An op that initializes the local variables and the tables."""
    return group(local_variables_initializer(), get_collection(GraphKeys.TABLE_INITIALIZERS))


def main_op_with_restore(restore_op_name: str) -> Operation:
    """An op that waits for `main_op` and for the named op."""
    with control_dependencies([main_op()]):
        return group(get_default_graph().as_graph_element(restore_op_name))


def variables_prefix(directory: str) -> str:
    """The prefix of a SavedModel's checkpoint."""
    return os.path.join(directory, VARIABLES_DIRECTORY, VARIABLES_FILENAME)


def _model_file(directory: str) -> str | None:
    paths = (os.path.join(directory, name) for name in (SAVED_MODEL_FILENAME_PB, SAVED_MODEL_FILENAME_PBTXT))
    return next(filter(os.path.isfile, paths), None)


def _check_signatures(signatures: Mapping[str, protos.SignatureDef]) -> None:
    for key, signature in signatures.items():
        for info in (*signature.inputs.values(), *signature.outputs.values()):
            if info.WhichOneof("encoding") is None or not info.dtype:
                raise AssertionError(f"Each TensorInfo of the signature '{key}' needs a name and a dtype: {info}")


@translated_file_errors()
def _tagged(path: str, tags: set[str]) -> protos.MetaGraphDef:
    meta_graphs = read_message(path, protos.SavedModel, as_text=path.endswith("txt")).meta_graphs
    if not meta_graphs:
        raise errors.DataLossError(None, None, f"{path}: it holds no meta graph")
    available = [set(each.meta_info_def.tags) for each in meta_graphs]
    if tags not in available:
        raise RuntimeError(
            f"The SavedModel has no meta graph with the tags {sorted(tags)}. Its meta graphs are tagged {available}"
        )
    return meta_graphs[available.index(tags)]


@translated_file_errors()
def _asset_paths(meta_graph: protos.MetaGraphDef, directory: str, path: str) -> dict[str, str]:
    """The file that each asset's tensor is to name."""
    packed = meta_graph.collection_def[ASSETS_KEY].any_list.value if ASSETS_KEY in meta_graph.collection_def else ()
    assets = list(meta_graph.asset_file_def) or [parse_binary(path, each.value, protos.AssetFileDef) for each in packed]
    for asset in assets:
        parts = asset.filename.replace("\\", "/").split("/")
        if os.pardir in parts or not parts[0] or ntpath.splitdrive(asset.filename)[0]:
            raise errors.DataLossError(None, None, f"{path}: the asset {asset.filename!r} lies outside the model")
    return {asset.tensor_info.name: os.path.join(directory, ASSETS_DIRECTORY, asset.filename) for asset in assets}


def _init_op_name(meta_graph: protos.MetaGraphDef) -> str | None:
    if _INIT_SIGNATURE_KEY in meta_graph.signature_def:
        return meta_graph.signature_def[_INIT_SIGNATURE_KEY].outputs[_INIT_SIGNATURE_KEY].name
    keys = (key for key in (MAIN_OP_KEY, LEGACY_INIT_OP_KEY) if key in meta_graph.collection_def)
    return next((name for key in keys for name in meta_graph.collection_def[key].node_list.value), None)
