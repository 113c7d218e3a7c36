"""Finds a subgraph's loops from its Enter and Exit nodes, and makes each one a single node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.lowering.late_waits import without_late_waits
from gpugraph.lowering.ordering import topological
from gpugraph.lowering.origins import refusal
from gpugraph.lowering.pruning import Subgraph
from gpugraph.ops.control_flow.primitives import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES


@dataclass(eq=False)
class Loop:
    """The ops of one frame. `condition` and `body` give, for each of their nodes, those of theirs that come first."""

    name: str
    outer: Loop | None
    enters: list[Operation] = field(default_factory=list)
    merges: list[Operation] = field(default_factory=list)  # one for each carried value
    switches: list[Operation] = field(default_factory=list)
    exits: list[Operation] = field(default_factory=list)
    tests: list[Operation] = field(default_factory=list)  # LoopCond
    condition: Region = field(default_factory=dict)
    body: Region = field(default_factory=dict)

    def operations(self) -> Iterator[Operation]:
        """The ops of the condition and the body, and of the loops in them."""
        for node in (*self.condition, *self.body):
            yield from node.operations() if isinstance(node, Loop) else [node]


Node = Operation | Loop
Region = dict[Node, list[Node]]


def inputs_of(node: Node, subgraph: Subgraph) -> Sequence[Tensor]:
    """The tensors that a node takes."""
    return [op.inputs[0] for op in node.enters] if isinstance(node, Loop) else subgraph.inputs_of(node)


def back_edge(merge: Operation) -> Tensor | None:
    """The input of a Merge that comes from the iteration before."""
    return next((tensor for tensor in merge.inputs if tensor.op.type in NEXT_ITERATIONS), None)


def leaving(op: Operation) -> Tensor:
    """What an Exit takes. Where TF has gated gradients, it comes from its Switch by way of Identity ops."""
    tensor = op.inputs[0]
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor


def _leads_out(op: Operation, loop: Loop) -> bool:
    return (tensor := leaving(op)).op in loop.switches and tensor.value_index == 0


def with_loops_collapsed(subgraph: Subgraph) -> Region:
    """The top level of a subgraph: each op outside any loop, and each outermost loop, with its prerequisites."""
    if not any(op.type in ENTERS for op in subgraph.prerequisites):
        return subgraph.prerequisites  # type: ignore[return-value]
    forward = {
        op: [each for each in before if each.type not in NEXT_ITERATIONS] if op.type in MERGES else before
        for op, before in subgraph.prerequisites.items()
    }
    top: Region = {}
    loops: dict[tuple[Loop | None, str], Loop] = {}
    frames: dict[Operation, Loop | None] = {}  # where each op's results are
    nodes: dict[Operation, Node] = {}  # what stands for each op there
    order = topological(forward, lambda op: op._id)
    for op in order:
        frame = frames[forward[op][0]] if forward[op] else None
        if any(frames[each] is not frame for each in forward[op]):
            _refuse(op, "has inputs from different frames: a tensor of a while loop cannot be used or fed outside it")
        frames[op] = frame
        nodes[op] = op
        members = top if frame is None else frame.condition
        before = [nodes[each] for each in forward[op]]
        if op.type in ENTERS:
            name = op.attrs["frame_name"]
            loop = frames[op] = loops.get((frame, name)) or loops.setdefault((frame, name), Loop(name, frame))
            loop.enters.append(op)
            members.setdefault(loop, []).extend(before)
        elif frame is not None and op.type in EXITS:
            frame.exits.append(op)
            frames[op] = frame.outer
            nodes[op] = frame
        elif frame is not None and op.type in MERGES and back_edge(op) is not None:
            frame.merges.append(op)
        elif frame is not None and op.type in SWITCHES and op.inputs[1].op.type == "LoopCond":
            frame.switches.append(op)
        elif frame is None or op.type != "Identity" or not _leads_out(op, frame):
            members[op] = before
            if frame is not None and op.type == "LoopCond":
                frame.tests.append(op)
    if late := _late_enters(order, forward, frames, nodes):
        enters = [op for loop in {frames[op] for op in late} if loop for op in loop.enters]
        if (freed := without_late_waits(subgraph, late, enters)) != subgraph.prerequisites:
            return with_loops_collapsed(replace(subgraph, prerequisites=freed))
    for op in (*subgraph.targets, *(tensor.op for tensor in subgraph.fetches if tensor not in subgraph.feeds)):
        if frames[op] is not None:
            _refuse(op, "is inside a while loop, so it cannot be fetched. Return it from the loop's body")
    for loop in loops.values():
        _check(loop)
        _separate_body(loop)
    return top


def _late_enters(
    order: list[Operation],
    before: dict[Operation, list[Operation]],
    frames: dict[Operation, Loop | None],
    nodes: dict[Operation, Node],
) -> list[Operation]:
    """The Enter ops of outermost loops that depend on an Exit of the same loop."""
    bits: dict[Node | None, int] = {}
    exited: dict[Operation, int] = {}  # a bit for each loop whose results the op depends on
    for op in order:
        exited[op] = bits.setdefault(nodes[op], 1 << len(bits)) if op.type in EXITS and frames[op] is None else 0
        for each in before[op]:
            exited[op] |= exited[each]
    return [op for op in order if op.type in ENTERS and exited[op] & bits.get(frames[op], 0)]


def _check(loop: Loop) -> None:
    merges = set(loop.merges)
    is_regular = (
        len(loop.tests) == 1
        and all(len(op.inputs) == 2 for op in merges)
        and all(op.inputs[0].op in merges for op in loop.switches)
        and all(_leads_out(op, loop) for op in loop.exits)
    )
    if not is_regular:
        _refuse(loop.enters[0], f"enters the frame '{loop.name}', which is not one loop as while_loop builds it")


def _separate_body(loop: Loop) -> None:
    """Move what runs only after the condition has held from `condition`, where all members are at first."""
    members = loop.condition
    gated = set[Node](loop.switches)
    inner = {node: [each for each in before if each in members] for node, before in members.items()}
    loop.condition = {}
    for node in topological(inner, first_id):
        if not gated.isdisjoint(members[node]):
            gated.add(node)
        part = loop.body if node in gated else loop.condition
        part[node] = [each for each in inner[node] if each in part]


def first_id(node: Node) -> int:
    """A number that orders nodes by creation."""
    return node.enters[0]._id if isinstance(node, Loop) else node._id


def _refuse(op: Operation, problem: str) -> NoReturn:
    raise refusal(op, f"'{op.name}' {problem}.")
