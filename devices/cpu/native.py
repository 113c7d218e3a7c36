"""The compiled tier on the CPU: a whole segment as a table of instructions that one call to c/runtime.c runs."""

from __future__ import annotations

import ctypes
import math
import os
import threading
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..errors import StepFailed
from ..options import CompileMode, Options
from ..specialize.arena import plan_arena
from ..specialize.instructions import Build, Launch, Routine, Trace
from ..specialize.views import Role, View
from . import toolchain
from .codegen import Body, body_of, library_source
from .replay import Replay
from .tasks import Task, plan_tasks

# As in c/runtime.c.
_OPCODES = {name: code for code, name in enumerate("loop matmul take scatter_add scatter_set philox require".split())}
_ABSOLUTE, _ARENA, _FIRST_ARRAY = range(3)
_NOT_DENSE, _NO_MEMORY = -1, -2

_ALIGNMENT = 64
_WORK_WORTH_THE_GIL = 1 << 17  # with less, letting other Python threads run costs more than it gains


def build(trace: Trace, options: Options) -> Build:
    """Compile a trace: at once in the mode ALWAYS, and otherwise in the background."""
    compiler = toolchain.find_compiler()
    if compiler is None:
        replay = Replay(trace)
        return lambda: replay
    library, tasks = _library(compiler), plan_tasks(trace.instructions)
    built: list[Launch] = []

    def finish() -> None:
        try:
            library.prepare([body_of(task.loop) for task in tasks if isinstance(task, Task)])
            built.append(NativeLaunch(trace, tasks, library, options.threads or len(os.sched_getaffinity(0))))
        except toolchain.BuildError as error:
            warnings.warn(f"gpugraph runs without generated C, and so more slowly. {error}", RuntimeWarning, 1)
            built.append(Replay(trace))

    if options.compile_mode is CompileMode.ALWAYS:
        finish()
    else:
        threading.Thread(target=finish, name="gpugraph compiler", daemon=True).start()
    return lambda: built[0] if built else None


def release_memory() -> None:
    """Free the scratch memory that no launch is using."""
    for library in _LIBRARIES.values():
        if library.runtime is not None:
            library.runtime.release_arenas()


class _Library:
    """The runtime and the loops that one compiler has built for this process."""

    def __init__(self, compiler: tuple[str, ...]) -> None:
        self.runtime: Any = None
        self.loops: dict[Body, int] = {}
        self._compiler = compiler
        self._lock = threading.Lock()  # one build at a time leaves the other cores to the program
        os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", threading.Lock()))

    def prepare(self, bodies: Sequence[Body]) -> None:
        """Build whatever is missing to run some loops."""
        with self._lock:
            if self.runtime is None:
                runtime = toolchain.load('#include "runtime.c"\n', self._compiler)
                runtime.launch.argtypes = (ctypes.c_void_p, ctypes.py_object)
                self.runtime = runtime
            if missing := [body for body in dict.fromkeys(bodies) if body not in self.loops]:
                loaded = toolchain.load(library_source(missing), self._compiler)
                for index, body in enumerate(missing):
                    self.loops[body] = ctypes.cast(loaded[f"loop{index}"], ctypes.c_void_p).value or 0


_LIBRARIES: dict[tuple[str, ...], _Library] = {}


def _library(compiler: tuple[str, ...]) -> _Library:
    return _LIBRARIES.get(compiler) or _LIBRARIES.setdefault(compiler, _Library(compiler))


class NativeLaunch:
    """A Launch. It keeps nothing between calls: temporaries live in an arena that the runtime lends for the call."""

    def __init__(self, trace: Trace, tasks: Sequence[Task | Routine], library: _Library, threads: int) -> None:
        self._slots = {buffer: _FIRST_ARRAY + at for at, buffer in enumerate([*trace.inputs, *trace.outputs])}
        self._arena = plan_arena([task.reads + task.writes for task in tasks], _ALIGNMENT)
        self._outputs = [(buffer.shape, buffer.dtype) for buffer in trace.outputs]
        self._held = [
            view.buffer.array for task in tasks for view in task.reads + task.writes
        ]  # the table points at them
        self._requirements = {
            at + 1: task for at, task in enumerate(tasks) if isinstance(task, Routine) and task.describe
        }
        is_long = sum(map(_work, tasks)) >= _WORK_WORTH_THE_GIL
        words = [len(tasks), self._arena.size, threads, is_long]
        for task in tasks:
            if isinstance(task, Task):
                opcode, arguments = _OPCODES["loop"], [library.loops[body_of(task.loop)], *self._loop_words(task)]
            else:
                opcode, arguments = _OPCODES[task.name], self._routine_words(task)
            words += [opcode, len(arguments), *arguments]
        self._table = np.array(words, np.int64)
        self._launch = partial(library.runtime.launch, ctypes.c_void_p(self._table.ctypes.data))
        self._runtime = library.runtime

    def __call__(self, inputs: list[Any]) -> list[Any]:
        outputs = [np.empty(shape, dtype) for shape, dtype in self._outputs]
        status = self._launch(inputs + outputs)
        if not status:
            return outputs
        if status == _NOT_DENSE:
            return self([np.array(array, order="C") for array in inputs])
        if status == _NO_MEMORY:
            raise MemoryError(f"Out of memory when allocating {self._arena.size} bytes for a compiled step")
        raise self._failure(self._requirements[status])

    def _failure(self, routine: Routine) -> Exception:
        """The error for the `require` that this thread's last launch stopped at."""
        ok, values = routine.reads
        report = np.empty(2, np.int64)  # the flat position, and the bytes of the value there
        self._runtime.last_failure(ctypes.c_void_p(report.ctypes.data))
        position = tuple(map(int, np.unravel_index(report[0], ok.shape)))
        assert routine.describe is not None
        message = routine.describe(position, report[1:].view(values.dtype)[0].item())
        return StepFailed(ValueError(message), routine.step.origin, routine.step.device)

    def _address(self, view: View) -> tuple[int, int]:
        buffer, offset = view.buffer, view.offset * view.dtype.itemsize
        if buffer.role is Role.TEMPORARY:
            return _ARENA, self._arena.offsets[buffer] + offset
        if buffer.array is None:
            return self._slots[buffer], offset
        return _ABSOLUTE, buffer.array.ctypes.data + offset

    def _loop_words(self, task: Task) -> list[int]:
        shape, operands = task.loop.shape, task.loop.operands
        return [
            *(len(operands), len(shape), task.axis, task.chunk_size, *shape),
            *(word for view in operands for word in self._address(view)),
            *(stride * view.dtype.itemsize for stride, view in zip(task.chunk_strides, operands, strict=True)),
            *(view.strides[axis] * view.dtype.itemsize for axis in range(len(shape)) for view in operands),
        ]

    def _routine_words(self, routine: Routine) -> list[int]:
        """For each operand, as the struct `Operand`: its address, item size and kind, and three sizes and strides."""
        words: list[int] = []
        for view in routine.writes + routine.reads:
            shape, strides = ((view.size,), (1,)) if routine.describe else (view.shape, view.strides)
            padding = (1,) * (3 - len(shape))
            words += [
                *self._address(view),
                view.dtype.itemsize,
                view.dtype.kind == "f",
                *shape,
                *padding,
                *strides,
                *padding,
            ]
        return words


def _work(task: Task | Routine) -> int:
    if isinstance(task, Task):
        return task.work
    return math.prod(task.writes[0].shape) * task.reads[0].shape[2] if task.name == "matmul" else task.reads[-1].size
