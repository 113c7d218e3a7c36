"""Lets a public module load its submodules and messages on first use, and say why a name is missing."""

import importlib
import pkgutil
import sys
from typing import Any, TypeAlias

from gpugraph.api import _deep_paths, _missing
from gpugraph.formats import protos

Proto: TypeAlias = Any
"""`GraphDef: Proto` declares a message of the schema without importing protobuf."""


def complete(name: str) -> None:
    """The last line of every public module."""
    contents = vars(sys.modules[name])
    folders = contents.setdefault("__path__", [])  # inner paths such as `train.queue_runner` are imported below files
    messages = contents.get("__annotations__", {})

    def submodules() -> list[str]:
        return [module.name for module in pkgutil.iter_modules(folders)]

    def names() -> list[str]:
        return sorted({each for each in (*contents, *messages, *submodules()) if not each.startswith("_")})

    def find(attribute: str) -> object:
        if attribute == "__all__":
            return names()
        if attribute in messages:
            return contents.setdefault(attribute, getattr(protos, attribute))
        path = f"{name}.{attribute}"
        if not attribute.startswith("__") and (attribute in submodules() or _deep_paths.exists(path)):
            return importlib.import_module(path)
        _missing.raise_missing(name, attribute)

    contents.update(__getattr__=find, __dir__=names)
