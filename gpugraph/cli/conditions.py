"""Decides the conditions with which programs choose between versions of TensorFlow and of Python."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Callable
from typing import Any

from gpugraph.cli import lookups
from gpugraph.patches.old_distutils import LooseVersion
from gpugraph.platform.version import VERSION

Namer = Callable[[ast.expr], str | None]  # gives the dotted name that an expression stands for, if it is known

_VALUES = {
    **{f"tensorflow{part}.{name}": VERSION for part in ("", ".compat.v1") for name in ("__version__", "VERSION")},
    "tensorflow.version.VERSION": VERSION,
    "sys.version": sys.version,
    "sys.version_info": tuple(sys.version_info),
    "sys.version_info.major": sys.version_info.major,
    "six.PY2": False,
    "six.PY3": True,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "int": int,
    "float": float,
    **dict.fromkeys(["LooseVersion", "StrictVersion", "Version", "parse", "parse_version"], LooseVersion),
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda part, whole: part in whole,
    ast.NotIn: lambda part, whole: part not in whole,
}


def decide(test: ast.expr, name_of: Namer) -> bool | None:
    """Whether a condition will hold under gpugraph; None if its source does not show that."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            answer = decide(operand, name_of)
            return None if answer is None else not answer
        case ast.BoolOp(op, values):
            answers = [decide(value, name_of) for value in values]
            decisive = isinstance(op, ast.Or)
            return decisive if decisive in answers else None if None in answers else not decisive
        case ast.Call(ast.Name("hasattr"), [owner, ast.Constant(str(name))]):
            return _has(name_of(owner), name)
        case ast.Compare(ast.Constant(str(name)), [ast.In() | ast.NotIn() as op], [ast.Call(ast.Name("dir"), [owner])]):
            answer = _has(name_of(owner), name)
            return None if answer is None else answer == isinstance(op, ast.In)
    try:
        return bool(_value(test, name_of))
    except (LookupError, TypeError, ValueError, AttributeError):
        return None


def _has(owner: str | None, name: str) -> bool | None:
    if owner is None or lookups.find(owner) is lookups.UNKNOWN:
        return None
    found = lookups.find(f"{owner}.{name}")
    return None if found is lookups.UNKNOWN else found is not lookups.MISSING


def _value(node: ast.expr | None, name_of: Namer) -> Any:
    """Raises LookupError for anything but constants, versions, and the usual ways to take a version apart."""
    match node:
        case None:
            return None
        case ast.Constant(value):
            return value
        case ast.Tuple(elements) | ast.List(elements):
            return (tuple if isinstance(node, ast.Tuple) else list)(_value(each, name_of) for each in elements)
        case ast.Slice(lower, upper, None):
            return slice(_value(lower, name_of), _value(upper, name_of))
        case ast.Subscript(whole, index):
            return _value(whole, name_of)[_value(index, name_of)]
        case ast.Compare(left, [op], [right]):
            return _COMPARISONS[type(op)](_value(left, name_of), _value(right, name_of))
        case ast.Call(ast.Attribute(text, "split" | "startswith" as method), [argument], []):
            return getattr(str, method)(_value(text, name_of), _value(argument, name_of))
        case ast.Call(ast.Name(function) | ast.Attribute(_, function), [argument], []):
            return _FUNCTIONS[function](_value(argument, name_of))
    return _VALUES[name_of(node) or ""]
