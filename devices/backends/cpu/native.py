"""The JIT on the CPU: a whole trace as a table that one call to c/runtime.c runs."""

from __future__ import annotations

import copy
import ctypes
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ...codegen.pipeline import run_passes
from ...codegen.trace import Build, Launch, LibraryCall, Repeated, Statement, Trace
from ...codegen.views import Role, Runs, View
from ...ir.errors import OpFailed
from ...support import debug, fallbacks
from ...support.options import CompileMode, Options
from ...support.sizes import Binding, Size
from . import replay, table, timings, toolchain
from .codegen import Body, body_of, library_source
from .gemm import Gemm
from .library import (
    LIBRARIES,
    RUNTIME,
    Generation,
    Library,
    LoopCode,
    address_in,
    current_library,
    not_generated,
    warn_of_failure,
)
from .pipeline import NATIVE_PASSES, SIZED_PASSES
from .replay import NumpyReplay
from .row_blocks import RowBlocks, with_inner_statements
from .row_updates import RowUpdate
from .rows import ROW_CALLS, ROW_SUMS
from .tasks import Task
from .toolchain import Unit

# The file under c/ that has each statement's function. Each is loaded when it is first needed.
_FILES = {
    **dict.fromkeys(["loop", "require", "row_blocks"], "runtime.c"),
    **dict.fromkeys(["gemm", "pack"], "gemm.c"),
    "winograd": "winograd.c",
    "depthwise": "depthwise.c",
    **dict.fromkeys(ROW_CALLS, "rows.c"),
    **dict.fromkeys(["philox", "philox_range"], "philox.c"),
}

_WORK_WORTH_THE_GIL = 1 << 17  # with less, letting other Python threads run costs more than it gains
_BYTES_PER_ENTRY = 1000


def build(trace: Trace, options: Options) -> Build:
    """Plan a trace for the native runtime. If that is neither installed nor can be built, it is replayed in NumPy."""
    library = current_library()
    if not (library and library.compiler):
        fallbacks.report(fallbacks.Cause.NO_COMPILER)
    if library:
        return _NativeBuild(trace, options, library)
    return Build(NumpyReplay(trace, options.threads), replay.BYTES_PER_STATEMENT * len(trace.statements))


class _NativeBuild(Build):
    def __init__(self, trace: Trace, options: Options, library: Library) -> None:
        self._trace = trace
        self._options = options
        self._library = library
        self._planned = run_passes(trace, SIZED_PASSES if trace.is_sized else NATIVE_PASSES)
        statements = list(with_inner_statements(self._planned.statements))
        super().__init__(None, _BYTES_PER_ENTRY * len(statements))
        self._units = dict.fromkeys([RUNTIME, *(_function(each)[1] for each in statements)])
        self._bodies = dict.fromkeys(filter(None, map(_body, statements)))
        if self._bodies and debug.is_on(debug.Topic.SOURCE):
            debug.show("C source", library_source(list(self._bodies)).rstrip())

    def finish(self) -> Launch | None:
        awaits_loops = self._options.compile_mode is CompileMode.ALWAYS
        try:
            loops = self._library.prepare(self._units, self._bodies, awaits_loops)
        except toolchain.BuildError as error:
            warn_of_failure(str(error))
            return None if self._trace.is_sized else NumpyReplay(self._trace, self._options.threads)
        kind = _SizedLaunch if self._trace.is_sized else NativeLaunch
        launch = kind(self._planned, self._library, loops, self._options.threads)
        if self._library.compiler and not awaits_loops and not_generated(loops):
            launch.generation = Generation(self._library, loops)
        return launch


def _body(statement: Statement) -> Body | None:
    if isinstance(statement, RowUpdate):
        return _body(statement.task)
    if isinstance(statement, Task):
        return body_of(statement.loop, statement.overwrites)
    return body_of(statement.epilogue) if isinstance(statement, Gemm) and statement.epilogue else None


def _function(statement: Statement) -> tuple[str, Unit]:
    """The name of the C function that runs a statement, and its library."""
    match statement:
        case LibraryCall():
            name = statement.name
        case RowUpdate():
            name = "update_rows"
        case RowBlocks():
            name = "row_blocks"
        case Task():
            name = "loop"
        case _:
            name = "gemm"
    file = _FILES[name]
    return name, Unit(file, statement.reads[0].dtype.name if toolchain.is_typed(file) else "")


def release_memory() -> None:
    """Free the scratch memory that no launch is using."""
    replay.release_memory()
    for library in list(LIBRARIES.values()):
        if runtime := library.files.get(RUNTIME):
            runtime.release_arenas()


class NativeLaunch:
    """A Launch. It keeps nothing between calls: temporaries live in an arena that the runtime lends for the call."""

    is_atomic = True
    generation: Generation | None = None  # of the loops that are still interpreted
    _binding: Binding | None = None

    def __init__(self, trace: Trace, library: Library, loops: Mapping[Body, LoopCode], threads: int) -> None:
        statements = trace.statements
        self._arena = trace.arena
        self._outputs = [(buffer.shape, buffer.dtype) for buffer in trace.outputs]
        self._code = list(loops.values())
        buffers = {view.buffer for each in statements for view in each.reads + each.writes}
        self._held = [buffer.array for buffer in buffers if buffer.array is not None]  # the table points at them
        self._requirements = {
            number: each for number, each in enumerate(statements, 1) if isinstance(each, LibraryCall) and each.describe
        }
        functions = {
            (name, unit): address_in(library.files[unit], name)
            for name, unit in set(map(_function, with_inner_statements(statements)))
        }
        is_long = sum(map(_work, statements)) >= _WORK_WORTH_THE_GIL
        searches = is_long and threads > 1 and not trace.is_sized  # the times of different sizes do not compare
        self._timings = timings.watch(self, statements) if debug.is_on(debug.Topic.TIMINGS) else None
        self._thread_search = np.zeros(table.THREAD_SEARCH_WORDS, np.int64) if searches else None
        addresses = [0 if each is None else each.ctypes.data for each in (self._timings, self._thread_search)]
        whole = _Encoder(trace, functions, loops).whole(threads, is_long, *addresses)
        self._runtime = library.files[RUNTIME]
        self._runtime.launch.argtypes = (ctypes.c_void_p, ctypes.py_object)
        self._runtime.repeat.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.py_object)
        self._load(table.words_of(whole))

    def _load(self, words: Sequence[int] | np.ndarray) -> None:
        self._table = np.asarray(words, np.int64)
        self._launch = partial(self._runtime.launch, ctypes.c_void_p(self._table.ctypes.data))

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        if (generation := self.generation) and not generation.advance():
            self.generation = None
        outputs = [np.empty(shape, dtype) for shape, dtype in self._outputs] if self._outputs else []
        status = self._launch(inputs + outputs)
        if status == table.DONE:
            return outputs
        if status == table.NOT_DENSE:
            return self([np.array(array, order="C") for array in inputs])
        raise self._failure(status)

    def repeat(self, inputs: list[np.ndarray], carried: Sequence[int], moving: Sequence[int], limit: int) -> Repeated:
        """Run the trace as a loop's iteration. See `Repeat`."""
        if (generation := self.generation) and not generation.advance():
            self.generation = None
        arrays = [each if each.flags.c_contiguous and each.flags.aligned else each.copy() for each in inputs]
        for position in carried:
            arrays[position] = arrays[position].copy()
        spares = [np.empty(shape, dtype) for shape, dtype in self._outputs[: len(carried)]]
        blocks = [np.empty((limit, *shape), dtype) for shape, dtype in self._outputs[len(carried) : -1]]
        arrays += [*spares, *blocks, np.empty((), bool)]
        moves = [table.Move(0, 0)] * len(arrays)
        for slot, position in enumerate(carried, table.FIRST_ARRAY + len(inputs)):
            moves[position] = table.Move(0, slot)
        for position in (*moving, *range(len(inputs) + len(carried), len(arrays) - 1)):
            moves[position] = table.Move(arrays[position].nbytes // limit, 0)
        repetition = np.array(table.words_of(table.Repetition(limit, 0, moves)), np.int64)
        status = self._runtime.repeat(self._table.ctypes.data, repetition.ctypes.data, arrays)
        done = int(repetition[1])
        latest = spares if done % 2 else [arrays[position] for position in carried]
        failure = None if status == table.DONE else self._failure(status)
        return Repeated(done, latest, [block[:done] for block in blocks], failure)

    def _failure(self, status: int) -> Exception:
        """The error that this thread's last launch stopped at."""
        if status == table.NO_MEMORY:
            return MemoryError(f"Out of memory when allocating {self._arena.size} bytes for a compiled step")
        call = self._requirements[status]
        ok, values = call.reads
        binding = self._binding
        report = np.empty(2, np.int64)  # the flat position, and the bytes of the value there
        self._runtime.last_failure(ctypes.c_void_p(report.ctypes.data))
        position = tuple(map(int, np.unravel_index(report[0], binding.of(ok.shape) if binding else ok.shape)))
        assert call.describe is not None
        message = call.describe(position, report[1:].view(values.dtype)[0].item())
        error = ValueError(binding.text(message) if binding else message)
        return OpFailed(error, call.instruction.origin, call.instruction.device)


class _SizedLaunch(NativeLaunch):
    """A SizedLaunch. Each of its launches is a copy, with numbers in the table where this has Sizes."""

    def _load(self, words: Sequence[int] | np.ndarray) -> None:
        sizes = {at: each.index for at, each in enumerate(words) if isinstance(each, Size)}
        self._places = np.array(list(sizes), np.intp)
        self._indices = np.array(list(sizes.values()), np.intp)
        self._words = np.array([0 if at in sizes else each for at, each in enumerate(words)], np.int64)

    def at(self, binding: Binding) -> Launch:
        if (generation := self.generation) and not generation.advance():
            self.generation = None
        words = self._words.copy()
        words[self._places] = binding.values[self._indices]
        launch = copy.copy(self)
        launch.generation = None
        launch._binding = binding
        launch._outputs = [(binding.of(shape), dtype) for shape, dtype in self._outputs]
        NativeLaunch._load(launch, words)
        return launch


class _Encoder:
    """Writes a planned trace as a Table, given the addresses of its functions."""

    def __init__(self, trace: Trace, functions: Mapping[tuple[str, Unit], int], loops: Mapping[Body, LoopCode]) -> None:
        self._statements = trace.statements
        self._arena = trace.arena
        self._slots = {buffer: table.FIRST_ARRAY + at for at, buffer in enumerate([*trace.inputs, *trace.outputs])}
        self._functions = functions
        self._loops = loops

    def whole(self, threads: int = 1, is_long: bool = False, timings_at: int = 0, search_at: int = 0) -> table.Table:
        entries = []
        for statement in self._statements:
            body = _body(statement)
            arguments = table.words_of(self._arguments(statement, self._loops[body].address if body else 0))
            entries.append(table.Entry(self._functions[_function(statement)], len(arguments), arguments))
        return table.Table(len(entries), self._arena.size, threads, is_long, timings_at, search_at, entries)

    def _row_blocks(self, blocks: RowBlocks) -> table.Fields:
        block, last_block = (
            table.words_of(_Encoder(trace, self._functions, self._loops).whole())
            for trace in (blocks.block, blocks.last_block)
        )
        inputs = [
            table.MovingInput(self._address(each.whole()), step * each.dtype.itemsize) for each, step in blocks.inputs
        ]
        return [table.RowBlocks(blocks.block_count, len(inputs), len(block), inputs), block, last_block]

    def _arguments(self, statement: Statement, body: int) -> table.Fields:
        if isinstance(statement, RowBlocks):
            return self._row_blocks(statement)
        if isinstance(statement, Task):
            return self._loop(statement, body)
        if isinstance(statement, Gemm):
            return self._gemm(statement, body)
        if isinstance(statement, RowUpdate):
            picked = sum(1 << operand for operand in statement.picked)
            loop = self._loop(statement.task, body)
            return table.RowUpdate(self._address(statement.rows), statement.table_rows, picked, loop)
        assert isinstance(statement, LibraryCall)
        views = statement.writes + statement.reads
        if statement.name == "require":  # its views are dense, and may have any rank
            views = tuple(view._replace(shape=(view.size,), strides=(1,)) for view in views)
        return [*map(self._operand, views), statement.attrs if isinstance(statement.attrs, tuple) else ()]

    def _address(self, view: View) -> table.Address:
        buffer = view.buffer
        offset = view.offset * view.dtype.itemsize
        if buffer.role is Role.TEMPORARY:  # an unmaterialized result has no place
            return table.Address(table.ARENA, self._arena.offsets.get(buffer, 0) + offset)
        if buffer.array is None:
            return table.Address(self._slots[buffer], offset)
        return table.Address(table.ABSOLUTE, buffer.array.ctypes.data + offset)

    def _operand(self, view: View) -> table.Operand:
        padding = (1,) * (table.OPERAND_AXES - len(view.shape))
        return table.Operand(
            *self._address(view),
            element_size=view.dtype.itemsize,
            is_float=view.dtype.kind == "f",
            shape=view.shape + padding,
            strides=view.strides + padding,
        )

    def _loop(self, task: Task, body: int) -> table.Loop:
        shape = task.loop.shape
        views = task.loop.operands
        return table.Loop(
            body=body,
            operands=len(views),
            axes=len(shape),
            cut_axis=task.axis,
            chunk_size=task.chunk_size,
            shape=shape,
            addresses=[self._address(view) for view in views],
            chunk_strides=[each * view.dtype.itemsize for each, view in zip(task.chunk_strides, views, strict=True)],
            strides=[view.strides[axis] * view.dtype.itemsize for axis in range(len(shape)) for view in views],
        )

    def _gemm(self, gemm: Gemm, body: int) -> table.Gemm:
        results, m, n = gemm.result.shape
        epilogue = table.NO_LOOP
        unmaterialized = -1
        if loop := gemm.epilogue:
            chunk_strides = gemm.partial_strides or (0,) * len(loop.operands)
            epilogue = self._loop(Task(loop, 0, gemm.summed_rows, chunk_strides), body)
            if gemm.is_unmaterialized:
                unmaterialized = [view.buffer for view in loop.operands].index(gemm.result.buffer)
        return table.Gemm(
            matrices=results // gemm.parts,
            m=m,
            k=gemm.k,
            n=n,
            parts=gemm.parts,
            a=self._address(gemm.a),
            b=self._address(gemm.b),
            c=self._address(gemm.result),
            rows=_index_map(gemm.rows),
            depth=_index_map(gemm.depth),
            b_strides=(0, 0, 0) if gemm.is_packed else gemm.b.strides,
            is_packed=gemm.is_packed,
            unmaterialized=unmaterialized,
            epilogue=epilogue,
        )


def _index_map(runs: Runs) -> table.IndexMap:
    padded = runs + ((1, 0),) * (table.MAX_AXES - len(runs))
    return table.IndexMap(len(runs), [size for size, _ in padded], [stride for _, stride in padded])


def _work(statement: Statement) -> int:
    if isinstance(statement, RowBlocks):
        return statement.block_count * sum(map(_work, statement.block.statements))
    if isinstance(statement, RowUpdate):
        return statement.task.work
    if isinstance(statement, Gemm):
        return statement.result.size * statement.k // statement.parts
    if isinstance(statement, LibraryCall) and statement.name in ROW_SUMS:
        return statement.reads[0].size * statement.writes[0].shape[1]
    if isinstance(statement, LibraryCall) and statement.name in ("winograd", "depthwise"):
        return sum(view.size for view in statement.reads + statement.writes)
    if isinstance(statement, LibraryCall) and statement.name.startswith("philox"):
        return statement.writes[0].size
    return statement.work if isinstance(statement, Task) else statement.reads[-1].size
