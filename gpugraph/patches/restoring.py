"""Carries out the table, for each module when it is first imported."""

from __future__ import annotations

import ctypes
import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from gpugraph.patches.callers import is_program
from gpugraph.patches.old_signatures import by_position
from gpugraph.patches.table import TABLE, Entry, Kind

_IMMUTABLE_TYPE = 1 << 8
_FLAGS_OFFSET = object.__basicsize__ + 19 * ctypes.sizeof(ctypes.c_void_p)  # of `tp_flags` in a PyTypeObject

_waiting: dict[str, list[Callable[[ModuleType], None]]] = {}  # what to do to a module once it is imported
_modules: dict[str, Entry] = {}


def restore(patch: str) -> None:
    """Puts a patch's entries in place in the modules that are loaded, and in the others as they are."""
    entries = [entry for entry in TABLE if entry.patch == patch]
    _modules.update({entry.module: entry for entry in entries if entry.kind is Kind.MODULE})
    for name in dict.fromkeys(entry.module for entry in entries):
        when_imported(name, functools.partial(_amend, [entry for entry in entries if entry.module == name]))


def when_imported(name: str, change: Callable[[ModuleType], None]) -> None:
    """Calls `change` with a module: now if it is loaded, or else just after its first import."""
    if name in sys.modules:
        change(sys.modules[name])
        return
    if _Watcher not in sys.meta_path:
        sys.meta_path.insert(0, _Watcher)
    _waiting.setdefault(name, []).append(change)


def value_of(source: str) -> Any:
    """The object that an entry's source names."""
    return pkgutil.resolve_name(f"{__package__}{source}" if source.startswith(".") else source)


class _Watcher:
    """A finder that lets the others find a module that is waited for, and amends it once it has run."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        others = (finder for finder in sys.meta_path if finder is not cls and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None and name in _modules:
            spec = ModuleSpec(name, _StandInLoader(), is_package=True)  # type: ignore[arg-type]
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _AmendingLoader(name, spec.loader)  # type: ignore[assignment]
        return spec


class _AmendingLoader:
    def __init__(self, name: str, loader: Any) -> None:
        self._name = name
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None and module.__spec__.loader is self:
            module.__loader__ = module.__spec__.loader = self._loader  # the module never sees this one
        self._loader.exec_module(module)
        for change in _waiting.pop(self._name, ()):
            change(sys.modules.get(self._name, module))


class _StandInLoader:
    def create_module(self, spec: ModuleSpec) -> None:
        """Asks for a plain module."""

    def exec_module(self, module: ModuleType) -> None:
        if source := _modules[module.__name__].source:
            names = vars(importlib.import_module(source))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("__")})


def _amend(entries: Sequence[Entry], module: ModuleType) -> None:
    if any(other.rpartition(".")[0] == entries[0].module for other in _modules):
        vars(module).setdefault("__path__", [])  # what was a package may have shrunk to one file
    if sources := {entry.name: entry.source for entry in entries if entry.kind is Kind.NAME}:
        vars(module)["__getattr__"] = _with_names(module, sources)
    for entry in entries:
        class_name, _, attribute = entry.name.rpartition(".")
        owner = getattr(module, class_name, None) if class_name else module
        if entry.kind is Kind.MEMBER and isinstance(owner, type) and not _has_member(owner, attribute):
            _set(owner, attribute, _OldMember(attribute, entry.source, vars(owner).get(attribute)))
        elif entry.kind is Kind.WRAPPER and hasattr(owner, attribute):
            _set(owner, attribute, value_of(entry.source)(getattr(owner, attribute)))
        elif entry.kind is Kind.POSITIONAL and hasattr(owner, attribute):
            _set(owner, attribute, by_position(getattr(owner, attribute), entry.source.split(), entry.module))


def _with_names(module: ModuleType, sources: dict[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`. Python calls it only for a name that the module lacks."""
    before = vars(module).get("__getattr__")

    def find(name: str) -> Any:
        if name in sources:
            return vars(module).setdefault(name, value_of(sources[name]))
        if before is None:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return before(name)

    return find


def _has_member(owner: type, name: str) -> bool:
    """NumPy 2.0 to 2.3 keep some removed methods as descriptors that only raise."""
    return hasattr(owner, name) and type(vars(owner).get(name)).__name__ != "getset_descriptor"


class _OldMember:
    """An attribute that only the program sees, since libraries tell types apart by their attributes."""

    def __init__(self, name: str, source: str, original: Any) -> None:
        self._name = name
        self._source = source
        self._original = original

    def __get__(self, instance: object, owner: type) -> Any:
        if is_program(sys._getframe(1)):
            return value_of(self._source).__get__(instance, owner)
        if self._original is not None:
            return self._original.__get__(instance, owner)
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")


def _set(owner: object, name: str, value: object) -> None:
    """`setattr`, also on a type that is written in C. Python then updates the slots of it and of its subclasses."""
    if not (isinstance(owner, type) and owner.__flags__ & _IMMUTABLE_TYPE):
        setattr(owner, name, value)
        return
    flags = ctypes.c_ulong.from_address(id(owner) + _FLAGS_OFFSET)
    if flags.value == owner.__flags__:  # else this Python lays its types out in another way, and the type is left alone
        flags.value &= ~_IMMUTABLE_TYPE
        try:
            setattr(owner, name, value)
        finally:
            flags.value |= _IMMUTABLE_TYPE
