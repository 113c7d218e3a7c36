"""The scopes that are open while a thread adds operations to a graph, and what they do to each new one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from gpugraph.devices import DeviceSpec
from gpugraph.framework.operation import Operation


@dataclass
class Dependencies:
    """One `control_dependencies` block."""

    ops: tuple[Operation, ...]
    dependents: set[Operation] = field(default_factory=set)


class BuildContext(threading.local):
    """One thread's open scopes in one graph."""

    def __init__(self) -> None:
        self.name_scope = ""
        self.dependencies: tuple[Dependencies, ...] = ()
        self.devices: tuple[DeviceSpec | Callable[[Operation], str | DeviceSpec | None], ...] = ()
        self.colocated: tuple[Operation, ...] = ()
        self.gradient_overrides: dict[str, str] = {}
        self.container = ""
        self.built_at: tuple[str, int] | None = None  # the program's line, while none of its own code runs
        self.control: Any = None  # the branch or loop being built; its `add_op` sees each new operation

    @contextmanager
    def changed(self, **settings: Any) -> Iterator[None]:
        """Replace some settings for the block."""
        saved = {name: getattr(self, name) for name in settings}
        vars(self).update(settings)
        try:
            yield
        finally:
            vars(self).update(saved)

    def apply(self, op: Operation) -> None:
        """Give a new operation what the open scopes ask for."""
        if self.dependencies:
            self._add_dependencies(op)
        if self.gradient_overrides:
            op._gradient = self.gradient_overrides.get(op.type)
        if self.container and op.attrs.get("container") == "":
            op._update_attr("container", self.container)
        for request in self.devices[::-1]:
            op.device = _requested_device(op, request)
        if self.colocated:
            op._update_attr("_class", sorted({group for leader in self.colocated for group in leader._colocation()}))
            op.device = next((leader.device for leader in reversed(self.colocated) if leader.device), op.device)
        control = op._control_context = self.control
        if control is not None:
            control.add_op(op)
        else:
            for tensor in op.inputs:
                if tensor.op._control_context is not None:
                    tensor.op._control_context.check_use_outside(tensor)

    def _add_dependencies(self, op: Operation) -> None:
        producers = {tensor.op for tensor in op.inputs}
        for block in self.dependencies:
            if block.dependents.isdisjoint(producers):  # otherwise an input waits for them already
                op._add_control_inputs(each for each in block.ops if each not in producers)
            block.dependents.add(op)


def _requested_device(op: Operation, request: DeviceSpec | Callable[[Operation], str | DeviceSpec | None]) -> str:
    if isinstance(request, DeviceSpec):
        return request.make_merged_spec(DeviceSpec.from_string(op.device)).to_string()
    chosen = request(op)
    return chosen.to_string() if isinstance(chosen, DeviceSpec) else chosen or ""
