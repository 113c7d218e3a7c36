"""`tf_decorator`: wrappers that remember what they wrap, so that `tf_inspect` can look through them."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

_T = TypeVar("_T")
Function = Callable[..., Any]


class TFDecorator:
    """The record of one decoration. Calling it calls the target."""

    def __init__(
        self,
        decorator_name: str,
        target: Function,
        decorator_doc: str | None = "",
        decorator_argspec: inspect.FullArgSpec | None = None,
    ) -> None:
        self.decorator_name = decorator_name
        self.decorated_target = target
        self.decorator_doc = decorator_doc
        self.decorator_argspec = decorator_argspec
        vars(self).update({key: getattr(target, key) for key in ("__name__", "__qualname__") if hasattr(target, key)})
        self.__doc__ = decorator_doc or getattr(target, "__doc__", None) or ""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self.decorated_target.__get__(instance, owner)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.decorated_target(*args, **kwargs)


def make_decorator(
    target: Function,
    decorator_func: Function,
    decorator_name: str | None = None,
    decorator_doc: str | None = "",
    decorator_argspec: inspect.FullArgSpec | None = None,
) -> Function:
    """Marks `decorator_func` as a wrapper of `target`, gives it the target's name and attributes, and returns it."""
    record = TFDecorator(decorator_name or sys._getframe(1).f_code.co_name, target, decorator_doc, decorator_argspec)
    functools.update_wrapper(decorator_func, target, ("__module__", "__name__", "__qualname__"), ())
    own = vars(decorator_func)
    own.update({key: value for key, value in getattr(target, "__dict__", {}).items() if key not in own})
    own["_tf_decorator"] = record
    decorator_func.__doc__ = record.__doc__
    return decorator_func


def unwrap(maybe_tf_decorator: Any) -> tuple[list[TFDecorator], Any]:
    """The decorations of an object, outermost first, and the object beneath them."""
    records = []
    target = maybe_tf_decorator
    while isinstance(record := getattr(target, "_tf_decorator", target), TFDecorator):
        records.append(record)
        target = record.decorated_target
    return records, target


def rewrap(decorator_func: Function, previous_target: Function, new_target: Function) -> Function:
    """Puts `new_target` beneath the wrappers in place of `previous_target`. They must call their `__wrapped__`."""
    wrapper: Any = decorator_func
    if not hasattr(wrapper, "_tf_decorator"):
        raise ValueError(f"{decorator_func!r} was not made by make_decorator.")
    while (inner := wrapper._tf_decorator.decorated_target) is not previous_target and hasattr(inner, "_tf_decorator"):
        wrapper = inner
    wrapper._tf_decorator.decorated_target = new_target
    getattr(wrapper, "__func__", wrapper).__wrapped__ = new_target
    return decorator_func


def contextmanager(target: Callable[..., Iterator[Any]]) -> Function:
    """`contextlib.contextmanager`, as a decoration that `unwrap` sees."""
    return make_decorator(target, contextlib.contextmanager(target), "contextmanager")


def unchanged(target: _T) -> _T:
    """The decorator for marks that only TensorFlow's own build reads."""
    return target


class tf_export:
    """Names a symbol for the generator of TensorFlow's API, which runs when that is built; so it has no effect."""

    def __init__(self, *names: str, **options: Any) -> None:
        self.names = names

    def __call__(self, func: _T) -> _T:
        return func

    def export_constant(self, module_name: str, name: str) -> None:
        """The same, for a constant."""
