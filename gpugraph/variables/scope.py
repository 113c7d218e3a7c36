"""Variable scopes: the prefix and the defaults that `get_variable` uses."""

from __future__ import annotations

import copy
import enum
from collections.abc import Callable, Iterable, Iterator
from contextlib import ContextDecorator, ExitStack, contextmanager
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias

from gpugraph.framework import dtypes
from gpugraph.framework.graph import get_default_graph, graph_of
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import get_collection, name_scope
from gpugraph.framework.types import CollectionKey, DeviceRequest, DTypeLike
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.partitioned import Partitioner
from gpugraph.variables.registry import registry
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.variable import Constraint, Variable


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE
# None inherits the enclosing scope's.
Reuse: TypeAlias = bool | _ReuseMode | None
# Takes the getter that it wraps and `get_variable`'s arguments, and gives what is to stand for the variable.
CustomGetter: TypeAlias = Callable[..., Any]


class VariableScope:
    """A prefix for variables' names, whether they are made or reused, and defaults for `get_variable`."""

    def __init__(
        self,
        reuse: Reuse,
        name: str = "",
        initializer: InitializerLike | None = None,
        regularizer: Regularizer | None = None,
        caching_device: DeviceRequest = None,
        partitioner: Partitioner | None = None,
        custom_getter: CustomGetter | None = None,
        name_scope: str = "",
        dtype: DTypeLike = dtypes.float32,
        use_resource: bool | None = None,
        constraint: Constraint | None = None,
    ) -> None:
        self._reuse = reuse
        self._name = name
        self.original_name_scope = name_scope
        self.initializer = initializer
        self.regularizer = regularizer
        self.constraint = constraint
        self.caching_device = caching_device
        self.partitioner = partitioner
        self.custom_getter = custom_getter
        self.dtype = dtype
        self.use_resource = use_resource

    @property
    def name(self) -> str:
        return self._name

    @property
    def reuse(self) -> Reuse:
        """False, True or AUTO_REUSE."""
        return self._reuse

    def reuse_variables(self) -> None:
        """Make `get_variable` return existing variables until the scope ends."""
        self._reuse = True

    def set_initializer(self, initializer: InitializerLike | None) -> None:
        """Set the `initializer` of the variables made from now on in this scope."""
        self.initializer = initializer

    def set_regularizer(self, regularizer: Regularizer | None) -> None:
        """Set the `regularizer` of the variables made from now on in this scope."""
        self.regularizer = regularizer

    def set_caching_device(self, caching_device: DeviceRequest) -> None:
        """Set the `caching_device` of the variables made from now on in this scope."""
        self.caching_device = caching_device

    def set_partitioner(self, partitioner: Partitioner | None) -> None:
        """Set the `partitioner` of the variables made from now on in this scope."""
        self.partitioner = partitioner

    def set_custom_getter(self, custom_getter: CustomGetter | None) -> None:
        """Set the `custom_getter` of the variables made from now on in this scope."""
        self.custom_getter = custom_getter

    def set_dtype(self, dtype: DTypeLike) -> None:
        """Set the `dtype` of the variables made from now on in this scope."""
        self.dtype = dtype

    def set_use_resource(self, use_resource: bool | None) -> None:
        """Set the `use_resource` of the variables made from now on in this scope."""
        self.use_resource = use_resource

    def full_name(self, name: str) -> str:
        """The name that a variable or scope called `name` has inside this scope."""
        return f"{self._name}/{name}" if self._name else name

    def get_collection(self, name: CollectionKey) -> list[Any]:
        """The items of a collection whose names lie in this scope."""
        return get_collection(name, self.full_name(""))

    def trainable_variables(self) -> list[Variable]:
        """This scope's trainable variables."""
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Variable]:
        """This scope's global variables."""
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Variable]:
        """This scope's local variables."""
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)


def get_variable_scope() -> VariableScope:
    """This thread's innermost variable scope in the default graph."""
    scopes = registry().scopes
    if scopes.current is None:
        scopes.current = VariableScope(False)
    return scopes.current


def unique_scope_name(name: str) -> str:
    """`name`, with a numeric suffix if a scope of that name has been opened in the current one."""
    outer = get_variable_scope()
    opened = registry().scopes.opened
    unique = name
    suffix = 0
    while outer.full_name(unique) in opened:
        suffix += 1
        unique = f"{name}_{suffix}"
    return unique


class variable_scope(ContextDecorator):
    """Open a variable scope inside the current one, or go back to a VariableScope. Yields the VariableScope.

    With no name, `default_name` is made unique. `reuse` may be True or AUTO_REUSE; like the other settings, it is
    inherited when not given. A name scope is opened too, unless `auxiliary_name_scope` is false.
    """

    def __init__(
        self,
        name_or_scope: str | VariableScope | None,
        default_name: str | None = None,
        values: Iterable[Any] | None = None,
        initializer: InitializerLike | None = None,
        regularizer: Regularizer | None = None,
        caching_device: DeviceRequest = None,
        partitioner: Partitioner | None = None,
        custom_getter: CustomGetter | None = None,
        reuse: Reuse = None,
        dtype: DTypeLike | None = None,
        use_resource: bool | None = None,
        constraint: Constraint | None = None,
        auxiliary_name_scope: bool = True,
    ) -> None:
        if name_or_scope is None and default_name is None:
            raise TypeError("A variable scope needs name_or_scope or default_name, and both are None.")
        if not (name_or_scope is None or isinstance(name_or_scope, str | VariableScope)):
            raise TypeError("variable_scope opens a name or a VariableScope, and name_or_scope is neither.")
        if not (reuse is AUTO_REUSE or reuse in (None, False, True)):
            raise ValueError("`reuse` takes True, False, None or tf.AUTO_REUSE.")
        if not isinstance(auxiliary_name_scope, bool):
            raise TypeError(f"auxiliary_name_scope takes a bool, not {auxiliary_name_scope}")
        self._target = name_or_scope
        self._default_name = default_name
        self._values = values
        self._reuse = reuse
        self._custom_getter = custom_getter
        self._auxiliary = auxiliary_name_scope
        self._settings = {
            "initializer": initializer,
            "regularizer": regularizer,
            "caching_device": caching_device,
            "partitioner": partitioner,
            "dtype": dtype,
            "use_resource": use_resource,
            "constraint": constraint,
        }
        self._entered: list[ExitStack] = []

    def __enter__(self) -> VariableScope:
        if self._target is None and self._reuse:
            raise ValueError(
                "default_name opens a new scope, which has nothing to reuse. With reuse=True, give name_or_scope."
            )
        with ExitStack() as stack:
            if self._values is not None:
                stack.enter_context(graph_of(self._values).as_default())
            target = self._target
            is_again = isinstance(target, VariableScope)
            scope = self._again(target, stack) if isinstance(target, VariableScope) else self._nested(target, stack)
            vars(scope).update({key: value for key, value in self._settings.items() if value is not None})
            scope._reuse = self._reuse or scope.reuse
            if self._custom_getter is not None:
                scope.custom_getter = _chained(self._custom_getter, scope.custom_getter)
            stack.enter_context(_current(scope, is_again))
            self._entered.append(stack.pop_all())
        return scope

    def __exit__(self, *error: object) -> None:
        if not self._entered:
            raise RuntimeError("This variable_scope is left more often than it was entered.")
        self._entered.pop().close()

    def _again(self, target: VariableScope, stack: ExitStack) -> VariableScope:
        last_part = target.name.rpartition("/")[2]
        if self._auxiliary and last_part:
            stack.enter_context(name_scope(last_part))
        return copy.copy(target)

    def _nested(self, target: str | None, stack: ExitStack) -> VariableScope:
        name = (self._default_name or "") if target is None else target
        if self._auxiliary and name:
            stack.enter_context(name_scope(name))
        scope = copy.copy(get_variable_scope())
        scope._name = scope.full_name(unique_scope_name(name) if target is None else name)
        prefix = get_default_graph().get_name_scope()
        scope.original_name_scope = f"{prefix}/" if prefix and (name or not self._auxiliary) else ""
        return scope


@contextmanager
def _current(scope: VariableScope, is_again: bool) -> Iterator[None]:
    """Make `scope` the current one. Default names inside it start afresh the next time, which lets reuse find them."""
    scopes = registry().scopes
    outer = get_variable_scope()
    before = set(scopes.opened) if is_again else None
    scopes.opened.add(scope.name)
    for enclosing in accumulate(scope.name.split("/")[:-1], "{}/{}".format):
        scopes.inside.setdefault(enclosing, set()).add(scope.name)
    scopes.current = scope
    try:
        yield
    finally:
        scopes.current = outer
        if before is None:
            scopes.opened -= scopes.inside.get(scope.name, set())
        else:
            scopes.opened = before


def _chained(inner: CustomGetter, outer: CustomGetter | None) -> CustomGetter:
    if outer is None:
        return inner
    return lambda getter, *args, **kwargs: inner(partial(outer, getter), *args, **kwargs)


def variable_op_scope(
    values: Iterable[Any] | None,
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    initializer: InitializerLike | None = None,
    regularizer: Regularizer | None = None,
    caching_device: DeviceRequest = None,
    partitioner: Partitioner | None = None,
    custom_getter: CustomGetter | None = None,
    reuse: Reuse = None,
    dtype: DTypeLike | None = None,
    use_resource: bool | None = None,
    constraint: Constraint | None = None,
) -> variable_scope:
    """`variable_scope`, in the old order of arguments."""
    return variable_scope(
        name_or_scope,
        default_name,
        values,
        initializer=initializer,
        regularizer=regularizer,
        caching_device=caching_device,
        partitioner=partitioner,
        custom_getter=custom_getter,
        reuse=reuse,
        dtype=dtype,
        use_resource=use_resource,
        constraint=constraint,
    )
