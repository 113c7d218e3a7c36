"""NumPy functions that a backend may stand in for, with code that gives the same bits."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# By the name of the function. A twin gives NotImplemented for arguments that it leaves to NumPy.
TWINS: dict[str, Callable[..., Any]] = {}


def twinned(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Let the decorated function's twin have the first try."""

    @wraps(function)
    def either(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        result = TWINS[function.__name__](*args, **kwargs) if function.__name__ in TWINS else NotImplemented
        return function(*args, **kwargs) if result is NotImplemented else result

    return either
