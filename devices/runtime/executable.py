"""A placed Program with all that surrounds each of its runs: the lock, signals, and the accelerators' queues."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from ..backends.base import Backend
from ..interpreter.plan import Access, Environment, Plan, Run
from ..interpreter.state import State
from ..ir.errors import OpFailed
from ..ir.program import Instruction, Program, Transfer
from ..jit.cache import JitState
from ..kernels import kernel_of
from ..kernels.xp import Array
from ..support import signals
from ..support.caches import own_bytes
from ..support.options import CompileMode, Options
from ..support.work import WorkClock
from .executor import Executor

_INSTRUCTION_BYTES = 2000  # about what a planned instruction and its bound kernel take


class Executable:
    """A Program that is ready to run."""

    # From the feeds to the fetches, in the Program's order. Raises OpFailed. Any number of threads may call it at once.
    run: Run

    def __init__(self, program: Program, backends: Mapping[str, Backend], state: State, options: Options) -> None:
        self.program = program
        accelerators = [each for each in backends.values() if each.is_accelerator]
        used = {instruction.device for instruction in program.instructions} if accelerators else set()
        is_accelerated = any(each.name in used for each in accelerators)
        # An accelerator has one stream and one arena, so its runs do not overlap.
        access = Access.EXCLUSIVE if is_accelerated else Access.needed_by(program)
        clock = WorkClock()
        jit = self._jit = (
            None if options.compile_mode is CompileMode.OFF else JitState(clock, len(program.instructions))
        )
        shortcuts = partial(_shortcuts, jit) if jit else None
        environment = Environment(
            backends, state, options, access, lambda plan: Executor(plan, jit).run, clock, shortcuts
        )
        executor = Executor(Plan(program, environment), jit)

        takers = _cuda_array_takers(program, backends) if is_accelerated else [None] * len(program.feeds)
        self.takes_cuda_arrays = [taker is not None for taker in takers]  # by feed
        run: Run = executor.run
        if any(takers):
            run = partial(_run_accepting, run, takers)
        if is_accelerated:
            run = partial(_run_synchronizing, run, accelerators)
        if access is not Access.NONE:
            locked: Callable[..., list[Array]] = state.lock.shared if access is Access.SHARED else state.lock.exclusive
            run = partial(locked, run)
        self.run = run if executor.holds_signals else signals.holding(run)

        owners = [owner for owner, _ in program.walk()]
        constants = [array for each in {program, *owners} for array in each.constants.values()]
        self._fixed_bytes = len(owners) * _INSTRUCTION_BYTES + own_bytes(constants)

    @property
    def nbytes(self) -> int:
        """About the memory that it keeps, which grows as its segments are compiled."""
        return self._fixed_bytes + (self._jit.nbytes if self._jit else 0)


def _shortcuts(jit: JitState, plan: Plan, loop: Instruction) -> dict[str, object]:
    from ..jit.leaps import Leaper  # most programs have no loop
    from ..jit.rolling import Roller

    roller = Roller(plan, loop, jit)
    return {"leap": Leaper(plan, loop, roller.yields_to_leaps), "roll": roller}


def _cuda_array_takers(program: Program, backends: Mapping[str, Backend]) -> list[Backend | None]:
    """For each feed, the backend that alone needs its elements, if that takes CuPy arrays."""
    users: dict[int, set[Backend | None]] = {feed: set() for feed in program.feeds}
    for instruction in program.instructions:
        backend = backends[instruction.device]
        needs_only_shapes = kernel_of(instruction).shape_only and backend.is_accelerator
        takes = isinstance(instruction.form, Transfer) and backend.takes_cuda_arrays
        for value in users.keys() & (instruction.predicates if needs_only_shapes else instruction.uses):
            users[value].add(backend if takes else None)
    return [found.pop() if len(found) == 1 else None for found in users.values()]


def _run_accepting(run: Run, takers: Sequence[Backend | None], feeds: Sequence[Array]) -> list[Array]:
    pairs = zip(feeds, takers, strict=True)
    return run([taker.accept(array) if taker and type(array) is not np.ndarray else array for array, taker in pairs])


def _run_synchronizing(run: Run, accelerators: Sequence[Backend], feeds: Sequence[Array]) -> list[Array]:
    """A run that fails leaves the accelerators idle, reports its first failure, and its error holds no memory."""
    callers_error = sys.exception()
    try:
        return run(feeds)
    except BaseException as error:
        earlier = next(filter(None, [each.abandon() for each in accelerators]), None)
        link: BaseException | None = error
        while link is not None and link is not callers_error:
            traceback.clear_frames(link.__traceback__)
            link = link.__context__
        if earlier and isinstance(error, OpFailed):
            raise earlier from None
        raise
