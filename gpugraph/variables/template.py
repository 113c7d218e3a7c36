"""Functions that make their variables on the first call and share them on later ones."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import get_collection, get_collection_ref
from gpugraph.variables.scope import CustomGetter, VariableScope, variable_scope
from gpugraph.variables.variable import Variable


class Template:
    """What `make_template` gives. Its `variable_scope` is None until the scope has been made."""

    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        create_scope_now: bool = False,
        unique_name: str | None = None,
        custom_getter: CustomGetter | None = None,
    ) -> None:
        if name is None:
            raise ValueError("name cannot be None.")
        self.name = name
        self.func = func
        self.variable_scope: VariableScope | None = None
        self._new_scope = partial(variable_scope, unique_name, name, custom_getter=custom_getter)
        self._was_called = False
        self._made: list[Variable] = []
        if create_scope_now:
            with self._new_scope(auxiliary_name_scope=False) as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        trainable = get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
        count = len(trainable)
        earlier = len(get_collection_ref(GraphKeys.GLOBAL_VARIABLES))
        known = self.variable_scope
        with variable_scope(known, reuse=self._was_called) if known else self._new_scope() as scope:
            self.variable_scope = known or scope
            result = self.func(*args, **kwargs)
        if self._was_called and len(trainable) > count:
            raise ValueError(
                f"A template made trainable variables after the first time it ran: {trainable[count:]}. "
                "Make them with tf.get_variable, so that its calls share them."
            )
        self._made += get_collection_ref(GraphKeys.GLOBAL_VARIABLES)[earlier:]
        self._was_called = True
        return result

    @property
    def variable_scope_name(self) -> str | None:
        """The scope's name with a trailing slash."""
        return re.sub("(?<=[^/])$", "/", self.variable_scope.name) if self.variable_scope else None

    @property
    def trainable_variables(self) -> list[Variable]:
        return self._collected(GraphKeys.TRAINABLE_VARIABLES)

    @property
    def non_trainable_variables(self) -> list[Variable]:
        trainable = set(self.trainable_variables)
        return [variable for variable in self.global_variables if variable not in trainable]

    @property
    def global_variables(self) -> list[Variable]:
        return self._collected(GraphKeys.GLOBAL_VARIABLES)

    @property
    def local_variables(self) -> list[Variable]:
        return self._collected(GraphKeys.LOCAL_VARIABLES)

    @property
    def variables(self) -> list[Variable]:
        """The global and the local variables."""
        return self.global_variables + self.local_variables

    weights = variables
    trainable_weights = trainable_variables
    non_trainable_weights = non_trainable_variables
    var_scope = property(lambda self: self.variable_scope)

    def _tracked_children(self) -> dict[str, Variable]:
        """What a `tf.train.Checkpoint` keeps, by its name within the scope."""
        return {var.op.name.removeprefix(self.variable_scope_name or ""): var for var in self._made}

    def _collected(self, key: str) -> list[Variable]:
        return get_collection(key, self.variable_scope_name) if self.variable_scope else []


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: CustomGetter | None = None,
    **kwargs: Any,
) -> Template:
    """Wrap `func_` so that all its calls share the variables that it gets with `get_variable`.

    The scope is `unique_name_`, or `name_` made unique. `kwargs` are passed to every call.
    """
    return Template(
        name_, partial(func_, **kwargs) if kwargs else func_, create_scope_now_, unique_name_, custom_getter_
    )
