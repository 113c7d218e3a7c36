"""Decorators with which libraries built on TensorFlow warn of their own old functions and arguments."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from gpugraph.platform import logs
from gpugraph.platform.decorators import Function, make_decorator, unchanged

_T = TypeVar("_T")
Decorator = Callable[[Function], Function]

_PRINT_DEPRECATION_WARNINGS = True


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """A block in which these decorators log nothing."""
    global _PRINT_DEPRECATION_WARNINGS
    before, _PRINT_DEPRECATION_WARNINGS = _PRINT_DEPRECATION_WARNINGS, False
    try:
        yield
    finally:
        _PRINT_DEPRECATION_WARNINGS = before


def _warning_of(
    find: Callable[[Mapping[str, Any]], list[str]], date: str | None, instructions: str, warn_once: bool
) -> Decorator:
    """`find` takes a call's arguments, and gives a phrase for each thing that is deprecated in it."""
    if not instructions:
        raise ValueError("A deprecation needs instructions that say what to use instead.")
    removal = f"may go after {date}" if date else "may go in a later version"

    def decorate(function: Function) -> Function:
        warned: set[str] = set()
        signature = inspect.signature(function)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if _PRINT_DEPRECATION_WARNINGS:
                for phrase in find({**signature.bind_partial(*args, **kwargs).arguments, **kwargs}):
                    if not (warn_once and phrase in warned):
                        warned.add(phrase)
                        name = getattr(function, "__qualname__", function)
                        logs.get_logger().warning("%s%s is deprecated, and %s. %s", name, phrase, removal, instructions)
            return function(*args, **kwargs)

        return make_decorator(function, wrapper, "deprecated")

    return decorate


def deprecated(date: str | None, instructions: str, warn_once: bool = True) -> Decorator:
    """Logs a warning when the function is called."""
    return _warning_of(lambda given: [""], date, instructions, warn_once)


def deprecated_args(
    date: str | None, instructions: str, *deprecated_arg_names_or_tuples: str | tuple[str, Any], warn_once: bool = True
) -> Decorator:
    """Logs a warning when one of these arguments is given. A pair names a value for it that is still welcome."""
    entries = [each if isinstance(each, tuple) else (each, object()) for each in deprecated_arg_names_or_tuples]

    def find(given: Mapping[str, Any]) -> list[str]:
        return [f" with {name}" for name, welcome in entries if name in given and not _is_same(given[name], welcome)]

    return _warning_of(find, date, instructions, warn_once)


def deprecated_arg_values(
    date: str | None, instructions: str, warn_once: bool = True, **deprecated_kwargs: Any
) -> Decorator:
    """Logs a warning when an argument is given one of these values."""

    def find(given: Mapping[str, Any]) -> list[str]:
        values = deprecated_kwargs.items()
        return [f" with {name}={old!r}" for name, old in values if name in given and _is_same(given[name], old)]

    return _warning_of(find, date, instructions, warn_once)


def _is_same(value: object, other: object) -> bool:
    return value is other or (value == other) is True  # arrays compare element by element


def deprecated_alias(deprecated_name: str, name: str, func_or_class: Any, warn_once: bool = True) -> Any:
    """A second name for a function or a class, which logs a warning when it is called."""
    decorate = deprecated(None, f"Use {name} in place of {deprecated_name}.", warn_once)
    if not inspect.isclass(func_or_class):
        return decorate(func_or_class)
    return type(func_or_class.__name__, (func_or_class,), {"__init__": decorate(func_or_class.__init__)})


def deprecated_endpoints(*args: str) -> Decorator:
    """Marks some exported names as old, for TensorFlow's build alone."""
    return unchanged


def deprecated_argument_lookup(new_name: str, new_value: _T, old_name: str, old_value: _T | None) -> _T:
    """The value of an argument that has two names."""
    if old_value is None:
        return new_value
    if new_value is not None:
        raise ValueError(f"Cannot specify both '{old_name}' and '{new_name}'.")
    return old_value
