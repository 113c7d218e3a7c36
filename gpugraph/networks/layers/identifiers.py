"""Finds initializers, activations and the like from their names or configs, among ours and a program's own."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gpugraph.networks.layers import activations, penalties
from gpugraph.variables import initializers

Objects = Mapping[str, Any]

_custom_objects: dict[str, Any] = {}
_KERAS_NAMES = {
    initializers.SmallUniform: "RandomUniform",
    initializers.SmallNormal: "RandomNormal",
    initializers.SmallTruncatedNormal: "TruncatedNormal",
}


def get_custom_objects() -> dict[str, Any]:
    """A program's own classes and functions, by the names that configs have for them. Add to it in place."""
    return _custom_objects


class CustomObjectScope:
    """Adds dictionaries to `get_custom_objects()` for a block."""

    def __init__(self, *args: Objects) -> None:
        self.custom_objects = args

    def __enter__(self) -> Self:
        self._before = dict(_custom_objects)
        for objects in self.custom_objects:
            _custom_objects.update(objects)
        return self

    def __exit__(self, *error: object) -> None:
        _custom_objects.clear()
        _custom_objects.update(self._before)


def custom_object_scope(*args: Objects) -> CustomObjectScope:
    """Another spelling of `CustomObjectScope`."""
    return CustomObjectScope(*args)


def serialize_keras_object(instance: Any) -> Any:
    """An object's class name and config, or a function's name."""
    if instance is None:
        return None
    if hasattr(instance, "get_config") and not isinstance(instance, type):
        name = _KERAS_NAMES.get(type(instance), type(instance).__name__)
        return {"class_name": name, "config": instance.get_config()}
    if hasattr(instance, "__name__"):
        return next((name for name, each in activations.BY_NAME.items() if each is instance), instance.__name__)
    raise ValueError(f"{instance!r} cannot be serialized, since it has neither `get_config` nor a name.")


def deserialize_keras_object(
    identifier: Any,
    module_objects: Objects | None = None,
    custom_objects: Objects | None = None,
    printable_module_name: str = "object",
) -> Any:
    """What `serialize_keras_object` described. The name of a class gives an instance with its defaults."""

    def find(name: str) -> Any:
        known = {**(module_objects or {}), **_custom_objects}
        if name not in known:
            raise ValueError(
                f"Unknown {printable_module_name}: {name!r}. Give your own in `custom_objects`. "
                f"The known names are {', '.join(sorted(known))}."
            )
        return known[name]

    if identifier is None:
        return None
    with CustomObjectScope(custom_objects or {}):
        if isinstance(identifier, str):
            found = find(identifier)
            return found() if isinstance(found, type) else found
        if not (isinstance(identifier, Mapping) and {"class_name", "config"} <= identifier.keys()):
            raise ValueError(f"Expected a name, or a dict with a class_name and a config, but got {identifier!r}.")
        kind = find(identifier["class_name"])
        config = dict(identifier["config"])
        if not hasattr(kind, "from_config"):
            return kind(**config)
        if "custom_objects" in inspect.signature(kind.from_config).parameters:
            return kind.from_config(config, custom_objects=dict(_custom_objects))
        return kind.from_config(config)


@dataclass(frozen=True)
class Family:
    """The objects that can fill one role. If `names_makers`, a function that is found by name is called for one."""

    role: str
    members: Objects
    names_makers: bool = False

    def deserialize(self, config: Any, custom_objects: Objects | None = None) -> Any:
        """The member that a name or a config describes."""
        found = deserialize_keras_object(config, self.members, custom_objects, self.role)
        is_maker = self.names_makers and isinstance(config, str) and found is self.members.get(config)
        return found() if is_maker else found

    def get(self, identifier: Any) -> Any:
        """A member from its name or config. None and anything callable stay as they are."""
        if isinstance(identifier, str | Mapping):
            return self.deserialize(identifier)
        if not (identifier is None or callable(identifier)):
            raise TypeError(f"The {self.role} must be a function, a name, a config or None, not {identifier!r}.")
        return identifier


def _named(module: object, names: str) -> dict[str, Any]:
    """Each word is `name`, or `name=other` if the module has it under another."""
    pairs = (word.partition("=") for word in names.split())
    return {name: getattr(module, other or name) for name, _, other in pairs}


ACTIVATIONS = Family("activation function", activations.BY_NAME)
INITIALIZERS = Family(
    "initializer",
    _named(
        initializers,
        """Constant GlorotNormal GlorotUniform Identity Ones Orthogonal UniformUnitScaling VarianceScaling Zeros
        RandomNormal=SmallNormal RandomUniform=SmallUniform TruncatedNormal=SmallTruncatedNormal
        constant=Constant glorot_normal=GlorotNormal glorot_uniform=GlorotUniform he_normal he_uniform
        identity=Identity lecun_normal lecun_uniform normal=SmallNormal one=Ones ones=Ones orthogonal=Orthogonal
        random_normal=SmallNormal random_uniform=SmallUniform truncated_normal=SmallTruncatedNormal
        uniform=SmallUniform zero=Zeros zeros=Zeros""",
    ),
    names_makers=True,
)
REGULARIZERS = Family("regularizer", _named(penalties, "L1L2 l1 l1_l2 l2"), names_makers=True)
CONSTRAINTS = Family(
    "constraint",
    _named(
        penalties,
        """MaxNorm MinMaxNorm NonNeg UnitNorm max_norm=MaxNorm maxnorm=MaxNorm min_max_norm=MinMaxNorm non_neg=NonNeg
        nonneg=NonNeg unit_norm=UnitNorm unitnorm=UnitNorm""",
    ),
)
