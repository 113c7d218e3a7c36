"""What the blocks of one placed Program share: its kernels' bindings and its values' lifetimes."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ..backends.base import Backend
from ..ir.program import Program, Step
from ..jit.cache import CompiledCache
from ..jit.hotness import Hotness
from ..kernels import KERNELS
from ..passes.copy_insertion import protect_reads
from ..passes.placement import all_steps
from ..support import denormals, signals
from ..support.options import Options
from ..support.work import WorkClock
from .atomicity import WriteWindow
from .state import State

Values = list[Any]  # by number; None for a value that is not computed yet, is no longer needed, or was skipped

_ITERATION_SECONDS = 3e-6  # nominal, for Python to run a loop's condition or body, beside the steps


class Access(enum.Enum):
    """How a program's runs hold the Session's lock."""

    NONE = enum.auto()
    SHARED = enum.auto()
    EXCLUSIVE = enum.auto()

    @classmethod
    def needed_by(cls, program: Program) -> Access:
        """For the variables and the state of nodes that a program uses."""
        steps = [step for _, step in all_steps(program)]
        if any(step.writes or KERNELS[step.op].changes_state for step in steps):
            return cls.EXCLUSIVE
        return cls.SHARED if any("variable" in step.attrs or KERNELS[step.op].state for step in steps) else cls.NONE


class Plan:
    """A placed Program, with the Session's devices and state. `loop` is the outer Plan and the step that it lies in."""

    def __init__(
        self,
        program: Program,
        backends: Mapping[str, Backend],
        state: State,
        options: Options,
        access: Access,
        loop: tuple[Plan, Step] | None = None,
    ) -> None:
        self.program, self.backends, self.state, self.options, self.access = program, backends, state, options, access
        self.clock: WorkClock = loop[0].clock if loop else WorkClock()
        self.hotness: Hotness = loop[0].hotness if loop else Hotness(self.clock)
        self.compiled: CompiledCache = loop[0].compiled if loop else CompiledCache(self.clock)
        enclosing = loop[0].window if loop and loop[0].window.encloses(loop[1]) else None
        self.window: WriteWindow = WriteWindow(program, backends, state, enclosing)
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
                supplied[name] = self._runner(step.attrs[name], step)
            elif name == "node":
                supplied[name] = step.origin.name
            elif name == "wait":
                supplied[name] = partial(self._wait, self.window.policy(self.window.encloses(step)))
            elif name == "poll":
                supplied[name] = partial(signals.poll, self.window.policy(self.window.encloses(step)))
        return {**step.attrs, **supplied} if supplied else step.attrs

    def _wait(self, policy: signals.Policy | None, function: Callable[..., Any], *arguments: Any) -> Any:
        """Make a call that may block or run users' code, while other threads and signals go on."""
        return self.state.lock.released(lambda: denormals.kept(signals.let_through, policy, function, *arguments))

    def inner(self, nested: Program, step: Step) -> Plan:
        """The Plan for the condition or the body of a loop."""
        program = protect_reads(nested, repeated=True)
        return Plan(program, self.backends, self.state, self.options, self.access, (self, step))

    def _runner(self, nested: Program, step: Step) -> Callable[..., list[Any]]:
        from ..runtime.executor import Executor  # executors are built on plans, and only loops need the reverse

        run, clock, count = Executor(self.inner(nested, step)).run, self.clock, len(nested.steps)

        def iteration(feeds: Sequence[Any]) -> list[Any]:
            clock.nested_steps += count
            clock.seconds += _ITERATION_SECONDS
            return run(feeds)

        return iteration
