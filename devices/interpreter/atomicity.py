"""Makes a run's writes land together, as a signal's handler sees them.

Signals are held for the whole run, and let through where it may take long: between instructions, in loops and in waits.
Between the first write and the last, a loop or a wait lets them through only with the earlier writes undone.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar, TypeVarTuple

from ..backends.base import Backend
from ..ir.program import Instruction, Program
from ..kernels import kernel_of
from ..support import signals
from .state import State

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_MAX_UNDO_BYTES = 8 << 20  # every run copies them. With more, a signal waits for the last write


class WriteWindow:
    """The instructions after which some of a program's writes have landed and others have not.

    A loop that is the last to write counts each iteration as a program of its own. Any other loop in the window is
    `enclosed_by` it.
    """

    def __init__(
        self, program: Program, backends: Mapping[str, Backend], state: State, enclosed_by: WriteWindow | None
    ) -> None:
        self._backends = backends
        self._state = state
        instructions = program.instructions
        writers = [index for index, each in enumerate(instructions) if each.effects.writes or each.effects.mutates]
        between_writes = range(writers[0], writers[-1]) if writers else range(0)
        self.span = range(-1, len(instructions)) if enclosed_by else between_writes
        self._outermost: WriteWindow | None = enclosed_by and (enclosed_by._outermost or enclosed_by)
        blocking = [index for index in self.span if index >= 0 and kernel_of(instructions[index]).may_block]
        self._blocking_nodes = {instructions[index].origin.name for index in blocking}
        earlier = [each.effects for each in instructions[: blocking[-1] + 1]] if blocking and not enclosed_by else []
        names = set() if any(each.mutates for each in earlier) else {name for each in earlier for name in each.writes}
        # The instruction that tells each one's device. A loop comes before the instructions in it.
        everything = program.walk() if names else ()
        self.undoable = {name: each for _, each in everything for name in each.effects.writes if name in names}
        self._log: _UndoLog | None = None  # of the main thread's run

    def encloses(self, instruction: Instruction) -> bool:
        """Whether a loop or a wait lies in the window."""
        return instruction.origin.name in self._blocking_nodes

    def policy(self, is_inside: bool) -> signals.Policy | None:
        """For `signals.let_through`."""
        return (self._outermost or self)._with_writes_undone if is_inside else None

    def logged(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Make a run, whose early writes are undone if a handler ends it."""
        if not (self.undoable and signals.is_holding()):
            return function(*arguments)
        outer = self._log
        arrays = [self._state.variable(name).array for name in self.undoable]
        is_small = sum(array.nbytes for array in arrays if array is not None) <= _MAX_UNDO_BYTES
        log = self._log = _UndoLog(self.undoable, self._backends, self._state) if is_small else None
        try:
            return function(*arguments)
        except BaseException:
            if log and log.is_interrupted and log.is_valid:
                log.swap()
            raise
        finally:
            self._log = outer

    def _with_writes_undone(self, deliver: Callable[[], None]) -> None:
        if self._log and self._log.is_valid:
            signals.held(self._log.deliver_undone, deliver)
        elif signals.is_insistent():
            deliver()


class _UndoLog:
    """The values that some variables had when a run began."""

    def __init__(self, writers: Mapping[str, Instruction], backends: Mapping[str, Backend], state: State) -> None:
        self._writers = writers
        self._backends = backends
        self._state = state
        state.lock.writers.clear()
        self._arrays: dict[str, Any] = {}
        self.is_interrupted = False
        self._on_each_device(self._save)

    @property
    def is_valid(self) -> bool:
        """False once another thread has written during a wait, since undoing would lose its updates."""
        return self._state.lock.writers <= {threading.get_ident()}

    def deliver_undone(self, deliver: Callable[[], None]) -> None:
        """Run the handlers on the old values. The run goes on with the new ones, unless a handler raises."""
        self._state.lock.exclusive(self._deliver_undone, deliver)

    def _deliver_undone(self, deliver: Callable[[], None]) -> None:
        if not self.is_valid:
            return
        self.swap()
        try:
            self.is_interrupted = True
            deliver()
            self.is_interrupted = False
        finally:
            self.swap()

    def swap(self) -> None:
        """Exchange the variables' values with those that are kept here."""
        self._on_each_device(self._swap)

    def _on_each_device(self, action: Callable[[str, object], None]) -> None:
        for name, instruction in self._writers.items():
            self._backends[instruction.device].entered(SimpleNamespace(run=partial(action, name)), instruction).run([])

    def _save(self, name: str, _: object) -> None:
        array = self._state.variable(name).array
        self._arrays[name] = None if array is None else array.copy()

    def _swap(self, name: str, _: object) -> None:
        storage = self._state.variable(name)
        kept = self._arrays[name]
        self._save(name, _)
        if kept is not None and storage.array is not None and kept.shape == storage.array.shape:
            storage.array[...] = kept
        else:
            storage.replace(kept)
