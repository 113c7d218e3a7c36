"""`tf.Module`: a named object that knows the variables among its attributes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from gpugraph.framework import nest, scopes
from gpugraph.variables.variable import Variable

T = TypeVar("T")


class Module:
    """A part of a model. Its variables and submodules are found in its attributes, however these are nested."""

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Za-z0-9])(?=[A-Z][a-z])", "_", type(self).__name__).lower()
        elif not (name.isidentifier() and name.isascii()):
            raise ValueError(f"A module's name must be a Python identifier, not {name!r}.")
        self._name = name
        with scopes.name_scope(name) as self._scope_name:
            pass

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> scopes.name_scope:
        """Enters this module's own name scope again."""
        return scopes.name_scope(self._scope_name)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Its own, by the names of their attributes, and then those of its submodules."""
        return tuple(self._found(Variable, set()))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        """The modules below this one, at any depth."""
        return tuple(self._found(Module, {id(self)}))

    @classmethod
    def with_name_scope(cls, method: Callable[..., T]) -> Callable[..., T]:
        """Decorates a method so that it runs in the module's name scope."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> T:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    def _found(self, kind: type[T], seen: set[int]) -> Iterator[T]:
        below = []
        for leaf in nest.flatten(vars(self)):
            if id(leaf) not in seen and isinstance(leaf, kind | Module):
                seen.add(id(leaf))
                if isinstance(leaf, kind):
                    yield leaf
                if isinstance(leaf, Module):
                    below.append(leaf)
        for module in below:
            yield from module._found(kind, seen)
