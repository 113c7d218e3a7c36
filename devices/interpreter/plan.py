"""A Program that is bound to one Session: what the interpreter and the JIT both work from."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..backends.base import Backend, Values
from ..ir.program import Apply, HostCall, Instruction, Program, Transfer, While
from ..kernels import Need, kernel_of
from ..kernels.host import HOST_XP
from ..kernels.host.evaluation import as_outputs
from ..kernels.xp import Array
from ..support import denormals, signals
from ..support.options import Options
from ..support.work import Costs, WorkClock
from .atomicity import WriteWindow
from .state import State

# From the feeds to the fetches, in the Program's order. Raises OpFailed.
Run = Callable[[Sequence[Any]], Values]

_ITERATION_SECONDS = 3e-6  # nominal, for Python to run a loop's condition or body, beside the instructions


class Access(enum.Enum):
    """How a program's runs hold the Session's lock."""

    NONE = enum.auto()
    SHARED = enum.auto()
    EXCLUSIVE = enum.auto()

    @classmethod
    def needed_by(cls, program: Program) -> Access:
        """For the variables and the state of nodes that a program uses."""
        instructions = [instruction for _, instruction in program.walk()]
        if any(each.effects.writes or kernel_of(each).changes_state for each in instructions):
            return cls.EXCLUSIVE
        return cls.SHARED if any(each.effects.reads or kernel_of(each).state for each in instructions) else cls.NONE


@dataclass(frozen=True)
class Environment:
    """What a Program shares with those that are nested in it."""

    backends: Mapping[str, Backend]
    state: State
    options: Options
    access: Access
    make_run: Callable[[Plan], Run]  # for the condition or the body of a loop
    clock: WorkClock = field(default_factory=WorkClock)
    # The arguments of a loop's kernel that take many iterations at once.
    make_shortcuts: Callable[[Plan, Instruction], Mapping[str, object]] | None = None


class Plan:
    """A placed Program in its environment. `enclosed_by` is the window of writes that its loop lies in."""

    def __init__(self, program: Program, environment: Environment, enclosed_by: WriteWindow | None = None) -> None:
        self.program = program
        self.environment = environment
        self.backends = environment.backends
        self.state = environment.state
        self.options = environment.options
        self.clock = environment.clock
        self.window = WriteWindow(program, self.backends, self.state, enclosed_by)
        # Liveness: the index of each value's last use.
        instructions = enumerate(program.instructions)
        self.last_use = {value: index for index, each in instructions for value in each.outputs + each.uses}
        self.last_use.update(dict.fromkeys(program.fetches, len(program.instructions)))

    def bind(self, instruction: Instruction) -> Callable[..., Any]:
        """An instruction's kernel, as a function of its inputs."""
        arguments = self.arguments(instruction)
        if isinstance(instruction.form, While):
            arguments["condition"] = self.iteration(instruction.form.condition, instruction)
            arguments["body"] = self.iteration(instruction.form.body, instruction)
            if make_shortcuts := self.environment.make_shortcuts:
                arguments.update(make_shortcuts(self, instruction))
        kernel = kernel_of(instruction)
        if instruction.on_host:
            return partial(_on_host, kernel.bind(HOST_XP, arguments))
        function = self.backends[instruction.device].bind(instruction, arguments)
        computes = isinstance(instruction.form, Apply) and not (kernel.takes_absent or kernel.shape_only)
        if self.options.exact and computes and not instruction.effects.writes:
            function = partial(_on_dense_floats, function)
        return partial(self._wait_with_copies, self._policy(instruction), function) if kernel.waits else function

    def arguments(self, instruction: Instruction) -> dict[str, Any]:
        """The keyword arguments of an instruction's kernel, apart from a loop's programs."""
        form = instruction.form
        kernel = kernel_of(instruction)
        arguments: dict[str, Any] = dict(form.attrs) if isinstance(form, (Apply, HostCall)) else {}
        for need in kernel.needs:
            arguments[need.value] = self._supply(need, instruction)
        if kernel.state:
            xp = self.backends[instruction.device].xp
            arguments["state"] = self.state.of_node(instruction.origin.name, kernel.state, xp)
        if isinstance(form, Transfer) and form.source:
            arguments["source"] = self.backends[form.source]
        return arguments

    def inner(self, nested: Program, loop: Instruction) -> Plan:
        """The Plan for the condition or the body of a loop."""
        return Plan(nested, self.environment, self.window if self.window.encloses(loop) else None)

    def _supply(self, need: Need, instruction: Instruction) -> object:
        match need:
            case Need.VARIABLE:
                return self.state.variable(*instruction.effects.reads)
            case Need.NODE:
                return instruction.origin.name
            case Need.RESOURCES:
                return self.state.resources
            case Need.OUTPUT_COUNT:
                return len(instruction.outputs)
            case Need.POLL:
                return partial(signals.poll, self._policy(instruction))
            case Need.WAIT:
                return partial(self._wait, self._policy(instruction))
            case Need.BACKEND:
                return self.backends[instruction.device]
            case Need.SCRATCH_BYTES:
                return self.backends[instruction.device].scratch_bytes
            case Need.HALF_MATMULS:
                return self.backends[instruction.device].half_matmuls
            case Need.MULTIPLIES_VIEWS:
                return False  # only compiled code does
            case Need.CONVOLVER:
                return self.backends[instruction.device].convolve
            case Need.COUNT_LOOP:
                return partial(self._count_loop, self.backends[instruction.device].costs)

    def _count_loop(self, costs: Costs, instructions: int, elements: int, multiplications: int) -> None:
        self.clock.nested_instructions += instructions
        self.clock.seconds += costs.of(instructions, elements, multiplications)

    def _policy(self, instruction: Instruction) -> signals.Policy | None:
        return self.window.policy(self.window.encloses(instruction))

    def _wait(self, policy: signals.Policy | None, function: Callable[..., Any], *arguments: Any) -> Any:
        """Make a call that may block or run users' code, while other threads and signals go on."""
        return self.state.lock.released(denormals.kept, signals.let_through, policy, function, *arguments)

    def _wait_with_copies(self, policy: signals.Policy | None, function: Callable[..., Any], *inputs: Array) -> Any:
        return self._wait(policy, function, *[each.copy() for each in inputs])

    def iteration(self, nested: Program, loop: Instruction) -> Run:
        """What runs one of a loop's programs, and counts the work."""
        run = self.environment.make_run(self.inner(nested, loop))
        clock = self.clock
        count = len(nested.instructions)

        def iteration(feeds: Sequence[Array]) -> list[Array]:
            clock.nested_instructions += count
            clock.seconds += _ITERATION_SECONDS
            return run(feeds)

        return iteration


def _on_host(kernel: Callable[..., Any], *inputs: np.ndarray) -> list[np.ndarray]:
    return as_outputs(kernel(*inputs))


def _on_dense_floats(kernel: Callable[..., Any], *inputs: Any) -> Any:
    """NumPy adds in the order of memory, and a value is dense or not as it came from compiled code or did not."""
    return kernel(*[each if each.flags.c_contiguous or each.dtype.kind in "biuO" else each.copy() for each in inputs])
