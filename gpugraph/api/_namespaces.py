"""Gives a public module its import names, loads submodules and rarer names on first use, and explains missing names.

No import hook is needed. The directory of `gpugraph.api` is on `gpugraph.__path__`, so Python finds the file of
`gpugraph.nn` by itself. Whichever name loads the file, it then enters itself in `sys.modules` under all of them, along
with the inner modules below it, which have no files.
"""

import functools
import importlib
import pkgutil
import re
import sys
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType

from gpugraph.api import _deep_paths, _deferred, _missing

_API = "gpugraph.api"
_IMPORT_ROOTS = (_API, "gpugraph", "gpugraph.compat.v1")
_ROOT_PREFIX = re.compile(r"gpugraph(\.api\b)?(\.compat\.v1\b)*\.?")


def complete(name: str) -> None:
    """The last line of every public module. What that imports under `if TYPE_CHECKING` is loaded on first use."""
    module = sys.modules[name]
    path = _ROOT_PREFIX.sub("", name, count=1)
    if not path:
        _add_lookup(module, path)
        return
    loaded = sys.modules.get(f"{_API}.{path}", module)
    if loaded is not module:  # another thread, or a longer spelling, ran the file again
        sys.modules[name] = loaded
        return
    module.__name__ = f"{_API}.{path}"
    _add_lookup(module, path)
    _add_inner_modules(module, path)
    _publish(module, path)
    for attribute, value in list(vars(module).items()):
        if isinstance(value, ModuleType) and not attribute.startswith("_"):  # such as `compat.v1` and `app.flags`
            _publish(value, f"{path}.{attribute}")


def _publish(module: ModuleType, path: str) -> None:
    """Makes a module importable as `path` below `gpugraph` and below each other name of `tf`."""
    for root in _IMPORT_ROOTS:
        sys.modules[f"{root}.{path}"] = module


@functools.cache
def _files_in(*directories: str) -> frozenset[str]:
    return frozenset(each.name for each in pkgutil.iter_modules(directories))


def _add_inner_modules(parent: ModuleType, path: str) -> None:
    for leaf in _deep_paths.children().get(path, ()):
        if leaf not in _files_in(*parent.__path__):
            module = ModuleType(f"{parent.__name__}.{leaf}")
            module.__spec__ = ModuleSpec(module.__name__, None, is_package=True)
            _add_lookup(module, f"{path}.{leaf}")
            _add_inner_modules(module, f"{path}.{leaf}")
            _publish(module, f"{path}.{leaf}")


def _add_lookup(module: ModuleType, path: str) -> None:
    contents = vars(module)
    directories = contents.setdefault("__path__", [])  # inner paths such as `train.queue_runner` lie below files

    file = contents.get("__file__")

    def names() -> list[str]:
        listed = {*contents, *_deferred.imports_in(file), *_files_in(*directories), *_deep_paths.origins(path)}
        hidden = () if path else _deep_paths.ROOTS
        return sorted(name for name in listed if not name.startswith("_") and name not in hidden)

    def load(attribute: str) -> object:
        if attribute in _deep_paths.origins(path):
            home, dotted_name = _deep_paths.origins(path)[attribute]
            return attrgetter(dotted_name)(home)
        submodule = f"{module.__name__}.{attribute}"
        if submodule in sys.modules or attribute in _files_in(*directories):
            return importlib.import_module(submodule)
        if attribute in _deferred.imports_in(file):
            source, name = _deferred.imports_in(file)[attribute]
            return getattr(__import__(source, fromlist=[name]), name)
        _missing.raise_missing(path, attribute)

    def find(attribute: str) -> object:
        if attribute == "__all__":
            return names()
        if attribute.startswith("__"):  # tools probe every module in `sys.modules` for these
            _missing.raise_missing(path, attribute)
        return contents.setdefault(attribute, load(attribute))

    contents.update(__getattr__=find, __dir__=names)
