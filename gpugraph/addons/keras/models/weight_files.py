"""A Model's weights in Keras's HDF5 files, which standalone Keras and TensorFlow read and write too."""

from __future__ import annotations

import io
from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from gpugraph.addons.keras.backend import sessions, settings
from gpugraph.formats import atomic
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.variables.variable import Variable

if TYPE_CHECKING:
    import h5py

HDF5_SUFFIXES = (".h5", ".hdf5", ".keras")
_MAX_NAMES_BYTES = 60_000  # HDF5 keeps a group's attribute within 64 KB


def _h5py() -> ModuleType:
    try:
        import h5py
    except ImportError:
        raise ImportError("Keras's weight files need h5py: `pip install h5py`.") from None
    return h5py


def _stored_weights(layer: BaseLayer) -> list[Variable]:
    return layer.trainable_weights + layer.non_trainable_weights


def _write_names(group: h5py.Group, key: str, names: Sequence[str]) -> None:
    """A long list goes into numbered parts."""
    array = np.array([name.encode() for name in names], bytes)
    parts = np.array_split(array, 1 + array.nbytes // _MAX_NAMES_BYTES)
    for index, part in enumerate(parts):
        group.attrs[key if len(parts) == 1 else f"{key}{index}"] = part


def _read_names(group: h5py.Group, key: str) -> list[str]:
    keys = [key] if key in group.attrs else [f"{key}{index}" for index in range(len(group.attrs))]
    names = [name for each in keys if each in group.attrs for name in group.attrs[each]]
    return [name.decode() if isinstance(name, bytes) else str(name) for name in names]


def save_hdf5(path: str, layers: Sequence[BaseLayer]) -> None:
    """Write the layers' weights. The file appears only when it is whole."""
    image = io.BytesIO()
    with _h5py().File(image, "w") as file:
        _write_names(file, "layer_names", [layer.name for layer in layers])
        file.attrs.update(backend=np.bytes_(settings.backend()), keras_version=np.bytes_(settings.VERSION))
        for layer in layers:
            group = file.create_group(layer.name)
            weights = _stored_weights(layer)
            _write_names(group, "weight_names", [weight.name for weight in weights])
            for weight, value in zip(weights, sessions.batch_get_value(weights), strict=True):
                group[weight.name] = value
    with atomic.StagedFile(atomic.prepare_directory(path)) as staged:
        staged.file.write(image.getbuffer())
        staged.sync()
        staged.publish(path)


def load_hdf5(path: str, layers: Sequence[BaseLayer], by_name: bool) -> None:
    """Load the layers that have weights, in order or by their names. If any does not fit, none is changed."""
    with _h5py().File(path, "r") as file:
        root = file.get("model_weights", file)  # a file of a whole model has them there
        stored = {name: _read_names(root[name], "weight_names") for name in _read_names(root, "layer_names")}
        names = [name for name in stored if stored[name]]
        weighted = [layer for layer in layers if layer.weights]
        if by_name:
            weighted = [layer for layer in weighted if layer.name in stored]
            names = [layer.name for layer in weighted]
        if not stored or len(names) != len(weighted):
            raise ValueError(f"{path} has the weights of {len(names)} layers, but the model has {len(weighted)} such.")
        pairs: list[tuple[Variable, np.ndarray]] = []
        for name, layer in zip(names, weighted, strict=True):
            weights = _stored_weights(layer)
            datasets = [root[name][each] for each in stored[name]]
            wanted = [tuple(weight.shape.as_list()) for weight in weights]
            if (found := [each.shape for each in datasets]) != wanted:
                raise ValueError(f"Layer {layer.name} has weights of the shapes {wanted}, but {path} has {found}.")
            pairs += zip(weights, map(np.asarray, datasets), strict=True)
    sessions.batch_set_value(pairs)
