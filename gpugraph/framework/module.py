"""`tf.Module`, a named owner of variables and of other modules."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from gpugraph.framework import scopes
from gpugraph.framework.tensor import Tensor, TensorLike

Result = TypeVar("Result")


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple):
        for each in value:
            yield from _leaves(each)
    else:
        yield value


class Module:
    """An object with a name scope of its own, which finds the variables and modules among its attributes."""

    _TF_MODULE_IGNORED_PROPERTIES: frozenset[str] = frozenset()  # attributes that a subclass keeps out of the search

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<!^)(?=[A-Z][a-z])", "_", type(self).__name__).lower()
        elif not (name.isascii() and name.isidentifier()):
            raise ValueError(f"A module's name must be a Python identifier, and {name!r} is not.")
        self._name = name
        with scopes.name_scope(name) as scope:
            self._scope_name = scope

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> scopes.name_scope:
        """Enters the scope that was opened for this module."""
        return scopes.name_scope(self._scope_name)

    @property
    def variables(self) -> tuple[TensorLike, ...]:
        """Its own variables in the order of their attributes' names, then those of its submodules."""
        return tuple(each for each in self._members() if isinstance(each, TensorLike) and not isinstance(each, Tensor))

    @property
    def trainable_variables(self) -> tuple[TensorLike, ...]:
        return tuple(each for each in self.variables if getattr(each, "trainable", False))

    @property
    def submodules(self) -> tuple[Module, ...]:
        """The modules that it holds, at any depth."""
        return tuple(each for each in self._members() if isinstance(each, Module))

    @classmethod
    def with_name_scope(cls, method: Callable[..., Result]) -> Callable[..., Result]:
        """Decorate a method so that it runs in the module's name scope."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Result:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    def _members(self) -> Iterator[object]:
        seen = {id(self)}
        pending = [self]
        while pending:
            module = pending.pop()
            ignored = module._TF_MODULE_IGNORED_PROPERTIES
            held = {name: each for name, each in vars(module).items() if name not in ignored}
            found = {id(each): each for each in _leaves(held) if id(each) not in seen}
            seen.update(found)
            yield from found.values()
            pending += [each for each in reversed(found.values()) if isinstance(each, Module)]
