"""`tf.contrib.training.HParams`."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

from gpugraph.formats import protos
from gpugraph.platform.compat import as_bytes, as_text

_ASSIGNMENT = re.compile(r"\s*([A-Za-z][\w.]*)(?:\[\s*(\d+)\s*\])?\s*=\s*(?:\[([^\]]*)\]\s*|([^,[]*))(?:,\s*|$)")
_BOOLEANS = {"true": True, "True": True, "1": True, "false": False, "False": False, "0": False}
_FIELDS = {bool: "bool", numbers.Integral: "int64", numbers.Real: "float", str: "bytes", bytes: "bytes"}


class HParams:
    """Hyperparameters as attributes. Each keeps the type of its first value when it is overridden."""

    def __init__(self, hparam_def: protos.HParamDef | None = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            if kwargs:
                raise ValueError("Give the hyperparameters as hparam_def or as keywords, not both.")
            kwargs = {name: _from_message(value) for name, value in sorted(hparam_def.hparam.items())}
        self._hparam_types: dict[str, tuple[type, bool]] = {}  # the type of the elements, and whether there is a list
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in sorted(self.values().items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"

    def add_hparam(self, name: str, value: Any) -> None:
        """Adds a hyperparameter that does not exist yet."""
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"The hyperparameter {name} is an empty list, so its type is unknown.")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        """Changes a hyperparameter. The value must fit its type."""
        setattr(self, name, self._converted(name, value))

    def del_hparam(self, name: str) -> None:
        """Removes a hyperparameter, if it exists."""
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def get(self, key: str, default: Any = None) -> Any:
        """The value of a hyperparameter, or `default`, which must fit its type."""
        if key not in self:
            return default
        if default is not None:
            self._converted(key, default)
        return getattr(self, key)

    def values(self) -> dict[str, Any]:
        """The hyperparameters as a dict."""
        return {name: getattr(self, name) for name in self._hparam_types}

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        """Changes several hyperparameters; none, if one of them is refused."""
        vars(self).update({name: self._converted(name, value) for name, value in values_dict.items()})
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> Self:
        """The old name of `override_from_dict`."""
        return self.override_from_dict(values_map)

    def parse(self, values: str) -> Self:
        """Changes the hyperparameters named in a text such as "rate=0.1,sizes=[64,32]"."""
        kinds = {name: kind for name, (kind, _) in self._hparam_types.items()}
        return self.override_from_dict(parse_values(values, kinds))

    def parse_json(self, values_json: str) -> Self:
        """Changes the hyperparameters named in a JSON object."""
        return self.override_from_dict(json.loads(values_json))

    def to_json(
        self, indent: int | None = None, separators: tuple[str, str] | None = None, sort_keys: bool = False
    ) -> str:
        """The hyperparameters as a JSON object, without those that are functions."""
        values = {name: value for name, value in self.values().items() if not callable(value)}
        return json.dumps(values, indent=indent, separators=separators, sort_keys=sort_keys)

    def to_proto(self, export_scope: str | None = None) -> protos.HParamDef:
        """The hyperparameters as an HParamDef. They must be numbers, strings, or lists of those."""
        message = protos.HParamDef()
        for name, (kind, is_list) in self._hparam_types.items():
            field = next((field for family, field in _FIELDS.items() if issubclass(kind, family)), None)
            if field is None:
                raise ValueError(f"An HParamDef cannot hold {name}, which is a {kind.__name__}.")
            values = getattr(self, name) if is_list else [getattr(self, name)]
            values = list(map(as_bytes, values)) if field == "bytes" else values
            if is_list:
                getattr(message.hparam[name], f"{field}_list").value.extend(values)
            else:
                setattr(message.hparam[name], f"{field}_value", values[0])
        return message

    @staticmethod
    def from_proto(hparam_def: protos.HParamDef, import_scope: str | None = None) -> HParams:
        """The HParams that an HParamDef describes."""
        return HParams(hparam_def)

    def get_model_structure(self) -> Any:
        """The model structure that was last set."""
        return self._model_structure

    def set_model_structure(self, model_structure: Any) -> None:
        """Keeps a description of the model beside its hyperparameters."""
        self._model_structure = model_structure

    def _converted(self, name: str, value: Any) -> Any:
        kind, is_list = self._hparam_types[name]
        if is_list and not isinstance(value, list):
            raise ValueError(f"The hyperparameter {name} holds a list, and cannot be set to a single value.")
        if isinstance(value, list) and not is_list:
            raise ValueError(f"The hyperparameter {name} holds a single value, and cannot be set to a list.")
        return [_cast(name, kind, element) for element in value] if is_list else _cast(name, kind, value)


def parse_values(values: str, type_map: Mapping[str, type], ignore_unknown: bool = False) -> dict[str, Any]:
    """The values in a text such as "rate=0.1,sizes=[64,32],widths[1]=3". Indexed ones come as dicts by index."""
    parsed: dict[str, Any] = {}
    position = 0
    while position < len(values):
        match = _ASSIGNMENT.match(values, position)
        if match is None:
            raise ValueError(f"Malformed hyperparameter value: {values[position:]}")
        position = match.end()
        name, index, elements, single = match.groups()
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"Unknown hyperparameter type for {name}")
        earlier = parsed.get(name, {})
        if name in parsed and (index is None or not isinstance(earlier, dict) or int(index) in earlier):
            raise ValueError(f"Multiple assignments to variable '{name}' in {values}")
        if elements is None:
            value = _parse(name, type_map[name], single)
            parsed[name] = value if index is None else earlier | {int(index): value}
        elif index is None:
            parsed[name] = [_parse(name, type_map[name], each) for each in elements.replace(",", " ").split()]
        else:
            raise ValueError(f"{name}[{index}] is one element, and cannot be set to a list.")
    return parsed


def _from_message(message: protos.HParamDef.HParamType) -> Any:
    field = message.WhichOneof("kind") or "bytes_value"
    stored = getattr(message, field)
    convert = as_text if field.startswith("bytes") else lambda value: value
    return list(map(convert, stored.value)) if field.endswith("list") else convert(stored)


def _cast(name: str, kind: type, value: Any) -> Any:
    """Converts where nothing is lost: an integer may become a float, but not a bool or a string."""
    if kind is type(None):
        return value
    if kind is str and isinstance(value, bytes):
        return as_text(value)
    family: type = next((family for family in (numbers.Integral, numbers.Number) if issubclass(kind, family)), kind)
    if isinstance(value, family) and isinstance(value, bool) == (kind is bool):
        return value if isinstance(value, kind) else kind(value)
    raise ValueError(f"The hyperparameter '{name}' has the type '{kind}', which {value!r} does not fit.")


def _parse(name: str, kind: type, text: str) -> Any:
    try:
        return _BOOLEANS[text.strip()] if kind is bool else kind(text)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"Could not parse '{text}' as {kind.__name__}, for the hyperparameter '{name}'.") from None
