"""The one order in which a run's operations take effect."""

from __future__ import annotations

import enum

from gpugraph.devices.kernels import KERNELS, ContainerUse
from gpugraph.framework.library import callees_of
from gpugraph.lowering.frames import Loop, Node, Region, first_id
from gpugraph.lowering.ordering import topological, with_ancestors
from gpugraph.lowering.queue_order import enqueues, with_enqueues_first


class _Phase(enum.IntEnum):
    """Of the nodes that are ready, those of the earliest phase go first.

    Containers' loads and stores are never compiled. They go to the ends of a loop's body, so that what lies between
    compiles as one piece. A dequeue of the same run may be waiting for another thread's answer to an enqueue.
    """

    LOADS_AND_ENQUEUES = 0  # with what they depend on
    COMPUTING = 1
    STORES = 2
    WRITES = 3


def schedule(region: Region) -> list[Node]:
    """A topological order in which writes to variables wait for all else that can run, and go in creation order."""
    uses = {node: use for node in region if (use := _container_use(node)) is not None}
    loads = [node for node, use in uses.items() if use in (ContainerUse.LOAD, ContainerUse.DERIVE)]
    early = with_ancestors([*loads, *filter(enqueues, region)], region)
    phases = dict.fromkeys(region, _Phase.COMPUTING)
    phases.update((node, _Phase.STORES) for node, use in uses.items() if use is ContainerUse.STORE)
    phases.update(dict.fromkeys(early, _Phase.LOADS_AND_ENQUEUES))
    phases.update(dict.fromkeys(filter(_writes, region), _Phase.WRITES))
    return topological(with_enqueues_first(region), lambda node: (phases[node], first_id(node)))


def _container_use(node: Node) -> ContainerUse | None:
    kernel = None if isinstance(node, Loop) else KERNELS.get(node._definition.kernel or node.type)
    return kernel.container if kernel else None


def _writes(node: Node) -> bool:
    if isinstance(node, Loop):
        return any(map(_writes, node.operations()))
    if node._definition.is_call:
        return any(_writes(op) for function in callees_of(node) for op in function.operations())
    return bool(node._definition.writes)
