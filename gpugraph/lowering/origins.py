"""Ties instructions and errors to the nodes that they come from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpugraph.devices import OpFailed, Origin
from gpugraph.framework.library import SEPARATOR, Function
from gpugraph.framework.operation import COLOCATION_PREFIX, Operation


def origin_of(op: Operation) -> Origin:
    """What the device layer knows of a node."""
    groups = op.attrs.get("_class")
    leaders = tuple([group.removeprefix(COLOCATION_PREFIX) for group in groups]) if groups else ()
    return Origin(op.name, op.type, op.device, leaders)


def refusal(op: Operation, problem: str) -> OpFailed:
    """The error for a node that cannot be run as it stands."""
    return OpFailed(ValueError(problem), origin_of(op))


@dataclass(frozen=True)
class CallSite:
    """One use of a function, which gives the function's nodes names of their own. The default is a run's top level."""

    prefix: str = ""
    device: str = ""  # for the nodes that ask for none
    on_host: bool = False  # whatever the nodes ask for
    variables: Mapping[Operation, Operation] = field(default_factory=dict)  # for each parameter that stands for one

    def origin_of(self, op: Operation) -> Origin:
        origin = origin_of(op)
        if not self.prefix:
            return origin
        if self.on_host:
            return Origin(self.prefix + op.name, op.type, "/device:CPU:0")
        leaders = tuple(self.prefix + name for name in origin.colocated_with)
        return Origin(self.prefix + op.name, op.type, op.device or self.device, leaders)

    def inner(
        self, caller: Operation, function: Function, variables: Mapping[Operation, Operation], *, on_host: bool
    ) -> CallSite:
        """The site of a function that one of this site's nodes uses."""
        prefix = f"{self.prefix}{caller.name}{SEPARATOR}{function.name}{SEPARATOR}"
        return CallSite(prefix, caller.device or self.device, on_host or self.on_host, variables)

    def refusal(self, op: Operation, problem: str) -> OpFailed:
        return OpFailed(ValueError(problem), self.origin_of(op))
