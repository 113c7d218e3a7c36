"""Lets a kind of value that is no Tensor, such as a RaggedTensor, give ordinary builders its own meaning."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Builder = TypeVar("Builder", bound=Callable[..., Any])

# By builder. Each takes the builder's arguments, and returns NotImplemented if they are not of its kind. The table is
# empty until such a kind is first used.
OVERRIDES: dict[Callable[..., Any], Callable[..., Any]] = {}


def dispatching(builder: Builder) -> Builder:
    """Make a builder try its entry in `OVERRIDES` first."""

    @functools.wraps(builder)
    def dispatcher(*args: Any, **kwargs: Any) -> Any:
        if dispatcher in OVERRIDES and (result := OVERRIDES[dispatcher](*args, **kwargs)) is not NotImplemented:
            return result
        return builder(*args, **kwargs)

    return cast(Builder, dispatcher)
