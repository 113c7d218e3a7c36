"""Makes the modules that have no file, and finds their names among the public ones."""

import functools
import importlib
from collections import deque
from importlib.machinery import ModuleSpec
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from gpugraph.api import _missing, _namespaces
from gpugraph.api._inner import layout, raw_ops
from gpugraph.api._namespaces import ABSENT, API
from gpugraph.formats import protos
from gpugraph.platform import graph_internals

_API_DIRECTORY = Path(__file__).parents[1]
_made: dict[str, ModuleType] = {}


class InnerModule(ModuleType):
    """A module of TensorFlow's with no file here. It has those of its names that gpugraph has."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{API}.{path}")
        self.__spec__ = ModuleSpec(self.__name__, None, is_package=True)
        self.__path__ = [_namespaces.INNER_MODULES]

    def __getattr__(self, name: str) -> object:
        if name == "__all__":
            return dir(self)
        path = _namespaces.path_of(self.__name__)
        is_probe = name.startswith("__") and name not in layout.supplied().get(path, ())
        found = ABSENT if is_probe else find(path, name)
        if found is ABSENT:
            _missing.raise_missing(path, name)
        return vars(self).setdefault(name, found)

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the module `ops.arg_scope` must not hide the function of that name, which `ops` has too.
        is_import = isinstance(value, InnerModule) and value.__name__ == f"{self.__name__}.{name}"
        if not is_import:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        path = _namespaces.path_of(self.__name__)
        known = {*vars(self), *layout.sources(path), *layout.supplied().get(path, ())}
        known.update(raw_ops.signatures() if path == "raw_ops" else ())
        return sorted(name for name in known if not name.startswith("_") and hasattr(self, name))


def module_at(path: str) -> ModuleType | None:
    """The module at a path below `tf`, whether it has a file or not; None if there is no such module."""
    if _has_file(path):
        return _file_at(path)
    return _made.setdefault(path, InnerModule(path)) if path in layout.paths() else None


def find(path: str, name: str) -> object:
    """What gpugraph has for a name of TensorFlow's, under any place that the object has there; else ABSENT."""
    places = deque([(path, name)])
    seen = set(places)
    while places:
        path, name = places.popleft()
        found = _at(path, name)
        if found is not ABSENT:
            return found
        others = [place for place in layout.sources(path).get(name, ()) if place not in seen]
        seen.update(others)
        places.extend(others)
    return ABSENT


def _at(path: str, name: str) -> object:
    if path == "@protos":
        return getattr(protos, name, ABSENT)
    if path == "@gradients":
        return graph_internals.gradient_function(name) or ABSENT
    if path == "raw_ops":
        return raw_ops.builder(name) or ABSENT
    if _has_file(path) and (found := _namespaces.declared(_file_at(path), name)) is not ABSENT:
        return found
    if place := layout.supplied().get(path, {}).get(name):
        return attrgetter(place[1])(importlib.import_module(place[0]))
    below = f"{path}.{name}".lstrip(".")
    is_hidden = any(f"{source}.{other}" not in layout.paths() for source, other in layout.sources(path).get(name, ()))
    return ABSENT if is_hidden else module_at(below) or ABSENT  # a function may hide the module that defines it


def _file_at(path: str) -> ModuleType:
    return importlib.import_module(f"{API}.{path}".rstrip("."))


@functools.cache
def _has_file(path: str) -> bool:
    stem = _API_DIRECTORY.joinpath(*path.split("."))
    return (stem / "__init__.py").is_file() or stem.with_name(f"{stem.name}.py").is_file()
