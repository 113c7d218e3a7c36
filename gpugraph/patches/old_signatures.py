"""Arguments that a library once took by position, and now takes only by keyword."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.patches.callers import is_program


def by_position(function: Callable[..., Any], parameters: Sequence[str], module: str) -> Callable[..., Any]:
    """`function`, which also takes the program's arguments in the order of `parameters`. It is to stand in `module`."""
    kinds = [each.kind for each in inspect.signature(function).parameters.values()]
    taken = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
    if taken >= len(parameters) or inspect.Parameter.VAR_POSITIONAL in kinds:
        return function

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if taken < len(args) <= len(parameters) and is_program(sys._getframe(1)):
            return function(*args[:taken], **dict(zip(parameters[taken:], args[taken:], strict=False)), **kwargs)
        return function(*args, **kwargs)

    wrapper.__module__ = module  # where pickle will look for it
    return wrapper
