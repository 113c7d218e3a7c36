"""Ops whose output is a handle to an object that lives in a Session, or in its server."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gpugraph.devices import signals
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.session.lifetime import lifetime_of

Resource = TypeVar("Resource")

SHARING = {"container": "", "shared_name": ""}

_creating = threading.Lock()


def define_handle(op_type: str, output: str, attrs: dict[str, Any], make: Callable[[Operation], Any]) -> None:
    """Define an op that gives the handle of `make(op)`, which is called once for a node or for a `shared_name`."""

    def host(op: Operation, resources: dict[Any, Any]) -> Callable[[], np.ndarray]:
        name, handle = op.attrs["shared_name"], None
        home: dict[Any, Any] = lifetime_of(resources).shared if name else resources
        key = (op.attrs["container"], name) if name else op
        settings = {"op type": op_type, **{attr: op.attrs[attr] for attr in attrs}}

        def find() -> np.ndarray:
            nonlocal handle
            if handle is None:
                with _creating:
                    if key not in home:
                        home[key] = np.array(make(op), object), settings
                    found, first_settings = home[key]
                _check_alike(name, first_settings, settings)
                handle = found
            return handle

        return find

    define(op_type, "", f"{output}: resource", {**attrs, **SHARING}, shape=scalar_shape, stateful=True, host=host)


def _check_alike(name: str, first: dict[str, Any], requested: dict[str, Any]) -> None:
    is_unseeded = not (requested.get("seed") or requested.get("seed2"))
    for attr, value in requested.items():
        # Compared as text, since a shape with an unknown size does not equal itself.
        if str(first[attr]) != str(value) and not (is_unseeded and attr in ("seed", "seed2")):
            raise ValueError(f"Shared resource '{name}' has {attr} {first[attr]} but requested {attr} was {value}")


def define_method(
    op_type: str, inputs: str, outputs: str, attrs: Any, function: Callable[..., Any], shape: Any, **traits: Any
) -> None:
    """Define an op that is `function(op, lifetime, *inputs)`, where `lifetime` is the Session's.

    Signals are held meanwhile, except where the function waits by way of `lifetime`.
    """

    def host(op: Operation, resources: dict[Any, Any]) -> Callable[..., Any]:
        return partial(signals.held, function, op, lifetime_of(resources))

    define(op_type, inputs, outputs, attrs, shape=shape, grad=NOT_DIFFERENTIABLE, stateful=True, host=host, **traits)


def resolved(handle: np.ndarray, kind: type[Resource]) -> Resource:
    """The object behind a handle."""
    found = None if handle.ndim else handle.item()
    if not isinstance(found, kind):
        raise ValueError(f"Expected the handle of a {kind.__name__}, but got that of a {type(found).__name__}")
    return found
