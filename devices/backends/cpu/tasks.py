"""The pass that cuts large loops into chunks for the CPU's threads.

The cuts depend on shapes alone, so results are the same for any number of threads.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...codegen.expressions import COSTLY, identity_of
from ...codegen.printing import Names, format_shape, loop_body, statement_lines
from ...codegen.trace import FusedLoop, Scalar, Statement, Store, Trace
from ...codegen.views import Buffer, Shape, View, divide_up
from ...support.sizes import are_constant, bound
from .gemm import Gemm, power_of_two_within, reduction_of

_CHUNK_WORK = 1 << 16  # simple operations; about what it costs to hand a chunk to another core
_MAX_CHUNKS = 64
_ENOUGH_CHUNKS = 8  # an outer axis that gives this many is cut, though an inner one would give more
_COSTLY_WORK = 12
_MIN_REDUCED_PER_CHUNK = 16
_MIN_SUMMED_ROWS = 64  # of a chunk of an epilogue
_CONFLICTING_BYTES = 256  # a stride that is a multiple of this reaches few of a cache's sets
_TILE_HEIGHT = 64
_TILE_WIDTH = 8
_VECTOR = 16  # elements; chunks of one row keep to whole vectors


class Task(NamedTuple):
    """A loop of two axes or more, whose reductions add to what their targets hold, in chunks along one axis."""

    loop: FusedLoop
    axis: int
    chunk_size: int
    chunk_strides: tuple[int, ...]  # by operand: the elements from one chunk to the next
    overwrites: bool = False  # each row gives a whole result of the reductions, whose targets hold nothing yet

    @property
    def reads(self) -> tuple[View, ...]:
        return self.loop.reads

    @property
    def writes(self) -> tuple[View, ...]:
        return self.loop.writes

    @property
    def chunks(self) -> int:
        return divide_up(bound(self.loop.shape[self.axis]), self.chunk_size)

    @property
    def work(self) -> int:
        return _work(self.loop)


@statement_lines.register
def _task_lines(task: Task, names: Names) -> Sequence[str]:
    cut = f" in {task.chunks} chunks along axis {task.axis}" if task.chunks > 1 else ""
    return [f"loop {format_shape(task.loop.shape)}{cut}:", *loop_body(task.loop, names)]


def split_loops(trace: Trace, is_serial: bool = False) -> Trace:
    """Tasks for the fused loops, and for setting the targets of reductions to their identities."""
    most_chunks = 1 if is_serial else _MAX_CHUNKS
    statements: list[Statement] = []
    for each in trace.statements:
        if isinstance(each, Gemm) and each.epilogue and each.epilogue.reductions:
            statements += _with_column_sums(each, each.epilogue, most_chunks)
        else:
            statements += _tasks(each, most_chunks) if isinstance(each, FusedLoop) else [each]
    return trace.with_statements(statements)


def _with_column_sums(gemm: Gemm, epilogue: FusedLoop, most_chunks: int) -> list[Statement]:
    """A tall Gemm's epilogue reduces each chunk of rows on its own, so that threads can share out the rows."""
    rows = bound(epilogue.shape[0])
    chunks = power_of_two_within(min(rows // _MIN_SUMMED_ROWS, most_chunks))
    task = Task(epilogue, 0, divide_up(rows, chunks), (0,) * len(epilogue.operands))
    before, task, after = _in_two_stages(task) if chunks > 1 else (_initializing_targets(epilogue), task, [])
    gemm = gemm._replace(epilogue=task.loop, summed_rows=task.chunk_size, partial_strides=task.chunk_strides)
    return [*before, gemm, *after]


def _tasks(loop: FusedLoop, most_chunks: int = _MAX_CHUNKS) -> list[Task]:
    task = _cut(_in_tiles(_with_two_axes(loop)), most_chunks)
    targets = [task.loop.operands[store.operand] for store in loop.reductions]
    if not targets:
        return [task]
    if task.chunks > 1 and targets[0].strides[task.axis] == 0:
        before, task, after = _in_two_stages(task)
        return [*before, task, *after]
    if _sums_rows(targets[0]):
        return [task._replace(overwrites=True)]
    return [*_initializing_targets(loop), task]


def _with_two_axes(loop: FusedLoop) -> FusedLoop:
    shape = (1,) * (2 - len(loop.shape)) + loop.shape
    # A scalar's stride is arbitrary, and 1 tells a store from a reduction.
    operands = tuple(
        view.broadcast(shape) if view.size > 1 else view._replace(shape=shape, strides=(0, 1)) for view in loop.operands
    )
    return loop._replace(shape=shape, operands=operands)


def _in_tiles(loop: FusedLoop) -> FusedLoop:
    """Loop tiling, for an operand that is transposed. Along a whole row, its cache lines would evict each other."""
    if not are_constant(*loop.shape):
        return loop
    *outer, width = loop.shape
    strided = [view for view in loop.operands if view.strides[-1] * view.dtype.itemsize % _CONFLICTING_BYTES == 0]
    across = [view.strides.index(1) for view in strided if view.strides[-1] and 1 in view.strides]
    if not across or loop.reductions or width <= _TILE_WIDTH or width % _TILE_WIDTH:
        return loop
    axis = across[0]
    height = math.gcd(outer[axis], _TILE_HEIGHT)
    if height < _TILE_WIDTH:
        return loop
    split = (*outer[:axis], outer[axis] // height, height, *outer[axis + 1 :], width // _TILE_WIDTH, _TILE_WIDTH)
    last = len(split) - 1
    order = [*(each for each in range(last) if each != axis + 1), axis + 1, last]
    operands = tuple(each.transposed(order) for view in loop.operands if (each := view.reshaped(split)))
    return loop._replace(shape=operands[0].shape, operands=operands)


def _cut(loop: FusedLoop, most_chunks: int) -> Task:
    shape = tuple(map(bound, loop.shape))
    wanted = min(_wanted_chunks(loop), most_chunks)
    axis = _axis_to_cut(shape, wanted)
    chunk_size = divide_up(shape[axis], wanted)
    if axis == len(shape) - 1:
        chunk_size += -chunk_size % _VECTOR
    if loop.reductions:
        target = loop.operands[loop.reductions[0].operand]
        reduced = {each for each, stride in enumerate(target.strides) if stride == 0}
        if axis in reduced:  # a chunk must reduce enough to pay for a partial result of its own
            reduced_per_index = math.prod(shape[each] for each in reduced - {axis})
            chunk_size = max(chunk_size, divide_up(_MIN_REDUCED_PER_CHUNK, reduced_per_index))
    return Task(loop, axis, chunk_size, tuple(view.strides[axis] * chunk_size for view in loop.operands))


def _wanted_chunks(loop: FusedLoop) -> int:
    """A power of two, so that one loop after another gives a thread the same part of an array."""
    return power_of_two_within(min(_work(loop) // _CHUNK_WORK, _MAX_CHUNKS))


def _axis_to_cut(shape: Shape, wanted: int) -> int:
    """The outermost axis that is long enough, or else the longest."""
    for axis, size in enumerate(shape):
        if size >= min(wanted, _ENOUGH_CHUNKS):
            return axis
    return shape.index(max(shape))


def _in_two_stages(task: Task) -> tuple[list[Task], Task, list[Task]]:
    """For a cut along a reduced axis: each chunk reduces into a row of its own, and then the rows are reduced."""
    operands = list(task.loop.operands)
    chunk_strides = list(task.chunk_strides)
    before: list[Task] = []
    after: list[Task] = []
    for how, operand, _ in task.loop.reductions:
        result = operands[operand].buffer.whole()
        partials = Buffer(result.dtype, (task.chunks, result.size)).whole()
        operands[operand] = operands[operand]._replace(buffer=partials.buffer)
        chunk_strides[operand] = result.size
        before += _initializing(how, partials.buffer)
        after += _tasks(reduction_of(how, partials, result.buffer))
    first_stage = task._replace(loop=task.loop._replace(operands=tuple(operands)), chunk_strides=tuple(chunk_strides))
    return before, first_stage, after


def _initializing_targets(loop: FusedLoop) -> list[Task]:
    return [task for how, operand, _ in loop.reductions for task in _initializing(how, loop.operands[operand].buffer)]


def _initializing(reduction: str, target: Buffer) -> list[Task]:
    """Fills a buffer with the number that a reduction starts from."""
    shape = (math.prod(target.shape),)
    start = Scalar("literal", target.dtype, number=identity_of(reduction, target.dtype))
    return _tasks(FusedLoop(shape, (View(target, 0, shape, (1,)),), (start,), (Store("store", 0, 0),)))


def _work(loop: FusedLoop) -> int:
    per_element = sum(_COSTLY_WORK if scalar.op in COSTLY else 1 for scalar in loop.scalars)
    return bound(math.prod(loop.shape)) * per_element


def _sums_rows(target: View) -> bool:
    """Whether a reduction is over the last axis alone."""
    return not target.strides[-1] and not target.indexed((..., 0)).repeats
