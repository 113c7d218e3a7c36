"""`tf.contrib.training.HParams`."""

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

from gpugraph.platform.compat import as_text

_ASSIGNMENT = re.compile(r"\s*([A-Za-z][\w.]*)\s*=\s*(?:\[([^\]]*)\]\s*|([^,[]*))(?:,\s*|$)")
_BOOLEANS = {"true": True, "True": True, "1": True, "false": False, "False": False, "0": False}


class HParams:
    """Hyperparameters as attributes. Each keeps the type of its first value when it is overridden."""

    def __init__(self, hparam_def: None = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("HParams cannot be built from an HParamDef. Pass the values as keywords.")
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
            raise ValueError(f"Multi-valued hyperparameters cannot be empty: {name}")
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
        parsed: dict[str, Any] = {}
        position = 0
        while position < len(values):
            match = _ASSIGNMENT.match(values, position)
            if match is None:
                raise ValueError(f"Malformed hyperparameter value: {values[position:]}")
            name, elements, single = match.groups()
            if name not in self:
                raise ValueError(f"Unknown hyperparameter type for {name}")
            if name in parsed:
                raise ValueError(f"Multiple assignments to variable '{name}' in {values}")
            kind = self._hparam_types[name][0]
            if elements is None:
                parsed[name] = _parse(name, kind, single)
            else:
                parsed[name] = [_parse(name, kind, element) for element in elements.replace(",", " ").split()]
            position = match.end()
        return self.override_from_dict(parsed)

    def parse_json(self, values_json: str) -> Self:
        """Changes the hyperparameters named in a JSON object."""
        return self.override_from_dict(json.loads(values_json))

    def to_json(
        self, indent: int | None = None, separators: tuple[str, str] | None = None, sort_keys: bool = False
    ) -> str:
        """The hyperparameters as a JSON object, without those that are functions."""
        values = {name: value for name, value in self.values().items() if not callable(value)}
        return json.dumps(values, indent=indent, separators=separators, sort_keys=sort_keys)

    def get_model_structure(self) -> Any:
        """The model structure that was last set."""
        return self._model_structure

    def set_model_structure(self, model_structure: Any) -> None:
        """Keeps a description of the model beside its hyperparameters."""
        self._model_structure = model_structure

    def _converted(self, name: str, value: Any) -> Any:
        kind, is_list = self._hparam_types[name]
        if is_list and not isinstance(value, list):
            raise ValueError(f"Must pass a list for multi-valued parameter: {name}.")
        if isinstance(value, list) and not is_list:
            raise ValueError(f"Must not pass a list for single-valued parameter: {name}")
        return [_cast(name, kind, element) for element in value] if is_list else _cast(name, kind, value)


def _cast(name: str, kind: type, value: Any) -> Any:
    """Converts where nothing is lost: an integer may become a float, but not a bool or a string."""
    if kind is type(None):
        return value
    if kind is str and isinstance(value, bytes):
        return as_text(value)
    family: type = next((family for family in (numbers.Integral, numbers.Number) if issubclass(kind, family)), kind)
    if isinstance(value, family) and isinstance(value, bool) == (kind is bool):
        return value if isinstance(value, kind) else kind(value)
    raise ValueError(f"Could not cast hparam '{name}' of type '{kind}' from value {value!r}")


def _parse(name: str, kind: type, text: str) -> Any:
    try:
        return _BOOLEANS[text.strip()] if kind is bool else kind(text)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"Could not parse hparam '{name}' of type '{kind.__name__}' with value '{text}'") from None
