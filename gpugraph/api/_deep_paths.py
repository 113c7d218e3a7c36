"""Builds the modules that `_deep_paths.toml` lists, such as `python.ops.math_ops`, when they are imported."""

import functools
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from operator import attrgetter
from pathlib import Path
from types import ModuleType

_API = "gpugraph.api."


@functools.cache
def table() -> dict[str, dict[str, str]]:
    """The contents of each path, and of each path above it, by the module's full name."""
    import tomllib

    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    parents: dict[str, dict[str, str]] = {
        path.rsplit(".", depth)[0]: {} for path in listed for depth in range(1, path.count(".") + 1)
    }
    return {_API + path: contents for path, contents in (parents | listed).items()}


def exists(name: str) -> bool:
    """Whether the table has the module of this full name."""
    return name.startswith(_API) and name in table()


class _Importer:
    """Stands last on `sys.meta_path`, so that a file of the same name wins."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if exists(name) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Asks for a plain module."""

    def exec_module(self, module: ModuleType) -> None:
        from gpugraph.api import _namespaces

        for home, words in table()[module.__name__].items():
            source = importlib.import_module(f"gpugraph.{home}")
            for word in dir(source) if words == "*" else words.split():
                setattr(module, word.partition("=")[0], attrgetter(word.rpartition("=")[2])(source))
        _namespaces.complete(module.__name__)


sys.meta_path.append(_Importer())
