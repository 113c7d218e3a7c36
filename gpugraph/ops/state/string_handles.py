"""Makes the first version of an op on a table, a queue or a reader from its second.

Files of 2016 and 2017 hold them. Their handle is a reference to two strings, the container and the name.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.devices.kernels import KERNELS
from gpugraph.devices.kernels.strings.text import decoded, encoded
from gpugraph.framework.dtypes import resource, string
from gpugraph.framework.op_def import OP_DEFS, Arg
from gpugraph.framework.types import ShapeRule

_DEFAULT_CONTAINER = "localhost"  # as a handle spells it


@dataclass
class _Named:
    """What a pair of strings stands for."""

    handle: np.ndarray


def string_handle(
    handle: np.ndarray, family: str, resources: Resources, node: str, container: str = "", shared_name: str = ""
) -> np.ndarray:
    """The strings by which `resource_handle` finds a resource again. Each `family` has its own names."""
    home = resources.shared if shared_name else resources
    name = shared_name or node
    key = f"{family} {name}", "" if container == _DEFAULT_CONTAINER else container
    home.find_or_make(_Named, lambda: _Named(handle), *key).handle = handle
    return np.array([encoded(container or _DEFAULT_CONTAINER), encoded(name)], object)


def resource_handle(strings: np.ndarray, family: str, resources: Resources) -> np.ndarray:
    """The reverse of `string_handle`."""
    if strings.shape != (2,):
        raise ValueError(f"A {family}'s handle is two strings, but this has shape {list(strings.shape)}")
    container, name = map(decoded, strings.tolist())
    for home in (resources, resources.shared):
        if found := home.find(_Named, f"{family} {name}", "" if container == _DEFAULT_CONTAINER else container):
            return found.handle
    raise ValueError(f"There is no {family} {name!r} in the container {container!r}")


def _by_reference(arg: Arg) -> Arg:
    return replace(arg, dtype=string, is_ref=True) if arg.dtype is resource else arg


def define_first_maker(op_type: str, family: str, **changes: Any) -> None:
    """Define an op that gives a handle. `changes` are the fields of its OpDef that differ from the second version's."""
    second = OP_DEFS[f"{op_type}V2"]
    outputs = tuple(map(_by_reference, second.outputs))
    OP_DEFS.registered[op_type] = replace(second, name=op_type, outputs=outputs, shape=lambda op: [2], **changes)

    @host_kernel(op_type, needs=(Need.RESOURCES, Need.NODE))
    def make(xp: Namespace, *inputs: np.ndarray, resources: Resources, node: str, **attrs: Any) -> np.ndarray:
        run = KERNELS[second.name].bind(xp, {**second.defaults, **attrs, "resources": resources, "node": node})
        return string_handle(run(*inputs), family, resources, node, attrs["container"], attrs["shared_name"])


def define_first_method(op_type: str, families: tuple[str, ...], shape: ShapeRule | None = None) -> None:
    """Define an op whose first inputs are handles of some `families`."""
    second = OP_DEFS[f"{op_type}V2"]
    inputs = tuple(map(_by_reference, second.inputs))
    OP_DEFS.registered[op_type] = replace(second, name=op_type, inputs=inputs, shape=shape)
    kernel = KERNELS[second.name]

    @host_kernel(op_type, needs=(Need.RESOURCES, Need.NODE), waits=kernel.waits, may_ask_for_gpu=kernel.may_ask_for_gpu)
    def call(xp: Namespace, *values: np.ndarray, resources: Resources, node: str, **attrs: Any) -> Any:
        handles = [resource_handle(*each, resources) for each in zip(values, families, strict=False)]
        return kernel.bind(xp, {**attrs, "resources": resources, "node": node})(*handles, *values[len(families) :])
