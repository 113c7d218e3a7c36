"""`get`, `serialize` and `deserialize` of the namespaces whose members layers know by name."""

from __future__ import annotations

from typing import Any

from gpugraph.networks.layers import activations
from gpugraph.networks.layers.identifiers import (
    ACTIVATIONS,
    CONSTRAINTS,
    INITIALIZERS,
    REGULARIZERS,
    Objects,
    serialize_keras_object,
)
from gpugraph.networks.types import Activation

get_constraint = CONSTRAINTS.get
get_initializer = INITIALIZERS.get
get_regularizer = REGULARIZERS.get
deserialize_constraint = CONSTRAINTS.deserialize
deserialize_initializer = INITIALIZERS.deserialize
deserialize_regularizer = REGULARIZERS.deserialize


def get_activation(identifier: Any) -> Activation:
    """A function from itself or its name. None is `linear`."""
    return ACTIVATIONS.get(identifier) or activations.linear


def deserialize_activation(name: str, custom_objects: Objects | None = None) -> Activation:
    """The function of this name."""
    return ACTIVATIONS.deserialize(name, custom_objects)


def serialize_activation(activation: Activation) -> str:
    """The function's name."""
    return serialize_keras_object(activation)


def serialize_constraint(constraint: Any) -> Any:
    """The constraint's class name and config."""
    return serialize_keras_object(constraint)


def serialize_initializer(initializer: Any) -> Any:
    """The initializer's class name and config."""
    return serialize_keras_object(initializer)


def serialize_regularizer(regularizer: Any) -> Any:
    """The regularizer's class name and config."""
    return serialize_keras_object(regularizer)
