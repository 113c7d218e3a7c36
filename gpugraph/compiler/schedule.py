"""The one order in which a run's operations take effect."""

from __future__ import annotations

from gpugraph.compiler.frames import Loop, Node, Region, first_id
from gpugraph.compiler.ordering import topological

# These are never compiled. They go to the ends of a loop's body, so that what lies between compiles as one piece.
_LOADS = frozenset({"StackPopV2", "TensorArrayReadV3", "TensorArrayGradV3"})
_STORES = frozenset({"StackPushV2", "TensorArrayWriteV3"})
# A dequeue of the same run may be waiting for these.
_EARLY = _LOADS | {"QueueEnqueueV2", "QueueEnqueueManyV2"}


def schedule(region: Region) -> list[Node]:
    """A topological order in which writes to variables wait for all else that can run, and go in creation order."""
    early: set[Node] = set()
    pending: list[Node] = [node for node in region if not isinstance(node, Loop) and node.type in _EARLY]
    while pending:
        if (node := pending.pop()) not in early:
            early.add(node)
            pending += region[node]

    def rank(node: Node) -> tuple[int, int]:
        if isinstance(node, Loop):
            return (3 if any(op._definition.writes for op in node.operations()) else 1), first_id(node)
        return (3 if node._definition.writes else 0 if node in early else 2 if node.type in _STORES else 1), node._id

    return topological(region, rank)
