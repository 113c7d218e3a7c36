"""The public namespaces, laid out as TensorFlow's are."""

import importlib
import pkgutil
import sys
import types

from gpugraph.api import missing, parts
from gpugraph.formats import protos

_PROTOS: dict[str, dict[str, str]] = {}


def _namespace(path: str) -> types.ModuleType:
    name = f"gpugraph.api.{path}".rstrip(".")
    if name not in sys.modules:
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = []
        parent, _, leaf = path.rpartition(".")
        setattr(_namespace(parent), leaf, sys.modules[name])
    module = sys.modules[name]
    if path not in _PROTOS:
        _PROTOS[path] = {}

        def lazy(attribute: str) -> object:
            if attribute in _PROTOS[path]:
                kind, *where = _PROTOS[path][attribute].split(":")
                if kind == "proto":
                    return getattr(protos, where[0])
                found = importlib.import_module(where[0])
                return getattr(found, where[1]) if where[1] else found
            return missing.raise_missing(path, attribute)

        vars(module)["__getattr__"] = lazy
    return module


def _load() -> None:
    for part in pkgutil.iter_modules(parts.__path__):
        for path, names in importlib.import_module(f"{parts.__name__}.{part.name}").EXPORTS.items():
            module = _namespace(path)
            for name, value in names.items():
                if type(value) is type("") and value.startswith(("proto:", "lazy:")):  # noqa: UP003
                    _PROTOS[path][name] = value
                else:
                    setattr(module, name, value)


_load()
