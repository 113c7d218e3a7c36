"""`tensorflow.python.ops.resources`: state other than variables that an op must create before it is used."""

from collections.abc import Iterable
from typing import NamedTuple

from gpugraph.framework import scopes
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array import core


class Resource(NamedTuple):
    """A handle, the op that creates what it refers to, and the test of whether that has been done."""

    handle: Tensor
    create: Operation
    is_initialized: Tensor


def register_resource(handle: Tensor, create_op: Operation, is_initialized_op: Tensor, is_shared: bool = True) -> None:
    """Adds a resource to the default graph's shared or local ones."""
    key = GraphKeys.RESOURCES if is_shared else GraphKeys.LOCAL_RESOURCES
    scopes.add_to_collection(key, Resource(handle, create_op, is_initialized_op))


def shared_resources() -> list[Resource]:
    """The default graph's shared resources."""
    return scopes.get_collection(GraphKeys.RESOURCES)


def local_resources() -> list[Resource]:
    """The default graph's local resources."""
    return scopes.get_collection(GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: Iterable[Resource], name: str = "init") -> Operation:
    """An op that creates the resources."""
    return core.group(*(resource.create for resource in resource_list), name=name)
