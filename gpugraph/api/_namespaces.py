"""Gives a public module its import names, loads submodules and rarer names on first use, and explains missing names.

No import hook is needed. The directory of `gpugraph.api` is on `gpugraph.__path__`, so Python finds the file of
`gpugraph.nn` by itself. Whichever name loads the file, it then enters itself in `sys.modules` under all of them. The
inner modules have no files: they are found through one more entry on each `__path__`, which has a finder of its own.
"""

import functools
import importlib
import os
import pkgutil
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from gpugraph.api import _deferred, _missing
from gpugraph.patches.import_aliases import alias_spec

API = "gpugraph.api"
ABSENT = object()
INNER_MODULES = os.path.join(os.path.dirname(__file__), "_inner", "layout.txt")
INNER_ROOTS = frozenset({"core", "examples", "python", "pywrap_tensorflow", "raw_ops"})
"""The modules directly below `tf` that have no file. Completion does not offer them."""

_IMPORT_ROOTS = (API, "gpugraph", "gpugraph.compat.v1")
_HOROVOD = "gpugraph.distribute"  # a package of its own, and not `tf.distribute`
_ROOT_PREFIX = re.compile(r"gpugraph(\.api\b)?(\.compat\.v1\b)*\.?")


def path_of(name: str) -> str:
    """The path below `tf` that an import name stands for."""
    return _ROOT_PREFIX.sub("", name, count=1)


def complete(name: str) -> None:
    """The last line of every public module. What that imports under `if TYPE_CHECKING` is loaded on first use."""
    module = sys.modules[name]
    path = path_of(name)
    if not path:
        sys.path_importer_cache[INNER_MODULES] = _InnerModuleFinder()
        _add_lookup(module, path)
        return
    loaded = sys.modules.get(f"{API}.{path}", module)
    if loaded is not module:  # another thread, or a longer spelling, ran the file again
        sys.modules[name] = loaded
        return
    module.__name__ = f"{API}.{path}"
    _add_lookup(module, path)
    _publish(module, path)
    for attribute, value in list(vars(module).items()):
        if isinstance(value, ModuleType) and not attribute.startswith("_"):  # such as `compat.v1` and `app.flags`
            _publish(value, f"{path}.{attribute}")


def declared(module: ModuleType, name: str) -> object:
    """What the file of a public module gives under a name, or ABSENT."""
    contents = vars(module)
    if name in contents:
        return contents[name]
    if name in _files_in(*contents.get("__path__", ())):
        return importlib.import_module(f"{module.__name__}.{name}")
    if name in (deferred := _deferred.imports_in(contents.get("__file__"))):
        source, original = deferred[name]
        return getattr(__import__(source, fromlist=[original]), original)
    return ABSENT


class _InnerModuleFinder:
    def find_spec(self, fullname: str, target: ModuleType | None = None, /) -> ModuleSpec | None:
        from gpugraph.api._inner import modules

        module = modules.module_at(path_of(fullname))
        return None if module is None else alias_spec(fullname, module)


def _publish(module: ModuleType, path: str) -> None:
    """Makes a module importable as `path` below `gpugraph` and below each other name of `tf`."""
    for root in _IMPORT_ROOTS:
        if f"{root}.{path}" != _HOROVOD:
            sys.modules[f"{root}.{path}"] = module


@functools.cache
def _files_in(*directories: str) -> frozenset[str]:
    return frozenset(each.name for each in pkgutil.iter_modules(directories))


def _is_inner(value: object) -> bool:
    return isinstance(value, ModuleType) and "__file__" not in vars(value)


def _add_lookup(module: ModuleType, path: str) -> None:
    contents = vars(module)
    directories = contents.setdefault("__path__", [])
    directories.append(INNER_MODULES)
    derived: set[str] = set()  # not listed, so that `dir` and `import *` do not depend on what has been used

    def names() -> list[str]:
        listed = {*contents, *_deferred.imports_in(contents.get("__file__")), *_files_in(*directories)} - derived
        return sorted(name for name in listed if not name.startswith("_") and not _is_inner(contents.get(name)))

    def find(attribute: str) -> object:
        if attribute == "__all__":
            return names()
        if attribute.startswith("__"):  # tools probe every module in `sys.modules` for these
            _missing.raise_missing(path, attribute)
        found = declared(module, attribute)
        if found is ABSENT and (path or attribute in INNER_ROOTS):
            from gpugraph.api._inner import modules

            found = modules.find(path, attribute)
            derived.update([] if found is ABSENT else [attribute])
        if found is ABSENT:
            _missing.raise_missing(path, attribute)
        return contents.setdefault(attribute, found)

    contents.update(__getattr__=find, __dir__=names)
