"""Shapes a trace for the CPU: thin products become loops, and large loops are cut into chunks for the threads.

The cuts depend on shapes alone, so results are the same for any number of threads.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..specialize.expressions import COSTLY, identity_of
from ..specialize.fusion import fuse
from ..specialize.instructions import Loop, Map, Node, Routine, Store
from ..specialize.views import Buffer, View

_CHUNK_WORK = 1 << 16  # simple operations; about what it costs to hand a chunk to another core
_MAX_CHUNKS = 64
_COSTLY_WORK = 12
_MIN_REDUCED_PER_CHUNK = 16
_VECTOR = 16  # elements; chunks of one row keep to whole vectors


class Task(NamedTuple):
    """A loop of two axes or more, whose reductions add to what their targets hold, in chunks along one axis."""

    loop: Loop
    axis: int
    chunk_size: int
    chunk_strides: tuple[int, ...]  # by operand: the elements from one chunk to the next

    @property
    def reads(self) -> tuple[View, ...]:
        return self.loop.reads

    @property
    def writes(self) -> tuple[View, ...]:
        return self.loop.writes

    @property
    def work(self) -> int:
        return _work(self.loop)


def plan_tasks(instructions: Sequence[Map | Routine]) -> list[Task | Routine]:
    """The instructions as c/runtime.c runs them."""
    fused = fuse([part for each in instructions for part in _without_thin_products(each)])
    return [task for each in fused for task in (_tasks(each) if isinstance(each, Loop) else [each])]


def _without_thin_products(instruction: Map | Routine) -> Sequence[Map | Routine]:
    """A product with a vector would fill one lane of the matrix kernel. As a loop it also fuses."""
    if not (isinstance(instruction, Routine) and instruction.name == "matmul"):
        return [instruction]
    (a, b), (result,) = instruction.reads, instruction.writes
    shape = (*a.shape, b.shape[2])  # batch, m, k, n
    if min(shape[1:]) > 1:
        return [instruction]
    every = slice(None)
    views = [a.indexed((..., None)), b.indexed((every, None)), result.indexed((every, every, None))]
    largest = max(views, key=lambda view: view.size).broadcast(shape)
    order = sorted(range(len(shape)), key=lambda axis: -largest.strides[axis])
    a, b, result = (view.broadcast(shape).transposed(order) for view in views)
    if shape[2] == 1:
        return [Map("multiply", result, (a, b))]
    terms = Buffer(a.dtype, a.shape).whole()
    return [Map("multiply", terms, (a, b)), Map("sum", result, (terms,))]


def _work(loop: Loop) -> int:
    return math.prod(loop.shape) * sum(_COSTLY_WORK if node.op in COSTLY else 1 for node in loop.nodes)


def _tasks(loop: Loop) -> Iterator[Task]:
    shape = (1,) * (2 - len(loop.shape)) + loop.shape
    # A scalar's stride is arbitrary, and 1 tells a store from a reduction.
    operands = [
        view.broadcast(shape) if view.size > 1 else view._replace(shape=shape, strides=(0, 1)) for view in loop.operands
    ]
    reductions = [store for store in loop.stores if store.how != "store"]
    wanted = min(_work(loop) // _CHUNK_WORK, _MAX_CHUNKS) or 1
    axis = next((at for at, size in enumerate(shape) if size >= min(wanted, 8)), shape.index(max(shape)))
    chunk_size = -(-shape[axis] // wanted)
    if axis == len(shape) - 1:
        chunk_size += -chunk_size % _VECTOR
    is_shared = bool(reductions) and operands[reductions[0].operand].strides[axis] == 0
    if is_shared:
        chunk_size = max(chunk_size, _MIN_REDUCED_PER_CHUNK)
    chunks = -(-shape[axis] // chunk_size)
    chunk_strides = [view.strides[axis] * chunk_size for view in operands]

    combining = []
    for how, operand, _ in reductions:
        result = started = operands[operand].buffer.whole()
        if is_shared and chunks > 1:  # each chunk reduces into its own copy, and these are reduced in turn
            started = Buffer(result.dtype, (chunks, result.size)).whole()
            operands[operand], chunk_strides[operand] = operands[operand]._replace(buffer=started.buffer), result.size
            target = View(result.buffer, 0, started.shape, (0, 1))
            combining.append(Loop(started.shape, (started, target), (Node("load", result.dtype, (0,)),), (Store(how, 1, 0),)))
        start = Node("literal", result.dtype, (identity_of(how, result.dtype),))
        flat = View(started.buffer, 0, (started.size,), (1,))
        yield from _tasks(Loop(flat.shape, (flat,), (start,), (Store("store", 0, 0),)))
    yield Task(Loop(shape, tuple(operands), loop.nodes, loop.stores), axis, chunk_size, tuple(chunk_strides))
    for each in combining:
        yield from _tasks(each)
