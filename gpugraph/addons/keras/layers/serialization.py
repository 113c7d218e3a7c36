"""Layers as plain data, and the reverse."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from typing import Any

from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.identifiers import Objects, deserialize_keras_object

# Some of these import this module, for the layers within theirs.
_MODULES = """
    layers.activations layers.attention layers.cells layers.conv_lstm layers.convolution layers.core layers.cudnn
    layers.merge layers.noise layers.normalization layers.pooling layers.recurrent layers.reshaping layers.wrappers
    models.inputs models.model models.op_layer models.sequential"""


@functools.cache
def _classes() -> dict[str, type[BaseLayer]]:
    modules = [importlib.import_module(f"gpugraph.addons.keras.{name}") for name in _MODULES.split()]
    return {
        name: kind
        for module in modules
        for name, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, BaseLayer) and kind.__module__ == module.__name__
        if not name.startswith("_")
    }


def serialize(layer: BaseLayer) -> dict[str, Any]:
    """The layer's class name and config."""
    return {"class_name": type(layer).__name__, "config": layer.get_config()}


def deserialize(config: Mapping[str, Any], custom_objects: Objects | None = None) -> Any:
    """A new layer like the one that `serialize` described. `custom_objects` has a program's own classes by name."""
    return deserialize_keras_object(config, _classes(), custom_objects, "layer")
