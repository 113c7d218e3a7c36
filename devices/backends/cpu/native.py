"""The JIT on the CPU: a whole trace as a table that one call to c/runtime.c runs."""

from __future__ import annotations

import ctypes
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property, partial

import numpy as np

from ...codegen.pipeline import run_passes
from ...codegen.trace import Build, Launch, LibraryCall, Statement, Trace
from ...codegen.views import Role, Runs, View
from ...ir.errors import OpFailed
from ...support import debug, fallbacks
from ...support.options import CompileMode, Options
from ...support.work import Costs
from . import replay, table, timings, toolchain
from .builder import Background, Waiting
from .codegen import Body, body_of, library_source
from .gemm import Gemm
from .library import LIBRARIES, RUNTIME_SOURCE, Function, Library, library_of
from .pipeline import NATIVE_PASSES
from .replay import NumpyReplay
from .row_blocks import RowBlocks, with_inner_statements
from .row_updates import RowUpdate
from .rows import ROW_CALLS, ROW_SUMS
from .tasks import Task

# The file under c/ that has each statement's function. Each is built when it is first needed.
_FILES = {
    **dict.fromkeys(["loop", "require", "row_blocks"], "runtime.c"),
    **dict.fromkeys(["gemm", "pack"], "gemm.c"),
    "winograd": "winograd.c",
    "depthwise": "depthwise.c",
    **dict.fromkeys(ROW_CALLS, "rows.c"),
    **dict.fromkeys(["philox", "philox_range"], "philox.c"),
}
_TYPED_FILES = {"gemm.c": 0.5, "winograd.c": 0.8, "depthwise.c": 0.15}  # built for each dtype, in nominal seconds

_WORK_WORTH_THE_GIL = 1 << 17  # with less, letting other Python threads run costs more than it gains
_SMALL_SIZE = 1 << 15  # elements, in a statement that takes less time than the Python code around it
_BYTES_PER_ENTRY = 1000

# Nominal seconds, to build each part and to run the interim replay.
_FILE_SECONDS = 0.05
_BODY_SECONDS = 0.01
_SCALAR_SECONDS = 0.001
_REPLAY_COSTS = Costs(instruction=8e-7, element=4e-10, multiplication=0)


def build(trace: Trace, options: Options) -> Build:
    """Start to compile a trace. Without a compiler, it is replayed in NumPy."""
    if compiler := toolchain.find_compiler():
        return _NativeBuild(trace, options, library_of(compiler))
    fallbacks.report(fallbacks.Cause.NO_COMPILER)
    return Build(NumpyReplay(trace, options.threads), replay.BYTES_PER_STATEMENT * len(trace.statements))


class _NativeBuild(Build):
    def __init__(self, trace: Trace, options: Options, library: Library) -> None:
        self._trace = trace
        self._threads = options.threads
        self._library = library
        self._planned = run_passes(trace, NATIVE_PASSES)
        statements = list(with_inner_statements(self._planned.statements))
        super().__init__(None, _BYTES_PER_ENTRY * len(statements))
        self._sources = dict.fromkeys([RUNTIME_SOURCE, *(_function(each)[1] for each in statements)])
        self._bodies = dict.fromkeys(filter(None, map(_body, statements)))
        if self._bodies and debug.is_on(debug.Topic.SOURCE):
            debug.show("C source", library_source(list(self._bodies)).rstrip())
        self.parts = {
            **{source: _build_seconds(source) for source in self._sources},
            **{body: _BODY_SECONDS + _SCALAR_SECONDS * len(body.scalars) for body in self._bodies},
        }
        self._loops: dict[Body, Function] | toolchain.BuildError | None = library.loaded(self._sources, self._bodies)
        is_awaited = options.compile_mode is CompileMode.ALWAYS
        self._background = None if is_awaited or self._loops is not None else Background(self._build)
        # A replay beats the interpreter on small arrays only.
        elements = sum(max(view.size for view in each.reads + each.writes) for each in trace.statements)
        self._is_small = elements <= _SMALL_SIZE * len(trace.statements)
        self.interim_seconds = _REPLAY_COSTS.of(len(trace.statements), elements)

    def _build(self, waiting: Waiting) -> None:
        try:
            self._loops = self._library.build(self._sources, self._bodies, waiting)
        except toolchain.BuildError as error:
            self._loops = toolchain.BuildError(str(error))  # without a traceback, which would make a cycle

    @cached_property
    def _replay(self) -> NumpyReplay:
        return NumpyReplay(self._trace, self._threads)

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
            return NativeLaunch(self._planned, self._library, self._loops, self._threads)
        fallbacks.report(fallbacks.Cause.BUILD_FAILED, str(self._loops))
        warnings.warn(f"gpugraph runs without generated C, and so more slowly. {self._loops}", RuntimeWarning, 1)
        return self._replay


def _body(statement: Statement) -> Body | None:
    if isinstance(statement, RowUpdate):
        return _body(statement.task)
    if isinstance(statement, Task):
        return body_of(statement.loop, statement.overwrites)
    return body_of(statement.epilogue) if isinstance(statement, Gemm) and statement.epilogue else None


def _function(statement: Statement) -> tuple[str, str]:
    """The name of the C function that runs a statement, and the source of its library."""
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
    source = f'#include "{_FILES[name]}"\n'
    if _FILES[name] in _TYPED_FILES:
        real, integer = ("float", "int") if statement.reads[0].dtype == np.float32 else ("double", "long long")
        source = f"#define REAL {real}\n#define INTEGER {integer}\n{source}"
    return name, source


def _build_seconds(source: str) -> float:
    return next((seconds for file, seconds in _TYPED_FILES.items() if file in source), _FILE_SECONDS)


def release_memory() -> None:
    """Free the scratch memory that no launch is using."""
    replay.release_memory()
    for library in list(LIBRARIES.values()):
        if runtime := library.files.get(RUNTIME_SOURCE):
            runtime.release_arenas()


class NativeLaunch:
    """A Launch. It keeps nothing between calls: temporaries live in an arena that the runtime lends for the call."""

    is_atomic = True

    def __init__(self, trace: Trace, library: Library, loops: Mapping[Body, Function], threads: int) -> None:
        statements = trace.statements
        self._arena = trace.arena
        self._outputs = [(buffer.shape, buffer.dtype) for buffer in trace.outputs]
        self._code = {function.owner for function in loops.values()}
        buffers = {view.buffer for each in statements for view in each.reads + each.writes}
        self._held = [buffer.array for buffer in buffers if buffer.array is not None]  # the table points at them
        self._requirements = {
            number: each for number, each in enumerate(statements, 1) if isinstance(each, LibraryCall) and each.describe
        }
        functions = {
            (name, source): Function.named(name, library.files[source]).address
            for name, source in set(map(_function, with_inner_statements(statements)))
        }
        is_long = sum(map(_work, statements)) >= _WORK_WORTH_THE_GIL
        self._timings = timings.watch(self, statements) if debug.is_on(debug.Topic.TIMINGS) else None
        timings_address = 0 if self._timings is None else self._timings.ctypes.data
        whole = _Encoder(trace, functions, loops).whole(threads, is_long, timings_address)
        self._table = np.array(table.words_of(whole), np.int64)
        self._runtime = library.files[RUNTIME_SOURCE]
        self._runtime.launch.argtypes = (ctypes.c_void_p, ctypes.py_object)
        self._launch = partial(self._runtime.launch, ctypes.c_void_p(self._table.ctypes.data))

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        outputs = [np.empty(shape, dtype) for shape, dtype in self._outputs] if self._outputs else []
        status = self._launch(inputs + outputs)
        if status == table.DONE:
            return outputs
        if status == table.NOT_DENSE:
            return self([np.array(array, order="C") for array in inputs])
        if status == table.NO_MEMORY:
            raise MemoryError(f"Out of memory when allocating {self._arena.size} bytes for a compiled step")
        raise self._failure(self._requirements[status])

    def _failure(self, call: LibraryCall) -> Exception:
        """The error for the `require` that this thread's last launch stopped at."""
        ok, values = call.reads
        report = np.empty(2, np.int64)  # the flat position, and the bytes of the value there
        self._runtime.last_failure(ctypes.c_void_p(report.ctypes.data))
        position = tuple(map(int, np.unravel_index(report[0], ok.shape)))
        assert call.describe is not None
        message = call.describe(position, report[1:].view(values.dtype)[0].item())
        return OpFailed(ValueError(message), call.instruction.origin, call.instruction.device)


class _Encoder:
    """Writes a planned trace as a Table, given the addresses of its functions."""

    def __init__(self, trace: Trace, functions: Mapping[tuple[str, str], int], loops: Mapping[Body, Function]) -> None:
        self._statements = trace.statements
        self._arena = trace.arena
        self._slots = {buffer: table.FIRST_ARRAY + at for at, buffer in enumerate([*trace.inputs, *trace.outputs])}
        self._functions = functions
        self._loops = loops

    def whole(self, threads: int = 1, is_long: bool = False, timings_address: int = 0) -> table.Table:
        entries = []
        for statement in self._statements:
            body = _body(statement)
            arguments = table.words_of(self._arguments(statement, self._loops[body].address if body else 0))
            entries.append(table.Entry(self._functions[_function(statement)], len(arguments), arguments))
        return table.Table(len(entries), self._arena.size, threads, is_long, timings_address, entries)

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
