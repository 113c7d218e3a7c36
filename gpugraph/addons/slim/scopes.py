"""slim's ways of writing less: default arguments by scope, repeated layers, and collections of named outputs."""

from __future__ import annotations

import functools
import inspect
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.scopes import add_to_collections, get_collection
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.networks.types import Collections
from gpugraph.variables.scope import variable_scope

_T = TypeVar("_T")
_Output = TypeVar("_Output", bound=TensorLike | SparseTensor)
Defaults = dict[str, dict[str, Any]]
_current: ContextVar[Defaults | None] = ContextVar("arg_scope", default=None)


def current_arg_scope() -> Defaults:
    """The default arguments now in force, by function."""
    return _current.get() or {}


def add_arg_scope(func: Callable[..., _T]) -> Callable[..., _T]:
    """Let `arg_scope` give this function default arguments."""
    key = str(func)

    @functools.wraps(func)
    def scoped(*args: Any, **kwargs: Any) -> _T:
        return func(*args, **{**current_arg_scope().get(key, {}), **kwargs})

    scoped._key_op = key  # type: ignore[attr-defined]
    return scoped


def arg_scope_func_key(op: Callable[..., Any]) -> str:
    """The key of a function's defaults in what `arg_scope` yields."""
    return getattr(op, "_key_op", str(op))


def has_arg_scope(func: Callable[..., Any]) -> bool:
    """Whether a function is decorated with `add_arg_scope`."""
    return hasattr(func, "_key_op")


def arg_scoped_arguments(func: Callable[..., Any]) -> tuple[str, ...]:
    """The names of a function's parameters that have defaults."""
    return tuple(name for name, each in inspect.signature(func).parameters.items() if each.default is not each.empty)


@contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[Defaults]:
    """Give a list of functions default arguments for the block. What it yields can be entered again, alone."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError("An arg_scope that re-enters a saved scope takes no keyword arguments.")
        defaults = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, list | tuple):
        defaults = dict(current_arg_scope())
        for function in list_ops_or_scope:
            if not has_arg_scope(function):
                raise ValueError(f"{getattr(function, '__name__', function)} is not decorated with @add_arg_scope")
            defaults[function._key_op] = {**defaults.get(function._key_op, {}), **kwargs}
    else:
        raise TypeError("arg_scope takes a list or tuple of functions, or the dict of an earlier arg_scope.")
    token = _current.set(defaults)
    try:
        yield defaults
    finally:
        _current.reset(token)


def repeat(inputs: Operand, repetitions: int, layer: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Apply `layer` several times with the same arguments, in the scopes `<scope>/<scope>_1` and so on."""
    return _in_series(inputs, layer, [args] * repetitions, "Repeat", kwargs)


def stack(inputs: Operand, layer: Callable[..., Tensor], stack_args: Any, **kwargs: Any) -> Tensor:
    """Apply `layer` once for each element of `stack_args`, which is an argument or a sequence of them."""
    if not isinstance(stack_args, list | tuple):
        raise ValueError("stack_args takes a list or tuple, with one entry for each layer.")
    arguments = [each if isinstance(each, list | tuple) else [each] for each in stack_args]
    return _in_series(inputs, layer, arguments, "Stack", kwargs)


def _in_series(
    x: Operand, layer: Callable[..., Tensor], arguments: Iterable[Any], default_scope: str, options: dict[str, Any]
) -> Tensor:
    scope = options.pop("scope", None)
    with variable_scope(scope, default_scope, [x]):
        x = convert_to_tensor(x)
        stem = scope or getattr(getattr(layer, "func", layer), "__name__", default_scope.lower())
        for number, args in enumerate(arguments, 1):
            x = layer(x, *args, **options, scope=f"{stem}_{number}")
        return x


class NamedOutputs(NamedTuple):
    """A layer's outputs, with its name."""

    name: str
    outputs: Any


def append_tensor_alias(tensor: _Output, alias: str) -> _Output:
    """Add a name to a tensor's `aliases`, and return the tensor."""
    vars(tensor)["aliases"] = [*getattr(tensor, "aliases", []), alias.removesuffix("/")]
    return tensor


def get_tensor_aliases(tensor: TensorLike) -> list[str]:
    """A tensor's aliases, or else its name."""
    return getattr(tensor, "aliases", [tensor.name.removesuffix(":0")])


def gather_tensors_aliases(tensors: Iterable[TensorLike]) -> list[str]:
    """The aliases of all the tensors."""
    return [alias for tensor in tensors for alias in get_tensor_aliases(tensor)]


def collect_named_outputs(collections: Collections | None, alias: str, outputs: _Output) -> _Output:
    """Add `outputs` to the collections, if there are any, under the name `alias`. Returns `outputs`."""
    if collections:
        add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> OrderedDict[str, Tensor]:
    """A collection's tensors by their aliases."""
    found = OrderedDict((alias, each) for each in get_collection(collection) for alias in get_tensor_aliases(each))
    if clear_collection:
        get_default_graph().clear_collection(collection)
    return found
