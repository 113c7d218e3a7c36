"""The compiled tier on the CPU: a whole segment as a table of instructions that one call to c/runtime.c runs."""

from __future__ import annotations

import ctypes
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...codegen.arena import plan_arena
from ...codegen.trace import Build, Launch, Routine, Trace
from ...codegen.views import Role, View
from ...ir.errors import OpFailed
from ...support import fallbacks
from ...support.options import CompileMode, Options
from ...support.work import Costs
from . import replay, toolchain
from .builder import Background, Waiting
from .codegen import Body, body_of
from .library import LIBRARIES, RUNTIME_SOURCE, Function, Library, library_of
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
_BYTES_PER_TASK = 1000

# Nominal seconds, to build each part and to run the interim replay.
_PRODUCTS_SECONDS, _FILE_SECONDS, _BODY_SECONDS, _NODE_SECONDS = 0.3, 0.05, 0.01, 0.001
_REPLAY_COSTS = Costs(instruction=8e-7, element=4e-10, multiplication=0)


def build(trace: Trace, options: Options) -> Build:
    """Start to compile a trace. Without a compiler, it is replayed in NumPy."""
    if compiler := toolchain.find_compiler():
        return _NativeBuild(trace, options, library_of(compiler))
    fallbacks.report(fallbacks.Cause.NO_COMPILER)
    return Build(Replay(trace, options.threads), replay.BYTES_PER_INSTRUCTION * len(trace.instructions))


class _NativeBuild(Build):
    def __init__(self, trace: Trace, options: Options, library: Library) -> None:
        self._trace, self._threads, self._library = trace, options.threads, library
        self._tasks = plan_tasks(trace.instructions)
        super().__init__(None, _BYTES_PER_TASK * len(self._tasks))
        self._sources = dict.fromkeys([RUNTIME_SOURCE, *(_function(task)[1] for task in self._tasks)])
        self._bodies = dict.fromkeys(filter(None, map(_body, self._tasks)))
        self.parts = {
            **{source: _PRODUCTS_SECONDS if "products.c" in source else _FILE_SECONDS for source in self._sources},
            **{body: _BODY_SECONDS + _NODE_SECONDS * len(body.nodes) for body in self._bodies},
        }
        self._loops: dict[Body, Function] | toolchain.BuildError | None = library.loaded(self._sources, self._bodies)
        is_awaited = options.compile_mode is CompileMode.ALWAYS
        self._background = None if is_awaited or self._loops is not None else Background(self._build)
        # A replay beats the interpreter on small arrays only.
        elements = sum(max(view.size for view in each.reads + each.writes) for each in trace.instructions)
        self._is_small = elements <= _SMALL_SIZE * len(trace.instructions)
        self.interim_seconds = _REPLAY_COSTS.of(len(trace.instructions), elements)

    def _build(self, waiting: Waiting) -> None:
        try:
            self._loops = self._library.build(self._sources, self._bodies, waiting)
        except toolchain.BuildError as error:
            self._loops = toolchain.BuildError(str(error))  # without a traceback, which would make a cycle

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self._trace, self._threads)

    def interim(self) -> Launch | None:
        if background := self._background:
            background.make_way()
        return self._replay if self._is_small else None

    def finish(self) -> Launch:
        if background := self._background:
            background.finish()
            self._background = None
        elif self._loops is None:
            self._build(nullcontext)
        if isinstance(self._loops, dict):
            return NativeLaunch(self._trace, self._tasks, self._library, self._loops, self._threads)
        fallbacks.report(fallbacks.Cause.BUILD_FAILED, str(self._loops))
        warnings.warn(f"gpugraph runs without generated C, and so more slowly. {self._loops}", RuntimeWarning, 1)
        return self._replay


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
    replay.release_memory()
    for library in list(LIBRARIES.values()):
        if runtime := library.files.get(RUNTIME_SOURCE):
            runtime.release_arenas()


class NativeLaunch:
    """A Launch. It keeps nothing between calls: temporaries live in an arena that the runtime lends for the call."""

    is_atomic = True

    def __init__(
        self,
        trace: Trace,
        tasks: Sequence[Task | Product | Routine],
        library: Library,
        loops: Mapping[Body, Function],
        threads: int,
    ) -> None:
        self._slots = {buffer: _FIRST_ARRAY + at for at, buffer in enumerate([*trace.inputs, *trace.outputs])}
        self._arena = plan_arena([task.reads + task.writes for task in tasks], _ALIGNMENT)
        self._outputs = [(buffer.shape, buffer.dtype) for buffer in trace.outputs]
        self._code = {function.owner for function in loops.values()}
        functions = {each: Function.named(each[0], library.files[each[1]]) for each in set(map(_function, tasks))}
        buffers = {view.buffer for task in tasks for view in task.reads + task.writes}
        self._held = [buffer.array for buffer in buffers if buffer.array is not None]  # the table points at them
        self._requirements = {
            at + 1: task for at, task in enumerate(tasks) if isinstance(task, Routine) and task.describe
        }
        is_long = sum(map(_work, tasks)) >= _WORK_WORTH_THE_GIL
        words = [len(tasks), self._arena.size, threads, is_long]
        for task in tasks:
            function = loops[body].address if (body := _body(task)) else 0
            if isinstance(task, Task):
                arguments = self._loop_words(task, function)
            elif isinstance(task, Product):
                arguments = self._product_words(task, function)
            else:
                arguments = self._routine_words(task)
            words += [functions[_function(task)].address, len(arguments), *arguments]
        self._table = np.array(words, np.int64)
        self._runtime = library.files[RUNTIME_SOURCE]
        self._runtime.launch.argtypes = (ctypes.c_void_p, ctypes.py_object)
        self._launch = partial(self._runtime.launch, ctypes.c_void_p(self._table.ctypes.data))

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
        return OpFailed(ValueError(message), routine.instruction.origin, routine.instruction.device)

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
