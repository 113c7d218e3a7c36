"""Writes the modes of a model, with the variables of a checkpoint, as a SavedModel in a numbered directory."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from typing import Any

from gpugraph.addons.estimator.export_outputs import NamedTensors, flat_key
from gpugraph.addons.estimator.receivers import Receiver
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework import errors
from gpugraph.framework.conversion import constant
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collection, control_dependencies, get_collection
from gpugraph.platform import files
from gpugraph.session.session import Session
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.saving.saved_model import SERVING, TRAINING, SavedModelBuilder
from gpugraph.training.saving.saver import Saver
from gpugraph.training.saving.signatures import build_signature_def, build_tensor_info, is_valid_signature

# In the order of export. The first mode's variables are the ones written, and training has the most.
TAGS = {ModeKeys.TRAIN: TRAINING, ModeKeys.EVAL: "eval", ModeKeys.PREDICT: SERVING}
_METHODS = {ModeKeys.TRAIN: "tensorflow/supervised/training", ModeKeys.EVAL: "tensorflow/supervised/eval"}
_TRAIN_OP_KEY = "saved_model_train_op"

_log = logging.getLogger("tensorflow")


def versions_in(base: str) -> list[str]:
    """The numbered directories of exports under `base`, oldest first."""
    names = [name for name in files.listdir(base) if name.isdecimal()] if files.isdir(base) else []
    return [os.path.join(base, name) for name in sorted(names, key=int)]


def keep_newest(base: FilePath, count: int | None) -> None:
    """Delete all but the newest `count` exports under `base`. None keeps all."""
    for old in versions_in(os.fsdecode(base))[:-count] if count else ():
        try:
            files.rmtree(old)
        except errors.OpError as error:
            _log.warning("The old export %s could not be deleted: %s", old, error.message)


class Export:
    """A SavedModel under construction. It is named for the time in seconds, and appears only once it is whole."""

    def __init__(self, base: FilePath, checkpoint: str, config: protos.ConfigProto) -> None:
        directory = files.local_path(base)
        taken = [int(os.path.basename(path)) for path in versions_in(directory)]
        version = max(int(time.time()), max(taken, default=0) + 1)
        self.path = os.path.join(directory, str(version))
        self._draft = os.path.join(directory, f"temp-{version}")
        self._checkpoint = checkpoint
        self._config = config
        self._has_variables = False

    @contextlib.contextmanager
    def writing(self, assets_extra: Mapping[str, FilePath] | None, as_text: bool) -> Iterator[None]:
        """A block in which to `add` modes. If it fails, nothing is left behind."""
        self._builder = SavedModelBuilder(self._draft)
        try:
            yield
            self._builder.save(as_text)
            for name, source in (assets_extra or {}).items():
                target = os.path.join(self._draft, "assets.extra", os.fsdecode(name))
                files.makedirs(os.path.dirname(target))
                files.copy(source, target)
            files.rename(self._draft, self.path)
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)
        _log.info("SavedModel written to: %s", self.path)

    def add(self, mode: str, receiver: Receiver, spec: EstimatorSpec, strip_default_attrs: bool) -> None:
        """Add the default graph, which holds the model in this mode."""
        if mode == ModeKeys.PREDICT:
            signatures = _serving_signatures(receiver, spec)
        else:
            signatures = {mode: _supervised_signature(mode, receiver.receiver_tensors, spec)}
        if spec.train_op is not None:
            add_to_collection(_TRAIN_OP_KEY, spec.train_op)
        main_op: Any = spec.scaffold.local_init_op
        main_op = Scaffold.default_local_init_op() if main_op is None else main_op
        saver = spec.scaffold.saver or Saver(sharded=True)
        assets = get_collection(GraphKeys.ASSET_FILEPATHS)
        options: dict[str, Any] = {"main_op": main_op, "strip_default_attrs": strip_default_attrs, "saver": saver}
        with Session(config=self._config) as session:
            try:
                saver.restore(session, self._checkpoint)
            except errors.NotFoundError as error:
                raise ValueError(f"The checkpoint does not fit the mode {mode!r}: {error.message}") from error
            if self._has_variables:
                self._builder.add_meta_graph([TAGS[mode]], signatures, assets, **options)
            else:
                self._builder.add_meta_graph_and_variables(session, [TAGS[mode]], signatures, assets, **options)
        self._has_variables = True


def _serving_signatures(receiver: Receiver, spec: EstimatorSpec) -> dict[str, protos.SignatureDef]:
    """A signature for each pair of a set of inputs and an output that TensorFlow Serving can serve."""
    alternatives = getattr(receiver, "receiver_tensors_alternatives", None) or {}
    inputs = {"": receiver.receiver_tensors} | {f"{name}:": tensors for name, tensors in alternatives.items()}
    signatures = {}
    for prefix, tensors in inputs.items():
        for key, output in (spec.export_outputs or {}).items():
            try:
                signatures[prefix + key] = output.as_signature_def(tensors)
            except ValueError as reason:
                _log.warning("The signature '%s%s' is left out of the export: %s", prefix, key, reason)
    return {key: signature for key, signature in signatures.items() if is_valid_signature(signature)}


def _supervised_signature(mode: str, inputs: NamedTensors, spec: EstimatorSpec) -> protos.SignatureDef:
    outputs = {"loss": spec.loss}
    if isinstance(spec.predictions, Mapping):
        outputs |= {f"predictions/{flat_key(key)}": value for key, value in spec.predictions.items()}
    else:
        outputs["predictions"] = spec.predictions
    for key, (value, update) in spec.eval_metric_ops.items():
        if isinstance(update, Operation):  # a signature can name only tensors
            with control_dependencies([update]):
                update = constant([], name="metric_op_wrapper")
        outputs[f"metrics/{flat_key(key)}/value"] = value
        outputs[f"metrics/{flat_key(key)}/update_op"] = update
    return build_signature_def(_described(inputs), _described(outputs), _METHODS[mode])


def _described(tensors: NamedTensors) -> dict[str, protos.TensorInfo]:
    return {key: build_tensor_info(tensor) for key, tensor in tensors.items()}
