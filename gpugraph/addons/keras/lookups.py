"""`get`, `serialize` and `deserialize` of the namespaces whose members layers know by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from gpugraph.addons.keras.types import ActivationArgument, Serialized
from gpugraph.framework.types import Operand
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
from gpugraph.variables.variable import Constraint

if TYPE_CHECKING:
    from gpugraph.variables.regularizers import Regularizer

get_constraint = CONSTRAINTS.get
get_initializer = INITIALIZERS.get
get_regularizer = REGULARIZERS.get
deserialize_constraint = CONSTRAINTS.deserialize
deserialize_initializer = INITIALIZERS.deserialize
deserialize_regularizer = REGULARIZERS.deserialize


def get_activation(identifier: ActivationArgument) -> Activation:
    """A function from itself or its name. None is `linear`."""
    return ACTIVATIONS.get(identifier) or activations.linear


def deserialize_activation(name: str, custom_objects: Objects | None = None) -> Activation:
    """The function of this name."""
    return ACTIVATIONS.deserialize(name, custom_objects)


def serialize_activation(activation: Activation) -> str:
    """The function's name."""
    return serialize_keras_object(activation)


def serialize_constraint(constraint: Constraint | None) -> Serialized:
    """The constraint's class name and config."""
    return serialize_keras_object(constraint)


def serialize_initializer(initializer: Callable[..., Operand] | None) -> Serialized:
    """The initializer's class name and config."""
    return serialize_keras_object(initializer)


def serialize_regularizer(regularizer: Regularizer | None) -> Serialized:
    """The regularizer's class name and config."""
    return serialize_keras_object(regularizer)
