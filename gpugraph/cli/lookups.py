"""What a dotted name in a program would give under `gpugraph SCRIPT`. Nothing of the program's own is imported.

A name may pass through a call of a class, as in `tensorflow.Session().run`.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

from gpugraph.api import _missing
from gpugraph.patches import advice, restoring
from gpugraph.patches.table import TABLE, Kind
from gpugraph.platform import debugger, modes

MISSING = object()
UNKNOWN = object()  # only a run would show
RESTORED = object()  # gone from its library, but a patch brings it back

_ROOTS = {
    "tensorflow": "gpugraph.api",
    "tensorflow_core": "gpugraph.api",
    "horovod.tensorflow": "gpugraph.distribute",
    "gpugraph": "gpugraph",
}
_ALWAYS_REFUSE = (modes.enable_eager_execution, modes.enable_v2_behavior)
_RESTORED_NAMES = {f"{entry.module}.{entry.name}" for entry in TABLE if entry.kind in (Kind.NAME, Kind.MEMBER)}
_STAND_INS = {entry.module: entry.source for entry in TABLE if entry.kind is Kind.MODULE}
_LIBRARIES = {name.partition(".")[0] for name in (*_RESTORED_NAMES, *_STAND_INS, *advice.GONE)}
# By package and bare name, since a library exports one function from several modules.
_RESTORED_POSITIONS = {
    (entry.module.partition(".")[0], entry.name.removesuffix(".__init__")): len(
        entry.source.removeprefix("self ").split()
    )
    for entry in TABLE
    if entry.kind is Kind.POSITIONAL
}


def root_of(name: str) -> str | None:
    """The import name of gpugraph's that a name starts with."""
    return next((root for root in _ROOTS if f"{name}.".startswith(f"{root}.")), None)


def is_followed(name: str) -> bool:
    """Whether a name is gpugraph's, or of a library that is known to have dropped some."""
    return root_of(name) is not None or name.partition(".")[0] in _LIBRARIES


@functools.cache
def find(name: str) -> object:
    """The object, or else MISSING, RESTORED or UNKNOWN."""
    owner_name, _, part = name.rpartition(".")
    if name in _ROOTS:
        return importlib.import_module(_ROOTS[name])
    if not is_followed(name) or name.endswith("()"):
        return UNKNOWN
    if not owner_name:
        found = _library(name)
    elif owner_name.endswith("()"):
        found = _member(find(owner_name[:-2]), part) if root_of(name) else UNKNOWN
    elif (owner := find(owner_name)) is RESTORED:
        found = _in_stand_in(owner_name, part)
    else:
        found = _attribute(owner, part)
    if found is MISSING and (name in _RESTORED_NAMES or name in _STAND_INS):
        return RESTORED
    is_gone = found is UNKNOWN and name in advice.GONE  # from a library that is not installed yet
    return MISSING if is_gone or any(found is each for each in _ALWAYS_REFUSE) else found


def _library(name: str) -> object:
    """An installed package. A file of that name in the current directory is the program's."""
    spec = importlib.util.find_spec(name)
    if spec is None:
        return MISSING if name in _STAND_INS else UNKNOWN
    origin = Path(spec.origin or "")
    is_installed = origin.is_relative_to(sys.base_prefix) or {"site-packages", "dist-packages"} & set(origin.parts)
    return _imported(name) if is_installed or spec.origin in ("built-in", "frozen") else UNKNOWN


def _imported(name: str) -> object:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        return MISSING if error.name == name or root_of(name) else UNKNOWN
    except Exception:  # it needs a display, say
        return UNKNOWN


def _in_stand_in(module: str, part: str) -> object:
    if module not in _STAND_INS:
        return UNKNOWN
    if not _STAND_INS[module]:
        return MISSING  # it has only what the table names
    source = _STAND_INS[module]
    return _attribute(restoring.value_of(source), part) if source.startswith("scipy") else UNKNOWN


def _attribute(owner: object, part: str) -> object:
    if owner is MISSING:
        return MISSING
    if not isinstance(owner, ModuleType | type):
        return UNKNOWN  # an object such as FLAGS gets its attributes as the program runs
    try:
        return getattr(owner, part)
    except AttributeError:
        is_package = isinstance(owner, ModuleType) and hasattr(owner, "__path__") and not part.startswith("__")
        return _imported(f"{owner.__name__}.{part}") if is_package else MISSING
    except ImportError:
        return UNKNOWN


def _member(kind: object, part: str) -> object:
    """An attribute of an instance of one of gpugraph's classes."""
    if not isinstance(kind, type) or not kind.__module__.startswith("gpugraph") or hasattr(kind, "DESCRIPTOR"):
        return UNKNOWN
    if hasattr(kind, part):
        return getattr(kind, part)
    relatives = [each for each in (*kind.__mro__, *kind.__subclasses__()) if each.__module__.startswith("gpugraph")]
    is_possible = any(re.search(rf"\b({part}|__getattr__|setattr)\b", _source(each)) for each in relatives)
    return UNKNOWN if is_possible else MISSING


@functools.cache
def _source(kind: type) -> str:
    return Path(inspect.getfile(kind)).read_text(encoding="utf-8")


def hint(name: str) -> str:
    """What to do about a missing name, if anything is known."""
    if root_of(name):
        return _missing.former_name(path_of(name))
    gone = advice.removed(name)
    return f"it was removed; use {advice.GONE[gone]}" if gone else ""


def path_of(name: str) -> str:
    """The part of a name that is below `tf`."""
    return re.sub(r"^\w+(\.compat\.v1)*\.?", "", name)


def refusals(name: str, positional: int, keywords: Sequence[str]) -> Iterator[str]:
    """What a function or class would not take in a call, each in a few words."""
    function = find(name)
    if not root_of(name):
        yield from _keyword_only(name, function, positional)
    elif function is debugger.Debugger:
        yield "is tfdbg, which gpugraph lacks"
    elif isinstance(function, type) and hasattr(function, "DESCRIPTOR"):
        yield from (f"has no field '{each}'" for each in keywords if each not in function.DESCRIPTOR.fields_by_name)
    elif parameters := _parameters(function):
        kinds = [each.kind for each in parameters.values()]
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            yield from (f"takes no argument '{each}'" for each in keywords if each not in parameters)
        most = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
        most -= name.rpartition(".")[0].endswith("()") and "self" in parameters
        if positional > most and inspect.Parameter.VAR_POSITIONAL not in kinds:
            yield f"takes at most {most} arguments by position, not {positional}"


def _keyword_only(name: str, function: object, positional: int) -> Iterator[str]:
    """The refusal of a library's function that has made some parameters keyword-only, if no patch undoes that."""
    try:
        kinds = [each.kind for each in inspect.signature(function).parameters.values()] if callable(function) else []
    except (TypeError, ValueError):  # it is written in C
        return
    if inspect.Parameter.KEYWORD_ONLY not in kinds or inspect.Parameter.VAR_POSITIONAL in kinds:
        return
    restored = _RESTORED_POSITIONS.get((name.partition(".")[0], name.rpartition(".")[2]), 0)
    most = max(restored, sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds))
    # The signature that a function in C declares may be stricter than the function.
    is_plain = inspect.isfunction(function.__init__ if isinstance(function, type) else function)  # type: ignore[misc]
    if positional > most and is_plain:
        yield f"now takes at most {most} arguments by position, not {positional}; name the others"


def _parameters(function: object) -> dict[str, inspect.Parameter]:
    if not callable(function):
        return {}
    try:
        # The wrappers of `tf.flags` take keywords that what they wrap does not.
        is_ours = inspect.unwrap(function).__module__.startswith(("gpugraph", "tensorflow"))
        return dict(inspect.signature(function).parameters) if is_ours else {}
    except (AttributeError, TypeError, ValueError):
        return {}
