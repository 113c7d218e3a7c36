"""Lets a public module load its submodules and messages on first use, and say why a name is missing."""

import importlib
import pkgutil
import sys
from collections.abc import Collection

from gpugraph.api import _deep_paths, _missing
from gpugraph.formats import protos


def complete(name: str, messages: Collection[str] = ()) -> None:
    """The last line of every public module. `messages` come from the schema on first use, which loads protobuf."""
    contents = vars(sys.modules[name])
    folders = contents.setdefault("__path__", [])  # inner paths such as `train.queue_runner` are imported below files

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
