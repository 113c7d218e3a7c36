"""Ties instructions and errors to the nodes that they come from."""

from __future__ import annotations

from gpugraph.devices import OpFailed, Origin
from gpugraph.framework.operation import COLOCATION_PREFIX, Operation


def origin_of(op: Operation) -> Origin:
    """What the device layer knows of a node."""
    leaders = tuple(group.removeprefix(COLOCATION_PREFIX) for group in op.attrs.get("_class", ()))
    return Origin(op.name, op.type, op.device, leaders)


def refusal(op: Operation, problem: str) -> OpFailed:
    """The error for a node that cannot be run as it stands."""
    return OpFailed(ValueError(problem), origin_of(op))
