"""The one order in which a run's operations take effect."""

from __future__ import annotations

from gpugraph.lowering.frames import Loop, Node, Region, first_id
from gpugraph.lowering.ordering import topological, with_ancestors
from gpugraph.lowering.queue_order import enqueues, with_enqueues_first

# These are never compiled. They go to the ends of a loop's body, so that what lies between compiles as one piece.
_LOADS = frozenset({"StackPopV2", "TensorArrayReadV3", "TensorArrayGradV3"})
_STORES = frozenset({"StackPushV2", "TensorArrayWriteV3"})


def schedule(region: Region) -> list[Node]:
    """A topological order in which writes to variables wait for all else that can run, and go in creation order."""
    # A dequeue of the same run may be waiting for another thread's answer to an enqueue.
    urgent = [node for node in region if enqueues(node) or (not isinstance(node, Loop) and node.type in _LOADS)]
    early = with_ancestors(urgent, region)

    def rank(node: Node) -> tuple[int, int]:
        if isinstance(node, Loop):
            writes = any(op._definition.writes for op in node.operations())
            return (3 if writes else 0 if node in early else 1), first_id(node)
        return (3 if node._definition.writes else 0 if node in early else 2 if node.type in _STORES else 1), node._id

    return topological(with_enqueues_first(region), rank)
