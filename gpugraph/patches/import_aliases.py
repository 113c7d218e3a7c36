"""Makes `tensorflow` and `horovod` import gpugraph. An alias is the very module, never a second copy."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_API = "gpugraph.api"


def alias_tensorflow() -> None:
    """Makes `tensorflow` and its submodules those of `gpugraph.api`."""
    imported = sys.modules.get("tensorflow")
    if imported is not None and imported.__name__ != _API:
        raise RuntimeError(
            "TensorFlow itself is already imported. Call gpugraph.install_as_tensorflow() before the first "
            "`import tensorflow`; in a notebook, restart the kernel first."
        )
    aliases = ("tensorflow", "tensorflow_core", "tensorflow_estimator")
    sys.meta_path[:0] = [*(_AliasFinder(alias, _API) for alias in aliases), _AttributeFinder()]


def alias_horovod() -> None:
    """Makes `horovod.tensorflow` the package `gpugraph.distribute`, and `horovod.keras` its part for Keras."""
    sys.meta_path[:0] = [
        _AliasFinder("horovod.tensorflow", "gpugraph.distribute"),
        _AliasFinder("horovod.keras", "gpugraph.distribute.keras"),
    ]


class _AliasLoader:
    def __init__(self, target: ModuleType) -> None:
        self._target = target

    def create_module(self, spec: ModuleSpec) -> None:
        """Asks for a throwaway module: the import system would overwrite the target's `__spec__`."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = self._target


class _AliasFinder:
    """Stands ahead of the finder of files, where it hides an installed package of the same name."""

    def __init__(self, alias: str, package: str) -> None:
        self._alias = alias
        self._package = package

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if self._alias.startswith(f"{name}."):
            return ModuleSpec(name, None, is_package=True)
        if name == self._alias:
            module = importlib.import_module(self._package)
        elif name.startswith(f"{self._alias}."):
            parent, _, leaf = name.rpartition(".")
            own_name = f"{sys.modules[parent].__name__}.{leaf}"
            try:
                module = importlib.import_module(own_name)
            except ModuleNotFoundError as error:
                if error.name != own_name:
                    raise
                return None  # so that the error has the name that was asked for, as `pydoc.locate` expects
        else:
            return None
        return alias_spec(name, module)


class _AttributeFinder:
    """Looks for a part of `tf` that has no file among its parent's attributes, whose errors say why it is missing."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(f"{_API}.") or PathFinder.find_spec(name, path):
            return None
        parent, _, leaf = name.rpartition(".")
        try:
            found = getattr(sys.modules[parent], leaf)
        except AttributeError as error:
            # `from a import b` replaces the error with a generic one if it carries the very name that was tried.
            raise ModuleNotFoundError(str(error), name="tensorflow" + name.removeprefix(_API)) from None
        return alias_spec(name, found) if isinstance(found, ModuleType) else None


def alias_spec(name: str, module: ModuleType) -> ModuleSpec:
    """A spec that makes `name` import a module that exists already."""
    return ModuleSpec(name, _AliasLoader(module), is_package=hasattr(module, "__path__"))  # type: ignore[arg-type]
