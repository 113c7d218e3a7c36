"""`tf_inspect` and `function_utils`: `inspect`, looking through the wrappers that `make_decorator` has marked."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple, TypeVar

from gpugraph.platform.decorators import Function, unwrap

_T = TypeVar("_T")


class ArgSpec(NamedTuple):
    """A signature as Python 2 described it."""

    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def _of_target(function: Callable[[Any], _T]) -> Callable[[Any], _T]:
    return functools.wraps(function)(lambda object: function(unwrap(object)[1]))


getfile = _of_target(inspect.getfile)
getsource = _of_target(inspect.getsource)
getsourcefile = _of_target(inspect.getsourcefile)
getsourcelines = _of_target(inspect.getsourcelines)
isbuiltin = _of_target(inspect.isbuiltin)
isclass = _of_target(inspect.isclass)
isfunction = _of_target(inspect.isfunction)
isgeneratorfunction = _of_target(inspect.isgeneratorfunction)
ismethod = _of_target(inspect.ismethod)
isroutine = _of_target(inspect.isroutine)


def getfullargspec(obj: Function) -> inspect.FullArgSpec:
    """The signature that the outermost decoration declares, or else the target's."""
    records, target = unwrap(obj)
    if declared := next((each.decorator_argspec for each in records if each.decorator_argspec), None):
        return declared
    if inspect.isfunction(target) and target.__module__.startswith("gpugraph."):
        # Libraries compare this with the signature of their own function, and TensorFlow's have no annotations.
        return inspect.getfullargspec(inspect.unwrap(target))._replace(annotations={})
    return inspect.getfullargspec(target)


def getargspec(obj: Function) -> ArgSpec:
    """The first four fields of `getfullargspec`. The keywords that a `partial` has bound count as defaults."""
    args, varargs, keywords, defaults = getfullargspec(obj)[:4]
    if isinstance(obj, functools.partial):
        spec = inspect.getfullargspec(obj)
        args = [*args, *spec.kwonlyargs]
        defaults = (*(defaults or ()), *((spec.kwonlydefaults or {}).get(name) for name in spec.kwonlyargs)) or None
    return ArgSpec(args, varargs, keywords, defaults)


def getcallargs(func: Function, /, *positional: Any, **named: Any) -> dict[str, Any]:
    """The value that each parameter would have in a call."""
    target = unwrap(func)[1]
    owner = [func.__self__] if inspect.ismethod(func) and not inspect.ismethod(target) else []
    return inspect.getcallargs(target, *owner, *positional, **named)


def fn_args(fn: Function) -> tuple[str, ...]:
    """The names of the positional parameters that a call can still give."""
    if isinstance(fn, functools.partial):
        return tuple(name for name in fn_args(fn.func)[len(fn.args) :] if name not in fn.keywords)
    parameters = inspect.signature(fn).parameters.values()
    return tuple(each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD)


def has_kwargs(fn: Function) -> bool:
    """Whether a callable takes `**kwargs`."""
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(fn).parameters.values())


def get_func_name(func: Function) -> str:
    """The name of a function, `Class.method` for a method, or the type of another callable."""
    target = unwrap(func)[1]
    if not callable(target):
        raise ValueError(f"{func!r} is not callable.")
    if inspect.ismethod(target):
        return f"{type(target.__self__).__name__}.{target.__name__}"
    return target.__name__ if inspect.isfunction(target) else str(type(target))


def get_func_code(func: Function) -> CodeType | None:
    """The code that a call runs, if that is written in Python."""
    target = unwrap(func)[1]
    if not callable(target):
        raise ValueError(f"{func!r} is not callable.")
    return getattr(target if inspect.isroutine(target) else type(target).__call__, "__code__", None)
