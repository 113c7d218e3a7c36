"""What the blocks of one placed Program share: its kernels' bindings and its values' lifetimes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .backend import Backend
from .kernels import KERNELS
from .options import Options
from .ownership import protect_reads
from .program import Program, Step
from .state import State

Values = list[Any]  # by number; None for a value that is not computed yet, is no longer needed, or was skipped


class Plan:
    """A placed Program, with the Session's devices and state."""

    def __init__(
        self, program: Program, backends: Mapping[str, Backend], state: State, options: Options, locked: bool
    ) -> None:
        self.program, self.backends, self.state, self.options = program, backends, state, options
        self.locked = locked  # whether runs hold the state's lock
        self.nested_steps = [0]  # how many the loops have run, which tells what unrolling them would cost
        self.last_use = {value: index for index, step in enumerate(program.steps) for value in step.outputs + step.uses}
        self.last_use.update(dict.fromkeys(program.fetches, len(program.steps)))

    def attrs(self, step: Step) -> Mapping[str, Any]:
        """A step's attrs, with those that the Session supplies."""
        kernel = KERNELS[step.op]
        supplied: dict[str, Any] = {}
        for name in kernel.attr_names:
            if name == "variable":
                supplied[name] = self.state.variable(step.attrs[name])
            elif name == "state" and (make := kernel.state):
                supplied[name] = self.state.of_node(step.origin.name, make, self.backends[step.device].xp)
            elif name == "output_count":
                supplied[name] = len(step.outputs)
            elif isinstance(step.attrs.get(name), Program):
                supplied[name] = self._runner(step.attrs[name])
            elif name == "node":
                supplied[name] = step.origin.name
            elif name == "unlocked":
                supplied[name] = self.state.unlocked if self.locked else operator.call
        return {**step.attrs, **supplied} if supplied else step.attrs

    def inner(self, nested: Program) -> Plan:
        """The Plan for a loop's condition or body."""
        inner = Plan(protect_reads(nested, repeated=True), self.backends, self.state, self.options, self.locked)
        inner.nested_steps = self.nested_steps
        return inner

    def _runner(self, nested: Program) -> Callable[..., list[Any]]:
        from .executor import Executor  # executors are built on plans, and only loops need the reverse

        run, tally, count = Executor(self.inner(nested)).run, self.nested_steps, len(nested.steps)

        def turn(feeds: Sequence[Any]) -> list[Any]:
            tally[0] += count
            return run(feeds)

        return turn


def touches_state(program: Program) -> bool:
    """Whether a program, or one nested in it, uses variables or the state of nodes."""
    return any(
        "variable" in step.attrs
        or KERNELS[step.op].state is not None
        or any(touches_state(attr) for attr in step.attrs.values() if isinstance(attr, Program))
        for step in program.steps
    )
