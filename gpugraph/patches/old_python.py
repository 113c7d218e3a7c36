"""What the standard library had in Python 3.7."""

from __future__ import annotations

import functools
import inspect
import math
import sys
import time
from collections.abc import Callable, Set
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gpugraph.patches.callers import is_program

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element, ElementTree

    from gpugraph.platform.inspection import ArgSpec

Function = Callable[..., Any]

clock = time.perf_counter if sys.platform == "win32" else time.process_time


def getargspec(func: Function) -> ArgSpec:
    """`inspect.getargspec`."""
    from gpugraph.platform.inspection import ArgSpec

    spec = inspect.getfullargspec(func)
    if spec.kwonlyargs:
        raise ValueError(f"{func!r} has keyword-only parameters; use inspect.getfullargspec.")
    return ArgSpec(*spec[:4])


def gcd(a: Any, b: Any) -> Any:
    """`fractions.gcd`, which has the sign of `b`, and takes fractions too."""
    if type(a) is type(b) is int:
        return -math.gcd(a, b) if (b or a) < 0 else math.gcd(a, b)
    while b:
        a, b = b, a % b
    return a


def getchildren(element: Element) -> list[Element]:
    """`Element.getchildren`."""
    return list(element)


def getiterator(tree: Element | ElementTree, tag: str | None = None) -> list[Element]:
    """`Element.getiterator` and `ElementTree.getiterator`."""
    return list(tree.iter(tag))


def unescape(parser: object, text: str) -> str:
    """`HTMLParser.unescape`."""
    import html

    return html.unescape(text)


def load_source(name: str, pathname: str, file: object = None) -> ModuleType:
    """`imp.load_source`: runs a file as the module of that name, in the module that has the name if there is one."""
    from importlib.machinery import SourceFileLoader
    from importlib.util import module_from_spec, spec_from_file_location

    loader = SourceFileLoader(name, pathname)
    spec = spec_from_file_location(name, pathname, loader=loader)
    assert spec is not None
    module = sys.modules.setdefault(name, module_from_spec(spec))
    module.__file__ = pathname
    loader.exec_module(module)
    return sys.modules[name]


def ignoring_encoding(loads: Function) -> Function:
    """`json.loads` and `json.load` took an `encoding`, and did not use it."""

    @functools.wraps(loads)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("cls") is None:  # a decoder of the caller's own may want it
            kwargs.pop("encoding", None)
        return loads(*args, **kwargs)

    return wrapper


def _retrying(function: Function, convert: Function) -> Function:
    """When `function` refuses the types of the program's arguments, it is called again with each converted."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except TypeError:
            if not is_program(sys._getframe(1)):
                raise
        return function(*map(convert, args), **{name: convert(value) for name, value in kwargs.items()})

    return wrapper


def sampling_sets(sample: Function) -> Function:
    """`random.sample` took sets, and a dict's keys."""
    return _retrying(sample, lambda value: tuple(value) if isinstance(value, Set) else value)


def seeding_by_hash(seed: Function) -> Function:
    """`random.seed` took anything with a hash, such as NumPy's integers."""
    return _retrying(seed, lambda value: hash(value) % (2 * sys.maxsize + 2))


def taking_whole_floats(draw: Function) -> Function:
    """Before Python 3.12, `random.randint` and `randrange` took floats with no fraction."""
    if sys.version_info < (3, 12):
        return draw
    return _retrying(draw, lambda value: int(value) if value is not None and value == int(value) else value)
