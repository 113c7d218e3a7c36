"""A Session's side of the device layer: its devices and its state."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .backend import Backend
from .cpu.backend import CpuBackend
from .errors import StepFailed
from .executor import Executor
from .kernels import KERNELS
from .options import Options
from .ownership import own_fetches, protect_reads
from .placement import place
from .plan import Plan, touches_state
from .program import Program
from .state import State

# From the feeds to the fetches, in the Program's order. Raises StepFailed. Any number of threads may call it at once.
Executable = Callable[[Sequence[Any]], list[Any]]


class Runtime:
    """Devices, and the variables on them."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.backends: list[Backend] = [CpuBackend(index) for index in range(options.cpu_count)]
        self._state = State()

    def is_initialized(self, variable: str) -> bool:
        """Whether a variable has a value. Once it has, it keeps one."""
        return self._state.variable(variable).array is not None

    def compile(self, program: Program) -> Executable:
        """Place a Program and make it ready to run."""
        if missing := [step for step in program.steps if step.op not in KERNELS]:
            kinds = ", ".join(sorted({step.op for step in missing}))
            raise StepFailed(NotImplementedError(f"gpugraph has no kernel for: {kinds}"), missing[0].origin)
        program = own_fetches(protect_reads(place(program, self.backends, self.options)), self.backends[0].name)
        locked = touches_state(program)
        by_name = {backend.name: backend for backend in self.backends}
        run, lock = Executor(Plan(program, by_name, self._state, self.options, locked)).run, self._state.lock

        def run_locked(feeds: Sequence[Any]) -> list[Any]:
            with lock:
                return run(feeds)

        return run_locked if locked else run

    def close(self) -> None:
        """Give back the variables' memory."""
        self._state.clear()
