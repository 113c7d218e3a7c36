"""A table that modules add to as they are imported, and that reads the same whichever of them have been."""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from typing import TypeVar

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """A mapping that imports the modules or packages in `sources` when a key is missing, or when it is iterated."""

    def __init__(self, *sources: str) -> None:
        self.registered: dict[str, T] = {}  # the sources write here; reading it imports nothing
        self._sources = sources
        self._imported: set[str] = set()

    def __getitem__(self, key: str) -> T:
        if key not in self.registered:
            self._import_sources(until=key)
        return self.registered[key]

    def __iter__(self) -> Iterator[str]:
        self._import_sources()
        return iter(sorted(self.registered))

    def __len__(self) -> int:
        self._import_sources()
        return len(self.registered)

    def _import_sources(self, until: str | None = None) -> None:
        # No lock: a thread that arrives during another's import waits on the module's own.
        for source in self._sources:
            if source not in self._imported and until not in self.registered:
                _import_tree(source)
                self._imported.add(source)


def _import_tree(name: str) -> None:
    path = getattr(importlib.import_module(name), "__path__", [])
    for module in pkgutil.iter_modules(path):
        _import_tree(f"{name}.{module.name}")
