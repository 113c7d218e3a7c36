"""A layer's arguments as plain data, and initializers and activations from such data."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from gpugraph.networks.layers import activations
from gpugraph.variables import initializers

_INITIALIZERS: dict[str, type[initializers.Initializer]] = {
    name: kind
    for name, kind in vars(initializers).items()
    if isinstance(kind, type) and issubclass(kind, initializers.Initializer) and not name.startswith("_")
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
    if name == "activation":
        if value is None:
            return "linear"
        if is_ours(value) and getattr(value, "__name__", None) in activations.BY_NAME:
            return value.__name__
    if type(value) in _INITIALIZERS.values():
        return {"class_name": type(value).__name__, "config": value.get_config()}
    return value


def restored(value: Any) -> Any:
    """The initializer that `value` describes, or else `value`."""
    if not (isinstance(value, Mapping) and value.keys() == {"class_name", "config"}):
        return value
    if value["class_name"] not in _INITIALIZERS:
        raise ValueError(f"Unknown initializer: {value['class_name']!r}. The classes are {', '.join(_INITIALIZERS)}.")
    return _INITIALIZERS[value["class_name"]].from_config(value["config"])
