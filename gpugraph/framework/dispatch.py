"""Lets a kind of value that is no Tensor, such as a RaggedTensor, give ordinary builders its own meaning."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Builder = TypeVar("Builder", bound=Callable[..., Any])

# By builder: a test of one argument, and what is called instead if any argument passes it.
OVERRIDES: dict[Callable[..., Any], list[tuple[Callable[[Any], bool], Callable[..., Any]]]] = {}


def dispatching(builder: Builder) -> Builder:
    """Let a builder be overridden."""

    @functools.wraps(builder)
    def dispatcher(*args: Any, **kwargs: Any) -> Any:
        for applies, replacement in OVERRIDES.get(dispatcher, ()):
            if any(map(applies, (*args, *kwargs.values()))):
                return replacement(*args, **kwargs)
        return builder(*args, **kwargs)

    return cast(Builder, dispatcher)


def override(builder: Callable[..., Any], applies: Callable[[Any], bool], replacement: Callable[..., Any]) -> None:
    """Make a dispatching builder call `replacement` whenever `applies` holds for one of its arguments."""
    OVERRIDES.setdefault(builder, []).append((applies, replacement))
