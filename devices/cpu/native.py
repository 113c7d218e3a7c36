"""The compiled tier on the CPU: a whole segment as a table of instructions that one call to c/runtime.c runs."""

from __future__ import annotations

import ctypes
import os
import threading
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from functools import cache, partial
from typing import Any

import numpy as np

from ..errors import StepFailed
from ..options import CompileMode, Options
from ..specialize.arena import plan_arena
from ..specialize.instructions import Build, Launch, Routine, Trace
from ..specialize.views import Role, View
from . import toolchain
from .builder import BackgroundBuild, Waiting
from .codegen import Body, body_of, library_source
from .products import MAX_AXES, Product
from .replay import Replay
from .tasks import Task, plan_tasks

# The file under c/ that has each instruction's function. Each is built when it is first needed.
_FILES = {
    **dict.fromkeys(["loop", "require"], "runtime.c"),
    **dict.fromkeys(["product", "pack"], "products.c"),
    **dict.fromkeys(["take", "scatter_add", "scatter_set"], "rows.c"),
    "philox": "philox.c",
}

# As in c/runtime.c.
_ABSOLUTE, _ARENA, _FIRST_ARRAY = range(3)
_NOT_DENSE, _NO_MEMORY = -1, -2

_ALIGNMENT = 64
_WORK_WORTH_THE_GIL = 1 << 17  # with less, letting other Python threads run costs more than it gains
_SMALL_SIZE = 1 << 15  # elements, in an instruction that takes less time than the Python code around it


def build(trace: Trace, options: Options) -> Build:
    """Compile a trace: at once in the mode ALWAYS, and otherwise in the background."""
    compiler = toolchain.find_compiler()
    if compiler is None:
        replay = Replay(trace, options.threads)
        return lambda: replay
    library, tasks = _library(compiler), plan_tasks(trace.instructions)

    def make(waiting: Waiting) -> Launch:
        try:
            library.prepare(tasks, waiting)
        except toolchain.BuildError as error:
            warnings.warn(f"gpugraph runs without generated C, and so more slowly. {error}", RuntimeWarning, 1)
            return Replay(trace, options.threads)
        return NativeLaunch(trace, tasks, library, options.threads)

    if options.compile_mode is not CompileMode.ALWAYS:
        return BackgroundBuild(make, partial(_stopgap, trace, options.threads))
    launch = make(nullcontext)
    return lambda: launch


def _stopgap(trace: Trace, threads: int) -> Launch | None:
    """A replay to run until the C is built, where that beats the plain tier: on small arrays."""
    sizes = [max(view.size for view in each.reads + each.writes) for each in trace.instructions]
    return Replay(trace, threads) if sum(sizes) <= _SMALL_SIZE * len(sizes) else None


def _body(task: Task | Product | Routine) -> Body | None:
    if isinstance(task, Task):
        return body_of(task.loop, task.overwrites)
    return body_of(task.epilogue) if isinstance(task, Product) and task.epilogue else None


def _function(task: Task | Product | Routine) -> tuple[str, str]:
    """The name of the C function that runs a task, and the source of its library."""
    name = task.name if isinstance(task, Routine) else "loop" if isinstance(task, Task) else "product"
    source = f'#include "{_FILES[name]}"\n'
    if _FILES[name] == "products.c":
        real, integer = ("float", "int") if task.reads[0].dtype == np.float32 else ("double", "long long")
        source = f"#define REAL {real}\n#define INTEGER {integer}\n{source}"
    return name, source


def release_memory() -> None:
    """Free the scratch memory that no launch is using."""
    for library in _LIBRARIES.values():
        if library.runtime is not None:
            library.runtime.release_arenas()


class _Library:
    """The runtime and the loops that one compiler has built for this process."""

    def __init__(self, compiler: tuple[str, ...]) -> None:
        self.runtime: Any = None
        self.functions: dict[tuple[str, str], int] = {}
        self.loops: dict[Body, int] = {}
        self._compiler = compiler
        self._lock = threading.Lock()  # one build at a time leaves the other cores to the program
        os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", threading.Lock()))

    def prepare(self, tasks: Sequence[Task | Product | Routine], waiting: Waiting) -> None:
        """Build whatever is missing to run some tasks."""
        load = cache(partial(toolchain.load, compiler=self._compiler, waiting=waiting))
        with ExitStack() as held:
            with waiting() if self._lock.locked() else nullcontext():
                held.enter_context(self._lock)
            if self.runtime is None:
                runtime = load('#include "runtime.c"\n')
                runtime.launch.argtypes = (ctypes.c_void_p, ctypes.py_object)
                self.runtime = runtime
            for name, source in set(map(_function, tasks)) - self.functions.keys():
                library = self.runtime if _FILES[name] == "runtime.c" else load(source)
                self.functions[name, source] = _address_of(library[name])
            if missing := [body for body in dict.fromkeys(map(_body, tasks)) if body and body not in self.loops]:
                library = load(library_source(missing))
                self.loops.update({body: _address_of(library[f"loop{at}"]) for at, body in enumerate(missing)})


def _address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


_LIBRARIES: dict[tuple[str, ...], _Library] = {}


def _library(compiler: tuple[str, ...]) -> _Library:
    return _LIBRARIES.get(compiler) or _LIBRARIES.setdefault(compiler, _Library(compiler))


class NativeLaunch:
    """A Launch. It keeps nothing between calls: temporaries live in an arena that the runtime lends for the call."""

    def __init__(
        self, trace: Trace, tasks: Sequence[Task | Product | Routine], library: _Library, threads: int
    ) -> None:
        self._slots = {buffer: _FIRST_ARRAY + at for at, buffer in enumerate([*trace.inputs, *trace.outputs])}
        self._arena = plan_arena([task.reads + task.writes for task in tasks], _ALIGNMENT)
        self._outputs = [(buffer.shape, buffer.dtype) for buffer in trace.outputs]
        buffers = {view.buffer for task in tasks for view in task.reads + task.writes}
        self._held = [buffer.array for buffer in buffers if buffer.array is not None]  # the table points at them
        self._requirements = {
            at + 1: task for at, task in enumerate(tasks) if isinstance(task, Routine) and task.describe
        }
        is_long = sum(map(_work, tasks)) >= _WORK_WORTH_THE_GIL
        words = [len(tasks), self._arena.size, threads, is_long]
        for task in tasks:
            function = library.loops[body] if (body := _body(task)) else 0
            if isinstance(task, Task):
                arguments = self._loop_words(task, function)
            elif isinstance(task, Product):
                arguments = self._product_words(task, function)
            else:
                arguments = self._routine_words(task)
            words += [library.functions[_function(task)], len(arguments), *arguments]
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
            return _ARENA, self._arena.offsets.get(buffer, 0) + offset  # a passing result has no place
        if buffer.array is None:
            return self._slots[buffer], offset
        return _ABSOLUTE, buffer.array.ctypes.data + offset

    def _loop_words(self, task: Task, function: int) -> list[int]:
        shape, operands = task.loop.shape, task.loop.operands
        return [
            *(function, len(operands), len(shape), task.axis, task.chunk_size, *shape),
            *(word for view in operands for word in self._address(view)),
            *(stride * view.dtype.itemsize for stride, view in zip(task.chunk_strides, operands, strict=True)),
            *(view.strides[axis] * view.dtype.itemsize for axis in range(len(shape)) for view in operands),
        ]

    def _product_words(self, product: Product, function: int) -> list[int]:
        """As the struct `Product`."""
        result, a, b, rows, depth, is_packed, loop, is_passing = product
        matrices, m, n = result.shape
        words = [matrices, m, product.k, n]
        words += [word for view in (a, b, result) for word in self._address(view)]
        for axes in (rows, depth):
            sizes, strides = zip(*axes, *[(1, 0)] * (MAX_AXES - len(axes)), strict=True)
            words += [len(axes), *sizes, *strides]
        words += [*((0, 0, 0) if is_packed else b.strides), is_packed]
        if loop is None:
            return [*words, False, -1, function]
        passing = [view.buffer for view in loop.operands].index(result.buffer) if is_passing else -1
        whole = Task(loop, 0, loop.shape[0], (0,) * len(loop.operands))
        return [*words, bool(loop.reductions), passing, *self._loop_words(whole, function)]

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


def _work(task: Task | Product | Routine) -> int:
    if isinstance(task, Product):
        return task.result.size * task.k
    return task.work if isinstance(task, Task) else task.reads[-1].size
