"""A layer's arguments as plain data, and initializers and activations from such data."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from gpugraph.networks.layers import identifiers
from gpugraph.networks.layers.identifiers import ACTIVATIONS, CONSTRAINTS, INITIALIZERS, REGULARIZERS
from gpugraph.variables import initializers

_KNOWN_CLASSES = {
    *(each for family in (INITIALIZERS, REGULARIZERS, CONSTRAINTS) for each in family.members.values()),
    *(initializers.RandomNormal, initializers.RandomUniform, initializers.TruncatedNormal),
}


def parameters_of(kind: type) -> list[str]:
    """The names of a constructor's own parameters."""
    parameters = inspect.signature(kind).parameters.values()
    return [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def is_ours(value: object) -> bool:
    """Whether a class or a function is gpugraph's, and not a program's."""
    return getattr(value, "__module__", "").startswith("gpugraph.")


def described(name: str, value: Any) -> Any:
    """The argument `name` as it stands in a config. A function that no name would find again stays as it is."""
    if name == "activation" and value is None:
        return "linear"
    if name.endswith("activation") and is_ours(value) and getattr(value, "__name__", None) in ACTIVATIONS.members:
        return value.__name__
    if type(value) in _KNOWN_CLASSES or any(value is each for each in ACTIVATIONS.members.values()):
        return identifiers.serialize_keras_object(value)
    return value


def restored(name: str, value: Any) -> Any:
    """The argument `name` from a config. Cells take an initializer only as an object."""
    return INITIALIZERS.deserialize(value) if name.endswith("initializer") and isinstance(value, Mapping) else value
