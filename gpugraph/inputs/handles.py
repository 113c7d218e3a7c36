"""Ops whose output is a handle to an object that lives in a Session, or in its server, and the ops on such objects."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from gpugraph.devices import Attr, Namespace, Need, Resources, host_kernel, signals
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.types import ShapeRule
from gpugraph.ops.state.string_handles import string_handle

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

SHARING = {"container": "", "shared_name": ""}


class _Handle(NamedTuple):
    array: np.ndarray
    settings: dict[str, Attr]


class _Shared(NamedTuple):
    """A handle that goes by its `shared_name`, which may also be some node's name."""

    handle: _Handle


def define_handle(
    op_type: str, output: str, attrs: Mapping[str, object], make: Callable[..., object], family: str = ""
) -> None:
    """Define an op that gives the handle of `make(name, **attrs)`, made once for a node or for a `shared_name`.

    With a `family` the op has only a first version, whose handle is two strings.
    """

    def first_use(resources: Resources, node: str, container: str, shared_name: str, given: dict[str, Any]) -> _Handle:
        own = {name: given[name] for name in attrs}
        settings = {"op type": op_type, **own}

        def new_handle() -> _Handle:
            return _Handle(np.array(make(shared_name or node, **own), object), settings)

        if not shared_name:
            return new_handle()
        handle = resources.shared.find_or_make(_Shared, lambda: _Shared(new_handle()), shared_name, container).handle
        _check_alike(shared_name, handle.settings, settings)
        return handle

    @host_kernel(op_type, needs=(Need.RESOURCES, Need.NODE))
    def find(
        xp: Namespace, *, resources: Resources, node: str, container: str, shared_name: str, **given: Attr
    ) -> np.ndarray:
        made = resources.find_or_make(_Handle, lambda: first_use(resources, node, container, shared_name, given), node)
        return string_handle(made.array, family, resources, node, container, shared_name) if family else made.array

    dtype, shape = ("Ref(string)", [2]) if family else ("resource", [])
    define(op_type, "", f"{output}: {dtype}", {**attrs, **SHARING}, shape=lambda op: shape, stateful=True)


def _check_alike(name: str, first: dict[str, Attr], requested: dict[str, Attr]) -> None:
    is_unseeded = not (requested.get("seed") or requested.get("seed2"))
    for attr, value in requested.items():
        if first[attr] != value and not (is_unseeded and attr in ("seed", "seed2")):
            raise ValueError(f"Shared resource '{name}' has {attr} {first[attr]!s} but requested {attr} was {value!s}")


def define_method(
    op_type: str,
    inputs: str,
    outputs: str,
    attrs: Mapping[str, object] | None = None,
    shape: ShapeRule | None = None,
    **traits: str,
) -> None:
    """Define an op that works on a resource."""
    define(op_type, inputs, outputs, attrs, shape=shape, grad=NOT_DIFFERENTIABLE, stateful=True, **traits)


def byte_size(array: np.ndarray) -> int:
    """The memory that the elements take; for strings, their lengths."""
    return sum(len(each) for each in array.flat if isinstance(each, bytes)) if array.dtype.hasobject else array.nbytes


def holding_signals(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a kernel that `waits`: signals are held during it, except where it waits by way of `Resources.acquire`."""

    @functools.wraps(function)
    def held(*inputs: Parameters.args, **attrs: Parameters.kwargs) -> Result:
        return signals.held(functools.partial(function, *inputs, **attrs))

    return held
