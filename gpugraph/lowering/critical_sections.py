"""Keeps a run from asking for a mutex that it holds. TensorFlow's executor would wait, and go on with other nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpugraph.framework.operation import Operation
from gpugraph.lowering.frames import Loop, Node, Region, first_id
from gpugraph.lowering.ordering import topological, with_ancestors


def with_sections_in_turn(region: Region) -> Region:
    """Makes each section begin after the end of the one before it on the same mutex, whose writes it then sees."""
    starts = {node: mutexes for node in region if (mutexes := _locked_by(node))}
    if len(starts) < 2:
        return region
    ends: dict[Node, Node] = {
        node.inputs[0].op: node for node in region if isinstance(node, Operation) and node.type == "ConsumeMutexLock"
    }
    ordered = dict(region)
    latest: dict[Hashable, list[Node]] = defaultdict(list)
    for node in filter(starts.__contains__, topological(region, first_id)):
        for mutex in starts[node]:
            ordered[node] = ordered[node] + [end for end in latest[mutex] if node not in with_ancestors([end], ordered)]
            latest[mutex] = [ends.get(node, node)]
    return ordered


def _locked_by(node: Node) -> list[Hashable]:
    if isinstance(node, Loop):
        return list(dict.fromkeys(mutex for op in node.operations() for mutex in _locked_by(op)))
    if node.type != "MutexLock":
        return []
    while node.inputs:
        node = node.inputs[0].op
    return [node.attrs.get("shared_name") or node]
